import numpy as np
import onnx.numpy_helper
import onnx.parser
import onnx_rewrite
import onnxruntime
import pytest


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize("depth", [64, 65, 1030])
def test_int8_products_do_not_saturate(opset, rows, depth):
    random = np.random.default_rng(depth)
    # Every weight and activation is as large as its neighbours allow. In the last columns only
    # the rows that the runtime pairs cancel out.
    w = random.choice([-1, 1], (depth, 64)).astype(np.float32)
    w[:, 0] = 1
    w[1::2, 32:] = -w[: depth - 1 : 2, 32:]
    x = random.choice([0, 1], (rows, depth), p=[0.2, 0.8]).astype(np.float32)
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["" : {opset}]>'
        f"g (float[n,{depth}] x) => (float[n,64] y) {{ y = MatMul(x, w) }}"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
    result = onnx_rewrite.rewrite(model, quantize="int8").model
    assert "MatMulInteger" in [node.op_type for node in result.graph.node]
    (y,) = onnxruntime.InferenceSession(result.SerializeToString()).run(None, {"x": x})
    np.testing.assert_allclose(y, x @ w, rtol=0.01, atol=0.01)


def test_an_output_layer_of_real_size_leaves_no_float_copy():
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 18]>'
        "g (float[n,768] x) => (float[n,50257] y) { y = MatMul(x, w) }"
    )
    w = np.ones((768, 50257), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
    assert onnx_rewrite.rewrite(model, quantize="int8").model.ByteSize() < 0.26 * w.nbytes
