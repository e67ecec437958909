# Slice, Gather, Split and Concat: taking tensors apart and putting them together.
#
# A negative bound counts from the end of its axis, and a bound past either end is clamped.
version: 1
import: [prelude]
defaults: {kind: fuse, optimizes: [compute, memory]}

define:
  # No axis is this long, so a bound beyond it means "to the end".
  far: 281474976710656
  is_along(axes, axis, x): len(axes) == 1 and same_axis(axes[0], axis, x)
  length(parts, axis): sum([shape(part)[axis] for part in parts])
  # Runtimes ignore the other sizes of an empty part of a Concat.
  lines_up(x, others, axis): |
    (shape(x)[axis] > 0 and not known(size(x) == 0))
    or all(other_sizes(part, axis) == other_sizes(x, axis) for part in others)
  # Where a bound of a forward Slice falls on an axis of size n.
  position(i, n): min(i, n) if i >= 0 else max(i + n, 0)
  # A Slice's axes and steps, which it may leave out.
  axes_of(axes, starts): default(axes, range(len(starts)))
  steps_of(steps, starts): default(steps, [1] * len(starts))
  # Whether a matrix has few enough rows to list them, and long enough ones for a fast Gather.
  can_number_rows(dims): const(dims) and 0 < dims[0] <= 16384 and dims[1] >= 16
  # Whether one runs along the first axis only, and the other along the last.
  is_grid(down, across): |
    rank(down) > 1 and shape(down)[1:] == [1] * (rank(down) - 1)
    and shape(across)[:-1] == shape(down)[1:] and not known(size(across) == 0)
  # ONNX Runtime makes a Slice of a Gather by a Range, which is wrong where a bound is negative.
  can_gather_by(i): producer(i) != Range or all(values(bound)[0] >= 0 for bound in inputs(i)[:2])
  # Shape arithmetic is followed through Slice and Gather, but not through Split.
  is_tracked(x): known(len(values(x)) > 0)

rules:
  # Slices of slices

  - id: merge-slices-of-different-axes
    doc: Each axis is sliced on its own, so one Slice can list them all.
    priority: 50
    match: |
      t = Slice(x, @starts1, @ends1, @axes1?, @steps1?)
      y = Slice(t, @starts2, @ends2, @axes2?, @steps2?)
    shared: [t]
    where: |
      let axes = axis_of(axes_of(axes1, ends1) + axes_of(axes2, ends2), x)
      distinct(axes)
      let steps = steps_of(steps1, ends1) + steps_of(steps2, ends2)
    replace: y = Slice(x, @(starts1 + starts2), @(ends1 + ends2), @axes, @steps)
    tests:
      - given: |
          g (float[N,8] x) => (float[?,2] y)
          <int64[1] a = {1}, int64[1] b = {3}, int64[1] last = {-1}> {
            t = Slice(x, a, b)  y = Slice(t, a, b, last)
          }
        expect: y = Slice(x, [1, 1], [3, 3], [0, 1], [1, 1])
      - given: |
          g (float[N,8] x) => (float[N,1] y)
          <int64[1] a = {1}, int64[1] b = {3}, int64[1] last = {-1}> {
            t = Slice(x, a, b, a)  y = Slice(t, a, b, last)
          }
        blocked_by: distinct

  - id: merge-slices-of-one-axis
    doc: Going forwards, position i of a Slice is position start + i * step of its input.
    match: |
      t = Slice(x, @start1, @end1, @axes1, @steps1?)
      y = Slice(t, @start2, @end2, @axes2, @steps2?)
    shared: [t]
    where: |
      let step1 = default(steps1, [1])[0]
      let step2 = default(steps2, [1])[0]
      len(axes1) == 1 and is_along(axes2, axes1[0], x) and step1 > 0 and step1 * step2 > 0
      let outer = from_front(start1 + end1, shape(x)[axes1[0]])
      let inner = [outer[0] + i * step1 for i in from_front(start2 + end2, shape(t)[axes1[0]])]
      let end = end1[0] if end2[0] > far else min(outer[1], inner[1])
      const([inner[0], end])
    replace: y = Slice(x, @([inner[0]]), @([end]), @([axes1[0]]), @([step1 * step2]))
    tests:
      - given: |
          g (float[N] x) => (float[?] y)
          <int64[1] a = {1}, int64[1] b = {9}, int64[1] c = {3}, int64[1] i = {0}> {
            t = Slice(x, a, b, i, c)  y = Slice(t, a, c, i)
          }
        expect: y = Slice(x, [4], [9], [0], [3])
      - given: |
          g (float[N] x) => (float[?] y) <int64[1] a = {-3}, int64[1] b = {9}, int64[1] i = {0}> {
            t = Slice(x, i, b, i)  y = Slice(t, a, b, i)
          }
        blocked_by: const([inner[0]

  - id: merge-pads
    doc: Two borders of one constant are one border, as wide as both.
    numerics: close
    priority: 50
    match: y = Pad(Pad(x, @inner, @fill?, @axes1?), @outer, @again?, @axes2?)
    where: |
      min(inner + outer) >= 0 and default(fill, 0) == default(again, 0)
      let borders = zip(full_pads(inner, axes1, rank(x)), full_pads(outer, axes2, rank(x)))
    replace: y = Pad(x, @([a + b for a, b in borders]), @fill)
    tests:
      - given: g (float[N,2] x) => (float[?,5] y)
          <int64[4] p = {1, 0, 0, 1}, int64[2] q = {2, 0}, int64[1] a = {-1}>
          { t = Pad(x, p)  y = Pad(t, q, "", a) }
        expect: y = Pad(x, [1, 2, 0, 1])
      - given: g (float[3] x) => (float[3] y) <int64[2] p = {-1, 0}, int64[2] q = {1, 0}>
          { t = Pad(x, p)  y = Pad(t, q) }
        blocked_by: min(inner + outer)

  # Joining

  - id: flatten-concat
    doc: Joining along one axis is associative.
    priority: 50
    match: y = Concat<axis=@j>(before..., Concat<axis=@i>(inner...), after...)
    where: same_axis(i, j, y)
    replace: y = Concat<axis=@j>(before..., inner..., after...)
    tests:
      - given: |
          g (float[N,2] a, float[N,3] b) => (float[N,7] y) {
            t = Concat<axis=-1>(a, b)  y = Concat<axis=1>(t, a)
          }
        expect: y = Concat<axis=1>(a, b, a)
      - given: |
          g (float[1,2] a, float[2,3] b) => (float[2,5] y) {
            t = Concat<axis=0>(a, a)  y = Concat<axis=1>(t, b)
          }
        blocked_by: same_axis

  - id: join-adjacent-slices
    doc: Two Slices that meet, joined in their order, are one Slice.
    priority: 50
    match: |
      a = sliced(x, @start, @end1, @axes)
      y = Concat<axis=@axis>(before..., a, sliced(x, @start2, @stop, @axes), after...)
    where: |
      let at = from_front(start + end1 + start2 + stop, shape(x)[axis])
      is_along(axes, axis, x) and at[0] <= at[1] and at[1] == at[2] and at[2] <= at[3]
    replace: y = Concat<axis=@axis>(before..., Slice(x, @([start[0]]), @([stop[0]]), @([axes[0]])), after...)
    tests:
      - given: |
          g (float[N] x, float[2] z) => (float[?] y)
          <int64[1] i = {0}, int64[1] j = {2}, int64[1] k = {5}> {
            a = Slice(x, i, j, i)  b = Slice(x, j, k, i)  y = Concat<axis=0>(z, a, b)
          }
        expect: y = Concat<axis=0>(z, Slice(x, [0], [5], [0]))
      - given: |
          g (float[N] x) => (float[?] y) <int64[1] i = {0}, int64[1] j = {2}, int64[1] k = {5}> {
            a = Slice(x, i, j, i)  b = Slice(x, j, k, i)  y = Concat<axis=0>(b, a)
          }
        blocked_by: at[1] == at[2]

  - id: cancel-split-concat
    doc: All the parts of a Split, joined in their order, are its input.
    kind: eliminate
    priority: 100
    match: |
      first, others..., missing? = Split<axis=@i, ..._>(x, _)
      y = Concat<axis=@j>(before..., first, others..., after...)
    shared: [first, others]
    where: not present(missing) and len(others) > 0 and same_axis(i, j, x)
    replace: y = Concat<axis=@j>(before..., x, after...)
    tests:
      - given: |
          g (float[N,4] x, float[N,1] z) => (float[N,5] y) {
            a, b = Split<axis=1, num_outputs=2>(x)  y = Concat<axis=-1>(a, b, z)
          }
        expect: y = Concat<axis=-1>(x, z)
      - given: |
          g (float[6] x) => (float[4] y) {
            a, b, c = Split<num_outputs=3>(x)  y = Concat<axis=0>(a, b)
          }
        blocked_by: missing

  - id: cancel-concat-split
    doc: Cutting where the parts were joined gives them back.
    kind: eliminate
    match: |
      whole = Concat<axis=@join>(parts...)
      pieces... = Split<axis=@axis, ..._>(whole, _)
    shared: [whole]
    where: |
      same_axis(join, axis, whole) and len(parts) == len(pieces)
      all(shape(part) == shape(piece) for part, piece in zip(parts, pieces))
    replace: pieces... = parts...
    tests:
      - given: |
          g (float[N,2] a, float[N,3] b) => (float[N,2] y, float[N,3] z) <int64[2] s = {2, 3}>
          { c = Concat<axis=1>(a, b)  p, q = Split<axis=-1>(c, s)  y = Relu(p)  z = Abs(q) }
        expect: |
          y = Relu(a)
          z = Abs(b)
      - given: |
          g (float[N,2] a, float[N,3] b) => (float[N,3] p, float[N,2] q) <int64[2] s = {3, 2}>
          { c = Concat<axis=1>(a, b)  p, q = Split<axis=1>(c, s) }
        blocked_by: shape(part)

  - id: merge-constant-gathers
    doc: Picking from what was picked is picking once, by the indices that were picked.
    match: y = Gather<axis=@outer>(Gather<axis=@inner>(x, @first), @second)
    where: rank(first) == 1 and same_axis(inner, outer, x)
    replace: y = Gather<axis=@inner>(x, Gather(@first, @second))
    tests:
      - given: |
          g (float[9,N] x) => (float[2,N] y) <int64[3] a = {5, 1, 7}, int64[2] b = {-1, 0}>
          { t = Gather(x, a)  y = Gather(t, b) }
        expect: y = Gather(x, [7, 5])
      - given: |
          g (float[3,3] x) => (float[2,2] y) <int64[2] a = {2, 0}>
          { t = Gather(x, a)  y = Gather<axis=1>(t, a) }
        blocked_by: same_axis

  - id: join-slices-by-gather
    doc: Two Slices of an axis, joined as in a roll, are one Gather, which is fast for long blocks.
    match: y = Concat<axis=@axis>(sliced(x, @a, @b, @axes), sliced(x, @c, @d, @axes))
    where: |
      let n = shape(x)[axis]
      is_along(axes, axis, x) and const(n) and n <= 1024
      let indices = range(n)[a[0]:b[0]] + range(n)[c[0]:d[0]]
      len(indices) > 0
    when: has_long_blocks(x, axis)
    replace: y = Gather<axis=@axis>(x, @indices)
    tests:
      - given: |
          g (float[4,16] x) => (float[4,16] y)
          <int64[1] i = {0}, int64[1] j = {-1}, int64[1] k = {9}> {
            a = Slice(x, j, k, i)  b = Slice(x, i, j, i)  y = Concat<axis=0>(a, b)
          }
        expect: y = Gather(x, [3, 0, 1, 2])
      - given: |
          g (float[4] x) => (float[4] y) <int64[1] i = {0}, int64[1] j = {-1}, int64[1] k = {9}> {
            a = Slice(x, j, k, i)  b = Slice(x, i, j, i)  y = Concat<axis=0>(a, b)
          }
        blocked_by: has_long_blocks

  # Reading back what was joined

  - id: slice-part-of-concat
    doc: A Slice that stays within one part of a Concat can read that part.
    kind: eliminate
    priority: 50
    match: |
      t = Concat<axis=@axis>(before..., x, after...)
      y = sliced(t, start, stop, @axes)
    shared: [t]
    where: |
      len(before) + len(after) < 64 and is_along(axes, axis, t) and lines_up(x, before + after, axis)
      let at = [position(i, shape(t)[axis]) - length(before, axis) for i in values(start) + values(stop)]
      let end = int64_max if known(at[1] == shape(x)[axis]) else at[1]
      0 <= at[0] and 0 <= at[1] <= shape(x)[axis] and const([at[0], end])
    replace: y = Slice(x, @([at[0]]), @([end]), @([axes[0]]))
    tests:
      - given: |
          g (float[2] a, float[4] b) => (float[2] y)
          <int64[1] i = {0}, int64[1] j = {3}, int64[1] k = {-1}> {
            t = Concat<axis=0>(a, b)  y = Slice(t, j, k, i)
          }
        expect: y = Slice(b, [1], [3], [0])
      - given: |
          g (float[2] a, float[4] b) => (float[3] y) <int64[1] i = {0}, int64[1] j = {3}> {
            t = Concat<axis=0>(a, b)  y = Slice(t, i, j, i)
          }
        blocked_by: 0 <= at[0]
      - given: |
          g (float[P,1] a, float[S,B] b) => (float[?,?] y) <int64[1] i = {0}> {
            t = Concat<axis=0>(a, b)  n = Shape<end=1>(a)  y = Slice(t, i, n, i)
          }
        blocked_by: lines_up

  - id: gather-part-of-concat
    doc: One entry of a Concat is an entry of one of its parts.
    kind: eliminate
    priority: 50
    match: |
      t = Concat<axis=@joined>(before..., x, after...)
      y = Gather<axis=@axis>(t, @i)
    shared: [t]
    where: |
      len(before) + len(after) < 64 and size(i) == 1 and same_axis(joined, axis, t)
      let written = values(i)[0]
      let shift = (0 if written >= 0 else shape(t)[axis]) - length(before, axis)
      const(shift) and 0 <= written + shift < shape(x)[axis] and lines_up(x, before + after, axis)
    replace: y = Gather<axis=@axis>(x, Add(i, @shift))
    tests:
      - given: |
          g (float[N] a, float[3] b) => (float[1] y) <int64[1] i = {-1}> {
            t = Concat<axis=0>(a, b)  y = Gather(t, i)
          }
        expect: y = Gather(b, [2])
      - given: |
          g (float[N] a, float[3] b) => (float[1] y) <int64[1] i = {1}> {
            t = Concat<axis=0>(a, b)  y = Gather(t, i)
          }
        blocked_by: const(shift)

  # PyTorch lists a Pad's amounts in pairs from the last axis, and exports the reordering.
  - id: reorder-pairs-by-gather
    doc: Reversing the pairs of a list, and then taking firsts before seconds, is one permutation.
    optimizes: [compute]
    priority: 60
    match: |
      pairs = Reshape<allowzero=_>(x, _)
      rows = Slice(pairs, [-1], _, [0], [-1])
      y = Reshape<allowzero=_>(Transpose<perm=[1,0]>(rows), _)
    shapes: {x: [n], pairs: [half, 2], rows: [half, 2], y: [_]}
    where: n <= 32 and half == n // 2
    replace: y = Gather(x, @(range(n - 2, -1, -2) + range(n - 1, -1, -2)))
    tests:
      - given: |
          g (int64[4] x) => (int64[4] y)
          <int64[2] d = {-1, 2}, int64[1] m = {-1}, int64[1] e = {-9}, int64[1] z = {0}>
          { p = Reshape(x, d)  r = Slice(p, m, e, z, m)  t = Transpose(r)  y = Reshape(t, m) }
        expect: y = Gather(x, [2, 0, 3, 1])
      - given: |
          g (int64[6] x) => (int64[4] y)
          <int64[2] d = {-1, 2}, int64[1] m = {-1}, int64[1] z = {0}>
          { p = Reshape(x, d)  r = Slice(p, m, z, z, m)  t = Transpose(r)  y = Reshape(t, m) }
        blocked_by: shapes

  # gather-part-of-concat then finds each entry, and flatten-concat joins them.
  - id: spread-gather-of-concat
    doc: Picking from a short list of single numbers and constants is listing them anew.
    kind: separate
    optimizes: [compute]
    priority: 10
    match: |
      t = Concat<axis=_>(parts...)
      y = Gather<axis=_>(t, @i)
    shapes: {t: [n], i: [picks]}
    shared: [t]
    where: 1 < picks <= 32 and all(-n <= k < n for k in values(i))
    when: len(parts) <= 32 and all(const(part) or size(part) == 1 for part in parts)
    replace: y = Concat<axis=0>(Gather(t, @(values(i)[:1])), Gather(t, @(values(i)[1:])))
    tests:
      - given: |
          g (int64[1] a) => (int64[2] y) <int64[2] k = {5, 6}, int64[2] i = {2, 0}>
          { t = Concat<axis=0>(a, k)  y = Gather(t, i) }
        expect: |
          t = Concat<axis=0>(a, [5, 6])
          y = Concat<axis=0>(Gather(t, [2]), Gather(t, [0]))
      - given: |
          g (int64[2] a) => (int64[2] y) <int64[2] i = {2, 0}>
          { t = Concat<axis=0>(a, a)  y = Gather(t, i) }
        blocked_by: size(part) == 1

  # Gather

  - id: squeeze-instead-of-gather
    doc: Picking the only entry of an axis just drops the axis.
    kind: other
    priority: 50
    match: y = Gather<axis=@axis>(x, @i)
    where: rank(i) == 0 and values(i)[0] in [0, -1] and shape(x)[axis] == 1
    replace: y = Squeeze(x, @([axis_of(axis, x)]))
    tests:
      - given: |
          g (float[N,1] x) => (float[N] y) <int64 i = {0}> { y = Gather<axis=1>(x, i) }
        expect: y = Squeeze(x, [1])
      - given: |
          g (float[N,2] x) => (float[2] y) <int64 i = {0}> { y = Gather(x, i) }
        blocked_by: shape(x)[axis]

  - id: slice-instead-of-gather
    doc: Consecutive indices are a range, which is copied in one piece.
    kind: other
    optimizes: [compute]
    match: y = Gather<axis=@axis>(x, @i)
    shapes: {i: [n]}
    where: |
      let start = values(i)[0]
      n > 1 and 0 <= start and start + n <= shape(x)[axis] and values(i) == range(start, start + n)
    replace: y = Slice(x, @([start]), @([start + n]), @([axis_of(axis, x)]))
    tests:
      - given: |
          g (float[N,5] x) => (float[N,3] y) <int64[3] i = {1, 2, 3}> { y = Gather<axis=-1>(x, i) }
        expect: y = Slice(x, [1], [4], [1])
      - given: |
          g (float[5] x) => (float[2] y) <int64[2] i = {-1, 0}> { y = Gather(x, i) }
        blocked_by: 0 <= start

  - id: fold-unsqueeze-into-gather
    doc: An index in a list of one keeps the axis that a scalar index drops.
    optimizes: [compute]
    match: y = Unsqueeze(Gather<axis=@axis>(x, @i), @axes)
    where: rank(i) == 0 and is_along(axes, axis, x)
    replace: y = Gather<axis=@axis>(x, Unsqueeze(i, [0]))
    tests:
      - given: |
          g (float[4,N] x) => (float[1,N] y) <int64 i = {2}, int64[1] a = {0}> {
            t = Gather(x, i)  y = Unsqueeze(t, a)
          }
        expect: y = Gather(x, [2])
      - given: |
          g (float[4,N] x) => (float[N,1] y) <int64 i = {2}, int64[1] a = {1}> {
            t = Gather(x, i)  y = Unsqueeze(t, a)
          }
        blocked_by: is_along

  - id: fold-rearrangement-into-gather
    doc: Rearranging the rows that a Gather picks is picking them in that arrangement.
    match: |
      t = Gather(x, @i)
      y = Transpose<perm=@p>(t) | reshaped(t)
    shapes: {x: [_, width], y: [lead..., width]}
    where: |
      rank(i) > 0 and size(i) > 0 and len(lead) > 0 and const(lead) and product(lead) == size(i)
      not present(p) or p[-1] == len(lead)
    replace: y = Gather(x, Reshape(Transpose?<perm=@(p[:-1] if present(p) else absent)>(i), @lead))
    tests:
      - given: g (float[4,3] x) => (float[2,2,3] y) <int64[2,2] i = {0, 1, 2, 3}>
          { t = Gather(x, i)  y = Transpose<perm=[1,0,2]>(t) }
        expect: g (float[4,3] x) => (float[2,2,3] y) <int64[2,2] i = {0, 2, 1, 3}>
          { y = Gather(x, i) }
      - given: g (float[4,3] x) => (float[2,3] y) <int64[1,2] i = {3, 1}, int64[2] s = {2, 3}>
          { t = Gather(x, i)  y = Reshape(t, s) }
        expect: y = Gather(x, [3, 1])
      - given: g (float[4,2] x) => (float[2,2] y) <int64[2] i = {3, 1}>
          { t = Gather(x, i)  y = Transpose(t) }
        blocked_by: p[-1] == len(lead)

  - id: merge-gathers-of-rows
    doc: Picking along two leading axes, as in a roll of an image, picks whole rows at once.
    match: y = Gather<axis=@b>(Gather<axis=@a>(x, @i), @j)
    shapes: {x: [lead..., width], i: [_], j: [_]}
    where: |
      len(lead) > 1 and can_number_rows([product(lead), width])
      max(axis_of([a, b], x)) < len(lead)
    replace: |
      numbers = Reshape(Cast<to=int64>(@(range(product(lead)))), @lead)
      picks = Gather<axis=@(axis_of(b, x))>(Gather<axis=@(axis_of(a, x))>(numbers, i), j)
      y = Gather(Reshape(x, @([product(lead), width])), picks)
    tests:
      - given: g (float[2,2,16] x) => (float[2,2,16] y) <int64[2] i = {1, 0}>
          { t = Gather(x, i)  y = Gather<axis=-2>(t, i) }
        expect: g (float[2,2,16] x) => (float[2,2,16] y)
          <int64[2] s = {4, 16}, int64[2,2] i = {3, 2, 1, 0}>
          { t = Reshape(x, s)  y = Gather(t, i) }
      - given: g (float[2,2,16] x) => (float[2,2,2] y) <int64[2] i = {1, 0}>
          { t = Gather(x, i)  y = Gather<axis=2>(t, i) }
        blocked_by: max(axis_of

  - id: fold-transpose-into-gather
    doc: Rows that are reordered only to be picked can be picked where they were.
    match: |
      t = Reshape<..._>(Transpose<perm=@p>(x), _)
      y = Gather(t, @i)
    shapes: {x: [lead..., width], t: [rows, width]}
    where: p[-1] == len(lead) and len(lead) > 0 and const(lead) and can_number_rows([rows, width])
    replace: |
      numbers = Reshape(Cast<to=int64>(@(range(rows))), @lead)
      order = Reshape(Transpose<perm=@(p[:-1])>(numbers), [-1])
      y = Gather(Reshape(x, @([rows, width])), Gather(order, i))
    tests:
      - given: g (float[2,2,16] x) => (float[2,16] y) <int64[2] s = {4, 16}, int64[2] i = {1, 3}>
          { t = Transpose<perm=[1,0,2]>(x)  r = Reshape(t, s)  y = Gather(r, i) }
        expect: y = Gather(Reshape(x, [4, 16]), [2, 3])
      - given: g (float[16,2,16] x) => (float[2,16] y) <int64[2] s = {32, 16}, int64[2] i = {1, 3}>
          { t = Transpose(x)  r = Reshape(t, s)  y = Gather(r, i) }
        blocked_by: p[-1]

  - id: fuse-slice-squeeze
    doc: A Slice of one entry whose axis is then dropped is a Gather with a scalar index.
    optimizes: [compute]
    match: y = Squeeze(sliced(x, @start, @stop, @axes), @dropped)
    where: |
      len(axes) == 1 and is_along(dropped, axes[0], x)
      stop[0] > far if start[0] == -1 else stop[0] == start[0] + 1
    replace: y = Gather<axis=@(axis_of(axes[0], x))>(x, @(start[0]))
    tests:
      - given: |
          g (float[N,4] x) => (float[N] y) <int64[1] a = {1}, int64[1] b = {2}> {
            t = Slice(x, a, b, a)  y = Squeeze(t, a)
          }
        expect: y = Gather<axis=1>(x, 1)
      - given: |
          g (float[2,M] x) => (float[2] y) <int64[1] a = {1}, int64[1] b = {-9}> {
            t = Slice(x, b, a, a)  y = Squeeze(t, a)
          }
        blocked_by: stop[0]

  # The two forms in which PyTorch exports x[rows, columns], as for every attention mask.
  - id: gather-rows-without-flattening
    doc: Entries row * width + column of a flattened matrix, for all columns, are those rows.
    match: |
      rows = Range(0, limit, 1)
      down = Unsqueeze(rows, _)
      across = Unsqueeze(Range(0, _, 1), _)
      y = Gather(Flatten<axis=2>(x), Add(Mul(down, width), across))
    shared: [rows, down, across]
    where: |
      rank(x) == 2 and is_grid(down, across)
      values(width) == [size(across)] and rank(width) <= 1 and size(across) == shape(x)[1]
      # ONNX Runtime makes a Slice of the new Gather, which is wrong if the limit is negative.
      values(limit)[0] >= 0
    replace: y = Unsqueeze(Gather(x, rows), @(range(1, rank(down) - 1) + [rank(down)]))
    tests:
      - given: |
          g (float[3,2] x) => (float[2,2,1] y)
          <int64 z = {0}, int64 o = {1}, int64 w = {2}, int64[1] a = {0}, int64[1] b = {1}> {
            r = Range(z, w, o)  down = Unsqueeze(r, b)  across = Unsqueeze(r, a)
            m = Mul(down, w)  i = Add(m, across)  f = Flatten<axis=2>(x)  y = Gather(f, i)
          }
        expect: y = Unsqueeze(Gather(x, Range(0, 2, 1)), [2])
      - given: |
          g (float[3,3] x) => (float[2,2,1] y)
          <int64 z = {0}, int64 o = {1}, int64 w = {2}, int64[1] a = {0}, int64[1] b = {1}> {
            r = Range(z, w, o)  down = Unsqueeze(r, b)  across = Unsqueeze(r, a)
            m = Mul(down, w)  i = Add(m, across)  f = Flatten<axis=2>(x)  y = Gather(f, i)
          }
        blocked_by: shape(x)[1]
      - given: |
          g (float[3,2] x, int64 n) => (float[?,2] y)
          <int64 z = {0}, int64 o = {1}, int64 w = {2}, int64[1] a = {0}, int64[1] b = {1}> {
            r = Range(z, n, o)  down = Unsqueeze(r, b)  c = Range(z, w, o)  across = Unsqueeze(c, a)
            m = Mul(down, w)  i = Add(m, across)  f = Flatten<axis=2>(x)  g = Gather(f, i)
            last = Constant<value_ints=[2]>()  y = Squeeze(g, last)
          }
        blocked_by: values(limit)

  - id: gather-grid-by-axes
    doc: The entries at every pair of some rows and some columns are those columns of those rows.
    match: |
      down = Unsqueeze(rows, _)
      across = Unsqueeze(columns, _)
      pairs = Concat<axis=-1>(Unsqueeze(Expand(down, _), [-1]), Unsqueeze(Expand(across, _), [-1]))
      y = GatherND(x, pairs)
    shapes: {x: [_, _], rows: [_], columns: [n]}
    shared: [down, across]
    where: |
      is_grid(down, across) and rank(down) > 2 and shape(pairs) == shape(down)[:-1] + [n, 2]
      can_gather_by(rows) and can_gather_by(columns)
    replace: y = Unsqueeze(Gather<axis=1>(Gather(x, rows), columns), @(range(1, rank(down) - 1)))
    tests:
      - given: |
          g (float[3,3] x) => (float[2,1,2] y)
          <int64[2] i = {2, 0}, int64[2] a = {1, 2}, int64[2] b = {0, 1}, int64[3] s = {2, 1, 2},
           int64[1] last = {-1}> {
            down = Unsqueeze(i, a)  across = Unsqueeze(i, b)  d = Expand(down, s)
            e = Expand(across, s)  u = Unsqueeze(d, last)  v = Unsqueeze(e, last)
            pairs = Concat<axis=-1>(u, v)  y = GatherND(x, pairs)
          }
        expect: y = Unsqueeze(Gather<axis=1>(Gather(x, [2, 0]), [2, 0]), [1])
      - given: |
          g (float[3,3] x) => (float[2,1,2] y)
          <int64[2] i = {2, 0}, int64[2] a = {1, 2}, int64[3] s = {2, 1, 2}, int64[1] last = {-1}> {
            down = Unsqueeze(i, a)  d = Expand(down, s)  u = Unsqueeze(d, last)
            pairs = Concat<axis=-1>(u, u)  y = GatherND(x, pairs)
          }
        blocked_by: is_grid
      - given: |
          g (float[3,3] x) => (float[2,1,2] y)
          <int64 from = {-2}, int64 z = {0}, int64 o = {1}, int64[2] a = {1, 2},
           int64[2] b = {0, 1}, int64[3] s = {2, 1, 2}, int64[1] last = {-1}> {
            i = Range(from, z, o)  down = Unsqueeze(i, a)  across = Unsqueeze(i, b)
            d = Expand(down, s)  e = Expand(across, s)  u = Unsqueeze(d, last)
            v = Unsqueeze(e, last)  pairs = Concat<axis=-1>(u, v)  y = GatherND(x, pairs)
          }
        blocked_by: can_gather_by

  # Split

  # The rules that make one node of a Slice and its reader go first, as their patterns are larger.
  - id: split-instead-of-slices
    doc: Slices and Gathers that share out one axis between them are the parts of one Split.
    optimizes: [compute]
    match: part = Slice(x, @starts, _, @axes?, 1 | "") | Gather<axis=@axis>(x, @i)
    siblings:
      common: [x]
      order: first
      where: |
        let cut = [k for k in range(rank(x)) if not known(shape(part)[k] == shape(x)[k])]
        let listed = [axis] if present(i) else default(axes, range(size(starts)))
        let written = (values(i) if present(i) else starts)[index(axis_of(listed, x), cut[0])]
        let first = from_front([written], shape(x)[cut[0]])[0]
        len(cut) == 1 and (not present(i) or (rank(i) == 1 and size(i) == 1))
    where: |
      let along = cut[0][0]
      let sizes = [shape(each)[along] for each in part]
      cut == [[along]] * len(cut) and const(sizes) and min(sizes) > 0
      [0] + [a + n for a, n in zip(first, sizes)] == first + [shape(x)[along]]
    when: not is_tracked(x)
    replace: part... = Split<axis=@along>(x, @sizes)
    tests:
      - given: |
          g (float[N,5] x) => (float[N,2] a, float[N,1] b, float[N,2] c)
          <int64[1] i = {0}, int64[1] j = {2}, int64[1] k = {-2}, int64[1] e = {9},
           int64[1] d = {1}>
          { c = Slice(x, k, e, d)  a = Slice(x, i, j, d)  b = Gather<axis=-1>(x, j) }
        expect: a, b, c = Split<axis=1>(x, [2, 1, 2])
      - given: |
          g (float[2,4] x) => (float[2,1] a, float[2,3] b)
          <int64[2] i = {0, 0}, int64[2] j = {2, 1}, int64[2] k = {0, 1}, int64[2] e = {9, 9}>
          { a = Slice(x, i, j)  b = Slice(x, k, e) }
        expect: a, b = Split<axis=1>(x, [1, 3])
      - given: |
          g (float[6] x) => (float[2] a, float[2] b)
          <int64[1] i = {0}, int64[1] j = {2}, int64[1] k = {4}>
          { a = Slice(x, i, j)  b = Slice(x, j, k) }
        blocked_by: zip(first, sizes)
      - given: |
          g (float[2,2] x) => (float[1,2] a, float[2,1] b) <int64[1] i = {0}, int64[1] j = {1}>
          { a = Gather(x, i)  b = Gather<axis=1>(x, j) }
        blocked_by: len(cut)
