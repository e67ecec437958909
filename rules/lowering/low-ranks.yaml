# Raising a node to four axes, for hardware that computes only on images.
#
# Each rule puts Unsqueeze and Squeeze around one node. Those between two such nodes cancel, so only
# the ones at the edge of a region stay. A target must therefore accept these two at any rank.
version: 1
import: [prelude, parts.yaml]
defaults: {fallback: true, stage: lower, kind: separate, priority: -10}

define:
  # The axes to put before those of x, if it needs any.
  front(x): some(range(4 - rank(x)))
  # An axis of x, once x has four.
  raised(axis, x): axis_of(axis, x) + 4 - rank(x)

rules:
  - id: raise-elementwise
    doc: Leading axes of size 1 do not matter to an elementwise operator.
    match: y = @op<...attributes>(x, more...)
    where: (has_trait(op, "elementwise") or (op in [PRelu, Trilu])) and rank(x) < 4
    replace: y = Squeeze(@op<...attributes>(Unsqueeze(x, @(front(x))), more...), @(front(x)))
    tests:
      - given: g (float[N,3] x) => (float[N,3] y) { y = Tanh(x) }
        expect: y = Squeeze(Tanh(Unsqueeze(x, [0, 1])), [0, 1])

  - id: raise-broadcast
    doc: Broadcasting adds the same leading axes.
    match: y = @op<...attributes>(xs...)
    where: |
      has_trait(op, "broadcasts") or (op == MatMul and all(rank(v) > 1 for v in xs))
      rank(y) <= 4 and any(rank(v) < 4 for v in xs)
    replace: y = Squeeze?(@op<...attributes>([Unsqueeze?(v, @(front(v))) for v in xs]...), @(front(y)))
    tests:
      - given: g (float[N,3] a, float[3] b) => (float[N,3] y) { y = Sub(a, b) }
        expect: y = Squeeze(Sub(Unsqueeze(a, [0, 1]), Unsqueeze(b, [0, 1, 2])), [0, 1])

  - id: raise-along-axis
    doc: The axis moves back by the number of new ones.
    match: y = @op<axis=@axis>(xs...)
    where: |
      (op in [Concat, GatherElements] or has_trait(op, "softmax")) and rank(y) < 4
      all(rank(v) == rank(y) for v in xs)
    replace: y = Squeeze(@op<axis=@(raised(axis, y))>([Unsqueeze(v, @(front(y))) for v in xs]...), @(front(y)))
    tests:
      - given: g (float[N,3] x) => (float[N,3] y) { y = Softmax(x) }
        expect: y = Squeeze(Softmax<axis=3>(Unsqueeze(x, [0, 1])), [0, 1])

  - id: raise-split
    doc: The axis moves back by the number of new ones.
    match: ys... = Split<axis=@axis, ...rest>(x, sizes?)
    where: rank(x) < 4
    replace: |
      parts... = Split<axis=@(raised(axis, x)), ...rest>(Unsqueeze(x, @(front(x))), sizes?)
      ys... = [Squeeze(part, @(front(x))) for part in parts]...
    tests:
      - given: g (float[N,4] x) => (float[N,2] a, float[N,2] b) { a, b = Split<axis=1, num_outputs=2>(x) }
        expect: |
          p, q = Split<axis=3, num_outputs=2>(Unsqueeze(x, [0, 1]))
          a = Squeeze(p, [0, 1])
          b = Squeeze(q, [0, 1])

  - id: raise-slice
    doc: The axes move back by the number of new ones.
    match: y = Slice(x, starts, ends, @axes?, steps?)
    where: rank(x) < 4 and dtype(starts) == int64
    replace: |
      t = Slice(Unsqueeze(x, @(front(x))), starts, ends, @([raised(a, x) for a in default(axes, range(size(starts)))]),
        steps?)
      y = Squeeze(t, @(front(x)))
    tests:
      - given: g (float[5,3] x) => (float[2,3] y) <int64[1] a = {1}, int64[1] b = {3}> { y = Slice(x, a, b) }
        expect: y = Squeeze(Slice(Unsqueeze(x, [0, 1]), [1], [3], [2]), [0, 1])

  - id: raise-reduction
    doc: The reduced axes are kept, and dropped afterwards with the new ones.
    numerics: close
    match: y = @op<keepdims=@keep>(x, @axes?)
    where: |
      has_trait(op, "reduction") and op not in [ArgMax, ArgMin] and 0 < rank(x) <= 4 and rank(y) < 4
      let along = [raised(a, x) for a in (axes if known(len(axes) > 0) else range(rank(x)))]
      distinct(along)
    replace: y = Squeeze(@op(Unsqueeze?(x, @(front(x))), @along), @(range(4 - rank(x)) + (along if keep == 0 else [])))
    tests:
      - given: g (float[N,3] x) => (float[N] y) <int64[1] a = {1}> { y = ReduceSum<keepdims=0>(x, a) }
        expect: y = Squeeze(ReduceSum(Unsqueeze(x, [0, 1]), [3]), [0, 1, 3])

  - id: raise-transpose
    doc: The new axes stay in front.
    match: y = Transpose<perm=@p>(x)
    where: rank(x) < 4
    replace: |
      y = Squeeze(Transpose<perm=@(front(x) + [raised(i, x) for i in p])>(Unsqueeze(x, @(front(x)))), @(front(x)))
    tests:
      - given: g (float[N,3] x) => (float[3,N] y) { y = Transpose(x) }
        expect: y = Squeeze(Transpose<perm=[0,1,3,2]>(Unsqueeze(x, [0, 1])), [0, 1])

  - id: raise-gather
    doc: With a list of indices, the result has the axes of the data.
    match: y = Gather<axis=@axis>(x, i)
    where: rank(x) < 4 and rank(i) == 1
    replace: y = Squeeze(Gather<axis=@(raised(axis, x))>(Unsqueeze(x, @(front(x))), i), @(front(x)))
    tests:
      - given: g (float[5,3] x, int32[N] i) => (float[N,3] y) { y = Gather(x, i) }
        expect: y = Squeeze(Gather<axis=2>(Unsqueeze(x, [0, 1]), i), [0, 1])

  - id: raise-expand-or-tile
    doc: The new axes have a size of 1, and are there once.
    match: y = @op(x, sizes)
    where: op in [Expand, Tile] and rank(x) < 4 and rank(y) <= 4 and not known(size(y) == 0)
    replace: |
      y = Squeeze?(@op(Unsqueeze(x, @(front(x))), Concat<axis=0>(@([1] * (4 - size(sizes))), sizes)), @(front(y)))
    tests:
      - given: g (float[N,1] x) => (float[N,3] y) <int64[1] s = {3}> { y = Expand(x, s) }
        expect: y = Squeeze(Expand(Unsqueeze(x, [0, 1]), [1, 1, 1, 3]), [0, 1])

  - id: raise-pad
    doc: The new axes are not padded.
    match: y = Pad<mode=@mode>(x, @pads, fill?)
    where: |
      let none = [0] * (4 - rank(x))
      rank(x) < 4
    replace: |
      y = Squeeze(Pad<mode=@mode>(Unsqueeze(x, @(front(x))), @(none + pads[:rank(x)] + none + pads[rank(x):]), fill?),
        @(front(x)))
    tests:
      - given: g (float[N,3] x) => (float[N,4] y) <int64[4] p = {0,1,0,0}> { y = Pad(x, p) }
        expect: y = Squeeze(Pad(Unsqueeze(x, [0, 1]), [0, 0, 0, 1, 0, 0, 0, 0]), [0, 1])
