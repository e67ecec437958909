# --quantize qdq: standard operators only, in the form that TensorRT documents. Bytes are signed, zero
# points are 0, weights have a scale for each output channel, and biases stay in float. Without
# --calibrate, activations stay in float too.
version: 1
import: [prelude, quantizing.yaml]
targets:
  quantize-qdq:
    doc: QuantizeLinear and DequantizeLinear pairs, for any runtime.
    includes: [_weights-only]
    least_opset: 13
    budget: 0.15
  _qdq-on-cuda:
    doc: The same for ONNX Runtime's CUDA provider.
    when: |
      "quantize-qdq" in targets and "onnxruntime" in targets and device == "cuda"
parameters:
  device: cpu
defaults: {target: quantize-qdq, stage: narrow, numerics: lossy, kind: other, optimizes: [compute, memory], opset: {min: 13}}

define:
  step_of(bounds): max(-bounds[0], bounds[1], 1e-20) / 127
  has_pair(v): producer(v) == DequantizeLinear
  is_quantized(v): producer(v) in [Conv, ConvTranspose, Gemm] and all(has_pair(i) for i in inputs(v)[:2])

patterns:
  paired(x, @bounds): |
    zero = Cast<to=int8>(0)
    DequantizeLinear(QuantizeLinear(x, @(step_of(bounds)), zero), @(step_of(bounds)), zero)

# Without VNNI, ONNX Runtime adds the products of two neighbours in 16 bits, hence `pairs`.
rules:
  - id: quantize-conv-to-qdq
    doc: The range of the input is clipped where that loses least, and each filter has its own scale.
    match: y = Conv<group=@groups, ...attrs>(x, Cast?<to=_>(@w), @b?)
    types: {x: [float], w: floats}
    shapes: {w: [O, C, _...]}
    where: is_filter(w) and has_samples(x)
    choice: true
    cost: 0.3
    replace: |
      codes, scales, lost = weights.Round<pairs=@(pairs_in(C, groups)), least_scale=0.001>(
        rows_of(@w, @(channels_last(w))), channel_products(x, @groups) | "")
      filters = dequantized(like_weight(codes, @w, @(channels_last(w))), scales, @(0))
      bias = Add?(lost_on_average(lost, @(seen_means(x, 1)), @groups, @(shape(w))), @b)
      y = Conv<group=@groups, ...attrs>(paired(x, @(best_range(x))), filters, bias)
    tests:
      - given: g (float[1,2,n] x) => (float[1,1,n] y) <float[1,2,1] w = {127, -4.2}, float[1] b = {3}> { y = Conv(x, w, b) }
        expect: |
          bytes = DequantizeLinear(QuantizeLinear(x, 0.031496063, 0), 0.031496063, 0)
          y = Conv(bytes, DequantizeLinear<axis=0>([127, -4], [1], [0]), [3])
      - given: g (float[1,1,n] x) => (float[1,1,n] y) <float[1,1,1] w = {1e35}> { y = Conv(x, w) }
        blocked_by: is_filter

  - id: quantize-product-to-qdq
    doc: The same for the other weighted operators.
    match: y = @op<...attrs>(x, Cast?<to=_>(@w), more...)
    types: {x: [float], w: floats}
    where: op == ConvTranspose or (op in [MatMul, Gemm] and rank(w) == 2)
    when: is_weight(w) and not is_tied(w, y) and has_samples(x)
    choice: true
    cost: 0.3
    replace: |
      codes, scales = weights.Round<pairs=1>(rows_of(@w, @(row_order(y, w))), weights.Products<axis=@(summed_axis(y))>(x) | "")
      weight = dequantized(like_weight(codes, @w, @(row_order(y, w))), scales, @(row_order(y, w)[0]))
      y = @op<...attrs>(paired(x, @(best_range(x))), weight, more...)
    tests:
      - set: {int8_smallest: 4}
        given: &layer g (float[n,2] x) => (float[n,2] y) <float[2,2] w = {127, 254, -4, -2}> { y = MatMul(x, w) }
        expect: |
          bytes = DequantizeLinear(QuantizeLinear(x, 0.031496063, 0), 0.031496063, 0)
          y = MatMul(bytes, DequantizeLinear<axis=1>([127, 127, -4, -1], [1, 2], [0, 0]))
      - given: *layer
        blocked_by: is_weight

  - id: quantize-table-to-qdq
    doc: Each row gets a scale, as it does in an output layer that is tied to the table.
    once: true
    match: |
      wide = Cast?<to=_>(@table)
      y = Gather(wide, ids)
    types: {table: floats, y: floats}
    shared: [wide]
    where: is_matrix(table) and is_embedding(table, y)
    choice: true
    replace: y = Gather(rows_in_bytes(floats_of(@table), @(dtype(y))), ids)
    tests:
      - set: {int8_smallest: 2}
        given: g (int64[n] ids) => (float[n,2] y) <float[1,2] t = {127, 2.2}> { y = Gather(t, ids) }
        expect: y = Gather([127, 2], ids)
      - set: {int8_smallest: 2}
        given: g (int64[n] ids) => (float[n,2] y) <float[1,2] t = {-10000, 2.2}> { y = Gather(t, ids) }
        blocked_by: is_embedding

  - id: quantize-residual-to-qdq
    doc: With a pair on the input that skips it, a quantised node can take the Add in.
    priority: -10
    match: y = Add(branch, skip)
    types: {y: [float]}
    where: not const(skip) and by_name(shape(skip)) == by_name(shape(branch))
    when: producer(branch) == Conv and is_quantized(branch) and not has_pair(skip)
    replace: y = Add(branch, paired(skip, @(best_range(skip))))
    tests:
      - given: |
          g (int8[1,1,3] q, float[1,1,3] skip) => (float[1,1,3] y) <float s = {0.02}, int8[1,1,1] codes = {100}>
          { x = DequantizeLinear(q, s)  w = DequantizeLinear(codes, s)  c = Conv(x, w)  y = Add(c, skip) }
        expect: |
          branch = Conv(DequantizeLinear(q, s), DequantizeLinear(codes, s))
          y = Add(branch, DequantizeLinear(QuantizeLinear(skip, 0.031496063, 0), 0.031496063, 0))
      - given: g (float[1,1,3] x, float[1,1,1] w) => (float[1,1,3] y) { c = Conv(x, w)  y = Add(c, x) }
        blocked_by: is_quantized

  - id: add-bias-after-qdq
    doc: ONNX Runtime would store the bias in int32, which its CUDA provider leaves to the CPU to widen.
    target: _qdq-on-cuda
    numerics: close
    priority: -10
    match: y = Conv<...attrs>(x, w, @b) | ConvTranspose<...attrs>(x, w, @b) | Gemm<beta=1, ...attrs>(x, w, @b)
    types: {y: [float]}
    when: is_quantized(y)
    replace: y = Add(@(producer(y))<...attrs>(x, w), Reshape(@b, @(shape(b) + [1] * (rank(y) - 2))))
    tests:
      - given: |
          g (int8[1,1,3] q) => (float[1,1,3] y) <float s = {0.02}, int8[1,1,1] codes = {100}, float[1] b = {3}>
          { x = DequantizeLinear(q, s)  w = DequantizeLinear(codes, s)  y = Conv(x, w, b) }
        expect: y = Add(Conv(DequantizeLinear(q, s), DequantizeLinear(codes, s)), [3])
      - given: g (float[1,1,3] x, float[1,1,1] w) => (float[1,1,3] y) <float[1] b = {3}> { y = Conv(x, w, b) }
        blocked_by: is_quantized

  - id: widen-by-dequantizing
    doc: This is what DequantizeLinear computes, and TensorRT takes a constant of bytes nowhere else.
    numerics: exact
    match: y = Mul(Cast<to=float>(@codes), @scales)
    types: {codes: [int8]}
    where: |
      let axis = index(shape(scales), size(scales))
      shape(scales) == scales_along(codes, axis) and finite(scales)
    replace: y = dequantized(@codes, @scales, @axis)
    tests:
      - given: |
          g () => (float[2,2] y) <int8[2,2] codes = {1, 2, 3, 4}, float[1,2] s = {0.5, 2}>
          { wide = Cast<to=1>(codes)  y = Mul(wide, s) }
        expect: y = DequantizeLinear<axis=1>(codes, [0.5, 2], [0, 0])
      - given: |
          g () => (float[2,2] y) <int8[2,2] codes = {1, 2, 3, 4}, float[2,2] s = {0.5, 2, 3, 4}>
          { wide = Cast<to=1>(codes)  y = Mul(wide, s) }
        blocked_by: scales_along
