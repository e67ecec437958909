# Shape, Slice, Split, Pad, Expand, Tile and Trilu: their newer forms, and each in terms of the others.
version: 1
import: [prelude, parts.yaml]
defaults: {fallback: true, stage: lower, kind: separate}

define:
  # For each of r axes, its place among those that are listed, counted from 1; or 0.
  places(axes, r): "[index(positive(axes, r), i) + 1 if i in positive(axes, r) else 0 for i in range(r)]"
  # The first axis that a Pad of rank r changes.
  first_padded(pads, r): "[i for i in range(r) if pads[i] != 0 or pads[i + r] != 0][0]"
  without_axis(pads, axis, r): "[0 if i % r == axis else n for i, n in enumerate(pads)]"

rules:
  - id: slice-whole-shape
    doc: The bounds of a Shape count and clamp as those of a Slice do.
    match: y = Shape<start=@start, end=@end>(x)
    where: start != 0 or present(end)
    replace: y = Slice(Shape(x), @([start]), @([default(end, int64_max)]), [0])
    tests:
      - given: g (float[A,B,C] x) => (int64[1] y) { y = Shape<start=1, end=-1>(x) }
        expect: y = Slice(Shape(x), [1], [-1], [0])
      - given: g (float[A,B] x) => (int64[2] y) { y = Shape(x) }
        blocked_by: start != 0

  - id: count-by-product-of-shape
    doc: The number of elements is the product of the sizes.
    match: y = Size(x)
    where: rank(x) > 0
    replace: y = ReduceProd<keepdims=0>(Shape(x))
    tests:
      - given: g (float[A,B] x) => (int64 y) { y = Size(x) }
        expect: y = ReduceProd<keepdims=0>(Shape(x))

  - id: make-empty-without-reshape
    doc: A tensor with a size of 0 has no elements to take from the input.
    match: y = Reshape<allowzero=1>(x, s)
    where: 0 in values(s) and -1 not in values(s)
    replace: y = Cast<to=@(dtype(x))>(ConstantOfShape(s))
    tests:
      - given: g (float[0,3] x) => (float[3,0] y) <int64[2] s = {3,0}> { y = Reshape<allowzero=1>(x, s) }
        expect: "g (float[0,3] x) => (float[3,0] y) <float[3,0] y = {}> {}"

  - id: spell-as-reshape
    doc: These operators keep the order of the elements, so the shape of the result says it all.
    match: y = Flatten<axis=_>(x) | Squeeze(x, _) | Unsqueeze(x, _)
    where: can_reshape(x)
    replace: y = Reshape(x, @(shape(y)))
    tests:
      - given: g (float[N,2,3] x) => (float[N,6] y) { y = Flatten(x) }
        expect: y = Reshape(x, [0, 6])

  - id: give-split-its-sizes
    doc: Where the sizes of the parts are known, they can be listed.
    match: parts... = Split<axis=@axis, num_outputs=_>(x)
    where: |
      let sizes = [shape(part)[axis] for part in parts]
      const(sizes) and min(sizes) > 0
    replace: parts... = Split<axis=@axis>(x, @sizes)
    tests:
      - given: g (float[5] x) => (float[3] a, float[2] b) { a, b = Split<num_outputs=2>(x) }
        expect: a, b = Split(x, [3, 2])
      - given: g (float[N] x) => (float[?] a, float[?] b) { a, b = Split<num_outputs=2>(x) }
        blocked_by: const(sizes)

  - id: split-evenly-by-slices
    doc: Each part is as long as the axis over their number, rounded up, and Slice clamps the last.
    priority: -10
    match: parts... = Split<axis=@axis, num_outputs=_>(x)
    replace: |
      step = Div(Add(Gather(Shape(x), @([axis])), @(len(parts) - 1)), @(len(parts)))
      parts... = [Slice(x, Mul(step, @i), Mul(step, @(i + 1)), @([axis])) for i in range(len(parts))]...
    tests:
      - given: g (float[N] x) => (float[?] a, float[?] b) { a, b = Split<num_outputs=2>(x) }
        expect: |
          step = Div(Add(Gather(Shape(x), [0]), 1), 2)
          a = Slice(x, Mul(step, 0), Mul(step, 1), [0])
          b = Slice(x, Mul(step, 1), Mul(step, 2), [0])

  - id: split-by-slices
    doc: Each part ends at the running total of the sizes.
    priority: -10
    match: parts... = Split<axis=@axis>(x, sizes)
    where: not known(size(sizes) != len(parts))
    replace: |
      ends = CumSum(sizes, 0)
      starts = Sub(ends, sizes)
      parts... = [Slice(x, Gather(starts, @([i])), Gather(ends, @([i])), @([axis])) for i in range(len(parts))]...
    tests:
      - given: g (float[5] x) => (float[3] a, float[2] b) <int64[2] s = {3,2}> { a, b = Split(x, s) }
        expect: |
          a = Slice(x, [0], [3], [0])
          b = Slice(x, [3], [5], [0])

  - id: slice-axes-in-turn
    doc: Each axis is sliced on its own, so the list of them can be cut in two.
    match: y = Slice(x, @starts, @ends, @axes?, @steps?)
    where: |
      let n = len(starts) // 2
      let along = default(axes, range(len(starts)))
      let by = default(steps, [1] * len(starts))
      n > 0 and distinct(axis_of(along, x))
    replace: |
      t = Slice(x, @(starts[:n]), @(ends[:n]), @(along[:n]), @(by[:n]))
      y = Slice(t, @(starts[n:]), @(ends[n:]), @(along[n:]), @(by[n:]))
    tests:
      - given: g (float[4,5] x) => (float[2,2] y) <int64[2] a = {1,2}, int64[2] b = {3,4}> { y = Slice(x, a, b) }
        expect: y = Slice(Slice(x, [1], [3], [0], [1]), [2], [4], [1], [1])

  - id: stride-by-gather
    doc: Slicing the positions of an axis gives those of the entries that are kept.
    match: y = Slice(x, @start, @end, @axes, @step)
    where: len(axes) == 1 and step[0] != 1 and const(shape(x)[axes[0]]) and size(start) == 1
    replace: |
      y = Gather<axis=@(axes[0])>(x, Slice(Cast<to=int64>(@(range(shape(x)[axes[0]]))), @start, @end, @([0]), @step))
    tests:
      - given: g (float[N,5] x) => (float[N,2] y) <int64[1] a = {1}, int64[1] b = {9}, int64[1] s = {2}> { y = Slice(x, a, b, a, s) }
        expect: y = Gather<axis=1>(x, [1, 3])
      - given: g (float[2,N] x) => (float[2,?] y) <int64[1] a = {1}, int64[1] b = {9}, int64[1] s = {2}> { y = Slice(x, a, b, a, s) }
        blocked_by: const(shape

  - id: stride-by-gather-of-range
    doc: A forward Slice keeps the positions from its start to its end, or to that of the axis.
    priority: -10
    match: y = Slice(x, @start, @end, @axes, @step)
    where: |
      len(axes) == 1 and 1 < step[0] < 2 ** 31 and 0 <= start[0] < 2 ** 31 and end[0] >= 2 ** 31 - 1
      let axis = axes[0]
    replace: |
      stop = Min?(length(x, @axis), @(end[0] if end[0] < 2 ** 62 else absent))
      y = Gather<axis=@axis>(x, Range(@(start[0]), stop, @(step[0])))
    tests:
      - given: g (float[2,N] x) => (float[2,?] y) <int64[1] a = {1}, int64[1] b = {9999999999}, int64[1] s = {2}> { y = Slice(x, a, b, a, s) }
        expect: y = Gather<axis=1>(x, Range(1, Min(Gather(Shape(x), 1), 9999999999), 2))

  - id: stride-by-reshape
    doc: With the axis cut into rows of one step, every step-th entry is one column.
    priority: -10
    match: y = Slice(x, @start, _, @axes, @step)
    where: |
      let axis = axis_of(axes[0], x)
      let rows = shape(y)[axis]
      len(axes) == 1 and 0 <= start[0] < step[0] and step[0] > 1 and rows * step[0] == shape(x)[axis]
      can_reshape(x)
    replace: |
      table = Reshape(x, @(shape(x)[:axis] + [rows, step[0]] + shape(x)[axis + 1:]))
      y = Squeeze(Slice(table, @([start[0]]), @([start[0] + 1]), @([axis + 1])), @([axis + 1]))
    tests:
      - given: g (float[N,6] x) => (float[N,3] y) <int64[1] a = {1}, int64[1] b = {9}, int64[1] s = {2}> { y = Slice(x, a, b, a, s) }
        expect: y = Squeeze(Slice(Reshape(x, [0, 3, 2]), [1], [2], [2]), [2])
      - given: g (float[N,5] x) => (float[N,2] y) <int64[1] a = {1}, int64[1] b = {9}, int64[1] s = {2}> { y = Slice(x, a, b, a, s) }
        blocked_by: rows * step

  - id: pad-all-axes
    doc: An axis that is not listed is padded by 0.
    match: y = Pad<mode=@mode>(x, pads, fill?, @axes)
    where: |
      let before = places(axes, rank(x))
      let after = [i + len(axes) if i > 0 else 0 for i in before]
    replace: y = Pad<mode=@mode>(x, Gather(Concat<axis=0>([0], pads), @(before + after)), fill?)
    tests:
      - given: g (float[N,3] x) => (float[N,6] y) <int64[2] p = {1,2}, int64[1] a = {-1}> { y = Pad(x, p, , a) }
        expect: y = Pad(x, [0, 1, 0, 2])

  - id: crop-by-slice
    doc: A negative amount cuts entries off, and a constant border does not depend on them.
    match: y = Pad(x, @pads, fill?)
    where: |
      let r = len(pads) // 2
      -(2 ** 31) < min(pads) < 0 and max(pads) < 2 ** 31
    replace: |
      padded = Pad(x, @([max(n, 0) for n in pads]), fill?)
      y = Slice(padded, @([max(-n, 0) for n in pads[:r]]), @([n if n < 0 else int64_max for n in pads[r:]]))
    tests:
      - given: g (float[5] x) => (float[6] y) <int64[2] p = {2,-1}> { y = Pad(x, p) }
        expect: y = Slice(Pad(x, [2, 0]), [0], [-1])

  - id: wrap-by-concat
    doc: A border that wraps around is the other end of the axis.
    match: y = Pad<mode="wrap">(x, @pads, _)
    where: |
      let r = rank(x)
      let axis = first_padded(pads, r)
      let rest = without_axis(pads, axis, r)
      min(pads) >= 0 and max(pads[axis], pads[axis + r]) <= shape(x)[axis]
    replace: |
      tail = Slice(x, @([-pads[axis] if pads[axis] > 0 else int64_max]), @([int64_max]), @([axis]))
      joined = Concat<axis=@axis>(tail, x, Slice(x, [0], @([pads[axis + r]]), @([axis])))
      y = Pad?<mode="wrap">(joined, @(rest if max(rest) > 0 else absent))
    tests:
      - given: g (float[N,3] x) => (float[N,6] y) <int64[4] p = {0,1,0,2}> { y = Pad<mode="wrap">(x, p) }
        expect: y = Concat<axis=1>(Slice(x, [-1], _, [1]), x, Slice(x, [0], [2], [1]))

  - id: pad-by-gather
    doc: Padding the positions of an axis says which entry each new one copies.
    priority: -10
    opset: {min: 11}
    match: y = Pad<mode=@mode>(x, @pads, _)
    where: |
      let r = rank(x)
      let axis = first_padded(pads, r)
      let rest = without_axis(pads, axis, r)
      mode != "constant" and min(pads) >= 0 and const(shape(x)[axis])
    replace: |
      sources = Pad<mode=@mode>(Cast<to=int64>(@(range(shape(x)[axis]))), @([pads[axis], pads[axis + r]]))
      y = Pad?<mode=@mode>(Gather<axis=@axis>(x, sources), @(rest if max(rest) > 0 else absent))
    tests:
      - given: g (float[N,3] x) => (float[N,6] y) <int64[4] p = {0,1,0,2}> { y = Pad<mode="reflect">(x, p) }
        expect: y = Gather<axis=1>(x, [1, 0, 1, 2, 1, 0])

  - id: expand-by-tile
    doc: Broadcasting repeats each axis of size 1.
    match: y = Expand(x, _)
    where: |
      let sizes = [1] * (rank(y) - rank(x)) + shape(x)
      let repeats = [1 if known(n == m) else m for n, m in zip(sizes, shape(y))]
      not known(size(y) == 0)  # ONNX Runtime's Tile refuses an empty tensor with a huge axis.
      const(repeats) and rank(y) > 0 and all(n == m or n == 1 for n, m in zip(sizes, shape(y)))
    replace: y = Tile(Unsqueeze?(x, @(some(range(rank(y) - rank(x))))), @repeats)
    tests:
      - given: g (float[N,1] x) => (float[2,N,3] y) <int64[3] s = {2,1,3}> { y = Expand(x, s) }
        expect: y = Tile(Unsqueeze(x, [0]), [2, 1, 3])

  - id: expand-by-ones
    doc: Expand is defined as a product with ones of the given shape.
    priority: -10
    match: y = Expand(x, s)
    types: {x: [float, double, float16, int32, int64, bool]}
    replace: y = @(And if dtype(x) == bool else Mul)(x, Cast<to=@(dtype(x))>(Add(ConstantOfShape(s), 1)))
    tests:
      - given: g (float[3] x, int64[2] s) => (float[?,3] y) { y = Expand(x, s) }
        expect: y = Mul(x, Cast<to=float>(Add(ConstantOfShape(s), 1)))

  - id: tile-by-concat
    doc: Tiling an axis is joining copies along it.
    match: y = Tile(x, @repeats)
    where: |
      let axis = index(repeats, max(repeats))
      let rest = repeats[:axis] + [1] + repeats[axis + 1:]
      min(repeats) > 0 and 1 < max(repeats) <= 64
    replace: y = Tile?(Concat<axis=@axis>([x for _ in range(max(repeats))]...), @(rest if max(rest) > 1 else absent))
    tests:
      - given: g (float[N,3] x) => (float[N,6] y) <int64[2] r = {1,2}> { y = Tile(x, r) }
        expect: y = Concat<axis=1>(x, x)

  - id: keep-triangle-by-where
    doc: An entry lies on the diagonal whose number is its column less its row.
    match: y = Trilu<upper=@upper>(x, k?)
    where: dtype(x) != bool
    replace: |
      diagonals = Sub(Range(0, Gather(Shape(x), -1), 1), Unsqueeze(Range(0, Gather(Shape(x), -2), 1), [1]))
      y = Where(@(Less if upper != 0 else Greater)(diagonals, k | 0), 0, x)
    tests:
      - given: g (float[R,C] x, int64 k) => (float[R,C] y) { y = Trilu(x, k) }
        expect: |
          y = Where(Less(Sub(Range(0, Gather(Shape(x), -1), 1), Unsqueeze(Range(0, Gather(Shape(x), -2), 1), [1])), k),
            0, x)

  - id: keep-triangle-by-and
    doc: The same for a mask, on which runtimes seldom have Where.
    match: y = Trilu<upper=@upper>(x, k?)
    types: {x: [bool]}
    replace: |
      diagonals = Sub(Range(0, Gather(Shape(x), -1), 1), Unsqueeze(Range(0, Gather(Shape(x), -2), 1), [1]))
      y = And(x, Not(@(Less if upper != 0 else Greater)(diagonals, k | 0)))
    tests:
      - given: g (bool[R,C] x) => (bool[R,C] y) { y = Trilu<upper=0>(x) }
        expect: |
          y = And(x, Not(Greater(Sub(Range(0, Gather(Shape(x), -1), 1),
            Unsqueeze(Range(0, Gather(Shape(x), -2), 1), [1])), 0)))
