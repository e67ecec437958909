# What TensorRT 10.15 does not support, by the table in docs/operators.md of onnx/onnx-tensorrt.
# An operator that the table does not name passes, as it may be a plugin.
version: 1
import: [prelude]

define:
  # Whether the builder cannot know it. What follows from shapes, it may.
  is_fed(v): present(v) and is_input(v)

targets:
  tensorrt:
    doc: TensorRT 10.15, by its published table of operators.
    least_opset: 9
    lacks: [
      AffineGrid, Bernoulli, BitShift, BitwiseAnd, BitwiseNot, BitwiseOr, BitwiseXor, CenterCropPad,
      Col2Im, Compress, ConcatFromSequence, ConvInteger, DFT, Det, DynamicQuantizeLinear,
      ImageDecoder, MatMulInteger, MaxRoiPool, MaxUnpool, MelWeightMatrix, Multinomial,
      NegativeLogLikelihoodLoss, Optional, OptionalGetElement, OptionalHasElement, QLinearConv,
      QLinearMatMul, RegexFullMatch, SequenceAt, SequenceConstruct, SequenceEmpty, SequenceErase,
      SequenceInsert, SequenceLength, SequenceMap, SoftmaxCrossEntropyLoss, SplitToSequence,
      StringConcat, StringNormalizer, StringSplit, TfIdfVectorizer, Unique]
    refuses:
      - match: y, keys?, values?, scores? = Attention<softcap=@cap, ..._>(q, _, _, mask?, past?, _, lengths?)
        where: |
          rank(q) != 4 or known(rank(mask) != 4) or cap != 0
            or present(past) or present(lengths) or present(keys) or present(values) or present(scores)
        why: Attention with a cache, lengths, softcap, further outputs, or tensors that are not 4-D
      - match: y, _... = @op<..._>(x)
        where: op in [AveragePool, MaxPool] and rank(x) not in [4, 5]
        why: a pool that is not 2-D or 3-D
      - match: y, _... = @op<dilations=@d, ..._>(_)
        where: op in [AveragePool, LpPool, MaxPool] and max(d) > 1
        why: a pool with dilations
      - match: y, more?, _... = @op<..._>(_...)
        where: op in [LayerNormalization, MaxPool] and present(more)
        why: "the further outputs of {op}"
      - match: y = DeformConv<pads=@p, ..._>(x, _...)
        where: rank(x) > 4 or p[:len(p) // 2] != p[len(p) // 2:]
        why: DeformConv in 3-D, or with uneven padding
      - match: y = GridSample<..._>(x, _)
        where: rank(x) != 4
        why: a grid that is not two-dimensional
      - match: y?, h?, c? = LSTM<input_forget=@coupled, layout=@layout, ..._>(_...)
        where: coupled != 0 or known(layout != 0)
        why: an LSTM with input_forget or layout
      - match: y?, h?, c? = @op<direction="bidirectional", activations=@names, ..._>(_...)
        where: names[:len(names) // 2] != names[len(names) // 2:]
        why: other activations for each direction
      - match: y = ScatterND<reduction=@how>(_...)
        where: how != "none"
        why: ScatterND with a reduction
      - match: y = TensorScatter<axis=@axis, ..._>(cache, _...)
        where: rank(cache) != 4 or axis_of(axis, cache) != 2
        why: a cache that is not 4-D, or another axis than -2
      - match: y, _ = TopK<sorted=@ordered, ..._>(_, k)
        where: ordered == 0 or known(values(k)[0] >= 3840)
        why: a TopK that is not sorted, or of 3,840 or more
      - match: y = STFT<..._>(signal, step, window?, _)
        where: is_fed(step) or is_fed(window) or known(rank(signal) == 3 and shape(signal)[2] == 2)
        why: an STFT of a complex signal, or whose step or window is not constant
      - match: y = QuantizeLinear<..._>(_, _, @zero) | DequantizeLinear<..._>(_, _, @zero)
        where: magnitude(zero) != 0
        why: a zero point other than 0

      - match: y = Resize<mode="cubic", ..._>(_...)
        why: a cubic Resize
      - match: y = Resize<coordinate_transformation_mode=@mode, ..._>(_...)
        where: mode in ["half_pixel_symmetric", "tf_crop_and_resize"]
        why: "a Resize with the coordinates {mode}"
      - match: y = Resize<antialias=@smooth, keep_aspect_ratio_policy=@policy, ..._>(_...)
        opset: {min: 18}
        where: smooth != 0 or policy != "stretch"
        why: a Resize with antialias or keep_aspect_ratio_policy
      - match: y = Resize<axes=@axes, ..._>(x, _, scales)
        where: not const(scales) and axes != range(rank(x))
        why: a Resize of some axes by scales that are not constant

      - match: y = @op<..._>(_, operand, _...)
        where: (op in [CumSum, OneHot, Squeeze, Unsqueeze] or has_trait(op, "reduction")) and is_fed(operand)
        why: "{op} whose second input is not constant"
      - match: y = @op<..._>(x)
        where: op == EyeLike and not const(shape(x))
        why: EyeLike of a symbolic shape
      - match: y = Hardmax<axis=@axis>(x)
        where: not const(shape(x)[axis])
        why: Hardmax along a symbolic axis
      - match: y, _... = @op<..._>(x, _...)
        types: {x: [uint8]}
        where: op not in [Cast, CastLike, Identity, Shape]
        why: "{op} on uint8, which only the model's inputs and outputs may have"
