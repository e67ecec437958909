# RotaryEmbedding and Attention: first on separate heads, then with what surrounds them.
#
# Attention is fused in float only. ONNX Runtime's float16 kernel rounds a row that is masked with
# the lowest float16 differently, mixes up grouped heads in 3-D, and is far slower on the CPU.
# Its float kernel refuses an empty batch or sequence, which the specification allows.
version: 1

rules:
  - id: fuse-rotary-embedding
    doc: |
      Where both halves of cos and sin are equal, x * cos + rotate_half(x) * sin turns each pair
      (x[i], x[i + half]) by one angle.
    kind: fuse
    optimizes: [compute, memory]
    numerics: close
    opset: {min: 23}
    priority: 20
    match: |
      angles = Concat<axis=_>(angle, angle)
      c0 = Cos(angles)
      s0 = Sin(angles)
      c1 = Mul(c0, @gain) | c0
      s1 = Mul(s0, @gain) | s0
      c2 = Cast<to=_>(c1) | c1
      s2 = Cast<to=_>(s1) | s1
      cos = Unsqueeze(c2, _) | Reshape<allowzero=_>(c2, _) | c2 | @cos_table
      sin = Unsqueeze(s2, _) | Reshape<allowzero=_>(s2, _) | s2 | @sin_table
      left, right = Split<..._>(x, _)
      low = left | Slice(x, [0], _, _, [1] | "")
      high = right | Slice(x, _, @high_end, _, [1] | "")
      y = Add(Mul(x, cos), Mul(Concat<axis=@join>(Neg(high), low), sin))
    types: {x: [float, float16]}
    shared: [angles, c0, s0, c1, s1, c2, s2, cos, sin]
    where: |
      rank(x) == 4 and join % 4 == 3
      let width = shape(x)[3]
      const(width) and width > 0 and width % 2 == 0
      let half = [width // 2]
      shape(low) == shape(x)[:3] + half and shape(high) == shape(low)
      not present(high_end) or (len(high_end) == 1 and high_end[0] >= width)
      let widest = [shape(x)[0], 1, shape(x)[2], width]
      shape(cos) == shape(sin) and shape(cos)[-1] == width and broadcasts_to(shape(cos), widest)
      not present(angles) or (shape(angle)[-1] == half[0] and shape(angles)[-1] == width)
      not present(gain) or size(gain) == 1
      let tables = [values(cos), values(sin)] if present(cos_table) or present(sin_table) else []
      all([all([t[i : i + half[0]] == t[i + half[0] : i + width] for i in range(0, len(t), width)])
           for t in tables])
    # ONNX Runtime does not broadcast the caches. All layers share the expanded ones.
    replace: |
      full = Concat<axis=0>(Shape<end=1>(x), [1], Shape<start=2, end=3>(x), @half)
      cos_cache = Squeeze(Expand(Slice(cos, [0], @half, [-1]), full), [1])
      sin_cache = Squeeze(Expand(Slice(sin, [0], @half, [-1]), full), [1])
      y = RotaryEmbedding(x, cos_cache, sin_cache)
    tests:
      - given: |
          g (float[1,2,3,4] x, float[3,2] t) => (float[1,2,3,4] y)
          <int64[1] o = {0}, int64[1] m = {2}, int64[1] e = {4}, int64[1] d = {3}> {
            w = Concat<axis=-1>(t, t)  c = Cos(w)  s = Sin(w)
            l = Slice(x, o, m, d)  h = Slice(x, m, e, d)  n = Neg(h)  r = Concat<axis=3>(n, l)
            a = Mul(x, c)  b = Mul(r, s)  y = Add(a, b)
          }
        expect: |
          w = Concat<axis=-1>(t, t)
          full = Concat<axis=0>(Shape<end=1>(x), [1], Shape<start=2, end=3>(x), [2])
          c = Squeeze(Expand(Slice(Cos(w), [0], [2], [-1]), full), [1])
          s = Squeeze(Expand(Slice(Sin(w), [0], [2], [-1]), full), [1])
          y = RotaryEmbedding(x, c, s)
      - given: |
          g (float[2,1,1,2] x) => (float[2,1,1,2] y) <float[2] c = {3, 3}, float[2] s = {4, 4}> {
            l, h = Split<axis=-1, num_outputs=2>(x)  n = Neg(h)  r = Concat<axis=-1>(n, l)
            a = Mul(x, c)  b = Mul(r, s)  y = Add(a, b)
          }
        expect: |
          full = Concat<axis=0>(Shape<end=1>(x), [1], Shape<start=2, end=3>(x), [1])
          y = RotaryEmbedding(x, Squeeze(Expand([3], full), [1]), Squeeze(Expand([4], full), [1]))
      - given: |
          g (float[2,1,1,2] x) => (float[2,1,1,2] y) <float[2] c = {3, 5}, float[2] s = {4, 4}> {
            l, h = Split<axis=-1, num_outputs=2>(x)  n = Neg(h)  r = Concat<axis=-1>(n, l)
            a = Mul(x, c)  b = Mul(r, s)  y = Add(a, b)
          }
        blocked_by: for t in tables

  - id: split-heads-after-rotary-embedding
    doc: RotaryEmbedding finds the heads of a 3-D input itself, which lets Attention do the same.
    kind: fuse
    optimizes: [memory]
    priority: 20
    match: |
      split = Reshape<...rest>(x, target)
      y = RotaryEmbedding(Transpose<perm=[0,2,1,3]>(split), cos, sin)
    where: |
      let heads = shape(split)[2]
      const(heads) and heads > 0
      shape(x) == shape(split)[:2] + [heads * shape(split)[3]]
    replace: |
      turned = RotaryEmbedding<num_heads=@heads>(x, cos, sin)
      y = Transpose<perm=[0,2,1,3]>(Reshape<...rest>(turned, target))
    tests:
      - given: |
          g (float[2,3,4] x, float[2,3,1] c, float[2,3,1] s) => (float[2,2,3,2] y)
          <int64[4] d = {2, 3, 2, 2}>
          { r = Reshape(x, d)  t = Transpose<perm=[0,2,1,3]>(r)  y = RotaryEmbedding(t, c, s) }
        expect: |
          r = RotaryEmbedding<num_heads=2>(x, c, s)
          y = Transpose<perm=[0,2,1,3]>(Reshape(r, [2, 3, 2, 2]))
      - given: |
          g (float[3,2,4] x, float[2,3,1] c, float[2,3,1] s) => (float[2,2,3,2] y)
          <int64[4] d = {2, 3, 2, 2}>
          { r = Reshape(x, d)  t = Transpose<perm=[0,2,1,3]>(r)  y = RotaryEmbedding(t, c, s) }
        blocked_by: shape(x) ==

  - id: move-nan-guard-after-attention
    doc: |
      With finite scores, Softmax gives NaN only in a row that the mask fills with -inf. Attention
      gives NaN there too, so the same rows are set to zero in the result instead.
    kind: fuse
    optimizes: [compute, memory]
    numerics: close
    opset: {min: 23}
    priority: 20
    match: |
      dots = MatMul(_, _)
      scores = Cast<to=float>(dots) | dots
      weights = Softmax<axis=@axis>(Add(scores, mask) | scores)
      y = MatMul(Where(IsNaN(weights), 0, weights), v)
    types: {weights: [float]}
    where: |
      rank(weights) == 4 and rank(v) == 4 and axis % 4 == 3
      not present(mask) or rank(mask) > 0
    replace: |
      mixed = MatMul(weights, v)
      y = Where(IsInf(ReduceMax(mask, [-1])), 0, mixed) | mixed
    tests:
      - given: |
          g (float[1,2,2,2] q, float[1,2,2,2] v, bool[2,2] keep) => (float[1,2,2,2] y)
          <float z = {0}, float low = {-inf}> {
            m = Where(keep, z, low)  s = MatMul(q, q)  t = Add(s, m)  p = Softmax<axis=-1>(t)
            n = IsNaN(p)  w = Where(n, z, p)  y = MatMul(w, v)
          }
        expect: |
          m = Where(keep, 0, _)
          y = Where(IsInf(ReduceMax(m, [-1])), 0, MatMul(Softmax(Add(MatMul(q, q), m)), v))
      - given: |
          g (float[1,2,2,2] q, float[1,2,2,2] v, bool[2,2] keep) => (float[1,2,2,2] y)
          <float z = {0}, float low = {-inf}> {
            m = Where(keep, z, low)  s = MatMul(q, q)  t = Add(s, m)  p = Softmax<axis=2>(t)
            n = IsNaN(p)  w = Where(n, z, p)  y = MatMul(w, v)
          }
        blocked_by: axis % 4 == 3

  - id: fuse-attention
    doc: Attention is defined as Softmax(scale * q * k^T + mask) * v.
    kind: fuse
    optimizes: [compute, memory]
    numerics: close
    opset: {min: 23}
    priority: 20
    match: |
      kt = Transpose<perm=@p>(k)
      dots = MatMul(Mul(q, @a) | Div(q, @d) | q, Mul(kt, @b) | kt)
      scaled = Mul(dots, @c) | Div(dots, @e) | dots
      scores = Cast<to=@wide>(scaled) | scaled
      masked = Add(scores, mask) | Where(hide, @fill, scores) | Where(show, scores, @fill) | scores
      y = MatMul(Softmax<axis=@axis>(masked), v)
    types: {q: [float, float16], v: [float]}
    where: |
      rank(q) == 4 and rank(k) == 4 and rank(v) == 4 and rank(masked) == 4 and axis % 4 == 3
      shape(kt)[:2] == shape(q)[:2] and shape(v)[:3] == shape(q)[:2] + [shape(kt)[3]]
      shape(masked)[:3] == shape(q)[:3]
      not known(size(q) * size(v) == 0)
      # A factor of several elements is no number, and leaves the scale unknown.
      let gain = (float(a) if present(a) else 1.0) * (float(b) if present(b) else 1.0)
      let loss = (float(d) if present(d) else 1.0) * (float(e) if present(e) else 1.0)
      let scale = (float(c) if present(c) else 1.0) * gain / loss
      scale > 1e-9 and scale < 1e9
      # Adding the fill is as good as selecting it only if it swallows every score.
      not present(fill) or (size(fill) == 1 and fill < -1e30)
      let perm = [p[0], p[1], p[3], p[2]]
    # ONNX Runtime does not broadcast the last two axes of a mask.
    replace: |
      keys = Transpose<perm=@perm>(k)
      bias = mask | Where(hide, @fill, 0) | Where(show, 0, @fill) | ""
      lengths = Concat<axis=0>(Shape<start=2, end=3>(q), Shape<start=2, end=3>(v))
      y = Attention<scale=@scale>(
        Cast<to=@wide>(q) | q, Cast<to=@wide>(keys) | keys, v, Expand(bias, lengths) | "")
    tests:
      - given: |
          g (float[2,2,3,4] q, float[2,2,5,4] k, float[2,2,5,4] v, float[2,1,1,5] m)
          => (float[2,2,3,4] y) <float two = {2}> {
            t = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, t)  d = Div(s, two)  a = Add(d, m)
            p = Softmax(a)  y = MatMul(p, v)
          }
        expect: |
          lengths = Concat<axis=0>(Shape<start=2, end=3>(q), Shape<start=2, end=3>(v))
          y = Attention<scale=0.5>(q, Transpose<perm=[0,1,2,3]>(k), v, Expand(m, lengths))
      - given: |
          g (float[2,2,3,4] q, float[1,2,5,4] k, float[2,2,5,4] v, float[2,1,1,5] m)
          => (float[2,2,3,4] y) <float two = {2}> {
            t = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, t)  d = Div(s, two)  a = Add(d, m)
            p = Softmax(a)  y = MatMul(p, v)
          }
        blocked_by: shape(kt)[:2]
      - given: |
          g (float[1,2,3,4] x, bool[3,3] h) => (float[1,2,3,4] y) <float low = {-100}> {
            t = Transpose<perm=[0,1,3,2]>(x)  s = MatMul(x, t)  a = Where(h, low, s)
            p = Softmax(a)  y = MatMul(p, x)
          }
        blocked_by: fill <
      - given: |
          g (float[1,2,3,2] x) => (float[1,2,3,2] y) <float[2] f = {1, 2}> {
            t = Transpose<perm=[0,1,3,2]>(x)  u = Mul(x, f)  s = MatMul(u, t)
            p = Softmax(s)  y = MatMul(p, x)
          }
        expect: y = Attention<scale=1.0>(Mul(x, [1, 2]), Transpose<perm=[0,1,2,3]>(x), x)

  - id: absorb-repeated-heads
    doc: Attention itself repeats each key and value head for its group of query heads.
    kind: fuse
    optimizes: [compute, memory]
    numerics: close
    priority: 20
    match: |
      k1 = Unsqueeze(k, _) | Reshape<allowzero=_>(k, _)
      v1 = Unsqueeze(v, _) | Reshape<allowzero=_>(v, _)
      k2 = Expand(k1, _)
      v2 = Expand(v1, _)
      k3 = Reshape<allowzero=_>(k2, _)
      v3 = Reshape<allowzero=_>(v2, _)
      y = Attention<scale=@scale, is_causal=@causal>(
        q, Cast<to=@k_type>(k3) | k3, Cast<to=@v_type>(v3) | v3, mask?)
    types: {q: [float]}
    where: |
      rank(q) == 4 and rank(k) == 4 and rank(v) == 4 and shape(v)[:3] == shape(k)[:3]
      let lead = shape(k)[:2]
      let group = shape(k2)[2]
      shape(k1) == lead + [1] + shape(k)[2:] and shape(k2) == lead + [group] + shape(k)[2:]
      shape(v1) == lead + [1] + shape(v)[2:] and shape(v2) == lead + [group] + shape(v)[2:]
      shape(q)[:2] == [lead[0], lead[1] * group]
      shape(k3) == shape(q)[:2] + shape(k)[2:] and shape(v3) == shape(q)[:2] + shape(v)[2:]
      # ONNX Runtime takes no mask per head with grouped heads.
      not present(mask) or rank(mask) < 3 or shape(mask)[-3] == 1
    replace: |
      y = Attention<scale=@scale, is_causal=@causal>(
        q, Cast<to=@k_type>(k) | k, Cast<to=@v_type>(v) | v, mask)
    tests:
      - given: |
          g (float[1,4,3,2] q, float[1,2,3,2] k) => (float[1,4,3,2] y)
          <int64[1] a = {2}, int64[5] e = {1, 2, 2, 3, 2}, int64[4] d = {1, 4, 3, 2}>
          { u = Unsqueeze(k, a)  w = Expand(u, e)  r = Reshape(w, d)  y = Attention(q, r, r) }
        expect: y = Attention(q, k, k)
      - given: |
          g (float[1,4,3,2] q, float[1,2,3,2] k) => (float[1,4,3,2] y)
          <int64[1] a = {1}, int64[5] e = {1, 2, 2, 3, 2}, int64[4] d = {1, 4, 3, 2}>
          { u = Unsqueeze(k, a)  w = Expand(u, e)  r = Reshape(w, d)  y = Attention(q, r, r) }
        blocked_by: shape(k1)

  - id: absorb-head-splits
    doc: Given 3-D inputs, Attention splits the heads and puts them back in order itself.
    kind: fuse
    optimizes: [compute, memory]
    numerics: close
    # Behind absorb-repeated-heads, which needs the 4-D form.
    priority: 19
    match: |
      q4 = Transpose<perm=[0,2,1,3]>(Reshape<allowzero=_>(q, _))
      k4 = Transpose<perm=[0,2,1,3]>(Reshape<allowzero=_>(k, _))
      v4 = Transpose<perm=[0,2,1,3]>(Reshape<allowzero=_>(v, _))
      mixed = Attention<scale=@scale, is_causal=@causal>(
        Cast<to=@q_type>(q4) | q4, Cast<to=@k_type>(k4) | k4, Cast<to=@v_type>(v4) | v4, mask?)
      y = Transpose<perm=[0,2,1,3]>(Where(empty, 0, mixed) | mixed)
    types: {mixed: [float]}
    where: |
      let heads = shape(q4)[1]
      let kv_heads = shape(k4)[1]
      let target = [0, 0, heads, shape(v4)[3]]
      const(target) and const(kv_heads) and heads * kv_heads * target[3] > 0
      shape(q) == [shape(q4)[0], shape(q4)[2], heads * shape(q4)[3]]
      shape(k) == [shape(k4)[0], shape(k4)[2], kv_heads * shape(k4)[3]]
      shape(v) == [shape(v4)[0], shape(v4)[2], kv_heads * shape(v4)[3]]
      let rows = [shape(q)[0], 1, shape(q)[1], 1]
      not present(empty) or (rank(empty) == 4 and broadcasts_to(shape(empty), rows))
    replace: |
      flat = Attention<scale=@scale, is_causal=@causal, q_num_heads=@heads, kv_num_heads=@kv_heads>(
        Cast<to=@q_type>(q) | q, Cast<to=@k_type>(k) | k, Cast<to=@v_type>(v) | v, mask)
      y = Reshape(Where(Squeeze(empty, [1]), 0, flat) | flat, @target)
    tests:
      - given: |
          g (float[2,3,4] x) => (float[2,3,2,2] y) <int64[4] d = {2, 3, 2, 2}> {
            r = Reshape(x, d)  t = Transpose<perm=[0,2,1,3]>(r)  a = Attention(t, t, t)
            y = Transpose<perm=[0,2,1,3]>(a)
          }
        expect: y = Reshape(Attention<q_num_heads=2, kv_num_heads=2>(x, x, x), [0, 0, 2, 2])
      - given: |
          g (float[3,2,4] x) => (float[2,3,2,2] y) <int64[4] d = {2, 3, 2, 2}> {
            r = Reshape(x, d)  t = Transpose<perm=[0,2,1,3]>(r)  a = Attention(t, t, t)
            y = Transpose<perm=[0,2,1,3]>(a)
          }
        blocked_by: shape(q) ==
