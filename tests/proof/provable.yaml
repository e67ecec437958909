# The rules of rarely-wrong.yaml, with their slips mended.
version: 1
rules:
  # With subnormals a - b is 0 only for a = b, overflow keeps the sign, and where it is NaN both strict
  # comparisons are false.
  - id: compare-without-difference
    match: y = @op(Sub(a, b), 0)
    types: {a: [float]}
    where: op in [Less, Greater]
    replace: y = @op(a, b)

  # floor(x) > c exactly when x >= floor(c) + 1, which is a float for |c| < 2^24; NaN gives false on both sides.
  - id: compare-without-floor
    match: y = Greater(Floor(x), @c)
    types: {x: [float]}
    where: rank(c) == 0 and abs(c) < 2.0 ** 24
    replace: y = GreaterOrEqual(x, Add(Floor(c), 1))

  # With e = m*d - 2^s, x*e < 2^s for all x < 2^32, so x*m >> s is x / d; m < 2^32, so the product fits.
  - id: divide-by-multiply-shift
    match: y = Div(x, @d)
    types: {x: [uint32]}
    where: |
      rank(d) == 0 and 2 <= d <= 1024
      let s = 31 + len([k for k in range(11) if 2 ** k < d])
      let m = (2 ** s + d - 1) // d
      m * d - 2 ** s <= 2 ** (s - 32)
    replace: y = Cast<to=uint32>(BitShift<direction="RIGHT">(Mul(Cast<to=uint64>(x), @m), @s))

  # The permutation swaps two blocks of axes and keeps the order within each, which is transposing the matrix of
  # the blocks.
  - id: flatten-before-rotating-axes
    match: y = Flatten<axis=@k>(Transpose<perm=@p>(x))
    where: |
      let r = len(p)
      0 < k < r
      let cut = r - k
      p == range(cut, r) + range(cut)
    replace: y = Transpose<perm=[1,0]>(Flatten<axis=@cut>(x))

  # Truncating divisions by positive numbers compose, and the product fits int32.
  - id: merge-integer-divisions
    match: y = Div(Div(x, @a), @b)
    types: {x: [int32]}
    where: rank(a) == 0 and rank(b) == 0 and a > 0 and b > 0 and a * b < 2 ** 31
    replace: y = Div(x, Mul(a, b))

  # Neither product wraps, and x*c and x*(c mod m) are congruent modulo m.
  - id: reduce-factor-under-mod
    match: y = Mod(Mul(Cast<to=uint32>(x), @c), @m)
    types: {x: [uint16]}
    where: rank(c) == 0 and rank(m) == 0 and 0 < m <= c and c * 65535 < 2 ** 32
    replace: y = Mod(Mul(Cast<to=uint32>(x), Mod(c, m)), m)

  # Above c, x is at least k and Min gives k; up to c, both x and lo are at most k and Min does nothing.
  - id: select-and-max-as-clip
    match: y = Where(Greater(x, @c), @k, Max(x, @lo))
    types: {x: [int32]}
    where: rank(c) == 0 and rank(k) == 0 and rank(lo) == 0 and c <= k <= c + 1 and lo <= k
    replace: y = Min(Max(x, lo), k)

  # The indices are exactly the progression that the Slice walks, and all are in range.
  - id: strided-gather-as-slice
    opset: {min: 10}
    match: y = Gather<axis=@axis>(x, @i)
    where: |
      rank(i) == 1 and len(i) >= 2 and min(i) >= 0 and max(i) < shape(x)[axis]
      let step = i[1] - i[0]
      step > 0 and i == range(i[0], i[-1] + 1, step)
      let starts = [i[0]]
      let ends = [i[-1] + 1]
      let axes = [axis]
      let steps = [step]
    replace: y = Slice(x, @starts, @ends, @axes, @steps)

  # The sum is 0, a, b or a + b modulo 2^32, of which only the first is zero.
  - id: weighted-flags-as-or
    match: y = Cast<to=bool>(Add(Mul(Cast<to=int32>(p), @a), Mul(Cast<to=int32>(q), @b)))
    types: {p: [bool], q: [bool]}
    where: rank(a) == 0 and rank(b) == 0 and a != 0 and b != 0 and (a + b) % 2 ** 32 != 0
    replace: y = Or(p, q)
