# --quantize int8 with --calibrate: convolutions and the nodes between them work on bytes. Each gets
# a QuantizeLinear and DequantizeLinear on all sides, which ONNX Runtime takes into an integer kernel.
version: 1
import: [prelude, quantizing.yaml]
targets:
  _int8-static:
    doc: Activations with scales from the samples.
    when: |
      "quantize-int8" in targets and "_calibrated" in targets
    least_opset: 13
parameters:
  equalize_below: 0.0625  # A layer is equalised if its median channel has less than this share of its range.
defaults: {target: _int8-static, stage: narrow, numerics: lossy, kind: other, optimizes: [compute, memory], opset: {min: 13}}

define:
  # The scale and zero point with which bytes span a range, and 0.
  step_of(bounds): max(max(bounds[1], 0) - min(bounds[0], 0), 1e-20) / 255
  zero_of(bounds): int(0.5 - min(bounds[0], 0) / step_of(bounds))
  is_read_only_by(y, ops): not is_output(y) and known(all(producer(r) in ops for r in readers(y)))
  is_read_by(y, op): known(any(producer(r) == op for r in readers(y)))

  # Whether v is made by one of these operators, whose first n inputs come from bytes.
  # ONNX Runtime would make an integer Conv of such codes too, and then refuse it.
  has_int32_codes(conv): any(dtype(q) == int32 for v in inputs(conv)[:2] for q in inputs(v)[:1])
  reads_bytes(v, ops, n): producer(v) in ops and all(producer(i) == DequantizeLinear for i in inputs(v)[:n])
  joins: [Add, Concat, AveragePool, GlobalAveragePool]
  covered(step, zero): "[-zero * step, (255 - zero) * step]"
  # Whether one range sticks out of another by less than half the other's width.
  is_near(inner, outer): max(outer[0] - inner[0], inner[1] - outer[1]) < (outer[1] - outer[0]) / 2

patterns:
  paired(x, @bounds): |
    zero = Cast<to=uint8>(@(zero_of(bounds)))
    DequantizeLinear(QuantizeLinear(x, @(step_of(bounds)), zero), @(step_of(bounds)), zero)

rules:
  - id: equalize-channels
    doc: |
      The channels between two convolutions share a scale, so they are brought closer in size. Relu
      lets a positive factor through, and the second convolution takes the Mul in. A channel that is
      quiet on the samples may be loud on other inputs, so none is raised more than the median one.
    numerics: close
    once: true
    match: y = Relu(Conv<...attrs>(x, @w, @b?))
    types: {x: [float]}
    where: |
      let seen = smoothing(y, 1)
      let median = sorted(seen)[(len(seen) - 1) // 2]
      let gains = [max(each, median) for each in seen]
      magnitude(w) < 1e30
    when: median ** 2 < equalize_below and is_read_only_by(y, [Conv]) and len(readers(y)) == 1
    replace: |
      filters = Div(@w, Reshape(floats_of(@gains), @(scales_along(w, 0))))
      even = Relu(Conv<...attrs>(x, filters, Div(@b, @gains) | ""))
      y = Mul(even, Reshape(floats_of(@gains), @(scales_along(w, 0)[:-1])))
    tests:
      - given: |
          g (float[1,1,n] x) => (float[1,1,n] y) <float[2,1,1] v = {1, 2}, float[1,2,1] w = {3, 4}>
          { a = Conv(x, v)  b = Relu(a)  y = Conv(b, w) }
        set: {equalize_below: 0.5}
        expect: y = Conv(Mul(Relu(Conv(x, [2, 2])), [0.5, 1]), w)
      - given: g (float[1,1,n] x) => (float[1,2,n] y) <float[2,1,1] v = {1, 2}> { a = Conv(x, v)  y = Relu(a) }
        set: {equalize_below: 0.5}
        blocked_by: is_read_only_by

  - id: quantize-conv-to-int8
    doc: The range of the input is clipped where that loses least, and each filter has its own scale.
    match: y = Conv<group=@groups, ...attrs>(x, Cast?<to=_>(@w), @b?)
    types: {x: [float], w: floats}
    shapes: {w: [O, C, _...]}
    where: is_filter(w)
    when: not is_for_cuda() and has_samples(x)
    choice: true
    cost: 0.7 if C == 1 else min(0.3 + 20 / (size(w) // O), 0.9)
    replace: |
      codes, scales, lost = weights.Round<pairs=@(pairs_in(C, groups)), least_scale=0.001>(
        rows_of(@w, @(channels_last(w))), channel_products(x, @groups) | "")
      filters = dequantized(like_weight(codes, @w, @(channels_last(w))), scales, @(0))
      bias = Add?(lost_on_average(lost, @(seen_means(x, 1)), @groups, @(shape(w))), @b)
      y = Conv<group=@groups, ...attrs>(paired(x, @(best_range(x))), filters, bias)
    tests:
      - given: g (float[1,2,n] x) => (float[1,1,n] y) <float[1,2,1] w = {127, -4.2}, float[1] b = {3}> { y = Conv(x, w, b) }
        expect: |
          bytes = DequantizeLinear(QuantizeLinear(x, 0.03137255, 128), 0.03137255, 128)
          y = Conv(bytes, DequantizeLinear<axis=0>([127, -4], [1], [0]), [3])
      - given: g (float[1,1,n] x) => (float[1,1,n] y) <float[1,1,1] w = {1e35}> { y = Conv(x, w) }
        blocked_by: is_filter

  - id: quantize-result-of-conv
    doc: The integer kernel gives bytes, and takes in a Relu or Clip.
    priority: -10
    match: &last y = @op<...attrs>(x, more...)
    types: {y: [float]}
    where: op in [Conv, Relu, Clip] and not has_int32_codes(y if op == Conv else x)
    when: reads_bytes(y if op == Conv else x, [Conv], 2) and not is_read_only_by(y, [QuantizeLinear, Relu, Clip])
    replace: &paired y = paired(@op<...attrs>(x, more...), @(best_range(y)))
    tests:
      - given: |
          g (uint8[1,1,n] q) => (float[1,1,n] y) <float s = {0.02}, int8[1,1,1] codes = {100}>
          { x = DequantizeLinear(q, s)  w = DequantizeLinear(codes, s)  c = Conv(x, w)  y = Relu(c) }
        expect: |
          r = Relu(Conv(DequantizeLinear(q, s), DequantizeLinear(codes, s)))
          y = DequantizeLinear(QuantizeLinear(r, 0.1254902, 128), 0.1254902, 128)
      - given: g (float[1,1,n] x, float[1,1,1] w) => (float[1,1,n] y) { y = Conv(x, w) }
        blocked_by: reads_bytes

  - id: quantize-result-between-convs
    doc: A node from bytes to bytes has an integer kernel too, once all its readers take the bytes.
    priority: -10
    match: *last
    types: {y: [float]}
    where: op in joins + [Relu]
    when: |
      reads_bytes(x if op == Relu else y, joins, 16)
      is_read_by(y, QuantizeLinear) and not is_read_only_by(y, [QuantizeLinear])
    replace: *paired
    tests:
      - given: |
          g (uint8[n] q) => (float[n] y, uint8[n] z) <float s = {0.02}>
          { x = DequantizeLinear(q, s)  y = Add(x, x)  z = QuantizeLinear(y, s) }
        expect: |
          x = DequantizeLinear(q, s)
          y = DequantizeLinear(QuantizeLinear(Add(x, x), 0.1254902, 128), 0.1254902, 128)
          z = QuantizeLinear(y, s)
      - given: g (uint8[n] q) => (float[n] y) <float s = {0.02}> { x = DequantizeLinear(q, s)  y = Add(x, x) }
        blocked_by: is_read_by

  - id: pool-bytes
    doc: The largest byte stands for the largest number.
    numerics: exact
    match: |
      d = DequantizeLinear<axis=_>(q, @step, @zero)
      y = MaxPool<dilations=@gaps, ...attrs>(d)
    types: {q: [uint8]}
    shared: [d]
    where: |
      rank(step) == 0 and step > 0 and finite(step)
      max(default(gaps, [1])) == 1  # Otherwise a window may hold only padding.
    replace: y = DequantizeLinear(MaxPool<...attrs>(q), @step, @zero)
    tests:
      - given: |
          g (uint8[1,1,4] q) => (float[1,1,3] y) <float s = {0.5}, uint8 z = {3}>
          { d = DequantizeLinear(q, s, z)  y = MaxPool<kernel_shape=[2]>(d) }
        expect: y = DequantizeLinear(MaxPool<kernel_shape=[2]>(q), s, z)
      - given: |
          g (uint8[1,1,4] q) => (float[1,1,3] y) <float s = {-0.5}, uint8 z = {3}>
          { d = DequantizeLinear(q, s, z)  y = MaxPool<kernel_shape=[2]>(d) }
        blocked_by: step > 0

  - id: skip-second-quantization
    doc: What comes from bytes needs no rounding to bytes.
    match: |
      d = DequantizeLinear<axis=_>(q, @step, @zero)
      again = QuantizeLinear<axis=_>(d, @other_step, @other_zero)
      y = DequantizeLinear<axis=_>(again, @other_step, @other_zero)
    types: {q: [uint8], again: [uint8], d: [float], y: [float]}
    shared: [d, again]
    # In a model that came quantised, the second pair may be what clips.
    where: rank(step) == 0 and rank(other_step) == 0 and is_near(covered(step, zero), covered(other_step, other_zero))
    replace: y = d
    tests:
      - given: |
          g (uint8[n] q) => (float[n] y) <float s = {0.5}, float t = {0.51}, uint8 z = {3}>
          { d = DequantizeLinear(q, s, z)  e = QuantizeLinear(d, t, z)  y = DequantizeLinear(e, t, z) }
        expect: y = DequantizeLinear(q, s, z)
      - given: |
          g (uint8[n] q) => (float[n] y) <float s = {0.5}, float t = {0.1}, uint8 z = {3}>
          { d = DequantizeLinear(q, s, z)  e = QuantizeLinear(d, t, z)  y = DequantizeLinear(e, t, z) }
        blocked_by: is_near
