# Signals as images of one row. ONNX Runtime keeps its fastest kernels for two spatial axes.
#
# The choices put an Unsqueeze before each node and a Squeeze after it. The other rules move the
# Squeeze down until it meets the next Unsqueeze.
version: 1
import: [prelude]
defaults: {optimizes: [compute], numerics: close}

targets:
  _tuning:
    doc: The rules that clean up after choices. --tune and --tuning choose it.

define:
  # The pads of a signal as those of its image. With an auto_pad a node may have none.
  row_pads(pads, auto): '[0, pads[0], 0, pads[1]] if auto == "NOTSET" else absent'
  is_number(v): not present(v) or (rank(v) < 3 and size(v) == 1)

patterns:
  as_image(x): Unsqueeze(x, [2])
  as_signal(x): Squeeze(x, [2])

rules:
  - id: convolve-signal-as-image
    doc: A signal is an image of one row, and its kernel has one row too.
    choice: true
    match: y = Conv<auto_pad=@auto, pads=@p, strides=@s, dilations=@d, group=@g, kernel_shape=_>(x, @w, b?)
    types: {x: [float]}
    shapes: {x: [_, _, _], w: [M, _, _]}
    # Those kernels compute a block of 8 or 16 channels, however few are asked for.
    when: M > 1
    replace: |
      y = as_signal(Conv<auto_pad=@auto, pads=@(row_pads(p, auto)), strides=@([1] + s),
                         dilations=@([1] + d), group=@g>(as_image(x), as_image(@w), b))
    tests:
      - given: |
          g (float[N,1,L] x) => (float[N,2,?] y) <float[2,1,2] w = {1, 2, 3, 4}, float[2] b = {5, 6}>
          { y = Conv<pads=[1,2], strides=[2], dilations=[3]>(x, w, b) }
        expect: y = as_signal(Conv<pads=[0,1,0,2], strides=[1,2], dilations=[1,3]>(as_image(x), _, [5, 6]))
      - given: |
          g (float[1,2,5] x) => (float[1,2,5] y) <float[2,1,2] w = {1, 2, 3, 4}>
          { y = Conv<auto_pad="SAME_LOWER", group=2>(x, w) }
        expect: y = as_signal(Conv<auto_pad="SAME_LOWER", group=2>(as_image(x), _))
      - given: g (float[1,1,2,2] x) => (float[1,1,2,2] y) <float[1,1,1,1] w = {2}> { y = Conv(x, w) }
        blocked_by: shapes
      - given: g (float[1,1,2] x) => (float[1,1,2] y) <float[1,1,1] w = {2}> { y = Conv(x, w) }
        blocked_by: M > 1

  - id: pool-signal-as-image
    doc: A window on a signal is a window of one row on its image.
    choice: true
    match: y = @pool<kernel_shape=@k, pads=@p, strides=@s, count_include_pad=@counted>(x)
    types: {x: [float]}
    shapes: {x: [_, _, L]}
    where: pool in [MaxPool, AveragePool] and not known(L + sum(p) < k[0])
    replace: |
      y = as_signal(@pool<kernel_shape=@([1] + k), pads=@([0, p[0], 0, p[1]]), strides=@([1] + s),
                          count_include_pad=@counted>(as_image(x)))
    tests:
      - given: g (float[N,8,9] x) => (float[N,8,4] y) { y = MaxPool<kernel_shape=[3], strides=[2]>(x) }
        expect: y = as_signal(MaxPool<kernel_shape=[1,3], strides=[1,2]>(as_image(x)))
      - given: |
          g (float[1,16,L] x) => (float[1,16,?] y)
          { y = AveragePool<kernel_shape=[3], pads=[1,2], count_include_pad=1>(x) }
        expect: y = as_signal(AveragePool<kernel_shape=[1,3], pads=[0,1,0,2], count_include_pad=1>(as_image(x)))
      - given: g (float[1,1,4] x) => (float[1,1,3] y) { y = LpPool<kernel_shape=[2]>(x) }
        blocked_by: pool in

  - id: sink-squeeze-below-unary
    doc: An elementwise operator whose other operands are single numbers does not depend on the shape.
    target: _tuning
    match: |
      t = as_signal(x)
      y = @op<...attrs>(t, more...)
    types: {y: [float]}
    shapes: {x: [_, _, _, _]}
    shared: [t]
    where: has_trait(op, "elementwise") and op != Identity and all(is_number(v) for v in more)
    replace: y = as_signal(@op<...attrs>(x, more...))
    tests:
      - given: |
          g (float[N,2,1,L] x) => (float[N,2,L] y) <int64[1] a = {2}>
          { t = Squeeze(x, a)  y = LeakyRelu<alpha=0.5>(t) }
        expect: y = as_signal(LeakyRelu<alpha=0.5>(x))
      - given: |
          g (float[1,2,1,3] x) => (float[1,2,3] y) <int64[1] a = {2}>
          { t = Squeeze(x, a)  y = Softmax<axis=1>(t) }
        blocked_by: elementwise

  - id: sink-squeeze-below-binary
    doc: Two signals broadcast as their images do, and a single number fits either.
    target: _tuning
    match: |
      t = as_signal(x)
      y = @op(t, other)
    types: {y: [float]}
    shapes: {x: [_, _, _, _]}
    shared: [t]
    where: op in [Add, Sub, Mul, Div] and (rank(other) == 3 or is_number(other))
    replace: y = as_signal(@op(x, Unsqueeze?(other, @([2] if rank(other) == 3 else absent))))
    tests:
      - given: |
          g (float[N,2,1,L] x, float[N,1,L] m) => (float[N,2,L] y) <int64[1] a = {2}, float k = {3}>
          { t = Squeeze(x, a)  u = Mul(m, t)  y = Div(u, k) }
        expect: y = as_signal(Div(Mul(x, as_image(m)), 3))
      - given: |
          g (float[1,2,1,3] x, float[2,1] m) => (float[1,2,3] y) <int64[1] a = {2}>
          { t = Squeeze(x, a)  y = Sub(t, m) }
        blocked_by: rank(other)
