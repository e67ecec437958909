# Rules that are wrong only for one rare size or constant. provable.yaml has right twins of most.
version: 1
rules:
  # Equal infinities differ by NaN, which is not >= 0.
  - id: compare-without-difference
    match: y = @op(Sub(a, b), 0)
    types: {a: [float]}
    where: op in [Less, Greater, GreaterOrEqual]
    replace: y = @op(a, b)

  # 2^24 + 1 rounds to 2^24: wrong only for x = c = 2^24.
  - id: compare-without-floor
    match: y = Greater(Floor(x), @c)
    types: {x: [float]}
    where: rank(c) == 0 and abs(c) <= 2.0 ** 24
    replace: y = GreaterOrEqual(x, Add(Floor(c), 1))

  # The bound on the error is that for 31-bit dividends: wrong for some d, x above 2^31 and a remainder near d -
  # 1.
  - id: divide-by-multiply-shift
    match: y = Div(x, @d)
    types: {x: [uint32]}
    where: |
      rank(d) == 0 and 2 <= d <= 1024
      let s = 31 + len([k for k in range(11) if 2 ** k < d])
      let m = (2 ** s + d - 1) // d
      m * d - 2 ** s <= 2 ** (s - 31)
    replace: y = Cast<to=uint32>(BitShift<direction="RIGHT">(Mul(Cast<to=uint64>(x), @m), @s))

  # Parts that differ by whole periods may each end in half a period: n even, and a cut at n/2 modulo n.
  - id: drop-roll-of-tile
    match: |
      a, b = Split<axis=@axis, ..._>(Tile(x, @reps), _)
      y = Concat<axis=@axis>(b, a)
    where: |
      let n = shape(x)[axis]
      const(n) and n > 0 and size(x) > 0 and min(reps) > 0
      shape(a)[axis] + shape(b)[axis] == n * reps[axis] and (shape(a)[axis] - shape(b)[axis]) % n == 0
    replace: y = Tile(x, @reps)

  # Only the ends of each block are held in place: from rank 5, two axes inside a block may be swapped.
  - id: flatten-before-rotating-axes
    match: y = Flatten<axis=@k>(Transpose<perm=@p>(x))
    where: |
      let r = len(p)
      0 < k < r
      let cut = r - k
      [p[0], p[k - 1], p[k], p[-1]] == [cut, r - 1, 0, cut - 1] and sorted(p[k:]) == range(cut)
    replace: y = Transpose<perm=[1,0]>(Flatten<axis=@cut>(x))

  # Equal batch sizes do not make the leading axes equal: wrong from axis 2, where a factor moves across an axis
  # that keeps its size.
  - id: gather-before-reshape
    match: |
      t = Reshape(x, @_target)
      y = Gather<axis=@axis>(t, @i)
    where: |
      const(shape(x)) and size(x) > 0 and rank(i) == 1 and len(i) > 0 and 0 <= axis < rank(x)
      shape(x)[axis] == shape(t)[axis] and shape(x)[0] == shape(t)[0]
      let result = shape(y)
    replace: y = Reshape(Gather<axis=@axis>(x, i), @result)

  # A product of exactly 2^31 wraps to -2^31, which shows only for x = -2^31.
  - id: merge-integer-divisions
    match: y = Div(Div(x, @a), @b)
    types: {x: [int32]}
    where: rank(a) == 0 and rank(b) == 0 and a > 0 and b > 0 and a * b <= 2 ** 31
    replace: y = Div(x, Mul(a, b))

  # It bounds the new product and not the old one, which may wrap: c above 65537, a large x, and m no power of
  # two.
  - id: reduce-factor-under-mod
    match: y = Mod(Mul(Cast<to=uint32>(x), @c), @m)
    types: {x: [uint16]}
    where: rank(c) == 0 and rank(m) == 0 and 0 < m <= c and (c % m) * 65535 < 2 ** 32
    replace: y = Mod(Mul(Cast<to=uint32>(x), Mod(c, m)), m)

  # The floor is compared with the threshold and not the cap: wrong only for k = c and lo = c + 1.
  - id: select-and-max-as-clip
    match: y = Where(Greater(x, @c), @k, Max(x, @lo))
    types: {x: [int32]}
    where: rank(c) == 0 and rank(k) == 0 and rank(lo) == 0 and c <= k <= c + 1 and lo <= c + 1
    replace: y = Min(Max(x, lo), k)

  # The stride must land on the last element, n - 1: wrong when a step of 2 or more divides n and both pads, and
  # the last pad is not 0.
  - id: stride-before-edge-pad
    match: y = Slice(Pad<mode="edge">(x, @pads), [0], @end, [0], @step)
    where: |
      rank(x) == 1 and min(pads) >= 0 and step[0] > 0
      let n = shape(x)[0]
      let k = step[0]
      const(n) and n > 0 and end[0] >= n + sum(pads) and pads[0] % k == 0 and pads[1] % k == 0
      pads[1] == 0 or n % k == 0
      let fewer = [pads[0] // k, pads[1] // k]
    replace: y = Pad<mode="edge">(Slice(x, [0], @end, [0], @step), @fewer)

  # Rising indices with the right first step and the right end need not be even: four or more, with a step of 2
  # or more.
  - id: strided-gather-as-slice
    opset: {min: 10}
    match: y = Gather<axis=@axis>(x, @i)
    where: |
      rank(i) == 1 and len(i) >= 2 and min(i) >= 0 and max(i) < shape(x)[axis]
      let step = i[1] - i[0]
      step > 0 and i == sorted(i) and distinct(i) and i[-1] == i[0] + step * (len(i) - 1)
      let starts = [i[0]]
      let ends = [i[-1] + 1]
      let axes = [axis]
      let steps = [step]
    replace: y = Slice(x, @starts, @ends, @axes, @steps)

  # The guard adds without wrapping: -2^31 + -2^31 is 0 in int32.
  - id: weighted-flags-as-or
    match: y = Cast<to=bool>(Add(Mul(Cast<to=int32>(p), @a), Mul(Cast<to=int32>(q), @b)))
    types: {p: [bool], q: [bool]}
    where: rank(a) == 0 and rank(b) == 0 and a != 0 and b != 0 and a + b != 0
    replace: y = Or(p, q)
