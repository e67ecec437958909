# LayerNormalization and RMSNormalization: first with a scale of ones, then with their neighbours.
version: 1

define:
  # Both operators compute in float, which would cost a double its precision.
  floats: [float, float16]
  norms: [LayerNormalization, RMSNormalization]

rules:
  - id: fuse-layer-norm
    doc: LayerNormalization is defined as (x - mean) / sqrt(variance + epsilon) on trailing axes.
    kind: fuse
    optimizes: [compute, memory]
    numerics: close
    opset: {min: 17}
    priority: 20
    match: |
      d = Sub(x, ReduceMean(x, @axes))
      v = Add(ReduceMean(Pow(d, 2) | Mul(d, d), @again), @epsilon)
      y = Div(d, Sqrt(v)) | Mul(d, Reciprocal(Sqrt(v)) | Div(1, Sqrt(v)) | Pow(v, -0.5))
    types: {x: floats}
    where: |
      let axis = -len(axes)
      axis < 0 and sorted([a % rank(x) - rank(x) for a in axes]) == range(axis, 0)
      sorted([a % rank(x) - rank(x) for a in again]) == range(axis, 0)
      size(epsilon) == 1 and rank(epsilon) <= rank(x) and epsilon > 0
      let dims = shape(x)[axis:]
      const(dims) and product(dims) > 0
    replace: y = LayerNormalization<axis=@axis, epsilon=@epsilon>(x, Expand(1, @dims))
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
        blocked_by: range(axis, 0)

  - id: fuse-rms-norm
    doc: RMSNormalization is defined as x / sqrt(mean(x^2) + epsilon) on trailing axes.
    kind: fuse
    optimizes: [compute, memory]
    numerics: close
    opset: {min: 23}
    priority: 20
    match: |
      v = Add(ReduceMean(Pow(x, 2) | Mul(x, x), @axes), @epsilon)
      y = Div(x, Sqrt(v)) | Mul(x, Reciprocal(Sqrt(v)) | Div(1, Sqrt(v)) | Pow(v, -0.5))
    types: {x: floats}
    where: |
      let axis = -len(axes)
      axis < 0 and sorted([a % rank(x) - rank(x) for a in axes]) == range(axis, 0)
      size(epsilon) == 1 and rank(epsilon) <= rank(x) and epsilon > 0
      let dims = shape(x)[axis:]
      const(dims) and product(dims) > 0
    replace: y = RMSNormalization<axis=@axis, epsilon=@epsilon>(x, Expand(1, @dims))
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
        blocked_by: range(axis, 0)

  - id: absorb-norm-casts
    doc: These operators normalise a float16 input in float by themselves.
    kind: fuse
    optimizes: [compute, memory]
    numerics: close
    # Ahead of absorb-norm-scale, while the scale is still ones.
    priority: 21
    match: |
      wide = Cast<to=float>(x)
      y = Cast<to=float16>(@op<axis=@axis, epsilon=@epsilon>(wide, @scale))
    types: {x: [float16]}
    shared: [wide]
    where: |
      op in norms
      fits(scale, float16)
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
    kind: fuse
    optimizes: [compute, memory]
    numerics: close
    priority: 20
    match: |
      n = @op<axis=@axis, ...rest>(x, @ones)
      y = Mul(Cast<to=@narrow>(n) | n, factor)
    types: {x: floats, factor: floats}
    where: |
      op in norms
      let dims = shape(x)[axis:]
      shape(ones) == dims and all(one == 1 for one in values(ones))
      let padded = [1] * (rank(factor) - len(dims)) + dims
      shape(factor) == padded and rank(factor) <= rank(x)
      const(factor) or (rank(factor) == len(dims) and not present(narrow))
      let own = dtype(x)
      lossless(dtype(factor), own)
    replace: |
      scaled = @op<axis=@axis, ...rest>(x, Cast<to=@own>(Reshape(factor, @dims)))
      y = Cast<to=@narrow>(scaled) | scaled
    tests:
      - given: |
          g (float[N,3] x) => (float[N,3] y) <float[3] s = {1, 1, 1}, float[1,3] w = {2, 3, 4}>
          { n = LayerNormalization(x, s)  y = Mul(w, n) }
        expect: y = LayerNormalization<axis=-1>(x, [2, 3, 4])
      - given: |
          g (float[N,3] x) => (float[1,N,3] y) <float[3] s = {1, 1, 1}, float[1,1,3] w = {2, 3, 4}>
          { n = LayerNormalization(x, s)  y = Mul(w, n) }
        blocked_by: rank(factor) <= rank(x)

  - id: absorb-norm-bias
    doc: A term that varies only along the normalised axes is LayerNormalization's bias.
    kind: fuse
    optimizes: [compute, memory]
    numerics: close
    priority: 20
    match: y = Add(LayerNormalization<axis=@axis, ...rest>(x, scale), bias)
    types: {x: floats}
    where: |
      let dims = shape(x)[axis:]
      let padded = [1] * (rank(bias) - len(dims)) + dims
      shape(bias) == padded and rank(bias) <= rank(x)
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
        blocked_by: shape(bias) == padded
