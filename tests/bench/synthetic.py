"""Generate the inputs that no exporter gives: many nodes, many bytes and many rules."""

import itertools
import os
import struct
from pathlib import Path

import numpy as np
import onnx
import yaml  # type: ignore[import-untyped]
from onnx import TensorProto, helper

BLOCK_NODES = 5


def as_model(graph: onnx.GraphProto) -> onnx.ModelProto:
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])


def float_value(name: str, *shape: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def write_blocks(path: Path, nodes: int, wide: bool) -> None:
    """Blocks of five nodes, of which only the Mul is needed, in a chain or side by side.

    Protobuf merges concatenated messages, so one serialised block serves as a template.
    """
    this, previous, factor = "#" * 7, "<" * 7, b"????"
    first = f"e{0:07}"
    block = onnx.GraphProto(
        node=[
            helper.make_node("Transpose", [f"e{previous}"], [f"a{this}"], perm=[1, 0]),
            helper.make_node("Transpose", [f"a{this}"], [f"b{this}"], perm=[1, 0]),
            helper.make_node("Cast", [f"b{this}"], [f"c{this}"], to=TensorProto.FLOAT),
            helper.make_node("Identity", [f"c{this}"], [f"d{this}"]),
            helper.make_node("Mul", [f"d{this}", f"k{this}"], [f"e{this}"]),
        ],
        initializer=[TensorProto(name=f"k{this}", data_type=TensorProto.FLOAT, raw_data=factor)],
        output=[float_value(f"e{this}", 4, 8)] if wide else [],
    ).SerializeToString()
    blocks = nodes // BLOCK_NODES
    last = [] if wide else [float_value(f"e{blocks:07}", 4, 8)]
    model = as_model(helper.make_graph([], "blocks", [float_value(first, 4, 8)], last))
    model.graph.MergeFromString(
        b"".join(
            block.replace(this.encode(), b"%07d" % i)
            .replace(previous.encode(), b"%07d" % (0 if wide else i - 1))
            .replace(factor, struct.pack("<f", 1 + i * 2**-20))
            for i in range(1, blocks + 1)
        )
    )
    onnx.save(model, path)


def cached_blocks(folder: Path, nodes: int, wide: bool) -> Path:
    path = folder / f"{'wide' if wide else 'chain'}-{nodes}.onnx"
    if not path.exists():
        partial = path.with_suffix(".partial")
        write_blocks(partial, nodes, wide)
        partial.rename(path)
    return path


def write_heavy(path: Path, gigabytes: float) -> Path:
    """Layers with 64 MiB of distinct weights each, in one data file, whose path is returned."""
    side = 4096
    data = path.with_name(f"{path.name}.data")
    weight = np.random.default_rng(0).random((side, side), np.float32)
    layers = max(1, round(gigabytes * 1e9 / weight.nbytes))
    nodes, weights = [], []
    with data.open("wb") as file:
        for i in range(layers):
            weight += np.float32(2**-10)
            tensor = TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT, dims=weight.shape)
            tensor.data_location = TensorProto.EXTERNAL
            place = {"location": data.name, "offset": file.tell(), "length": weight.nbytes}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
            file.write(weight.data)
            weights.append(tensor)
            nodes += [
                helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"p{i}"]),
                helper.make_node("Identity", [f"p{i}"], [f"q{i}"]),
                helper.make_node("Relu", [f"q{i}"], [f"x{i + 1}"]),
            ]
        file.flush()
        os.fsync(file.fileno())  # Otherwise the disk is still busy during the measurement.
    ends = [float_value("x0", 1, side)], [float_value(f"x{layers}", 1, side)]
    model = as_model(helper.make_graph(nodes, "heavy", *ends, weights))
    path.write_bytes(model.SerializeToString())
    return data


def write_idle_rules(path: Path, count: int) -> None:
    """Rules of two operators, rooted at the commonest ones, that need a constant no model has."""
    roots = [
        "Add({}, b)",
        "Mul({}, b)",
        "Div({}, b)",
        "MatMul({}, b)",
        "Reshape({}, b)",
        "Unsqueeze({}, b)",
        "Gather({}, b)",
        "Transpose({})",
        "Shape({})",
        "Sqrt({})",
    ]
    inners = ["Add", "Sub", "Mul", "Div", "Pow", "Max", "Min", "PRelu"]
    shapes = itertools.cycle(itertools.product(inners, roots))
    rules = [
        {
            "id": f"idle-{i}",
            "doc": "Never matches.",
            "kind": "eliminate",
            "optimizes": ["compute"],
            "match": "y = " + root.format(f"{inner}(a, {70001 + i})"),
            "replace": "y = " + root.format("a"),
        }
        for i, (inner, root) in enumerate(itertools.islice(shapes, count))
    ]
    path.write_text(yaml.safe_dump({"version": 1, "rules": rules}, sort_keys=False))
