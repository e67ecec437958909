"""Run the operator library of a build folder in whichever onnxruntime Python finds."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

MODEL = """<ir_version: 8, opset_import: ["" : 17]>
g (float[3,5] x) => (float[3,5] y, float16[5,3] z) {
  s = Sigmoid(x)  y = Mul(x, s)  t = Transpose<perm=[1,0]>(x)  z = Cast<to=10>(t)
}"""


def main(build: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, fused = Path(folder, "model.onnxtxt"), Path(folder, "fused.onnx")
        source.write_text(MODEL)
        flags = ["--quiet", "--target", "cuda", "--no-definitions"]
        subprocess.run([build / "rewrite", *flags, "-o", fused, source], check=True)
        assert b"Transpose2DCastFP16" in fused.read_bytes() and b"MulSigmoid" in fused.read_bytes()
        options = onnxruntime.SessionOptions()
        options.register_custom_ops_library(str(build / "librewrite_ops.so"))
        session = onnxruntime.InferenceSession(str(fused), options, ["CPUExecutionProvider"])
    x = np.linspace(-4, 4, 15, dtype=np.float32).reshape(3, 5)
    y, z = session.run(None, {"x": x})
    np.testing.assert_allclose(y, x / (1 + np.exp(-x)), rtol=1e-5, atol=1e-6)
    np.testing.assert_array_equal(z, x.T.astype(np.float16))
    print(f"The operator library runs in ONNX Runtime {onnxruntime.__version__}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
