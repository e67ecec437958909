# The target fused-attention, and the rules that bring heads into the layout that its operators read.
version: 1
import: [prelude]
defaults:
  kind: other
  optimizes: [compute, memory]
  numerics: exact
  target: fused-attention
  stage: simplify
  priority: 30

targets:
  fused-attention:
    doc: Attention and rotary embedding as single operators, which take fewer inputs than their parts.
    when: opset >= 23

define:
  # The number and size of the heads of a [batch, length, heads, size] tensor.
  head_sizes(split): by_name(shape(split)[2:])
  has_fixed_heads(split): const(head_sizes(split)) and product(head_sizes(split)) > 0
  joined_shape(split): shape(split)[:2] + [product(shape(split)[2:])]
  projecting: [MatMul, Reshape, RotaryEmbedding, Slice, Split, Transpose]
  heads_of(x): by_name(shape(x)[1]) if const(by_name(shape(x)[1])) else shape(x)[1]
  is_same_for_all_heads(mask): not present(mask) or rank(mask) < 3 or shape(mask)[-3] == 1
  # Three Gathers of the indices 0, 1 and 2, or else the outputs of a Split.
  are_in_order(a, b, c): "[a, b, c] == [0, 1, 2] if present(a) else not (present(b) or present(c))"
  # Through a scale and a mask at most.
  leads_to_softmax(x): any(producer(t) == Softmax for t in downstream(x, 3))
  # Whether late comes of early on the way through a projection and into its heads.
  is_projection(late, early): |
    producer(late) in projecting or (producer(late) == Add and producer(early) == MatMul)
  # For each of these sizes, the first axis of x that has it.
  axes_with(sizes, x): "[[j for j, m in enumerate(shape(x)) if known(m == n)][0] for n in sizes]"
  last_two_swapped(items): items[:-2] + [items[-1], items[-2]]

patterns:
  swap_heads(x): Transpose<perm=[0,2,1,3]>(x)
  # Any tensor, with the x that it was reshaped from if there is one.
  cut(x): Reshape<..._>(x, _) | other
  joined(split): Reshape(split, Concat<axis=0>([0, 0], ReduceProd(Gather(Shape(split), [2, 3]))))
  without_heads(x): Squeeze(Expand(x, [1, 1, 1, 1]), [1])
  # [batch, length, hidden] as [batch, heads, length, size], where `sizes` is [0, 0, heads, size].
  into_heads(x, sizes): swap_heads(Reshape(x, sizes))

rules:
  - id: guard-rows-before-splitting-heads
    doc: Rows that are set to zero in every head can be set while the heads lie side by side.
    priority: 60
    match: |
      split = Reshape<..._>(x, _)
      y = Where(empty, 0, swap_heads(split))
    shapes: {x: [B, S, W], split: [B, S, H, D], empty: [_..., _, 1]}
    where: const([H, D]) and W == H * D and W > 0 and rank(empty) <= 4 and is_same_for_all_heads(empty)
    replace: y = swap_heads(Reshape(Where(without_heads(empty), 0, x), @([0, 0, H, D])))
    tests:
      - given: |
          g (float[2,3,4] x, bool[2,1,3,1] e) => (float[2,2,3,2] y)
          <int64[4] d = {2, 3, 2, 2}, float z = {0}>
          { r = Reshape(x, d)  t = Transpose<perm=[0,2,1,3]>(r)  y = Where(e, z, t) }
        expect: y = swap_heads(Reshape(Where(without_heads(e), 0, x), [0, 0, 2, 2]))
      - given: |
          g (float[2,3,4] x, bool[2,3,1] e) => (float[2,2,3,2] y)
          <int64[4] d = {2, 3, 2, 2}, float z = {0}>
          { r = Reshape(x, d)  t = Transpose<perm=[0,2,1,3]>(r)  y = Where(e, z, t) }
        blocked_by: is_same_for_all_heads

  - id: multiply-heads-by-matmul
    doc: An equation with two batch axes that sums one axis is a MatMul between Transposes.
    numerics: close
    match: y = Einsum<equation=@straight>(a, b) | Einsum<equation=@crossed>(b, a)
    types: {a: [float]}
    shapes: {a: [_, _, _, _], b: [_, _, _, _]}
    where: |
      let plan = einsum_product(default(straight, crossed), [4, 4])
      let left = plan[0] if present(straight) else last_two_swapped(plan[1])
      let right = plan[1] if present(straight) else last_two_swapped(plan[0])
      let back = plan[2] if present(straight) else [[0, 1, 3, 2][i] for i in plan[2]]
      # Einsum would broadcast a summed axis of size 1.
      plan[3] == [2, 1, 1, 1] and shape(a)[left[3]] == shape(b)[right[2]]
    when: (producer(a) == Softmax or leads_to_softmax(y)) and index(back, 2) < index(back, 3)
    replace: y = Transpose<perm=@back>(MatMul(Transpose<perm=@left>(a), Transpose<perm=@right>(b)))
    tests:
      - given: |
          g (float[N,5,2,4] k, float[N,3,2,4] q) => (float[N,2,3,5] y)
          { s = Einsum<equation="aecd,abcd->acbe">(k, q)  y = Softmax(s) }
        expect: |
          y = Softmax(Transpose<perm=[0,1,2,3]>(
            MatMul(Transpose<perm=[0,2,1,3]>(q), Transpose<perm=[0,2,3,1]>(k))))
      - given: |
          g (float[2,2,3,1] q, float[2,2,5,4] k) => (float[2,2,3,5] y)
          { s = Einsum<equation="bhid,bhjd->bhij">(q, k)  y = Softmax(s) }
        blocked_by: left[3]

  - id: measure-before-projection
    doc: A size can be read from an earlier tensor that has it, where the reader blocks no fusion.
    match: |
      _before..., part, _after... = Split<..._>(early, _)
      late = part | @_op<..._>(_..., early, _...)
      y = Gather(Shape(late), @axes)
    # Not the Shape: if that stayed, fold-shapes could lead the reader back to it.
    shared: [_before, part, _after, late]
    where: |
      let wanted = [shape(late)[i] for i in axes]
      let found = axes_with(wanted, early)
      rank(axes) == 1 and len(found) == len(wanted) and min(found) >= 0
    when: is_projection(late, early) and not const(wanted)
    replace: y = Gather(Shape(early), @found)
    tests:
      - given: |
          g (float[N,M] x) => (int64[1] y, float[M,N] t) <int64[1] i = {0}>
          { t = Transpose(x)  s = Shape(t)  y = Gather(s, i) }
        expect: |
          t = Transpose(x)
          y = Gather(Shape(x), [1])
      - given: |
          g (float[N,M] x) => (int64[1] y) <int64[1] i = {0}, int64[1] flat = {-1}>
          { t = Reshape(x, flat)  s = Shape(t)  y = Gather(s, i) }
        blocked_by: found

  - id: split-projection-before-heads
    doc: |
      Vision transformers cut one projection into three parts and into heads at once. With the parts
      cut first, each has the layout that fused attention reads.
    numerics: close
    match: |
      split = Reshape<..._>(x, _)
      parts = Transpose<perm=[2,0,3,1,4]>(split)
      a, b, c = Split<axis=0, num_outputs=_>(parts, _)
      q = Gather(parts, @first) | Squeeze(a, [0])
      k = Gather(parts, @second) | Squeeze(b, [0])
      v = Gather(parts, @third) | Squeeze(c, [0])
    types: {x: [float, float16]}
    shapes: {x: [B, S, W], split: [B, S, 3, H, D], q: [_, _, _, _], k: [_, _, _, _], v: [_, _, _, _]}
    where: const([H, D]) and W == 3 * H * D and W > 0 and are_in_order(first, second, third)
    replace: |
      q3, k3, v3 = Split<axis=2>(x, @([H * D] * 3))
      q = into_heads(q3, @([0, 0, H, D]))
      k = into_heads(k3, @([0, 0, H, D]))
      v = into_heads(v3, @([0, 0, H, D]))
    tests:
      - given: |
          g (float[2,5,12] x) => (float[2,2,5,2] q, float[2,2,5,2] k, float[2,2,5,2] v)
          <int64[5] d = {2, 5, 3, 2, 2}, int64 i = {0}, int64 j = {1}, int64 l = {2}> {
            r = Reshape(x, d)  t = Transpose<perm=[2,0,3,1,4]>(r)
            q = Gather(t, i)  k = Gather(t, j)  v = Gather(t, l)
          }
        expect: |
          a, b, c = Split<axis=2>(x, [4, 4, 4])
          q = swap_heads(Reshape(a, [0, 0, 2, 2]))
          k = swap_heads(Reshape(b, [0, 0, 2, 2]))
          v = swap_heads(Reshape(c, [0, 0, 2, 2]))
      - given: |
          g (float[5,2,12] x) => (float[2,2,5,2] q, float[2,2,5,2] k, float[2,2,5,2] v)
          <int64[5] d = {2, 5, 3, 2, 2}, int64 i = {0}, int64 j = {1}, int64 l = {2}> {
            r = Reshape(x, d)  t = Transpose<perm=[2,0,3,1,4]>(r)
            q = Gather(t, i)  k = Gather(t, j)  v = Gather(t, l)
          }
        blocked_by: shapes
