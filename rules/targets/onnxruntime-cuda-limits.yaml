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
    where: may_overflow(mask)
    replace: |
      y, keys?, values? = com.microsoft.MultiHeadAttention<...rest>(
        q, k, v, "", "", raised(mask), past_k, past_v)
    tests:
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,S,2] x, float[1,1,S,S] m) => (float[1,S,2] y)
          { y = com.microsoft.MultiHeadAttention<num_heads=1, scale=0.5>(x, x, x, "", "", m) }
        expect: |
          y = com.microsoft.MultiHeadAttention<num_heads=1, scale=0.5>(
            x, x, x, "", "", Max(m, Add(Mul(m, 0.5), ~-1e37)))
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,3,2] x, float[1,1,3,3] m) => (float[1,3,2] y)
          { y = com.microsoft.MultiHeadAttention<num_heads=1, scale=0.5>(x, x, x, "", "", m) }
        blocked_by: may_overflow

  - id: raise-lowest-mask-of-packed-attention
    doc: The same for Attention.
    priority: 0
    once: true
    match: y = com.microsoft.Attention<...rest>(x, w, b, "", "", mask)
    where: may_overflow(mask)
    replace: y = com.microsoft.Attention<...rest>(x, w, b, "", "", raised(mask))
    tests:
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,S,1] x, float[1,3] w, float[3] b, float[1,1,S,S] m) => (float[1,S,1] y)
          { y = com.microsoft.Attention<num_heads=1, scale=0.5>(x, w, b, "", "", m) }
        expect: |
          y = com.microsoft.Attention<num_heads=1, scale=0.5>(
            x, w, b, "", "", Max(m, Add(Mul(m, 0.5), ~-1e37)))
      - set: {device: cuda}
        given: |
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
    where: |
      rank(k) == 3 and shape(v)[2] == shape(k)[2] and heads > 0 and is_scale(scale)
      let cut = [0, 0, heads, shape(q)[2] // heads]
      const(cut) and shape(q)[2] % heads == 0 and not suits_cross_kernel(k, cut[3], scale)
    replace: |
      y = com.microsoft.MultiHeadAttention<num_heads=@heads, scale=@scale, mask_filter_value=-1e9>(
        q, swap_heads(Reshape(k, @cut)), swap_heads(Reshape(v, @cut)))
    tests:
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,2,32] q, float[1,3,32] k) => (float[1,2,32] y)
          { y = com.microsoft.MultiHeadAttention<num_heads=2, scale=1.0>(q, k, k) }
        expect: |
          y = com.microsoft.MultiHeadAttention<num_heads=2, scale=1.0, mask_filter_value=_>(
            q, swap_heads(Reshape(k, [0, 0, 2, 16])), swap_heads(Reshape(k, [0, 0, 2, 16])))
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,2,32] q, float[1,3,32] k) => (float[1,2,32] y)
          { y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.25>(q, k, k) }
        blocked_by: suits_cross_kernel

  - id: guard-multi-head-attention
    doc: Where only the run can tell whether the kernel takes the sizes, an If asks.
    match: |
      y = com.microsoft.MultiHeadAttention<num_heads=@heads, scale=@scale, mask_filter_value=_>(
        q, k, v, "", "", mask?)
    where: |
      not always_runs(q, k, mask)
      rank(q) == 3 and heads > 0 and is_scale(scale) and by_name(shape(v)[-1]) == by_name(shape(k)[-1])
      let size = shape(q)[2] // heads
      const(size) and size > 0 and shape(q)[2] % heads == 0
      not present(mask) or rank(mask) == 4
      let cut = [0, 0, heads, size]
      let key_cut = [0, 1, -1, heads, size] if rank(k) == 3 else [0, heads, -1, 1, size]
      let own = dtype(q)
    replace: |
      y = rewrite.onnxruntime.GuardedMultiHeadAttention<num_heads=@heads, scale=@scale>(
        q, k, v, And(batch_fits(q), mask_fits(mask)) | batch_fits(q), @cut, @key_cut,
        Cast<to=@own>(@scale), mask | Cast<to=@own>(0.0), mask)
    tests:
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[N,2,4] q, float[N,3,4] k) => (float[N,2,4] y)
          { y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q, k, k) }
        expect: |
          y = rewrite.onnxruntime.GuardedMultiHeadAttention<num_heads=2, scale=0.5>(
            q, k, k, batch_fits(q), [0, 0, 2, 2], [0, 1, -1, 2, 2], _, _)
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,8,4] q, float[1,2,9,2] k, float[1,1,8,9] m) => (float[1,8,4] y)
          { y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q, k, k, "", "", m) }
        expect: |
          y = rewrite.onnxruntime.GuardedMultiHeadAttention<num_heads=2, scale=0.5>(
            q, k, k, And(batch_fits(q), mask_fits(m)), [0, 0, 2, 2], [0, 2, -1, 1, 2], _, m, m)
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,S,2] x, float[1,1,S,S] m) => (float[1,S,2] y)
          { y = com.microsoft.MultiHeadAttention<num_heads=1, scale=0.5>(x, x, x, "", "", m) }
        blocked_by: always_runs

  - id: guard-packed-attention
    doc: The same for Attention, which has as many keys as queries.
    match: |
      y = com.microsoft.Attention<num_heads=@heads, scale=@scale, mask_filter_value=@low>(
        x, @w, @b, lengths?, "", mask?)
    where: |
      not fits_grid(x)
      heads > 0 and is_scale(scale) and rank(x) == 3 and is_linear(w, b) and size(w) > 0
      shape(w)[1] % (3 * heads) == 0
      not present(lengths) or (not present(mask) and low < -1e30
        and by_name(shape(lengths)) == by_name(shape(x)[:1]))
      let cut = [0, 0, 3, heads, shape(w)[1] // (3 * heads)]
      let own = dtype(x)
    replace: |
      y = rewrite.onnxruntime.GuardedAttention<
        num_heads=@heads, scale=@scale, mask_filter_value=@low>(
        x, @w, @b, batch_fits(x), @cut, Cast<to=@own>(@scale),
        mask | Log(Cast<to=@own>(is_within(lengths, x))) | Cast<to=@own>(0.0), lengths, mask)
    tests:
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[N,2,1] x) => (float[N,2,1] y) <float[1,3] w = {1, 2, 3}, float[3] b = {4, 5, 6}>
          { y = com.microsoft.Attention<num_heads=1, scale=0.5>(x, w, b) }
        expect: |
          y = rewrite.onnxruntime.GuardedAttention<num_heads=1, scale=0.5, mask_filter_value=_>(
            x, [1, 2, 3], [4, 5, 6], batch_fits(x), [0, 0, 3, 1, 1], _, _)
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[4,S,1] x) => (float[4,S,1] y) <float[1,3] w = {1, 2, 3}, float[3] b = {4, 5, 6}>
          { y = com.microsoft.Attention<num_heads=1, scale=0.5>(x, w, b) }
        blocked_by: fits_grid

  - id: guard-group-query-attention
    doc: The same for GroupQueryAttention.
    assumes: |
      The masks of attention with a cache are causal, with no padding, window or bias. A step that
      adds several tokens to a cache that is not empty has a batch of 1.
    match: |
      y, keys, values = com.microsoft.GroupQueryAttention<
        num_heads=@heads, kv_num_heads=@groups, scale=@scale>(q, k, v, past_k, past_v, last, total)
    types: {q: [float16]}
    where: |
      only_causal and not fits_grid(q)
      groups > 0 and heads % groups == 0 and is_scale(scale)
      let cut = [0, 0, -1, shape(q)[2] // heads]
      const(cut)
      let picks = [i // (heads // groups) for i in range(heads)]
    replace: |
      y, keys, values = rewrite.onnxruntime.GuardedGroupQueryAttention<
        num_heads=@heads, kv_num_heads=@groups, scale=@scale>(
        q, k, v, past_k, past_v, last, total, batch_fits(q), @cut, @picks, Cast<to=float16>(@scale))
    tests:
      - set: {only_causal: true, device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float16[N,1,16] q, float16[N,1,8] n, float16[N,1,2,8] p)
          => (float16[N,1,16] y, float16[N,1,3,8] k, float16[N,1,3,8] v)
          <int32 last = {2}, int32 t = {3}> {
            b = Shape<end=1>(q)  e = Expand(last, b)
            y, k, v = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1, scale=0.5>(
              q, n, n, p, p, e, t)
          }
        expect: |
          y, k, v = rewrite.onnxruntime.GuardedGroupQueryAttention<
            num_heads=2, kv_num_heads=1, scale=0.5>(
            q, n, n, p, p, Expand(2, Shape<end=1>(q)), 3, batch_fits(q), [0, 0, -1, 8], [0, 0], _)
      - set: {only_causal: true, device: cuda}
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
    where: |
      rank(x) == 3 and not fits_grid(x) and has_row_for_each(cos, at)
      let row = [1, -1, shape(x)[2]]
      const(row)
    replace: |
      turned = com.microsoft.RotaryEmbedding<...rest>(
        Reshape(x, @row), Reshape(at, [1, -1]), cos, sin)
      y = Reshape(turned, Shape(x))
    tests:
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[N,1,4] x, int64[N,1] i, float[N,1] c) => (float[N,1,4] y)
          { y = com.microsoft.RotaryEmbedding<num_heads=2>(x, i, c, c) }
        expect: |
          r = com.microsoft.RotaryEmbedding<num_heads=2>(
            Reshape(x, [1, -1, 4]), Reshape(i, [1, -1]), c, c)
          y = Reshape(r, Shape(x))
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[N,1,4] x, int64[N,1] i, float[3,1] c) => (float[N,1,4] y)
          { y = com.microsoft.RotaryEmbedding<num_heads=2>(x, i, c, c) }
        blocked_by: has_row_for_each

  - id: rotate-batch-of-heads-as-one-sequence
    doc: The same where the heads are apart.
    match: y = com.microsoft.RotaryEmbedding<num_heads=@heads, ...rest>(x, at, cos, sin)
    where: |
      rank(x) == 4 and not fits_grid(x) and has_row_for_each(cos, at)
      let row = [1, -1, heads * shape(x)[3]]
      const(row) and heads == heads_of(x)
    replace: |
      tokens = swap_heads(x)
      turned = com.microsoft.RotaryEmbedding<num_heads=@heads, ...rest>(
        Reshape(tokens, @row), Reshape(at, [1, -1]), cos, sin)
      y = swap_heads(Reshape(turned, Shape(tokens)))
    tests:
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[N,2,1,2] x, int64[N,1] i, float[N,1] c) => (float[N,2,1,2] y)
          { y = com.microsoft.RotaryEmbedding<num_heads=2>(x, i, c, c) }
        expect: |
          t = swap_heads(x)
          r = com.microsoft.RotaryEmbedding<num_heads=2>(
            Reshape(t, [1, -1, 4]), Reshape(i, [1, -1]), c, c)
          y = swap_heads(Reshape(r, Shape(t)))
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[3,2,1,2] x, int64[3,1] i, float[3,1] c) => (float[3,2,1,2] y)
          { y = com.microsoft.RotaryEmbedding<num_heads=2>(x, i, c, c) }
        blocked_by: fits_grid
