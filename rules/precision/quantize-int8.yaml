# --quantize int8: weights in 8 bits with a scale for each column, and activations quantised as the
# model runs. The rules are alternatives, of which the tool picks one for each product. For another
# scheme, copy this pack and give its targets and its rules other names.
version: 1
import: [prelude, quantizing.yaml]
targets:
  quantize-int8:
    doc: Weights in 8 bits.
    includes: [_blocks, _weights-only]
    budget: 0.15
    avoids:
      - match: y = Mul(Mul(x, Add(Erf(_), 1)), @gains)
        where: size(gains) > 1
        why: ONNX Runtime fuses a Gelu only while its factor of a half stands alone
  _int8-with-samples:
    doc: The schemes that are safe only where their harm is measured.
    when: |
      "quantize-int8" in targets and "_sampled" in targets
defaults: {target: quantize-int8, stage: narrow, numerics: lossy, kind: other, optimizes: [compute, memory], opset: {min: 11}}

define:
  # The runtime takes a constant that is added to the product y for its bias, even one that
  # broadcasts it to more columns or axes.
  has_wider_bias(y): |
    known(any(producer(r) == Add and any(const(c) and rank(c) > 1 and not known(rank(c) <= rank(y)) for c in inputs(r))
              for r in readers(y)))
  # Longer sums overflow int32.
  fits_kernel(sizes, y): sizes[1] <= 65536 and sizes[0] > 1 and not has_wider_bias(y)
  pays(w, y, depth): not prefers_blocks(w, y, depth) and not is_tied(w, y) and not is_for_cuda()
  # A product's time as a share of that in float, with some passes over its input and its result.
  share(sizes, over_input, over_result): 0.3 + 8 * over_input / sizes[0] + 8 * over_result / sizes[1]
  is_pointwise(w): is_weight(w) and size(w) == shape(w)[0] * shape(w)[1]

patterns:
  # ONNX Runtime runs these nodes, and a bias after them, as one kernel.
  integer_product(x, columns, scales): |
    bytes, step, zero = DynamicQuantizeLinear(x)
    Mul(Cast<to=float>(MatMulInteger(bytes, columns, zero, 0)), Mul(step, scales))
  peaks_of(x): Max(ReduceMax(x, [-1]), Neg(ReduceMin(x, [-1])), 1e-30)
  by_tensor(x, codes, scales): integer_product(x, Transpose(codes), Reshape(scales, [-1]))
  by_token(x, codes, scales): |
    peaks = peaks_of(x)
    Mul(by_tensor(Div(x, peaks), codes, scales), peaks)
  smoothed(x, @gains): Mul(Cast<to=float>(x), @([1 / g for g in gains]))
  smoothed_products(x, @axis, @gains): |
    Div(Div(weights.Products<axis=@axis>(x), floats_of(@gains)), Unsqueeze(floats_of(@gains), [1]))
  # The positions of an image as tokens, and back.
  as_tokens(x, @gains): smoothed(Transpose<perm=@(channels_last(x))>(x), @gains)
  as_image(tokens, y): Transpose<perm=@(inverse(channels_last(y)))>(tokens)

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
      let sizes = sizes_by_rows(w, p, flipped)
      is_matrix(w) and fits_kernel(sizes, y)
    when: &pays pays(w, y, sizes[1])
    choice: true
    cost: min(share(sizes, 9, 6), 0.95)
    replace: |
      codes, scales = weights.Round<pairs=1>(rows_of(@w, @(to_rows(p, flipped))), weights.Products<axis=-1>(x) | "")
      y = Add?(Cast<to=@(dtype(x))>(by_token(Cast<to=float>(x), codes, scales)), c)
    tests:
      - set: &small {int8_smallest: 4}
        given: &layer g (float[n,2] x) => (float[n,2] y) <float[2,2] w = {127, 127, -4, -2}> { y = MatMul(x, w) }
        expect: |
          t = Cast<to=float>(x)
          peaks = peaks_of(t)
          y = Cast<to=float>(Mul(integer_product(Div(t, peaks), [127, 127, -4, -2], [1, 1]), peaks))
      - given: *layer
        blocked_by: is_matrix
      - set: *small
        given: |
          g (float[n,2] x) => (float[1,n,2] y) <float[2,2] w = {1, 2, 3, 4}, float[1,1,2] c = {5, 6}> {
            t = MatMul(x, w)  y = Add(t, c)
          }
        blocked_by: fits_kernel

  - id: quantize-matmul-to-int8-by-tensor
    doc: All tokens share a scale, which is faster.
    target: _int8-with-samples
    match: *product
    types: *types
    shared: *shared
    where: *fits
    when: *pays
    choice: true
    cost: share(sizes, 1, 0)
    replace: |
      codes, scales = weights.Round<pairs=1>(rows_of(@w, @(to_rows(p, flipped))), weights.Products<axis=-1>(x) | "")
      y = Add?(Cast<to=@(dtype(x))>(by_tensor(Cast<to=float>(x), codes, scales)), c)
    tests:
      - set: *small
        given: *layer
        expect: |
          t = Cast<to=float>(x)
          y = Cast<to=float>(integer_product(t, [127, 127, -4, -2], [1, 1]))
      - given: *layer
        blocked_by: is_matrix

  - id: quantize-smoothed-matmul-to-int8
    doc: As in SmoothQuant, the channels with outliers hand a part of their range to the weights.
    match: *product
    types: *types
    shared: *shared
    where: &smoothed |
      let sizes = sizes_by_rows(w, p, flipped)
      let gains = smoothing(x, -1)
      is_matrix(w) and fits_kernel(sizes, y)
    when: &has_gains pays(w, y, sizes[1]) and len(gains) > 0
    choice: true
    cost: share(sizes, 10, 6)
    replace: |
      rows = Mul(rows_of(@w, @(to_rows(p, flipped))), @gains)
      codes, scales = weights.Round<pairs=1>(rows, smoothed_products(x, @(-1), @gains) | "")
      y = Add?(Cast<to=@(dtype(x))>(by_token(smoothed(x, @gains), codes, scales)), c)
    tests:
      - set: *small
        given: &uneven g (float[n,2] x) => (float[n,2] y) <float[2,2] w = {254, 254, -4, -2}> { y = MatMul(x, w) }
        expect: |
          t = Mul(Cast<to=float>(x), [2, 1])
          peaks = peaks_of(t)
          y = Cast<to=float>(Mul(integer_product(Div(t, peaks), [127, 127, -4, -2], [1, 1]), peaks))
      - given: *layer
        blocked_by: is_matrix

  - id: quantize-smoothed-matmul-to-int8-by-tensor
    doc: The same, with one scale for all tokens.
    match: *product
    types: *types
    shared: *shared
    where: *smoothed
    when: *has_gains
    choice: true
    cost: share(sizes, 2, 0)
    replace: |
      rows = Mul(rows_of(@w, @(to_rows(p, flipped))), @gains)
      codes, scales = weights.Round<pairs=1>(rows, smoothed_products(x, @(-1), @gains) | "")
      y = Add?(Cast<to=@(dtype(x))>(by_tensor(smoothed(x, @gains), codes, scales)), c)
    tests:
      - set: *small
        given: *uneven
        expect: |
          t = Mul(Cast<to=float>(x), [2, 1])
          y = Cast<to=float>(integer_product(t, [127, 127, -4, -2], [1, 1]))
      - given: *layer
        blocked_by: is_matrix

  - id: quantize-pointwise-conv-to-int8
    doc: A filter of one tap is a product at each position. In that form its result need not be rounded.
    match: &pointwise y = Conv<kernel_shape=_, auto_pad=_>(x, Cast?<to=_>(@w), b?)
    types: &wide_types {x: [float], w: floats}
    where: &one_tap |
      let gains = smoothing(x, 1)
      is_pointwise(w) and fits_kernel(shape(w), y)
    when: &conv_pays not is_for_cuda() and len(gains) > 0
    choice: true
    cost: share(shape(w), 8, 5)
    replace: |
      codes, scales = weights.Round<pairs=1>(Mul(Flatten(floats_of(@w)), @gains), smoothed_products(x, @(1), @gains) | "")
      y = as_image(Add?(by_token(as_tokens(x, @gains), codes, scales), b), y)
    tests:
      - set: *small
        given: &conv g (float[1,2,n] x) => (float[1,2,n] y) <float[2,2,1] w = {254, -4, 254, -2}> { y = Conv(x, w) }
        expect: |
          t = Mul(Cast<to=float>(Transpose<perm=[0,2,1]>(x)), [2, 1])
          peaks = peaks_of(t)
          y = Transpose<perm=[0,2,1]>(Mul(integer_product(Div(t, peaks), [127, 127, -4, -2], [1, 1]), peaks))
      - set: *small
        given: &two_taps g (float[1,1,3] x) => (float[1,2,2] y) <float[2,1,2] w = {1, 2, 3, 4}> { y = Conv(x, w) }
        blocked_by: is_pointwise

  - id: quantize-pointwise-conv-to-int8-by-tensor
    doc: The same, with one scale for all positions.
    match: *pointwise
    types: *wide_types
    where: *one_tap
    when: *conv_pays
    choice: true
    cost: share(shape(w), 4, 2)
    replace: |
      codes, scales = weights.Round<pairs=1>(Mul(Flatten(floats_of(@w)), @gains), smoothed_products(x, @(1), @gains) | "")
      y = as_image(Add?(by_tensor(as_tokens(x, @gains), codes, scales), b), y)
    tests:
      - set: *small
        given: *conv
        expect: |
          t = Mul(Cast<to=float>(Transpose<perm=[0,2,1]>(x)), [2, 1])
          y = Transpose<perm=[0,2,1]>(integer_product(t, [127, 127, -4, -2], [1, 1]))
      - set: *small
        given: *two_taps
        blocked_by: is_pointwise
