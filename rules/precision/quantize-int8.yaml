# --quantize int8: weights in 8 bits with a scale for each column, and activations quantised as the
# model runs. The rules are alternatives, of which the tool picks one for each product. For another
# scheme, copy this pack and give its targets and its rules other names.
version: 1
import: [prelude, quantizing]
targets:
  quantize-int8:
    doc: Weights in 8 bits.
    includes: [_blocks, _weights-only]
    budget: 0.1
  _int8-with-samples:
    doc: The schemes that are safe only where their harm is measured.
    when: |
      "quantize-int8" in targets and "_sampled" in targets
defaults: {target: quantize-int8, stage: narrow, numerics: lossy, kind: other, optimizes: [compute, memory], opset: {min: 11}}

define:
  # Longer sums overflow int32. The runtime takes a constant that is added to the product y for its
  # bias, even one that broadcasts it to more columns or axes.
  fits_kernel(sizes, y): |
    sizes[1] <= 65536 and sizes[0] > 1 and not known(any(
      producer(r) == Add and any(const(c) and rank(c) > 1 and not known(rank(c) <= rank(y)) for c in inputs(r))
      for r in readers(y)))
  # One token at a time, blocks are as fast and lose less. A tied table is shared in that form only.
  prefers_blocks(x, w, y, depth): has_blocks(depth) and (extends_cache(x) or is_tied(w, y))

patterns:
  by_tensor(x, codes, scales): |
    bytes, step, zero = DynamicQuantizeLinear(x)
    Mul(Cast<to=float>(MatMulInteger(bytes, Transpose(codes), zero, 0)), Mul(step, Reshape(scales, [-1])))
  by_token(x, codes, scales): |
    peaks = Max(ReduceMax(x, [-1]), Neg(ReduceMin(x, [-1])), 1e-30)
    bytes = QuantizeLinear(Div(x, peaks), 0.007874016, Cast<to=uint8>(128))
    sums = com.microsoft.MatMulIntegerToFloat(
      bytes, Transpose(codes), 0.007874016, Reshape(scales, [-1]), Cast<to=uint8>(128))
    Mul(sums, peaks)
  smoothed(x, @gains): Mul(Cast<to=float>(x), @([1 / g for g in gains]))
  smoothed_products(x, @gains): Div(Div(informed_by(x), floats_of(@gains)), Unsqueeze(floats_of(@gains), [1]))

ops:
  - domain: com.microsoft
    target: quantize-int8
    stored: false
    definition: |
      MatMulIntegerToFloat (a, b, a_scale, b_scale, a_zero) => (y) {
        sums = MatMulInteger(a, b, a_zero)  wide = Cast<to=1>(sums)
        scale = Mul(a_scale, b_scale)  y = Mul(wide, scale)
      }

# Without VNNI the runtime adds the products of two neighbours in 16 bits, hence `pairs`.
rules:
  - id: quantize-matmul-to-int8
    doc: Each token has its own scale, so one with outliers does not spoil the others.
    match: &product |
      wide = Cast?<to=_>(@w)
      turned = Transpose?<perm=@p>(wide)
      y = MatMul(x, turned) | Gemm<transB=@flipped>(x, turned, c?)
    types: &types {x: [float, float16], w: floats}
    shared: &shared [wide, turned]
    where: &fits |
      is_matrix(w) and fits_kernel(sizes_by_rows(w, p, flipped), y)
      let sizes = sizes_by_rows(w, p, flipped)
    when: &pays not prefers_blocks(x, w, y, sizes[1])
    choice: true
    cost: 0.28 + 25 / sizes[0] + 20 / sizes[1]
    replace: |
      codes, scales = weights.Round<pairs=1>(rows_of(@w, @(to_rows(p, flipped))), informed_by(x) | "")
      y = Add?(Cast<to=@(dtype(x))>(by_token(Cast<to=float>(x), codes, scales)), c)
    tests:
      - given: g (float[n,2] x) => (float[n,2] y) <float[2,2] w = {1, 2, 3, 4}> { y = MatMul(x, w) }
        blocked_by: is_matrix
      - set: {int8_smallest: 4}
        given: |
          g (float[n,2] x) => (float[1,n,2] y) <float[2,2] w = {1, 2, 3, 4}, float[1,1,2] c = {5, 6}> {
            t = MatMul(x, w)  y = Add(t, c)
          }
        blocked_by: fits_kernel

  - id: quantize-smoothed-matmul-to-int8
    doc: As in SmoothQuant, the channels with outliers hand a part of their range to the weights.
    match: *product
    types: *types
    shared: *shared
    where: &smoothed |
      is_matrix(w) and fits_kernel(sizes_by_rows(w, p, flipped), y)
      let sizes = sizes_by_rows(w, p, flipped)
      not prefers_blocks(x, w, y, sizes[1])
      let gains = smoothing(x, -1)
    choice: true
    cost: 0.28 + 35 / sizes[0] + 20 / sizes[1]
    replace: |
      rows = Mul(rows_of(@w, @(to_rows(p, flipped))), @gains)
      codes, scales = weights.Round<pairs=1>(rows, smoothed_products(x, @gains) | "")
      y = Add?(Cast<to=@(dtype(x))>(by_token(smoothed(x, @gains), codes, scales)), c)

  - id: quantize-matmul-to-int8-by-tensor
    doc: All tokens share a scale. ONNX Runtime runs these nodes, and a bias after them, as one kernel.
    target: _int8-with-samples
    match: *product
    types: *types
    shared: *shared
    where: *fits
    when: *pays
    choice: true
    cost: 0.28 + 8 / sizes[0]
    replace: |
      codes, scales = weights.Round<pairs=1>(rows_of(@w, @(to_rows(p, flipped))), informed_by(x) | "")
      y = Add?(Cast<to=@(dtype(x))>(by_tensor(Cast<to=float>(x), codes, scales)), c)

  - id: quantize-smoothed-matmul-to-int8-by-tensor
    doc: The same, with the outliers shared with the weights.
    match: *product
    types: *types
    shared: *shared
    where: *smoothed
    choice: true
    cost: 0.28 + 18 / sizes[0]
    replace: |
      rows = Mul(rows_of(@w, @(to_rows(p, flipped))), @gains)
      codes, scales = weights.Round<pairs=1>(rows, smoothed_products(x, @gains) | "")
      y = Add?(Cast<to=@(dtype(x))>(by_tensor(smoothed(x, @gains), codes, scales)), c)
