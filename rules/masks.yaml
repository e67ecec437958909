# What exporters put around attention, simplified without assuming anything of the inputs.
version: 1
import: [prelude]
defaults: {kind: eliminate, optimizes: [compute, memory], numerics: close, priority: 30}

define:
  # A factor of several elements is no number, and leaves the scale unknown.
  factor(k): float(k) if present(k) else 1.0
  is_scale(scale): 1e-9 < scale < 1e9
  # Whether each row of the weights comes of one row of scaled scores, and makes one row of the result.
  mixes_rows(weights, axis, v, mask, scale): |
    rank(weights) > 1 and rank(v) > 1 and is_last(axis, weights)
    and is_scale(scale) and (not present(mask) or rank(mask) > 0)

patterns:
  # The guard of scaled_dot_product_attention, which gives zeros for a row that is hidden throughout.
  without_nan(x): Where(IsNaN(x), 0, x)
  scaled(x, @times, @over): Mul(x, @times) | Div(x, @over) | x
  empty_rows(mask): IsInf(Cast<to=float>(ReduceMax(mask, [-1])))

rules:
  - id: move-nan-guard-after-attention
    doc: |
      With finite scores, Softmax gives NaN only in a row that the mask fills with -inf. The product
      is NaN there too, so the same rows are set to zero in the result instead.
    opset: {min: 11}
    match: |
      weights = Softmax<axis=@axis>(Add?(scaled(MatMul(q, kt), @times, @over), mask))
      y = MatMul(without_nan(weights), v)
    types: {weights: [float]}
    where: |
      mixes_rows(weights, axis, v, mask, factor(times) / factor(over))
      scores_follow_values(q, kt, v)
    replace: |
      mixed = MatMul(weights, v)
      y = Where(empty_rows(mask), 0, mixed) | mixed
    tests:
      - given: |
          g (float[2,2] x, bool[2,2] keep) => (float[2,2] y)
          <float z = {0}, float low = {-inf}, float[2] gain = {1, 2}> {
            v = LayerNormalization(x, gain)  m = Where(keep, z, low)  s = MatMul(v, v)  t = Add(s, m)
            p = Softmax(t)  n = IsNaN(p)  w = Where(n, z, p)  y = MatMul(w, v)
          }
        expect: |
          v = LayerNormalization(x, [1, 2])
          m = Where(keep, 0, _)
          y = Where(empty_rows(m), 0, MatMul(Softmax(Add(MatMul(v, v), m)), v))
      - given: |
          g (float[2,2] q, float[2,2] v) => (float[2,2] y) <float z = {0}>
          { s = MatMul(q, q)  p = Softmax(s)  n = IsNaN(p)  w = Where(n, z, p)  y = MatMul(w, v) }
        blocked_by: scores_follow_values

  - id: remove-guard-of-finite-mask
    doc: A mask that is made of finite numbers has no row of -inf.
    match: |
      mask = Where(_, @a, @b) | Expand(@c, _)
      top = ReduceMax(mask, [-1])
      empty = IsInf(top)
      y = Where(empty, _, x)
    shared: [mask, top, empty]
    where: |
      finite(c) if present(c) else finite(a) and finite(b)
      shape(y) == shape(x) and not known(shape(mask)[-1] == 0)
    replace: y = x
    tests:
      - given: |
          g (float[2,3] x, bool[2,2] keep) => (float[2,3] y)
          <float z = {0}, float low = {-1e38}, int64[1] a = {-1}>
          { m = Where(keep, z, low)  t = ReduceMax(m, a)  e = IsInf(t)  y = Where(e, z, x) }
        expect: y = Identity(x)
      - given: |
          g (float[2,3] x, bool[2,2] keep) => (float[2,3] y)
          <float z = {0}, float low = {-inf}, int64[1] a = {-1}>
          { m = Where(keep, z, low)  t = ReduceMax(m, a)  e = IsInf(t)  y = Where(e, z, x) }
        blocked_by: finite(a)

  - id: expand-mask-over-queries
    doc: Exporters give a padding mask its rows by asking whether each position is at least 0.
    numerics: exact
    priority: 0
    match: |
      positions = Range(0, _, 1)
      rows = Unsqueeze(positions, _)
      y = And(GreaterOrEqual(rows, 0), keep)
    shared: [positions, rows]
    # tract cannot expand to the length of a range unless that follows from a shape.
    when: Shape in [producer(v) for v in upstream(positions, 4)]
    replace: y = Expand(keep, Shape(rows))
    tests:
      - given: |
          g (bool[S] k) => (bool[S,S] y) <int64 z = {0}, int64 o = {1}, int64[1] a = {1}> {
            s = Shape(k)  n = Squeeze(s)
            r = Range(z, n, o)  u = Unsqueeze(r, a)  t = GreaterOrEqual(u, z)  y = And(t, k)
          }
        expect: y = Expand(k, Shape(Unsqueeze(Range(0, Squeeze(Shape(k)), 1), [1])))
      - given: |
          g (int64 n, bool[3] k) => (bool[?,3] y) <int64 z = {0}, int64 o = {1}, int64[1] a = {1}>
          { r = Range(z, n, o)  u = Unsqueeze(r, a)  t = GreaterOrEqual(u, z)  y = And(t, k) }
        blocked_by: Shape in
      - given: |
          g (int64 n, bool[3] k) => (bool[?,3] y) <int64 z = {0}, int64 o = {1}, int64[1] a = {1}>
          { r = Range(z, n, o)  u = Unsqueeze(r, a)  t = GreaterOrEqual(u, o)  y = And(t, k) }
        blocked_by: "0"

  - id: remove-mask-of-zeros
    doc: Exporters expand zeros to the shape of the scores where nothing is masked.
    match: |
      mask = Expand(@zeros, _)
      y = Softmax<axis=@axis>(Add(scores, mask))
    shared: [mask]
    where: magnitude(zeros) == 0 and shape(y) == shape(scores)
    replace: y = Softmax<axis=@axis>(scores)
    tests:
      - given: |
          g (float[N,2] x) => (float[N,2] y) <float[1] z = {0}>
          { n = Shape(x)  m = Expand(z, n)  a = Add(x, m)  y = Softmax(a) }
        expect: y = Softmax<axis=-1>(x)
      - given: |
          g (float[1,2] x) => (float[2,2] y) <float[1] z = {0}, int64[2] n = {2, 2}>
          { m = Expand(z, n)  a = Add(x, m)  y = Softmax(a) }
        blocked_by: shape(y)

  - id: transpose-keys-directly
    doc: The batch and the heads need not be one axis while the last two change places.
    numerics: exact
    priority: 100
    match: y = Reshape<..._>(Transpose<perm=[0,2,1]>(Reshape<..._>(k, merged)), apart)
    shapes: {k: [B, H, S, D]}
    where: values(merged) == [-1, S, D] and values(apart) == [B, H, D, S] and D > 0 and not known(size(k) == 0)
    replace: y = Transpose<perm=[0,1,3,2]>(k)
    tests:
      - given: |
          g (float[2,3,4,5] k) => (float[2,3,5,4] y)
          <int64[3] a = {-1, 4, 5}, int64[4] b = {2, 3, 5, 4}>
          { r = Reshape(k, a)  t = Transpose<perm=[0,2,1]>(r)  y = Reshape(t, b) }
        expect: y = Transpose<perm=[0,1,3,2]>(k)
      - given: |
          g (float[2,3,4,5] k) => (float[2,3,5,4] y)
          <int64[3] a = {-1, 5, 4}, int64[4] b = {2, 3, 5, 4}>
          { r = Reshape(k, a)  t = Transpose<perm=[0,2,1]>(r)  y = Reshape(t, b) }
        blocked_by: values(merged)
