# What the dnn module of OpenCV 5.1 refuses or computes wrongly, as tests/runtimes/probe.py finds it.
version: 1
import: [prelude]
defaults: {fallback: true, stage: lower, kind: separate}

patterns:
  erf_plus_one(x): Add(Erf(Div(x, ~1.4142135)), 1)

targets:
  opencv:
    doc: The dnn module of OpenCV 5.1.
    runtime: opencv
    least_opset: 11
    lacks: [
      Bernoulli, Col2Im, ConcatFromSequence, DeformConv, GlobalLpPool, MaxRoiPool,
      MeanVarianceNormalization, MelWeightMatrix, Multinomial, OptionalGetElement, RandomNormal,
      RandomUniform, RandomUniformLike, ReverseSequence, STFT, SequenceAt, SequenceConstruct,
      SequenceEmpty, SequenceErase, SequenceInsert, SequenceLength, SplitToSequence, TensorScatter,
      TfIdfVectorizer, ai.onnx.ml.ArrayFeatureExtractor, ai.onnx.ml.Binarizer, ai.onnx.ml.TreeEnsemble,
      com.microsoft.BiasGelu, com.microsoft.DynamicQuantizeMatMul, com.microsoft.FastGelu,
      com.microsoft.FusedConv, com.microsoft.FusedGemm, com.microsoft.FusedMatMul,
      com.microsoft.QuickGelu, com.microsoft.SkipLayerNormalization]
    refuses:
      - match: y = Mul(x, Mul(erf_plus_one(x), 0.5))
        why: Gelu spelt as x * (0.5 * (1 + erf)), on which it crashes
      - match: y, _... = @op<..._>(x, others...)
        opset: {min: 23}
        where: op in [Attention, RotaryEmbedding] and all(const(v) for v in others if present(v))
        why: "{op} whose inputs after the first are all constant"
      - match: y, _... = LayerNormalization<..._>(_, @scale, _)
        types: {scale: [float16]}
        why: LayerNormalization with a constant scale of float16
      - match: y = GroupNormalization<..._>(x, scale, _)
        where: size(scale) != shape(x)[1]
        why: a scale for each group instead of each channel
      - match: y, _... = BatchNormalization<training_mode=1, ..._>(_...)
        why: BatchNormalization in training mode
      - match: y?, h?, c? = LSTM<clip=@limit, ..._>(_, _, _, _, lengths?, _...)
        where: present(limit) or (present(lengths) and is_input(lengths))
        why: clip and sequence_lens, which it ignores
      - match: y = MaxUnpool<..._>(_, _, _sizes)
        why: MaxUnpool with an output_shape

      - match: y = Upsample<mode="linear", ..._>(_...) | Resize<mode="linear">(_...)
        opset: {max: 10}
        why: linear resizing before opset 11, which it computes wrongly
      - match: y = Resize<..._>(x, _, _, sizes?)
        where: rank(x) != 4 and not (rank(x) == 3 and present(sizes) and const(sizes))
        why: "a Resize of {rank(x)} axes"
      - match: y = Resize<..._>(x, _...)
        where: any(n != m for n, m in zip(shape(x)[:2], shape(y)[:2]))
        why: a Resize of the first two axes
      - match: y = Resize<axes=@axes, ..._>(_, _, @scales?, @sizes?)
        where: present(axes)
        why: a Resize with the attribute axes
      - match: y = Resize<coordinate_transformation_mode="tf_crop_and_resize", ..._>(_, @region, _...)
        why: tf_crop_and_resize with a constant region

      - match: y = Equal(a, _)
        types: {a: [bool]}
        why: Equal on bool
      - match: y = @op<..._>(x, _...)
        types: {x: [double]}
        where: op in [BatchNormalization, GridSample, LogSoftmax, LpNormalization, Softmax]
        why: "{op} on double"
      - match: y = @op<..._>(x, _...)
        types: {x: wide_integers}
        where: op in [ReduceL2, ReduceLogSum, ReduceMean, Shrink] or (op == Relu and dtype(x) == int32)
        why: "{op} on {dtype(x)}"

rules:
  - id: halve-gelu-last
    doc: The factors of a product can be taken in any order.
    numerics: close
    match: |
      gate = erf_plus_one(x)
      y = Mul(x, Mul(gate, 0.5))
    shared: [gate]
    types: {x: floats}
    replace: y = Mul(Mul(x, 0.5), gate)
    tests:
      - given: |
          g (float[3] x) => (float[3] y) <float r = {1.4142135}, float o = {1}, float h = {0.5}>
          { d = Div(x, r)  e = Erf(d)  a = Add(e, o)  m = Mul(h, a)  y = Mul(x, m) }
        expect: y = Mul(Mul(x, 0.5), Add(Erf(Div(x, _)), 1))
