"""Models with inputs and right outputs: cases in ONNX text, exported models, ONNX's operator tests."""

from __future__ import annotations

import re
import shlex
import tarfile
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

Arrays = dict[str, np.ndarray]

# The element types that every runtime's Python package can be given.
PLAIN_TYPES = {
    helper.np_dtype_to_tensor_dtype(np.dtype(code))
    for code in ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?")
}
OTHER_TYPES = [
    TensorProto.FLOAT16,
    TensorProto.DOUBLE,
    TensorProto.INT32,
    TensorProto.INT64,
    TensorProto.BOOL,
]
RANDOM = re.compile("random|bernoulli|multinomial|training_dropout")


@dataclass
class Sample:
    name: str
    model: onnx.ModelProto
    runs: list[tuple[Arrays, Arrays]]  # Inputs, and the outputs that they must give.
    flags: list[str] = field(default_factory=list)
    # The runtimes for which a case expects the tool to refuse it.
    refused_for: list[str] = field(default_factory=list)

    def is_saved_in(self, path: Path) -> bool:
        other = onnx.load(path, load_external_data=False)
        parts = ("graph", "opset_import", "functions", "ir_version")
        return all(getattr(other, part) == getattr(self.model, part) for part in parts)


def reference_runs(model: onnx.ModelProto, feeds: list[Arrays]) -> list[tuple[Arrays, Arrays]]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [value.name for value in model.graph.output]
    return [(feed, dict(zip(names, session.run(None, feed), strict=True))) for feed in feeds]


def seeded_feed(model: onnx.ModelProto, given: str) -> Arrays:
    """`given` has the shapes of the inputs with symbolic sizes, as in `x=1,3,5 mask=1,5`."""
    shapes = {name: sizes.split(",") for name, sizes in re.findall(r"(\S+)=(\S+)", given)}
    random = np.random.default_rng(0)
    feed = {}
    for value in model.graph.input:
        tensor = value.type.tensor_type
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        declared = [dim.dim_value or 2 for dim in tensor.shape.dim]
        shape = [int(size) for size in shapes.get(value.name, declared)]
        if dtype.kind == "f":
            numbers = random.standard_normal(shape) * 3
        else:
            numbers = random.integers(0, 2 if dtype.kind == "b" else 3, shape)
        feed[value.name] = np.asarray(numbers).astype(dtype)
    return feed


def read_cases(path: Path) -> Iterator[Sample]:
    """Graphs in ONNX text, with a blank line between two, at opset 18 unless they have a header.

    Comments above a graph may give `flags: OPTIONS`, `refused for: RUNTIMES`, `feed: SHAPES` (once
    for each run) and `weights: INPUTS`, which become seeded constants.
    """
    for text in path.read_text(encoding="utf-8").split("\n\n"):
        if all(line.startswith("#") for line in text.strip().splitlines()):
            continue
        said = {
            key: re.findall(f"# {key}: (.*)", text)
            for key in ("flags", "refused for", "feed", "weights")
        }
        header = "" if "<ir_version" in text else '<ir_version: 10, opset_import: ["" : 18]>\n'
        model = onnx.parser.parse_model(header + text)
        weights = " ".join(said["weights"]).split()
        model = with_constants(
            model, {n: x for n, x in seeded_feed(model, "").items() if n in weights}
        )
        runs = reference_runs(model, [seeded_feed(model, given) for given in said["feed"] or [""]])
        flags, refused_for = shlex.split(" ".join(said["flags"])), " ".join(said["refused for"])
        yield Sample(model.graph.name, model, runs, flags, refused_for.split())


def read_model(path: Path) -> Iterator[Sample]:
    """A model with NAME.inputs*.npz beside it: as declared, and with its input shapes fixed."""
    model = onnx.load(path)
    feeds = [dict(np.load(p)) for p in sorted(path.parent.glob(f"{path.stem}.inputs*.npz"))]
    runs = reference_runs(model, feeds or [seeded_feed(model, "")])
    yield Sample(path.stem, model, runs)
    if not all(
        dim.dim_value > 0 for v in model.graph.input for dim in v.type.tensor_type.shape.dim
    ):
        shapes = {name: ",".join(map(str, x.shape)) for name, x in runs[0][0].items() if x.ndim}
        flags = [f"--input-shape={name}={shape}" for name, shape in shapes.items()]
        yield Sample(f"{path.stem}, fixed", model, runs[:1], flags)


def with_constants(model: onnx.ModelProto, constants: Arrays) -> onnx.ModelProto:
    model = deepcopy(model)
    model.ir_version = max(model.ir_version, 4)
    for value in [value for value in model.graph.input if value.name in constants]:
        model.graph.input.remove(value)
        model.graph.initializer.append(numpy_helper.from_array(constants[value.name], value.name))
    return model


def with_symbolic_sizes(model: onnx.ModelProto) -> onnx.ModelProto:
    """The first axis of the first input gets a name, and so does the last of three or more."""
    model = deepcopy(model)
    dims = model.graph.input[0].type.tensor_type.shape.dim
    dims[0].dim_param = "N"
    if len(dims) > 2:
        dims[-1].dim_param = "W"
    del model.graph.value_info[:]
    for value in model.graph.output:
        for dim in value.type.tensor_type.shape.dim:
            dim.Clear()
    return model


def retyped(model: onnx.ModelProto, feed: Arrays, element: int) -> tuple[onnx.ModelProto, Arrays]:
    model = deepcopy(model)
    for value in [*model.graph.input, *model.graph.output]:
        if value.type.tensor_type.elem_type == TensorProto.FLOAT:
            value.type.tensor_type.elem_type = element
    dtype = helper.tensor_dtype_to_np_dtype(element)

    def convert(x: np.ndarray) -> np.ndarray:
        if dtype.kind == "f":
            return x.astype(dtype)
        # Whole numbers are kept away from 0, as they may be divisors.
        return np.asarray(
            x > 0.5 if dtype.kind == "b" else np.ceil(np.nan_to_num(abs(x), posinf=9)) + 1
        ).astype(dtype)

    return model, {name: convert(x) if x.dtype == np.float32 else x for name, x in feed.items()}


def has_plain_interface(model: onnx.ModelProto) -> bool:
    values = [*model.graph.input, *model.graph.output]
    return all(value.type.tensor_type.elem_type in PLAIN_TYPES for value in values)


def operator_forms(
    name: str, model: onnx.ModelProto, feed: Arrays, want: Arrays
) -> Iterator[Sample]:
    """The tests feed weights and axes as inputs, and fix all sizes. Models do otherwise."""
    yield Sample(name, model, [(feed, want)])
    if not feed:
        return
    (first, data), *parameters = feed.items()
    usual, runs = with_constants(model, dict(parameters)), [({first: data}, want)]
    if parameters:
        yield Sample(f"{name}, constant", usual, runs)
    if data.ndim > 1:
        yield Sample(f"{name}, symbolic", with_symbolic_sizes(usual), runs)


def other_types(name: str, model: onnx.ModelProto, feed: Arrays) -> Iterator[Sample]:
    for element in OTHER_TYPES:
        label = f"{name}, {TensorProto.DataType.Name(element).lower()}"
        try:
            other, inputs = retyped(model, feed, element)
            onnx.checker.check_model(other, full_check=True)
            ((_, want),) = reference_runs(other, [inputs])
        except Exception:  # noqa: BLE001, S112 (the operator does not take that type)
            continue
        (first, data), *parameters = inputs.items()
        yield Sample(label, with_constants(other, dict(parameters)), [({first: data}, want)])


def read_operator_tests(archive: Path) -> Iterator[Sample]:
    """`archive` holds onnx/backend/test/data/node of a release of ONNX."""
    tests: dict[str, dict[str, bytes]] = {}
    with tarfile.open(archive) as members:
        for member in members:
            parts = PurePosixPath(member.name).parts
            test = next((part for part in parts if re.match("test_(?!data_set)", part)), None)
            if test and (file := members.extractfile(member)):
                tests.setdefault(test.removeprefix("test_"), {})[parts[-1]] = file.read()
    retyped_tests: Counter[str] = Counter()
    for name, files in sorted(tests.items()):
        model = onnx.load_from_string(files["model.onnx"])
        sides = {"input": model.graph.input, "output": model.graph.output}
        are_tensors = all(v.type.HasField("tensor_type") for side in sides.values() for v in side)
        if not are_tensors or RANDOM.search(name) or "_expanded" in name:
            continue
        feed, want = (
            {
                value.name: numpy_helper.to_array(
                    onnx.load_tensor_from_string(files[f"{side}_{i}.pb"])
                )
                for i, value in enumerate(values)
            }
            for side, values in sides.items()
        )
        yield from (
            s for s in operator_forms(name, model, feed, want) if has_plain_interface(s.model)
        )
        operator = model.graph.node[-1].op_type
        is_float = feed and next(iter(feed.values())).dtype == np.float32
        if is_float and has_plain_interface(model) and retyped_tests[operator] < 2:
            retyped_tests[operator] += 1
            yield from other_types(name, model, feed)


def read(path: Path) -> Iterator[Sample]:
    if path.is_dir():
        for file in sorted([*path.glob("*.onnx"), *path.glob("*.onnxtxt")]):
            yield from read(file)
    else:
        readers = {".onnx": read_model, ".onnxtxt": read_cases}
        yield from readers.get(path.suffix, read_operator_tests)(path)
