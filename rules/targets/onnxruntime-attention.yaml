# Attention for the target onnxruntime, in the steps of attention.yaml.
#
# These kernels refuse a batch, a mask or positions that do not fit the queries, so such sizes may
# be equal by name. Masks go in as an additive bias, which assumes nothing of their values.
# For CUDA, onnxruntime-cuda-limits.yaml then keeps each node from the sizes and kernels
# that would fail it.
version: 1
import: [prelude, ../masks.yaml, heads.yaml, attention.yaml, onnxruntime.yaml]
defaults:
  kind: fuse
  optimizes: [compute, memory]
  numerics: close
  target: onnxruntime
  opset: {min: 11}
  priority: 20

parameters:
  only_causal: false

define:
  # Whether GroupQueryAttention takes these queries, new keys and values, and mask.
  suits_groups(q, k, v, mask): |
    shape(v) == shape(k) and shape(k)[2] == shape(q)[1]
    and const(shape(k)[1]) and shape(k)[3] % 8 == 0 and is_same_for_all_heads(mask)
  # Whether GroupQueryAttention may take these keys once --float16 has narrowed them.
  awaits_float16(keys, mask): |
    on_cuda and only_causal and "float16" in targets and dtype(keys) == float
    and producer(keys) == Concat and present(mask)
  # Its fast kernels end at this size, and the others differ between releases.
  has_small_heads(k): shape(k)[3] <= 256
  suits_device(heads, scale): fits_block(heads) and (not on_cuda or is_half_factor(scale))
  # CUDA's memory-efficient kernel needs the rows of a mask aligned. The provider checks the number
  # of queries for that, where it should check that of the keys.
  is_aligned(mask, queries, keys): |
    not present(mask) or known(keys % 8 == 0 or queries % 8 != 0 or keys == queries)
  never_runs(batch, queries, keys, mask): |
    on_cuda and known(batch >= grid_rows or (present(mask) and keys % 8 != 0 and queries % 8 == 0))
  always_runs(q, keys, mask): fits_grid(q) and is_aligned(mask, shape(q)[1], shape(keys)[-2])
  # For each entry of a row after its heads are regrouped, where it came from.
  regrouping(sizes): |
    [(i * sizes[1] + j) * sizes[2] + n
     for j in range(sizes[1]) for i in range(sizes[0]) for n in range(sizes[2])]
  # Without a mask, MultiHeadAttention has a faster kernel on the CPU than Attention.
  # The weights inside it could not be quantised.
  packing_pays(mask): (on_cuda or present(mask)) and not any(matches(t, "quantize-*") for t in targets)
  # Expands one head of keys to all heads of q, which queue-grouped-heads takes back.
  for_all_heads(kt, q): "[1, 1 if heads_of(kt) == heads_of(q) else heads_of(q), 1, 1]"
  # Whether q has the type of v, as it is or after a Cast to float.
  has_type_of(v, q, wide): default(wide, float) == float and default(wide, dtype(q)) == dtype(v)
  # Whether the keys and the values make `all` heads of the same fewer ones, which share a mask.
  are_grouped(keys, k, v, all, mask): |
    heads_of(keys) == all and heads_of(v) == heads_of(k) and const(shape(k)[3]) and is_same_for_all_heads(mask)

patterns:
  wide_softmax(x, @axis): |
    Softmax<axis=@axis>(x) | Cast<to=float16>(Softmax<axis=@axis>(Cast<to=float>(x)))
  key_count(mask): Cast<to=int32>(Gather(Shape(mask), 3))
  # Exchanges the two axes that `apart` makes of the heads.
  regrouped(x, apart, flat): Reshape(Transpose<perm=[0,1,3,2,4]>(Reshape(x, apart)), flat)
  sizes_with(length, rest): Concat<axis=0>([0], length, rest)
  length_of(q): Gather(Shape(q), [1])
  repeated_rows(mask, @n): |
    Reshape(Tile(mask, Where([0, 0, 0, 1], @n, 1)), Mul(Shape(mask), Where([0, 0, 1, 0], @n, 1)))
  # The mask with four axes, of which the last two are not broadcast.
  full_mask(mask, @short, q, v): expanded_mask(Expand(mask, [1, 1, 1, 1]), @short, q, v)
  multi_head(@heads, @scale, q, k, v, mask): |
    com.microsoft.MultiHeadAttention<num_heads=@heads, scale=@scale>(q, k, v, "", "", mask)

rules:
  - id: fuse-multi-head-attention
    doc: MultiHeadAttention computes Softmax(scale * q * k^T + mask) * v, from queries side by side.
    trades: An empty batch or sequence may be refused.
    match: |
      kt = Transpose<perm=@p>(k)
      scores = Add?(scaled(scaled_dots(q, kt, @a, @b, @d, @wide), @c, @e), mask)
      y = MatMul(wide_softmax(scores, @axis), v)
    types: {q: floats, k: floats}
    shapes: {q: [~B, ~H, ~S, D], kt: [~B, _, _, _], v: [~B, _, L, D], scores: [~B, ~H, ~S, _]}
    where: |
      let scale = scale_of(a, b, c, d, e)
      let heads = heads_of(q)
      is_scale(scale) and const([heads, D]) and are_paired(kt, v, scores) and weighs_keys(scores, axis, q, v)
      heads_of(kt) in [heads, 1] and has_kernel(v) and has_type_of(v, q, wide)
      suits_device(heads, scale) and not never_runs(shape(q)[0], shape(q)[2], L, mask)
    replace: |
      queries = Cast?<to=@wide>(Reshape(swap_heads(q), @([0, 0, heads * D])))
      keys = Cast?<to=@wide>(Expand(Transpose<perm=@(last_two_swapped(p))>(k), @(for_all_heads(kt, q))))
      mixed = com.microsoft.MultiHeadAttention<num_heads=@heads, scale=@scale>(queries, keys,
        Expand(v, @(for_all_heads(kt, q))), "", "", full_mask(mask, @(short_axes(mask, q, v)), q, v) | "")
      y = into_heads(mixed, @([0, 0, heads, D]))
    tests:
      - given: |
          g (float[2,2,3,4] q, float[2,2,5,4] k, float[2,2,5,4] v, float[2,1,1,5] m)
          => (float[2,2,3,4] y) <float two = {2}> {
            t = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, t)  d = Div(s, two)  a = Add(d, m)
            p = Softmax(a)  y = MatMul(p, v)
          }
        expect: |
          a = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(
            Reshape(swap_heads(q), [0, 0, 8]), Expand(Transpose<perm=[0,1,2,3]>(k), [1, 1, 1, 1]),
            Expand(v, [1, 1, 1, 1]), "", "", expanded_mask(Expand(m, [1, 1, 1, 1]), [1, 0], q, v))
          y = swap_heads(Reshape(a, [0, 0, 2, 4]))
      - given: |
          g (float[2,2,3,4] q, float[2,1,5,4] k) => (float[2,2,3,4] y)
          { t = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, t)  p = Softmax(s)  y = MatMul(p, k) }
        expect: |
          a = com.microsoft.MultiHeadAttention<num_heads=2, scale=1.0>(
            Reshape(swap_heads(q), [0, 0, 8]), Expand(Transpose<perm=[0,1,2,3]>(k), [1, 2, 1, 1]),
            Expand(k, [1, 2, 1, 1]))
          y = swap_heads(Reshape(a, [0, 0, 2, 4]))
      - given: |
          g (float[2,2,3,4] q, float[1,2,5,4] k, float[2,2,5,4] v) => (float[2,2,3,4] y)
          { t = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, t)  p = Softmax(s)  y = MatMul(p, v) }
        blocked_by: shapes
      - given: |
          g (float16[1,2,3,4] x) => (float16[1,2,3,4] y)
          { t = Transpose<perm=[0,1,3,2]>(x)  s = MatMul(x, t)  p = Softmax(s)  y = MatMul(p, x) }
        blocked_by: has_kernel
      - set: {device: cuda}
        given: |
          g (float[1,1025,2,1] x) => (float[1,1025,2,1] y)
          { t = Transpose<perm=[0,1,3,2]>(x)  s = MatMul(x, t)  p = Softmax(s)  y = MatMul(p, x) }
        blocked_by: suits_device
      - set: {device: cuda}
        given: |
          g (float[1,1,8,2] q, float[1,1,9,2] k, float[8,9] m) => (float[1,1,8,2] y) {
            t = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, t)  a = Add(s, m)  p = Softmax(a)
            y = MatMul(p, k)
          }
        blocked_by: never_runs
      - set: {device: cuda}
        given: |
          g (float[1,1,2,2] x, float16[1,1,2,2] v) => (float16[1,1,2,2] y) {
            t = Transpose<perm=[0,1,3,2]>(x)  s = MatMul(x, t)  w = Cast<to=1>(s)  p = Softmax(w)
            n = Cast<to=10>(p)  y = MatMul(n, v)
          }
        blocked_by: has_type_of

  - id: fuse-multi-head-attention-of-one-head
    doc: As fuse-attention-of-one-head.
    trades: An empty batch or sequence may be refused.
    match: |
      kt = Transpose<perm=@p>(k)
      scores = Add?(scaled(MatMul(scaled(q, @a, @d), kt), @c, @e), mask)
      y = MatMul(Softmax<axis=@axis>(scores), v)
    shapes: {q: [~B, ~S, D], kt: [~B, _, ~L], v: [~B, ~L, D], scores: [~B, ~S, ~L]}
    where: |
      let scale = factor(a) * factor(c) / factor(d) / factor(e)
      is_scale(scale) and const(D) and weighs_keys(scores, axis, q, v) and has_kernel(q)
      suits_device(1, scale) and not never_runs(shape(q)[0], shape(q)[1], shape(v)[1], mask)
    replace: |
      y = com.microsoft.MultiHeadAttention<num_heads=1, scale=@scale>(
        q, Transpose<perm=@(last_two_swapped(p))>(k), v, "", "",
        one_head_mask(mask, @(short_axes(mask, q, v)), q, v) | "")
    tests:
      - given: |
          g (float[2,3,4] q, float[2,5,4] k, float[2,1,5] m) => (float[2,3,4] y) {
            t = Transpose<perm=[0,2,1]>(k)  s = MatMul(q, t)  a = Add(s, m)  p = Softmax(a)
            y = MatMul(p, k)
          }
        expect: |
          y = com.microsoft.MultiHeadAttention<num_heads=1, scale=1.0>(
            q, Transpose<perm=[0,1,2]>(k), k, "", "", one_head_mask(m, [1, 0], q, k))
      - given: |
          g (float[2,3,4] q, float[1,5,4] k) => (float[2,3,4] y)
          { t = Transpose<perm=[0,2,1]>(k)  s = MatMul(q, t)  p = Softmax(s)  y = MatMul(p, k) }
        blocked_by: shapes
      - set: {device: cuda}
        given: |
          g (float[2,3,4] x) => (float[2,3,4] y) <float k = {1e-6}> {
            t = Transpose<perm=[0,2,1]>(x)  s = MatMul(x, t)  m = Mul(s, k)  p = Softmax(m)
            y = MatMul(p, x)
          }
        blocked_by: suits_device
      - set: {device: cuda}
        given: |
          g (float[65536,1,1] x) => (float[65536,1,1] y)
          { t = Transpose<perm=[0,2,1]>(x)  s = MatMul(x, t)  p = Softmax(s)  y = MatMul(p, x) }
        blocked_by: never_runs

  - id: prefer-multi-head-attention
    doc: Without a mask the runtime's own operator is the faster, as it works in blocks.
    trades: An empty batch or sequence may be refused.
    match: y = Attention<scale=@scale, q_num_heads=@heads, kv_num_heads=@heads>(q, k, v)
    shapes: {q: [~B, _, ~W], k: [~B, ~L, ~W], v: [~B, ~L, ~W]}
    where: |
      has_kernel(q) and dtype(v) == dtype(q) and heads > 0 and is_scale(scale)
      suits_device(heads, scale) and (not on_cuda or const(shape(q)[2]))
    replace: y = com.microsoft.MultiHeadAttention<num_heads=@heads, scale=@scale>(q, k, v)
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[2,3,4] q, float[2,5,4] k) => (float[2,3,4] y)
          { y = Attention<scale=0.5, q_num_heads=2, kv_num_heads=2>(q, k, k) }
        expect: y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q, k, k)
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[2,3,4] q, float[2,3,2] v) => (float[2,3,2] y)
          { y = Attention<scale=0.5, q_num_heads=2, kv_num_heads=2>(q, q, v) }
        blocked_by: shapes
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[2,3,4] q) => (float[2,3,4] y)
          { y = Attention<scale=1e-6, q_num_heads=2, kv_num_heads=2>(q, q, q) }
        blocked_by: suits_device

  - id: fuse-group-query-attention
    doc: GroupQueryAttention repeats heads, extends the cache and hides later keys by itself.
    assumes: >-
      The masks of attention with a cache are causal, with no padding, window or bias. A step that
      adds several tokens to a cache that is not empty has a batch of 1.
    priority: 30
    # On a CPU, queued heads are faster.
    target: onnxruntime-cuda
    match: |
      keys = Concat<axis=@k_axis>(past_k, k)
      values = Concat<axis=@v_axis>(past_v, v)
      k5 = widened_heads(keys)
      v5 = widened_heads(values)
      all_k = reshaped(k5) | repeated(keys, @k_picks) | keys
      all_v = reshaped(v5) | repeated(values, @v_picks) | values
      y = multi_head(@heads, @scale, q, all_k, all_v, mask)
    roots: [keys, values]
    types: {q: [float16]}
    where: |
      only_causal and suits_groups(q, k, v, mask) and has_small_heads(k)
      extends(past_k, k_axis, k) and repeats_heads(all_k, keys, k_picks, k5)
      extends(past_v, v_axis, v) and repeats_heads(all_v, values, v_picks, v5)
      not known(shape(q)[0] > 1 and shape(q)[1] > 1 and shape(past_k)[2] > 0)
    replace: |
      y, keys, values = com.microsoft.GroupQueryAttention<num_heads=@heads, kv_num_heads=@(shape(k)[1]),
        scale=@scale>(q, joined(swap_heads(k)), joined(swap_heads(v)), past_k, past_v,
                      Expand(Sub(key_count(mask), 1), Gather(Shape(q), [0])), key_count(mask))
    tests:
      - set: {only_causal: true}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float16[1,1,16] q, float16[1,1,1,8] n, float16[1,1,2,8] p)
          => (float16[1,1,16] y, float16[1,1,3,8] k, float16[1,1,3,8] v)
          <int64[2] i = {0, 0}, float16[1,1,1,3] m = {0, 0, 0}> {
            k = Concat<axis=2>(p, n)  v = Concat<axis=2>(p, n)  a = Gather<axis=1>(k, i)
            b = Gather<axis=1>(v, i)
            y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q, a, b, "", "", m)
          }
        expect: |
          y, k, v = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1, scale=0.5>(
            q, joined(swap_heads(n)), joined(swap_heads(n)), p, p,
            Expand(2, Gather(Shape(q), [0])), 3)
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float16[1,1,8] q, float16[1,1,1,8] n, float16[1,1,2,8] p, float16[1,1,1,3] m)
          => (float16[1,1,8] y) {
            k = Concat<axis=2>(p, n)  v = Concat<axis=2>(p, n)
            y = com.microsoft.MultiHeadAttention<num_heads=1, scale=0.5>(q, k, v, "", "", m)
          }
        blocked_by: only_causal
      - set: {only_causal: true}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float16[1,1,264] q, float16[1,1,1,264] n, float16[1,1,2,264] p, float16[1,1,1,3] m)
          => (float16[1,1,264] y) {
            k = Concat<axis=2>(p, n)  v = Concat<axis=2>(p, n)
            y = com.microsoft.MultiHeadAttention<num_heads=1, scale=0.5>(q, k, v, "", "", m)
          }
        blocked_by: has_small_heads

  - id: queue-grouped-heads
    doc: The query heads of a group read the same keys, so they can be further queries of one head.
    match: |
      k5 = widened_heads(k)
      v5 = widened_heads(v)
      keys = reshaped(k5) | repeated(k, @k_picks)
      values = reshaped(v5) | repeated(v, @v_picks)
      y = multi_head(@all, @scale, q, Cast?<to=@k_type>(keys), Cast?<to=@v_type>(values), mask?)
    shapes: {k: [_, _, L, D]}
    where: |
      let H = heads_of(k)
      let G = all // H
      repeats_heads(keys, k, k_picks, k5) and repeats_heads(values, v, v_picks, v5)
      are_grouped(keys, k, v, all, mask) and not never_runs(shape(q)[0], shape(q)[1] * G, L, mask)
    when: not awaits_float16(k, mask)
    replace: |
      rows = regrouped(q, @([0, 0, H, G, D]), sizes_with(Mul(length_of(q), @G), @([H * D])))
      z = multi_head(@H, @scale, rows, Cast?<to=@k_type>(k), Cast?<to=@v_type>(v), repeated_rows(mask, @G) | "")
      y = regrouped(z, sizes_with(length_of(q), @([G, H, D])), @([0, 0, all * D]))
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[2,3,8] q, float[2,2,5,2] k, float[2,1,3,5] m) => (float[2,3,8] y)
          <int64[4] i = {0, 0, 1, 1}> {
            r = Gather<axis=1>(k, i)
            y = com.microsoft.MultiHeadAttention<num_heads=4, scale=0.5>(q, r, r, "", "", m)
          }
        expect: |
          a = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(
            regrouped(q, [0, 0, 2, 2, 2], sizes_with(Mul(length_of(q), 2), [4])), k, k, "", "",
            Reshape(Tile(m, [1, 1, 1, 2]), Mul(Shape(m), [1, 1, 2, 1])))
          y = regrouped(a, sizes_with(length_of(q), [2, 2, 2]), [0, 0, 8])
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[2,3,8] q, float[2,2,5,2] k) => (float[2,3,8] y) <int64[4] i = {0, 1, 0, 1}> {
            r = Gather<axis=1>(k, i)
            y = com.microsoft.MultiHeadAttention<num_heads=4, scale=0.5>(q, r, r)
          }
        blocked_by: repeats_heads
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,4,4] q, float[1,1,5,2] k, float[1,1,4,5] m) => (float[1,4,4] y)
          <int64[2] i = {0, 0}> {
            r = Gather<axis=1>(k, i)
            y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q, r, r, "", "", m)
          }
        blocked_by: never_runs

  - id: regroup-heads-in-query-weights
    doc: All heads turn alike, so the weights that make them can put them in their new order.
    priority: 60
    match: |
      q = com.microsoft.RotaryEmbedding?<num_heads=@heads, ...rest>(linear(x, @w, @b), at, cos, sin)
      apart = Reshape<..._>(q, _)
      y = Reshape<...last>(Transpose<perm=[0,1,3,2,4]>(apart), target)
    shapes: {q: [B, S, W], apart: [B, S, H, G, D], w: [_, N], b: [N], y: [_, _, _]}
    where: |
      const([H, G, D]) and W == H * G * D and default(heads, H * G) == H * G and values(target)[2] > 0
      let order = regrouping([H, G, D])
    replace: |
      product = MatMul(x, Gather<axis=1>(@w, @order))
      p = Add(product, Gather(@b, @order)) | product
      r = com.microsoft.RotaryEmbedding?<num_heads=@heads, ...rest>(p, at, cos, sin)
      y = Reshape<...last>(r, target)
    tests:
      - given: |
          g (float[2,3,1] x) => (float[2,6,2] y)
          <float[1,4] w = {1, 2, 3, 4}, int64[5] a = {0, 0, 2, 2, 1}, int64[3] b = {0, -1, 2}> {
            m = MatMul(x, w)  r = Reshape(m, a)  t = Transpose<perm=[0,1,3,2,4]>(r)
            y = Reshape(t, b)
          }
        expect: y = Reshape(MatMul(x, [1, 3, 2, 4]), [0, -1, 2])
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,2,1] x, float[2,1] c, float[2,1] s) => (float[1,4,4] y)
          <float[1,8] w = {1, 2, 3, 4, 5, 6, 7, 8}, int64[1,2] i = {0, 1},
           int64[5] a = {0, 0, 2, 2, 2}, int64[3] b = {0, -1, 4}> {
            m = MatMul(x, w)  q = com.microsoft.RotaryEmbedding<num_heads=4>(m, i, c, s)
            r = Reshape(q, a)  t = Transpose<perm=[0,1,3,2,4]>(r)  y = Reshape(t, b)
          }
        expect: |
          m = MatMul(x, [1, 2, 5, 6, 3, 4, 7, 8])
          y = Reshape(com.microsoft.RotaryEmbedding<num_heads=4>(m, [0, 1], c, s), [0, -1, 4])
      - given: |
          g (float[2,3,1] x) => (float[3,4,2] y)
          <float[1,4] w = {1, 2, 3, 4}, int64[5] a = {3, 1, 2, 2, 2}, int64[3] b = {0, -1, 2}> {
            m = MatMul(x, w)  r = Reshape(m, a)  t = Transpose<perm=[0,1,3,2,4]>(r)
            y = Reshape(t, b)
          }
        blocked_by: shapes

  - id: regroup-heads-in-output-weights
    doc: The weights that read the heads can take them in any order.
    priority: 60
    match: |
      apart = Reshape<...rest>(x, target)
      flat = Reshape<..._>(Transpose<perm=[0,1,3,2,4]>(apart), _)
      y = MatMul(Where(empty, 0, flat) | flat, @w)
    shapes: {apart: [B, S, G, H, D], flat: [B, S, W], w: [_, _], empty: [_..., 1]}
    where: const([G, H, D]) and W == G * H * D and not known(size(x) == 0)
    replace: |
      rows = Reshape<...rest>(x, Concat<axis=0>(Slice(target, [0], [2]), @([G * H * D])))
      y = MatMul(Where(empty, 0, rows) | rows, Gather(@w, @(regrouping([H, G, D]))))
    tests:
      - given: |
          g (float[2,6,3] x) => (float[2,3,1] y)
          <float[6,1] w = {1, 2, 3, 4, 5, 6}, int64[5] a = {0, -1, 2, 3, 1},
           int64[3] b = {0, 0, 6}> {
            r = Reshape(x, a)  t = Transpose<perm=[0,1,3,2,4]>(r)  f = Reshape(t, b)
            y = MatMul(f, w)
          }
        expect: y = MatMul(Reshape(x, [0, -1, 6]), [1, 3, 5, 2, 4, 6])
      - given: |
          g (float[2,6,3] x) => (float[2,6,1] y)
          <float[3,1] w = {1, 2, 3}, int64[5] a = {0, -1, 2, 3, 1}, int64[3] b = {0, -1, 3}> {
            r = Reshape(x, a)  t = Transpose<perm=[0,1,3,2,4]>(r)  f = Reshape(t, b)
            y = MatMul(f, w)
          }
        blocked_by: shapes

  - id: absorb-multi-head-cache
    doc: MultiHeadAttention appends new keys and values to the past ones, and gives back the whole.
    priority: 10
    match: |
      keys = Concat<axis=@k_axis>(past_k, k)
      values = Concat<axis=@v_axis>(past_v, v)
      y = com.microsoft.MultiHeadAttention<num_heads=@heads, scale=@scale>(q, keys, values, "", "", mask?)
    roots: [keys, values]
    shapes: {q: [_, _, W], past_k: [_, _, ~P, _], past_v: [_, _, ~P, _]}
    where: |
      extends(past_k, k_axis, k) and extends(past_v, v_axis, v) and not known(size(k) == 0) and const(W)
      # The CUDA kernel appends as many keys as there are queries.
      not on_cuda or (shape(k)[2] == shape(q)[1] and always_runs(q, keys, mask))
    when: not awaits_float16(keys, mask)
    replace: |
      y, keys, values = com.microsoft.MultiHeadAttention<num_heads=@heads, scale=@scale>(
        q, Reshape(swap_heads(k), @([0, 0, W])), Reshape(swap_heads(v), @([0, 0, W])),
        "", "", mask | "", past_k, past_v)
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,6,4] q, float[1,2,3,2] x, float[1,2,P,2] a, float[1,2,P,2] b)
          => (float[1,6,4] y, float[1,2,?,2] k, float[1,2,?,2] v) {
            k = Concat<axis=2>(a, x)  v = Concat<axis=-2>(b, x)
            y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q, k, v)
          }
        expect: |
          y, k, v = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(
            q, Reshape(swap_heads(x), [0, 0, 4]), Reshape(swap_heads(x), [0, 0, 4]),
            "", "", "", a, b)
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,6,4] q, float[1,2,3,2] x) => (float[1,6,4] y) {
            k = Concat<axis=2>(x, x)  v = Concat<axis=2>(x, x)
            y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q, k, v)
          }
        blocked_by: shape(k)[2] == shape(q)[1]
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,8,2] q, float[1,1,8,2] x, float[1,1,1,2] p, float[1,1,8,9] m)
          => (float[1,8,2] y) {
            k = Concat<axis=2>(p, x)  v = Concat<axis=2>(p, x)
            y = com.microsoft.MultiHeadAttention<num_heads=1, scale=0.5>(q, k, v, "", "", m)
          }
        blocked_by: always_runs

  - id: absorb-key-head-splits
    doc: Given 3-D keys and values, MultiHeadAttention splits their heads itself.
    priority: 10
    match: |
      k4 = cut(k)
      v4 = cut(v)
      q4 = Reshape<..._>(q, _)
      queries = Reshape<..._>(q4, _) | _other
      y = com.microsoft.MultiHeadAttention<num_heads=@heads, scale=@scale>(
        queries, heads(k4, @k_type), heads(v4, @v_type), "", "", mask?)
    where: |
      can_join(k4, k, k, mask) and can_join(v4, v, k, mask)
      not present(q) or (can_join(q4, q, k, mask) and by_name(shape(q)) == by_name(shape(queries)))
    replace: |
      y = com.microsoft.MultiHeadAttention<num_heads=@heads, scale=@scale>(
        q | queries, Cast?<to=@k_type>(k | joined(k4)),
        Cast?<to=@v_type>(v | joined(v4)), "", "", mask)
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[2,5,4] q, float[2,3,4] x) => (float[2,5,4] y) <int64[4] d = {2, 3, 2, 2}> {
            r = Reshape(x, d)  t = Transpose<perm=[0,2,1,3]>(r)
            y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q, t, t)
          }
        expect: y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q, x, x)
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[2,5,4] q, float[2,3,H,2] x) => (float[2,5,4] y) {
            t = Transpose<perm=[0,2,1,3]>(x)
            y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q, t, t)
          }
        blocked_by: can_join

  - id: absorb-projections
    doc: Attention makes its queries, keys and values itself, straight into the layout of the heads.
    priority: 10
    match: |
      y = com.microsoft.MultiHeadAttention<num_heads=@heads, scale=@scale>(
        linear(x, @wq, @bq), linear(x, @wk, @bk), linear(x, @wv, @bv), "", "", mask?)
    shapes: {x: [_, _, _], wq: [N, W], wk: [N, W], wv: [N, W], bq: [W], bk: [W], bv: [W]}
    when: packing_pays(mask)
    replace: |
      bias = Concat<axis=0>(@bq | @([0.0] * W), @bk | @([0.0] * W), @bv | @([0.0] * W))
      y = com.microsoft.Attention<num_heads=@heads, scale=@scale>(
        x, Concat<axis=1>(@wq, @wk, @wv), bias, "", "", mask)
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,3,1] x, float[1,1,3,3] m) => (float[1,3,2] y)
          <float[1,2] u = {1, 2}, float[1,2] w = {3, 4}, float[2] b = {5, 6}> {
            p = MatMul(x, u)  q = Add(p, b)  k = MatMul(x, w)  v = MatMul(x, u)
            y = com.microsoft.MultiHeadAttention<num_heads=1, scale=0.5>(q, k, v, "", "", m)
          }
        expect: |
          y = com.microsoft.Attention<num_heads=1, scale=0.5>(
            x, [1, 2, 3, 4, 1, 2], [5, 6, 0, 0, 0, 0], "", "", m)
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,3,1] x) => (float[1,3,2] y) <float[1,2] w = {1, 2}> {
            q = MatMul(x, w)  k = MatMul(x, w)  v = MatMul(x, w)
            y = com.microsoft.MultiHeadAttention<num_heads=1, scale=0.5>(q, k, v)
          }
        blocked_by: packing_pays

  - id: absorb-packed-projection
    doc: The same, where the three projections are one already.
    priority: 10
    match: |
      q, k, v = Split<axis=@axis, ..._>(linear(x, @w, @b), _)
      y = com.microsoft.MultiHeadAttention<num_heads=@heads, scale=@scale>(q, k, v, "", "", mask?)
    shapes: {x: [_, _, _], w: [_, W], b: [W], q: [part...], k: [part...], v: [part...]}
    where: is_last(axis, x)
    when: packing_pays(mask)
    replace: y = com.microsoft.Attention<num_heads=@heads, scale=@scale>(x, @w, @b | @([0.0] * W), "", "", mask)
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[2,3,1] x, float[2,1,3,3] m) => (float[2,3,2] y)
          <float[1,6] w = {1, 2, 3, 4, 5, 6}> {
            p = MatMul(x, w)  q, k, v = Split<axis=2, num_outputs=3>(p)
            y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q, k, v, "", "", m)
          }
        expect: |
          y = com.microsoft.Attention<num_heads=2, scale=0.5>(
            x, [1, 2, 3, 4, 5, 6], [0, 0, 0, 0, 0, 0], "", "", m)
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[2,3,1] x) => (float[2,1,2] y) <float[1,2] w = {1, 2}> {
            p = MatMul(x, w)  q, k, v = Split<axis=1, num_outputs=3>(p)
            y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q, k, v)
          }
        blocked_by: is_last

  - id: absorb-projection-biases
    doc: MultiHeadAttention adds the biases while it splits the heads.
    # The CUDA kernel would add them in three steps anyway.
    target: onnxruntime-cpu
    priority: 0
    match: |
      y = com.microsoft.MultiHeadAttention<num_heads=@heads, scale=@scale>(
        Add(q, @bq), Add?(k, @bk), Add(v, @bv), "", "", mask?)
    shapes: {q: [_, _, W], k: [_, _, W], v: [_, _, W], bq: [W], bk: [W], bv: [W]}
    replace: |
      y = com.microsoft.MultiHeadAttention<num_heads=@heads, scale=@scale>(
        q, k, v, Concat<axis=0>(@bq, @bk | @([0.0] * W), @bv), "", mask)
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[2,3,2] x, float[2,5,2] z) => (float[2,3,2] y) <float[2] b = {1, 2}> {
            q = Add(x, b)  v = Add(z, b)
            y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q, z, v)
          }
        expect: |
          y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(x, z, z, [1, 2, 0, 0, 1, 2])
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[2,2,2] x) => (float[2,2,2] y) <float[2,1] b = {1, 2}>
          { q = Add(x, b)  y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q, x, q) }
        blocked_by: shapes
