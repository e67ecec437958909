# Forms that are right by ONNX, and that ONNX Runtime's own optimiser gets wrong. Users leave that on.
version: 1
import: [prelude]

patterns:
  moved(d): Transpose<..._>(d) | Reshape<..._>(d, _) | Slice(d, _...) | Squeeze(d, _) | Unsqueeze(d, _) | MaxPool<..._>(d)

targets:
  runtime-faults:
    doc: What no rewrite may bring into a model.
    when: true
    avoids:
      - match: y = moved(DequantizeLinear<..._>(q, scale, _))
        opset: {min: 21}
        types: {q: [int8]}
        where: size(scale) == 1 and not const(q)
        why: ONNX Runtime does not load a model that moves the elements of a dequantised int8 tensor

rules:
  - id: move-elements-before-dequantizing
    doc: With one scale for the whole tensor, it does not matter where an element is when it is widened.
    optimizes: [stability]
    opset: {min: 21}
    priority: 100
    match: |
      d = DequantizeLinear<axis=_, ...rest>(q, scale, zero?)
      y = @op<...attrs>(d, more...)
    types: {q: [int8]}
    shared: [d]
    where: |
      size(scale) == 1 and rank(scale) <= 1
      op in [Transpose, Reshape, Slice, Squeeze, Unsqueeze] or (op == MaxPool and values(scale)[0] > 0 and finite(scale))
    when: not const(q) and (is_output(y) or any(producer(r) != QuantizeLinear for r in readers(y)))
    replace: |
      y = DequantizeLinear<...rest>(
        @op<...attrs>(q, more...), Reshape(scale, @([])), Reshape(zero?, @([])) | "")
    tests:
      - given: g (int8[3,4] q) => (float[4,3] y) <float s = {0.25}, int8 z = {3}>
          { d = DequantizeLinear(q, s, z)  y = Transpose(d) }
        expect: y = DequantizeLinear(Transpose(q), 0.25, 3)
      - given: g (int8[3,4] q) => (float[4,3] y) <float[4] s = {1, 2, 3, 4}>
          { d = DequantizeLinear(q, s)  y = Transpose(d) }
        blocked_by: size(scale)
      - given: g (int8[1,3,4] q) => (float[1,3,3] y) <float s = {-1}>
          { d = DequantizeLinear(q, s)  y = MaxPool<kernel_shape=[2]>(d) }
        blocked_by: MaxPool
