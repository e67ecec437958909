# Example: lower a model for a small accelerator.
#
#   rewrite --add-rules rules/examples/accelerator.yaml --target npu model.onnx -o npu.onnx
#
# No rule makes an operator that the target lacks, so the built-in fusions leave these results
# alone. LayerNormalization needs no rule, as ONNX defines it as a function.
version: 1

targets:
  npu:
    doc: A small accelerator with few activations.
    lacks: [Gelu, HardSwish, LayerNormalization, Pow]

rules:
  - id: lower-hard-swish
    doc: HardSwish is defined as x times a HardSigmoid of slope 1/6.
    kind: separate
    numerics: close
    target: npu
    match: y = HardSwish(x)
    replace: y = Mul(x, HardSigmoid<alpha=0.16666667>(x))
    tests:
      - given: g (float[N,3] x) => (float[N,3] y) { y = HardSwish(x) }
        expect: y = Mul(x, HardSigmoid<alpha=0.16666667>(x))

  - id: lower-small-power
    doc: A square or a cube is a product.
    kind: separate
    numerics: close
    target: npu
    match: y = Pow(x, 2) | Pow(cubed, 3)
    types: {y: [float, float16]}
    replace: y = Mul(x, x) | Mul(Mul(cubed?, cubed?), cubed?)
    tests:
      - given: g (float[N] x) => (float[N] y) <float n = {3}> { y = Pow(x, n) }
        expect: y = Mul(Mul(x, x), x)
      - given: g (int32[N] x) => (int32[N] y) <int32 n = {2}> { y = Pow(x, n) }
        blocked_by: types

  # With --numerics lossy. Otherwise Gelu is written out with Erf, as ONNX defines it.
  - id: lower-gelu-to-sigmoid
    doc: x * Sigmoid(1.702 * x) stays within 0.021 of Gelu.
    kind: separate
    numerics: lossy
    tolerance: {absolute: 0.03, relative: 0}
    target: npu
    opset: {min: 20}
    match: y = Gelu<approximate=_>(x)
    types: {x: [float]}
    replace: y = Mul(x, Sigmoid(Mul(x, 1.702)))
    tests:
      - given: g (float[N] x) => (float[N] y) { y = Gelu(x) }
        expect: y = Mul(x, Sigmoid(Mul(x, 1.702)))
      - given: g (float16[N] x) => (float16[N] y) { y = Gelu(x) }
        blocked_by: types
