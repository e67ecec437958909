# Rewrites that belong to no larger family.
version: 1
import: [prelude]
defaults: {optimizes: [compute, memory]}

define:
  # Whether two shapes may look equal to ONNX Runtime, which trusts the names of axes.
  look_equal(s, t): |
    len(s) == len(t) and all(m == n if const([m, n]) else not const(m) and not const(n)
                             for m, n in zip(s, t))
  # Whether the operators that read v are one of these lists.
  only_read_by(v, ops): not is_output(v) and [producer(r) for r in readers(v)] in ops
  # Whether the runtime makes a SkipLayerNormalization of this Add, and the norm that follows.
  becomes_skip_norm(a, b, y): |
    rank(a) == 3 and look_equal(shape(a), shape(b)) and only_read_by(
      y, [[LayerNormalization], [RMSNormalization], [ReduceMean, Sub], [Sub, ReduceMean]])
  # That kernel gives the shape of its first input, and broadcasts only the batch of its second.
  # Other sizes it refuses, which --target onnxruntime accepts for axes of one name.
  suits_skip_norm(first, second, y): |
    known(shape(first)[0] == shape(y)[0]
          and ("onnxruntime" in targets or shape(first)[1:] == shape(second)[1:]))
  # Whether it takes this term into the Gemm that makes x, or into the Gelu that reads the sum y.
  becomes_bias(term, x, y): |
    producer(x) == MatMul and rank(x) == 2 and look_equal(shape(term), shape(x)[-rank(term):])
      and not known(shape(y) == shape(x))
    or only_read_by(y, [[Gelu]]) and look_equal(shape(term), shape(x)[-1:])
      and not known(shape(term) == shape(x)[-1:])

rules:
  - id: remove-whole-scatter
    doc: Writing every row in its own place leaves nothing of the old tensor.
    kind: eliminate
    priority: 100
    match: |
      rows = @listed | Unsqueeze(Range(0, _, 1), _) | Reshape<allowzero=_>(Range(0, _, 1), _)
      y = ScatterND(x, rows, updates)
    shared: [rows]
    where: |
      shape(rows) == [shape(x)[0], 1] and shape(updates) == shape(x)
      not present(listed) or values(listed) == range(len(values(listed)))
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
      not const(sizes) and mode != "tf_crop_and_resize"
      let old = permuted(shape(x), default(axes, range(rank(x))))
      let scales = [[float(k) for k in range(1, 33) if known(m == k * n)][0]
                    for n, m in zip(old, values(sizes))]
      len(scales) == len(old) > 0 and const(scales) and not known(size(x) == 0)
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

  # Any rewrite may leave a form that ONNX Runtime's own optimiser gets wrong. These come last, and
  # write the same in a way that it gets right.

  - id: swap-terms-before-norm
    doc: A runtime that fuses a sum with its norm takes the batch size from the first term.
    optimizes: [stability]
    priority: -10
    once: true
    match: y = Add(a, b)
    types: {y: [float, float16, bfloat16]}
    where: |
      becomes_skip_norm(a, b, y) and inputs(y) == [a, b]
      not suits_skip_norm(a, b, y) and suits_skip_norm(b, a, y)
    replace: y = Add(b, a)
    tests:
      - given: |
          g (float[A,3,2] a, float[B,3,2] m, float[2] s) => (float[?,3,2] y)
          { b = Mul(a, m)  t = Add(a, b)  y = LayerNormalization(t, s) }
        expect: y = LayerNormalization(Add(Mul(a, m), a), s)
      - given: |
          g (float[A,3,2] a, float[B,3,2] m, float[2] s) => (float[?,3,2] y)
          { b = Mul(a, m)  t = Add(b, a)  y = LayerNormalization(t, s) }
        blocked_by: suits_skip_norm

  - id: keep-sum-out-of-norm
    doc: Sum adds as Add does, but is not fused into a norm whose kernel cannot broadcast.
    optimizes: [stability]
    priority: -11
    match: y = Add(a, b)
    types: {y: [float, float16, bfloat16]}
    opset: {min: 8}
    where: |
      becomes_skip_norm(a, b, y)
      not suits_skip_norm(a, b, y) and not suits_skip_norm(b, a, y)
    replace: y = Sum(a, b)
    tests:
      - given: |
          g (float[A,3,2] a, float[B,3,2] b, float[2] s) => (float[?,3,2] y)
          { t = Add(a, b)  y = LayerNormalization(t, s) }
        expect: y = LayerNormalization(Sum(a, b), s)
      - given: |
          g (float[A,3,2] a, float[2] s) => (float[A,3,2] y)
          { b = Relu(a)  t = Add(a, b)  y = LayerNormalization(t, s) }
        blocked_by: suits_skip_norm
      - given: |
          g (float[1,3,2] a, float[B,3,2] b, float[2] s) => (float[B,3,2] y)
          { t = Add(a, b)  y = LayerNormalization(t, s) }
        blocked_by: becomes_skip_norm

  - id: keep-term-out-of-bias
    doc: Sum adds as Add does, but is not taken for the bias of a kernel that cannot broadcast.
    optimizes: [stability]
    priority: -11
    match: y = Add(x, term)
    types: {y: floats}
    opset: {min: 8}
    where: becomes_bias(term, x, y)
    replace: y = Sum(x, term)
    tests:
      - given: |
          g (float[A,2] x, float[2,2] w, float[B,2] z) => (float[?,2] y)
          { t = MatMul(x, w)  y = Add(t, z) }
        expect: y = Sum(MatMul(x, w), z)
      - given: |
          <ir_version: 10, opset_import: ["" : 20]>
          g (float[3,A] x, float[B] b) => (float[3,?] y) { t = Add(x, b)  y = Gelu(t) }
        expect: y = Gelu(Sum(x, b))
      - given: |
          g (float[A,2] x, float[2,2] w) => (float[A,2] y) { t = MatMul(x, w)  y = Add(t, x) }
        blocked_by: becomes_bias

  - id: keep-term-out-of-gemm
    doc: After a Gemm it is the other way round, and Sum is taken for the bias.
    optimizes: [stability]
    priority: -11
    match: |
      x = Gemm<..._>(_, _)
      y = Sum(x, term)
    shared: [x]
    where: look_equal(shape(term), shape(x)[-rank(term):]) and not known(shape(y) == shape(x))
    replace: y = Add(x, term)
    tests:
      - given: |
          g (float[A,2] x, float[2,2] w, float[B,2] z) => (float[?,2] y)
          { t = Gemm(x, w)  y = Sum(t, z) }
        expect: y = Add(Gemm(x, w), z)
      - given: |
          g (float[A,2] x, float[2,2] w) => (float[A,2] y) { t = Gemm(x, w)  y = Sum(t, x) }
        blocked_by: shape(y) == shape(x)
