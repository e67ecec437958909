# Keeps fused attention from the sizes and kernels that would fail it in the CUDA provider.
# These rules come last, when the nodes have their final inputs.
version: 1
import: [prelude, ../masks.yaml, heads.yaml, attention.yaml, onnxruntime.yaml, onnxruntime-attention.yaml]
defaults:
  kind: other
  optimizes: [stability]
  numerics: close
  target: onnxruntime-cuda
  opset: {min: 11}
  priority: -10

targets:
  onnxruntime-cuda-float16:
    doc: ONNX Runtime's CUDA provider, with --float16.
    when: |
      "onnxruntime" in targets and device == "cuda" and "float16" in targets
    includes: [onnxruntime-cuda]

define:
  # Up to 128 keys side by side, without a mask, can go to a CUDA kernel that scales by
  # 1 / sqrt(size) whatever the node says, and that is chosen for heads of any size.
  suits_cross_kernel(k, size, scale): |
    known(shape(k)[1] > 128) or size > 256 or (size % 8 == 0 and abs(scale * scale * size - 1) < 1e-3)
  # The memory-efficient kernel multiplies by log2(e), which overflows below -2.36e38. In float it
  # takes over at a length of 256.
  may_overflow(mask): |
    dtype(mask) == float and not known(magnitude(mask) < 2e38 or max(shape(mask)[-2:]) < 256)
  # RotaryEmbedding refuses a sequence that is longer than its table.
  has_row_for_each(table, at): rank(at) == 2 and by_name(shape(table)[0]) == by_name(size(at))

patterns:
  # Halves what is below -2e37. The order stays, and so do -inf and all ordinary numbers.
  raised(mask): Max(mask, Add(Mul(mask, 0.5), -1e37))
  size_of(x, axis): Gather(Shape(x), axis)
  batch_fits(x): Less(size_of(x, 0), @grid_rows)
  is_within(lengths, x): |
    Less(Range(0, size_of(x, 1), 1), Unsqueeze(Cast<to=int64>(lengths), [1, 2, 3]))
  is_eightfold(n): Equal(Mod(n, 8), 0)
  mask_fits(mask): Or(is_eightfold(size_of(mask, 3)), Not(is_eightfold(size_of(mask, 2))))

rules:
  - id: raise-lowest-mask
    doc: A row that holds only the lowest float would be NaN. Half of that still swallows any score.
    priority: 0
    once: true
    match: |
      y, keys?, values? = com.microsoft.MultiHeadAttention<...rest>(
        q, k, v, "", "", mask, past_k?, past_v?)
    when: may_overflow(mask)
    replace: |
      y, keys?, values? = com.microsoft.MultiHeadAttention<...rest>(
        q, k, v, "", "", raised(mask), past_k, past_v)
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,S,2] x, float[1,1,S,S] m) => (float[1,S,2] y)
          { y = com.microsoft.MultiHeadAttention<num_heads=1, scale=0.5>(x, x, x, "", "", m) }
        expect: |
          y = com.microsoft.MultiHeadAttention<num_heads=1, scale=0.5>(
            x, x, x, "", "", Max(m, Add(Mul(m, 0.5), ~-1e37)))
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,3,2] x, float[1,1,3,3] m) => (float[1,3,2] y)
          { y = com.microsoft.MultiHeadAttention<num_heads=1, scale=0.5>(x, x, x, "", "", m) }
        blocked_by: may_overflow

  - id: raise-lowest-mask-of-packed-attention
    doc: The same for Attention.
    priority: 0
    once: true
    match: y = com.microsoft.Attention<...rest>(x, w, b, "", "", mask)
    when: may_overflow(mask)
    replace: y = com.microsoft.Attention<...rest>(x, w, b, "", "", raised(mask))
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,S,1] x, float[1,3] w, float[3] b, float[1,1,S,S] m) => (float[1,S,1] y)
          { y = com.microsoft.Attention<num_heads=1, scale=0.5>(x, w, b, "", "", m) }
        expect: |
          y = com.microsoft.Attention<num_heads=1, scale=0.5>(
            x, w, b, "", "", Max(m, Add(Mul(m, 0.5), ~-1e37)))
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,3,1] x, float[1,3] w, float[3] b, float[1,1,3,3] m) => (float[1,3,1] y)
          { y = com.microsoft.Attention<num_heads=1, scale=0.5>(x, w, b, "", "", m) }
        blocked_by: may_overflow

  - id: avoid-cross-attention-kernel
    doc: |
      Keys that come with their heads apart never go to that kernel. mask_filter_value has no effect
      here but to keep absorb-key-head-splits from joining them again.
    priority: 0
    match: y = com.microsoft.MultiHeadAttention<num_heads=@heads, scale=@scale>(q, k, v)
    shapes: {q: [_, _, W], k: [_, _, K], v: [_, _, K]}
    where: heads > 0 and is_scale(scale) and const(W) and W % heads == 0
    when: not suits_cross_kernel(k, W // heads, scale)
    replace: |
      y = com.microsoft.MultiHeadAttention<num_heads=@heads, scale=@scale, mask_filter_value=-1e9>(
        q, into_heads(k, @([0, 0, heads, W // heads])), into_heads(v, @([0, 0, heads, W // heads])))
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,2,32] q, float[1,3,32] k) => (float[1,2,32] y)
          { y = com.microsoft.MultiHeadAttention<num_heads=2, scale=1.0>(q, k, k) }
        expect: |
          y = com.microsoft.MultiHeadAttention<num_heads=2, scale=1.0, mask_filter_value=_>(
            q, swap_heads(Reshape(k, [0, 0, 2, 16])), swap_heads(Reshape(k, [0, 0, 2, 16])))
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,2,32] q, float[1,3,32] k) => (float[1,2,32] y)
          { y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.25>(q, k, k) }
        blocked_by: suits_cross_kernel

  - id: guard-multi-head-attention
    doc: Where only the run can tell whether the kernel takes the sizes, an If asks.
    trades: An empty batch or sequence may be refused.
    match: &guard-match |
      y = com.microsoft.MultiHeadAttention<num_heads=@heads, scale=@scale, mask_filter_value=_>(
        q, k, v, "", "", mask?)
    shapes: &guard-shapes {q: [_, _, W], k: [_..., ~K], v: [_..., ~K], mask: [_, _, _, _]}
    where: &guard-where |
      not always_runs(q, k, mask) and not known(size(q) * size(k) == 0)
      heads > 0 and is_scale(scale) and const(W) and W % heads == 0
      let size = W // heads
      let key_cut = [0, 1, -1, heads, size] if rank(k) == 3 else [0, heads, -1, 1, size]
    when: |
      "float16" not in targets
    replace: &guard-replace |
      y = rewrite.onnxruntime.GuardedMultiHeadAttention<num_heads=@heads, scale=@scale>(
        q, k, v, And(batch_fits(q), mask_fits(mask)) | batch_fits(q), @([0, 0, heads, size]), @key_cut,
        Cast<to=@(dtype(q))>(@scale), mask | Cast<to=@(dtype(q))>(0.0), mask)
    tests: &guard-tests
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[N,2,4] q, float[N,3,4] k) => (float[N,2,4] y)
          { y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q, k, k) }
        expect: |
          y = rewrite.onnxruntime.GuardedMultiHeadAttention<num_heads=2, scale=0.5>(
            q, k, k, batch_fits(q), [0, 0, 2, 2], [0, 1, -1, 2, 2], _, _)
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,8,4] q, float[1,2,9,2] k, float[1,1,8,9] m) => (float[1,8,4] y)
          { y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q, k, k, "", "", m) }
        expect: |
          y = rewrite.onnxruntime.GuardedMultiHeadAttention<num_heads=2, scale=0.5>(
            q, k, k, And(batch_fits(q), mask_fits(m)), [0, 0, 2, 2], [0, 2, -1, 1, 2], _, m, m)
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,S,2] x, float[1,1,S,S] m) => (float[1,S,2] y)
          { y = com.microsoft.MultiHeadAttention<num_heads=1, scale=0.5>(x, x, x, "", "", m) }
        blocked_by: always_runs

  - id: guard-multi-head-attention-after-float16
    doc: --float16 finds the mask of a bare kernel but not that of a guarded one, so the guard comes after it.
    target: onnxruntime-cuda-float16
    stage: narrow
    match: *guard-match
    shapes: *guard-shapes
    where: *guard-where
    replace: *guard-replace
    tests: *guard-tests

  - id: guard-packed-attention
    doc: The same for Attention, which has as many keys as queries.
    match: &packed-match |
      y = com.microsoft.Attention<num_heads=@heads, scale=@scale, mask_filter_value=@low>(
        x, @w, @b, lengths?, "", mask?)
    shapes: &packed-shapes {x: [~B, _, _], w: [_, W], b: [W], lengths: [~B]}
    where: &packed-where |
      not fits_grid(x) and heads > 0 and is_scale(scale) and size(w) > 0 and W % (3 * heads) == 0
      not present(lengths) or (not present(mask) and low < -1e30)
      not known(size(x) == 0)
      let own = dtype(x)
    when: |
      "float16" not in targets
    replace: &packed-replace |
      y = rewrite.onnxruntime.GuardedAttention<num_heads=@heads, scale=@scale, mask_filter_value=@low>(
        x, @w, @b, batch_fits(x), @([0, 0, 3, heads, W // (3 * heads)]), Cast<to=@own>(@scale),
        mask | Log(Cast<to=@own>(is_within(lengths, x))) | Cast<to=@own>(0.0), lengths, mask)
    tests: &packed-tests
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[N,2,1] x) => (float[N,2,1] y) <float[1,3] w = {1, 2, 3}, float[3] b = {4, 5, 6}>
          { y = com.microsoft.Attention<num_heads=1, scale=0.5>(x, w, b) }
        expect: |
          y = rewrite.onnxruntime.GuardedAttention<num_heads=1, scale=0.5, mask_filter_value=_>(
            x, [1, 2, 3], [4, 5, 6], batch_fits(x), [0, 0, 3, 1, 1], _, _)
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[4,S,1] x) => (float[4,S,1] y) <float[1,3] w = {1, 2, 3}, float[3] b = {4, 5, 6}>
          { y = com.microsoft.Attention<num_heads=1, scale=0.5>(x, w, b) }
        blocked_by: fits_grid

  - id: guard-packed-attention-after-float16
    doc: --float16 finds the mask of a bare kernel but not that of a guarded one, so the guard comes after it.
    target: onnxruntime-cuda-float16
    stage: narrow
    match: *packed-match
    shapes: *packed-shapes
    where: *packed-where
    replace: *packed-replace
    tests: *packed-tests

  - id: guard-group-query-attention
    doc: The same for GroupQueryAttention.
    assumes: >-
      The masks of attention with a cache are causal, with no padding, window or bias. A step that
      adds several tokens to a cache that is not empty has a batch of 1.
    match: |
      y, keys, values = com.microsoft.GroupQueryAttention<
        num_heads=@heads, kv_num_heads=@groups, scale=@scale>(q, k, v, past_k, past_v, last, total)
    types: {q: [float16]}
    where: |
      only_causal and not fits_grid(q) and not known(size(q) == 0)
      groups > 0 and heads % groups == 0 and is_scale(scale)
      let cut = [0, 0, -1, shape(q)[2] // heads]
      const(cut)
      let picks = [i // (heads // groups) for i in range(heads)]
    replace: |
      y, keys, values = rewrite.onnxruntime.GuardedGroupQueryAttention<
        num_heads=@heads, kv_num_heads=@groups, scale=@scale>(
        q, k, v, past_k, past_v, last, total, batch_fits(q), @cut, @picks, Cast<to=float16>(@scale))
    tests:
      # The batch is never empty here, as the CPU kernel then divides by zero.
      - set: {only_causal: true}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float16[N,1,16] x) => (float16[?,1,16] y, float16[?,1,3,8] k, float16[?,1,3,8] v)
          <int32 last = {2}, int32 t = {3}, int64[6] one_more = {1, 0, 0, 0, 0, 0},
           int64[1] o = {0}, int64[1] w = {8}, int64[1] a = {2}, int64[4] d = {0, 1, 2, 8}> {
            q = Pad(x, one_more)  n = Slice(q, o, w, a)  p = Reshape(q, d)
            b = Shape<end=1>(q)  e = Expand(last, b)
            y, k, v = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1, scale=0.5>(
              q, n, n, p, p, e, t)
          }
        expect: |
          q = Pad(x, _)
          n = Slice(q, _, _, _)
          p = Reshape(q, _)
          y, k, v = rewrite.onnxruntime.GuardedGroupQueryAttention<
            num_heads=2, kv_num_heads=1, scale=0.5>(
            q, n, n, p, p, Expand(2, Shape<end=1>(q)), 3, batch_fits(q), [0, 0, -1, 8], [0, 0], _)
      - set: {only_causal: true}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float16[1,1,8] q, float16[1,1,2,8] p)
          => (float16[1,1,8] y, float16[1,1,3,8] k, float16[1,1,3,8] v)
          <int32 last = {2}, int32 t = {3}> {
            b = Shape<end=1>(q)  e = Expand(last, b)
            y, k, v = com.microsoft.GroupQueryAttention<num_heads=1, kv_num_heads=1, scale=0.5>(
              q, q, q, p, p, e, t)
          }
        blocked_by: fits_grid

  - id: rotate-batch-as-one-sequence
    doc: Each token turns by itself, and the grid has room for a sequence of any length.
    match: y = com.microsoft.RotaryEmbedding<...rest>(x, at, cos, sin)
    shapes: {x: [_, _, W]}
    where: not fits_grid(x) and const(W) and has_row_for_each(cos, at)
    replace: |
      turned = com.microsoft.RotaryEmbedding<...rest>(Reshape(x, @([1, -1, W])), Reshape(at, [1, -1]), cos, sin)
      y = Reshape(turned, Shape(x))
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[N,1,4] x, int64[N,1] i, float[N,1] c) => (float[N,1,4] y)
          { y = com.microsoft.RotaryEmbedding<num_heads=2>(x, i, c, c) }
        expect: |
          r = com.microsoft.RotaryEmbedding<num_heads=2>(
            Reshape(x, [1, -1, 4]), Reshape(i, [1, -1]), c, c)
          y = Reshape(r, Shape(x))
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[N,1,4] x, int64[N,1] i, float[3,1] c) => (float[N,1,4] y)
          { y = com.microsoft.RotaryEmbedding<num_heads=2>(x, i, c, c) }
        blocked_by: has_row_for_each

  - id: rotate-batch-of-heads-as-one-sequence
    doc: The same where the heads are apart.
    match: y = com.microsoft.RotaryEmbedding<num_heads=@heads, ...rest>(x, at, cos, sin)
    shapes: {x: [_, _, _, D]}
    where: not fits_grid(x) and const(D) and heads == heads_of(x) and has_row_for_each(cos, at)
    replace: |
      tokens = swap_heads(x)
      turned = com.microsoft.RotaryEmbedding<num_heads=@heads, ...rest>(
        Reshape(tokens, @([1, -1, heads * D])), Reshape(at, [1, -1]), cos, sin)
      y = swap_heads(Reshape(turned, Shape(tokens)))
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[N,2,1,2] x, int64[N,1] i, float[N,1] c) => (float[N,2,1,2] y)
          { y = com.microsoft.RotaryEmbedding<num_heads=2>(x, i, c, c) }
        expect: |
          t = swap_heads(x)
          r = com.microsoft.RotaryEmbedding<num_heads=2>(
            Reshape(t, [1, -1, 4]), Reshape(i, [1, -1]), c, c)
          y = swap_heads(Reshape(r, Shape(t)))
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[3,2,1,2] x, int64[3,1] i, float[3,1] c) => (float[3,2,1,2] y)
          { y = com.microsoft.RotaryEmbedding<num_heads=2>(x, i, c, c) }
        blocked_by: fits_grid
