# QuantizeLinear and DequantizeLinear with a scale for each channel or block, and as plain arithmetic.
version: 1
import: [prelude, parts.yaml]
defaults: {fallback: true, stage: lower, kind: separate, numerics: close}

define:
  # The shape in which scales line up with an axis of x.
  along(axis, x, scale): "[] if known(size(scale) == 1) else [-1] + [1] * (rank(x) - 1 - axis_of(axis, x))"
  # The block of each entry of an axis.
  block_numbers(n, block): "[i // block for i in range(n)]"
  # ONNX gives int32 no zero point but 0. Runtimes subtract any other, and may overflow.
  is_plain(x, zero): dtype(x) != int32 or not present(zero) or magnitude(zero) == 0
  codes: [int8, uint8, int16, uint16]
  code_range(type): |
    [-128, 127] if type == int8 else [0, 255] if type == uint8 else [-32768, 32767] if type == int16 else [0, 65535]

rules:
  - id: scale-after-dequantizing
    doc: With a scale of 1 the codes become numbers, and stay small in the file. The rest is arithmetic.
    match: y = DequantizeLinear<axis=@axis>(x, scale, zero?)
    where: |
      rank(scale) == 1 and not known(size(scale) == 1) and -rank(x) <= axis < rank(x) and dtype(scale) == float
      is_plain(x, zero)
    replace: |
      whole = Sub?(DequantizeLinear(x, Cast<to=float>(1)), Reshape(Cast<to=float>(zero), @(along(axis, x, scale))))
      y = Mul(whole, Reshape(scale, @(along(axis, x, scale))))
    tests:
      - given: g (int8[2,3] x, float[2] s) => (float[2,3] y) { y = DequantizeLinear<axis=0>(x, s) }
        expect: y = Mul(DequantizeLinear(x, 1), Reshape(s, [-1, 1]))

  - id: scale-before-quantizing
    doc: What is divided, rounded and shifted already needs only to be saturated.
    match: y = QuantizeLinear<axis=@axis, saturate=_>(x, scale, zero?)
    types: {x: [float], scale: [float], y: codes}
    where: rank(scale) == 1 and not known(size(scale) == 1)
    replace: |
      whole = Add?(Round(Div(x, Reshape(scale, @(along(axis, x, scale))))),
        Reshape(Cast<to=float>(zero), @(along(axis, x, scale))))
      y = QuantizeLinear(whole, 1, Cast<to=@(dtype(y))>(0))
    tests:
      - given: g (float[2,3] x, float[2] s) => (uint8[2,3] y) { y = QuantizeLinear<axis=0>(x, s) }
        expect: y = QuantizeLinear(Round(Div(x, Reshape(s, [-1, 1]))), 1, 0)

  - id: write-out-dequantize
    doc: The number is the code less the zero point, times the scale.
    priority: -10
    match: y = DequantizeLinear<axis=@axis>(x, scale, zero?)
    where: is_plain(x, zero)
    replace: |
      whole = Sub?(Cast<to=float>(x), Reshape(Cast<to=float>(zero), @(along(axis, x, scale))))
      y = Cast<to=@(dtype(y))>(Mul(whole, Reshape(Cast<to=float>(scale), @(along(axis, x, scale)))))
    tests:
      - given: g (int8[2,3] x) => (float[2,3] y) <float s = {0.5}, int8 z = {3}> { y = DequantizeLinear(x, s, z) }
        expect: y = Cast<to=float>(Mul(Sub(Cast<to=float>(x), 3), 0.5))

  - id: write-out-quantize
    doc: The code is the rounded quotient plus the zero point, kept within its type.
    priority: -10
    match: y = QuantizeLinear<axis=@axis, saturate=_, output_dtype=_>(x, scale, zero?)
    types: {x: [float], scale: [float], y: codes}
    where: 0 not in values(scale)
    replace: |
      whole = Add?(Round(Div(x, Reshape(scale, @(along(axis, x, scale))))),
        Reshape(Cast<to=float>(zero), @(along(axis, x, scale))))
      y = Cast<to=@(dtype(y))>(Clip(whole, @(code_range(dtype(y))[0]), @(code_range(dtype(y))[1])))
    tests:
      - given: g (float[2,3] x) => (int8[2,3] y) <float s = {0.5}, int8 z = {3}> { y = QuantizeLinear(x, s, z) }
        expect: y = Cast<to=int8>(Clip(Add(Round(Div(x, 0.5)), 3), -128, 127))

  - id: write-out-block-dequantize
    doc: Each entry has the scale and the zero point of its block.
    opset: {min: 21}
    match: y = DequantizeLinear<axis=@axis, block_size=@block>(x, scale, zero?)
    where: |
      block > 0 and rank(scale) == rank(x) and is_plain(x, zero)
      let blocks = block_numbers(shape(x)[axis], block)
    replace: |
      whole = Sub?(Cast<to=float>(x), Gather<axis=@axis>(Cast<to=float>(zero), @blocks))
      y = Cast<to=@(dtype(y))>(Mul(whole, Gather<axis=@axis>(Cast<to=float>(scale), @blocks)))
    tests:
      - given: g (int8[2,4] x, float[2,2] s) => (float[2,4] y) { y = DequantizeLinear<block_size=2>(x, s) }
        expect: y = Cast<to=float>(Mul(Cast<to=float>(x), Gather<axis=1>(Cast<to=float>(s), [0, 0, 1, 1])))

  - id: write-out-block-quantize
    doc: The same the other way.
    opset: {min: 21}
    match: y = QuantizeLinear<axis=@axis, block_size=@block, saturate=_, output_dtype=_>(x, scale, zero?)
    types: {x: [float], scale: [float], y: codes}
    where: |
      block > 0 and rank(scale) == rank(x) and 0 not in values(scale)
      let blocks = block_numbers(shape(x)[axis], block)
    replace: |
      whole = Add?(Round(Div(x, Gather<axis=@axis>(scale, @blocks))), Gather<axis=@axis>(Cast<to=float>(zero), @blocks))
      y = Cast<to=@(dtype(y))>(Clip(whole, @(code_range(dtype(y))[0]), @(code_range(dtype(y))[1])))
    tests:
      - given: g (float[2,4] x) => (uint8[2,4] y) <float[2,2] s = {1,2,3,4}> { y = QuantizeLinear<block_size=2>(x, s) }
        expect: y = Cast<to=uint8>(Clip(Round(Div(x, _)), 0, 255))
