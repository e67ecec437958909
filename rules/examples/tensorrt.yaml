# Example: hand a residual sum and its normalisation to a TensorRT plugin of your own.
#
#   rewrite --add-rules rules/examples/tensorrt.yaml --target tensorrt model.onnx -o engine.onnx
#
# TensorRT's parser looks for a plugin by the name of any operator that it does not know. The
# definition gives the operator its shapes, and lets lint and --check run it.
version: 1
import: [prelude]

ops:
  - domain: com.example.trt
    target: tensorrt
    types: {x: [float, float16]}
    definition: |
      ResidualNorm <epsilon> (x, skip, gain, bias) => (y, total) {
        total = Add(x, skip)
        y = LayerNormalization<epsilon: float = @epsilon>(total, gain, bias)
      }

rules:
  - id: fuse-residual-norm
    doc: The plugin gives the sum too, so the next block's residual need not add it again.
    kind: fuse
    optimizes: [compute, memory]
    numerics: close
    target: tensorrt
    opset: {min: 17}
    match: |
      total = Add(x, skip)
      y = LayerNormalization<axis=@axis, epsilon=@epsilon>(total, @gain, @bias)
    roots: [total]
    types: {x: [float, float16]}
    shapes: {x: [dims...], skip: [dims...]}
    where: is_last(axis, total)
    replace: y, total = com.example.trt.ResidualNorm<epsilon=@epsilon>(x, skip, gain, bias)
    tests:
      - given: |
          g (float[N,2] x, float[N,2] skip) => (float[N,2] z) <float[2] w = {2, 3}>
          { s = Add(x, skip)  y = LayerNormalization<epsilon=0.25>(s, w, w)  z = Mul(y, s) }
        expect: |
          y, s = com.example.trt.ResidualNorm<epsilon=0.25>(x, skip, [2, 3], [2, 3])
          z = Mul(y, s)
      - given: |
          g (float[N,2] x, float[2] skip) => (float[N,2] y) <float[2] w = {2, 3}>
          { s = Add(x, skip)  y = LayerNormalization(s, w, w) }
        blocked_by: shapes
