# Activations, arithmetic and selection, in terms of plainer operators.
version: 1
import: [prelude, parts.yaml]
defaults: {fallback: true, stage: lower, kind: separate}

rules:
  - id: write-gelu-with-erf
    doc: Gelu is x times the normal distribution function of x.
    numerics: close
    match: y = Gelu(x)
    replace: y = erf_gelu(x)
    tests:
      - given: g (float[N] x) => (float[N] y) { y = Gelu(x) }
        expect: y = Mul(Mul(x, Add(Erf(Div(x, ~1.4142135)), 1)), 0.5)
      - given: g (float[N] x) => (float[N] y) { y = Gelu<approximate="tanh">(x) }
        blocked_by: Gelu

  - id: write-gelu-with-tanh
    doc: This is the formula that defines the approximate Gelu.
    numerics: close
    match: y = Gelu<approximate="tanh">(x)
    replace: y = tanh_gelu(x)
    tests:
      - given: g (float[N] x) => (float[N] y) { y = Gelu<approximate="tanh">(x) }
        expect: y = Mul(Mul(x, 0.5), Add(Tanh(Mul(x, Add(Mul(Mul(x, x), ~0.035677408), ~0.79788456))), 1))

  - id: approximate-erf-by-tanh
    doc: The Tanh of this cubic stays within 0.0004 of Erf.
    numerics: lossy
    tolerance: {absolute: 0.002, relative: 0}
    match: y = Erf(x)
    types: {x: floats}
    replace: y = Tanh(Mul(x, Add(Mul(Mul(x, x), 0.10091), 1.1283792)))
    tests:
      - given: g (float[N] x) => (float[N] y) { y = Erf(x) }
        expect: y = Tanh(Mul(x, Add(Mul(Mul(x, x), ~0.10091), ~1.1283792)))

  - id: write-out-hard-swish
    doc: HardSwish is defined as x times a HardSigmoid of slope 1 / 6.
    numerics: close
    match: y = HardSwish(x)
    replace: y = Mul(x, HardSigmoid<alpha=0.16666667>(x))
    tests:
      - given: g (float[N,3] x) => (float[N,3] y) { y = HardSwish(x) }
        expect: y = Mul(x, HardSigmoid<alpha=0.16666667>(x))

  - id: write-out-hard-sigmoid
    doc: HardSigmoid is defined as a line clipped to [0, 1].
    numerics: close
    match: y = HardSigmoid<alpha=@alpha, beta=@beta>(x)
    replace: y = Clip(Add(Mul(x, @alpha), @beta), 0, 1)
    tests:
      - given: g (float[N] x) => (float[N] y) { y = HardSigmoid<alpha=0.25>(x) }
        expect: y = Clip(Add(Mul(x, 0.25), 0.5), 0, 1)

  - id: write-out-leaky-relu
    doc: Of the parts above and below zero, only one is not 0.
    numerics: close
    match: y = PRelu(x, slope) | LeakyRelu<alpha=@alpha>(x)
    types: {x: floats}
    replace: y = Sub(Relu(x), Mul(Relu(Neg(x)), slope | @alpha))
    tests:
      - given: g (float[N,3] x, float[3] s) => (float[N,3] y) { y = PRelu(x, s) }
        expect: y = Sub(Relu(x), Mul(Relu(Neg(x)), s))

  - id: write-out-softplus
    doc: Taking out the part above zero keeps the exponential from overflowing.
    numerics: close
    match: y = Softplus(x)
    replace: y = Add(Relu(x), Log(Add(Exp(Neg(Abs(x))), 1)))
    tests:
      - given: g (float[N] x) => (float[N] y) { y = Softplus(x) }
        expect: y = Add(Relu(x), Log(Add(Exp(Neg(Abs(x))), 1)))

  - id: clip-by-min-and-max
    doc: Clip applies its lower bound and then its upper one.
    numerics: close
    match: y = Clip(x, low?, high?)
    shapes: {low: [], high: []}
    replace: y = Min?(Max?(x, low), high)
    tests:
      - given: g (int64[N] x, int64 a, int64 b) => (int64[N] y) { y = Clip(x, a, b) }
        expect: y = Min(Max(x, a), b)

  - id: rectify-by-max
    doc: Relu is the larger of x and 0.
    numerics: close
    match: y = Relu(x)
    replace: y = Max(x, 0)
    tests:
      - given: g (int32[N] x) => (int32[N] y) { y = Relu(x) }
        expect: y = Max(x, 0)

  - id: select-extreme-by-where
    doc: Integers have no NaN, so a comparison finds the larger or smaller one.
    match: y = @op(a, b)
    types: {a: [int32, int64, uint8]}
    where: op in [Min, Max]
    replace: y = Where(@(Less if op == Min else Greater)(a, b), a, b)
    tests:
      - given: g (int64[N] a, int64[1] b) => (int64[N] y) { y = Min(a, b) }
        expect: y = Where(Less(a, b), a, b)
      - given: g (float[N] a, float[1] b) => (float[N] y) { y = Min(a, b) }
        blocked_by: types

  - id: halve-operands
    doc: Sums and extremes are associative, so each half of the operands can go first.
    numerics: close
    match: y = @op(xs...)
    where: op in [Sum, Min, Max] and len(xs) > 2
    replace: y = @op(@op([v for v in xs[:len(xs) // 2]]...), @op([v for v in xs[len(xs) // 2:]]...))
    tests:
      - given: g (float[N] a, float[N] b, float[N] c, float[1] d) => (float[N] y) { y = Max(a, b, c, d) }
        expect: y = Max(Max(a, b), Max(c, d))
      - given: g (float[N] a, float[N] b) => (float[N] y) { y = Max(a, b) }
        blocked_by: len(xs) > 2

  - id: sum-by-add
    doc: A Sum of one or two is a plain addition.
    match: y = Sum(a, b?) | Max(a) | Min(a)
    replace: y = Add?(a, b)
    tests:
      - given: g (float[N] a, float[N] b) => (float[N] y) { y = Sum(a, b) }
        expect: y = Add(a, b)

  - id: multiply-out-power
    doc: A small whole power is a product.
    numerics: close
    match: y = Pow(x, @n)
    types: {x: [float, double, float16, int32, int64]}
    where: acts_as_scalar(n, x) and n in [2, 3, 4]
    replace: y = Mul?(Mul?(Mul(x, x), @(x if n > 2 else absent)), @(x if n > 3 else absent))
    tests:
      - given: g (float[N] x) => (float[N] y) <int64 n = {3}> { y = Pow(x, n) }
        expect: y = Mul(Mul(x, x), x)
      - given: g (float[N] x) => (float[N] y) <float n = {2.5}> { y = Pow(x, n) }
        blocked_by: n in

  - id: cast-exponent
    doc: An exponent that the type of the base holds is the same exponent in that type.
    numerics: close
    match: y = Pow(x, n)
    types: {x: floats}
    where: dtype(n) != dtype(x) and (lossless(dtype(n), dtype(x)) or fits(values(n), dtype(x)))
    replace: y = Pow(x, Cast<to=@(dtype(x))>(n))
    tests:
      - given: g (float[N] x) => (float[N] y) <int64 n = {5}> { y = Pow(x, n) }
        expect: y = Pow(x, 5)
      - given: g (float[N] x, int64 n) => (float[N] y) { y = Pow(x, n) }
        blocked_by: lossless

  - id: divide-for-reciprocal
    doc: The reciprocal is 1 over x.
    numerics: close
    match: y = Reciprocal(x)
    replace: y = Div(1, x)
    tests:
      - given: g (float[N] x) => (float[N] y) { y = Reciprocal(x) }
        expect: y = Div(1, x)

  - id: negate-by-mul
    doc: Multiplying by -1 changes only the sign.
    match: y = Neg(x)
    replace: y = Mul(x, -1)
    tests:
      - given: g (float[N] x) => (float[N] y) { y = Neg(x) }
        expect: y = Mul(x, -1)

  - id: compare-or-equal
    doc: At least is greater or equal, and NaN is neither.
    match: y = @op(a, b)
    where: op in [GreaterOrEqual, LessOrEqual]
    replace: y = Or(@(Greater if op == GreaterOrEqual else Less)(a, b), Equal(a, b))
    tests:
      - given: g (float[N] a, float[N] b) => (bool[N] y) { y = LessOrEqual(a, b) }
        expect: y = Or(Less(a, b), Equal(a, b))

  - id: find-nan-by-equal
    doc: Only NaN differs from itself.
    match: y = IsNaN(x)
    replace: y = Not(Equal(x, x))
    tests:
      - given: g (float[N] x) => (bool[N] y) { y = IsNaN(x) }
        expect: y = Not(Equal(x, x))

  - id: find-infinity-by-equal
    doc: An infinity equals itself and nothing else.
    match: y = IsInf<detect_negative=@below, detect_positive=@above>(x)
    where: below != 0 or above != 0
    replace: y = Equal(@(Identity if below == 0 else Neg if above == 0 else Abs)(x), @infinity)
    tests:
      - given: g (float[N] x) => (bool[N] y) { y = IsInf(x) }
        expect: y = Equal(Abs(x), _)

  - id: invert-bits-by-sub
    doc: In two's complement, a number and its inverse add up to -1.
    match: y = BitwiseNot(x)
    types: {x: [int8, int16, int32, int64]}
    replace: y = Sub(-1, x)
    tests:
      - given: g (int32[N] x) => (int32[N] y) { y = BitwiseNot(x) }
        expect: y = Sub(-1, x)

  - id: mask-low-bits-by-mod
    doc: The lowest k bits of a number are its remainder by 2 ** k.
    match: y = BitwiseAnd(x, @mask)
    where: acts_as_scalar(mask, x) and mask in [2 ** k - 1 for k in range(1, 31)] and fits([mask + 1], dtype(x))
    replace: y = Mod(x, @(mask + 1))
    tests:
      - given: g (int32[N] x) => (int32[N] y) <int32 m = {15}> { y = BitwiseAnd(x, m) }
        expect: y = Mod(x, 16)
      - given: g (int32[N] x) => (int32[N] y) <int32 m = {6}> { y = BitwiseAnd(x, m) }
        blocked_by: mask in

  - id: select-by-products
    doc: A finite number times 1 is itself, and times 0 adds nothing.
    match: y = Where(c, a, b)
    where: dtype(a) in integers or (dtype(a) in floats and finite(a) and finite(b))
    replace: |
      chosen = Cast<to=@(dtype(a))>(c)
      y = Add(Mul(chosen, a), Mul(Sub(1, chosen), b))
    tests:
      - given: g (bool[N] c, int32[N] a, int32 b) => (int32[N] y) { y = Where(c, a, b) }
        expect: |
          chosen = Cast<to=int32>(c)
          y = Add(Mul(chosen, a), Mul(Sub(1, chosen), b))
      - given: g (bool[N] c, float[N] a, float b) => (float[N] y) { y = Where(c, a, b) }
        blocked_by: finite(a)

  - id: select-by-extremes
    doc: The side that is not chosen is pushed down to minus infinity, which works for all but NaN.
    numerics: lossy
    tolerance: {absolute: 0, relative: 0}
    trades: A NaN on the side of a Where that is not chosen now reaches the result.
    match: y = Where(c, a, b)
    types: {a: floats}
    where: producer(c) != IsNaN
    replace: |
      limit = Mul(Sub(Cast<to=@(dtype(a))>(c), 0.5), @infinity)
      y = Max(Min(a, limit), Min(b, Neg(limit)))
    tests:
      - given: g (bool[N] c, float[N] a, float b) => (float[N] y) { y = Where(c, a, b) }
        expect: |
          limit = Mul(Sub(Cast<to=float>(c), 0.5), _)
          y = Max(Min(a, limit), Min(b, Neg(limit)))
      - given: g (float[N] a, float b) => (float[N] y) { c = IsNaN(a)  y = Where(c, b, a) }
        blocked_by: IsNaN
