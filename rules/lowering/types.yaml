# Computing in another element type.
#
# Each rule puts Casts around one node. The Casts between two such nodes cancel, so only those at the
# edge of a region stay. A target that refuses a type must therefore accept the Casts to and from it.
version: 1
import: [prelude, parts.yaml]
defaults: {fallback: true, stage: lower, kind: separate, priority: -10}

parameters:
  # Compute in int32 also where it is not proved that the numbers fit.
  assume_int32: false

define:
  # Operators whose data is their first input. Any others say where or how.
  movers: |
    [Reshape, Flatten, Squeeze, Unsqueeze, Transpose, Expand, Tile, Slice, Gather, GatherElements, GatherND, Trilu]
  takes_one(op): op in movers + [CumSum, MaxPool] or has_trait(op, "reduction")
  # Operators that take all their inputs as data, and compute on whole numbers without rounding.
  whole_operators: |
    [Add, Sub, Mul, Div, Neg, Abs, Sign, Min, Max, Clip, Relu, Equal, Less, LessOrEqual, Greater, GreaterOrEqual,
      Where, Concat, Range]
  # The type to cast v to, if it has the old one.
  recast(v, old, new): new if dtype(v) == old else absent
  small_integers: [int8, uint8, int16, uint16]

rules:
  - id: compute-in-int32
    doc: Where the operands and the result all fit int32, it computes the same numbers.
    priority: 0
    match: y = @op<...attributes>(xs...)
    where: |
      op in whole_operators + [Mod] and int64 in [dtype(v) for v in xs]
      all(dtype(v) != int64 or fits_int32(v) for v in xs) and (dtype(y) != int64 or fits_int32(y))
    replace: |
      y = Cast?<to=@(recast(y, int64, int64))>(
        @op<...attributes>([Cast?<to=@(recast(v, int64, int32))>(v) for v in xs]...))
    tests:
      - given: g (int16[N] a) => (int64[N] y) <int64 k = {3}> { x = Cast<to=7>(a)  y = Mul(x, k) }
        expect: y = Cast<to=int64>(Mul(Cast<to=int32>(Cast<to=int64>(a)), 3))
      - given: g (int32[N] a) => (int64[N] y) <int64 k = {3}> { x = Cast<to=7>(a)  y = Mul(x, k) }
        blocked_by: fits_int32

  - id: compute-in-int32-on-trust
    doc: The same, on the user's word for all but constants.
    assumes: The int64 numbers that the model computes with fit int32.
    match: y = @op<...attributes>(xs...)
    where: |
      assume_int32 and op in whole_operators + [Mod] and int64 in [dtype(v) for v in xs]
      all(dtype(v) != int64 or not const(v) or fits_int32(v) for v in xs)
    replace: |
      y = Cast?<to=@(recast(y, int64, int64))>(
        @op<...attributes>([Cast?<to=@(recast(v, int64, int32))>(v) for v in xs]...))
    tests:
      - given: g (int64[N] x) => (int64[N] y) { y = Neg(x) }
        set: {assume_int32: true}
        expect: y = Cast<to=int64>(Neg(Cast<to=int32>(x)))
      - given: g (int64[N] x) => (int64[N] y) { y = Neg(x) }
        blocked_by: assume_int32

  - id: move-in-int32
    doc: The same for an operator whose further inputs are axes, sizes or indices, which keep their type.
    match: y = @op<...attributes>(x, more...)
    types: {x: [int64]}
    where: takes_one(op) and fits_int32(x) and fits_int32(y)
    replace: y = Cast<to=int64>(@op<...attributes>(Cast<to=int32>(x), more...))
    tests:
      - given: g (int16[N,2] a) => (int64[2,N] y) { x = Cast<to=7>(a)  y = Transpose(x) }
        expect: y = Cast<to=int64>(Transpose(Cast<to=int32>(Cast<to=int64>(a))))
      - given: g (int64[N,2] x) => (int64[2,N] y) { y = Transpose(x) }
        blocked_by: fits_int32

  - id: index-in-int32
    doc: Every valid index of a short axis fits int32.
    match: y = @op<axis=@axis, ...rest>(x, i, more...)
    types: {i: [int64]}
    where: op in [Gather, GatherElements, ScatterElements] and (fits_int32(i) or shape(x)[axis] < 2 ** 31)
    replace: y = @op<axis=@axis, ...rest>(x, Cast<to=int32>(i), more...)
    tests:
      - given: g (float[5] x, int64[N] i) => (float[N] y) { y = Gather(x, i) }
        expect: y = Gather(x, Cast<to=int32>(i))

  - id: compute-small-integers-in-int32
    doc: int32 holds the operands, and the Cast back drops the same high bits that the small type would.
    match: y = @op(x, more...)
    types: {x: small_integers}
    where: op in whole_operators
    replace: y = Cast<to=@(dtype(y))>(@op(Cast<to=int32>(x), [Cast<to=int32>(v) for v in more]...))
    tests:
      - given: g (uint8[N] a, uint8[N] b) => (uint8[N] y) { y = Add(a, b) }
        expect: y = Cast<to=uint8>(Add(Cast<to=int32>(a), Cast<to=int32>(b)))

  - id: move-in-wider-type
    doc: Moving or comparing entries gives the same ones in any type that holds them all.
    match: y = @op<...attributes>(x, more...)
    types: {x: [bool, int8, uint8, int16, uint16]}
    where: op in movers + [ArgMax, ArgMin] or (op in [ReduceMax, ReduceMin] and size(x) > 0) or op == MaxPool
    replace: y = Cast<to=@(dtype(y))>(@op<...attributes>(Cast<to=@(float if op == MaxPool else int32)>(x), more...))
    tests:
      - given: g (bool[N,2] x) => (bool[2,N] y) { y = Transpose(x) }
        expect: y = Cast<to=bool>(Transpose(Cast<to=int32>(x)))

  - id: select-booleans-in-int32
    doc: As 0 and 1, booleans are selected, joined and compared alike.
    match: y = @op<...attributes>(xs...)
    where: op in [Where, Concat, Equal] and dtype(xs[-1]) == bool
    replace: |
      y = Cast<to=bool>(@op<...attributes>(
        [Cast?<to=@(absent if op == Where and i == 0 else int32)>(v) for i, v in enumerate(xs)]...))
    tests:
      - given: g (bool[N] a, bool[N] b) => (bool[N] y) { y = Equal(a, b) }
        expect: y = Cast<to=bool>(Equal(Cast<to=int32>(a), Cast<to=int32>(b)))

  - id: compute-in-float
    doc: A float holds every number of the 16-bit types, so the result differs only by being rounded once.
    numerics: close
    match: y = @op<...attributes>(xs...)
    where: |
      let narrow = [dtype(v) for v in xs if dtype(v) in [float16, bfloat16]][0]
      narrow in [float16, bfloat16] and dtype(y) in [narrow, bool, int64]
      op not in [Cast, CastLike, BitCast, EyeLike, Shape, Size, Dropout, Range, Attention, Gelu]
    replace: |
      y = Cast?<to=@(recast(y, narrow, narrow))>(
        @op<...attributes>([Cast?<to=@(recast(v, narrow, float))>(v) for v in xs]...))
    tests:
      - given: g (float16[N] x) => (float16[N] y) { y = Erf(x) }
        expect: y = Cast<to=float16>(Erf(Cast<to=float>(x)))

  - id: compute-doubles-in-float
    doc: A float has fewer digits and a smaller range than a double.
    numerics: lossy
    trades: Doubles are computed as floats.
    match: y = @op<...attributes>(xs...)
    where: |
      double in [dtype(v) for v in xs] and dtype(y) in [double, bool, int64]
      op not in [Cast, CastLike, BitCast, EyeLike, Shape, Size, Dropout, Range]
    replace: |
      y = Cast?<to=@(recast(y, double, double))>(
        @op<...attributes>([Cast?<to=@(recast(v, double, float))>(v) for v in xs]...))
    tests:
      - given: g (double[N] x) => (double[N] y) { y = Exp(x) }
        expect: y = Cast<to=double>(Exp(Cast<to=float>(x)))
