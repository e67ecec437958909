import numpy as np
import onnx.numpy_helper
import onnx.parser
import onnx_rewrite
import onnxruntime
import pytest

ERRORS = {"int8": 0.04, "int4": 0.25, "qdq": 0.04}


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def weight(*shape, seed=0):
    return normal(*shape, seed=seed) / 8


def model_of(text, opset=18, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> g {text}')
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def samples(*shape, count=8, dtype=np.float32):
    return [{"x": normal(*shape, seed=100 + seed).astype(dtype)} for seed in range(count)]


def run(model, feed, optimised=None):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if optimised:
        options.optimized_model_filepath = str(optimised)
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)[0]


def error(original, result, feed):
    want, got = (run(model, feed).astype(np.float64) for model in (original, result))
    assert want.shape == got.shape
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def operators(model):
    return [node.op_type for node in model.graph.node]


def kernels(model, feed, folder):
    """The operators that ONNX Runtime runs, after its own fusions."""
    run(model, feed, folder / "optimised.onnx")
    return operators(onnx.load(folder / "optimised.onnx"))


def two_layers(opset=18, output="y"):
    return model_of(
        f"(float[n,128] x) => (float[n,128] {output})"
        f"{{ a = MatMul(x, v)  b = Add(a, c)  t = Relu(b)  {output} = MatMul(t, w) }}",
        opset,
        v=weight(128, 128),
        c=weight(128),
        w=weight(128, 128, seed=1),
    )


def residual_block(opset=18):
    return model_of(
        """(float[n,32,12,12] x) => (float[n,128] y) {
          a = Conv<pads=[1,1,1,1]>(x, u, bias)  b = Relu(a)
          skip = MaxPool<kernel_shape=[2,2], strides=[2,2]>(b)
          c = Conv<pads=[1,1,1,1]>(skip, v, bias)  d = Relu(c)
          e = Conv<pads=[1,1,1,1]>(d, w)  f = Add(e, skip)  h = Relu(f)
          i = Conv<pads=[1,1,1,1]>(h, z)  j = Relu(i)
          k = GlobalAveragePool(j)  rows = Flatten(k)  y = Gemm<transB=1>(rows, head) }""",
        opset,
        **{name: weight(32, 32, 3, 3, seed=ord(name)) / 2 for name in "uvwz"},
        bias=weight(32),
        head=weight(128, 32),
    )


@pytest.mark.parametrize("scheme", ["int8", "qdq"])
@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize("depth", [64, 65, 1030])
def test_products_do_not_saturate(scheme, opset, rows, depth):
    random = np.random.default_rng(depth)
    # Every weight and activation is as large as its neighbours allow. In the last columns only
    # the rows that the runtime pairs cancel out.
    w = random.choice([-1, 1], (depth, 64)).astype(np.float32)
    w[:, 0] = 1
    w[1::2, 32:] = -w[: depth - 1 : 2, 32:]
    x = random.choice([0, 1], (rows, depth), p=[0.2, 0.8]).astype(np.float32)
    model = model_of(f"(float[n,{depth}] x) => (float[n,64] y) {{ y = MatMul(x, w) }}", opset, w=w)
    options = {"calibrate": [{"x": x}], "max_error": 10} if scheme == "qdq" else {}
    result = onnx_rewrite.rewrite(model, quantize=scheme, **options).model
    assert any(name.endswith("QuantizeLinear") for name in operators(result))
    np.testing.assert_allclose(run(result, {"x": x}), x @ w, atol=0.01 * depth)


@pytest.mark.parametrize("channels, groups", [(3, 1), (32, 1), (32, 2), (6, 2), (32, 32)])
def test_convolutions_do_not_saturate(channels, groups, tmp_path):
    model = model_of(
        f"(float[1,{channels},8,8] x) => (float[1,32,4,4] y) {{ y = Conv<group={groups}>(x, w) }}",
        w=np.ones((32, channels // groups, 5, 5), np.float32),
    )
    feed = {"x": (normal(1, channels, 8, 8) > -1).astype(np.float32)}
    result = onnx_rewrite.rewrite(model, quantize="int8", calibrate=[feed], max_error=10).model
    assert "QLinearConv" in kernels(result, feed, tmp_path)
    assert error(model, result, feed) < 0.01


def test_an_output_layer_of_real_size_leaves_no_float_copy():
    w = np.ones((768, 50257), np.float32)
    model = model_of("(float[n,768] x) => (float[n,50257] y) { y = MatMul(x, w) }", w=w)
    assert onnx_rewrite.rewrite(model, quantize="int8").model.ByteSize() < 0.26 * w.nbytes


# The nodes, the shape of x, and the weights.
KINDS = {
    "matmul": ("y = MatMul(x, w)", (4, 128), {"w": (128, 128)}),
    "odd depth": ("y = MatMul(x, w)", (4, 131), {"w": (131, 128)}),
    "gemm": ("y = Gemm<transB=1>(x, w, c)", (4, 128), {"w": (160, 128), "c": (160,)}),
    "scaled gemm": ("y = Gemm<transA=1, alpha=0.5>(x, w)", (128, 4), {"w": (128, 160)}),
    "conv": ("y = Conv(x, w)", (1, 32, 6, 6), {"w": (64, 32, 3, 3)}),
    "conv 1d": ("y = Conv<group=2>(x, w)", (1, 128, 9), {"w": (128, 64, 3)}),
    "conv transpose": ("y = ConvTranspose(x, w)", (1, 64, 4, 4), {"w": (64, 32, 3, 3)}),
    "grouped conv transpose": (
        "y = ConvTranspose<group=2>(x, w)",
        (1, 64, 4, 4),
        {"w": (64, 32, 3, 3)},
    ),
    "lstm": (
        "y = LSTM<hidden_size=64>(x, w, r)",
        (3, 1, 96),
        {"w": (1, 256, 96), "r": (1, 256, 64)},
    ),
    "gru": ("y = GRU<hidden_size=64>(x, w, r)", (3, 1, 96), {"w": (1, 192, 96), "r": (1, 192, 64)}),
    "rank 3": ("y = MatMul(x, w)", (2, 4, 128), {"w": (2, 128, 128)}),
    "left": ("y = MatMul(w, x)", (128, 4), {"w": (128, 128)}),
    "einsum": ('y = Einsum<equation="bhd,hde->bhe">(x, w)', (4, 2, 128), {"w": (2, 128, 128)}),
    "left einsum": ('y = Einsum<equation="ed,bd->be">(w, x)', (4, 128), {"w": (128, 128)}),
}


def model_of_kind(kind, dtype=np.float32):
    nodes, shape, weights = KINDS[kind]
    name = "float" if dtype == np.float32 else "float16"
    arrays = {key: weight(*sizes).astype(dtype) for key, sizes in weights.items()}
    model = model_of(f"({name}{list(shape)} x) => ({name}[] y) {{ {nodes} }}", **arrays)
    return onnx.shape_inference.infer_shapes(model), samples(*shape, dtype=dtype)


@pytest.mark.parametrize("calibrated", [False, True])
@pytest.mark.parametrize("scheme", ERRORS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_weight_shrinks(kind, scheme, calibrated):
    model, (feed, *others) = model_of_kind(kind)
    result = onnx_rewrite.rewrite(model, quantize=scheme, calibrate=others if calibrated else None)
    onnx.checker.check_model(result.model, full_check=True)
    assert result.model.ByteSize() < 0.31 * model.ByteSize()
    assert error(model, result.model, feed) < ERRORS[scheme]


@pytest.mark.parametrize("scheme", ERRORS)
@pytest.mark.parametrize("kind", ["matmul", "gemm", "conv", "lstm", "rank 3", "left"])
def test_float16_weights_shrink(kind, scheme):
    model, (feed, *others) = model_of_kind(kind, np.float16)
    result = onnx_rewrite.rewrite(model, quantize=scheme, calibrate=others).model
    onnx.checker.check_model(result, full_check=True)
    assert result.ByteSize() < 0.6 * model.ByteSize()
    assert error(model, result, feed) < ERRORS[scheme]


@pytest.mark.parametrize("scheme", ERRORS)
@pytest.mark.parametrize("kind", ["matmul", "conv", "lstm", "left"])
def test_weights_behind_a_cast_shrink(kind, scheme):
    nodes, shape, weights = KINDS[kind]
    casts = " ".join(f"{name} = Cast<to=1>({name}16)" for name in weights)
    arrays = {f"{name}16": weight(*sizes).astype(np.float16) for name, sizes in weights.items()}
    model = model_of(f"(float{list(shape)} x) => (float[] y) {{ {casts} {nodes} }}", **arrays)
    result = onnx_rewrite.rewrite(model, quantize=scheme, max_growth="0").model
    assert result.ByteSize() < 0.6 * model.ByteSize()
    assert error(model, result, samples(*shape)[0]) < ERRORS[scheme]


@pytest.mark.parametrize("calibrated", [False, True])
@pytest.mark.parametrize("scheme", ERRORS)
@pytest.mark.parametrize("kind", ["gemm", "conv", "lstm"])
def test_quantize_and_float16_go_together(kind, scheme, calibrated):
    model, (feed, *others) = model_of_kind(kind)
    model.graph.node[-1].output[0] = "t"
    model.graph.node.append(onnx.helper.make_node("Softsign", ["t"], ["y"]))
    result = onnx_rewrite.rewrite(
        model, quantize=scheme, float16=True, calibrate=others if calibrated else None
    ).model
    onnx.checker.check_model(result, full_check=True)
    assert result.ByteSize() < 0.31 * model.ByteSize()
    assert error(model, result, feed) < ERRORS[scheme]


@pytest.mark.parametrize("scheme", ERRORS)
@pytest.mark.parametrize("width", [128, 72])
@pytest.mark.parametrize("tie", ["transpose", "gemm", "copy"])
def test_a_tied_table_is_stored_once(tie, width, scheme):
    table = weight(512, width)
    head = {
        "transpose": "t = Transpose(table)  y = MatMul(h, t)",
        "gemm": "y = Gemm<transB=1>(h, table)",
        "copy": "y = MatMul(h, copy)",
    }[tie]
    model = model_of(
        f"(int64[n] x) => (float[n,512] y) {{ rows = Gather(table, x)  h = Tanh(rows)  {head} }}",
        table=table,
        **({"copy": table.T.copy()} if tie == "copy" else {}),
    )
    feeds = [{"x": np.arange(start, 512, 9)} for start in range(5)]
    for calibrate in (None, feeds[1:]):
        result = onnx_rewrite.rewrite(model, quantize=scheme, calibrate=calibrate).model
        assert result.ByteSize() < 0.3 * table.nbytes
        assert error(model, result, feeds[0]) < ERRORS["int8"]


@pytest.mark.parametrize("opset", [11, 13, 21])
def test_a_residual_block_runs_on_bytes_throughout(opset, tmp_path):
    model, (feed, *others) = residual_block(opset), samples(1, 32, 12, 12)
    result = onnx_rewrite.rewrite(model, quantize="int8", calibrate=others, max_error=0.1).model
    ran = kernels(result, feed, tmp_path)
    assert ran.count("QLinearConv") == 4
    assert ran.count("QLinearAdd") == ran.count("QuantizeLinear") == 1
    assert error(model, result, feed) < 0.04


@pytest.mark.parametrize("opset", [11, 13, 21])
def test_qdq_has_the_form_that_tensorrt_documents(opset):
    model, (feed, *others) = residual_block(opset), samples(1, 32, 12, 12)
    result = onnx_rewrite.rewrite(model, quantize="qdq", calibrate=others, max_error=0.1).model
    constants = {each.name: onnx.numpy_helper.to_array(each) for each in result.graph.initializer}
    makers = {node.output[0]: node.op_type for node in result.graph.node}
    for node in result.graph.node:
        assert node.domain == ""
        if node.op_type.endswith("uantizeLinear"):
            scale, zero = (constants[name] for name in node.input[1:])
            assert (scale > 0).all() and zero.dtype == np.int8 and not zero.any()
        if node.op_type in ("Conv", "Gemm"):
            assert [makers[name] for name in node.input[:2]] == ["DequantizeLinear"] * 2
            assert all(constants[name].dtype == np.float32 for name in node.input[2:])
        if node.op_type == "Add":
            assert sorted(makers[name] for name in node.input) == ["Conv", "DequantizeLinear"]
    assert error(model, result, feed) < 0.04


def test_outliers_in_a_channel_move_into_the_weights():
    gains = np.ones(128, np.float32)
    gains[::32] = 60
    w = weight(128, 128) / gains[:, None]
    model = model_of("(float[n,128] x) => (float[n,128] y) { y = MatMul(x, w) }", w=w)
    feed, *others = ({"x": each["x"] * gains} for each in samples(32, 128))
    plain = onnx_rewrite.rewrite(model, quantize="int8").model
    result = onnx_rewrite.rewrite(model, quantize="int8", calibrate=others, max_error=0.1)
    assert "smoothed" in result.summary
    assert error(model, result.model, feed) < error(model, plain, feed) / 2


def test_without_samples_a_huge_token_does_not_spoil_the_others():
    model, x = two_layers(), normal(8, 128)
    x[0] *= 1000
    x[1] = 0
    want, got = (
        run(each, {"x": x})[1:]
        for each in (model, onnx_rewrite.rewrite(model, quantize="int8").model)
    )
    assert np.linalg.norm(got - want) < 0.03 * np.linalg.norm(want)


def test_samples_let_int4_make_up_for_its_rounding():
    model = model_of(
        "(float[n,128] x) => (float[n,128] y) { y = MatMul(x, w) }", w=weight(128, 128)
    )
    feed, *others = ({"x": each["x"] @ normal(24, 128)} for each in samples(64, 24))
    plain = onnx_rewrite.rewrite(model, quantize="int4").model
    informed = onnx_rewrite.rewrite(model, quantize="int4", calibrate=others, max_error=1).model
    assert informed.ByteSize() < 1.02 * plain.ByteSize()
    assert error(model, informed, feed) < error(model, plain, feed) / 2


@pytest.mark.parametrize("scheme, budget", [("int8", 0.015), ("int4", 0.1), ("qdq", 0.015)])
def test_a_budget_holds_on_other_samples(scheme, budget):
    model, feeds = two_layers(), samples(16, 128, count=24)
    result = onnx_rewrite.rewrite(model, quantize=scheme, calibrate=feeds[:16], max_error=budget)
    assert result.model.ByteSize() < 0.7 * model.ByteSize()
    assert max(error(model, result.model, feed) for feed in feeds[16:]) <= budget


def test_the_report_says_what_was_chosen_and_what_it_cost():
    model = two_layers(output="logits")
    result = onnx_rewrite.rewrite(model, quantize="int8", calibrate=samples(4, 128))
    for words in ("2 by quantize-", "within the budget of", "did not see", "KL", "top-1"):
        assert words in result.summary
    assert all(layer["scheme"] for layer in result.report["precision"]["layers"])
    assert "<svg" in result.report.page


def test_samples_of_any_source_give_the_same_bytes(tmp_path):
    feeds = samples(4, 128)
    for index, feed in enumerate(feeds):
        np.savez(tmp_path / f"{index}.npz", **feed)
    first, *others = (
        onnx_rewrite.rewrite(two_layers(), quantize="int8", calibrate=source).model
        for source in (tmp_path, sorted(tmp_path.iterdir()), feeds, iter(feeds))
    )
    assert all(other == first for other in others)


@pytest.mark.parametrize(
    "bad",
    [
        {"x": np.zeros((0, 128), np.float32)},
        {"x": normal(4, 127)},
        {"x": normal(128)},
        {"x": np.where(normal(4, 128) > 2, np.nan, 1).astype(np.float32)},
        {"x": np.where(normal(4, 128) > 2, np.inf, 1).astype(np.float32)},
        {"other": normal(4, 128)},
    ],
)
def test_a_bad_sample_is_named_with_its_input(bad, tmp_path):
    np.savez(tmp_path / "a.npz", **samples(4, 128)[0])
    np.savez(tmp_path / "bad.npz", **bad)
    with pytest.raises(onnx_rewrite.Error, match=r'bad\.npz.*"x"'):
        onnx_rewrite.rewrite(two_layers(), quantize="int8", calibrate=tmp_path)


def test_no_samples_are_an_error(tmp_path):
    for nothing in (tmp_path, iter([])):
        with pytest.raises(onnx_rewrite.Error, match=" no "):
            onnx_rewrite.rewrite(two_layers(), quantize="int8", calibrate=nothing)
