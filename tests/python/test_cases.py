"""The cases that need large weights or particular sizes, judged by PyPI's onnx and onnxruntime."""

import re
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

CASES = [
    path
    for path in sorted((Path(__file__).parents[1] / "cases").glob("*.onnxtxt"))
    if re.search(r"# (weight|feed|flags):", path.read_text())
]


def read_case(text):
    model = onnx.parser.parse_model(text)
    random = np.random.default_rng(0)
    for name, dtype, sizes in re.findall(r"# weight: (\S+) (\w+) (\S+)", text):
        data = random.standard_normal([int(size) for size in sizes.split(",")])
        data *= 30 if dtype.startswith("int") else 0.01
        model.graph.initializer.append(onnx.numpy_helper.from_array(data.astype(dtype), name))
    return model


def make_feed(model, seed, line):
    given = {name: sizes.split(",") for name, sizes in re.findall(r"(\S+)=(\S+)", line)}
    random, symbols, feed = np.random.default_rng(seed), {}, {}
    for value in model.graph.input:
        tensor = value.type.tensor_type
        shape = given.get(value.name) or [
            dim.dim_value
            if dim.HasField("dim_value") and dim.dim_value >= 0
            else symbols.setdefault(dim.dim_param, 2 + (seed + len(symbols)) % 3)
            for dim in tensor.shape.dim
        ]
        shape = [int(size) for size in shape]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        data = (
            10 * random.standard_normal(shape)
            if dtype.kind == "f"
            else random.integers(0, 2, shape)
        )
        feed[value.name] = np.asarray(data).astype(dtype)
    return feed


def run(model, feeds, optimised=False):
    options = onnxruntime.SessionOptions()
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return [output for feed in feeds for output in session.run(None, feed)]


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_a_case_keeps_its_results_and_its_size(path, tmp_path):
    text = path.read_text()
    before = read_case(text)
    onnx.save(before, tmp_path / "in.onnx")
    flags = shlex.split(" ".join(re.findall(r"# flags: (.*)", text)))
    command = [sys.executable, "-m", "onnx_rewrite", *flags, "-o", "out.onnx", "in.onnx"]
    subprocess.run(command, cwd=tmp_path, check=True)
    after = onnx.load(tmp_path / "out.onnx")

    onnx.checker.check_model(after, full_check=True)
    assert after.ByteSize() <= 1.02 * before.ByteSize() + 2**20
    counts = Counter(f"{node.domain}.{node.op_type}".lstrip(".") for node in after.graph.node)
    for op, number in re.findall(r"# keeps: (\S+) x(\d+)", text):
        assert counts[op] == int(number)
    for ceiling in re.findall(r"# max-nodes: (\d+)", text):
        assert counts.total() - counts["Constant"] <= int(ceiling)
    lines = re.findall(r"# feed: (.*)", text) or [""]
    feeds = [make_feed(before, seed, line) for seed in range(4) for line in lines]
    for optimised in (False, True):
        for want, got in zip(run(before, feeds), run(after, feeds, optimised), strict=True):
            tolerance = 2e-2 if want.dtype == np.float16 or "--float16" in flags else 1e-3
            np.testing.assert_allclose(got, want, tolerance, tolerance, strict=True)
