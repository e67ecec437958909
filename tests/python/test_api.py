import ast
import itertools
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnx_rewrite
import onnxruntime
import pytest
from onnx_rewrite import _words

CLAMP = """
version: 1
parameters: {ceiling: 5.0}
rules:
  - id: clamp-exp
    numerics: lossy
    once: true
    match: y = Exp(x)
    replace: y = Min(Exp(x), @ceiling)
    tests:
      - given: |
          g (float[3] x) => (float[3] y) { y = Exp(x) }
        expect: y = Min(Exp(x), 5)
"""
WRONG = "version: 1\nrules:\n  - {id: drop-exp, match: y = Exp(x), replace: y = x}\n"


def model_of(graph):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 18]>\n' + graph)


@pytest.fixture
def model():
    return model_of("g (float[n,3] x) => (float[n,3] y) { a = Neg(x)  b = Neg(a)  y = Exp(b) }")


def operators(model):
    return [node.op_type for node in model.graph.node]


def test_arrays_must_fit_the_new_type_of_an_input(model):
    def check(number):
        x = np.full((2, 3), number, np.float32)
        return onnx_rewrite.rewrite(model, input_type={"x": "uint8"}, inputs={"x": x})

    assert "Check passed" in check(3).summary
    with pytest.raises(onnx_rewrite.Error, match="uint8 cannot hold"):
        check(-3)


def test_arrays_serve_for_either_interface(model):
    x = np.ones((2, 3), np.float32)
    result = onnx_rewrite.rewrite(model, rename={"x": "z"}, inputs={"x": x}, bench=True)
    assert "Timed" in result.summary and "Dry run" not in result.summary
    result = onnx_rewrite.rewrite(model, float16_io=True, inputs={"x": x.astype(np.float16)})
    assert "With smaller numbers the error is" in result.summary
    idle = model_of("g (float[2,3] x, float[1] idle) => (float[2,3] y) { y = Exp(x) }")
    result = onnx_rewrite.rewrite(idle, drop_unused_inputs=True, inputs={"x": x})
    assert "Check passed" in result.summary


def test_inspect_and_compare_take_protos(model):
    assert onnx_rewrite.inspect(model)["operators"] == {"Exp": 1, "Neg": 2}
    assert not onnx_rewrite.compare(model, onnx_rewrite.rewrite(model).model)["differ"]
    other = model_of("g (float[n,3] x) => (float[n,3] y) { a = Neg(x)  b = Abs(a)  y = Exp(b) }")
    assert onnx_rewrite.compare(model, other)["first_value"] == "b"


def test_a_cut_is_a_keyword(model):
    assert operators(onnx_rewrite.rewrite(model, from_="b", check=True).model) == ["Exp"]


def test_a_proto_gives_a_proto_and_is_left_alone(model):
    before = model.SerializeToString()
    result = onnx_rewrite.rewrite(model, opset=23, check=True)
    assert isinstance(result.model, onnx.ModelProto)
    assert operators(result.model) == ["Exp"]
    assert model.SerializeToString() == before
    assert result.report["after"]["opset"] == 23
    assert result.report["check"]["passed"]
    assert result.report["runtime"] == onnxruntime.__version__
    assert "remove-double-negation" in result._repr_html_()
    assert "remove-double-negation" in result.report._repr_html_()


def test_bytes_give_bytes(model):
    result = onnx_rewrite.rewrite(model.SerializeToString())
    assert isinstance(result.model, bytes)
    assert operators(onnx.load_from_string(result.model)) == ["Exp"]


def test_files(model, tmp_path):
    source = tmp_path / "modèle.onnx"
    onnx.save(model, source)
    assert onnx_rewrite.rewrite(source, dry_run=True).model is None
    assert list(tmp_path.iterdir()) == [source]
    assert onnx_rewrite.rewrite(source).model == tmp_path / "modèle.rewritten.onnx"
    onnx_rewrite.rewrite(str(source), tmp_path / "a.onnx", report=tmp_path / "r.json")
    onnx_rewrite.rewrite(model, tmp_path / "b.onnx")
    for name in ("modèle.rewritten.onnx", "a.onnx", "b.onnx"):
        assert operators(onnx.load(tmp_path / name)) == ["Exp"]
    assert "remove-double-negation" in (tmp_path / "r.json").read_text()


def test_keywords_take_python_values(model):
    result = onnx_rewrite.rewrite(
        model, add_rules=[CLAMP], numerics="lossy", set={"ceiling": 2}, input_shape={"x": (4, 3)}
    )
    assert operators(result.model) == ["Exp", "Min"]
    assert onnx.numpy_helper.to_array(result.model.graph.initializer[0]) == 2
    assert result.model.graph.input[0].type.tensor_type.shape.dim[0].dim_value == 4
    assert len(onnx_rewrite.rewrite(model, disable="remove-*").model.graph.node) == 3
    with pytest.raises(TypeError, match="no option cheque"):
        onnx_rewrite.rewrite(model, cheque=True)


def test_inputs_as_arrays(model):
    arrays = {"x": np.ones((2, 3), np.float32), "note": np.array(["unused"])}
    assert onnx_rewrite.rewrite(model, inputs=arrays).report["check"]["samples"] == ["inputs"]
    with pytest.raises(onnx_rewrite.Error, match=r'array "x" is double\[2,3\]'):
        onnx_rewrite.rewrite(model, inputs={"x": np.ones((2, 3))})


def test_failures_carry_the_message_and_status_of_the_command(model):
    with pytest.raises(onnx_rewrite.Error, match="check failed(.|\n)*drop-exp") as raised:
        onnx_rewrite.rewrite(model, rules=WRONG, check=True)
    assert raised.value.status == 1
    with pytest.raises(onnx_rewrite.Error) as raised:
        onnx_rewrite.rewrite("missing.onnx")
    command = [sys.executable, "-m", "onnx_rewrite", "missing.onnx"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (raised.value.status, f"{raised.value}\n") == (done.returncode, done.stderr)


def test_lint(tmp_path):
    (tmp_path / "clamp.yaml").write_text(CLAMP)
    assert onnx_rewrite.lint(tmp_path / "clamp.yaml") == []
    found = {each.code: each for each in onnx_rewrite.lint(WRONG)}
    assert str(found["counterexample"]).startswith("<text 1>:3:10: error: ")
    with pytest.raises(onnx_rewrite.Error, match="missing.yaml"):
        onnx_rewrite.lint("missing.yaml")


def test_the_operator_library_loads():
    silu = model_of("g (float[2] x) => (float[2] y) { s = Sigmoid(x)  y = Mul(x, s) }")
    fused = onnx_rewrite.rewrite(silu, target="cuda", no_definitions=True).model
    assert operators(fused) == ["MulSigmoid"]
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(onnx_rewrite.ops_library())
    session = onnxruntime.InferenceSession(fused.SerializeToString(), options)
    (y,) = session.run(None, {"x": np.array([0, 100], np.float32)})
    assert y.tolist() == [0, 100]


def test_threads_give_the_same_bytes(model):
    data = model.SerializeToString()
    with ThreadPoolExecutor(4) as pool:
        results = set(pool.map(lambda _: onnx_rewrite.rewrite(data, check=True).model, range(16)))
    assert results == {onnx_rewrite.rewrite(data).model}


def test_ctrl_c_ends_a_run_and_writes_nothing(tmp_path):
    chain = " ".join(f"v{i + 1} = Neg(v{i})" for i in range(100_000))
    source = tmp_path / "long.onnx"
    onnx.save(model_of(f"g (float v0) => (float v100000) {{ {chain} }}"), source)
    started = threading.Event()
    sender = threading.Thread(target=lambda: started.wait() and os.kill(os.getpid(), signal.SIGINT))
    sender.start()
    # A background job starts with SIGINT ignored, and then Python does not handle it.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    interval = sys.getswitchinterval()
    # The sender now runs only once this thread gives up the GIL.
    sys.setswitchinterval(1000)
    try:
        with pytest.raises(KeyboardInterrupt):
            started.set()
            onnx_rewrite.rewrite(source)
    finally:
        sys.setswitchinterval(interval)
        signal.signal(signal.SIGINT, handler)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    "order", list(itertools.permutations(["onnx", "onnxruntime", "onnx_rewrite"]))
)
def test_any_order_of_imports(order, model, tmp_path):
    onnx.save(model, tmp_path / "m.onnx")
    script = f"""import {", ".join(order)}
model = onnx_rewrite.rewrite(onnx.load("m.onnx"), check=True, opset=21).model
onnx.checker.check_model(model, full_check=True)
onnxruntime.InferenceSession(model.SerializeToString())"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_the_stub_has_every_flag():
    stub = ast.parse(Path(onnx_rewrite.__file__).with_suffix(".pyi").read_text())
    (options,) = [node for node in stub.body if getattr(node, "name", "") == "_Options"]
    keywords = {field.target.id.rstrip("_").replace("_", "-") for field in options.body}
    assert keywords == {*_words.OPTIONS, "rules", "add-rules", "report", "dry-run", "quiet"}
