"""`rewrite kernels`: the kernels run in ONNX Runtime, and agree with their definitions."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnx_rewrite
import onnxruntime
import pytest
from test_cases import read_case

PROGRAM = Path(onnx_rewrite.__file__).with_name("rewrite")
LAST = "last = Constant<value=int64[1] {-1}>()"
UNARY = [
    *[
        "Abs",
        "Neg",
        "Sign",
        "Floor",
        "Ceil",
        "Round",
        "Reciprocal",
        "Sqrt",
        "Exp",
        "Log",
        "Erf",
        "Sin",
        "Cos",
        "Tanh",
        "Sigmoid",
    ],
    *[
        "Softplus",
        "Softsign",
        "Mish",
        "Relu",
        "HardSwish",
        "LeakyRelu",
        "ThresholdedRelu",
        "Elu",
        "Celu",
        "Selu",
    ],
    *[
        "HardSigmoid",
        "Shrink",
        "Gelu",
        'Gelu<approximate="tanh">',
        "Softmax",
        "LogSoftmax",
        "Identity",
    ],
]
REDUCTIONS = ["Sum", "Mean", "Prod", "Max", "Min", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]
BINARY = [
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Max",
    "Min",
    "Sum",
    "Mean",
    "Pow",
    "Less",
    "LessOrEqual",
    "Greater",
    "GreaterOrEqual",
    "Equal",
]


def definition(name, inputs, calls, before=""):
    outputs = [f"y{i}" for i in range(len(calls))]
    nodes = "  ".join(f"{output} = {call}" for output, call in zip(outputs, calls, strict=True))
    return f"{name} ({inputs}) => ({', '.join(outputs)}) {{ {before}  {nodes} }}"


def in_eights(name, inputs, calls, before=""):
    return [
        definition(f"{name}{i}", inputs, calls[i : i + 8], before) for i in range(0, len(calls), 8)
    ]


DEFINITIONS = [
    *in_eights("Unary", "a", [f"{op}(a)" for op in UNARY]),
    *in_eights("Binary", "a, b", [f"{op}(a, b)" for op in BINARY]),
    *in_eights("Reduce", "a", [f"Reduce{op}(a, last)" for op in REDUCTIONS], LAST),
    *in_eights(
        "Angle", "a", [f"{op}(a)" for op in ["Tan", "Asin", "Atan", "Sinh", "Cosh", "Asinh"]]
    ),
    definition("Rest", "a, b", ["Mod<fmod=1>(a, b)", "ReduceLogSumExp<keepdims=0>(a, last)"], LAST),
    # Fused into the subtraction, one product would not round as the other does.
    definition(
        "Leg",
        "a",
        ["Sqrt(d)"],
        "s = Sin(a)  t = Abs(s)  p = Mul(s, s)  q = Mul(t, t)  d = Sub(p, q)",
    ),
    definition("Dropped", "a, b", ["ReduceSum<keepdims=0>(a, last)", "Mul(a, b)"], LAST),
    definition(
        "Logic",
        "a, b",
        ["And(p, q)", "Or(p, q)", "Xor(p, q)", "Not(p)", "Where(q, a, b)", "Cast<to=10>(a)"],
        "p = Less(a, b)  n = Neg(b)  q = Less(a, n)",
    ),
    """Scaled <alpha: float = 2.0, beta: float = 0.5> (a, b) => (y) {
         k = Constant<value_float: float = @alpha>()  m = Mul(a, k)
         leaky = LeakyRelu<alpha: float = @beta>(m)  s = Add(leaky, b)
         last = Constant<value=int64[1] {-1}>()  mean = ReduceMean(s, last)  y = Sub(s, mean) }""",
]
# What would be code, were it not quoted.
ODD_DOMAIN = 'x"; #error \\ é'


def pack_of(definitions, types="[float]", domain="test"):
    ops = [
        f"  - domain: '{domain}'\n    types: {{a: {types}}}\n    definition: |\n      {' '.join(text.split())}\n"
        for text in definitions
    ]
    return "version: 1\nops:\n" + "".join(ops)


def kernels(folder, pack, *flags):
    (folder / "pack.yaml").write_text(pack)
    return subprocess.run(
        [PROGRAM, "kernels", "pack.yaml", *flags],
        cwd=folder,
        env={**os.environ, "CUDACXX": ""},
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    done = kernels(folder, pack_of(DEFINITIONS, domain=ODD_DOMAIN), "-o", "ops.so")
    assert done.returncode == 0, done.stderr
    assert "there is no nvcc" in done.stderr
    return folder / "ops.so"


def run(function, feed, library=None):
    """With a library the model has no function, so only the kernel can run."""
    attributes = {"alpha": -1.5} if function.name == "Scaled" else {}
    call = onnx.helper.make_node(
        function.name, function.input, function.output, domain=ODD_DOMAIN, **attributes
    )
    inputs = [onnx.helper.make_tensor_value_info(name, 1, None) for name in function.input]
    outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in function.output]
    model = onnx.helper.make_model(
        onnx.helper.make_graph([call], "g", inputs, outputs),
        ir_version=10,
        opset_imports=[onnx.helper.make_opsetid("", 20), onnx.helper.make_opsetid(ODD_DOMAIN, 1)],
        functions=[] if library else [function],
    )
    options = onnxruntime.SessionOptions()
    if library:
        options.register_custom_ops_library(str(library))
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    return session.run(None, {name: feed[name] for name in function.input})


@pytest.mark.parametrize("shapes", [((5, 13), (13,)), ((3, 1), (2, 1, 7)), ((4000, 11), (4000, 1))])
@pytest.mark.parametrize("text", DEFINITIONS, ids=lambda text: text.split()[0])
def test_a_kernel_agrees_with_its_definition(library, text, shapes):
    function = onnx.parser.parse_function(f'<domain: "d", opset_import: ["" : 20]> {text}')
    function.domain = ODD_DOMAIN
    rng = np.random.default_rng(0)
    feed = {
        name: (np.round(rng.uniform(-4, 4, shape) * 4) / 4).astype(np.float32)
        for name, shape in zip("ab", shapes, strict=True)
    }
    for got, want in zip(run(function, feed, library), run(function, feed), strict=True):
        np.testing.assert_allclose(got, want, rtol=2e-5, atol=2e-6, strict=True)


@pytest.mark.parametrize(
    ("body", "types", "cause"),
    [
        ("y = MatMul(a, a)", "[float]", "at MatMul"),
        ("y = Softmax<axis=0>(a)", "[float]", "only the last axis"),
        ("y = Cast<to=7>(a)", "[float]", "int64"),
        ("k = Constant<value=float[2] {1, 2}>()  y = Add(a, k)", "[float]", "no single real"),
        ("y = Relu(a)", "[float, double]", "a may be double"),
    ],
)
def test_what_has_no_kernel_is_refused_with_its_place(tmp_path, body, types, cause):
    done = kernels(tmp_path, pack_of([f"Mine (a) => (y) {{ {body} }}"], types), "--source", "out")
    assert done.returncode == 2
    assert done.stderr.startswith("pack.yaml:6:")
    assert "Mine cannot become a kernel" in done.stderr and cause in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_refusal_marks_the_node_and_not_its_like(tmp_path):
    text = "Mine (a) => (y) { first = LogSoftmax(a)  y = Softmax<axis=0>(first) }"
    pack = pack_of([text])
    column = pack.splitlines()[5].index("Softmax<") + 1
    assert kernels(tmp_path, pack, "--source", "out").stderr.startswith(f"pack.yaml:6:{column}:")


def test_softmax_of_an_old_opset_is_not_over_the_last_axis(tmp_path):
    text = '<opset_import: ["" : 12]> Mine (a) => (y) { y = Softmax(a) }'
    assert "only the last axis" in kernels(tmp_path, pack_of([text]), "--source", "out").stderr


def test_a_library_brings_its_own_cxx_library(library):
    assert b"libstdc++.so" not in library.read_bytes()


def test_sources_never_replace_another_project(tmp_path):
    pack = pack_of(DEFINITIONS[:1])
    assert kernels(tmp_path, pack, "--source", "out").returncode == 0
    assert kernels(tmp_path, pack, "--source", "out").returncode == 0
    assert (tmp_path / "out/onnxruntime/onnxruntime_c_api.h").exists()
    (tmp_path / "CMakeLists.txt").write_text("mine")
    assert kernels(tmp_path, pack, "--source", ".").returncode == 2
    assert (tmp_path / "CMakeLists.txt").read_text() == "mine"


def test_the_target_cuda_leaves_the_runtime_its_own_fusions(tmp_path):
    def kernels_with(target):
        case = Path(__file__).parents[1] / "cases/onnxruntime_cuda_block.onnxtxt"
        result = onnx_rewrite.rewrite(
            read_case(case.read_text()).SerializeToString(), target=target
        )
        options = onnxruntime.SessionOptions()
        options.register_custom_ops_library(onnx_rewrite.ops_library())
        options.optimized_model_filepath = str(tmp_path / "loaded.onnx")
        onnxruntime.InferenceSession(result.model, options, ["CPUExecutionProvider"])
        return [node.op_type for node in onnx.load(tmp_path / "loaded.onnx").graph.node]

    without, with_target = kernels_with(None), kernels_with("cuda")
    assert len(with_target) <= len(without)
    assert not {"Erf", "ReduceMean"} & set(with_target)
