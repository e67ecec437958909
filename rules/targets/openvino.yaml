# What OpenVINO 2026.5 refuses or computes wrongly on a CPU, as tests/runtimes/probe.py finds it.
version: 1
import: [prelude]
defaults: {fallback: true, stage: lower, kind: separate}

define:
  # How far the window of a pool can move along each axis of the padded input.
  slack(x, kernel, pads): "[n + a + b - k for n, k, a, b in zip(shape(x)[2:], kernel, pads, pads[len(kernel):])]"
  # A symbolic batch is taken to stay as it is.
  may_shrink(x, y): |
    any(known(m < n) or (axis > 1 and not known(m >= n)) for axis, n, m in zip(range(rank(x)), shape(x), shape(y)))

targets:
  openvino:
    doc: OpenVINO 2026.5 on a CPU.
    runtime: openvino
    lacks: [
      Bernoulli, BitCast, CausalConvWithState, CumProd, Det, ImageDecoder, LinearAttention,
      MelWeightMatrix, OptionalGetElement, OptionalHasElement, TfIdfVectorizer,
      ai.onnx.ml.ArrayFeatureExtractor, ai.onnx.ml.Binarizer, ai.onnx.ml.TreeEnsemble]
    refuses:
      - match: y = AveragePool<ceil_mode=1, count_include_pad=1, kernel_shape=@k, strides=@s, pads=@p, ..._>(x)
        where: max(p) > 0 and not known(all(n % step == 0 for n, step in zip(slack(x, k, p), s)))
        why: ceil_mode with padding that counts, which it averages wrongly
      - match: y, _... = MaxPool<ceil_mode=1, kernel_shape=@k, strides=@s, pads=@p, auto_pad="NOTSET", dilations=@d, ..._>(x)
        where: max(d) == 1 and any((m - 1) * step < n for m, step, n in zip(shape(y)[2:], s, slack(x, k, p)))
        why: ceil_mode with a last window that starts in the padding, which it keeps
      - match: y = MaxUnpool<..._>(_, _, _sizes)
        why: MaxUnpool with an output_shape, which it computes wrongly
      - match: y = ConvTranspose<auto_pad=@mode, ..._>(x, _...)
        where: mode in ["SAME_UPPER", "SAME_LOWER"] and not const(shape(x)[2:])
        why: auto_pad beside symbolic sizes, where it pads wrongly
      - match: y = Conv<..._>(_, w, _)
        where: is_input(w) and not const(shape(w))
        why: weights of a symbolic size
      - match: y = GlobalLpPool<..._>(x)
        where: not const(shape(x)[0])
        why: GlobalLpPool of a symbolic batch
      - match: y = Pad<mode="wrap">(_...)
        why: a Pad in the mode wrap
      - match: y = GridSample<..._>(x, _)
        where: rank(x) != 4
        why: a grid that is not two-dimensional
      - match: y = Col2Im<..._>(_, image, _)
        where: size(image) != 2
        why: an image that is not two-dimensional
      - match: y = DFT<..._>(x, _, @axis?)
        opset: {min: 20}
        where: axis_of(default(axis, -2), x) != 1
        why: a DFT along another axis than 1
      - match: y?, h?, c? = LSTM<..._>(_, _, _, _, _, _, _, peepholes)
        why: peepholes, which it computes wrongly
      - match: y = RoiAlign<mode="max", ..._>(_...)
        why: RoiAlign in the mode max, which it computes wrongly
      - match: y = QuantizeLinear<block_size=@n, ..._>(_, _)
        where: n > 0
        why: quantisation by blocks with no zero point

      - match: y = Resize<coordinate_transformation_mode=@mode, ..._>(_...)
        where: mode in ["half_pixel_symmetric", "tf_crop_and_resize"]
        why: "a Resize with the coordinates {mode}"
      - match: y = Resize<antialias=1, mode=@mode, ..._>(x, _...)
        where: mode != "nearest" and may_shrink(x, y)
        why: antialias, which it ignores
      - match: y = Resize<exclude_outside=1, mode="cubic", ..._>(_...)
        why: exclude_outside, which it ignores
      - match: y = Resize<keep_aspect_ratio_policy=@policy, ..._>(_, _, _, sizes)
        where: policy != "stretch"
        why: keep_aspect_ratio_policy, which it ignores

      - match: y = @op<..._>(x, _...)
        where: op in [AffineGrid, DFT, IsInf] and (dtype(x) == double or (op == AffineGrid and dtype(x) == float16))
        why: "{op} on {dtype(x)}"

rules:
  - id: pad-before-average
    doc: Padding that counts is zeros in the input, as long as no window can start in it.
    numerics: close
    match: y = AveragePool<count_include_pad=1, kernel_shape=@k, strides=@s, pads=@p, auto_pad="NOTSET", ceil_mode=1>(x)
    where: max(p) > 0 and all(after + step <= n for after, step, n in zip(p[len(k):], s, k))
    replace: |
      padded = Pad(x, @([0, 0] + p[:len(k)] + [0, 0] + p[len(k):]))
      y = AveragePool<kernel_shape=@k, strides=@s, ceil_mode=1>(padded)
    tests:
      - given: g (float[1,2,L] x) => (float[1,2,?] y)
          { y = AveragePool<kernel_shape=[3], strides=[2], pads=[1,1], ceil_mode=1, count_include_pad=1>(x) }
        expect: y = AveragePool<kernel_shape=[3], strides=[2], ceil_mode=1>(Pad(x, [0, 0, 1, 0, 0, 1]))
      - given: g (float[1,2,L] x) => (float[1,2,?] y)
          { y = AveragePool<kernel_shape=[2], strides=[2], pads=[1,1], ceil_mode=1, count_include_pad=1>(x) }
        blocked_by: after + step
