"""Reads a case, makes inputs for it and runs `rewrite` on it."""

from __future__ import annotations

import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper

Feed = dict[str, np.ndarray]


class Fault(Exception):
    """The rewritten model, or the run that made it, is wrong."""


@dataclass(frozen=True)
class Tool:
    command: list[str]
    scratch: Path

    def rewrite(self, model: onnx.ModelProto, flags: str) -> onnx.ModelProto:
        source, target = self.scratch / "in.onnx", self.scratch / "out.onnx"
        onnx.save(model, source)
        command = [*self.command, *shlex.split(flags), "-o", str(target), str(source)]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        except subprocess.TimeoutExpired as error:
            raise Fault("no answer in 120 s") from error
        if done.returncode or not target.exists():
            raise Fault(f"exit {done.returncode}: {one_line(done.stderr)}")
        return onnx.load(target)


def one_line(message: object) -> str:
    return " ".join(str(message).split())[:160]


def real_inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    fixed = {t.name for t in model.graph.initializer} if model.ir_version < 4 else set()
    return [value for value in model.graph.input if value.name not in fixed]


def random_feed(model: onnx.ModelProto, seed: int, given: str = "") -> Feed:
    """`given` fixes shapes, as in `x=1,3,5 mask=1,5`."""
    shapes = {
        name: [int(size) for size in sizes.split(",") if size]
        for name, sizes in re.findall(r"(\S+)=(\S*)", given)
    }
    rng = np.random.default_rng(seed)
    symbols: dict[str, int] = {}
    feed = {}
    for value in real_inputs(model):
        tensor = value.type.tensor_type
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        shape = [
            dim.dim_value
            if dim.HasField("dim_value")
            else symbols.setdefault(dim.dim_param, 2 + (seed + len(symbols)) % 3)
            for dim in tensor.shape.dim
        ]
        shape = shapes.get(value.name, shape)
        if dtype.kind == "f":
            data = rng.standard_normal(shape) * 10
        else:
            data = rng.integers(0, 2 if dtype.kind == "b" else 3, shape)
        feed[value.name] = np.asarray(data).astype(dtype)
    return feed


def read_case(text: str) -> onnx.ModelProto:
    """The model, with a seeded initializer for each `# weight: NAME TYPE SIZES` line."""
    model = onnx.parser.parse_model(text)
    rng = np.random.default_rng(0)
    for name, dtype, sizes in re.findall(r"# weight: (\S+) (\w+) (\S+)", text):
        data = rng.standard_normal([int(size) for size in sizes.split(",")])
        data *= 30 if dtype.startswith("int") else 0.01
        model.graph.initializer.append(numpy_helper.from_array(data.astype(dtype), name))
    return model
