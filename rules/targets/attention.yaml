# Attention: first the operator on separate heads, then what surrounds it.
#
# ONNX Runtime refuses a batch or a mask that does not fit the queries, even where a size of 1 would
# have broadcast, so these rules may take such sizes to be equal by name. It also refuses an empty
# batch or sequence, which the specification allows.
#
# Attention is fused in float only. ONNX Runtime's float16 kernel rounds a row that is masked with
# the lowest float16 differently, mixes up grouped heads in 3-D, and is far slower on the CPU.
version: 1
import: [prelude, ../masks.yaml, heads.yaml]
defaults:
  kind: fuse
  optimizes: [compute, memory]
  numerics: close
  target: fused-attention
  stage: simplify
  priority: 20

define:
  # The scale of the scores, from the factors and divisors that stand around the product.
  scale_of(a, b, c, d, e): factor(a) * factor(b) * factor(c) / factor(d) / factor(e)
  # Whether Softmax weighs the keys for each query, and the result is not known to be empty.
  weighs_keys(scores, axis, q, v): is_last(axis, scores) and not known(size(q) * size(v) == 0)
  # Whether kt and v have the same heads, and the scores have a column for each key.
  are_paired(kt, v, scores): |
    heads_of(v) == heads_of(kt)
    and (shape(scores)[3] == shape(kt)[3] or by_name(shape(kt)[3]) == by_name(shape(v)[2]))
  # Whether `picks` or the expanded tensor `wide` makes y of x, with each head `group` times in a row.
  repeats_each(y, x, picks, wide, group): |
    rank(picks) == 1 and values(picks) == [i // group for i in range(group * heads_of(x))]
    if present(picks) else
    (by_name(shape(wide)) == by_name(shape(x)[:2] + [group] + shape(x)[2:]) if present(wide)
     else shape(y)[2] == shape(x)[2])
    and by_name(other_sizes(y, 2)) == by_name([shape(x)[0], group * heads_of(x), shape(x)[3]])
  repeats_heads(y, x, picks, wide): |
    rank(x) == 4 and const(heads_of(x)) and heads_of(x) > 0
    and repeats_each(y, x, picks, wide, heads_of(y) // heads_of(x))
  # Kernels do not broadcast the last two axes of a mask. These are the ones to expand.
  short_axes(mask, q, v): |
    [not known(by_name(shape(mask)[-2]) == by_name(shape(q)[-2])),
     not known(by_name(shape(mask)[-1]) == by_name(shape(v)[-2]))]
  # Whether new entries join a cache of the same batch, heads and size.
  extends(past, axis, new): |
    rank(new) == 4 and axis_of(axis, new) == 2
    and by_name(other_sizes(past, 2)) == by_name(other_sizes(new, 2))
  # Whether a kernel can take the heads of split side by side: as the x that they were cut from, if
  # that is given. Names may vouch for x where the kernel holds its length to the mask's.
  can_join(split, x, keys, mask): |
    has_fixed_heads(split) and (const(shape(split)[2:]) if not present(x) else
      shape(x) == joined_shape(split) or (by_name(shape(x)) == by_name(joined_shape(split))
        and shape(x)[:2] == shape(keys)[:2] and shape(mask)[-1] == shape(split)[1]))
  # In 3-D, older releases of ONNX Runtime check only the last axis of a mask.
  has_checked_rows(mask, q, k, past): |
    not present(mask) or shape(mask)[-2] == shape(q)[1]
    or (not present(past) and shape(mask)[-2] == shape(mask)[-1] and shape(q)[1] == shape(k)[1])
  fits_cache(past, split): |
    not present(past) or by_name(other_sizes(past, 2)) == by_name(other_sizes(split, 1))

patterns:
  linear(x, @w, @b): Add?(MatMul(x, @w), @b)
  heads(x, @type): Cast?<to=@type>(swap_heads(x))
  repeated(x, @picks): Gather<axis=1>(x, @picks) | Expand(x, _)
  scaled_dots(q, kt, @a, @b, @d, @type): |
    MatMul(Cast?<to=@type>(scaled(q, @a, @d)), Cast?<to=@type>(Mul?(kt, @b)))
  expanded_mask(mask, @short, q, v): |
    Expand(mask, Where(@short, Concat<axis=0>(Gather(Shape(q), [-2]), Gather(Shape(v), [-2])), 1))
  one_head_mask(mask, @short, q, v): |
    Unsqueeze(Expand(expanded_mask(mask, @short, q, v), [1, 1, 1]), [1])
  # Newer releases of ONNX Runtime give zeros for a row that holds only the lowest float or -inf.
  # Softmax ignores a shift of a whole row. This one lifts the first kind to the next float, and
  # turns the second into the NaN that Softmax would give.
  safe_mask(mask): Sub(mask, Mul(ReduceMax(mask, [-1]), 5.9604645e-8))
  # The first step of a repetition of heads: [batch, heads, group, length, size].
  widened_heads(x): Expand(Unsqueeze(x, [2]), _)

rules:
  - id: fuse-attention
    doc: Attention is defined as Softmax(scale * q * k^T + mask) * v.
    opset: {min: 23}
    trades: An empty batch or sequence may be refused.
    match: |
      kt = Transpose<perm=@p>(k)
      scores = Add?(scaled(scaled_dots(q, kt, @a, @b, @d, @wide), @c, @e), mask)
      y = MatMul(Softmax<axis=@axis>(scores), v)
    types: {q: [float, float16], k: [float, float16], v: [float]}
    shapes: {q: [~B, ~H, ~S, D], kt: [~B, _, _, _], v: [~B, _, _, E], scores: [~B, ~H, ~S, _], mask: [_..., _]}
    where: |
      let scale = scale_of(a, b, c, d, e)
      is_scale(scale) and const([D, E]) and are_paired(kt, v, scores) and weighs_keys(scores, axis, q, v)
      heads_of(kt) == heads_of(q) or (heads_of(kt) == 1 and is_same_for_all_heads(mask))
    replace: |
      keys = Transpose<perm=@(last_two_swapped(p))>(k)
      y = Attention<scale=@scale>(Cast?<to=@wide>(q), Cast?<to=@wide>(keys), v,
                                  expanded_mask(safe_mask(mask), @(short_axes(mask, q, v)), q, v) | "")
    tests:
      - given: |
          g (float[2,2,3,4] q, float[2,2,5,4] k, float[2,2,5,4] v, float[2,1,1,5] m)
          => (float[2,2,3,4] y) <float two = {2}> {
            t = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, t)  d = Div(s, two)  a = Add(d, m)
            p = Softmax(a)  y = MatMul(p, v)
          }
        expect: |
          mask = expanded_mask(safe_mask(m), [1, 0], q, v)
          y = Attention<scale=0.5>(q, Transpose<perm=[0,1,2,3]>(k), v, mask)
      - given: |
          g (float[2,2,3,4] q, float[1,2,5,4] k, float[2,2,5,4] v) => (float[2,2,3,4] y)
          { t = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, t)  p = Softmax(s)  y = MatMul(p, v) }
        blocked_by: shapes
      - given: |
          g (float[1,2,3,2] x) => (float[1,2,3,2] y) <float[2] f = {1, 2}> {
            t = Transpose<perm=[0,1,3,2]>(x)  u = Mul(x, f)  s = MatMul(u, t)
            p = Softmax(s)  y = MatMul(p, x)
          }
        expect: y = Attention<scale=1.0>(Mul(x, [1, 2]), Transpose<perm=[0,1,2,3]>(x), x)

  - id: fuse-attention-of-one-head
    doc: Scores of rank 3 are those of one head, or of heads that were moved into the batch.
    opset: {min: 23}
    trades: An empty batch or sequence may be refused.
    match: |
      kt = Transpose<perm=@p>(k)
      scores = Add?(scaled(MatMul(scaled(q, @a, @d), kt), @c, @e), mask)
      y = MatMul(Softmax<axis=@axis>(scores), v)
    types: {q: [float]}
    shapes: {q: [~B, ~S, D], kt: [~B, _, ~L], v: [~B, ~L, E], scores: [~B, ~S, ~L]}
    where: |
      let scale = factor(a) * factor(c) / factor(d) / factor(e)
      is_scale(scale) and const([D, E]) and weighs_keys(scores, axis, q, v)
      not present(mask) or shape(mask)[-2] in [1, shape(q)[1]]
    replace: |
      y = Attention<scale=@scale, q_num_heads=1, kv_num_heads=1>(q, Transpose<perm=@(last_two_swapped(p))>(k),
        v, one_head_mask(safe_mask(mask), @(short_axes(mask, q, v)), q, v) | "")
    tests:
      - given: |
          g (float[2,3,4] q, float[2,5,4] k, float[2,1,5] m) => (float[2,3,4] y) {
            t = Transpose<perm=[0,2,1]>(k)  s = MatMul(q, t)  a = Add(s, m)  p = Softmax(a)
            y = MatMul(p, k)
          }
        expect: |
          y = Attention<scale=1.0, q_num_heads=1, kv_num_heads=1>(
            q, Transpose<perm=[0,1,2]>(k), k, one_head_mask(safe_mask(m), [1, 0], q, k))
      - given: |
          g (float[2,3,4] q, float[1,5,4] k) => (float[2,3,4] y)
          { t = Transpose<perm=[0,2,1]>(k)  s = MatMul(q, t)  p = Softmax(s)  y = MatMul(p, k) }
        blocked_by: shapes

  - id: absorb-repeated-heads
    doc: Attention itself repeats each key and value head for its group of query heads.
    trades: ONNX Runtime 1.23 computes grouped heads wrongly.
    match: |
      k5 = widened_heads(k)
      v5 = widened_heads(v)
      keys = reshaped(k5) | repeated(k, @k_picks)
      values = reshaped(v5) | repeated(v, @v_picks)
      y = Attention<scale=@scale, is_causal=@causal>(
        q, Cast?<to=@k_type>(keys), Cast?<to=@v_type>(values), mask?)
    types: {q: [float]}
    where: |
      repeats_heads(keys, k, k_picks, k5) and repeats_heads(values, v, v_picks, v5)
      heads_of(k) == heads_of(v) and heads_of(keys) == heads_of(q)
      # Older releases of ONNX Runtime take no mask per head with grouped heads.
      is_same_for_all_heads(mask)
    replace: |
      y = Attention<scale=@scale, is_causal=@causal>(
        q, Cast?<to=@k_type>(k), Cast?<to=@v_type>(v), mask)
    tests:
      - given: |
          g (float[1,4,3,2] q, float[1,2,3,2] k) => (float[1,4,3,2] y)
          <int64[1] a = {2}, int64[5] e = {1, 2, 2, 3, 2}, int64[4] d = {1, 4, 3, 2},
           int64[4] i = {0, 0, 1, 1}> {
            u = Unsqueeze(k, a)  w = Expand(u, e)  r = Reshape(w, d)  v = Gather<axis=1>(k, i)
            y = Attention(q, r, v)
          }
        expect: y = Attention(q, k, k)
      - given: |
          g (float[1,4,3,2] q, float[1,2,3,2] k) => (float[1,4,3,2] y) <int64[4] i = {0, 1, 0, 1}>
          { r = Gather<axis=1>(k, i)  y = Attention(q, r, r) }
        blocked_by: repeats_heads

  - id: absorb-cache
    doc: Attention appends the new keys and values to the past ones, and gives back the whole.
    priority: 10
    match: |
      keys = Concat<axis=@k_axis>(past_k, k)
      values = Concat<axis=@v_axis>(past_v, v)
      y = Attention<scale=@scale>(q, keys, values, mask?)
    roots: [keys, values]
    types: {q: [float]}
    where: |
      extends(past_k, k_axis, k) and extends(past_v, v_axis, v) and not known(size(k) == 0)
      by_name(shape(past_k)[2]) == by_name(shape(past_v)[2])
    replace: y, keys, values = Attention<scale=@scale>(q, k, v, mask | "", past_k, past_v)
    tests:
      - given: |
          g (float[1,2,3,2] x, float[1,2,P,2] a, float[1,2,P,2] b)
          => (float[1,2,3,2] y, float[1,2,?,2] k, float[1,2,?,2] v)
          { k = Concat<axis=2>(a, x)  v = Concat<axis=-2>(b, x)  y = Attention(x, k, v) }
        expect: y, k, v = Attention(x, x, x, "", a, b)
      - given: |
          g (float[1,2,3,2] x, float[1,2,1,2] a) => (float[1,2,3,2] y)
          { k = Concat<axis=2>(a, x)  v = Concat<axis=2>(x, a)  y = Attention(x, k, v) }
        blocked_by: shape(past_k)[2]

  - id: absorb-head-splits
    doc: Given 3-D inputs, Attention splits the heads and puts them back in order itself.
    # Behind the rules that need the 4-D form.
    priority: 10
    match: |
      q4 = cut(q)
      k4 = cut(k)
      v4 = cut(v)
      y, keys?, values? = Attention<scale=@scale, is_causal=@c>(
        heads(q4, @q_type), heads(k4, @k_type), heads(v4, @v_type), mask?, past_k?, past_v?)
    types: {y: [float]}
    where: |
      can_join(q4, q, k, mask) and can_join(k4, k, k, mask) and can_join(v4, v, k, mask)
      has_checked_rows(mask, q4, k4, past_k) and fits_cache(past_k, k4) and fits_cache(past_v, v4)
    replace: |
      flat, keys?, values? = Attention<
        q_num_heads=@(head_sizes(q4)[0]), kv_num_heads=@(head_sizes(k4)[0]), scale=@scale, is_causal=@c>(
        Cast?<to=@q_type>(q | joined(q4)), Cast?<to=@k_type>(k | joined(k4)),
        Cast?<to=@v_type>(v | joined(v4)), mask, past_k, past_v)
      y = into_heads(flat, @([0, 0, head_sizes(q4)[0], head_sizes(v4)[1]]))
    tests:
      - given: |
          g (float[2,3,4] x) => (float[2,2,3,2] y) <int64[4] d = {2, 3, 2, 2}>
          { r = Reshape(x, d)  t = Transpose<perm=[0,2,1,3]>(r)  y = Attention(t, t, t) }
        expect: |
          y = swap_heads(Reshape(Attention<q_num_heads=2, kv_num_heads=2>(x, x, x), [0, 0, 2, 2]))
      - given: |
          g (float[2,3,2,2] x, float[2,2,1,2] p)
          => (float[2,2,3,2] y, float[2,2,4,2] k, float[2,2,4,2] v)
          { t = Transpose<perm=[0,2,1,3]>(x)  y, k, v = Attention(t, t, t, "", p, p) }
        expect: |
          a, k, v = Attention<q_num_heads=2, kv_num_heads=2>(
            joined(x), joined(x), joined(x), "", p, p)
          y = swap_heads(Reshape(a, [0, 0, 2, 2]))
      - given: |
          g (float[2,3,H,2] x) => (float[2,H,3,2] y)
          { t = Transpose<perm=[0,2,1,3]>(x)  y = Attention(t, t, t) }
        blocked_by: can_join
      - given: |
          g (float[1,S,2,2] x, float[R,S] m) => (float[1,2,S,2] y)
          { t = Transpose<perm=[0,2,1,3]>(x)  y = Attention(t, t, t, m) }
        blocked_by: has_checked_rows

  - id: pack-attention-projections
    doc: Three linear layers that read one input are one, with their weights side by side.
    # Behind the rules that fold a scale into one of the layers.
    priority: -10
    match: |
      q = RotaryEmbedding?<...q_turn>(linear(x, @wq, @bq), cos, sin)
      k = RotaryEmbedding?<...k_turn>(linear(x, @wk, @bk), cos2, sin2)
      y, keys?, values? = Attention<...rest>(
        Cast?<to=@q_type>(q), Cast?<to=@k_type>(k), Cast?<to=@v_type>(linear(x, @wv, @bv)), more...)
    shapes: {wq: [_, Q], bq: [Q], wk: [_, K], bk: [K], wv: [_, V], bv: [V]}
    # Keys alone may lack a bias, as it has no effect on the result.
    where: present(bq) == present(bv) and (present(bq) or not present(bk))
    replace: |
      product = MatMul(x, Concat<axis=1>(@wq, @wk, @wv))
      packed = Add(product, Concat<axis=0>(@bq, @bk | @([0.0] * K), @bv)) | product
      a, b, c = Split<axis=-1>(packed, @([Q, K, V]))
      y, keys?, values? = Attention<...rest>(
        Cast?<to=@q_type>(RotaryEmbedding?<...q_turn>(a, cos, sin)),
        Cast?<to=@k_type>(RotaryEmbedding?<...k_turn>(b, cos2, sin2)), Cast?<to=@v_type>(c), more...)
    tests:
      - given: |
          g (float[1,3,1] x) => (float[1,3,2] y)
          <float[1,2] u = {1, 2}, float[1,2] w = {3, 4}, float[2] b = {5, 6}> {
            m = MatMul(x, u)  q = Add(m, b)  k = MatMul(x, w)  n = MatMul(x, w)  v = Add(n, b)
            y = Attention<q_num_heads=1, kv_num_heads=1>(q, k, v)
          }
        expect: |
          q, k, v = Split<axis=-1>(
            Add(MatMul(x, [1, 2, 3, 4, 3, 4]), [5, 6, 0, 0, 5, 6]), [2, 2, 2])
          y = Attention<q_num_heads=1, kv_num_heads=1>(q, k, v)
      - given: |
          g (float[1,2,1] x) => (float[1,2,2] y) <float[1,2] w = {1, 2}, float[2,1] b = {5, 6}> {
            m = MatMul(x, w)  q = Add(m, b)  k = MatMul(x, w)  n = MatMul(x, w)  v = Add(n, b)
            y = Attention<q_num_heads=1, kv_num_heads=1>(q, k, v)
          }
        blocked_by: shapes

  - id: widen-before-rotary-embedding
    doc: One Cast before the Split does for three after it, and the rotation only gains precision.
    priority: -10
    match: |
      q, k, v = Split<...parts>(x, sizes)
      q1 = Cast<to=float>(RotaryEmbedding<...q_turn>(q, cos, sin))
      k1 = Cast<to=float>(RotaryEmbedding<...k_turn>(k, cos, sin))
      y, keys?, values? = Attention<...rest>(q1, k1, Cast<to=float>(v), more...)
    types: {x: [float16]}
    replace: |
      a, b, c = Split<...parts>(Cast<to=float>(x), sizes)
      y, keys?, values? = Attention<...rest>(
        RotaryEmbedding<...q_turn>(a, Cast<to=float>(cos), Cast<to=float>(sin)),
        RotaryEmbedding<...k_turn>(b, Cast<to=float>(cos), Cast<to=float>(sin)), c, more...)
    tests:
      - given: |
          g (float16[1,3,6] x, float16[1,3,1] t) => (float[1,3,2] y) <int64[3] n = {2, 2, 2}> {
            q, k, v = Split<axis=2>(x, n)
            r = RotaryEmbedding<num_heads=1>(q, t, t)  s = RotaryEmbedding<num_heads=1>(k, t, t)
            a = Cast<to=1>(r)  b = Cast<to=1>(s)  c = Cast<to=1>(v)
            y = Attention<q_num_heads=1, kv_num_heads=1>(a, b, c)
          }
        expect: |
          q, k, v = Split<axis=2>(Cast<to=float>(x), [2, 2, 2])
          y = Attention<q_num_heads=1, kv_num_heads=1>(
            RotaryEmbedding<num_heads=1>(q, Cast<to=float>(t), Cast<to=float>(t)),
            RotaryEmbedding<num_heads=1>(k, Cast<to=float>(t), Cast<to=float>(t)), v)
      - given: |
          g (float[1,3,6] x, float[1,3,1] t) => (float[1,3,2] y) <int64[3] n = {2, 2, 2}> {
            q, k, v = Split<axis=2>(x, n)
            r = RotaryEmbedding<num_heads=1>(q, t, t)  s = RotaryEmbedding<num_heads=1>(k, t, t)
            a = Cast<to=1>(r)  b = Cast<to=1>(s)  c = Cast<to=1>(v)
            y = Attention<q_num_heads=1, kv_num_heads=1>(a, b, c)
          }
        blocked_by: types
