# Activations that exporters write out as arithmetic.
version: 1
import: [prelude]
defaults: {kind: fuse, optimizes: [compute, memory], numerics: close, priority: 20}

define:
  # ONNX Runtime has none of these activations for double.
  floats: [float, float16]

patterns:
  half_product(x, a): Mul(Mul(x, a), 0.5) | Mul(Mul(x, 0.5), a) | Mul(x, Mul(a, 0.5))
    | Div(Mul(x, a), 2)
  # 0.044715 * x^3, however the product is grouped.
  cubic_term(x): |
    Mul(Pow(x, 3) | Mul(squared(x), x), ~0.044715) | Mul(Mul(squared(x), ~0.044715), x)
      | Mul(Mul(x, ~0.044715), squared(x)) | Mul(Mul(Mul(x, ~0.044715), x), x)
  shifted_relu6(x): Clip(Add(x, 3), 0, 6)
  sixth(x): Div(x, 6) | Mul(x, ~0.16666667)

rules:
  - id: fuse-erf-gelu
    doc: Gelu is defined as x * (1 + erf(x / sqrt(2))) / 2.
    opset: {min: 20}
    match: y = half_product(x, Add(Erf(Div(x, ~1.4142135) | Mul(x, ~0.70710678)), 1))
    types: {x: floats}
    replace: y = Gelu(x)
    tests:
      - given: |
          g (float[2,3] x) => (float[2,3] y) <float r = {1.4142135}, float o = {1}, float h = {0.5}>
          { d = Div(x, r)  e = Erf(d)  a = Add(e, o)  m = Mul(x, a)  y = Mul(m, h) }
        expect: y = Gelu(x)
      - given: |
          g (float[2,3] x) => (float[2,3] y) <float r = {1.41}, float o = {1}, float h = {0.5}>
          { d = Div(x, r)  e = Erf(d)  a = Add(e, o)  m = Mul(x, a)  y = Mul(m, h) }
        blocked_by: ~1.4142135

  - id: fuse-tanh-gelu
    doc: Gelu's tanh form is x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2.
    opset: {min: 20}
    match: |
      inner = Mul(Add(x, cubic_term(x)), ~0.79788456)
        | Mul(Mul(x, ~0.79788456), Add(Mul(Mul(x, ~0.044715), x) | Mul(squared(x), ~0.044715), 1))
      y = half_product(x, Add(Tanh(inner), 1))
    types: {x: floats}
    replace: y = Gelu<approximate="tanh">(x)
    tests:
      - given: |
          g (float[2,3] x) => (float[2,3] y)
          <float n = {3}, float c = {0.044715}, float r = {0.79788456}, float o = {1},
           float h = {0.5}> {
            p = Pow(x, n)  q = Mul(p, c)  s = Add(x, q)  i = Mul(s, r)  t = Tanh(i)
            a = Add(t, o)  m = Mul(x, h)  y = Mul(m, a)
          }
        expect: y = Gelu<approximate="tanh">(x)
      - given: |
          g (double[2,3] x) => (double[2,3] y)
          <double n = {3}, double c = {0.044715}, double r = {0.79788456}, double o = {1},
           double h = {0.5}> {
            p = Pow(x, n)  q = Mul(p, c)  s = Add(x, q)  i = Mul(s, r)  t = Tanh(i)
            a = Add(t, o)  m = Mul(x, h)  y = Mul(m, a)
          }
        blocked_by: types
      - given: |
          g (float[2,3] x) => (float[2,3] y)
          <float c = {0.044715}, float r = {0.79788456}, float o = {1}, float h = {0.5}> {
            u = Mul(c, x)  v = Mul(x, u)  q = Mul(x, v)  s = Add(x, q)  i = Mul(r, s)  t = Tanh(i)
            a = Add(o, t)  m = Mul(h, a)  y = Mul(x, m)
          }
        expect: y = Gelu<approximate="tanh">(x)

  - id: fuse-hard-sigmoid
    doc: Clipping x + 3 to [0, 6] and dividing by 6 is clipping x / 6 + 1 / 2 to [0, 1].
    match: y = sixth(shifted_relu6(x))
    types: {x: floats}
    replace: y = HardSigmoid<alpha=0.16666667>(x)
    tests:
      - given: |
          g (float[5] x) => (float[5] y) <float z = {0}, float t = {3}, float s = {6}>
          { a = Add(x, t)  c = Clip(a, z, s)  y = Div(c, s) }
        expect: y = HardSigmoid<alpha=0.16666667>(x)
      - given: |
          g (int32[5] x) => (int32[5] y) <int32 z = {0}, int32 t = {3}, int32 s = {6}>
          { a = Add(x, t)  c = Clip(a, z, s)  y = Div(c, s) }
        blocked_by: types

  - id: fuse-clipped-line
    doc: HardSigmoid is defined as a line clipped to [0, 1].
    match: y = Clip(Add(Mul(x, @alpha), @beta), 0, 1)
    types: {x: floats}
    where: acts_as_scalar(alpha, x) and finite(alpha) and acts_as_scalar(beta, x) and finite(beta)
    replace: y = HardSigmoid<alpha=@alpha, beta=@beta>(x)
    tests:
      - given: |
          g (float[2] x) => (float[2] y) <float z = {0}, float o = {1}, float a = {0.25}>
          { m = Mul(x, a)  s = Add(m, a)  y = Clip(s, z, o) }
        expect: y = HardSigmoid<alpha=0.25, beta=0.25>(x)
      - given: |
          g (float[2] x) => (float[2] y) <float z = {0}, float o = {1}, float[2] a = {1, 2}>
          { m = Mul(x, a)  s = Add(m, a)  y = Clip(s, z, o) }
        blocked_by: acts_as_scalar

  - id: fuse-hard-swish
    doc: HardSwish is defined as x times a HardSigmoid of slope 1 / 6.
    opset: {min: 14}
    match: y = Mul(x, HardSigmoid<alpha=~0.16666667>(x))
    types: {x: floats}
    replace: y = HardSwish(x)
    tests:
      - given: |
          g (float[5] x) => (float[5] y) { h = HardSigmoid<alpha=0.16666667>(x)  y = Mul(h, x) }
        expect: y = HardSwish(x)
      - given: |
          g (float[5] x) => (float[5] y) { h = HardSigmoid<alpha=0.2>(x)  y = Mul(h, x) }
        blocked_by: alpha

  - id: fuse-clipped-hard-swish
    doc: The division by 6 that makes a HardSigmoid may also come after the product, or on x.
    match: y = sixth(Mul(x, shifted_relu6(x))) | Mul(sixth(x), shifted_relu6(x))
    types: {x: floats}
    replace: y = HardSwish(x) | Mul(x, HardSigmoid<alpha=0.16666667>(x))
    tests:
      - given: |
          g (float[5] x) => (float[5] y) <float z = {0}, float t = {3}, float s = {6}>
          { a = Add(x, t)  c = Clip(a, z, s)  m = Mul(x, c)  y = Div(m, s) }
        expect: y = HardSwish(x)
      - given: |
          <ir_version: 7, opset_import: ["" : 11]>
          g (float[5] x) => (float[5] y) <float z = {0}, float t = {3}, float s = {6}>
          { a = Add(x, t)  c = Clip(a, z, s)  m = Mul(x, c)  y = Div(m, s) }
        expect: y = Mul(x, HardSigmoid<alpha=0.16666667>(x))
      - given: |
          g (int32[5] x) => (int32[5] y) <int32 z = {0}, int32 t = {3}, int32 s = {6}>
          { a = Add(x, t)  c = Clip(a, z, s)  m = Mul(x, c)  y = Div(m, s) }
        blocked_by: types
