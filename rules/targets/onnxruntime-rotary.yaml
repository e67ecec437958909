# Rotary embedding for the target onnxruntime, in the steps of rotary.yaml.
version: 1
import: [prelude, heads.yaml, rotary.yaml, onnxruntime.yaml]
defaults:
  kind: fuse
  optimizes: [compute, memory]
  numerics: close
  target: onnxruntime
  opset: {min: 11}
  priority: 20

patterns:
  # The kernel looks angles up by position, so each row of a [batch, length, half] table gets one.
  row_numbers(table): |
    Add(Unsqueeze(Mul(Range(0, Gather(Shape(table), 0), 1), Gather(Shape(table), 1)), [1]),
        Range(0, Gather(Shape(table), 1), 1))

rules:
  - id: fuse-onnxruntime-rotary-embedding
    doc: As fuse-rotary-embedding, for any opset.
    # Ahead of attention, whose rules compare the lengths of the rotated tensors.
    priority: 30
    trades: An empty batch or sequence may be refused.
    match: |
      cos = doubled(c, @cos_table)
      sin = doubled(s, @sin_table)
      low, high = Split<..._>(x, _)
      y = Add(Mul(x, cos), Mul(Concat<axis=@join>(Neg(high), low), sin))
    shared: [cos, sin]
    where: |
      is_last(join, x) and are_halves(low, high, x) and are_angles(cos, c, sin, s, x)
      const(heads_of(x)) and not known(size(x) == 0) and has_kernel(x) and fits_block(shape(x)[3])
    replace: |
      c3 = rotary_cache(c | Slice(@cos_table, [0], @(shape(low)[3:]), [-1]), x)
      s3 = rotary_cache(s | Slice(@sin_table, [0], @(shape(low)[3:]), [-1]), x)
      y = com.microsoft.RotaryEmbedding<num_heads=@(heads_of(x))>(
        x, row_numbers(c3), Flatten<axis=2>(c3), Flatten<axis=2>(s3))
    tests:
      - given: |
          g (float[2,2,3,4] x, float[3,2] t, float[3,2] u) => (float[2,2,3,4] y) {
            c = Concat<axis=-1>(t, t)  s = Concat<axis=1>(u, u)
            l, h = Split<axis=3, num_outputs=2>(x)  n = Neg(h)  r = Concat<axis=3>(n, l)
            a = Mul(x, c)  b = Mul(r, s)  y = Add(a, b)
          }
        expect: |
          c = rotary_cache(t, x)
          y = com.microsoft.RotaryEmbedding<num_heads=2>(
            x, row_numbers(c), Flatten<axis=2>(c), Flatten<axis=2>(rotary_cache(u, x)))
      - given: |
          g (float[2,1,1,2] x) => (float[2,1,1,2] y) <float[2] c = {3, 5}> {
            l, h = Split<axis=-1, num_outputs=2>(x)  n = Neg(h)  r = Concat<axis=-1>(n, l)
            a = Mul(x, c)  b = Mul(r, c)  y = Add(a, b)
          }
        blocked_by: are_angles
      - set: {device: cuda}
        given: |
          g (float[1,1,1,1026] x, float[1,513] t) => (float[1,1,1,1026] y) {
            c = Concat<axis=1>(t, t)  l, h = Split<axis=3, num_outputs=2>(x)  n = Neg(h)
            r = Concat<axis=3>(n, l)  a = Mul(x, c)  b = Mul(r, c)  y = Add(a, b)
          }
        blocked_by: fits_block

  - id: absorb-onnxruntime-unrotated-part
    doc: As absorb-unrotated-part.
    match: y = Concat<axis=@axis>(com.microsoft.RotaryEmbedding<num_heads=@heads>(front, at, cos, sin), rest)
    shapes: {front: [B, H, S, turned], rest: [B, H, S, kept], cos: [_, half]}
    where: |
      is_last(axis, front) and const(turned) and turned == 2 * half and turned > 0 and heads > 0
      kept % 2 == 0 and fits_block(turned + kept)
    replace: |
      y = com.microsoft.RotaryEmbedding<num_heads=@heads, rotary_embedding_dim=@turned>(
        Concat<axis=3>(front, rest), at, cos, sin)
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,2,3,2] a, float[1,2,3,4] b, float[3,1] c, float[3,1] s) => (float[1,2,3,6] y)
          <int64[1,3] i = {0, 1, 2}>
          { r = com.microsoft.RotaryEmbedding<num_heads=2>(a, i, c, s)  y = Concat<axis=-1>(r, b) }
        expect: |
          y = com.microsoft.RotaryEmbedding<num_heads=2, rotary_embedding_dim=2>(
            Concat<axis=3>(a, b), [0, 1, 2], c, s)
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,2,3,2] a, float[3,1] c) => (float[1,4,3,2] y) <int64[1,3] i = {0, 1, 2}>
          { r = com.microsoft.RotaryEmbedding<num_heads=2>(a, i, c, c)  y = Concat<axis=1>(r, a) }
        blocked_by: is_last
      - set: {device: cuda}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,1,1,2] a, float[1,1,1,1024] b, float[1,1] c) => (float[1,1,1,1026] y)
          <int64[1,1] i = {0}>
          { r = com.microsoft.RotaryEmbedding<num_heads=1>(a, i, c, c)  y = Concat<axis=3>(r, b) }
        blocked_by: fits_block

  - id: split-heads-after-onnxruntime-rotary-embedding
    doc: As split-heads-after-rotary-embedding.
    match: |
      x4 = cut(x)
      y = com.microsoft.RotaryEmbedding<num_heads=@heads, rotary_embedding_dim=@n>(swap_heads(x4), at, cos, sin)
    shapes: {at: [_, _], cos: [_, half]}
    where: can_find_heads(x4, x) and heads == head_sizes(x4)[0] and 2 * half == default(n, head_sizes(x4)[1])
    replace: |
      turned = com.microsoft.RotaryEmbedding<num_heads=@heads, rotary_embedding_dim=@n>(
        x | joined(x4), at, cos, sin)
      y = into_heads(turned, @([0, 0] + head_sizes(x4)))
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,3,4] x, float[3,1] c, float[3,1] s) => (float[1,2,3,2] y)
          <int64[4] d = {1, 3, 2, 2}, int64[1,3] i = {0, 1, 2}> {
            r = Reshape(x, d)  t = Transpose<perm=[0,2,1,3]>(r)
            y = com.microsoft.RotaryEmbedding<num_heads=2>(t, i, c, s)
          }
        expect: |
          r = com.microsoft.RotaryEmbedding<num_heads=2>(x, [0, 1, 2], c, s)
          y = swap_heads(Reshape(r, [0, 0, 2, 2]))
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,3,H,2] x, float[3,1] c) => (float[1,H,3,2] y) <int64[1,3] i = {0, 1, 2}> {
            t = Transpose<perm=[0,2,1,3]>(x)
            y = com.microsoft.RotaryEmbedding<num_heads=2>(t, i, c, c)
          }
        blocked_by: can_find_heads
