# LayerNormalization and RMSNormalization: first with a scale of ones, then with their neighbours.
version: 1
import: [prelude]
defaults: {kind: fuse, optimizes: [compute, memory], numerics: close, priority: 20}

define:
  # Both operators compute in float, which would cost a double its precision.
  floats: [float, float16]
  norms: [LayerNormalization, RMSNormalization]
  # OpenCV refuses a LayerNormalization whose scale is a constant of float16.
  stays_portable(op, x): op != LayerNormalization or dtype(x) != float16 or "_portable" not in targets
  # Whether k has the sizes of x from this axis on, and adds nothing to its shape.
  spans(k, x, axis): |
    let dims = shape(x)[axis:]
    shape(k) == [1] * (rank(k) - len(dims)) + dims and rank(k) <= rank(x)

rules:
  - id: fuse-layer-norm
    doc: LayerNormalization is defined as (x - mean) / sqrt(variance + epsilon) on trailing axes.
    opset: {min: 17}
    match: |
      d = Sub(x, ReduceMean(x, @axes))
      y = over_root(d, Add(ReduceMean(squared(d), @again), @epsilon))
    types: {x: floats}
    where: |
      are_trailing(axes, x) and are_trailing(again, x) and len(axes) == len(again)
      let dims = shape(x)[-len(axes):]
      acts_as_scalar(epsilon, x) and epsilon > 0 and const(dims) and product(dims) > 1
    when: stays_portable(LayerNormalization, x)
    replace: y = LayerNormalization<axis=@(-len(axes)), epsilon=@epsilon>(x, Expand(1, @dims))
    tests:
      - given: |
          g (float[N,4] x) => (float[N,4] y) <int64[1] a = {1}, float e = {1e-12}> {
            m = ReduceMean(x, a)  d = Sub(x, m)  p = Mul(d, d)  v = ReduceMean(p, a)
            w = Add(v, e)  s = Sqrt(w)  y = Div(d, s)
          }
        expect: y = LayerNormalization<axis=-1, epsilon=1e-12>(x, [1, 1, 1, 1])
      - given: |
          g (float[4,4] x) => (float[4,4] y) <int64[1] a = {0}, float e = {1e-5}> {
            m = ReduceMean(x, a)  d = Sub(x, m)  p = Mul(d, d)  v = ReduceMean(p, a)
            w = Add(v, e)  s = Sqrt(w)  y = Div(d, s)
          }
        blocked_by: are_trailing

  - id: fuse-rms-norm
    doc: RMSNormalization is defined as x / sqrt(mean(x^2) + epsilon) on trailing axes.
    opset: {min: 23}
    match: y = over_root(x, Add(ReduceMean(squared(x), @axes), @epsilon))
    types: {x: floats}
    where: |
      are_trailing(axes, x) and acts_as_scalar(epsilon, x) and epsilon > 0
      let dims = shape(x)[-len(axes):]
      const(dims) and product(dims) > 1
    replace: y = RMSNormalization<axis=@(-len(axes)), epsilon=@epsilon>(x, Expand(1, @dims))
    tests:
      - given: |
          g (float[N,3] x) => (float[N,3] y) <int64[1] a = {-1}, float t = {2}, float e = {1e-6}> {
            p = Pow(x, t)  v = ReduceMean(p, a)  w = Add(v, e)  s = Sqrt(w)  r = Reciprocal(s)
            y = Mul(x, r)
          }
        expect: y = RMSNormalization<axis=-1, epsilon=1e-6>(x, [1, 1, 1])
      - given: |
          g (float[3,3] x) => (float[3,3] y) <int64[1] a = {0}, float e = {1e-6}>
          { p = Mul(x, x)  v = ReduceMean(p, a)  w = Add(v, e)  s = Sqrt(w)  y = Div(x, s) }
        blocked_by: are_trailing

  - id: absorb-norm-casts
    doc: These operators normalise a float16 input in float by themselves.
    priority: 30
    match: |
      wide = Cast<to=float>(x)
      y = Cast<to=float16>(@op<axis=@axis, epsilon=@epsilon>(wide, @scale))
    types: {x: [float16]}
    shared: [wide]
    where: op in norms and fits(scale, float16)
    when: stays_portable(op, x)
    replace: y = @op<axis=@axis, epsilon=@epsilon>(x, Cast<to=float16>(@scale))
    tests:
      - given: |
          g (float16[N,3] x) => (float16[N,3] y) <float[3] s = {1, 1, 1}>
          { w = Cast<to=1>(x)  n = LayerNormalization(w, s)  y = Cast<to=10>(n) }
        expect: y = LayerNormalization<axis=-1, epsilon=1e-5>(x, [1, 1, 1])
      - given: |
          g (float16[N,3] x) => (float16[N,3] y) <float[3] s = {1, 1, 1e5}>
          { w = Cast<to=1>(x)  n = LayerNormalization(w, s)  y = Cast<to=10>(n) }
        blocked_by: fits

  - id: absorb-norm-scale
    doc: A factor that varies only along the normalised axes can take the place of a scale of ones.
    match: |
      n = @op<axis=@axis, ...rest>(x, @ones)
      y = Mul(Cast?<to=@narrow>(n), factor)
    types: {x: floats, factor: floats}
    where: |
      op in norms and spans(factor, x, axis) and lossless(dtype(factor), dtype(x))
      let dims = shape(x)[axis:]
      shape(ones) == dims and all(one == 1 for one in values(ones))
      const(factor) or (rank(factor) == len(dims) and not present(narrow))
    replace: y = Cast?<to=@narrow>(@op<axis=@axis, ...rest>(x, Cast<to=@(dtype(x))>(Reshape(factor, @dims))))
    tests:
      - given: |
          g (float[N,3] x) => (float[N,3] y) <float[3] s = {1, 1, 1}, float[1,3] w = {2, 3, 4}>
          { n = LayerNormalization(x, s)  y = Mul(w, n) }
        expect: y = LayerNormalization<axis=-1>(x, [2, 3, 4])
      - given: |
          g (float[N,3] x) => (float[1,N,3] y) <float[3] s = {1, 1, 1}, float[1,1,3] w = {2, 3, 4}>
          { n = LayerNormalization(x, s)  y = Mul(w, n) }
        blocked_by: spans

  - id: absorb-norm-bias
    doc: A term that varies only along the normalised axes is LayerNormalization's bias.
    match: y = Add(LayerNormalization<axis=@axis, ...rest>(x, scale), bias)
    types: {x: floats}
    where: |
      let dims = shape(x)[axis:]
      const(dims) and spans(bias, x, axis) and is_moderate(bias)
      const(bias) or rank(bias) == len(dims)
    replace: y = LayerNormalization<axis=@axis, ...rest>(x, scale, Reshape(bias, @dims))
    tests:
      - given: |
          g (float[N,3] x, float[3] s) => (float[N,3] y) <float[3] b = {2, 3, 4}>
          { n = LayerNormalization(x, s)  y = Add(n, b) }
        expect: y = LayerNormalization<axis=-1>(x, s, [2, 3, 4])
      - given: |
          g (float[3,3] x, float[3] s) => (float[3,3] y) <float[3,1] b = {2, 3, 4}>
          { n = LayerNormalization(x, s)  y = Add(n, b) }
        blocked_by: spans
