# What tract 0.23 refuses or computes wrongly, as tests/runtimes/probe.py finds it.
version: 1
import: [prelude]
defaults: {fallback: true, stage: lower, kind: separate}

define:
  symbolic(sizes): "[n for n in sizes if not const(n)]"
  comes_of_range(x): known(producer(x) == Range or any(producer(v) == Range for v in upstream(x, 4)))
  # The operators whose further inputs it needs when it loads the model.
  need_constants: [BatchNormalization, CumSum, Expand, OneHot, Reshape, Split, Squeeze, Tile, Unsqueeze]
  state_of(x, w, hidden): "[shape(w)[0], shape(x)[1], hidden]"
  # The whole number by which each axis of x has grown in y, of those where there is one.
  growth(x, y): "[k for n, m in zip(shape(x), shape(y)) for k in range(1, 33) if known(m == k * n)]"

targets:
  tract:
    doc: tract 0.23.
    runtime: tract
    least_opset: 11  # It has no Upsample.
    lacks: [
      AffineGrid, Bernoulli, BitCast, CausalConvWithState, CenterCropPad, Col2Im, Compress,
      ConcatFromSequence, CumProd, DeformConv, Det, GlobalLpPool, ImageDecoder, LinearAttention,
      Loop, LpPool, MaxRoiPool, MaxUnpool, NegativeLogLikelihoodLoss, OptionalGetElement,
      OptionalHasElement, RandomNormalLike, RandomUniformLike, ReverseSequence, RoiAlign,
      SequenceAt, SequenceConstruct, SequenceEmpty, SequenceErase, SequenceInsert, SequenceLength,
      SoftmaxCrossEntropyLoss, SplitToSequence, TensorScatter, TfIdfVectorizer, Unique, Upsample,
      ai.onnx.ml.Binarizer, ai.onnx.ml.TreeEnsemble, com.microsoft.Attention,
      com.microsoft.DynamicQuantizeMatMul, com.microsoft.FusedConv, com.microsoft.FusedGemm,
      com.microsoft.FusedMatMul, com.microsoft.QLinearAdd]
    refuses:
      # Symbolic sizes
      - match: y = @op(a, b)
        where: op in [Less, LessOrEqual, GreaterOrEqual] and (comes_of_range(a) or comes_of_range(b))
        why: a comparison with a range, to which it gives the wrong shape
      - match: y = Flatten<..._>(x)
        where: len(symbolic(shape(x))) > 1
        why: a Flatten of several symbolic sizes
      - match: y = Slice(x, _, _, @axes, @steps)
        where: any(step != 1 and not const(shape(x)[axis]) for axis, step in zip(axes, steps))
        why: a step along a symbolic axis
      - match: y = Resize<..._>(_, _, _, sizes)
        where: not const(sizes)
        why: a Resize to sizes that are not constant
      - match: y = Resize<axes=@axes, ..._>(x, _, _, sizes)
        where: present(axes) and not const(shape(x))
        why: a Resize with the attribute axes beside a symbolic size
      - match: y = Resize<axes=@axes, ..._>(x, _, @scales)
        where: any(k != int(k) and not const(shape(x)[a]) for a, k in zip(default(axes, range(rank(x))), scales))
        why: a Resize of a symbolic size by a fraction
      - match: y = Pad<..._>(_, pads, fill?, _)
        where: not const(pads) or (present(fill) and not const(fill))
        why: a Pad whose amounts or value are not constant
      - match: y = SpaceToDepth<..._>(x)
        where: not const(shape(x)[2:])
        why: SpaceToDepth of a symbolic height or width
      - match: y = Hardmax<axis=@axis>(x)
        where: not const(shape(x)[axis])
        why: Hardmax along a symbolic axis
      - match: y = ConvTranspose<output_shape=@sizes, ..._>(x, _...)
        where: present(sizes) and not const(shape(x)[2:])
        why: an output_shape beside a symbolic size
      - match: y = Conv<..._>(_, w, _)
        where: is_input(w) and not const(shape(w))
        why: weights of a symbolic size
      - match: y?, _h?, _c? = @op<..._>(x, _, _, _, _, h?, c?, _)
        where: has_trait(op, "recurrent") and not const(shape(x)[1]) and not (present(h) and (present(c) or op != LSTM))
        why: a symbolic batch with no first state, on which it crashes
      - match: y?, h?, c? = LSTM<direction="bidirectional", ..._>(x, _, _, _, _, state, state, _)
        where: not const(shape(x)[1])
        why: one tensor as both states of a symbolic batch

      # Inputs and attributes
      - match: y, _... = @op<..._>(_, others...)
        where: (op in need_constants or has_trait(op, "reduction")) and any(is_input(v) for v in others if present(v))
        why: "{op} with inputs after the first that are not constant"
      - match: y?, h?, c? = @op<clip=@limit, ..._>(_, _, _, _, lengths?, _...)
        where: has_trait(op, "recurrent") and (present(limit) or (present(lengths) and is_input(lengths)))
        why: clip and sequence_lens
      - match: y?, h? = RNN<activations=@names, ..._>(_...)
        where: any(name != "Tanh" for name in names)
        why: activations other than Tanh, which it ignores
      - match: y, _... = BatchNormalization<training_mode=1, ..._>(_...)
        why: BatchNormalization in training mode
      - match: y = Pad<mode=@mode>(_, @pads, _...)
        where: mode == "wrap" or min(pads) < 0
        why: a Pad in the mode wrap, or by a negative amount
      - match: y = Resize<coordinate_transformation_mode="align_corners", ..._>(x, _, @scales)
        where: any(k > 1 and k * n != int(k * n) for k, n in zip(scales, shape(x)))
        why: align_corners where a size times its scale is not whole
      - match: y = ConstantOfShape<value=@value>(_)
        where: not present(value)
        why: ConstantOfShape with no value, of which it makes doubles
      - match: y = MatMul(a, b)
        shapes: {a: [_], b: [_]}
        why: a product of two vectors
      - match: y = DFT<onesided=1, axis=@axis, ..._>(x, _)
        opset: {max: 19}
        where: axis_of(axis, x) != 1
        why: a one-sided DFT along another axis than 1
      - match: y = STFT<..._>(signal, _...)
        where: rank(signal) != 3
        why: an STFT whose signal lacks the last axis
      - match: |
          y = QuantizeLinear<block_size=@n, ..._>(_, scale, zero?) | DequantizeLinear<block_size=@n, ..._>(_, scale, zero?)
        where: known(n > 0) or not const(scale) or known(dtype(zero) in [int16, uint16])
        why: quantisation by blocks, to 16 bits, or with a scale that is not constant
      - match: y, _, _, scores? = Attention<softcap=@cap, is_causal=@causal, ..._>(_, _, _, mask?, past?, _, lengths?)
        where: |
          cap != 0 or present(scores) or present(lengths) or known(dtype(mask) == bool) or (causal != 0 and present(past))
        why: Attention with softcap, qk_matmul_output, nonpad_kv_seqlen, a mask of bool, or is_causal and a cache

      # Types
      - match: y = Cast<to=int64>(x)
        opset: {min: 15}
        where: dtype(x) in floats + [bool] and not const(x)
        why: a Cast to int64, whose result it takes for sizes that it cannot sum up or return
      - match: y = @op<..._>(x, _...)
        types: {x: [bool]}
        where: op in [Equal, Pad, ReduceMax, ReduceMin]
        why: "{op} on bool"
      - match: y = Gemm<..._>(x, _...) | QuantizeLinear<..._>(x, _...)
        types: {x: [float16]}
        why: "{producer(y)} on float16"
      - match: y = @op<..._>(x, _...)
        types: {x: [double]}
        where: op in [IsInf, IsNaN, LeakyRelu, Round, Sigmoid]
        why: "{op} on double"

rules:
  - id: compare-by-greater
    doc: a < b is b > a, and as integers have no NaN, a <= b is not a > b.
    priority: 10
    match: y = @op(a, b)
    where: op == Less or (op in [LessOrEqual, GreaterOrEqual] and dtype(a) in integers)
    replace: |
      above = Greater(@(a if op == LessOrEqual else b), @(b if op == LessOrEqual else a))
      y = @(Identity if op == Less else Not)(above)
    tests:
      - given: g (int64[3] a, int64[2,1] b) => (bool[2,3] y) { y = LessOrEqual(a, b) }
        expect: y = Not(Greater(a, b))
      - given: g (float[3] a, float[2,1] b) => (bool[2,3] y) { y = LessOrEqual(a, b) }
        blocked_by: integers

  - id: reverse-by-gather
    doc: A whole axis backwards is its entries from the last to the first.
    match: y = Slice(x, [-1], @end, @axes, [-1])
    where: len(axes) == 1 and end[0] <= -int64_max and not known(size(x) == 0)
    replace: |
      n = Gather(Shape(x), @(axes[0]))
      y = Gather<axis=@(axes[0])>(x, Sub(Sub(n, 1), Range(0, n, 1)))
    tests:
      - given: g (float[N] x) => (float[N] y) <int64[1] b = {-1}, int64[1] e = {-9223372036854775807}, int64[1] a = {0}>
          { y = Slice(x, b, e, a, b) }
        expect: |
          n = Gather(Shape(x), 0)
          y = Gather(x, Sub(Sub(n, 1), Range(0, n, 1)))
      - given: g (float[N] x) => (float[?] y) <int64[1] b = {-1}, int64[1] e = {-3}, int64[1] a = {0}>
          { y = Slice(x, b, e, a, b) }
        blocked_by: end[0]

  - id: resize-by-whole-scales
    doc: Sizes that are whole multiples of the input's say the same as those multiples.
    opset: {min: 13}
    priority: 10
    match: y = Resize<axes=@axes, keep_aspect_ratio_policy="stretch", ...rest>(x, region?, _, _sizes)
    where: not present(axes) and len(growth(x, y)) == rank(x) and not known(size(x) == 0)
    replace: y = Resize<...rest>(x, region?, @([float(k) for k in growth(x, y)]))
    tests:
      - given: g (float[1,1,H,2] x) => (float[1,1,?,6] y) <int64[4] k = {1, 1, 2, 3}>
          { s = Shape(x)  t = Mul(s, k)  y = Resize<mode="linear">(x, "", "", t) }
        expect: y = Resize<mode="linear">(x, "", [1, 1, 2, 3])
      - given: g (float[1,1,2,2] x) => (float[1,1,3,4] y) <int64[4] t = {1, 1, 3, 4}> { y = Resize(x, "", "", t) }
        blocked_by: growth

  - id: spell-out-zero-state
    doc: A recurrent layer that is given no state starts from zeros.
    numerics: close
    target: tract
    match: y?, h?, c? = @op<hidden_size=@n, layout=0, ...rest>(x, w, r, b?, lengths?)
    types: {x: [float]}
    # With no state, a runtime may skip the product that makes NaN of an infinite weight.
    where: has_trait(op, "recurrent") and finite(r)
    replace: |
      y?, h?, c? = @op<hidden_size=@n, ...rest>(x, w, r, b?, lengths?,
        Expand(@(0.0), @(state_of(x, w, n))), Expand(@([0.0]), @(state_of(x, w, n) if op == LSTM else absent)) | "")
    tests:
      - given: g (float[3,2,1] x) => (float[3,1,2,1] y) <float[1,3,1] w = {1, 2, -1}> { y = GRU<hidden_size=1>(x, w, w) }
        expect: y = GRU<hidden_size=1>(x, w, w, "", "", 0)
      - given: g (float[3,2,1] x, float[1,3,1] w) => (float[3,1,2,1] y) { y = GRU<hidden_size=1>(x, w, w) }
        blocked_by: finite(r)

  - id: spell-zero-states-apart
    doc: Zeros are zeros however they are made, and tract does not see that these two are equal.
    target: tract
    match: |
      fill = ConstantOfShape<value=@value>(_) | Expand(@seed, _)
      zeros = Slice(fill, _...) | fill
      y?, h?, c? = LSTM<hidden_size=@n, layout=0, ...rest>(x, w, r, b?, lengths?, zeros, zeros)
    shared: [fill, zeros]
    types: {x: [float]}
    where: "magnitude(seed) == 0 if present(seed) else default(value, 0) == 0"
    replace: |
      y?, h?, c? = LSTM<hidden_size=@n, ...rest>(x, w, r, b?, lengths?,
        Expand(@(0.0), @(state_of(x, w, n))), Expand(@([0.0]), @(state_of(x, w, n))))
    tests:
      - given: |
          g (float[3,2,1] x, float[1,4,1] w, int64[3] s) => (float[3,1,2,1] y)
          { z = ConstantOfShape(s)  y = LSTM<hidden_size=1>(x, w, w, "", "", z, z) }
        expect: y = LSTM<hidden_size=1>(x, w, w, "", "", 0, 0)
      - given: |
          g (float[3,2,1] x, float[1,4,1] w, int64[3] s) => (float[3,1,2,1] y)
          { z = ConstantOfShape<value = float[1] {1}>(s)  y = LSTM<hidden_size=1>(x, w, w, "", "", z, z) }
        blocked_by: default(value, 0)

  - id: spell-out-zero-fill
    doc: ConstantOfShape with no value gives zeros of float.
    match: y = ConstantOfShape<value=@value>(sizes)
    where: not present(value)
    replace: y = Expand(@(0.0), sizes)
    tests:
      - given: g (int64[2] s) => (float[?,?] y) { y = ConstantOfShape(s) }
        expect: y = Expand(0, s)

  - id: cast-like-a-constant
    doc: CastLike casts to the type of its second input.
    target: tract
    opset: {min: 15}
    match: y = Cast<to=int64>(x)
    replace: y = CastLike(x, @(0))
    tests:
      - given: g (bool[2] x) => (int64[2] y) { y = Cast<to=7>(x) }
        expect: y = CastLike(x, 0)
