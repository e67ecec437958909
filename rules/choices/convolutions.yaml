# Other forms of Conv and ConvTranspose.
version: 1
import: [prelude]
defaults: {optimizes: [compute], numerics: close, opset: {min: 11}}

define:
  rounded_up(n, step): (n + step - 1) // step * step
  # ONNX Runtime takes channels in blocks of 8 or 16, and fills up a multiple of 4 by itself.
  missing(channels): rounded_up(channels, 16) - channels
  is_ragged(channels): channels > 8 and channels % 4 != 0
  # How many outputs too many a ConvTranspose has at the end of each axis, once its kernel has
  # `added` more taps, and it has neither pads nor the `extra` of output_padding.
  surplus(pads, extra, added): |
    [p + added - e for p, e in zip(pads[len(pads) // 2:], default(extra, [0] * (len(pads) // 2)))]
  ends_without(counts): "[-n if n > 0 else int64_max for n in counts]"

patterns:
  backwards(x, @axes): Slice(x, @([-1] * len(axes)), @([-int64_max] * len(axes)), @axes, @([-1] * len(axes)))
  more_inputs(x, @count): Pad(x, @([0, 0, 0, 0, 0, count, 0, 0]))

rules:
  - id: upsample-signal-by-conv
    doc: Every s-th output of a ConvTranspose is a Conv with every s-th tap, taken in reverse.
    trades: &empty An empty batch may be refused.
    choice: true
    match: y = ConvTranspose<strides=@strides, pads=@p, output_padding=@extra, kernel_shape=_>(x, @w, @b?)
    types: {x: [float]}
    shapes: {w: [C, M, K]}
    where: |
      let s = strides[0]
      let q = (K + s - 1) // s
      let cut = surplus(p, extra, q * s - K)
      min(cut) >= 0
    replace: |
      turned = backwards(Reshape(Pad(@w, @([0] * 5 + [q * s - K])), @([C, M, q, s])), @([2]))
      taps = Reshape(Transpose<perm=[3,1,0,2]>(turned), @([s * M, C, 1, q]))
      z = Conv<pads=@([0, q - 1, 0, q - 1])>(Unsqueeze(x, [2]), taps, Tile(@b, @([s])) | "")
      mixed = Transpose<perm=[0,2,1]>(Reshape(z, @([0, s, -1])))
      y = Slice(Reshape(mixed, @([0, M, -1])), @([p[0]]), @(ends_without(cut)), [2])
    tests:
      - given: |
          g (float[1,1,3] x) => (float[1,2,6] y)
          <float[1,2,4] w = {1, 2, 3, 4, 5, 6, 7, 8}, float[2] b = {1, 2}>
          { y = ConvTranspose<strides=[2], pads=[1,1]>(x, w, b) }
        expect: |
          z = Conv<pads=[0,1,0,1]>(Unsqueeze(x, [2]), _, [1, 2, 1, 2])
          y = Slice(Reshape(Transpose<perm=[0,2,1]>(Reshape(z, [0, 2, -1])), [0, 2, -1]), [1], [-1], [2])
      - given: |
          g (float[1,1,3] x) => (float[1,1,7] y) <float[1,1,2] w = {1, 2}>
          { y = ConvTranspose<strides=[2], output_padding=[1]>(x, w) }
        blocked_by: min(cut)

  - id: upsample-image-by-conv
    doc: The same along two axes, where DepthToSpace puts the outputs in their places.
    choice: true
    match: y = ConvTranspose<strides=@strides, pads=@p, output_padding=@extra, kernel_shape=_>(x, @w, @b?)
    types: {x: [float]}
    shapes: {w: [C, M, K, K]}
    where: |
      let s = strides[0]
      let q = (K + s - 1) // s
      let cut = surplus(p, extra, q * s - K)
      strides == [s, s] and min(cut) >= 0
    replace: |
      turned = backwards(Reshape(Pad(@w, @([0] * 6 + [q * s - K] * 2)), @([C, M, q, s, q, s])), @([2, 4]))
      taps = Reshape(Transpose<perm=[3,5,1,0,2,4]>(turned), @([s * s * M, C, q, q]))
      z = DepthToSpace<blocksize=@s>(Conv<pads=@([q - 1] * 4)>(x, taps, Tile(@b, @([s * s])) | ""))
      y = Slice(z, @(p[:2]), @(ends_without(cut)), [2, 3])
    tests:
      - given: |
          g (float[N,1,3,3] x) => (float[N,1,5,5] y)
          <float[1,1,4,4] w = {1, 2, 3, 4, 5, 6, 7, 8, 9, 8, 7, 6, 5, 4, 3, 2}, float[1] b = {3}>
          { y = ConvTranspose<strides=[2,2], pads=[1,2,2,1]>(x, w, b) }
        expect: |
          y = Slice(DepthToSpace<blocksize=2>(Conv<pads=[1,1,1,1]>(x, _, [3, 3, 3, 3])), [1, 2], [-2, -1], [2, 3])
      - given: |
          g (float[1,1,2,2] x) => (float[1,1,4,3] y) <float[1,1,2,2] w = {1, 2, 3, 4}>
          { y = ConvTranspose<strides=[2,1]>(x, w) }
        blocked_by: strides ==
      - given: |
          g (float[1,1,2,2] x) => (float[1,1,4,4] y) <float[1,1,3,3] w = {1, 2, 3, 4, 5, 6, 7, 8, 9}>
          { y = ConvTranspose<strides=[2,2], pads=[1,1,1,1], output_padding=[1,1]>(x, w) }
        expect: y = Slice(DepthToSpace<blocksize=2>(Conv<pads=[1,1,1,1]>(x, _)), [1, 1], [-1, -1], [2, 3])

  - id: fold-signal-by-dilation
    doc: In rows of d samples, the taps of a kernel with the dilation d lie one below the other.
    trades: *empty
    choice: true
    match: y = Conv<pads=@p, dilations=@dilations, group=@g, kernel_shape=_>(x, @w, b?)
    types: {x: [float]}
    shapes: {x: [_, _, L], w: [_, _, K]}
    where: |
      let d = dilations[0]
      max([d] + p) <= 4096
    when: d >= 8 and K > 1
    replace: |
      spare = Mod(Sub(@([-sum(p)]), Gather(Shape(x), [2])), @([d]))
      long = Pad(x, Concat<axis=0>(@([0, 0, p[0], 0, 0]), Add(spare, @([p[1]]))))
      z = Conv<group=@g>(Reshape(long, @([0, 0, -1, d])), Unsqueeze(@w, [3]), b)
      y = Slice(Reshape(z, [0, 0, -1]), [0], @([L + sum(p) - (K - 1) * d]), [2])
    tests:
      - given: |
          g (float[1,1,12] x) => (float[1,1,12] y) <float[1,1,2] w = {1, 2}>
          { y = Conv<dilations=[8], pads=[3,5]>(x, w) }
        expect: |
          long = Pad(x, Concat<axis=0>([0, 0, 3, 0, 0], Add(Mod(Sub([-8], Gather(Shape(x), [2])), [8]), [5])))
          y = Slice(Reshape(Conv(Reshape(long, [0, 0, -1, 8]), _), [0, 0, -1]), [0], [12], [2])
      - given: g (float[1,1,4] x) => (float[1,1,3] y) <float[1,1,2] w = {1, 2}> { y = Conv(x, w) }
        blocked_by: d >= 8

  - id: multiply-instead-of-pointwise-conv
    doc: A kernel of one tap is a matrix, which multiplies the channels at each place.
    choice: true
    match: y = Conv<kernel_shape=_>(x, @w, @b?)
    types: {x: [float]}
    shapes: {x: [N, _, places...], w: [M, C, taps...]}
    where: product(taps) == 1
    replace: |
      z = MatMul(Reshape(@w, @([M, C])), Reshape(x, @([N, C, product(places)])))
      y = Reshape(Add(z, Unsqueeze(@b, [1])) | z, @([N, M] + places))
    tests:
      - given: |
          g (float[1,2,3,4] x) => (float[1,1,3,4] y) <float[1,2,1,1] w = {1, 2}, float[1] b = {3}>
          { y = Conv(x, w, b) }
        expect: y = Reshape(Add(MatMul(_, Reshape(x, [1, 2, 12])), 3), [1, 1, 3, 4])
      - given: g (float[1,1,4] x) => (float[1,1,3] y) <float[1,1,2] w = {1, 2}> { y = Conv(x, w) }
        blocked_by: taps

  - id: multiply-patches-instead-of-conv
    doc: Windows that tile the image, as in a vision transformer, are the rows of a matrix.
    choice: true
    match: y = Conv<strides=@strides, kernel_shape=_>(x, @w, @b?)
    types: {x: [float]}
    shapes: {x: [N, _, H, W], w: [M, C, K, J], y: [_, _, Y, X]}
    where: strides == [K, J] and H == Y * K and W == X * J
    when: J > 1
    replace: |
      patches = Transpose<perm=[0,2,4,1,3,5]>(Reshape(x, @([N, C, Y, K, X, J])))
      z = MatMul(Reshape(patches, @([N, Y * X, C * K * J])), Transpose(Flatten(@w)))
      y = Reshape(Transpose<perm=[0,2,1]>(Add?(z, @b)), @(shape(y)))
    tests:
      - given: |
          g (float[1,1,4,6] x) => (float[1,2,2,3] y)
          <float[2,1,2,2] w = {1, 2, 3, 4, 5, 6, 7, 8}, float[2] b = {1, 2}>
          { y = Conv<strides=[2,2]>(x, w, b) }
        expect: |
          patches = Reshape(Transpose<perm=[0,2,4,1,3,5]>(Reshape(x, [1, 1, 2, 2, 3, 2])), [1, 6, 4])
          y = Reshape(Transpose<perm=[0,2,1]>(Add(MatMul(patches, _), [1, 2])), [1, 2, 2, 3])
      - given: |
          g (float[1,1,5,4] x) => (float[1,1,2,2] y) <float[1,1,2,2] w = {1, 2, 3, 4}>
          { y = Conv<strides=[2,2]>(x, w) }
        blocked_by: H == Y * K

  - id: convolve-instead-of-matmul
    doc: The rows of a matrix are the places of an image, and its columns the channels.
    choice: true
    trades: An empty sequence may be refused.
    match: y = MatMul(x, @w)
    types: {x: [float]}
    shapes: {x: [_, _, K], w: [K, M]}
    where: min(K, M) > 0
    replace: |
      z = Conv(Transpose<perm=[0,3,1,2]>(Unsqueeze(x, [1])), Reshape(Transpose(@w), @([M, K, 1, 1])))
      y = Squeeze(Transpose<perm=[0,2,3,1]>(z), [1])
    tests:
      - given: g (float[N,3,2] x) => (float[N,3,1] y) <float[2,1] w = {1, 2}> { y = MatMul(x, w) }
        expect: y = Squeeze(Transpose<perm=[0,2,3,1]>(Conv(Transpose<perm=[0,3,1,2]>(Unsqueeze(x, [1])), _)), [1])
      - given: g (float[N,2] x) => (float[N,1] y) <float[2,1] w = {1, 2}> { y = MatMul(x, w) }
        blocked_by: shapes

  - id: convolve-instead-of-gemm
    doc: Each row of a matrix is an image of one place, with its columns as the channels.
    choice: true
    match: y = Gemm<transB=1>(x, @w, @b?) | Gemm(x, @columns, @b?) | MatMul(x, @columns)
    types: {x: [float]}
    shapes: {x: [_, K], y: [_, M], w: [M, K], columns: [K, M], b: [M]}
    where: min(K, M) > 0
    replace: y = Flatten(Conv(Unsqueeze(x, [2, 3]), Unsqueeze(w | Transpose(@columns), [2, 3]), b))
    tests:
      - given: |
          g (float[N,2] x) => (float[N,2] y) <float[2,2] w = {1, 2, 3, 4}, float[2] b = {5, 6}>
          { y = Gemm<transB=1>(x, w, b) }
        expect: y = Flatten(Conv(Unsqueeze(x, [2, 3]), _, [5, 6]))
      - given: |
          g (float[2,2] x) => (float[2,2] y) <float[2,2] w = {1, 2, 3, 4}> { y = Gemm(x, w, w) }
        blocked_by: shapes

  - id: pad-input-channels-to-block
    doc: Channels of zeros with weights of zero add nothing.
    choice: true
    match: y = Conv<group=1, ...attrs>(x, @w, b?)
    types: {x: [float]}
    shapes: {w: [_, C, _, _]}
    where: let more = missing(C)
    when: is_ragged(C)
    replace: y = Conv<...attrs>(more_inputs(x, @more), more_inputs(@w, @more), b)
    tests:
      - given: |
          g (float[N,9,2,2] x) => (float[N,1,2,2] y) <float[1,9,1,1] w = {1, 2, 3, 4, 5, 6, 7, 8, 9}>
          { y = Conv(x, w) }
        expect: y = Conv(Pad(x, [0, 0, 0, 0, 0, 7, 0, 0]), _)
      - given: &plain g (float[1,1,2,2] x) => (float[1,1,2,2] y) <float[1,1,1,1] w = {2}> { y = Conv(x, w) }
        blocked_by: is_ragged

  - id: pad-depthwise-channels-to-block
    doc: Each channel is convolved by itself, so further ones can be added and dropped again.
    choice: true
    match: y = Conv<group=@C, ...attrs>(x, @w, @b?)
    types: {x: [float]}
    shapes: {w: [C, 1, _, _]}
    where: let more = missing(C)
    when: is_ragged(C)
    replace: |
      z = Conv<group=@(C + more), ...attrs>(
        more_inputs(x, @more), Pad(@w, @([0, 0, 0, 0, more, 0, 0, 0])), Pad(@b, @([0, more])) | "")
      y = Slice(z, [0], @([C]), [1])
    tests:
      - given: |
          g (float[N,9,2,2] x) => (float[N,9,2,2] y) <float[9,1,1,1] w = {1, 2, 3, 4, 5, 6, 7, 8, 9}>
          { y = Conv<group=9>(x, w) }
        expect: y = Slice(Conv<group=16>(Pad(x, [0, 0, 0, 0, 0, 7, 0, 0]), _), [0], [9], [1])
      - given: *plain
        blocked_by: is_ragged
