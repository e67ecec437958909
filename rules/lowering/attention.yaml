# Attention, in terms of MatMul and Softmax. Its rarer forms are left to ONNX's function.
version: 1
import: [prelude, parts.yaml]
defaults: {fallback: true, stage: lower, kind: separate, numerics: close, opset: {min: 23}}

define:
  # For each of n query heads, the head of g that it shares; absent if each has its own.
  shared_heads(n, g): "[i // (n // g) for i in range(n)] if n != g else absent"
  # From opset 24, a mask that is too short is padded. Before, runtimes refuse it.
  covers(mask, keys): |
    not present(mask) or rank(mask) > 0
      and (not known(shape(mask)[-1] != keys) if opset < 24 else by_name(shape(mask)[-1]) == by_name(keys))
  is_mask_for(mask, q): not present(mask) or dtype(mask) in [bool, dtype(q)]
  if_boolean(mask): mask if known(dtype(mask) == bool) else absent

patterns:
  # Whether each key comes after each query, where `first` keys precede the first query.
  is_ahead(q, k, first): |
    Greater(Range(0, Gather(Shape(k), 2), 1), Unsqueeze(Add(Range(0, Gather(Shape(q), 2), 1), first), [1]))

rules:
  - id: split-heads-before-attention
    doc: The last axis of a 3-D operand holds its heads, one after another.
    match: y, new_k?, new_v? = Attention<q_num_heads=@n, kv_num_heads=@g, ...rest>(q, k, v, mask?, past_k?, past_v?)
    shapes: {q: [_, _, Q], k: [_, _, K], v: [_, _, V]}
    where: const([Q, K, V]) and Q * V > 0 and Q * g == K * n
    replace: |
      heads, new_k?, new_v? = Attention<...rest>(
        split_heads(q, @([0, 0, n, Q // n])), split_heads(k, @([0, 0, g, K // g])), split_heads(v,
          @([0, 0, g, V // g])), mask?, past_k?, past_v?)
      y = Reshape(Transpose<perm=[0,2,1,3]>(heads), @([0, 0, V // g * n]))
    tests:
      - given: g (float[B,3,8] q, float[B,5,4] k) => (float[B,3,8] y) { y = Attention<q_num_heads=2, kv_num_heads=1>(q, k, k) }
        expect: |
          t1 = Transpose<perm=[0,2,1,3]>(Reshape(k, [0, 0, 1, 4]))
          t2 = Transpose<perm=[0,2,1,3]>(Reshape(k, [0, 0, 1, 4]))
          t3 = Attention(Transpose<perm=[0,2,1,3]>(Reshape(q, [0, 0, 2, 4])), t1, t2)
          y = Reshape(Transpose<perm=[0,2,1,3]>(t3), [0, 0, 8])

  - id: write-attention-as-products
    doc: Each head weights its values by the Softmax of its masked scores. A query that may see no key gives zeros.
    match: |
      y, new_k?, new_v? = Attention<scale=@scale, is_causal=@causal, softcap=0.0, q_num_heads=_, kv_num_heads=_>(q, k,
        v, mask?, past_k?, past_v?)
    shapes: {q: [_, n, _, D], k: [~B, g, L, _], v: [_, _, _, ~E], past_k: [~B, g, ~P, D], past_v: [~B, g, ~P, ~E]}
    where: |
      const([n, g, D]) and g * D > 0 and is_mask_for(mask, q)
      covers(mask, L + (shape(past_k)[2] if present(past_k) else 0))
    replace: |
      keys = Concat<axis=2>(past_k?, k) | k
      entries = Concat<axis=2>(past_v?, v) | v
      hidden = Cast<to=@(dtype(q))>(@(-infinity))
      given = Where(@(if_boolean(mask)), 0, hidden) | mask | Cast<to=@(dtype(q))>(0)
      bias = Where(is_ahead(@(q if causal != 0 else absent), keys, Gather(Shape(past_k?), 2) | 0), hidden, given)
        | given
      turned = Transpose<perm=[0,1,3,2]>(Gather?<axis=1>(wide(keys), @(shared_heads(n, g))))
      scores = Add(MatMul(Mul(wide(q), @(default(scale, D ** -0.5))), turned), wide(bias))
      mixed = MatMul(Cast<to=@(dtype(v))>(Softmax(scores)), Gather?<axis=1>(entries, @(shared_heads(n, g))))
      y = Where(Equal(ReduceMax(@(bias if present(mask) else absent), [-1]), hidden), 0, mixed) | mixed
      new_k = keys
      new_v = entries
    tests:
      - given: g (float[B,2,3,4] q, float[B,2,5,4] k) => (float[B,2,3,4] y) { y = Attention(q, k, k) }
        expect: y = MatMul(Cast<to=1>(Softmax(Add(MatMul(Mul(q, 0.5), Transpose<perm=[0,1,3,2]>(k)), 0.0))), k)
      - given: |
          g (float[1,2,3,4] q, float[1,1,3,4] k, bool[3,5] m, float[1,1,2,4] p) => (float[1,2,3,4] y, float[1,1,5,4] a, float[1,1,5,4] b) {
            y, a, b = Attention<is_causal=1>(q, k, k, m, p, p)
          }
        expect: |
          a = Concat<axis=2>(p, k)
          b = Concat<axis=2>(p, k)
          t1 = Unsqueeze(Add(Range(0, Gather(Shape(q), 2), 1), Gather(Shape(p), 2)), [1])
          t2 = Where(Greater(Range(0, Gather(Shape(a), 2), 1), t1), -inf, Where(m, 0.0, -inf))
          t3 = Softmax(Add(MatMul(Mul(q, 0.5), Transpose<perm=[0,1,3,2]>(Gather<axis=1>(a, [0, 0]))), t2))
          t4 = Equal(ReduceMax(t2, [-1]), -inf)
          y = Where(t4, 0.0, MatMul(Cast<to=1>(t3), Gather<axis=1>(b, [0, 0])))
