# Example: spell out an operator that an older runtime lacks.
#
#   rewrite --rules rules/examples/decompose.yaml model.onnx -o portable.onnx
#
# Use --rules, not --add-rules: a built-in rule fuses the parts again, and the two would never end.
version: 1
rules:
  - id: decompose-hard-swish
    doc: HardSwish is defined as x times a HardSigmoid of slope 1/6.
    kind: separate
    numerics: close
    match: y = HardSwish(x)
    replace: y = Mul(x, HardSigmoid<alpha=0.16666667, beta=0.5>(x))
    tests:
      - given: |
          g (float[N,3] x) => (float[N,3] y) { y = HardSwish(x) }
        expect: y = Mul(x, HardSigmoid<alpha=0.16666667>(x))
