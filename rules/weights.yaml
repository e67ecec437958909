# Folding normalisation, factors, biases and padding into convolutions, matrix products and pools.
version: 1
import: [prelude]
defaults: {kind: fuse, optimizes: [compute, memory], numerics: close}

define:
  # Scaled by more than 256, or its inverse, float16 weights turn subnormal or overflow.
  can_scale(w, k): |
    finite(k) and (dtype(w) != float16 or all(1 / 256 <= abs(v) <= 256 for v in values(k)))
  # ConvTranspose's weights are [group, input, output, window] once reshaped. Conv's have the
  # output first, which is the same layout with one group and one input.
  view_of(conv, w, group): |
    [1, 1, shape(w)[0], -1] if conv == Conv else [group, shape(w)[0] // group, shape(w)[1], -1]
  # The shape in which one number for each output channel broadcasts against such a view.
  per_output(view): "[view[0], 1, view[2], 1]"
  # The weights with their groups on an axis of their own.
  by_group(w, group): "[group, shape(w)[0] // group, shape(w)[1], -1]"
  # Whether k is one number, or one for each channel of the input x of a convolution by w.
  is_per_input(k, x, w): |
    acts_as_scalar(k, x) or (rank(x) == rank(w) and is_per_channel(k, shape(x)[1], rank(w)))
  # The shape in which Gemm's weights take one number for each column of the result.
  per_column(transposed): "[-1, 1] if default(transposed, 0) != 0 else [-1]"
  inverse_op(op): "[Sub, Add, Div, Mul][index([Add, Sub, Mul, Div], op)]"
  # BatchNormalization multiplies each channel by a factor, and then adds an offset.
  factors(scale, var, epsilon): |
    [s / (v + epsilon) ** 0.5 for s, v in zip(values(scale), values(var))]
  offsets(shift, mean, f): "[s - m * v for s, m, v in zip(values(shift), values(mean), f)]"
  # Whether float16 weights stay normal under these factors, and the shift is of ordinary size.
  can_normalize(w, f, shift): |
    is_moderate(shift) and (dtype(w) != float16 or all(v == 0 or abs(v) * 256 >= 1 for v in f))
  # The largest that a term becomes, once each channel has its factor.
  largest_scaled(term, f): |
    max(abs(t * v) for t, v in zip(values(term), f)) if size(term) == len(f)
    else magnitude(term) * max(abs(v) for v in f)
  # The most that a Mul or Div by k enlarges a number.
  gain(op, k): magnitude(k) if op == Mul else 1 / min(abs(v) for v in values(k))
  # Whether a shift of the input may wait until after a product. It was exact where it cancelled,
  # and nothing tells how little the input varies, so it gets four more bits of room.
  can_defer(k, x): keeps_digits(16 * magnitude(k), x)
  # Runtimes fuse a Gelu that ends with half a product, so that half stays.
  ends_gelu(x, k): producer(x) == Mul and values(k) in [[0.5], [2]]
  is_per_column(k, t): broadcasts_to(shape(k), [1] * (rank(t) - 1) + shape(t)[-1:])
  # Whether x times these weights, or the transposed ones, has the shape of y.
  multiplies_to(x, w, transposed, y): |
    shape(y)[:-1] == shape(x)[:-1]
    and [shape(x)[-1], shape(y)[-1]] == (shape(w) if present(w) else reversed(shape(transposed)))
  adds_leading_axes(x, y): shape(y) == [1] * (rank(y) - rank(x)) + shape(x)
  # ONNX Runtime looks through these for a Transpose, which it then multiplies wrongly by a vector.
  can_meet_vector(x): producer(x) not in [Mul, Div, Cast]
  # A Pad joins the pads of a window if it crops nothing and leaves batch and channels alone.
  is_spatial(full): min(full) >= 0 and full[:2] + full[len(full) // 2:][:2] == [0, 0, 0, 0]
  # A window's own pads, plus those of a Pad on the spatial axes.
  joined(own, full): |
    [i + j for i, j in zip(own, full[2:2 + len(own) // 2] + full[-len(own) // 2:])]
  is_explicit(auto, own): auto == "NOTSET" or auto == "VALID" and max(own) == 0
  # ONNX Runtime's pools refuse an empty image, and pads as large as the kernel.
  can_pool(x, pads, kernel): all(i < k for i, k in zip(pads, kernel * 2)) and min(shape(x)[2:]) > 0

rules:
  - id: fold-batch-norm-into-conv
    doc: At inference BatchNormalization scales and shifts each channel, as weights and bias do.
    match: |
      t = @conv<group=@group, ...attrs>(x, @w, @b?)
      y = BatchNormalization<epsilon=@epsilon, momentum=_>(t, @scale, @shift, @mean, @var)
    types: {w: floats}
    where: |
      has_trait(conv, "convolution") and is_moderate(b) and min(values(var)) + epsilon > 0
      let f = factors(scale, var, epsilon)
      can_normalize(w, f, shift)
      keeps_digits(largest_scaled(mean, f), w) and keeps_digits(largest_scaled(b, f), w)
      let view = view_of(conv, w, group)
    replace: |
      scaled = Reshape(Mul(Reshape(w, @view), Reshape(@f, @(per_output(view)))), @(shape(w)))
      y = @conv<group=@group, ...attrs>(x, scaled, Add(Mul(b | 0, @f), @(offsets(shift, mean, f))))
    tests:
      - given: |
          g (float[1,1,3] x) => (float[1,2,3] y)
          <float[2,1,1] w = {1, 2}, float[2] s = {4, 6}, float[2] m = {1, 2}, float[2] v = {3, 3}>
          { t = Conv(x, w)  y = BatchNormalization<epsilon=1.0>(t, s, s, m, v) }
        expect: |
          g (float[1,1,3] x) => (float[1,2,3] y) <float[2,1,1] w = {2, 6}, float[2] b = {2, 0}>
          { y = Conv(x, w, b) }
      - given: |
          g (float[1,2,3] x) => (float[1,4,3] y)
          <float[2,2,1] w = {1, 1, 1, 1}, float[4] s = {1, 2, 3, 4}, float[4] v = {1, 1, 1, 1}> {
            t = ConvTranspose<group=2>(x, w, v)
            y = BatchNormalization<epsilon=0.0>(t, s, s, v, v)
          }
        expect: |
          g (float[1,2,3] x) => (float[1,4,3] y)
          <float[2,2,1] w = {1, 2, 3, 4}, float[4] b = {1, 2, 3, 4}>
          { y = ConvTranspose<group=2>(x, w, b) }
      - given: |
          <ir_version: 7, opset_import: ["" : 13]>
          g (float[2,1,3] x) => (float[2,1,3] y) <float[1,1,1] w = {2}, float[1] s = {3}>
          { t = Conv(x, w)  y, m, v, sm, sv = BatchNormalization(t, s, s, s, s) }
        blocked_by: training mode
      - given: |
          g (float[1,1,3] x) => (float[1,1,3] y)
          <float[1,1,1] w = {2}, float[1] one = {1}, float[1] big = {-12582912}>
          { t = Conv(x, w)  y = BatchNormalization<epsilon=0.0>(t, one, big, big, one) }
        blocked_by: can_normalize
      - given: |
          g (float[1,1,3] x) => (float[1,1,3] y)
          <float[1,1,1] w = {2}, float[1] one = {1}, float[1] m = {9}, float[1] v = {1e-4}>
          { t = Conv(x, w)  y = BatchNormalization(t, one, one, m, v) }
        blocked_by: largest_scaled(mean, f)
      - given: |
          g (float[1,1,3] x) => (float[1,1,3] y)
          <float[1,1,1] w = {2}, float[1] b = {-9}, float[1] one = {1}, float[1] v = {1e-4}>
          { t = Conv(x, w, b)  y = BatchNormalization(t, one, one, v, v) }
        blocked_by: largest_scaled(b, f)

  - id: fold-batch-norm-into-gemm
    doc: The channels of a matrix are its columns, and each has its own weights and bias.
    match: |
      t = Gemm<beta=@beta, transB=@transposed, ...attrs>(x, @w, @c?) | MatMul(x, @w)
      y = BatchNormalization<epsilon=@epsilon, momentum=_>(t, @scale, @shift, @mean, @var)
    types: {w: floats}
    where: |
      rank(x) == 2 and rank(w) == 2 and min(values(var)) + epsilon > 0
      let f = factors(scale, var, epsilon)
      can_normalize(w, f, shift) and (not present(c) or magnitude(c) * abs(beta) < 1000)
      keeps_digits(largest_scaled(mean, f), w) and keeps_digits(largest_scaled(c, f) * beta, w)
    replace: |
      bias = Add(Mul(Mul(c | 0, @f), @beta | 1), @(offsets(shift, mean, f)))
      y = Gemm<transB=@transposed, ...attrs>(x, Mul(w, Reshape(@f, @(per_column(transposed)))), bias)
    tests:
      - given: |
          g (float[3,1] x) => (float[3,2] y)
          <float[2,1] w = {1, 2}, float[2] s = {4, 6}, float[2] v = {3, 3}> {
            t = Gemm<beta=2.0, transB=1>(x, w, s)
            y = BatchNormalization<epsilon=1.0>(t, s, s, v, v)
          }
        expect: |
          g (float[3,1] x) => (float[3,2] y) <float[2,1] w = {2, 6}, float[2] c = {14, 33}>
          { y = Gemm<transB=1>(x, w, c) }
      - given: |
          g (float[3,2,1] x) => (float[3,2,2] y) <float[1,2] w = {1, 2}, float[2] s = {4, 6}>
          { t = MatMul(x, w)  y = BatchNormalization(t, s, s, s, s) }
        blocked_by: rank(x) == 2
      - given: |
          g (float[3,1] x) => (float[3,1] y)
          <float[1,1] w = {2}, float c = {-9}, float[1] one = {1}, float[1] v = {1e-4}>
          { t = Gemm(x, w, c)  y = BatchNormalization(t, one, one, v, v) }
        blocked_by: keeps_digits

  - id: fold-scale-into-conv
    doc: Scaling an output channel is scaling its weights and its bias.
    match: y = @scale(@conv<group=@group, ...attrs>(x, @w, @b?), @k)
    types: {w: floats}
    where: |
      scale in [Mul, Div] and has_trait(conv, "convolution") and can_scale(w, k)
      is_moderate(b) and keeps_digits(magnitude(b) * gain(scale, k), w)
      let view = view_of(conv, w, group)
      let channels = view[0] * view[2]
      is_per_channel(k, channels, rank(w))
    replace: |
      scaled = @scale(Reshape(w, @view), Reshape(k, @([1] if size(k) == 1 else per_output(view))))
      bias = @scale(b | @([0] * channels), Reshape(k, [-1]))
      y = @conv<group=@group, ...attrs>(x, Reshape(scaled, @(shape(w))), bias)
    tests:
      - given: |
          g (float[1,1,2] x) => (float[1,2,2] y)
          <float[2,1,1] w = {1, 2}, float[2] b = {1, -1}, float[2,1] k = {3, 4}>
          { t = Conv(x, w, b)  y = Mul(k, t) }
        expect: |
          g (float[1,1,2] x) => (float[1,2,2] y) <float[2,1,1] w = {3, 8}, float[2] b = {3, -4}>
          { y = Conv(x, w, b) }
      - given: |
          g (float[1,1,2] x) => (float[1,2,2] y) <float[2,1,1] w = {1, 2}, float[2] k = {3, 4}>
          { t = Conv(x, w)  y = Mul(t, k) }
        blocked_by: is_per_channel
      - given: |
          g (float[1,1,2] x) => (float[1,1,2] y)
          <float[1,1,1] w = {1}, float[1] b = {-90}, float k = {0.001}>
          { t = Conv(x, w, b)  y = Div(t, k) }
        blocked_by: keeps_digits

  - id: fold-shift-into-conv
    doc: A constant added to each output channel is a bias.
    match: y = @shift(@conv<group=@group, ...attrs>(x, w, @b?), @k)
    types: {w: floats}
    where: |
      shift in [Add, Sub] and has_trait(conv, "convolution") and is_moderate(k) and is_moderate(b)
      keeps_digits(magnitude(b) + magnitude(k), w)
      let zeros = [0] * (shape(w)[0] if conv == Conv else group * shape(w)[1])
      is_per_channel(k, len(zeros), rank(w))
    when: producer(w) != DequantizeLinear
    replace: y = @conv<group=@group, ...attrs>(x, w, @shift(b | @zeros, Reshape(k, [-1])))
    tests:
      - given: |
          g (float[1,1,2] x) => (float[1,2,2] y) <float[2,1,1] w = {1, 2}, float k = {3}>
          { t = Conv(x, w)  y = Sub(t, k) }
        expect: y = Conv(x, w, [-3, -3])
      - given: |
          g (float[1,1,2] x) => (float[1,2,2] y) <float[2,1,1] w = {1, 2}, float[2] k = {3, 4}>
          { t = Conv(x, w)  y = Add(t, k) }
        blocked_by: is_per_channel
      - given: |
          g (float[1,1,2] x) => (float[1,1,2] y) <float[1,1,1] w = {2}, float[1] k = {12582912}>
          { t = Conv(x, w, k)  y = Sub(t, k) }
        blocked_by: is_moderate
      - given: |
          g (float[1,1,2] x, float[2,1,1] w) => (float[1,2,2] y) <float[2,1] k = {3, 4}>
          { t = Conv(x, w)  y = Add(k, t) }
        expect: y = Conv(x, w, [3, 4])
      - given: |
          g (float[1,1,2] x) => (float[1,1,2] y)
          <float[1,1,1] w = {1}, float[1] b = {-900}, float k = {0.001}>
          { t = Conv(x, w, b)  y = Add(t, k) }
        blocked_by: keeps_digits

  - id: fold-input-scale-into-conv
    doc: Scaling an input channel is scaling its weights, and the zeros of the padding stay zeros.
    match: y = @conv<group=@group, ...attrs>(@scale(x, @k), @w, b?)
    types: {w: floats}
    where: |
      scale in [Mul, Div] and has_trait(conv, "convolution") and can_scale(w, k) and is_per_input(k, x, w)
      let channels = [1] if size(k) == 1 else [group, 1, -1, 1] if conv == Conv else [group, -1, 1, 1]
    when: not ends_gelu(x, k)
    replace: |
      scaled = @scale(Reshape(w, @(by_group(w, group))), Reshape(k, @channels))
      y = @conv<group=@group, ...attrs>(x, Reshape(scaled, @(shape(w))), b)
    tests:
      - given: |
          g (float[1,4,2] x) => (float[1,2,3] y)
          <float[2,2,1] w = {1, 1, 2, 2}, float[4,1] k = {1, 2, 3, 4}>
          { t = Mul(k, x)  y = Conv<group=2, pads=[1,0]>(t, w) }
        expect: |
          g (float[1,4,2] x) => (float[1,2,3] y) <float[2,2,1] w = {1, 2, 6, 8}>
          { y = Conv<group=2, pads=[1,0]>(x, w) }
      - given: |
          g (float[1,2,2] x) => (float[1,2,2] y)
          <float[2,2,1] w = {4, 4, 4, 4}, float[2,1] k = {2, 4}>
          { t = Div(x, k)  y = ConvTranspose(t, w) }
        expect: |
          g (float[1,2,2] x) => (float[1,2,2] y) <float[2,2,1] w = {2, 2, 1, 1}>
          { y = ConvTranspose(x, w) }
      - given: |
          g (float[1,1,2] x) => (float[1,1,2] y) <float[1,2,1] w = {1, 2}, float[2,1] k = {3, 4}>
          { t = Mul(x, k)  y = Conv(t, w) }
        blocked_by: is_per_input
      - given: |
          g (float[1,1,2] x) => (float[1,1,2] y) <float[1,1,1] w = {3}, float o = {1}, float h = {0.5}>
          { e = Erf(x)  a = Add(e, o)  m = Mul(x, a)  t = Mul(m, h)  y = Conv(t, w) }
        blocked_by: ends_gelu

  # Last, so that the weights have taken in every factor that would magnify a rounding.
  - id: fold-input-shift-into-conv
    doc: Without padding, every window sees all of a constant that is added to an input channel.
    priority: -10
    match: y = Conv<group=@group, auto_pad=@auto, pads=@pads, ...attrs>(@shift(x, @k), @w, @b?)
    types: {w: wide_floats}
    where: |
      shift in [Add, Sub] and auto in ["NOTSET", "VALID"] and max(pads) == 0 and size(w) > 0
      is_per_input(k, x, w) and can_defer(k, w)
      keeps_digits(magnitude(k) * magnitude(w), w) and keeps_digits(magnitude(b), w)
    replace: |
      terms = Mul(Reshape(w, @(by_group(w, group))), Reshape(k, @([1] if size(k) == 1 else [group, 1, -1, 1])))
      y = Conv<group=@group, ...attrs>(x, w, @shift(b | 0, Reshape(ReduceSum<keepdims=0>(terms, [2, 3]), [-1])))
    tests:
      - given: |
          g (float[1,2,3] x) => (float[1,1,2] y)
          <float[1,2,2] w = {1, 2, 3, 4}, float[2,1] k = {1, 2}>
          { t = Sub(x, k)  y = Conv(t, w) }
        expect: y = Conv(x, w, [-17])
      - given: |
          g (float[1,1,3] x) => (float[1,1,3] y) <float[1,1,2] w = {1, 2}, float k = {1}>
          { t = Add(x, k)  y = Conv<pads=[1,0]>(t, w) }
        blocked_by: max(pads) == 0
      - given: |
          g (float[1,1,3] x) => (float[1,1,3] y) <float[1,1,1] w = {0.01}, float k = {20}>
          { t = Sub(x, k)  y = Conv(t, w) }
        blocked_by: can_defer
      - given: |
          g (float[1,1,3] x) => (float[1,1,3] y) <float[1,1,1] w = {900}, float k = {1}>
          { t = Sub(x, k)  y = Conv(t, w) }
        blocked_by: keeps_digits

  - id: fold-constant-after-batch-norm
    doc: BatchNormalization ends with a factor and a term for each channel, which can take in more.
    match: y = @op(BatchNormalization<epsilon=@epsilon, momentum=_>(x, @scale, @shift, mean, var), @k)
    types: {x: floats}
    where: |
      op in [Add, Sub, Mul, Div] and rank(x) > 1 and is_per_channel(k, size(scale), rank(x))
      let adds = op in [Add, Sub]
      dtype(scale) == dtype(x) and is_moderate(shift) and (is_moderate(k) if adds else can_scale(scale, k))
      let terms = [magnitude(shift), largest_scaled(mean, factors(scale, var, epsilon))]
      all(keeps_digits(term + magnitude(k) if adds else term * gain(op, k), x) for term in terms)
    replace: |
      scaled = @(Mul if adds else op)(scale, @([1] if adds else values(k)))
      y = BatchNormalization<epsilon=@epsilon>(x, scaled, @op(shift, Reshape(k, [-1])), mean, var)
    tests:
      - given: |
          g (float[N,2,3] x) => (float[N,2,3] y) <float[2] s = {1, 2}, float[2,1] k = {3, 4}>
          { n = BatchNormalization(x, s, s, s, s)  y = Mul(k, n) }
        expect: y = BatchNormalization(x, [3, 8], [3, 8], [1, 2], [1, 2])
      - given: |
          g (float[N,2] x) => (float[N,2] y) <float[2] s = {1, 2}, float k = {3}>
          { n = BatchNormalization(x, s, s, s, s)  y = Sub(n, k) }
        expect: y = BatchNormalization(x, [1, 2], [-2, -1], [1, 2], [1, 2])
      - given: |
          g (float[N,2,2] x) => (float[N,2,2] y) <float[2] s = {1, 2}>
          { n = BatchNormalization(x, s, s, s, s)  y = Mul(n, s) }
        blocked_by: is_per_channel
      - given: |
          g (float[N,1] x) => (float[N,1] y) <float[1] s = {1}, float[1] m = {90}, float k = {1000}>
          { n = BatchNormalization(x, s, s, m, s)  y = Mul(n, k) }
        blocked_by: keeps_digits

  - id: fold-constant-before-batch-norm
    doc: A term moves the mean, and k * x - mean is k * (x - mean / k).
    match: y = BatchNormalization<epsilon=@epsilon, momentum=_>(@op(x, @k), @scale, shift, @mean, @var)
    types: {x: wide_floats}
    where: |
      op in [Add, Sub, Mul, Div] and rank(x) > 1 and is_per_channel(k, shape(x)[1], rank(x))
      is_moderate(k) and is_moderate(scale) and is_moderate(mean)
      dtype(scale) == dtype(x) and dtype(mean) == dtype(x) and min(values(var)) + epsilon > 0
      let adds = op in [Add, Sub]
      let f = factors(scale, var, epsilon)
      keeps_digits(largest_scaled(mean, f), x)
      not adds or (can_defer(k, x) and keeps_digits(largest_scaled(k, f), x))
      adds or all(abs(v) >= 1e-6 for v in values(k))
    replace: |
      scaled = @(Mul if adds else op)(scale, @([1] if adds else values(k)))
      y = BatchNormalization<epsilon=@epsilon>(x, scaled, shift, @(inverse_op(op))(mean, Reshape(k, [-1])), var)
    tests:
      - given: |
          g (float[N,2,3] x) => (float[N,2,3] y) <float[2] s = {1, 2}, float[2,1] k = {2, -4}>
          { t = Mul(x, k)  y = BatchNormalization(t, s, s, s, s) }
        expect: y = BatchNormalization(x, [2, -8], [1, 2], [0.5, -0.5], [1, 2])
      - given: |
          g (float[N,2] x) => (float[N,2] y) <float[2] s = {1, 2}, float k = {3}>
          { t = Add(x, k)  y = BatchNormalization(t, s, s, s, s) }
        expect: y = BatchNormalization(x, [1, 2], [1, 2], [-2, -1], [1, 2])
      - given: |
          g (float[N,2] x) => (float[N,2] y) <float[2] s = {1, 2}, float[2] k = {1, 0}>
          { t = Mul(x, k)  y = BatchNormalization(t, s, s, s, s) }
        blocked_by: abs(v)
      - given: |
          g (float[N,2] x) => (float[N,2] y) <float[2] s = {1, 2}, float k = {900}>
          { t = Sub(x, k)  y = BatchNormalization(t, s, s, s, s) }
        blocked_by: can_defer

  - id: fold-scale-into-gemm
    doc: Scaling a column of the result is scaling its weights and its bias.
    match: |
      t = Gemm<beta=@beta, transB=@transposed, ...attrs>(x, @w, @c?)
      y = @scale(t, @k)
    types: {w: floats}
    where: |
      scale in [Mul, Div] and is_per_column(k, t) and can_scale(w, k)
      is_moderate(c) and keeps_digits(magnitude(c) * beta * gain(scale, k), w)
    replace: |
      scaled = @scale(w, Reshape(k, @(per_column(transposed))))
      y = Gemm<beta=@beta, transB=@transposed, ...attrs>(x, scaled, @scale(c | 0, k))
    tests:
      - given: |
          g (float[3,1] x) => (float[3,2] y) <float[2,1] w = {2, 8}, float[2] k = {2, 4}>
          { t = Gemm<alpha=3.0, transB=1>(x, w, k)  y = Div(t, k) }
        expect: |
          g (float[3,1] x) => (float[3,2] y) <float[2,1] w = {1, 2}, float[2] c = {1, 1}>
          { y = Gemm<alpha=3.0, transB=1>(x, w, c) }
      - given: |
          g (float[2,1] x) => (float[2,2] y) <float[2,1] w = {2, 8}>
          { t = Gemm<transB=1>(x, w)  y = Mul(t, w) }
        blocked_by: is_per_column
      - given: |
          g (float[2,1] x) => (float[2,1] y) <float[1,1] w = {1}, float c = {-90}, float k = {1000}>
          { t = Gemm(x, w, c)  y = Mul(t, k) }
        blocked_by: keeps_digits

  - id: fold-shift-into-gemm
    doc: A constant added to the result joins the bias, if it does not enlarge the result.
    match: |
      t = Gemm<beta=@beta, ...attrs>(x, w, @c)
      y = @shift(t, @k)
    types: {w: floats}
    where: |
      shift in [Add, Sub] and broadcasts_to(shape(k), shape(t))
      keeps_digits(magnitude(c) * abs(beta) + magnitude(k), w)
    replace: y = Gemm<...attrs>(x, w, @shift(Mul(c, @beta), k))
    tests:
      - given: |
          g (float[3,1] x, float[1,2] w) => (float[3,2] y) <float[2] k = {1, 2}>
          { t = Gemm<beta=2.0>(x, w, k)  y = Add(t, k) }
        expect: y = Gemm(x, w, [3, 6])
      - given: |
          g (float[3,1] x, float[1,1] w) => (float[3,2] y) <float c = {1}, float[2] k = {1, 2}>
          { t = Gemm(x, w, c)  y = Add(t, k) }
        blocked_by: broadcasts_to
      - given: |
          g (float[3,1] x, float[1,2] w) => (float[3,2] y) <float k = {12582912}>
          { t = Gemm(x, w, k)  y = Sub(t, k) }
        blocked_by: keeps_digits

  - id: fold-scale-into-matmul
    doc: Scaling a column of the product is scaling that column of the weights.
    match: |
      t = MatMul(x, @w)
      y = @scale(t, @k)
    types: {w: floats}
    where: scale in [Mul, Div] and rank(w) == 2 and is_per_column(k, t) and can_scale(w, k)
    replace: y = MatMul(x, @scale(w, Reshape(k, [-1])))
    tests:
      - given: |
          g (float[N,3,1] x) => (float[N,3,2] y) <float[1,2] w = {1, 2}, float k = {3}>
          { t = MatMul(x, w)  y = Mul(t, k) }
        expect: |
          g (float[N,3,1] x) => (float[N,3,2] y) <float[1,2] w = {3, 6}> { y = MatMul(x, w) }
      - given: |
          g (float[2,1] x) => (float[2,2] y) <float[1,2] w = {1, 2}, float[2,1] k = {3, 4}>
          { t = MatMul(x, w)  y = Mul(t, k) }
        blocked_by: is_per_column
      - given: |
          g (float[2,1] x) => (float[2,1] y) <float[1,1] w = {1e30}, float k = {1e10}>
          { t = MatMul(x, w)  y = Mul(t, k) }
        blocked_by: overflow

  - id: fold-scale-into-biased-matmul
    doc: A factor distributes over the product and the bias.
    match: |
      t = MatMul(x, @w)
      y = @scale(Add(t, @b), @k)
    types: {w: floats}
    where: |
      scale in [Mul, Div] and rank(w) == 2 and is_per_column(k, t) and can_scale(w, k)
      is_moderate(b) and keeps_digits(magnitude(b) * gain(scale, k), w)
    replace: y = Add(MatMul(x, @scale(w, Reshape(k, [-1]))), @scale(b, Reshape(k, [-1])))
    tests:
      - given: |
          g (float[N,3,1] x) => (float[N,3,2] y) <float[1,2] w = {1, 2}, float[2] k = {3, 4}>
          { t = MatMul(x, w)  u = Add(k, t)  y = Mul(u, k) }
        expect: |
          g (float[N,3,1] x) => (float[N,3,2] y) <float[1,2] w = {3, 8}, float[2] b = {9, 16}>
          { t = MatMul(x, w)  y = Add(t, b) }
      - given: |
          g (float[2,1] x) => (float[2,2] y) <float[1,2] w = {1, 2}, float[2,1] k = {3, 4}>
          { t = MatMul(x, w)  u = Add(t, k)  y = Mul(u, k) }
        blocked_by: is_per_column
      - given: |
          g (float[2,1] x) => (float[2,1] y) <float[1,1] w = {1}, float b = {-90}, float k = {1000}>
          { t = MatMul(x, w)  u = Add(t, b)  y = Mul(u, k) }
        blocked_by: keeps_digits

  - id: fold-shift-into-biased-matmul
    doc: Two constants that are added to a product are one bias.
    match: |
      t = MatMul(_, _)
      y = @shift(Add(t, @b), @k)
    types: {t: floats}
    shared: [t]
    where: |
      shift in [Add, Sub] and keeps_digits(magnitude(b) + magnitude(k), t)
      broadcasts_to(shape(b), shape(k)) or broadcasts_to(shape(k), shape(b))
    replace: y = Add(t, @shift(b, k))
    tests:
      - given: |
          g (float[N,3,2] x, float[2,2] w) => (float[N,3,2] y) <float[2] b = {1, 2}, float k = {3}>
          { t = MatMul(x, w)  u = Add(t, b)  y = Sub(u, k) }
        expect: y = Add(MatMul(x, w), [-2, -1])
      - given: |
          g (float[N,3,2] x, float[2,2] w) => (float[N,3,2] y) <float k = {12582912}>
          { t = MatMul(x, w)  u = Add(t, k)  y = Sub(u, k) }
        blocked_by: keeps_digits

  # Runtimes fuse a normalisation that ends with a factor for each channel, and a Gelu that ends
  # with half a product, so those stay.
  - id: fold-input-scale-into-matmul
    doc: A number that scales one side of a product can scale the weights instead.
    match: y = @op<...attrs>(@scale(x, @k), @w, c?)
    types: {w: floats}
    where: op in [MatMul, Gemm] and scale in [Mul, Div] and acts_as_scalar(k, x) and can_scale(w, k)
    when: producer(x) != Mul
    replace: y = @op<...attrs>(x, @scale(w, Reshape(k, [1])), c?)
    tests:
      - given: |
          g (float[N,2] x) => (float[N] y) <float[2] w = {1, 2}, float k = {3}>
          { t = Mul(x, k)  y = MatMul(t, w) }
        expect: y = MatMul(x, [3, 6])
      - given: |
          g (float[N,2] x) => (float[N] y) <float[2] w = {1, 2}> { t = Mul(x, w)  y = MatMul(t, w) }
        blocked_by: acts_as_scalar

  - id: remove-zero-bias
    doc: An absent bias is zero, though adding one may turn -0 into 0.
    kind: eliminate
    priority: 100
    match: y = @op<...attrs>(x, w, 0)
    where: has_trait(op, "convolution")
    replace: y = @op<...attrs>(x, w)
    tests:
      - given: |
          g (float[1,1,2] x, float[2,1,1] w) => (float[1,2,2] y) <float[2] b = {0, 0}>
          { y = Conv(x, w, b) }
        expect: y = Conv(x, w)
      - given: |
          g (bool[2] x, float[2] w) => (float[2] y) <float b = {0}> { y = Where(x, w, b) }
        blocked_by: has_trait

  - id: remove-zero-gemm-bias
    doc: From opset 11 Gemm's bias may be absent, and is then zero.
    kind: eliminate
    opset: {min: 11}
    priority: 100
    match: y = Gemm<beta=@beta, ...attrs>(a, b, 0)
    where: beta * 0 == 0
    replace: y = Gemm<...attrs>(a, b)
    tests:
      - given: |
          g (float[3,1] a, float[1,2] b) => (float[3,2] y) <float[2] c = {0, 0}>
          { y = Gemm<alpha=2.0, beta=3.0>(a, b, c) }
        expect: y = Gemm<alpha=2.0>(a, b)
      - given: |
          <ir_version: 5, opset_import: ["" : 10]>
          g (float[3,1] a, float[1,2] b) => (float[3,2] y) <float c = {0}> { y = Gemm(a, b, c) }
        blocked_by: opset

  - id: fuse-matmul-add
    doc: Gemm multiplies two matrices and adds whatever broadcasts to their product.
    match: |
      t = MatMul(a, b) | Gemm<beta=_, ...attrs>(a, b)
      y = Add(t, c) | Sum(t, c)
    types: {a: floats}
    shapes: {a: [_, _], b: [_, _]}
    where: broadcasts_to(shape(c), shape(t)) and is_moderate(c)
    when: |
      DequantizeLinear not in [producer(a), producer(b), producer(c)]
      dtype(a) != float16 or "_portable" not in targets  # tract refuses a bias of float16.
    replace: y = Gemm<...attrs>(a, b, c)
    tests:
      - given: |
          g (float[N,1] a, float[2] c) => (float[N,2] y) <float[1,2] b = {1, 2}>
          { t = MatMul(a, b)  y = Add(c, t) }
        expect: y = Gemm(a, b, c)
      - given: |
          g (float[N,1] a, float[3,2] c) => (float[3,2] y) <float[1,2] b = {1, 2}>
          { t = MatMul(a, b)  y = Add(t, c) }
        blocked_by: broadcasts_to
      - given: |
          g (float[N,2] a, float[2,2] b) => (float[N,2] y) <float c = {12582912}>
          { t = MatMul(a, b)  y = Add(t, c) }
        blocked_by: is_moderate

  # Projections that get a bias or are split into heads stay apart, for the fusions of attention.
  - id: pack-matmuls
    doc: Products of one tensor with several matrices are the parts of its product with them all.
    optimizes: [compute]
    priority: -10
    match: y = MatMul(x, w)
    siblings:
      common: [x]
      where: const(w) and rank(w) == 2 and size(w) > 0
    where: |
      rank(x) > 0
      let sizes = [shape(each)[1] for each in w]
    when: |
      len(sizes) > 2 and producer(x) != DequantizeLinear
      all(producer(r) not in [Add, Reshape] for each in y for r in readers(each))
    replace: y... = Split<axis=@(rank(x) - 1)>(MatMul(x, Concat<axis=1>(w...)), @sizes)
    tests:
      - given: |
          g (float[N,1] x) => (float[N,1] a, float[N,2] b, float[N,1] c)
          <float[1,1] u = {1}, float[1,2] v = {2, 3}, float[1,1] w = {4}>
          { a = MatMul(x, u)  b = MatMul(x, v)  c = MatMul(x, w) }
        expect: a, b, c = Split<axis=1>(MatMul(x, _), [1, 2, 1])
      - given: |
          g (float[N,1] x) => (float[N,1] a, float[N,2] b)
          <float[1,1] u = {1}, float[1,2] v = {2, 3}>
          { a = MatMul(x, u)  b = MatMul(x, v) }
        blocked_by: len(sizes) > 2

  - id: unflatten-gemm
    doc: MatMul takes leading axes as they are, so they need not be flattened and restored.
    kind: eliminate
    optimizes: [compute]
    priority: 50
    match: |
      rows = Reshape<allowzero=_>(x, _) | Flatten<axis=_>(x)
      t = Gemm(rows, @w, c) | Gemm<transB=1>(rows, @transposed, c) | Add(MatMul(rows, @w), c)
      y = Reshape<allowzero=_>(t, _)
    types: {x: floats}
    shared: [rows]
    where: |
      rank(x) > 2 and multiplies_to(x, w, transposed, y)
      broadcasts_to(shape(c), [1, shape(y)[-1]]) and is_moderate(c)
    replace: y = Add(MatMul(x, w | Transpose(@transposed)), c)
    tests:
      - given: |
          g (float[2,3,1] x, float[2] c) => (float[2,3,2] y)
          <float[1,2] w = {1, 2}, int64[2] flat = {-1, 1}, int64[3] back = {2, 3, 2}>
          { r = Reshape(x, flat)  t = Gemm(r, w, c)  y = Reshape(t, back) }
        expect: y = Add(MatMul(x, w), c)
      - given: |
          g (float[2,3,1] x, float[2] c) => (float[3,2,2] y)
          <float[1,2] w = {1, 2}, int64[2] flat = {-1, 1}, int64[3] back = {3, 2, 2}>
          { r = Reshape(x, flat)  t = Gemm(r, w, c)  y = Reshape(t, back) }
        blocked_by: multiplies_to

  - id: unflatten-matmul
    doc: Each row is multiplied alone, so the arrangement of the leading axes does not matter.
    kind: eliminate
    optimizes: [compute]
    priority: 50
    match: |
      rows = Reshape<allowzero=_>(x, _) | Flatten<axis=_>(x)
      t = MatMul(rows, @w) | Gemm<beta=_>(rows, @w) | Gemm<beta=_, transB=1>(rows, @transposed)
      y = Reshape<allowzero=_>(t, _)
    shared: [rows]
    where: multiplies_to(x, w, transposed, y)
    replace: y = MatMul(x, w | Transpose(@transposed))
    tests:
      - given: |
          g (float[2,3,1] x) => (float[2,3,2] y) <float[1,2] w = {1, 2}, int64[3] back = {2, 3, 2}>
          { r = Flatten<axis=2>(x)  t = MatMul(r, w)  y = Reshape(t, back) }
        expect: y = MatMul(x, w)
      - given: |
          g (float[2,3,1] x) => (float[3,2,2] y) <float[1,2] w = {1, 2}, int64[3] back = {3, 2, 2}>
          { r = Flatten<axis=2>(x)  t = MatMul(r, w)  y = Reshape(t, back) }
        blocked_by: multiplies_to

  - id: skip-reshapes-around-matmul
    doc: MatMul adds leading axes of size 1 itself, and the last Reshape takes any that are left.
    kind: eliminate
    optimizes: [compute]
    match: |
      left = reshaped(a)
      right = reshaped(b)
      y = Reshape<..._>(MatMul(left, right) | MatMul(left, other) | MatMul(other, right), _)
    where: |
      not present(a) or (rank(a) > 0 and adds_leading_axes(a, left))
      not present(b) or (rank(b) > 1 and adds_leading_axes(b, right))
        or (rank(b) == 1 and shape(right) == shape(b) + [1] and can_meet_vector(default(a, other)))
      let target = reshape_target([], shape(y))
      count(target, -1) <= 1
    replace: y = Reshape(MatMul(a | other?, b | other?), @target)
    tests:
      - given: |
          g (float[4] a, float[2,4,5] b) => (float[2,5] y)
          <int64[2] s = {1, 4}, int64[2] d = {2, 5}>
          { r = Reshape(a, s)  m = MatMul(r, b)  y = Reshape(m, d) }
        expect: y = Reshape(MatMul(a, b), [2, 5])
      - given: |
          g (float[2,3,4] a, float[4] b) => (float[6] y) <int64[2] s = {4, 1}, int64[1] d = {6}>
          { r = Reshape(b, s)  m = MatMul(a, r)  y = Reshape(m, d) }
        expect: y = Reshape(MatMul(a, b), [6])
      - given: |
          g (float[4,2] a, float[4,3] b) => (float[6] y) <int64[2] s = {2, 4}, int64[1] d = {6}>
          { r = Reshape(a, s)  m = MatMul(r, b)  y = Reshape(m, d) }
        blocked_by: adds_leading_axes
      - given: |
          g (float[4,3] x, float[4] b) => (float[3] y)
          <float k = {2}, int64[2] s = {4, 1}, int64[1] d = {3}> {
            t = Transpose(x)  a = Mul(t, k)  r = Reshape(b, s)  m = MatMul(a, r)  y = Reshape(m, d)
          }
        blocked_by: can_meet_vector

  # ONNX Runtime hangs on a padded Conv without input channels.
  - id: fold-pad-into-conv
    doc: Conv's own pads are zeros around the spatial axes too.
    match: |
      t = Pad(x, @p, 0 | "", @axes?)
      y = Conv<auto_pad=@auto, pads=@own, ...attrs>(t, w, b?)
    shared: [t]
    where: |
      let full = full_pads(p, axes, rank(w))
      is_spatial(full) and is_explicit(auto, own) and size(w) > 0 and not known(size(x) == 0)
    replace: y = Conv<pads=@(joined(own, full)), ...attrs>(x, w, b)
    tests:
      - given: |
          g (float[1,1,3] x, float[1,1,2] w) => (float[1,1,6] y)
          <int64[2] p = {1, 2}, int64[1] axes = {-1}>
          { t = Pad(x, p, "", axes)  y = Conv<pads=[1,0]>(t, w) }
        expect: y = Conv<pads=[2,2]>(x, w)
      - given: |
          g (float[1,1,3] x, float[1,1,2] w) => (float[1,1,2] y) <int64[6] p = {0, 0, -1, 0, 0, 0}>
          { t = Pad(x, p)  y = Conv<pads=[1,0]>(t, w) }
        blocked_by: is_spatial

  - id: fold-pad-into-integer-conv
    doc: ConvInteger's own pads stand for its zero point, which is 0 where it has none.
    numerics: exact
    match: |
      t = Pad(x, @p, 0 | "", @axes?)
      y = ConvInteger<auto_pad=@auto, pads=@own, ...attrs>(t, w, 0 | "", zero?)
    where: |
      let full = full_pads(p, axes, rank(w))
      is_spatial(full) and is_explicit(auto, own) and size(w) > 0 and not known(size(x) == 0)
    replace: y = ConvInteger<pads=@(joined(own, full)), ...attrs>(x, w, "", zero)
    tests:
      - given: |
          g (uint8[1,1,3] x, uint8[1,1,2] w) => (int32[1,1,5] y) <int64[6] p = {0, 0, 1, 0, 0, 2}>
          { t = Pad(x, p)  y = ConvInteger(t, w) }
        expect: y = ConvInteger<pads=[1,2]>(x, w)
      - given: |
          g (uint8[1,1,3] x, uint8[1,1,2] w) => (int32[1,1,5] y)
          <int64[6] p = {0, 0, 1, 0, 0, 2}, uint8 z = {7}>
          { t = Pad(x, p)  y = ConvInteger(t, w, z) }
        blocked_by: "0"

  # From opset 19 ONNX Runtime's AveragePool miscounts pads that differ from one another.
  - id: fold-pad-into-average-pool
    doc: Pads that are counted in the average are zeros like any others.
    match: |
      t = Pad(x, @p, 0 | "", @axes?)
      y = AveragePool<auto_pad=@auto, pads=@own, kernel_shape=@kernel, strides=@strides,
                      count_include_pad=@counted>(t)
    where: |
      let full = full_pads(p, axes, rank(x))
      let pads = joined(own, full)
      is_spatial(full) and is_explicit(auto, own) and (max(own) == 0 or counted == 1)
      all(d + i + j >= k for d, i, j, k in zip(shape(x)[2:], pads, pads[len(kernel):], kernel))
      can_pool(x, pads, kernel) and (opset < 19 or min(pads) == max(pads) and min(own) == max(own))
    replace: y = AveragePool<pads=@pads, kernel_shape=@kernel, strides=@strides, count_include_pad=1>(x)
    tests:
      - given: |
          g (float[1,1,3] x) => (float[1,1,4] y) <int64[6] p = {0, 0, 1, 0, 0, 1}>
          { t = Pad(x, p)  y = AveragePool<kernel_shape=[2]>(t) }
        expect: y = AveragePool<kernel_shape=[2], pads=[1,1], count_include_pad=1>(x)
      - given: |
          g (float[1,1,3] x) => (float[1,1,4] y) <int64[6] p = {0, 0, 1, 0, 0, 0}>
          { t = Pad(x, p)  y = AveragePool<kernel_shape=[2], pads=[0,1]>(t) }
        blocked_by: counted == 1

  - id: fold-pad-into-max-pool
    doc: Padding that never wins the maximum is MaxPool's own; that is -inf, or 0 after a Relu.
    match: |
      x = Relu(signed) | _
      t = Pad(x, @p, @value?, @axes?)
      y = MaxPool<auto_pad=@auto, pads=@own, kernel_shape=@kernel, strides=@strides>(t)
    types: {x: floats}
    shared: [x]
    where: |
      default(value, 0) <= 0 and (present(signed) or not finite(value))
      let full = full_pads(p, axes, rank(x))
      let pads = joined(own, full)
      is_spatial(full) and is_explicit(auto, own) and can_pool(x, pads, kernel)
    replace: y = MaxPool<pads=@pads, kernel_shape=@kernel, strides=@strides>(x)
    tests:
      - given: |
          g (float[1,1,3] x) => (float[1,1,4] y) <int64[6] p = {0, 0, 1, 0, 0, 1}>
          { r = Relu(x)  t = Pad(r, p)  y = MaxPool<kernel_shape=[2]>(t) }
        expect: y = MaxPool<kernel_shape=[2], pads=[1,1]>(Relu(x))
      - given: |
          g (float[1,1,3] x) => (float[1,1,4] y) <int64[6] p = {0, 0, 1, 0, 0, 1}>
          { t = Pad(x, p)  y = MaxPool<kernel_shape=[2]>(t) }
        blocked_by: default(value, 0)
