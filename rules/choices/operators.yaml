# Operators whose kernels may be slower than a plainer form.
version: 1
import: [prelude, ../targets/onnxruntime.yaml]
defaults: {optimizes: [compute], numerics: close, opset: {min: 11}}

define:
  unit_matrix(n): "[1.0 if i == j else 0.0 for i in range(n) for j in range(n)]"
  # The scales or sizes of a Resize of images, for one that changes only this axis of an n x n image.
  only_along(axis, numbers, same): |
    [1, 1] + [numbers[i] if i == axis else same for i in [2, 3]] if present(numbers) and len(numbers) > 0 else absent
  leaves_unit_scale(mode): mode in ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]

patterns:
  unit_image(@n): Reshape(@(unit_matrix(n)), @([1, 1, n, n]))

rules:
  - id: pool-instead-of-mean
    doc: The mean over both axes of an image is a GlobalAveragePool, which reads the layout of a Conv.
    choice: true
    match: y = ReduceMean<keepdims=@keeps>(x, @axes)
    types: {x: [float]}
    shapes: {x: [_, _, _, _]}
    where: sorted(axis_of(axes, x)) == [2, 3] and not known(size(x) == 0)
    replace: y = Squeeze?(GlobalAveragePool(x), @([2, 3] if keeps == 0 else absent))
    tests:
      - given: g (float[N,2,3,3] x) => (float[N,2,1,1] y) <int64[2] a = {-1, 2}> { y = ReduceMean(x, a) }
        expect: y = GlobalAveragePool(x)
      - given: g (float[1,2,3,3] x) => (float[1,2,3,1] y) <int64[1] a = {3}> { y = ReduceMean(x, a) }
        blocked_by: axes

  - id: multiply-instead-of-pow
    doc: A square is a product.
    choice: true
    match: y = Pow(x, 2)
    types: {x: [float]}
    replace: y = Mul(x, x)
    tests:
      - given: g (float[N] x) => (float[N] y) <float k = {2}> { y = Pow(x, k) }
        expect: y = Mul(x, x)
      - given: g (double[N] x) => (double[N] y) <double k = {2}> { y = Pow(x, k) }
        blocked_by: types

  # For powers other than 2 and 3 the runtime calls pow() on each element, so these two always win.

  - id: factor-small-power
    doc: The fourth, fifth and sixth powers are products of squares and cubes.
    target: onnxruntime-cpu
    priority: -10
    match: y = Pow(x, @k)
    types: {x: [float]}
    where: acts_as_scalar(k, x) and (k == 4 or k == 5 or k == 6)
    replace: y = Mul(Pow(x, @(2.0 if k < 6 else 3.0)), Pow(x, @(2.0 if k < 5 else 3.0)))
    tests:
      - given: g (float[N] x) => (float[N] y) <float k = {5}> { y = Pow(x, k) }
        expect: y = Mul(Pow(x, 2), Pow(x, 3))
      - given: g (float[N] x) => (float[N] y) <float k = {4.5}> { y = Pow(x, k) }
        blocked_by: k == 4

  - id: take-root-instead-of-pow
    doc: The power 1/2 is the square root, and -1/2 its reciprocal.
    target: onnxruntime-cpu
    priority: -10
    match: y = Pow(x, @k)
    types: {x: [float]}
    where: acts_as_scalar(k, x) and abs(k) == 0.5
    replace: y = @(Identity if k > 0 else Reciprocal)(Sqrt(x))
    tests:
      - given: g (float[N] x) => (float[N] y) <float k = {-0.5}> { y = Pow(x, k) }
        expect: y = Reciprocal(Sqrt(x))
      - given: g (float[N] x) => (float[N] y) <float k = {1.5}> { y = Pow(x, k) }
        blocked_by: abs(k)

  - id: resize-by-matmuls
    doc: A Resize is linear along each axis, and resizing the unit matrix gives the matrix of that map.
    choice: true
    trades: A Resize spreads an input that is not finite over its whole image.
    match: y = Resize<mode=@mode, coordinate_transformation_mode=@way>(x, _, @scales?, @sizes?)
    types: {x: [float]}
    shapes: {x: [_, _, H, W]}
    where: |
      mode in ["linear", "cubic"] and leaves_unit_scale(way) and const([H, W]) and 0 < H <= 128 and 0 < W <= 128
      sizes[:2] == shape(x)[:2] if present(sizes) else scales[:2] == [1.0, 1.0]
    replace: |
      down = Resize<mode=@mode, coordinate_transformation_mode=@way>(
        unit_image(@H), "", @(only_along(2, scales, 1)), @(only_along(2, sizes, H)))
      across = Resize<mode=@mode, coordinate_transformation_mode=@way>(
        unit_image(@W), "", @(only_along(3, scales, 1)), @(only_along(3, sizes, W)))
      y = MatMul(Squeeze(down, [0, 1]), MatMul(x, Squeeze(across, [0, 1])))
    tests:
      - given: |
          g (float[N,2,2,3] x) => (float[N,2,4,9] y) <float[4] s = {1, 1, 2, 3}>
          { y = Resize<mode="linear">(x, "", s) }
        expect: y = MatMul(_, MatMul(x, _))
      - given: |
          g (float[1,2,4,3] x) => (float[1,2,3,5] y) <int64[4] s = {1, 2, 3, 5}>
          { y = Resize<mode="cubic", coordinate_transformation_mode="align_corners">(x, "", "", s) }
        expect: y = MatMul(_, MatMul(x, _))
      - given: |
          g (float[1,1,2,2] x) => (float[1,1,4,4] y) <float[4] s = {1, 1, 2, 2}> { y = Resize(x, "", s) }
        blocked_by: mode in

  - id: multiply-frames-instead-of-stft
    doc: Each bin of a frame is its product with a windowed cosine and sine, which a Conv slides along.
    choice: true
    trades: An empty batch may be refused.
    match: y = STFT<onesided=@half>(x, @step, @window?, @points?)
    types: {x: [float]}
    shapes: {x: [_, _, 1], window: [_]}
    where: |
      let n = size(window) if present(window) else points
      0 < n <= 4096
      let B = n // 2 + 1 if half == 1 else n
    replace: |
      turns = Mod(Mul(Reshape(Cast<to=int64>(@(range(B))), [-1, 1, 1]), @(range(n))), @n)
      angles = Mul(Cast<to=float>(turns), @(-6.283185307179586 / n))
      waves = Reshape(Mul?(Concat<axis=1>(Cos(angles), Sin(angles)), @window), @([2 * B, 1, n]))
      bins = Conv<strides=@([int(step)])>(Transpose<perm=[0,2,1]>(x), waves)
      y = Reshape(Transpose<perm=[0,2,1]>(bins), @([0, 0, B, 2]))
    tests:
      - given: |
          g (float[N,12,1] x) => (float[N,5,3,2] y) <int64 step = {2}, float[4] w = {1, 2, 3, 2}>
          { y = STFT(x, step, w) }
        expect: y = Reshape(Transpose<perm=[0,2,1]>(Conv<strides=[2]>(Transpose<perm=[0,2,1]>(x), _)), [0, 0, 3, 2])
      - given: |
          g (float[1,8,2] x) => (float[1,3,4,2] y) <int64 step = {2}, float[4] w = {1, 2, 3, 2}>
          { y = STFT<onesided=0>(x, step, w) }
        blocked_by: shapes
