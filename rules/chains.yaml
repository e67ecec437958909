# Chains of elementwise operators that one operator can do, and Einsum as MatMul.
version: 1
import: [prelude]
defaults: {kind: fuse, optimizes: [compute, memory]}

define:
  # Whether combining two constants gives one that is no larger than the larger.
  are_alike(a, b): size(a) == 1 or size(b) == 1 or shape(a) == shape(b)
  are_tame(numbers): all([1e-6 <= abs(v) <= 1e6 for v in numbers])
  is_bound(k, x): not present(k) or (acts_as_scalar(k, x) and finite(k))
  # The lowest and highest number that `clamped` lets through. With no bound at all it is a Relu.
  limits(lo, hi, floor, cap): |
    let top = default(hi, default(cap, inf))
    [default(lo, default(floor, -inf if top < inf else 0)), top]
  clamp(v, ends): min(max(v, ends[0]), ends[1])
  # The axes of x that a reduction over these leaves.
  axes_left(x, axes, keep): "[i for i in range(rank(x)) if keep != 0 or i not in axes]"
  # Whether `part` has size 1 on an axis where `whole` may be longer.
  is_repeated(part, whole): |
    any(known(n == 1) and not known(m == 1) for n, m in zip(reversed(shape(part)), reversed(shape(whole))))
  adds_exactly(a, b): fits(a + b, float) and a + b - a == b and a + b - b == a

patterns:
  clamped(x, @lo, @hi, @floor, @cap):
    Relu(x) | Clip(x, @lo, @hi?) | Clip(x, "", @hi) | Max(x, @floor) | Min(x, @cap)

rules:
  # Bounds

  - id: merge-bounds
    doc: Relu, Clip, and Min or Max with a number each clamp to a range, and so do two in a row.
    numerics: close
    priority: 50
    match: y = clamped(clamped(x, @lo1, @hi1, @floor1, @cap1), @lo2, @hi2, @floor2, @cap2)
    types: {x: [float, double, float16, int32, int64, int8, uint8]}
    where: |
      is_bound(floor1, x) and is_bound(cap1, x) and is_bound(floor2, x) and is_bound(cap2, x)
      not known(not all([finite(lo1), finite(hi1), finite(lo2), finite(hi2)]))
      let first = limits(lo1, hi1, floor1, cap1)
      let second = limits(lo2, hi2, floor2, cap2)
      let top = clamp(first[1], second)
      let bottom = min(max(first[0], second[0]), top)
      # A Clip without one of its bounds still makes an infinity finite, so none is introduced.
      let had_clip = present(lo1) or present(hi1) or present(lo2) or present(hi2)
      had_clip or (bottom > -inf and top < inf and (opset >= 12 or dtype(x) == float))
    replace: y = Clip(x, @(bottom if bottom > -inf else lo1), @(top if top < inf else hi1))
    tests:
      - given: |
          g (float[N] x) => (float[N] y) <float six = {6}> { t = Relu(x)  y = Clip(t, "", six) }
        expect: y = Clip(x, 0, 6)
      - given: |
          g (int64[N] x) => (int64[N] y) <int64 a = {2}, int64[1] b = {-3}> {
            t = Min(a, x)  y = Max(t, b)
          }
        expect: y = Clip(x, -3, 2)
      - given: |
          g (float[N] x) => (float[N] y) <float a = {1}, float b = {2}, float c = {3}> {
            t = Clip(x, a, b)  y = Clip(t, c)
          }
        expect: y = Clip(x, 3, 3)
      - given: |
          g (float[N] x) => (float[1,N] y) <float[1,1] c = {6}> { t = Relu(x)  y = Min(t, c) }
        blocked_by: is_bound
      - given: |
          g (float[N] x) => (float[N] y) <float c = {1}> { t = Relu(x)  y = Max(t, c) }
        blocked_by: had_clip or

  - id: merge-constant-extremes
    doc: Min and Max are associative, so two constants can be compared beforehand.
    numerics: close
    priority: 50
    match: y = @op(@op(x, @a), @b)
    where: op in [Min, Max] and finite(a) and finite(b) and are_alike(a, b)
    replace: y = @op(x, @op(a, b))
    tests:
      - given: |
          g (float[2] x) => (float[2] y) <float[2] a = {1, 4}, float b = {3}> {
            t = Min(x, a)  y = Min(b, t)
          }
        expect: y = Min(x, [1, 3])
      - given: |
          g (float[1] x) => (float[2,2] y) <float[2] a = {1, 4}, float[2,1] b = {2, 3}> {
            t = Max(x, a)  y = Max(t, b)
          }
        blocked_by: are_alike

  - id: merge-constant-operands
    doc: The constants among three or more operands can be combined beforehand.
    optimizes: [compute]
    numerics: close
    priority: 50
    match: y = @op(x, @a, @b, more?)
    where: |
      op in [Min, Max, Sum] and finite(a) and finite(b) and are_alike(a, b)
      op != Sum or keeps_digits(magnitude(a) + magnitude(b), x)
    replace: y = @op(x, @op(a, b), more?)
    tests:
      - given: |
          g (float[2] x) => (float[2] y) <float[2] a = {1, 4}, float b = {3}> { y = Max(a, x, b) }
        expect: y = Max(x, [3, 4])
      - given: |
          g (float[2] x) => (float[2] y) <float a = {12582912}, float b = {-12582912}>
          { y = Sum(x, a, b) }
        blocked_by: keeps_digits

  - id: merge-relu-into-max
    doc: Relu is Max with 0, which a constant beside it can take in.
    numerics: close
    priority: 50
    match: y = Max(Relu(x), @c) | Relu(Max(x, @c))
    where: finite(c)
    replace: y = Max(x, Relu(c))
    tests:
      - given: |
          g (float[2] x) => (float[2] y) <float[2] c = {-1, 4}> { t = Relu(x)  y = Max(t, c) }
        expect: y = Max(x, [0, 4])
      - given: |
          g (float[2] x) => (float[2] y) <float c = {nan}> { t = Relu(x)  y = Max(t, c) }
        blocked_by: finite

  - id: merge-reductions
    doc: Sums, products, means and extremes can take in all their axes at once.
    numerics: close
    match: |
      t = @op<keepdims=@keep, axes=@listed1>(x, @given1?)
      y = @op<keepdims=@keep, axes=@listed2>(t, @given2?)
    types: {x: wide_floats}
    where: |
      op in [ReduceSum, ReduceProd, ReduceMean, ReduceMax, ReduceMin] and not known(size(x) == 0)
      let first = axis_of(default(listed1, given1), x)
      let second = permuted(axes_left(x, first, keep), default(listed2, given2))
      len(first) > 0 and len(second) > 0
    replace: y = @op<keepdims=@keep>(x, @([i for i in range(rank(x)) if i in first + second]))
    tests:
      - given: g (float[N,2,3] x) => (float[N] y) <int64[1] a = {1}>
          { t = ReduceMean<keepdims=0>(x, a)  y = ReduceMean<keepdims=0>(t, a) }
        expect: y = ReduceMean<keepdims=0>(x, [1, 2])
      - given: |
          <ir_version: 7, opset_import: ["" : 11]>
          g (float[2,3] x) => (float[1,1] y)
          { t = ReduceMax<axes=[0]>(x)  y = ReduceMax<axes=[1]>(t) }
        expect: y = ReduceMax<axes=[0, 1]>(x)
      - given: g (float[2,3] x) => (float[1,1] y) <int64[1] a = {0}, int64[1] b = {1}>
          { t = ReduceSumSquare(x, a)  y = ReduceSumSquare(t, b) }
        blocked_by: op in

  # Negations

  - id: fold-not-into-where
    doc: Negating the condition swaps the two choices, of which a runtime may turn one's -0 into 0.
    kind: eliminate
    numerics: close
    priority: 50
    match: |
      t = Not(condition)
      y = Where(t, a, b)
    shared: [t]
    replace: y = Where(condition, b, a)
    tests:
      - given: |
          g (bool[N] c, float[N] a, float[N] b) => (float[N] y) { t = Not(c)  y = Where(t, a, b) }
        expect: y = Where(c, b, a)

  - id: fold-not-into-comparison
    doc: Integers have no NaN, so each of their comparisons has an opposite.
    match: y = Not(@op(a, b))
    types: {a: wide_integers}
    where: |
      let comparisons = [Less, Greater, LessOrEqual, GreaterOrEqual]
      op in comparisons
    # Of the comparisons of two ranges, tract gets only Greater right.
    when: op != Greater or not known(all(Range in [producer(v) for v in upstream(t, 4)] for t in [a, b]))
    replace: y = @(reversed(comparisons)[index(comparisons, op)])(a, b)
    tests:
      - given: |
          g (int64[N] a, int64[N] b) => (bool[N] y) { t = Less(a, b)  y = Not(t) }
        expect: y = GreaterOrEqual(a, b)
      - given: |
          g (int64 n) => (bool[?,?] y) <int64 z = {0}, int64 o = {1}, int64[1] f = {0}, int64[1] l = {1}>
          { r = Range(z, n, o)  a = Unsqueeze(r, f)  b = Unsqueeze(r, l)  t = Greater(a, b)  y = Not(t) }
        blocked_by: Range
      - given: |
          g (float[N] a, float[N] b) => (bool[N] y) { t = Less(a, b)  y = Not(t) }
        blocked_by: types

  - id: fold-neg-into-sum
    doc: Adding a negated number subtracts it, and subtracting one adds it.
    match: y = Add(x, Neg(added)) | Sub(x, Neg(subtracted))
    types: {x: [float, double, float16, int32, int64]}
    replace: y = @(Sub if present(added) else Add)(x, added | subtracted)
    tests:
      - given: |
          g (float[N] a, float[N] b) => (float[N] y) { t = Neg(a)  y = Add(t, b) }
        expect: y = Sub(b, a)
      - given: |
          g (int8[N] a, int8[N] b) => (int8[N] y) { t = Neg(a)  y = Add(t, b) }
        blocked_by: types

  # All layers of a rotary embedding then share one signed table. Its fusions need the Neg, so this waits.
  - id: move-sign-to-factor
    doc: Negating a part before a product is negating that part of the other factor.
    kind: other
    optimizes: [compute]
    priority: -10
    match: |
      t = Concat<axis=@axis>(Neg(a), b)
      y = Mul(t, table)
    types: {a: floats}
    where: |
      is_last(axis, t) and shape(table)[-1] == shape(t)[-1] and shape(t)[-1] <= 1024
      let signs = [-1] * shape(a)[-1] + [1] * shape(b)[-1]
      len(signs) > 1
    when: (const(table) or is_repeated(table, t)) and "onnxruntime" not in targets
    replace: y = Mul(Concat<axis=@axis>(a, b), Mul(table, @signs))
    tests:
      - given: g (float[N,2] a, float[N,1] b, float[1,3] s) => (float[N,3] y)
          { n = Neg(a)  t = Concat<axis=1>(n, b)  y = Mul(t, s) }
        expect: y = Mul(Concat<axis=1>(a, b), Mul(s, [-1, -1, 1]))
      - given: g (float[4,2] a, float[4,1] b, float[4,3] s) => (float[4,3] y)
          { n = Neg(a)  t = Concat<axis=1>(n, b)  y = Mul(t, s) }
        blocked_by: const(table)

  # Arithmetic. float16 is mostly left alone, as its range is too narrow to regroup products.

  - id: divide-instead-of-reciprocal
    doc: Multiplying by a reciprocal is dividing, with one rounding less.
    optimizes: [compute]
    numerics: close
    match: y = Mul(x, Reciprocal(z) | Div(1, z))
    types: {x: wide_floats}
    replace: y = Div(x, z)
    tests:
      - given: |
          g (float[N,4] x, float[N,1] z) => (float[N,4] y) { r = Reciprocal(z)  y = Mul(r, x) }
        expect: y = Div(x, z)
      - given: |
          g (int64[N] x, int64[N] z) => (int64[N] y) <int64 one = {1}> {
            r = Div(one, z)  y = Mul(x, r)
          }
        blocked_by: types

  - id: merge-constant-factors
    doc: Two constant factors are one, as long as their product is far from overflow and underflow.
    numerics: close
    match: y = @outer(@inner(x, @a), @b)
    types: {x: wide_floats}
    where: |
      inner in [Mul, Div] and outer in [Mul, Div] and are_alike(a, b)
      # Two numbers must combine exactly, as a Floor or Cast further on would magnify a rounding.
      size(a) * size(b) != 1 or fits(a * b if inner == outer else a / b, float)
      are_tame(values(a) + values(b))
    replace: y = @inner(x, @(Mul if inner == outer else Div)(a, b))
    tests:
      - given: |
          g (float[2] x) => (float[2] y) <float[2] a = {3, 5}, float b = {2}> {
            t = Mul(a, x)  y = Div(t, b)
          }
        expect: y = Mul(x, [1.5, 2.5])
      - given: |
          g (float[2] x) => (float[2] y) <float[2] a = {1, 1e30}> { t = Mul(x, a)  y = Mul(t, a) }
        blocked_by: are_tame
      - given: |
          g (float[2] x) => (float[2] y) <float a = {0.1}, float b = {3}> {
            t = Div(x, a)  y = Mul(t, b)
          }
        blocked_by: fits

  - id: merge-constant-terms
    doc: Two constant terms are one if they neither cancel nor lose a digit when added.
    numerics: close
    match: y = @outer(@inner(x, @a), @b)
    types: {x: wide_floats}
    where: |
      inner in [Add, Sub] and outer in [Add, Sub] and size(a) == 1 and size(b) == 1
      let second = b if inner == outer else -b
      a * second > 0 and abs(a + second) < 1000 and adds_exactly(a, second)
    replace: y = @inner(x, @(Add if inner == outer else Sub)(a, b))
    tests:
      - given: |
          g (float[2] x) => (float[2] y) <float a = {3}, float b = {-0.5}> {
            t = Add(x, a)  y = Sub(t, b)
          }
        expect: y = Add(x, 3.5)
      - given: |
          g (float[2] x) => (float[2] y) <float a = {12582912}> { t = Add(x, a)  y = Sub(t, a) }
        blocked_by: a * second
      - given: |
          g (float[2] x) => (float[2] y) <float a = {1}, float b = {1e-10}> {
            t = Add(x, a)  y = Add(t, b)
          }
        blocked_by: adds_exactly

  - id: merge-integer-constants
    doc: Integer sums and products are exact, so their constants can be combined first.
    match: y = @outer(@inner(x, @a), @b)
    types: {x: wide_integers}
    where: |
      inner in [Add, Sub, Mul] and outer in [Add, Sub, Mul] and (inner == Mul) == (outer == Mul)
      are_alike(a, b)
    replace: y = @inner(x, @(Mul if inner == Mul else Add if inner == outer else Sub)(a, b))
    tests:
      - given: |
          g (int64[2] x) => (int64[2] y) <int64 a = {3}, int64 b = {1}> {
            t = Sub(x, a)  y = Add(b, t)
          }
        expect: y = Sub(x, 2)
      - given: |
          g (int64[2] x) => (int64[2] y) <int64 a = {3}> { t = Div(x, a)  y = Mul(t, a) }
        blocked_by: inner in

  - id: merge-scales-of-matmul
    doc: A number that scales one side of a matrix product can scale the other side instead.
    numerics: close
    priority: 10
    match: y = MatMul(Mul(p, @a), Mul(q, @b))
    types: {p: floats}
    where: |
      size(a) == 1 and acts_as_scalar(b, p) and acts_as_scalar(b, q)
      are_tame(values(a) + values(b))
      dtype(p) != float16 or all(1 / 16 <= abs(v) <= 1 for v in values(a) + values(b))
    replace: y = MatMul(Mul(p, Mul(a, b)), q)
    tests:
      - given: |
          g (float[N,3] p, float[3,N] q) => (float[N,N] y) <float c = {0.5}> {
            a = Mul(p, c)  b = Mul(q, c)  y = MatMul(a, b)
          }
        expect: y = MatMul(Mul(p, 0.25), q)
      - given: |
          g (float[2,2] p, float[2,2] q) => (float[2,2] y) <float[2] c = {2, 3}> {
            a = Mul(p, c)  b = Mul(q, c)  y = MatMul(a, b)
          }
        blocked_by: size(a)
      - given: |
          g (float16[2,2] p, float16[2,2] q) => (float16[2,2] y) <float16 c = {23552}> {
            a = Mul(p, c)  b = Mul(q, c)  y = MatMul(a, b)
          }
        blocked_by: float16

  - id: lift-scale-to-projection
    doc: A number scales every element alike, so it can move up to weights that can take it in.
    kind: other
    optimizes: [compute]
    priority: 10
    match: |
      projected = MatMul(_, @_) | Add(MatMul(_, @_), @_)
      y = @scale(Transpose<perm=@p>(Reshape<...rest>(projected, target)), @k)
    types: {projected: wide_floats}
    where: scale in [Mul, Div] and size(k) == 1 and rank(k) <= len(p) and rank(projected) > 0
    replace: y = Transpose<perm=@p>(Reshape<...rest>(@scale(projected, Reshape(k, [1])), target))
    tests:
      - given: |
          g (float[N,1] x) => (float[2,N,1] y)
          <float[1,2] w = {1, 2}, int64[3] s = {0, 2, 1}, float k = {3}> {
            m = MatMul(x, w)  r = Reshape(m, s)  t = Transpose<perm=[1,0,2]>(r)  y = Mul(t, k)
          }
        expect: |
          g (float[N,1] x) => (float[2,N,1] y)
          <float[1,2] w = {1, 2}, int64[3] s = {0, 2, 1}, float[1] k = {3}> {
            m = MatMul(x, w)  u = Mul(m, k)  r = Reshape(u, s)  y = Transpose<perm=[1,0,2]>(r)
          }
      - given: |
          g (float[2,1] x) => (float[2,2] y)
          <float[1,2] w = {1, 2}, int64[2] s = {2, 2}, float[2] k = {3, 4}> {
            m = MatMul(x, w)  r = Reshape(m, s)  t = Transpose(r)  y = Mul(t, k)
          }
        blocked_by: size(k)

  - id: lift-scale-over-rotation
    doc: A rotary embedding is linear, so a number that scales its result can scale the weights.
    kind: other
    optimizes: [compute]
    numerics: close
    match: |
      projected = MatMul(_, @_) | Add(MatMul(_, @_), @_)
      t = Transpose<perm=@p>(Reshape<...rest>(projected, target))
      low, high = Split<axis=@along, ..._>(t, _?)
      y = Mul(Add(Mul(t, cos), Mul(Concat<axis=@axis>(Neg(high), low), sin)), @k)
    types: {projected: floats}
    where: |
      acts_as_scalar(k, t) and rank(projected) > 0 and 1 / 256 <= abs(k) <= 1
      let half = shape(low)[along]
      const(half) and shape(high)[along] == half and shape(t)[along] == 2 * half
    replace: |
      t = Transpose<perm=@p>(Reshape<...rest>(Mul(projected, Reshape(k, [1])), target))
      low, high = Split<axis=@along>(t, @([half, half]))
      y = Add(Mul(t, cos), Mul(Concat<axis=@axis>(Neg(high), low), sin))
    tests:
      - given: |
          g (float[3,1] x, float[2,1] c) => (float[2,3] y)
          <float[1,2] w = {1, 2}, int64[2] s = {3, 2}, float k = {0.5}> {
            m = MatMul(x, w)  r = Reshape(m, s)  t = Transpose(r)  l, h = Split<num_outputs=2>(t)
            n = Neg(h)  j = Concat<axis=0>(n, l)  a = Mul(t, c)  b = Mul(j, c)  u = Add(a, b)
            y = Mul(u, k)
          }
        expect: |
          t = Transpose(Reshape(Mul(MatMul(x, _), [0.5]), [3, 2]))
          l, h = Split(t, [1, 1])
          y = Add(Mul(t, c), Mul(Concat<axis=0>(Neg(h), l), c))
      - given: |
          g (float[3,1] x, float[2,1] c) => (float[2,3] y)
          <float[1,2] w = {1, 2}, int64[2] s = {3, 2}, float[3] k = {0.5, 1, 1}> {
            m = MatMul(x, w)  r = Reshape(m, s)  t = Transpose(r)  l, h = Split<num_outputs=2>(t)
            n = Neg(h)  j = Concat<axis=0>(n, l)  a = Mul(t, c)  b = Mul(j, c)  u = Add(a, b)
            y = Mul(u, k)
          }
        blocked_by: acts_as_scalar

  # After merge-scales-of-matmul, which brings the key's factor here too.
  - id: lift-scale-over-split
    doc: A number that scales one third of a packed projection scales those columns of its weights.
    kind: other
    optimizes: [compute]
    numerics: close
    match: |
      projected = MatMul(_, @_) | Add(MatMul(_, @_), @_)
      q, key, value = Split<axis=@axis, ...parts>(projected, sizes?)
      y = @scale(Transpose<perm=@p>(Reshape<...rest>(q, target)), @k)
    roots: [q, key, value]
    types: {projected: wide_floats}
    where: |
      scale in [Mul, Div] and size(k) == 1 and rank(k) <= len(p) and are_tame(values(k))
      let factors = values(k) * shape(q)[-1] + [1.0] * (shape(key)[-1] + shape(value)[-1])
      is_last(axis, projected) and len(factors) > 1
    when: len(readers(q)) == 1
    replace: |
      scaled, key, value = Split<axis=@axis, ...parts>(@scale(projected, @factors), sizes)
      q = @(Div if scale == Mul else Mul)(scaled, Reshape(k, [1]))
      y = Transpose<perm=@p>(Reshape<...rest>(scaled, target))
    tests:
      - given: |
          g (float[2,1] x) => (float[1,2] y, float[2,1] b, float[2,1] c)
          <float[1,3] w = {1, 2, 3}, int64[2] s = {2, 1}, float k = {4}> {
            m = MatMul(x, w)  a, b, c = Split<axis=1, num_outputs=3>(m)
            r = Reshape(a, s)  t = Transpose(r)  y = Mul(t, k)
          }
        expect: |
          a, b, c = Split<axis=1, num_outputs=3>(Mul(MatMul(x, _), [4, 1, 1]))
          y = Transpose(Reshape(a, [2, 1]))
      - given: |
          g (float[3,1] x) => (float[1,2] y, float[1,2] b, float[1,2] c)
          <float[1,2] w = {1, 2}, int64[2] s = {2, 1}, float k = {4}> {
            m = MatMul(x, w)  a, b, c = Split<num_outputs=3>(m)
            r = Reshape(a, s)  t = Transpose(r)  y = Mul(t, k)
          }
        blocked_by: is_last

  # Einsum

  - id: replace-einsum-by-matmul
    doc: An equation that sums the last axis of one side against the rows of the other is a MatMul.
    kind: other
    optimizes: [compute]
    numerics: close
    priority: 50
    match: y = Einsum<equation=@equation>(a, b)
    types: {a: [float, double, float16, int32, int64]}
    where: |
      let plan = einsum_product(equation, [rank(a), rank(b)])
      # No operand and no result needs a Transpose.
      all(perm == range(len(perm)) for perm in plan[:3])
      # The numbers of batch, row, summed and column axes. A single matrix b serves any number of row axes.
      let counts = plan[3]
      counts[1:] == [1, 1, 1] or counts == [0, rank(a) - 1, 1, 1] and rank(a) > 1
      # Einsum would broadcast a summed axis of size 1.
      shape(a)[-1] == shape(b)[-2]
    replace: y = MatMul(a, b)
    tests:
      - given: |
          g (float[B,2,3] a, float[B,3,4] b) => (float[B,2,4] y) {
            y = Einsum<equation="bij, bjk -> bik">(a, b)
          }
        expect: y = MatMul(a, b)
      - given: |
          g (float[3,3] a, float[3,3] b) => (float[3,3] y) {
            y = Einsum<equation="ij,jk->ki">(a, b)
          }
        blocked_by: perm == range
