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
  # Through a scale and a mask at most.
  leads_to_softmax(x): |
    any(producer(a) == Softmax or any(producer(b) == Softmax or
        any(producer(c) == Softmax for c in readers(b)) for b in readers(a)) for a in readers(x))
  heads_of(x): by_name(shape(x)[1]) if const(by_name(shape(x)[1])) else shape(x)[1]
  is_same_for_all_heads(mask): not present(mask) or rank(mask) < 3 or shape(mask)[-3] == 1
  # Three Gathers of the indices 0, 1 and 2, or else the outputs of a Split.
  are_in_order(a, b, c): "[a, b, c] == [0, 1, 2] if present(a) else not (present(b) or present(c))"

patterns:
  swap_heads(x): Transpose<perm=[0,2,1,3]>(x)
  # Any tensor, with the x that it was reshaped from if there is one.
  cut(x): Reshape<..._>(x, _) | other
  joined(split): Reshape(split, Concat<axis=0>([0, 0], ReduceProd(Gather(Shape(split), [2, 3]))))
  without_heads(x): Squeeze(Expand(x, [1, 1, 1, 1]), [1])

rules:
  - id: guard-rows-before-splitting-heads
    doc: Rows that are set to zero in every head can be set while the heads lie side by side.
    priority: 60
    match: |
      split = Reshape<..._>(x, _)
      y = Where(empty, 0, swap_heads(split))
    where: |
      const(shape(split)[2:]) and has_fixed_heads(split) and shape(x) == joined_shape(split)
      rank(empty) in [2, 3, 4] and shape(empty)[-1] == 1 and is_same_for_all_heads(empty)
      let target = [0, 0] + head_sizes(split)
    replace: y = swap_heads(Reshape(Where(without_heads(empty), 0, x), @target))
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
    where: |
      (producer(a) == Softmax or leads_to_softmax(y))
      let sides = split(default(straight, crossed), "->")
      let terms = [[c for c in term if c != " "] for term in split(sides[0], ",") + [sides[1]]]
      all(len(term) == 4 and distinct(term) and "." not in term for term in terms)
      let left = terms[0] if present(straight) else terms[1]
      let right = terms[1] if present(straight) else terms[0]
      let batch = [c for c in terms[2] if c in left and c in right]
      let rows = [c for c in terms[2] if c not in right]
      let columns = [c for c in terms[2] if c not in left]
      let summed = [c for c in left if c not in terms[2]]
      len(batch) == 2 and index(terms[2], rows[0]) < index(terms[2], columns[0])
      # Einsum would broadcast a summed axis of size 1.
      shape(a)[index(left, summed[0])] == shape(b)[index(right, summed[0])]
      let p = [index(left, c) for c in batch + rows + summed]
      let q = [index(right, c) for c in batch + summed + columns]
      let r = [index(batch + rows + columns, c) for c in terms[2]]
    replace: y = Transpose<perm=@r>(MatMul(Transpose<perm=@p>(a), Transpose<perm=@q>(b)))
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
        blocked_by: summed[0]

  - id: measure-before-projection
    doc: A size can be read from an earlier tensor that has it, where the reader blocks no fusion.
    match: |
      _before..., part, _after... = Split<..._>(early, _)
      late = part | @_op<..._>(_..., early, _...)
      y = Gather(Shape(late), @axes)
    # Not the Shape: if that stayed, fold-shapes could lead the reader back to it.
    shared: [_before, part, _after, late]
    where: |
      producer(late) in projecting or (producer(late) == Add and producer(early) == MatMul)
      let wanted = [shape(late)[i] for i in axes]
      let found = [[j for j, m in enumerate(shape(early)) if known(m == n)][0] for n in wanted]
      rank(axes) == 1 and not const(wanted) and len(found) == len(wanted) and min(found) >= 0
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
    where: |
      shape(split)[2] == 3
      let sizes = [product(shape(split)[3:])] * 3
      let target = [0, 0] + shape(split)[3:]
      const(sizes) and sizes[0] > 0 and shape(x) == shape(split)[:2] + [sum(sizes)]
      all(rank(t) == 4 for t in [q, k, v]) and are_in_order(first, second, third)
    replace: |
      q3, k3, v3 = Split<axis=2>(x, @sizes)
      q = swap_heads(Reshape(q3, @target))
      k = swap_heads(Reshape(k3, @target))
      v = swap_heads(Reshape(v3, @target))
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
        blocked_by: shape(x) ==
