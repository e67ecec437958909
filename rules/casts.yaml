# Casts that do nothing, and Casts in a row.
version: 1
import: [prelude]
defaults: {kind: eliminate, optimizes: [compute, memory]}

rules:
  - id: remove-noop-cast
    doc: A value keeps its own type unchanged, except that float8e5m2 may saturate its infinities.
    priority: 100
    match: y = Cast<to=@to, ..._>(x)
    where: dtype(x) == to and to != float8e5m2
    replace: y = x
    tests:
      - given: g (float[2] x) => (float[2] y) { t = Cast<to=1>(x)  y = Relu(t) }
        expect: y = Relu(x)
      - given: g (float[2] x) => (double[2] y) { y = Cast<to=11>(x) }
        blocked_by: dtype(x) == to

  - id: merge-casts
    doc: >
      A Cast that loses nothing hands the same numbers to the next one, whose result depends on
      nothing else unless it is a string or a type of under 8 bits or a float8.
    priority: 50
    match: |
      t = Cast<to=@mid, ..._>(x)
      y = Cast<to=@to, ...rest>(t)
    shared: [t]
    where: lossless(dtype(x), mid) and to in floats + integers + [bool, bfloat16]
    replace: y = Cast<to=@to, ...rest>(x)
    tests:
      - given: g (float16[2] x) => (double[2] y) { t = Cast<to=1>(x)  y = Cast<to=11>(t) }
        expect: y = Cast<to=double>(x)
      - given: g (float[2] x) => (float[2] y) { t = Cast<to=10>(x)  y = Cast<to=1>(t) }
        blocked_by: lossless
      - given: g (int32[2] x) => (string[2] y) { t = Cast<to=11>(x)  y = Cast<to=8>(t) }
        blocked_by: to in floats

  - id: merge-lossy-casts
    doc: Going straight to the last type skips the rounding or truncation of the one in between.
    numerics: lossy
    priority: 30
    match: |
      t = Cast<to=_, ..._>(x)
      y = Cast<to=@to, ...rest>(t)
    shared: [t]
    replace: y = Cast<to=@to, ...rest>(x)
    tests:
      - given: g (float[2] x) => (double[2] y) { t = Cast<to=10>(x)  y = Cast<to=11>(t) }
        expect: y = Cast<to=double>(x)

  - id: resolve-cast-like
    doc: CastLike reads only the type of its second input.
    kind: other
    optimizes: [compute]
    priority: 50
    match: y = CastLike<...rest>(x, like)
    # tract takes the result of a Cast to int64 for sizes, which it cannot sum up or return.
    when: dtype(like) != int64 or const(x) or known(dtype(x) in integers) or "_portable" not in targets
    replace: y = Cast<to=@(dtype(like)), ...rest>(x)
    tests:
      - given: g (float[2] x, double[3] like) => (double[2] y) { y = CastLike(x, like) }
        expect: y = Cast<to=double>(x)
