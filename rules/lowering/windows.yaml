# Convolutions, pools, Col2Im and the operators that trade channels for space.
version: 1
import: [prelude, parts.yaml]
defaults: {fallback: true, stage: lower, kind: separate}

define:
  # An attribute of a line as that of an image of height 1. Pads must not be written beside auto_pad.
  with_height(sizes, n): "[n] + sizes if present(sizes) else absent"
  image_pads(pads, mode): '[0, pads[0], 0, pads[1]] if mode == "NOTSET" else absent'
  # How far a window of each size reaches.
  reach(kernel, dilations): "[(k - 1) * d + 1 for k, d in zip(kernel, default(dilations, [1] * len(kernel)))]"
  # The padding in all that gives an axis of size n a window at each stride.
  same_padding(n, stride, span): max(span - (stride if n % stride == 0 else n % stride), 0) if stride > 1 else span - 1
  # Whether rounding up adds no window: the last one fits exactly, or the next would start in the padding.
  rounds_down(n, before, after, span, stride): |
    let room = n + before + after - span
    room % stride == 0 or (room // stride + 1) * stride >= n + before
  # Runtimes also pool an axis that is shorter than the window, each in its own way.
  has_room(x, pads, spans): |
    all(0 < n and span <= n + a + b for n, a, b, span in zip(shape(x)[2:], pads, pads[len(spans):], spans))

rules:
  - id: convolve-line-as-image
    doc: A line is an image of height 1.
    numerics: close
    match: y = Conv<strides=@s, dilations=@d, pads=@p, auto_pad=@mode, kernel_shape=_, group=@g>(x, w, b?)
    shapes: {x: [_, _, _]}
    replace: |
      t = Conv<strides=@([1] + s), dilations=@([1] + d), pads=@(image_pads(p, mode)), auto_pad=@mode, group=@g>(
        Unsqueeze(x, [2]), Unsqueeze(w, [2]), b?)
      y = Squeeze(t, [2])
    tests:
      - given: g (float[N,3,6] x, float[4,3,3] w) => (float[N,4,3] y) { y = Conv<pads=[1,0], strides=[2]>(x, w) }
        expect: y = Squeeze(Conv<pads=[0,1,0,0], strides=[1,2]>(Unsqueeze(x, [2]), Unsqueeze(w, [2])), [2])
      - given: g (float[N,3,6] x, float[4,3,3] w) => (float[N,4,6] y) { y = Conv<auto_pad="SAME_UPPER">(x, w) }
        expect: y = Squeeze(Conv<auto_pad="SAME_UPPER">(Unsqueeze(x, [2]), Unsqueeze(w, [2])), [2])

  - id: deconvolve-line-as-image
    doc: The same for ConvTranspose.
    numerics: close
    match: |
      y = ConvTranspose<strides=@s, dilations=@d, pads=@p, auto_pad=@mode, output_padding=@more, kernel_shape=_,
        group=@g>(x, w, b?)
    shapes: {x: [_, _, _]}
    replace: |
      t = ConvTranspose<strides=@([1] + s), dilations=@([1] + d), pads=@(image_pads(p, mode)), auto_pad=@mode,
                        output_padding=@(with_height(more, 0)), group=@g>(Unsqueeze(x, [2]), Unsqueeze(w, [2]), b?)
      y = Squeeze(t, [2])
    tests:
      - given: g (float[N,3,6] x, float[3,4,2] w) => (float[N,4,12] y) { y = ConvTranspose<strides=[2]>(x, w) }
        expect: y = Squeeze(ConvTranspose<strides=[1,2]>(Unsqueeze(x, [2]), Unsqueeze(w, [2])), [2])

  - id: pool-line-as-image
    doc: The same for a pool.
    numerics: close
    match: y = @op<kernel_shape=@k, strides=@s, dilations=@d, pads=@p, auto_pad=@mode, ...rest>(x)
    shapes: {x: [_, _, _]}
    where: op in [MaxPool, AveragePool, LpPool]
    replace: |
      t = @op<kernel_shape=@([1] + k), strides=@([1] + s), dilations=@(with_height(d, 1)), pads=@(image_pads(p, mode)),
        auto_pad=@mode, ...rest>(Unsqueeze(x, [2]))
      y = Squeeze(t, [2])
    tests:
      - given: g (float[N,3,6] x) => (float[N,3,3] y) { y = MaxPool<kernel_shape=[2], strides=[2]>(x) }
        expect: y = Squeeze(MaxPool<kernel_shape=[1,2], strides=[1,2]>(Unsqueeze(x, [2])), [2])

  - id: normalize-line-as-image
    doc: What treats all the positions of a channel alike does not mind more axes of size 1 among them.
    numerics: close
    match: y = @op<...attributes>(x, more...)
    where: |
      op in [BatchNormalization, InstanceNormalization, GlobalAveragePool, GlobalMaxPool, GlobalLpPool]
      rank(x) in [2, 3]
    replace: y = Squeeze(@op<...attributes>(Unsqueeze(x, @(range(2, 6 - rank(x)))), more...), @(range(2, 6 - rank(x))))
    tests:
      - given: g (float[N,3,6] x) => (float[N,3,1] y) { y = GlobalAveragePool(x) }
        expect: y = Squeeze(GlobalAveragePool(Unsqueeze(x, [2])), [2])

  - id: pool-globally-by-reduction
    doc: A global pool reduces all axes after the channels.
    numerics: close
    match: y = @op(x)
    where: op in [GlobalAveragePool, GlobalMaxPool] and rank(x) > 2
    replace: y = @(ReduceMean if op == GlobalAveragePool else ReduceMax)(x, @(range(2, rank(x))))
    tests:
      - given: g (float[N,3,6,6] x) => (float[N,3,1,1] y) { y = GlobalAveragePool(x) }
        expect: y = ReduceMean(x, [2, 3])

  - id: pool-norms-by-average
    doc: The p-norm is the root of the sum of powers, and a sum is an average with the padding, times its count.
    numerics: close
    match: y = LpPool<p=@p, kernel_shape=@k, strides=@s, dilations=@d, pads=@pads>(x)
    types: {x: [float]}
    where: p in [1, 2] and has_room(x, pads, reach(k, d))
    replace: |
      mean = AveragePool<kernel_shape=@k, strides=@s, dilations=@d, pads=@pads, count_include_pad=1>(
        Mul(x, @(Sign if p == 1 else Identity)(x)))
      y = @(Identity if p == 1 else Sqrt)(Mul(mean, @(product(k))))
    tests:
      - given: g (float[N,3,6] x) => (float[N,3,5] y) { y = LpPool<kernel_shape=[2]>(x) }
        expect: y = Sqrt(Mul(AveragePool<kernel_shape=[2], count_include_pad=1>(Mul(x, Identity(x))), 2))

  - id: pool-norms-by-reduction
    doc: A global pool reduces all axes after the channels.
    numerics: close
    match: y = GlobalLpPool<p=@p>(x)
    where: p in [1, 2] and rank(x) > 2
    replace: y = @(ReduceL1 if p == 1 else ReduceL2)(x, @(range(2, rank(x))))
    tests:
      - given: g (float[N,3,6] x) => (float[N,3,1] y) { y = GlobalLpPool<p=1>(x) }
        expect: y = ReduceL1(x, [2])

  - id: pool-dilated-by-slices
    doc: Each place in the window sees a strided Slice of the input, and the result is the largest of them.
    numerics: close
    priority: -10
    match: y = MaxPool<kernel_shape=@k, strides=@s, dilations=@d, pads=@p, auto_pad="NOTSET">(x)
    types: {x: floats}
    where: |
      max(d) > 1 and product(k) <= 32 and has_room(x, p, reach(k, d))
      let places = [[i // step % n * gap for n, step, gap in zip(k, strides_of(k), d)] for i in range(product(k))]
    replace: |
      wide = Pad(x, @([0, 0] + p[:len(k)] + [0, 0] + p[len(k):]), @(-infinity))
      y = Max([Slice(wide, @at, @([a + 1 - span if a + 1 < span else int64_max for a, span in zip(at, reach(k, d))]),
        @(range(2, rank(x))), @s) for at in places]...)
    tests:
      - given: g (float[N,3,6] x) => (float[N,3,4] y) { y = MaxPool<kernel_shape=[2], dilations=[2]>(x) }
        expect: |
          t1 = Pad(x, [0, 0, 0, 0, 0, 0], -inf)
          y = Max(Slice(t1, [0], [-2], [2], [1]), Slice(t1, [2], [9223372036854775807], [2], [1]))

  - id: spell-out-auto-pad
    doc: The padding is what gives a window at each stride; an odd unit goes to the end, or with SAME_LOWER to the front.
    numerics: close
    match: y = Conv<auto_pad=@mode, strides=@s, dilations=@d, kernel_shape=@k, group=@g>(x, w, b?)
    where: |
      mode != "NOTSET"
      let total = [0 if mode == "VALID" else same_padding(n, stride, span)
        for n, stride, span in zip(shape(x)[2:], s, reach(k, d))]
      let front = [(n + 1) // 2 if mode == "SAME_LOWER" else n // 2 for n in total]
    replace: |
      y = Conv<pads=@(front + [n - a for n, a in zip(total, front)]), strides=@s, dilations=@d, group=@g>(x, w, b?)
    tests:
      - given: g (float[N,3,6] x, float[4,3,3] w) => (float[N,4,3] y) { y = Conv<auto_pad="SAME_UPPER", strides=[2]>(x, w) }
        expect: y = Conv<pads=[0,1], strides=[2]>(x, w)

  - id: pad-before-conv
    doc: The padding of a convolution is a border of zeros.
    numerics: close
    match: y = Conv<pads=@p, auto_pad="NOTSET", ...rest>(x, w, b?)
    where: max(p) > 0
    replace: y = Conv<...rest>(Pad(x, @([0, 0] + p[:len(p) // 2] + [0, 0] + p[len(p) // 2:])), w, b?)
    tests:
      - given: g (float[N,3,6] x, float[4,3,3] w) => (float[N,4,5] y) { y = Conv<pads=[1,0]>(x, w) }
        expect: y = Conv(Pad(x, [0, 0, 1, 0, 0, 0]), w)

  - id: pool-without-ceil-mode
    doc: Rounding up may add a window that reaches past the end, as does padding of one less than a stride.
    numerics: close
    match: |
      y = @op<kernel_shape=@k, strides=@s, dilations=@d, pads=@p, count_include_pad=@counts, ceil_mode=1,
        auto_pad="NOTSET">(x)
    where: |
      let axes = zip(shape(x)[2:], p[:len(k)], p[len(k):], reach(k, d), s)
      let ends = [b if known(rounds_down(n, a, b, span, stride)) else b + stride - 1 for n, a, b, span, stride in axes]
      op in [MaxPool, AveragePool] and all(b < n for b, n in zip(ends, k)) and has_room(x, p, reach(k, d))
      default(counts, 0) == 0 or ends == p[len(k):]
    replace: y = @op<kernel_shape=@k, strides=@s, dilations=@d, pads=@(p[:len(k)] + ends), count_include_pad=@counts>(x)
    tests:
      - given: g (float[N,3,6] x) => (float[N,3,3] y) { y = MaxPool<kernel_shape=[3], strides=[2], ceil_mode=1>(x) }
        expect: y = MaxPool<kernel_shape=[3], strides=[2], pads=[0,1]>(x)
      - given: g (float[N,3,6] x) => (float[N,3,3] y) { y = AveragePool<kernel_shape=[3], strides=[2], ceil_mode=1, count_include_pad=1>(x) }
        blocked_by: counts

  - id: average-by-conv
    doc: Where every window counts all its entries, an average is a filter of equal weights for each channel.
    numerics: close
    match: |
      y = AveragePool<kernel_shape=@k, pads=@p, count_include_pad=@counts, auto_pad="NOTSET", ceil_mode=0, strides=@s,
        dilations=@d>(x)
    where: |
      (counts != 0 or max(p) == 0) and const(shape(x)[1]) and shape(x)[1] > 0 and dtype(x) == float
      has_room(x, p, reach(k, d))
    replace: |
      y = Conv<pads=@p, strides=@s, dilations=@d, group=@(shape(x)[1])>(x,
        Expand(@(1 / product(k)), @([shape(x)[1], 1] + k)))
    tests:
      - given: g (float[N,3,6] x) => (float[N,3,5] y) { y = AveragePool<kernel_shape=[2]>(x) }
        expect: y = Conv<group=3>(x, _)
      - given: g (float[N,3,6] x) => (float[N,3,6] y) { y = AveragePool<kernel_shape=[2], pads=[1,0]>(x) }
        blocked_by: counts != 0

  - id: write-col2im-as-conv-transpose
    doc: A filter with a single 1 for each place in the block adds each column entry where it belongs.
    numerics: close
    match: y = Col2Im<strides=@strides, dilations=@dilations, pads=@pads>(x, @image, @block)
    where: |
      let s = default(strides, [1] * len(block))
      let p = default(pads, [0] * (2 * len(block)))
      let room = [n + a + b - span for n, a, b, span in zip(image, p, p[len(s):], reach(block, dilations))]
    replace: |
      ones = Reshape(EyeLike(Expand(Cast<to=@(dtype(x))>(0), @([product(block)] * 2))), @([-1, 1] + block))
      columns = Reshape(x, @([-1, product(block)] + [n // step + 1 for n, step in zip(room, s)]))
      t = ConvTranspose<strides=@s, dilations=@dilations, pads=@p,
        output_padding=@([n % step for n, step in zip(room, s)])>(columns, ones)
      y = Reshape(t, @([shape(x)[0], shape(x)[1] // product(block)] + image))
    tests:
      - given: g (float[N,8,4] x) => (float[N,2,4,5] y) <int64[2] i = {4,5}, int64[2] b = {2,2}> { y = Col2Im<strides=[2,2]>(x, i, b) }
        expect: |
          y = Reshape(ConvTranspose<strides=[2,2], output_padding=[0,1]>(Reshape(x, [-1, 4, 2, 2]), _), [-1, 2, 4, 5])

  - id: move-depth-to-space-by-transpose
    doc: The channels hold the row and column within a block, before the new channel or with CRD after it.
    match: y = DepthToSpace<blocksize=@n, mode=@mode>(x)
    shapes: {x: [N, _, H, W], y: [_, C, _, _]}
    where: can_reshape(x)
    replace: |
      blocks = Reshape(x, @([N, C, n, n, H, W] if mode == "CRD" else [N, n, n, C, H, W]))
      y = Reshape(Transpose<perm=@([0, 1, 4, 2, 5, 3] if mode == "CRD" else [0, 3, 4, 1, 5, 2])>(blocks),
        @([N, C, H * n, W * n]))
    tests:
      - given: g (float[N,8,2,3] x) => (float[N,2,4,6] y) { y = DepthToSpace<blocksize=2>(x) }
        expect: y = Reshape(Transpose<perm=[0,3,4,1,5,2]>(Reshape(x, [0, 2, 2, 2, 2, 3])), [0, 2, 4, 6])

  - id: move-space-to-depth-by-transpose
    doc: The row and column within a block go before the old channel.
    match: y = SpaceToDepth<blocksize=@n>(x)
    shapes: {x: [N, C, _, _], y: [_, _, H, W]}
    where: can_reshape(x)
    replace: y = Reshape(Transpose<perm=[0,3,5,1,2,4]>(Reshape(x, @([N, C, H, n, W, n]))), @([N, n * n * C, H, W]))
    tests:
      - given: g (float[N,2,4,6] x) => (float[N,8,2,3] y) { y = SpaceToDepth<blocksize=2>(x) }
        expect: y = Reshape(Transpose<perm=[0,3,5,1,2,4]>(Reshape(x, [0, 2, 2, 2, 3, 2])), [0, 8, 2, 3])
