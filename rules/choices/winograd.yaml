# Convolutions with fewer products, by the algorithm of Toom, Cook and Winograd.
#
# A kernel of k taps gives a tile of m outputs from n = m + k - 1 inputs. Read as polynomials, they
# can be evaluated at n points, multiplied there and interpolated: n products in place of m * k.
# `spread` takes a tile of inputs to the points, and `sampled` the taps. One Conv with a group for
# each point multiplies and sums over the channels, and `collected` takes that to the outputs.
version: 1
import: [prelude]
defaults: {optimizes: [compute], numerics: close, opset: {min: 11}}

parameters:
  winograd_channels: 48

define:
  # These round little. The last point is always infinity.
  points(n): "[1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 0.1875, -0.1875][:n - 1]"
  power(p, j): product([1.0] + [p] * j)
  # The first n coefficients of the product of x - root, by summing over the subsets of the roots.
  expanded(roots, n): |
    let bits = [product([2] * i) for i in range(len(roots) + 1)]
    let subsets = [[-r for r, bit in zip(roots, bits) if s // bit % 2 == 1] for s in range(bits[-1])]
    [sum([0.0] + [product([1.0] + s) for s in subsets if len(s) + j == len(roots)]) for j in range(n)]
  others(p, n): "[q for q in points(n) if q != p]"
  # The three matrices, as flat lists of shapes [n, n], [n, k] and [m, n].
  spread(n): "[c for p in points(n) for c in expanded(others(p, n), n)] + expanded(points(n), n)"
  sampled(n, k): |
    [power(p, j) / product([p - q for q in others(p, n)]) for p in points(n) for j in range(k)]
    + [0.0] * (k - 1) + [1.0]
  collected(m, n): |
    [c for j in range(m) for c in [power(p, j) for p in points(n)] + [1.0 if j == m - 1 else 0.0]]

  outputs_along(axis, x, w, pads): shape(x)[axis] + pads[axis - 2] + pads[axis] - shape(w)[axis] + 1
  tiles(length, m): (length + m - 1) // m
  # The pads with room at one end for a last tile that is not full.
  filled(pads, end, m): "[p + m - 1 if i == end else p for i, p in enumerate(pads)]"
  # The tile that needs the fewest products for outputs of this length. Eight points fill a vector.
  best_tile(length, k): |
    let costs = [tiles(length, m) * (m + k - 1) for m in range(2, 11 - k)]
    2 + index(costs, min(costs)) if const(length) else 9 - k
  # The values at the points differ far more in size than the inputs do, which narrower numbers lose.
  stays_wide(x): dtype(x) == float and not any(t == "float16" or matches(t, "quantize-*") for t in targets)
  # With few channels the products are cheaper than the way to the points and back.
  has_many_channels(w): min(shape(w)[:2]) >= winograd_channels

patterns:
  to_points(@n, @kernel): Reshape(@(spread(n)), @([n, 1] + kernel))
  # The weights at the n points, one group after the other. `taps` has its k taps on the first axis.
  at_points(taps, @n, @k, @sizes): |
    Reshape(MatMul(Reshape(@(sampled(n, k)), @([n, k])), Reshape(taps, @([k, -1]))), @sizes)
  # Every output takes the first point once, so that group has the bias.
  first_group(@b, @n, @channels): Pad(@b, @([0, (n - 1) * channels]))
  at_outputs(z, @m, @n): MatMul(Reshape(@(collected(m, n)), @([m, n])), Reshape(z, @([0, n, -1])))

rules:
  - id: convolve-height-by-winograd
    doc: Each column of the kernel convolves along the height, which can be done a tile at a time.
    choice: true
    trades: &trades >-
      Winograd's form takes more memory for weights, may refuse an empty batch, and spreads
      an input that is not finite over its tile.
    match: y = Conv<pads=@p, kernel_shape=_>(x, @w, @b?)
    shapes: {x: [N, _, _, _], w: [M, C, K, J]}
    where: |
      1 < K < 8 and stays_wide(x) and is_moderate(w)
      let Y = outputs_along(2, x, w, p)
      let m = best_tile(Y, K)
      let n = m + K - 1
    when: has_many_channels(w)
    replace: |
      v = Conv<strides=@([m, 1]), pads=@(filled(p, 2, m))>(Reshape(x, [-1, 1, 0, 0]), to_points(@n, @([n, 1])))
      apart = Transpose<perm=[0,2,1,3,4]>(Reshape(Unsqueeze(v, [1]), @([-1, C, 0, 0, 0])))
      u = at_points(Transpose<perm=[2,0,1,3]>(@w), @n, @K, @([n * M, C, 1, J]))
      z = Conv<group=@n>(Squeeze(Reshape(apart, @([0, 1, n * C, 0, 0])), [1]), u, first_group(@b, @n, @M) | "")
      rows = Transpose<perm=[0,2,1,3]>(Reshape(at_outputs(z, @m, @n), @([N, m, -1, outputs_along(3, x, w, p)])))
      y = Slice(Reshape(rows, @([0, M, -1, 0])), [0], @([Y]), [2])
    tests:
      - given: |
          g (float[2,2,5,3] x) => (float[2,1,5,3] y)
          <float[1,2,3,2] w = {1, 2, -3, 4, 5, -6, 7, 8, 9, -1, 2, 3}, float[1] b = {5}>
          { y = Conv<pads=[1,0,1,1]>(x, w, b) }
        set: {winograd_channels: 1}
        expect: |
          v = Conv<strides=[5,1], pads=[1,0,5,1]>(Reshape(x, _), _)
          apart = Reshape(Transpose<..._>(Reshape(Unsqueeze(v, [1]), _)), [0, 1, 14, 0, 0])
          z = Conv<group=7>(Squeeze(apart, [1]), _, [5, 0, 0, 0, 0, 0, 0])
          y = Slice(Reshape(Transpose<..._>(Reshape(MatMul(_, Reshape(z, _)), _)), _), [0], [5], [2])
      - given: &small |
          g (float[1,1,4,4] x) => (float[1,1,3,4] y) <float[1,1,2,1] w = {1, 2}> { y = Conv(x, w) }
        blocked_by: has_many_channels
      - given: |
          g (double[1,1,4,4] x) => (double[1,1,3,4] y) <double[1,1,2,1] w = {1, 2}> { y = Conv(x, w) }
        blocked_by: stays_wide

  - id: convolve-width-by-winograd
    doc: The same along the width, for a kernel of one row, such as that of a signal.
    choice: true
    trades: *trades
    match: y = Conv<pads=@p, kernel_shape=_>(x, @w, @b?)
    shapes: {x: [_, _, H, _], w: [M, C, 1, K], y: [_, _, H, _]}
    where: |
      1 < K < 8 and stays_wide(x) and is_moderate(w) and const(H) and H > 0
      let X = outputs_along(3, x, w, p)
      let m = best_tile(X, K)
      let n = m + K - 1
    when: has_many_channels(w)
    replace: |
      v = Conv<strides=@([1, m]), pads=@(filled(p, 3, m))>(Reshape(x, @([0, 1, C * H, 0])), to_points(@n, @([1, n])))
      u = at_points(Transpose<perm=[3,0,1,2]>(@w), @n, @K, @([n * M, C, 1, 1]))
      z = Conv<group=@n>(Reshape(v, @([0, n * C, H, 0])), u, first_group(@b, @n, @M) | "")
      y = Slice(Reshape(Transpose<perm=[0,2,1]>(at_outputs(z, @m, @n)), @([0, M, H, -1])), [0], @([X]), [3])
    tests:
      - given: |
          g (float[N,2,1,L] x) => (float[N,1,1,L] y) <float[1,2,1,3] w = {1, 2, -3, 4, 5, -6}>
          { y = Conv<pads=[0,1,0,1]>(x, w) }
        set: {winograd_channels: 1}
        expect: |
          v = Conv<strides=[1,6], pads=[0,1,0,6]>(Reshape(x, _), _)
          z = Conv<group=8>(Reshape(v, _), _)
          y = Slice(Reshape(Transpose<perm=[0,2,1]>(MatMul(_, Reshape(z, _))), _), [0], Gather(Shape(x), [3]), [3])
      - given: *small
        blocked_by: shapes
