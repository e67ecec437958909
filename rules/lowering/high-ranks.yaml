# Fewer axes for a node that has more than four, by merging neighbours that it treats alike.
#
# Each rule puts Reshapes around one node, and goes on only while the target refuses it. The Reshapes
# between two such nodes merge, so the high rank is gone from the whole region. A target must
# therefore accept Reshape, Squeeze and Unsqueeze at any rank.
version: 1
import: [prelude, parts.yaml]
defaults: {fallback: true, stage: lower, kind: separate, priority: -10}

define:
  is_high(x): rank(x) > 4 and can_reshape(x)
  # A shape with axes k and k + 1 as one, and where another axis is then.
  merged(sizes, k): sizes[:k] + [sizes[k] * sizes[k + 1]] + sizes[k + 2:]
  moved(axis, k): axis if axis <= k else axis - 1
  # The first two neighbours among r axes of which neither is busy.
  free_pair(busy, r): "[k for k in range(r - 1) if k not in busy and k + 1 not in busy][0]"
  padded(v, y): "[1] * (rank(y) - rank(v)) + shape(v)"
  # The first two neighbours among the leading r axes that each operand has in full, or lacks.
  broadcast_pair(xs, y, r): |
    [k for k in range(r - 1) if known(all(padded(v, y)[k:k + 2] in [[1, 1], shape(y)[k:k + 2]] for v in xs))][0]
  # The axes that a Transpose does not leave behind the one before them, and the sizes from each to the next.
  run_starts(p): "[0] + [a for a in range(1, len(p)) if p[index(p, a) - 1] != a - 1 or index(p, a) == 0]"
  run_sizes(starts, x): "[product(shape(x)[a:b]) for a, b in zip(starts, starts[1:] + [rank(x)])]"

rules:
  - id: merge-axes-of-transpose
    doc: Axes that stay side by side move as one.
    match: y = Transpose<perm=@p>(x)
    where: |
      let starts = run_starts(p)
      is_high(x) and len(starts) < rank(x)
    replace: |
      y = Reshape(Transpose<perm=@([index(starts, a) for a in p if a in starts])>(Reshape(x, @(run_sizes(starts, x)))),
        @(shape(y)))
    tests:
      - given: g (float[N,2,3,4,5,6] x) => (float[N,2,4,3,5,6] y) { y = Transpose<perm=[0,1,3,2,4,5]>(x) }
        expect: y = Reshape(Transpose<perm=[0,2,1,3]>(Reshape(x, [-1, 3, 4, 30])), [-1, 2, 4, 3, 5, 6])

  - id: transpose-in-two-steps
    doc: Once one axis is put behind the one that it will follow, each step has axes that move as one.
    priority: -10
    match: y = Transpose<perm=@p>(x)
    where: |
      is_high(x) and len(run_starts(p)) == rank(x)
      let first = [b for a in range(rank(x)) if a != p[1] for b in (p[:2] if a == p[0] else [a])]
    replace: y = Transpose<perm=@([index(first, a) for a in p])>(Transpose<perm=@first>(x))
    tests:
      - given: g (float[2,3,4,5,6] x) => (float[6,5,4,3,2] y) { y = Transpose(x) }
        expect: y = Transpose<perm=[3,4,2,1,0]>(Transpose<perm=[0,1,2,4,3]>(x))

  - id: merge-axes-of-elementwise
    doc: An elementwise operator does not mind how its elements are arranged.
    match: y = @op<...attributes>(x, more...)
    where: has_trait(op, "elementwise") and is_high(x)
    replace: y = Reshape(@op<...attributes>(Reshape(x, @(merged(shape(x), 0))), more...), @(shape(y)))
    tests:
      - given: g (float[2,3,4,5,6] x) => (float[2,3,4,5,6] y) { y = Relu(x) }
        expect: y = Reshape(Relu(Reshape(x, [6, 4, 5, 6])), [2, 3, 4, 5, 6])

  - id: merge-axes-of-broadcast
    doc: Two axes broadcast as one where each operand has both in full, or neither.
    match: y = @op<...attributes>(xs...)
    where: |
      (has_trait(op, "broadcasts") or (op == MatMul and all(rank(v) > 1 for v in xs))) and is_high(y)
      let k = broadcast_pair(xs, y, rank(y) - (2 if op == MatMul else 0))
      k >= 0
    replace: y = Reshape(@op<...attributes>([Reshape(v, @(merged(padded(v, y), k))) for v in xs]...), @(shape(y)))
    tests:
      - given: g (float[2,3,4,5,6] a, float[3,4,1,6] b) => (float[2,3,4,5,6] y) { y = Add(a, b) }
        expect: y = Reshape(Add(Reshape(a, [2, 12, 5, 6]), Reshape(b, [1, 12, 1, 6])), [2, 3, 4, 5, 6])
      - given: g (float[2,3,4,5,6] a, float[3,1,5,1] b) => (float[2,3,4,5,6] y) { y = Add(a, b) }
        blocked_by: k >= 0

  - id: merge-axes-of-expand
    doc: Two axes expand as one where both are repeated, or neither.
    match: y = Expand(x, _)
    where: |
      let k = broadcast_pair([x], y, rank(y))
      is_high(y) and k >= 0
    replace: y = Reshape(Expand(Reshape(x, @(merged(padded(x, y), k))), @(merged(shape(y), k))), @(shape(y)))
    tests:
      - given: g (float[2,3,1,5,6] x) => (float[2,3,4,5,6] y) <int64[3] s = {4,1,1}> { y = Expand(x, s) }
        expect: y = Reshape(Expand(Reshape(x, [6, 1, 5, 6]), [6, 4, 5, 6]), [2, 3, 4, 5, 6])

  - id: merge-axes-beside-axis
    doc: An operator that works along one axis does not mind how the others are grouped.
    match: y = @op<axis=@axis>(xs...)
    where: |
      (op == Concat or has_trait(op, "softmax")) and is_high(y) and all(is_high(v) for v in xs)
      let k = free_pair([axis_of(axis, y)], rank(y))
    replace: |
      y = Reshape(@op<axis=@(moved(axis_of(axis, y), k))>([Reshape(v, @(merged(shape(v), k))) for v in xs]...),
        @(shape(y)))
    tests:
      - given: g (float[2,3,4,5,6] x) => (float[2,3,4,5,6] y) { y = Softmax(x) }
        expect: y = Reshape(Softmax<axis=3>(Reshape(x, [6, 4, 5, 6])), [2, 3, 4, 5, 6])

  - id: merge-axes-of-split
    doc: The same for a Split.
    match: ys... = Split<axis=@axis, ...rest>(x, sizes?)
    where: |
      all(is_high(y) for y in ys)
      let k = free_pair([axis_of(axis, x)], rank(x))
    replace: |
      parts... = Split<axis=@(moved(axis_of(axis, x), k)), ...rest>(Reshape(x, @(merged(shape(x), k))), sizes?)
      ys... = [Reshape(part, @(shape(y))) for part, y in zip(parts, ys)]...
    tests:
      - given: g (float[2,3,4,5,6] x) => (float[2,3,4,5,3] a, float[2,3,4,5,3] b) { a, b = Split<axis=4, num_outputs=2>(x) }
        expect: |
          p, q = Split<axis=3, num_outputs=2>(Reshape(x, [6, 4, 5, 6]))
          a = Reshape(p, [2, 3, 4, 5, 3])
          b = Reshape(q, [2, 3, 4, 5, 3])

  - id: merge-axes-of-slice
    doc: The same for the axes that a Slice leaves whole.
    match: y = Slice(x, starts, ends, @axes, steps?)
    where: |
      let k = free_pair(axis_of(axes, x), rank(x))
      is_high(x) and is_high(y) and k >= 0 and dtype(starts) == int64
    replace: |
      y = Reshape(Slice(Reshape(x, @(merged(shape(x), k))), starts, ends, @([moved(a, k) for a in axis_of(axes, x)]),
        steps?), @(shape(y)))
    tests:
      - given: g (float[2,3,4,5,6] x) => (float[2,3,2,5,6] y) <int64[1] a = {2}, int64[1] b = {4}> { y = Slice(x, a, b, a) }
        expect: y = Reshape(Slice(Reshape(x, [6, 4, 5, 6]), [2], [4], [1]), [2, 3, 2, 5, 6])

  - id: merge-axes-of-gather
    doc: The same for the axes that a Gather leaves whole.
    match: y = Gather<axis=@axis>(x, i)
    where: |
      is_high(x) and can_reshape(y)
      let k = free_pair([axis_of(axis, x)], rank(x))
    replace: y = Reshape(Gather<axis=@(moved(axis_of(axis, x), k))>(Reshape(x, @(merged(shape(x), k))), i), @(shape(y)))
    tests:
      - given: g (float[2,3,4,5,6] x, int64 i) => (float[3,4,5,6] y) { y = Gather(x, i) }
        expect: y = Reshape(Gather(Reshape(x, [2, 12, 5, 6]), i), [3, 4, 5, 6])

  - id: merge-axes-of-reduction
    doc: Two axes are reduced as one where both are reduced, and kept as one where neither is.
    numerics: close
    match: y = @op<keepdims=_>(x, @axes)
    where: |
      let along = axis_of(axes, x)
      let k = [k for k in range(rank(x) - 1) if (k in along) == (k + 1 in along)][0]
      has_trait(op, "reduction") and is_high(x) and len(along) > 0 and k >= 0
    replace: |
      y = Reshape(@op(Reshape(x, @(merged(shape(x), k))), @([moved(a, k) for a in along if a != k + 1])), @(shape(y)))
    tests:
      - given: g (float[2,3,4,5,6] x) => (float[2,3,4] y) <int64[2] a = {3,4}> { y = ReduceSum<keepdims=0>(x, a) }
        expect: y = Reshape(ReduceSum(Reshape(x, [6, 4, 5, 6]), [2, 3]), [2, 3, 4])
