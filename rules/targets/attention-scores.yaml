# Brings the scores of attention into the one form that is fused: a product plus a mask.
version: 1
import: [prelude, ../masks.yaml, heads.yaml]
defaults:
  kind: other
  optimizes: [compute, memory]
  numerics: close
  target: fused-attention
  stage: simplify
  priority: 30

define:
  stay_finite(q, kt): not may_be_nan(q) and not may_be_nan(kt)

rules:
  - id: widen-before-scores
    doc: Scores that go on in float can be summed in float, where they do not overflow.
    optimizes: [stability]
    match: y = Softmax<axis=@axis>(Add?(Cast<to=float>(MatMul(q, kt)), mask))
    types: {q: [float16]}
    when: rank(q) == 4
    replace: y = Softmax<axis=@axis>(Add?(MatMul(Cast<to=float>(q), Cast<to=float>(kt)), mask))
    tests:
      - given: |
          g (float16[1,2,3,2] q, float16[1,2,2,3] k) => (float[1,2,3,3] y)
          { s = MatMul(q, k)  w = Cast<to=1>(s)  y = Softmax(w) }
        expect: y = Softmax<axis=-1>(MatMul(Cast<to=float>(q), Cast<to=float>(k)))
      - given: |
          g (float16[2,3,2] q, float16[2,2,3] k) => (float[2,3,3] y)
          { s = MatMul(q, k)  w = Cast<to=1>(s)  y = Softmax(w) }
        blocked_by: rank(q)

  - id: add-mask-instead-of-selecting
    doc: Adding a number that swallows every score is as good as selecting it.
    trades: A key that is not finite gives NaN, even where a mask hides it.
    match: |
      scores = scaled(MatMul(q, kt), @times, @over)
      chosen = Where(test, @first, scores) | Where(test, scores, @second)
      y = Softmax<axis=@axis>(Add?(chosen, padding))
    types: {scores: [float]}
    where: |
      let fill = float(first) if present(first) else float(second)
      let scale = factor(times) / factor(over)
      # A row that is hidden throughout gives the mean with either number, unless more is added.
      fill < -1e30 or (fill <= -1e9 and not present(padding) and scale <= 100)
      is_scale(scale) and stay_finite(q, kt)
    replace: |
      mask = Where(test, Min(@first, -1e30) | 0, Min(@second, -1e30) | 0)
      y = Softmax<axis=@axis>(Add(scores, Add?(mask, padding)))
    tests:
      - given: |
          g (float[3,3] x, bool[3,3] h) => (float[3,3] y) <float low = {-1e38}>
          { s = MatMul(x, x)  a = Where(h, low, s)  y = Softmax(a) }
        expect: y = Softmax<axis=-1>(Add(MatMul(x, x), Where(h, -1e38, 0)))
      - given: |
          g (float[3,3] x, bool[3,3] h) => (float[3,3] y) <float low = {-1e9}>
          { s = MatMul(x, x)  a = Where(h, s, low)  y = Softmax(a) }
        expect: y = Softmax<axis=-1>(Add(MatMul(x, x), Where(h, 0, -1e30)))
      - given: |
          g (float[3,3] x, bool[3,3] h) => (float[3,3] y) <float low = {-100}>
          { s = MatMul(x, x)  a = Where(h, low, s)  y = Softmax(a) }
        blocked_by: fill <
      - given: |
          g (float[3,3] x, bool[3] h) => (float[3,3] y) <float low = {-inf}, float half = {-0.5}> {
            n = ReduceSumSquare(x)  r = Pow(n, half)  k = Mul(x, r)  s = MatMul(x, k)
            a = Where(h, s, low)  y = Softmax(a)
          }
        blocked_by: stay_finite
      - given: |
          g (float[3,3] x, bool[3] h) => (float[3,3] y) <float low = {-inf}, float zero = {0}> {
            n = ReduceL2(x)  d = Clip(n, zero)  k = Div(x, d)  s = MatMul(x, k)
            a = Where(h, s, low)  y = Softmax(a)
          }
        blocked_by: stay_finite
      - given: |
          g (float[3,3] x, bool[3] h) => (float[3,3] y) <float low = {-inf}, int64[1] last = {-1}> {
            n = ReduceL2(x, last)  k = Div(x, n)  kt = Transpose(k)  s = MatMul(x, kt)
            a = Where(h, s, low)  y = Softmax(a)
          }
        blocked_by: stay_finite

  - id: merge-bias-into-mask
    doc: A relative bias and a mask are one term, which layers can often share.
    match: |
      scores = scaled(MatMul(_, _), @_times, @_over)
      biased = Add(scores, bias)
      windows = Reshape<..._>(biased, _)
      masked = Add(biased, mask) | Reshape<..._>(Add(windows, @shifted), _)
      y = Softmax<axis=@axis>(masked)
    types: {scores: [float]}
    shapes: {scores: [_, _, _, _], shifted: [1, _, _, _, _]}
    where: |
      is_moderate(bias) or is_moderate(mask)
      not present(windows) or (shape(windows) == [1] + shape(biased) and shape(y) == shape(biased))
    replace: y = Softmax<axis=@axis>(Add(scores, Add(bias, mask | Squeeze(@shifted, [0]))))
    tests:
      - given: |
          g (float[2,2,3,3] x, float[2,3,3] b, float[2,1,1,3] m) => (float[2,2,3,3] y)
          { s = MatMul(x, x)  t = Add(s, b)  u = Add(t, m)  y = Softmax(u) }
        expect: y = Softmax<axis=-1>(Add(MatMul(x, x), Add(b, m)))
      - given: |
          g (float[2,1,2,2] x, float[2,2] b) => (float[2,1,2,2] y)
          <int64[5] i = {1, 2, 1, 2, 2}, int64[4] o = {2, 1, 2, 2}, float[1,2,1,1,2] m = {0, -9,
           -9, 0}> {
            s = MatMul(x, x)  t = Add(s, b)  w = Reshape(t, i)  u = Add(w, m)  r = Reshape(u, o)
            y = Softmax(r)
          }
        expect: y = Softmax<axis=-1>(Add(MatMul(x, x), Add(b, [0, -9, -9, 0])))
      - given: |
          g (float[1,2,2,2] x, float[2,2] b) => (float[1,2,2,2] y)
          <int64[5] i = {1, 2, 1, 2, 2}, int64[4] o = {1, 2, 2, 2}, float[1,2,1,1,2] m = {0, -9,
           -9, 0}> {
            s = MatMul(x, x)  t = Add(s, b)  w = Reshape(t, i)  u = Add(w, m)  r = Reshape(u, o)
            y = Softmax(r)
          }
        blocked_by: shape(windows)

  - id: move-nan-guard-of-ordinary-scores
    doc: As move-nan-guard-after-attention, where only inputs that are huge or not finite overflow.
    trades: A key that is not finite gives NaN, even where a mask hides it.
    opset: {min: 11}
    match: |
      weights = Softmax<axis=@axis>(Add?(scaled(MatMul(q, kt), @times, @over), mask))
      y = MatMul(without_nan(weights), v)
    types: {weights: [float]}
    where: |
      mixes_rows(weights, axis, v, mask, factor(times) / factor(over))
      stay_finite(q, kt)
    replace: |
      mixed = MatMul(weights, v)
      y = Where(empty_rows(mask), 0, mixed) | mixed
    tests:
      - given: |
          g (float[1,2,2,2] q, float[1,2,2,2] v, bool[2,2] keep) => (float[1,2,2,2] y)
          <float z = {0}, float low = {-inf}> {
            m = Where(keep, z, low)  s = MatMul(q, q)  t = Add(s, m)  p = Softmax<axis=-1>(t)
            n = IsNaN(p)  w = Where(n, z, p)  y = MatMul(w, v)
          }
        expect: |
          m = Where(keep, 0, _)
          y = Where(empty_rows(m), 0, MatMul(Softmax(Add(MatMul(q, q), m)), v))
      - given: |
          g (float[1,2,2,2] q, float[1,2,2,2] v, bool[2,2] keep) => (float[1,2,2,2] y)
          <float z = {0}, float low = {-inf}> {
            m = Where(keep, z, low)  s = MatMul(q, q)  t = Add(s, m)  p = Softmax<axis=2>(t)
            n = IsNaN(p)  w = Where(n, z, p)  y = MatMul(w, v)
          }
        blocked_by: mixes_rows
