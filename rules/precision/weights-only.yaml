# For every other weight: it is stored in 8 bits, and the runtime widens it when it loads the model.
# The file shrinks, and the time stays.
version: 1
import: [prelude, quantizing.yaml]
defaults: {target: _weights-only, stage: narrow, numerics: lossy, kind: other, optimizes: [memory], opset: {min: 11}}

define:
  is_worth_storing(w, axis): is_weight(w) and size(w) >= 4 * shape(w)[axis]
  goes_into_blocks(w, y, depth): rank(w) == 2 and "_blocks" in targets and prefers_blocks(w, y, depth)
  # Whether blocks.yaml or the rule for output layers is for this weight.
  has_better_form(w, y): is_tied(w, y) or (producer(y) == MatMul and goes_into_blocks(w, y, shape(w)[0]))
  axis_first(axis, w): "[axis] + [i for i in range(rank(w)) if i != axis]"

patterns:
  widened(codes, scales, @w, @perm, @type): |
    numbers = Cast<to=float>(like_weight(codes, @w, @perm))
    Cast<to=@type>(Mul(numbers, Reshape(scales, @(scales_along(w, perm[0])))))
  in_bytes(@w, @axis, @type): |
    codes, scales = weights.Round(rows_of(@w, @(axis_first(axis, w))))
    widened(codes, scales, @w, @(axis_first(axis, w)), @type)

rules:
  - id: store-weight-in-int8
    doc: Each output channel gets a scale.
    once: true
    match: |
      wide = Cast?<to=_>(@w)
      y = @op<...attrs>(x, wide, more...)
    types: {w: floats, y: floats}
    shared: [wide]
    where: op in [Conv, ConvTranspose, MatMul, Gemm, Einsum] and is_worth_storing(w, row_order(y, w)[0])
    when: not has_better_form(w, y)
    choice: true
    cost: 1
    replace: |
      codes, scales = weights.Round(rows_of(@w, @(row_order(y, w))), weights.Products<axis=@(summed_axis(y))>(x) | "")
      y = @op<...attrs>(x, widened(codes, scales, @w, @(row_order(y, w)), @(dtype(y))), more...)
    tests:
      # So small a weight is widened again at once.
      - set: {int8_smallest: 4}
        given: g (float[n,4] x) => (float[n,1] y) <float[4,1] w = {127, 2.2, 3, 4}> { y = MatMul(x, w) }
        expect: y = MatMul(x, [127, 2, 3, 4])
      - set: {int8_smallest: 4}
        given: |
          g (float[1,2,5] x) => (float[1,1,6] y) <float[2,1,2] w = {127, 2.2, 3, 4}> { y = ConvTranspose(x, w) }
        expect: y = ConvTranspose(x, [127, 2, 3, 4])
      - given: g (float[n,4] x) => (float[n,1] y) <float[4,1] w = {127, 2.2, 3, 4}> { y = MatMul(x, w) }
        blocked_by: is_worth_storing

  - id: store-left-weight-in-int8
    doc: The same for a weight that comes first.
    once: true
    match: |
      wide = Cast?<to=_>(@w)
      y = @op<...attrs>(wide, x, more...)
    types: {w: floats, y: floats}
    shared: [wide]
    where: op in [MatMul, Gemm, Einsum] and is_worth_storing(w, rank(w) - 2)
    choice: true
    cost: 1
    replace: y = @op<...attrs>(in_bytes(@w, @(rank(w) - 2), @(dtype(y))), x, more...)
    tests:
      - set: {int8_smallest: 4}
        given: g (float[4,n] x) => (float[1,n] y) <float[1,4] w = {127, 2.2, 3, 4}> { y = MatMul(w, x) }
        expect: y = MatMul([127, 2, 3, 4], x)
      - given: g (float[2,n] x) => (float[2,n] y) <float[2,2] w = {1, 2, 3, 4}> { y = MatMul(w, x) }
        blocked_by: is_worth_storing

  - id: store-recurrent-weights-in-int8
    doc: The same for both weights of an LSTM, GRU or RNN.
    once: true
    match: ys... = @op<...attrs>(x, Cast?<to=_>(@w), Cast?<to=_>(@r), more...)
    types: {x: floats, w: floats, r: floats}
    where: has_trait(op, "recurrent") and magnitude(w) + magnitude(r) < 1e30
    when: is_large(w) or is_large(r)
    choice: true
    cost: 1
    replace: ys... = @op<...attrs>(x, in_bytes(@w, @(1), @(dtype(x))), in_bytes(@r, @(1), @(dtype(x))), more...)
    tests:
      - set: {int8_smallest: 2}
        given: |
          g (float[n,1,2] x) => (float[n,1,1,1] y) <float[1,1,2] w = {1.27, 0.022}, float[1,1,1] r = {1}>
          { y = RNN<hidden_size=1>(x, w, r) }
        expect: y = RNN<hidden_size=1>(x, [1.27, 0.02], [1])
      - given: |
          g (float[n,1,1] x) => (float[n,1,1,1] y) <float[1,1,1] w = {1}> { y = RNN<hidden_size=1>(x, w, w) }
        blocked_by: is_large

  - id: store-output-layer-in-int8
    doc: It is stored as the table that it is tied to, so both share one copy.
    match: |
      wide = Cast?<to=_>(@w)
      turned = Transpose?<perm=@p>(wide)
      y = MatMul(x, turned) | Gemm<transB=@flipped>(x, turned, c?)
    types: {w: floats, y: floats}
    shared: [wide, turned]
    where: is_matrix(w)
    when: (is_tied(w, y) or present(p)) and not goes_into_blocks(w, y, sizes_by_rows(w, p, flipped)[1])
    choice: true
    cost: 1
    replace: y = Add?(MatMul(x, Transpose(rows_in_bytes(rows_of(@w, @(to_rows(p, flipped))), @(dtype(y))))), c)
    tests:
      - set: {int8_smallest: 2}
        given: |
          g (int64[n] ids) => (float[n,1] y) <float[1,2] t = {127, 2.2}>
          { e = Gather(t, ids)  y = Gemm<transB=1>(e, t) }
        expect: y = MatMul(Gather(t, ids), [127, 2])
      - set: {int8_smallest: 2}
        given: g (float[n,2] x) => (float[n,1] y) <float[1,2] w = {127, 2.2}> { y = Gemm<transB=1>(x, w) }
        blocked_by: is_tied
