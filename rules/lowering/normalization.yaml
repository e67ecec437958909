# Normalisations and Softmax, in terms of reductions. Narrow floats come here through `compute-in-float`.
version: 1
import: [prelude, parts.yaml]
defaults: {fallback: true, stage: lower, kind: separate, numerics: close}

define:
  axes_from(axis, x): "[-1] if axis == -1 else range(axis_of(axis, x) - rank(x), 0)"
  # The shape in which a vector lines up with the channels of x.
  along_channels(x): "[-1] + [1] * (rank(x) - 2)"

rules:
  - id: write-out-layer-norm
    doc: The centred values are divided by their root mean square, then scaled and shifted.
    match: y = LayerNormalization<axis=@axis, epsilon=@epsilon>(x, scale, bias?)
    types: {x: wide_floats}
    where: |
      epsilon > 0
      let axes = axes_from(axis, x)
    replace: |
      d = centred(x, @axes)
      y = Add?(Mul(over_rms(d, @axes, @epsilon), scale), bias)
    tests:
      - given: g (float[N,4] x, float[4] s, float[4] b) => (float[N,4] y) { y = LayerNormalization<epsilon=0.5>(x, s, b) }
        expect: |
          d = Sub(x, ReduceMean(x, [-1]))
          y = Add(Mul(Div(d, Sqrt(Add(ReduceMean(Mul(d, d), [-1]), 0.5))), s), b)
      - given: g (float16[N,4] x, float16[4] s) => (float16[N,4] y) { y = LayerNormalization(x, s) }
        blocked_by: types

  - id: write-out-rms-norm
    doc: The values are divided by their root mean square, then scaled.
    match: y = RMSNormalization<axis=@axis, epsilon=@epsilon>(x, scale)
    types: {x: wide_floats}
    where: |
      epsilon > 0 and dtype(scale) == dtype(x)
      let axes = axes_from(axis, x)
    replace: y = Mul(over_rms(x, @axes, @epsilon), scale)
    tests:
      - given: g (float[N,4] x, float[4] s) => (float[N,4] y) { y = RMSNormalization<epsilon=0.5>(x, s) }
        expect: y = Mul(Div(x, Sqrt(Add(ReduceMean(Mul(x, x), [-1]), 0.5))), s)

  - id: write-out-instance-norm
    doc: It is a layer normalisation of each channel, with one scale and bias for the channel.
    match: y = InstanceNormalization<epsilon=@epsilon>(x, scale, bias)
    types: {x: wide_floats}
    where: |
      epsilon > 0 and rank(x) > 2
      let axes = range(2, rank(x))
    replace: |
      d = centred(x, @axes)
      y = Add(Mul(over_rms(d, @axes, @epsilon), Reshape(scale, @(along_channels(x)))),
        Reshape(bias, @(along_channels(x))))
    tests:
      - given: g (float[N,2,5] x, float[2] s, float[2] b) => (float[N,2,5] y) { y = InstanceNormalization<epsilon=0.5>(x, s, b) }
        expect: |
          d = Sub(x, ReduceMean(x, [2]))
          y = Add(Mul(Div(d, Sqrt(Add(ReduceMean(Mul(d, d), [2]), 0.5))), Reshape(s, [-1, 1])), Reshape(b, [-1, 1]))

  - id: normalize-groups-as-instances
    doc: With each group as one channel, InstanceNormalization finds the same means and variances.
    opset: {min: 21}
    match: y = GroupNormalization<epsilon=@epsilon, num_groups=@n>(x, scale, bias)
    types: {x: [float]}
    where: epsilon > 0 and rank(x) > 1
    replace: |
      plain = InstanceNormalization<epsilon=@epsilon>(Reshape(x, @([0, n, -1])), @([1.0] * n), @([0.0] * n))
      y = Add(Mul(Reshape(plain, Shape(x)), Reshape(scale, @(along_channels(x)))), Reshape(bias, @(along_channels(x))))
    tests:
      - given: g (float[N,4,5] x, float[4] s, float[4] b) => (float[N,4,5] y) { y = GroupNormalization<num_groups=2>(x, s, b) }
        expect: |
          plain = InstanceNormalization(Reshape(x, [0, 2, -1]), [1, 1], [0, 0])
          y = Add(Mul(Reshape(plain, Shape(x)), Reshape(s, [-1, 1])), Reshape(b, [-1, 1]))

  - id: write-out-batch-norm
    doc: With fixed statistics it shifts, scales and shifts each channel.
    match: y = BatchNormalization<epsilon=@epsilon, momentum=_>(x, scale, bias, mean, variance)
    types: {x: wide_floats}
    where: |
      rank(x) > 1 and dtype(scale) == dtype(x) and dtype(mean) == dtype(x)
      let column = along_channels(x)
    replace: |
      gain = Reshape(Div(scale, Sqrt(Add(variance, @epsilon))), @column)
      y = Add(Mul(Sub(x, Reshape(mean, @column)), gain), Reshape(bias, @column))
    tests:
      - given: |
          g (float[N,2,3] x) => (float[N,2,3] y) <float[2] s = {2,4}, float[2] b = {1,1}, float[2] m = {3,3}, float[2] v = {0.5,3.5}> {
            y = BatchNormalization<epsilon=0.5>(x, s, b, m, v)
          }
        expect: y = Add(Mul(Sub(x, 3), 2), 1)

  - id: move-softmax-axis-last
    doc: The rows are the same whichever axis they lie along.
    opset: {min: 13}
    match: y = @op<axis=@axis>(x)
    where: has_trait(op, "softmax") and not is_last(axis, x)
    replace: y = Transpose<perm=@(from_back(axis, rank(x)))>(@op<axis=-1>(Transpose<perm=@(to_back(axis, rank(x)))>(x)))
    tests:
      - given: g (float[N,3,4] x) => (float[N,3,4] y) { y = Softmax<axis=0>(x) }
        expect: y = Transpose<perm=[2,0,1]>(Softmax<axis=-1>(Transpose<perm=[1,2,0]>(x)))
      - given: g (float[N,3] x) => (float[N,3] y) { y = Softmax<axis=1>(x) }
        blocked_by: is_last

  - id: write-out-softmax
    doc: The largest entry is taken off first, which changes no ratio and keeps Exp from overflowing.
    priority: -10
    match: y = Softmax<axis=@axis>(x)
    types: {x: wide_floats}
    where: opset >= 13 or is_last(axis, x)
    replace: |
      e = Exp(Sub(x, ReduceMax(x, @([axis]))))
      y = Div(e, ReduceSum(e, @([axis])))
    tests:
      - given: g (float[N,3] x) => (float[N,3] y) { y = Softmax(x) }
        expect: |
          e = Exp(Sub(x, ReduceMax(x, [-1])))
          y = Div(e, ReduceSum(e, [-1]))

  - id: write-out-log-softmax
    doc: The logarithm of a ratio is a difference, which cannot underflow.
    priority: -10
    match: y = LogSoftmax<axis=@axis>(x)
    types: {x: wide_floats}
    where: opset >= 13 or is_last(axis, x)
    replace: |
      d = Sub(x, ReduceMax(x, @([axis])))
      y = Sub(d, Log(ReduceSum(Exp(d), @([axis]))))
    tests:
      - given: g (float[N,3] x) => (float[N,3] y) { y = LogSoftmax(x) }
        expect: |
          d = Sub(x, ReduceMax(x, [-1]))
          y = Sub(d, Log(ReduceSum(Exp(d), [-1])))
