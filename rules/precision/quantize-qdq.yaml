# --quantize qdq: standard operators only, in the form that TensorRT documents. Bytes are signed, zero
# points are 0, weights have a scale for each output channel, and biases stay in float. Without
# --calibrate, activations stay in float too.
version: 1
import: [prelude, quantizing]
targets:
  quantize-qdq:
    doc: QuantizeLinear and DequantizeLinear pairs, for any runtime.
    least_opset: 13
    budget: 0.1
defaults: {target: quantize-qdq, stage: narrow, numerics: lossy, kind: other, optimizes: [compute, memory], opset: {min: 13}}

define:
  step_of(bounds): max(-bounds[0], bounds[1], 1e-20) / 127
  has_pair(v): producer(v) == DequantizeLinear
  is_quantized(v): producer(v) in [Conv, ConvTranspose, MatMul, Gemm] and all(has_pair(i) for i in inputs(v)[:2])
  # The axis of a weight along which its node's output channels lie.
  output_axis(op, y, w): |
    0 if op == Conv or (op == Gemm and attribute(y, "transB") != 0) else rank(w) - 1 if op == MatMul else 1
  first(axis, w): "[axis] + [i for i in range(rank(w)) if i != axis]"

patterns:
  paired(x, @step): DequantizeLinear(QuantizeLinear(x, @step, Cast<to=int8>(0)), @step, Cast<to=int8>(0))
  # `pairs` keeps ONNX Runtime's products from saturating without VNNI.
  by_channel(@w, @axis): |
    codes, scales = weights.Round<pairs=2>(Flatten(Transpose<perm=@(first(axis, w))>(@w)))
    in_order = Transpose<perm=@(inverse(first(axis, w)))>(Reshape(codes, @(permuted(shape(w), first(axis, w)))))
    DequantizeLinear<axis=@axis>(in_order, Reshape(scales, [-1]), Cast<to=int8>(@([0] * shape(w)[axis])))

rules:
  - id: quantize-conv-to-qdq
    doc: The range of the input is clipped where that loses least, and each filter has its own scale.
    match: y = Conv<group=@groups, ...attrs>(x, @w, @b?)
    types: {x: [float]}
    shapes: {w: [O, C, _...]}
    where: magnitude(w) < 1e30 and 0 < size(w) // O <= 65536
    choice: true
    cost: 0.3
    replace: |
      codes, scales, lost = weights.Round<pairs=@(pairs_in(C, groups)), least_scale=0.001>(filter_rows(@w))
      bias = Add?(lost_on_average(lost, @(seen_means(x, 1)), @groups, @(shape(w))), @b)
      y = Conv<group=@groups, ...attrs>(paired(x, @(step_of(best_range(x)))), filters_in_bytes(@w, codes, scales), bias)

  - id: quantize-product-to-qdq
    doc: The same for the other weighted operators.
    match: y = @op<...attrs>(x, @w, more...)
    types: {x: [float]}
    where: op == ConvTranspose or (op in [MatMul, Gemm] and rank(w) == 2)
    when: is_large(w) and magnitude(w) < 1e30
    choice: true
    cost: 0.3
    replace: |
      y = @op<...attrs>(paired(x, @(step_of(best_range(x)))), by_channel(@w, @(output_axis(op, y, w))), more...)

  - id: quantize-weight-to-qdq
    doc: The weight alone, for a node whose input has no samples or does not bear rounding.
    match: y = @op<...attrs>(x, @w, more...)
    types: {x: [float]}
    where: op in [Conv, ConvTranspose, MatMul, Gemm] and rank(w) >= 2
    when: is_large(w) and magnitude(w) < 1e30
    choice: true
    cost: 1
    replace: y = @op<...attrs>(x, by_channel(@w, @(output_axis(op, y, w))), more...)

  - id: quantize-residual-to-qdq
    doc: With a pair on the input that skips it, a quantised node can take the Add in.
    priority: -10
    match: y = Add(branch, skip)
    types: {y: [float]}
    where: not const(skip) and by_name(shape(skip)) == by_name(shape(branch))
    when: producer(branch) == Conv and is_quantized(branch) and not has_pair(skip)
    replace: y = Add(branch, paired(skip, @(step_of(best_range(skip)))))
