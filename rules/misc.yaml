# Rewrites that belong to no larger family.
version: 1
import: [prelude]
defaults: {optimizes: [compute, memory]}

rules:
  - id: remove-whole-scatter
    doc: Writing every row in its own place leaves nothing of the old tensor.
    kind: eliminate
    priority: 100
    match: |
      rows = @listed | Unsqueeze(Range(0, _, 1), _) | Reshape<allowzero=_>(Range(0, _, 1), _)
      y = ScatterND(x, rows, updates)
    shapes: {x: [N, rest...], updates: [N, rest...], rows: [N, 1]}
    shared: [rows]
    where: not present(listed) or values(listed) == range(len(values(listed)))
    replace: y = updates
    tests:
      - given: |
          g (float[2,3] x, float[2,3] u) => (float[2,3] y) <int64[2,1] rows = {0, 1}>
          { t = ScatterND(x, rows, u)  y = Relu(t) }
        expect: y = Relu(u)
      - given: |
          g (float[N] x, float[N] u) => (float[N] y)
          <int64 zero = {0}, int64 one = {1}, int64[1] last = {-1}> {
            n = Size(x)  r = Range(zero, n, one)  rows = Unsqueeze(r, last)
            t = ScatterND(x, rows, u)  y = Relu(t)
          }
        expect: y = Relu(u)
      - given: |
          g (float[2,3] x, float[2,3] u) => (float[2,3] y) <int64[2,1] rows = {1, 0}>
          { y = ScatterND(x, rows, u) }
        blocked_by: values(listed)

  - id: remove-unit-resize
    doc: With every scale 1, each element is its own nearest neighbour.
    kind: eliminate
    priority: 100
    match: |
      y = Resize<mode="nearest", coordinate_transformation_mode=@how, ..._>(x, _, @scales)
    where: |
      len(scales) > 0 and all(scale == 1 for scale in scales)
      how in ["half_pixel", "asymmetric", "pytorch_half_pixel"]
    replace: y = x
    tests:
      - given: |
          g (float[N,1,2,3] x) => (float[N,1,2,3] y) <float[4] s = {1, 1, 1, 1}>
          { r = Resize(x, "", s)  y = Relu(r) }
        expect: y = Relu(x)
      - given: |
          g (float[N,1,2,3] x) => (float[N,1,2,3] y) <float[4] s = {1, 1, 1, 1.25}>
          { y = Resize(x, "", s) }
        blocked_by: scale == 1

  - id: resize-by-scales
    doc: Sizes that are whole multiples of the input's are constant scales, and need no computing.
    kind: eliminate
    optimizes: [compute]
    priority: 50
    match: |
      y = Resize<coordinate_transformation_mode=@mode, keep_aspect_ratio_policy="stretch",
                 axes=@axes, ...attrs>(x, roi?, _, sizes)
    where: |
      mode != "tf_crop_and_resize" and not known(size(x) == 0)
      let old = permuted(shape(x), default(axes, range(rank(x))))
      let scales = [[float(k) for k in range(1, 33) if known(m == k * n)][0]
                    for n, m in zip(old, values(sizes))]
      len(scales) == len(old) > 0 and const(scales)
    when: not const(sizes)
    replace: y = Resize<coordinate_transformation_mode=@mode, axes=@axes, ...attrs>(x, roi, @scales)
    tests:
      - given: |
          g (float[N,1,H,3] x) => (float[N,1,?,9] y) <int64[4] k = {1, 1, 2, 3}>
          { s = Shape(x)  sizes = Mul(s, k)  y = Resize<mode="linear">(x, "", "", sizes) }
        expect: y = Resize<mode="linear">(x, "", [1, 1, 2, 3])
      - given: |
          g (float[N,1,H,3] x) => (float[N,1,?,3] y) <int64[4] k = {0, 0, 1, 0}>
          { s = Shape(x)  sizes = Add(s, k)  y = Resize(x, "", "", sizes) }
        blocked_by: const(scales)

  - id: lift-constant-to-gemm
    doc: A Reshape that keeps the columns does not matter to a constant that Gemm can then take in.
    match: |
      t = Gemm<..._>(_, @w, @c?)
      r = Reshape<allowzero=@allowzero>(t, target)
      y = @op(r, @k)
    types: {w: wide_floats}
    where: |
      op in [Add, Mul, Div] or op == Sub and present(c)
      size(k) == 1 or shape(r)[-1] == shape(t)[1]
      broadcasts_to(shape(k), [1] * (rank(r) - 1) + [shape(t)[1]]) and rank(r) > 0
    replace: y = Reshape<allowzero=@allowzero>(@op(t, Reshape(k, [-1])), target)
    tests:
      - given: |
          g (float[6,1] x) => (float[2,3,2] y)
          <float[1,2] w = {1, 2}, float[2] k = {3, 4}, int64[3] s = {2, 3, 2}>
          { t = Gemm(x, w)  r = Reshape(t, s)  y = Mul(r, k) }
        expect: y = Reshape(Mul(Gemm(x, w), k), s)
      - given: |
          g (float[2,1] x) => (float[4,1,2] y)
          <float[1,4] w = {1, 2, 3, 4}, float[2] k = {3, 4}, int64[3] s = {4, 1, 2}>
          { t = Gemm(x, w)  r = Reshape(t, s)  y = Mul(r, k) }
        blocked_by: shape(r)[-1]
