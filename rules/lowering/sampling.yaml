# Resize, GridSample and AffineGrid.
#
# Resize works on each axis alone, and is linear. So resizing a constant that numbers the entries
# of an axis, or an identity matrix, gives the indices or the weights of any mode.
version: 1
import: [prelude, parts.yaml]
defaults: {fallback: true, stage: lower, kind: separate, numerics: close, opset: {min: 11}}

define:
  # For each of r axes, where its number is in a list of `kept` others and then those of `axes`.
  sources(axes, r, kept): |
    [len(kept) + index(positive(axes, r), i) if i in positive(axes, r) else kept[i] for i in range(r)]
  resized_axes(x, y, scales): |
    [i for i in range(rank(x)) if (scales[i] != 1 if present(scales) else not known(shape(x)[i] == shape(y)[i]))]
  new_size(x, y, scales, i): int(shape(x)[i] * scales[i]) if present(scales) else shape(y)[i]
  # Whether each axis that is resized goes from one fixed size to another, and no mode moves the rest.
  is_separable(x, y, mode, scales): |
    mode not in ["tf_crop_and_resize", "tf_half_pixel_for_nn"] and all(
      const([n, m]) and n * m > 0 and n != m
      for i in resized_axes(x, y, scales) for n, m in [[shape(x)[i], new_size(x, y, scales, i)]])
  # A Resize takes scales or sizes. These give new ones of the kind that it had.
  if_scaled(scales, new): new if present(scales) else absent
  if_sized(scales, new): absent if present(scales) else new
  # The steps from a pixel to each corner of its cell, one after another.
  corners(mode, r): 'absent if mode == "nearest" else [k // 2 ** i % 2 for k in range(2 ** r) for i in range(r)]'
  # Where the n pixels of an axis lie between -1 and 1.
  centres(n, align): "[(2 * i + 1 - n) / (n - align) for i in range(n)]"

rules:
  - id: resize-all-axes-by-scales
    doc: An axis that is not listed has a scale of 1.
    match: y = Resize<axes=@axes, coordinate_transformation_mode=@mode, ...rest>(x, _, scales)
    where: present(axes) and mode != "tf_crop_and_resize" and rank(scales) == 1
    replace: |
      every = Gather(Concat<axis=0>(@([1.0] * rank(x)), scales), @(sources(axes, rank(x), range(rank(x)))))
      y = Resize<coordinate_transformation_mode=@mode, ...rest>(x, "", every)
    tests:
      - given: g (float[N,3,4,4] x) => (float[N,3,8,12] y) <float[2] s = {3,2}> { y = Resize<axes=[3,2]>(x, , s) }
        expect: y = Resize(x, "", [1, 1, 2, 3])

  - id: resize-all-axes-by-sizes
    doc: An axis that is not listed keeps its size.
    match: |
      y = Resize<axes=@axes, coordinate_transformation_mode=@mode, keep_aspect_ratio_policy="stretch", ...rest>(x, _,
        _, sizes)
    where: present(axes) and mode != "tf_crop_and_resize" and rank(sizes) == 1
    replace: |
      every = Gather(Concat<axis=0>(Shape(x), sizes), @(sources(axes, rank(x), range(rank(x)))))
      y = Resize<coordinate_transformation_mode=@mode, ...rest>(x, "", "", every)
    tests:
      - given: g (float[1,3,4,4] x) => (float[1,3,8,6] y) <int64[2] s = {8,6}> { y = Resize<axes=[2,3]>(x, , , s) }
        expect: |
          t1 = Gather(Concat<axis=0>(Shape(x), [8, 6]), [0, 1, 4, 5])
          y = Resize<coordinate_transformation_mode="half_pixel">(x, "", "", t1)

  - id: resize-by-common-scale
    doc: Keeping the aspect ratio means one scale for the listed axes, the least or the largest that the sizes ask for.
    match: |
      y = Resize<axes=@axes, coordinate_transformation_mode=@mode, keep_aspect_ratio_policy=@policy, ...rest>(x, _, _,
        @sizes)
    where: |
      let along = axis_of(default(axes, range(rank(x))), x)
      let ratios = [m / n for m, n in zip(sizes, permuted(shape(x), along))]
      let scales = [1.0 if i not in along else min(ratios) if policy == "not_larger" else max(ratios)
        for i in range(rank(x))]
      policy != "stretch" and mode != "tf_crop_and_resize"
      all(shape(x)[i] * scales[i] == shape(y)[i] for i in along)
    replace: y = Resize<coordinate_transformation_mode=@mode, ...rest>(x, "", "", @(shape(y)))
    tests:
      - given: |
          g (float[1,1,2,4] x) => (float[1,1,4,8] y) <int64[2] s = {7,8}> {
            y = Resize<axes=[2,3], keep_aspect_ratio_policy="not_larger">(x, , , s)
          }
        expect: y = Resize(x, "", "", [1, 1, 4, 8])

  - id: resize-by-half-pixel
    doc: These modes differ from half_pixel only for a result of size 1, or of a size that was rounded.
    opset: {min: 13}
    match: |
      y = Resize<axes=@axes, coordinate_transformation_mode=@mode, keep_aspect_ratio_policy="stretch", ...rest>(x, _,
        @scales?, sizes?)
    where: |
      not present(axes) and mode in ["pytorch_half_pixel", "half_pixel_symmetric"]
      all(known(scales[i] == int(scales[i])) or known(shape(y)[i] > 1 if mode == "pytorch_half_pixel"
        else not present(scales))
          or shape(y)[i] == shape(x)[i] and not present(scales) for i in range(rank(x)))
    replace: y = Resize<...rest>(x, "", @scales, sizes?)
    tests:
      - given: g (float[N,1,H,W] x) => (float[N,1,?,?] y) <float[4] s = {1,1,2,2}> { y = Resize<coordinate_transformation_mode="pytorch_half_pixel">(x, , s) }
        expect: y = Resize(x, "", [1, 1, 2, 2])

  - id: resize-to-sizes
    doc: Where the scales give whole sizes without rounding, the sizes give the same scales.
    opset: {min: 13}
    match: y = Resize<axes=@axes, keep_aspect_ratio_policy="stretch", ...rest>(x, roi?, @scales)
    where: |
      not present(axes) and all(k == int(k) or (const(n) and n * k == int(n * k)) for n, k in zip(shape(x), scales))
    replace: |
      y = Resize<...rest>(x, roi?, "", @([n * int(k) if k == int(k) else int(n * k) for n, k in zip(shape(x), scales)]))
    tests:
      - given: g (float[1,3,4,4] x) => (float[1,3,8,6] y) <float[4] s = {1,1,2,1.5}> { y = Resize(x, , s) }
        expect: y = Resize(x, "", "", [1, 3, 8, 6])
      - given: g (float[1,3,4,5] x) => (float[1,3,8,7] y) <float[4] s = {1,1,2,1.5}> { y = Resize(x, , s) }
        blocked_by: int(n * k)

  - id: resize-line-as-image
    doc: A line is an image of height 1, which stays 1.
    opset: {min: 13}
    match: |
      y = Resize<axes=@axes, coordinate_transformation_mode=@mode, keep_aspect_ratio_policy="stretch", ...rest>(x, _,
        scales?, sizes?)
    shapes: {x: [_, _, _], scales: [3], sizes: [3]}
    where: |
      shape(x)[:2] == shape(y)[:2] and not present(axes) and mode != "tf_crop_and_resize"
      present(scales) != present(sizes)
    replace: |
      every = Gather(Concat<axis=0>(scales | sizes | 1, [1]), [0, 1, 3, 2])
      t = Resize<coordinate_transformation_mode=@mode, ...rest>(Unsqueeze(x, [2]), "",
        @(every if present(scales) else absent), @(every if present(sizes) else absent))
      y = Squeeze(t, [2])
    tests:
      - given: g (float[N,3,4] x) => (float[N,3,8] y) <float[3] s = {1,1,2}> { y = Resize<mode="linear">(x, , s) }
        expect: y = Squeeze(Resize<mode="linear">(Unsqueeze(x, [2]), "", [1, 1, 1, 2]), [2])

  - id: resize-axes-in-turn
    doc: Each axis is resized on its own, so the first can go before the others.
    priority: -10
    match: |
      y = Resize<axes=@axes, mode=@how, coordinate_transformation_mode=@mode, keep_aspect_ratio_policy="stretch",
        ...rest>(x, _, @scales?, sizes?)
    where: |
      let k = resized_axes(x, y, scales)[1]
      not present(axes) and is_separable(x, y, mode, scales) and (how == "nearest" or dtype(x) in floats) and k > 0
    replace: |
      t = Resize<mode=@how, coordinate_transformation_mode=@mode, ...rest>(
        x, "", @(if_scaled(scales, scales[:k] + [1.0] * (rank(x) - k))), @(if_sized(scales,
          shape(y)[:k] + shape(x)[k:])))
      y = Resize<mode=@how, coordinate_transformation_mode=@mode, ...rest>(t, "",
        @(if_scaled(scales, [1.0] * k + scales[k:])), sizes?)
    tests:
      - given: g (float[N,3,2,2] x) => (float[N,3,4,3] y) <float[4] s = {1,1,2,1.5}> { y = Resize(x, , s) }
        expect: y = Resize(Resize(x, "", [1, 1, 2, 1]), "", [1, 1, 1, 1.5])

  - id: resize-axis-by-gather
    doc: Each entry is a copy of the one whose number the same Resize puts there.
    priority: -10
    match: |
      y = Resize<axes=@axes, mode="nearest", coordinate_transformation_mode=@mode, keep_aspect_ratio_policy="stretch",
        ...rest>(x, _, @scales?, _)
    where: |
      let k = resized_axes(x, y, scales)[0]
      not present(axes) and is_separable(x, y, mode, scales) and len(resized_axes(x, y, scales)) == 1
    replace: |
      picks = Resize<coordinate_transformation_mode=@mode, ...rest>(
        Cast<to=float>(@(range(shape(x)[k]))), "", @(if_scaled(scales, [scales[k]])), @(if_sized(scales,
          [shape(y)[k]])))
      y = Gather<axis=@k>(x, Cast<to=int64>(picks))
    tests:
      - given: g (float[N,3,2] x) => (float[N,3,4] y) <float[3] s = {1,1,2}> { y = Resize(x, , s) }
        expect: y = Gather<axis=2>(x, [0, 0, 1, 1])

  - id: resize-axis-by-matmul
    doc: Each entry is a weighted sum, and the same Resize turns an identity matrix into the weights.
    priority: -10
    match: |
      y = Resize<axes=@axes, mode=@how, coordinate_transformation_mode=@mode, keep_aspect_ratio_policy="stretch",
        ...rest>(x, _, @scales?, _)
    where: |
      let k = resized_axes(x, y, scales)[0]
      let n = shape(x)[k]
      not present(axes) and is_separable(x, y, mode, scales) and len(resized_axes(x, y, scales)) == 1
      how != "nearest" and dtype(x) == float and n <= 2048
    replace: |
      weights = Resize<mode=@how, coordinate_transformation_mode=@mode, ...rest>(
        EyeLike(ConstantOfShape(@([n, n]))), "", @(if_scaled(scales, [1.0, scales[k]])), @(if_sized(scales,
          [n, shape(y)[k]])))
      y = Transpose<perm=@(from_back(k, rank(x)))>(MatMul(Transpose<perm=@(to_back(k, rank(x)))>(x), weights))
    tests:
      - given: g (float[N,3,2,5] x) => (float[N,3,4,5] y) <float[4] s = {1,1,2,1}> { y = Resize<mode="linear">(x, , s) }
        expect: y = Transpose<perm=[0,1,3,2]>(MatMul(Transpose<perm=[0,1,3,2]>(x), _))

  - id: reflect-grid-before-sampling
    doc: Reflection folds each coordinate back between -1 and 1, and past the outer pixels takes the border.
    match: y = GridSample<mode=@mode, padding_mode="reflection", align_corners=@align>(x, grid)
    types: {grid: [float]}
    where: mode in ["linear", "bilinear"]
    replace: |
      turns = Div(Add(grid, 1), 4)
      y = GridSample<mode=@mode, padding_mode="border", align_corners=@align>(x,
        Sub(Abs(Sub(Add(grid, 1), Mul(Round(turns), 4))), 1))
    tests:
      - given: g (float[2,3,4,5] x, float[2,2,3,2] p) => (float[2,3,2,3] y) { y = GridSample<padding_mode="reflection">(x, p) }
        expect: |
          t1 = Sub(Abs(Sub(Add(p, 1.0), Mul(Round(Div(Add(p, 1.0), 4.0)), 4.0))), 1.0)
          y = GridSample<mode="bilinear", padding_mode="border", align_corners=0>(x, t1)

  - id: sample-grid-by-gather
    doc: >
      A point takes the pixels around it, weighted by nearness along each axis, or just the nearest.
      Outside the image these are the pixels of its border, or count as zeros.
    match: y = GridSample<mode=@mode, padding_mode=@padding, align_corners=@align>(x, grid)
    shapes: {x: [N, C, image...], grid: [_, points..., _]}
    where: |
      mode not in ["cubic", "bicubic"] and padding != "reflection" and dtype(x) == dtype(grid) == float
      can_reshape(y)
    replace: |
      last = Cast<to=float>(@([n - 1 for n in reversed(image)]))
      at = Sub(Mul(Add(Reshape(grid, @([N, 1, product(points), len(image)])), 1), Div(Add(last, @(1 - align)), 2)),
        @((1 - align) / 2))
      near = Add?(@(Round if mode == "nearest" else Floor)(at),
        Reshape(Cast<to=float>(@(corners(mode, len(image)))), @([-1, 1, len(image)])))
      inside = Min(Max(near, 0), last)
      weights = Max(Sub(1, Add(Mul(Abs(Sub(at, near)), @(0 if mode == "nearest" else 1)),
        Mul(Abs(Sub(near, inside)), @(1 if padding == "zeros" else 0)))), 0)
      rows = Add(ReduceSum<keepdims=0>(Mul(Cast<to=int64>(inside), @(reversed(strides_of(image)))), [-1]),
        Unsqueeze(Mul(Range(0, Gather(Shape(x), 0), 1), @(product(image))), [1, 2]))
      pixels = Gather(Reshape(Transpose<perm=@(to_back(1, rank(x)))>(x), @([N * product(image), C])), rows)
      y = Reshape(Transpose<perm=[0,2,1]>(ReduceSum<keepdims=0>(Mul(pixels, ReduceProd(weights, [-1])), [1])),
        @([N, C] + points))
    tests:
      - given: g (float[2,3,4,5] x, float[2,2,3,2] grid) => (float[2,3,2,3] y) { y = GridSample(x, grid) }
        expect: |
          t1 = Sub(Mul(Add(Reshape(grid, [2, 1, 6, 2]), 1.0), [2.5, 2.0]), 0.5)
          t2 = Add(Floor(t1), [0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 1.0, 1.0])
          t3 = Min(Max(t2, 0.0), [4.0, 3.0])
          t4 = Max(Sub(1.0, Add(Mul(Abs(Sub(t1, t2)), 1.0), Mul(Abs(Sub(t2, t3)), 1.0))), 0.0)
          t5 = Unsqueeze(Mul(Range(0, Gather(Shape(x), 0), 1), 20), [1, 2])
          t6 = Reshape(Transpose<perm=[0,2,3,1]>(x), [40, 3])
          t7 = ReduceProd(t4, [-1])
          t8 = Mul(Gather(t6, Add(ReduceSum<keepdims=0>(Mul(Cast<to=7>(t3), [1, 5]), [-1]), t5)), t7)
          y = Reshape(Transpose<perm=[0,2,1]>(ReduceSum<keepdims=0>(t8, [1])), [2, 3, 2, 3])
      - given: g (float[2,3,4,5] x, float[2,2,3,2] grid) => (float[2,3,2,3] y) { y = GridSample<padding_mode="reflection">(x, grid) }
        blocked_by: reflection

  - id: make-affine-grid-by-matmul
    doc: The grid is each matrix times the coordinates of the pixels, with a 1 after them.
    match: y = AffineGrid<align_corners=@align>(theta, _)
    shapes: {y: [N, H, W, 2]}
    where: const([H, W]) and min(H, W) > align and H * W <= 16384 and dtype(theta) == float
    replace: |
      pixels = Reshape(Cast<to=float>(@([c for v in centres(H, align) for u in centres(W, align)
        for c in [u, v, 1.0]])), [-1, 3])
      y = Reshape(MatMul(pixels, Transpose<perm=[0,2,1]>(theta)), @([0, H, W, 2]))
    tests:
      - given: g (float[1,2,3] t) => (float[1,2,4,2] y) <int64[4] s = {1,3,2,4}> { y = AffineGrid(t, s) }
        expect: y = Reshape(MatMul(_, Transpose<perm=[0,2,1]>(t)), [0, 2, 4, 2])
