# Layers that read one tensor, as one wide layer or apart. One layer reads its input once, but
# its result must be cut, and the runtime cannot fuse what follows into it.
version: 1
import: [prelude]
defaults: {optimizes: [compute], numerics: close, opset: {min: 11}}

define:
  # Where each of these tensors starts and ends along an axis of the whole that they were cut from.
  ranges(parts, axis): |
    let sizes = [shape(each)[axis] for each in parts]
    [[sum(sizes[:i]), sum(sizes[:i + 1])] for i in range(len(sizes))]
  are_cut_firmly(parts, axis): all(const(shape(each)[axis]) and shape(each)[axis] > 0 for each in parts)

rules:
  - id: merge-sibling-matmuls
    doc: Products of one tensor with several matrices are the parts of its product with them all.
    choice: true
    match: y = MatMul(x, w)
    siblings: {common: [x], where: const(w) and rank(w) == 2 and size(w) > 0}
    types: {x: [float]}
    where: rank(x) > 0
    replace: y... = Split<axis=@(rank(x) - 1)>(MatMul(x, Concat<axis=1>(w...)), @([shape(each)[1] for each in w]))
    tests:
      - given: |
          g (float[N,2] x) => (float[N,1] a, float[N,2] b) <float[2,1] u = {1, 2}, float[2,2] v = {3, 4, 5, 6}>
          { a = MatMul(x, u)  b = MatMul(x, v) }
        expect: a, b = Split<axis=1>(MatMul(x, _), [1, 2])
      - given: |
          g (int32[N,2] x) => (int32[N,1] a, int32[N,1] b) <int32[2,1] u = {1, 2}, int32[2,1] v = {3, 4}>
          { a = MatMul(x, u)  b = MatMul(x, v) }
        blocked_by: types

  - id: separate-sibling-matmuls
    doc: Each part of a product is the product with those columns.
    kind: separate
    choice: true
    match: ys... = Split<axis=@axis, ..._>(MatMul(x, @w), _)
    types: {x: [float]}
    where: rank(w) == 2 and is_last(axis, x) and are_cut_firmly(ys, -1)
    replace: ys... = [MatMul(x, Slice(@w, @(r[:1]), @(r[1:]), [1])) for r in ranges(ys, -1)]...
    tests:
      - given: |
          g (float[N,1] x) => (float[N,1] a, float[N,2] b) <float[1,3] w = {1, 2, 3}, int64[2] s = {1, 2}>
          { t = MatMul(x, w)  a, b = Split<axis=1>(t, s) }
        expect: |
          a = MatMul(x, 1)
          b = MatMul(x, _)
      - given: |
          g (float[2,1] x) => (float[1,2] a, float[1,2] b) <float[1,2] w = {1, 2}>
          { t = MatMul(x, w)  a, b = Split<num_outputs=2>(t) }
        blocked_by: is_last

  - id: merge-sibling-convs
    doc: Convs of one tensor with equal windows are the channels of one Conv.
    choice: true
    match: y = Conv<kernel_shape=@kernel, pads=@pads, strides=@strides>(x, w, b)
    siblings: {common: [x, kernel, pads, strides], where: const(w) and const(b) and size(w) > 0}
    types: {x: [float]}
    replace: |
      whole = Conv<pads=@pads, strides=@strides>(x, Concat<axis=0>(w...), Concat<axis=0>(b...))
      y... = Split<axis=1>(whole, @([size(each) for each in b]))
    tests:
      - given: |
          g (float[N,1,4] x) => (float[N,1,3] a, float[N,2,3] b)
          <float[1,1,2] u = {1, 2}, float[2,1,2] v = {3, 4, 5, 6}, float[1] c = {7}, float[2] d = {8, 9}>
          { a = Conv(x, u, c)  b = Conv(x, v, d) }
        expect: a, b = Split<axis=1>(Conv(x, _, [7, 8, 9]), [1, 2])
      - given: |
          g (double[1,1,4] x) => (double[1,1,4] a, double[1,1,4] b)
          <double[1,1,1] u = {1}, double[1,1,1] v = {3}, double[1] c = {7}> { a = Conv(x, u, c)  b = Conv(x, v, c) }
        blocked_by: types

  - id: separate-sibling-convs
    doc: Each range of a Conv's channels is the Conv with those filters.
    kind: separate
    choice: true
    match: ys... = Split<axis=1, ..._>(Conv<group=1, ...attrs>(x, @w, @b?), _)
    types: {x: [float]}
    where: are_cut_firmly(ys, 1)
    replace: |
      ys... = [Conv<...attrs>(x, Slice(@w, @(r[:1]), @(r[1:]), [0]), Slice(@b, @(r[:1]), @(r[1:]), [0]) | "")
               for r in ranges(ys, 1)]...
    tests:
      - given: |
          g (float[N,1,4] x) => (float[N,1,3] a, float[N,1,3] b) <float[2,1,2] w = {1, 2, 3, 4}, float[2] c = {5, 6}>
          { t = Conv(x, w, c)  a, b = Split<axis=1, num_outputs=2>(t) }
        expect: |
          a = Conv(x, _, [5])
          b = Conv(x, _, [6])
      - given: |
          g (float[1,1,4] x, int64[2] s) => (float[1,?,4] a, float[1,?,4] b) <float[2,1,1] w = {1, 2}>
          { t = Conv(x, w)  a, b = Split<axis=1>(t, s) }
        blocked_by: are_cut_firmly
