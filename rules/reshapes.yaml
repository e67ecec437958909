# Reshape, Flatten, Squeeze, Unsqueeze and Expand: constant targets, chains and round trips.
#
# In a Reshape target, 0 copies the input's size and -1 takes what is left. A -1 fails beside a size
# of 0, so the two go together only where the original would have failed too.
version: 1
import: [prelude]
defaults: {kind: eliminate, optimizes: [compute]}

define:
  target_for(x, y): reshape_target(shape(x), shape(y))
  # A -1 may stand beside a copied size that is not 0, or where the old target s had one too.
  resolves(target, y, s): |
    let copied = [i for i, n in enumerate(target) if n == 0]
    -1 not in target or (count(target, -1) == 1 and all(
      shape(y)[i] > 0 or -1 in values(s)[:i] + values(s)[i + 1:] for i in copied))
  # The axes below r that are not among these.
  others(axes, r): "[i for i in range(r) if i not in axes]"
  # The axes of x that may be longer than 1, between two marks for its ends.
  long_axes(x): "[-1] + [i for i, n in enumerate(shape(x)) if not known(n == 1)] + [rank(x)]"
  # The axes of size 1 that one such list has beyond another's.
  extra_axes(more, fewer): |
    [more[k] + 1 + j for k in range(len(more) - 1)
     for j in range(more[k + 1] - more[k] - fewer[k + 1] + fewer[k])]
  # Whether axis i of one shape starts where axis k of another does, by the elements before or after.
  same_head(fine, i, coarse, k): known(product(fine[:i]) == product(coarse[:k]))
  same_tail(fine, i, coarse, k): known(product(fine[i:]) == product(coarse[k:]))
  # The axes of a finer shape of rank r in the order of the coarse ones, which meet at `cuts`.
  refined(perm, cuts, r): |
    let ends = [0] + cuts + [r]
    [i for k in perm for i in range(ends[k], ends[k + 1])]
  # Whether an operand broadcasts against x as it does against t, which is x reshaped.
  meets_alike(v, t, x): |
    v != t and rank(v) <= rank(x) and (size(v) == 1 or shape(t)[-rank(v):] == shape(x)[-rank(v):])
  reduced_shape(x, axes, keep): |
    [1 if i in axes else n for i, n in enumerate(shape(x)) if keep == 1 or i not in axes]

rules:
  # Constant targets

  - id: fix-reshape-target
    doc: A size that is fixed, copied from the input or the only one left needs no computing.
    priority: 50
    match: y = Reshape<allowzero=_>(x, s)
    where: resolves(target_for(x, y), y, s)
    when: not const(s)
    replace: y = Reshape(x, @(target_for(x, y)))
    tests:
      - given: |
          g (float[B,S,6] x) => (float[B,S,2,3] y) <int64[2] heads = {2, 3}> {
            lead = Shape<end=2>(x)  s = Concat<axis=0>(lead, heads)  y = Reshape(x, s)
          }
        expect: y = Reshape(x, [0, 0, 2, 3])
      - given: |
          g (float[B,H,W] x) => (float[B,?] y) <int64[1] rest = {-1}> {
            lead = Shape<end=1>(x)  s = Concat<axis=0>(lead, rest)  y = Reshape(x, s)
          }
        expect: y = Reshape(x, [0, -1])
      - given: |
          g (float[B,2,3,S] x, float[B,6,S] z) => (float[B,6,S] y) {
            s = Shape(z)  y = Reshape<allowzero=1>(x, s)
          }
        blocked_by: resolves

  - id: fix-expand-target
    doc: A 1 in the target keeps whatever size the input has there.
    priority: 50
    match: y = Expand(x, s)
    where: |
      let padded = [1] * (rank(y) - rank(x)) + shape(x)
      let target = [1 if known(n == m) else n for n, m in zip(shape(y), padded)]
      const(target)
    when: not const(s)
    replace: y = Expand(x, @target)
    tests:
      - given: |
          g (float[B,1] x, float[B,3] z) => (float[B,3] y) { s = Shape(z)  y = Expand(x, s) }
        expect: y = Expand(x, [1, 3])
      - given: |
          g (float[B,1] x, float[B,S] z) => (float[B,S] y) { s = Shape(z)  y = Expand(x, s) }
        blocked_by: const(target)

  # Chains

  - id: cancel-reshapes
    doc: Reshaping keeps the order of the elements, so returning to a shape changes nothing.
    priority: 100
    match: |
      t = reshaped(x)
      y = reshaped(t)
    shared: [t]
    where: shape(y) == shape(x)
    replace: y = x
    tests:
      - given: |
          g (float[N,6] x) => (float[N,6] y) <int64[3] s = {0, 2, 3}> {
            t = Reshape(x, s)  y = Flatten(t)
          }
        expect: y = Identity(x)
      - given: |
          g (float[N,6] x) => (float[?,3] y) <int64[3] s = {0, 2, 3}> {
            t = Reshape(x, s)  y = Flatten<axis=2>(t)
          }
        blocked_by: shape(y)

  - id: cancel-squeeze-unsqueeze
    doc: Both count their axes in the longer shape, so with the same axes they undo each other.
    priority: 100
    match: |
      longer = Unsqueeze(x, @inner)
      shorter = Squeeze(x, @inner)
      y = Squeeze(longer, @outer) | Unsqueeze(shorter, @outer)
    shared: [longer, shorter]
    where: len(inner) > 0 and sorted(inner) == sorted(outer)
    replace: y = x
    tests:
      - given: |
          g (float[N,M] x) => (float[N,M] y) <int64[1] a = {-1}> {
            t = Squeeze(x, a)  y = Unsqueeze(t, a)
          }
        expect: y = Identity(x)
      - given: |
          g (float[1,5] x) => (float[5,1] y) <int64[1] a = {-1}, int64[1] b = {0}> {
            t = Unsqueeze(x, a)  y = Squeeze(t, b)
          }
        blocked_by: sorted(inner)

  - id: merge-squeezes
    doc: The second Squeeze counts among the axes that the first one left.
    kind: fuse
    priority: 60
    match: |
      t = Squeeze(x, @inner)
      y = Squeeze(t, @outer)
    shared: [t]
    where: |
      len(inner) > 0 and len(outer) > 0
      let first = axis_of(inner, x)
    replace: y = Squeeze(x, @(sorted(first + permuted(others(first, rank(x)), outer))))
    tests:
      - given: |
          <ir_version: 6, opset_import: ["" : 11]>
          g (float[1,N,1,1] x) => (float[N,1] y) {
            t = Squeeze<axes=[0]>(x)  y = Squeeze<axes=[-2]>(t)
          }
        expect: y = Squeeze<axes=[0, 2]>(x)
      - given: |
          g (float[1,5,1] x) => (float[5] y) <int64[1] a = {0}, int64[0] b = {}> {
            t = Squeeze(x, a)  y = Squeeze(t, b)
          }
        blocked_by: len(outer)

  - id: merge-unsqueezes
    doc: The first Unsqueeze counts among the axes that the second one does not add.
    kind: fuse
    priority: 60
    match: |
      t = Unsqueeze(x, @inner)
      y = Unsqueeze(t, @outer)
    shared: [t]
    where: |
      let first = axis_of(inner, t)
      let second = axis_of(outer, y)
      let left = others(second, max(first) + len(outer) + 1)
    replace: y = Unsqueeze(x, @(sorted(second + permuted(left, first))))
    tests:
      - given: |
          g (float[N,M] x) => (float[1,N,M,1] y) <int64[1] a = {-1}, int64[1] b = {0}> {
            t = Unsqueeze(x, a)  y = Unsqueeze(t, b)
          }
        expect: y = Unsqueeze(x, [0, 3])

  - id: merge-reshapes
    doc: Only the last shape of a chain matters, where a constant target can describe it.
    kind: fuse
    priority: 50
    match: |
      t = reshaped(x)
      y = Reshape<..._>(t, s) | reshaped(t)
    shared: [t]
    where: resolves(target_for(x, y), y, s)
    replace: y = Reshape(x, @(target_for(x, y)))
    tests:
      - given: |
          g (float[N,4,6] x) => (float[?,2,3] y)
          <int64[3] a = {-1, 2, 12}, int64[3] b = {-1, 0, 3}> {
            t = Reshape(x, a)  y = Reshape(t, b)
          }
        expect: y = Reshape(x, [-1, 2, 3])
      - given: |
          g (float[N,H,W] x) => (float[N,?,1] y) <int64[1] a = {2}> {
            t = Flatten(x)  y = Unsqueeze(t, a)
          }
        blocked_by: resolves

  - id: skip-reshape-before-reshape
    doc: A Reshape reads the shape of its input only where a 0 in its target copies a size.
    kind: fuse
    priority: 50
    match: |
      t = reshaped(x)
      y = Reshape<allowzero=@literal>(t, s)
    shared: [t]
    where: |
      let copies_same = known(all([n != 0 or shape(t)[i] == shape(x)[i] for i, n in enumerate(values(s))]))
      literal == 1 or copies_same or values(s) == shape(y)
    replace: y = Reshape<allowzero=@(literal if copies_same else 1)>(x, s)
    tests:
      - given: |
          g (float[N,M,K] x, int64[2] s) => (float[?,?] y) {
            t = Flatten(x)  y = Reshape<allowzero=1>(t, s)
          }
        expect: y = Reshape<allowzero=1>(x, s)
      - given: |
          g (float[N,M,K] x, int64[2] s) => (float[?,?] y) { t = Flatten(x)  y = Reshape(t, s) }
        blocked_by: copies_same or

  - id: reshape-by-unit-axes
    doc: Where only axes of size 1 come or go, one Unsqueeze or Squeeze needs no sizes at all.
    kind: fuse
    priority: 30
    match: |
      t = reshaped(x)
      y = reshaped(t) | Reshape<..._>(x, s)
    shared: [t]
    where: |
      let old = long_axes(x)
      let new = long_axes(y)
      permuted(shape(x), old[1:-1]) == permuted(shape(y), new[1:-1])
      let axes = extra_axes(new, old) + extra_axes(old, new)
      len(axes) > 0 and len(axes) == abs(rank(y) - rank(x))
    when: present(t) or not const(s)
    replace: y = @(Unsqueeze if rank(y) > rank(x) else Squeeze)(x, @axes)
    tests:
      - given: |
          g (float[B,S] x, float[B,1,1,S] z) => (float[B,1,1,S] y) {
            s = Shape(z)  y = Reshape<allowzero=1>(x, s)
          }
        expect: y = Unsqueeze(x, [1, 2])
      - given: |
          g (float[1,B,S] x) => (float[B,S,1] y) <int64[1] a = {0}, int64[1] b = {2}> {
            t = Squeeze(x, a)  y = Unsqueeze(t, b)
          }
        blocked_by: len(axes) ==

  - id: merge-expands
    doc: Broadcasting twice is broadcasting once to both shapes.
    kind: fuse
    optimizes: [compute, memory]
    priority: 50
    match: y = Expand(Expand(x, _), s)
    where: values(s) == shape(y)
    replace: y = Expand(x, s)
    tests:
      - given: |
          g (float[1,1] x) => (float[2,3] y) <int64[2] a = {2, 1}, int64[2] b = {2, 3}> {
            t = Expand(x, a)  y = Expand(t, b)
          }
        expect: y = Expand(x, [2, 3])
      - given: |
          g (float[1,1] x) => (float[2,3] y) <int64[2] a = {2, 1}, int64[2] b = {1, 3}> {
            t = Expand(x, a)  y = Expand(t, b)
          }
        blocked_by: values(s)

  # Reshapes on both sides of an operator

  - id: transpose-before-merging-axes
    doc: Axes that are merged only to be transposed can be transposed side by side instead.
    priority: 60
    match: |
      t = Reshape<..._>(x, s) | Flatten<..._>(x) | Squeeze(x, _)
      y = Reshape<..._>(Transpose<perm=@p>(t), _)
    shapes: {x: [fine...]}
    where: |
      # An empty tensor has no order to keep, so a computed target can be taken at its word.
      let merged = values(s) if present(s) and not const(s) else shape(t)
      let cuts = [[i for i in range(rank(x) + 1)
                   if same_head(fine, i, merged, k) or same_tail(fine, i, merged, k)][0]
                  for k in range(1, len(p))]
      let perm = refined(p, cuts, rank(x))
      let target = reshape_target(permuted(fine, perm), shape(y))
      len(perm) == rank(x) and rank(x) > 0 and is_safe_target(target)
    replace: y = Reshape(Transpose<perm=@perm>(x), @target)
    tests:
      - given: |
          g (float[N,2,3,4] x) => (float[N,2,12] y)
          <int64[3] a = {-1, 3, 4}, int64[3] b = {-1, 2, 12}> {
            t = Reshape(x, a)  u = Transpose<perm=[0,2,1]>(t)  y = Reshape(u, b)
          }
        expect: y = Reshape(Transpose<perm=[0,1,3,2]>(x), [0, 2, 12])
      - given: |
          g (float[6] x) => (float[6] y) <int64[2] a = {2, 3}, int64[1] b = {6}> {
            t = Reshape(x, a)  u = Transpose(t)  y = Reshape(u, b)
          }
        blocked_by: len(perm)

  - id: transpose-after-splitting-axes
    doc: Axes that are split after a Transpose can be split by the Reshape before it.
    priority: 50
    match: |
      u = Transpose<perm=@p>(Reshape<..._>(x, _) | Flatten<..._>(x) | Unsqueeze(x, _))
      y = Reshape<..._>(u, _) | Unsqueeze(u, _)
    where: |
      let cuts = [[i for i in range(rank(y) + 1) if same_head(shape(y), i, shape(u), k)][0]
                  for k in range(1, len(p))]
      let order = refined(inverse(p), cuts, rank(y))
      let target = reshape_target(shape(x), permuted(shape(y), order))
      len(order) == rank(y) and rank(y) > 0 and is_safe_target(target)
    replace: y = Transpose<perm=@(inverse(order))>(Reshape(x, @target))
    tests:
      - given: |
          g (float[N,24] x) => (float[N,2,3,4] y)
          <int64[3] a = {0, 4, 6}, int64[4] b = {0, 2, 3, 4}> {
            t = Reshape(x, a)  u = Transpose<perm=[0,2,1]>(t)  y = Reshape(u, b)
          }
        expect: y = Transpose<perm=[0,2,3,1]>(Reshape(x, [0, 4, 2, 3]))
      - given: |
          g (float[6] x) => (float[6] y) <int64[2] a = {2, 3}, int64[1] b = {6}> {
            t = Reshape(x, a)  u = Transpose(t)  y = Reshape(u, b)
          }
        blocked_by: len(order)

  - id: merge-reshapes-around-elementwise
    doc: An elementwise operator needs only the last axes, which its other inputs line up with.
    match: |
      t = reshaped(x)
      u = @op<...attributes>(before..., t, after...)
      y = reshaped(u)
    where: |
      has_trait(op, "elementwise") or has_trait(op, "broadcasts")
      len(before) == 0 if has_trait(op, "elementwise")
        else shape(u) == shape(t) and all(meets_alike(v, t, x) for v in before + after)
      is_safe_target(target_for(x, y))
    replace: y = Reshape(@op<...attributes>(before..., x, after...), @(target_for(x, y)))
    tests:
      - given: |
          g (float[N,2,3] x, float[3] z) => (float[N,6] y)
          <int64[2] a = {-1, 3}, int64[2] b = {-1, 6}> {
            t = Reshape(x, a)  u = Sub(z, t)  y = Reshape(u, b)
          }
        expect: y = Reshape(Sub(z, x), [0, 6])
      - given: |
          g (float[2,3] x, float[2] z) => (float[2,3] y)
          <int64[2] a = {3, 2}, int64[2] b = {2, 3}> {
            t = Reshape(x, a)  u = Add(t, z)  y = Reshape(u, b)
          }
        blocked_by: meets_alike

  - id: merge-reshapes-around-softmax
    doc: Along the last axis, Softmax sees the same rows however they are grouped.
    match: |
      t = reshaped(x)
      y = reshaped(@op<axis=@axis>(t))
    shapes: {x: [_..., D], t: [_..., D]}
    where: has_trait(op, "softmax") and is_last(axis, t) and is_safe_target(target_for(x, y))
    replace: y = Reshape(@op<axis=@(rank(x) - 1)>(x), @(target_for(x, y)))
    tests:
      - given: |
          g (float[N,2,3] x) => (float[N,6] y) <int64[2] s = {-1, 6}> {
            t = Flatten<axis=2>(x)  u = Softmax(t)  y = Reshape(u, s)
          }
        expect: y = Reshape(Softmax<axis=2>(x), [0, 6])
      - given: |
          g (float[N,2,3] x) => (float[N,2,3] y) <int64[3] s = {0, 2, 3}> {
            t = Flatten(x)  u = Softmax(t)  y = Reshape(u, s)
          }
        blocked_by: shapes

  # Reshapes that a neighbour can do

  - id: fold-reshape-into-keepdims
    doc: A reduction can itself keep or drop the axes that it reduces.
    kind: fuse
    priority: 50
    match: y = reshaped(@op<keepdims=@kept, axis=@axis, axes=@listed, ...rest>(x, @given?))
    where: |
      has_trait(op, "reduction")
      let axes = axis_of([axis] if present(axis) else default(listed, values(given)), x)
      let keep = 1 if kept == 0 else 0
      len(axes) > 0 and shape(y) == reduced_shape(x, axes, keep)
    replace: y = @op<keepdims=@keep, axis=@axis, axes=@listed, ...rest>(x, @given)
    tests:
      - given: |
          g (float[N,3] x) => (float[N,1] y) <int64[1] a = {1}> {
            t = ReduceSum<keepdims=0>(x, a)  y = Unsqueeze(t, a)
          }
        expect: y = ReduceSum<keepdims=1>(x, [1])
      - given: |
          <ir_version: 6, opset_import: ["" : 11]>
          g (float[N,3,4,5] x) => (float[N,3] y) { t = ReduceMean<axes=[2,3]>(x)  y = Flatten(t) }
        expect: y = ReduceMean<axes=[2,3], keepdims=0>(x)
      - given: |
          g (float[2,3] x) => (float[1,2] y) <int64[1] a = {1}, int64[1] b = {0}> {
            t = ReduceSum<keepdims=0>(x, a)  y = Unsqueeze(t, b)
          }
        blocked_by: shape(y)

  - id: repeat-by-gather
    doc: Repeating each entry of an axis in place is one Gather, which is fast for long blocks.
    kind: fuse
    match: |
      u = Expand(Unsqueeze(x, @added), _)
      y = Reshape<..._>(u, _)
    where: |
      let axis = axis_of(added[0], u) - 1
      let n = shape(u)[axis]
      let times = shape(u)[axis + 1]
      len(added) == 1 and axis >= 0 and const([n, times]) and 0 < n * times <= 1024
      # Had Expand widened the axis from 1, Gather would refuse its indices.
      by_name(shape(x)[axis]) == n and rank(u) == rank(x) + 1
      shape(u) == shape(x)[:axis] + [n, times] + shape(x)[axis + 1:]
      shape(y) == shape(x)[:axis] + [n * times] + shape(x)[axis + 1:]
    when: has_long_blocks(x, axis)
    replace: y = Gather<axis=@axis>(x, @([i // times for i in range(n * times)]))
    tests:
      - given: |
          g (float[N,2,16] x) => (float[N,4,16] y)
          <int64[1] a = {2}, int64[2] b = {2, 1}, int64[3] c = {0, 4, 16}> {
            t = Unsqueeze(x, a)  u = Expand(t, b)  y = Reshape(u, c)
          }
        expect: y = Gather<axis=1>(x, [0, 0, 1, 1])
      - given: |
          g (float[N,2] x) => (float[N,4] y)
          <int64[1] a = {2}, int64[1] b = {2}, int64[2] c = {0, 4}> {
            t = Unsqueeze(x, a)  u = Expand(t, b)  y = Reshape(u, c)
          }
        blocked_by: has_long_blocks
