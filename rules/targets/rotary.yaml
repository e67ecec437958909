# RotaryEmbedding: first on separate heads, then with what surrounds it.
#
# ONNX Runtime refuses caches whose batch or length is not that of the input, so these rules may
# take such sizes to be equal by name. With fixed sizes nothing is traded, and no flag is needed.
version: 1
import: [prelude, heads.yaml]
defaults:
  kind: fuse
  optimizes: [compute, memory]
  numerics: exact
  stage: simplify
  priority: 20

define:
  # 65,535 is the largest batch of ONNX Runtime's CUDA kernel.
  is_fixed(x): const(shape(x)) and size(x) > 0 and shape(x)[0] <= 65535
  is_wanted(x): (opset >= 23 and is_fixed(x)) or "fused-attention" in targets
  are_halves(low, high, x): |
    const(shape(x)[-1]) and shape(x)[-1] > 0 and 2 * shape(low)[-1] == shape(x)[-1]
    and shape(low)[:-1] == shape(x)[:-1] and shape(high) == shape(low)
  # Whether a table has a row for each position of x, and is the same for all heads.
  fits_positions(table, x): |
    rank(x) == 4 and shape(table)[-1] == shape(x)[3]
    and broadcasts_to(by_name(shape(table)), by_name([shape(x)[0], 1] + shape(x)[2:]))
  # Whether each row of a table repeats its first half: as a Concat of that half, or as a constant.
  is_doubled(table, half): |
    2 * shape(half)[-1] == shape(table)[-1] if present(half) else
    all(t[i : i + n] == t[i + n : i + 2 * n]
        for t in [values(table)] for n in [shape(table)[-1] // 2] for i in range(0, len(t), 2 * n))
  # Whether cos and sin have a row for each position of x, made of two equal halves.
  are_angles(cos, c, sin, s, x): |
    fits_positions(cos, x) and shape(sin) == shape(cos) and is_doubled(cos, c) and is_doubled(sin, s)
  # Whether a kernel can find the heads of split by itself: in the x that they were cut from, if given.
  can_find_heads(split, x): |
    has_fixed_heads(split) and
    (by_name(shape(x)) == by_name(joined_shape(split)) if present(x) else const(shape(split)[2:]))

patterns:
  doubled(half, @table): Concat<axis=_>(half, half) | @table
  # Each entry of a table twice in a row.
  stuttered(half): Reshape<..._>(Tile(half, [1, 1, 1, 1, 2]) | Expand(half, [1, 1, 1, 1, 2]), _)
  positions_of(x): Concat<axis=0>(Gather(Shape(x), [0, 2]), [1])
  # A [batch, length, half] table for the 4-D x. All layers share it.
  rotary_cache(half, x): Expand(without_heads(half), positions_of(x))
  # For each pair (a, b) of neighbours in x, the pair (-b, a).
  turned_pairs(even, odd, @last, @join): |
    Reshape<..._>(Concat<axis=@join>(Unsqueeze(Neg(odd), @last), Unsqueeze(even, @last)), _)
  # The [batch, length, half] table for x, from one of [batch, length, 1, half, 1].
  pair_cache(table, x): Expand(Squeeze(table, [2, 4]), positions_of(x))

rules:
  - id: double-rotary-table-last
    doc: |
      What is done to each element of two equal halves can be done to one half. That brings the
      Concat to the rotation, which needs only the half.
    kind: other
    priority: 30
    match: |
      both = Concat<axis=@axis>(half, half)
      y = @op<...attrs>(both, @k?)
    shared: [both]
    where: |
      is_last(axis, half) and op in [Cos, Sin, Mul, Cast, Unsqueeze]
      op != Mul or size(k) == 1
      op != Unsqueeze or rank(y) - 1 not in axis_of(values(k), y)
    when: is_wanted(y) and (op in [Cos, Sin] or producer(half) in [Cos, Sin, Mul, Cast])
    replace: |
      part = @op<...attrs>(half, @k)
      y = Concat<axis=-1>(part, part)
    tests:
      - given: |
          <ir_version: 11, opset_import: ["" : 23]>
          g (float[3,2] t) => (float[1,3,4] c, float[3,4] s) <int64[1] a = {0}, float k = {3}> {
            w = Concat<axis=1>(t, t)  s = Sin(w)  u = Cos(w)  m = Mul(u, k)  c = Unsqueeze(m, a)
          }
        expect: |
          a = Sin(t)
          b = Unsqueeze(Mul(Cos(t), 3), [0])
          s = Concat<axis=-1>(a, a)
          c = Concat<axis=-1>(b, b)
      - given: |
          <ir_version: 11, opset_import: ["" : 23]>
          g (float[2] t) => (float[1,4] y) <int64[1] a = {0}>
          { c = Cos(t)  w = Concat<axis=0>(c, c)  y = Unsqueeze(w, a) }
        expect: |
          u = Unsqueeze(Cos(t), [0])
          y = Concat<axis=-1>(u, u)
      - given: |
          <ir_version: 11, opset_import: ["" : 23]>
          g (float[2] t) => (float[4] y) <float k = {3}>
          { c = Cos(t)  w = Concat<axis=0>(c, c)  y = Mul(w, k) }
        expect: |
          m = Mul(Cos(t), 3)
          y = Concat<axis=-1>(m, m)
      - given: |
          <ir_version: 11, opset_import: ["" : 23]>
          g (float[1] t) => (float[2] y) <float[2] k = {3, 4}>
          { c = Cos(t)  w = Concat<axis=0>(c, c)  y = Mul(w, k) }
        blocked_by: size(k)

  - id: split-rotated-halves
    doc: The two halves that change places are one Split, which stays on the rotated tensor.
    kind: other
    priority: 30
    match: |
      low = Slice(x, [0], _, _, [1] | "")
      high = Slice(x, _, @end, _, [1] | "")
      y = Concat<axis=@join>(Neg(high), low)
    where: are_halves(low, high, x) and len(end) == 1 and end[0] >= shape(x)[-1]
    when: is_wanted(x)
    replace: |
      a, b = Split<axis=-1>(x, @(shape(low)[-1:] * 2))
      y = Concat<axis=@join>(Neg(b), a)
    tests:
      - given: |
          <ir_version: 11, opset_import: ["" : 23]>
          g (float[3,4] x) => (float[3,4] y)
          <int64[1] o = {0}, int64[1] m = {2}, int64[1] e = {9}, int64[1] d = {1}>
          { l = Slice(x, o, m, d)  h = Slice(x, m, e, d)  n = Neg(h)  y = Concat<axis=1>(n, l) }
        expect: |
          l, h = Split<axis=-1>(x, [2, 2])
          y = Concat<axis=1>(Neg(h), l)
      - given: |
          <ir_version: 11, opset_import: ["" : 23]>
          g (float[3,4] x) => (float[3,4] y)
          <int64[1] o = {0}, int64[1] m = {2}, int64[1] e = {3}, int64[1] d = {1}>
          { l = Slice(x, o, m, d)  h = Slice(x, d, e, d)  n = Neg(h)  y = Concat<axis=1>(n, l) }
        blocked_by: end[0]

  - id: fuse-rotary-embedding
    doc: |
      Where both halves of cos and sin are equal, x * cos + rotate_half(x) * sin turns each pair
      (x[i], x[i + half]) by one angle.
    target: fused-attention
    numerics: close
    opset: {min: 23}
    trades: An empty batch or sequence may be refused.
    match: &rotation |
      cos = doubled(c, @cos_table)
      sin = doubled(s, @sin_table)
      low, high = Split<..._>(x, _)
      y = Add(Mul(x, cos), Mul(Concat<axis=@join>(Neg(high), low), sin))
    types: {x: [float, float16]}
    shared: [cos, sin]
    where: &is_rotation is_last(join, x) and are_halves(low, high, x) and are_angles(cos, c, sin, s, x)
    replace: &fused |
      y = RotaryEmbedding(x, rotary_cache(c | Slice(@cos_table, [0], @(shape(low)[3:]), [-1]), x),
                             rotary_cache(s | Slice(@sin_table, [0], @(shape(low)[3:]), [-1]), x))
    tests:
      - given: |
          g (float[1,2,3,4] x, float[3,2] t, float[3,2] u) => (float[1,2,3,4] y) {
            c = Concat<axis=-1>(t, t)  s = Concat<axis=1>(u, u)
            l, h = Split<axis=3, num_outputs=2>(x)  n = Neg(h)  r = Concat<axis=3>(n, l)
            a = Mul(x, c)  b = Mul(r, s)  y = Add(a, b)
          }
        expect: y = RotaryEmbedding(x, rotary_cache(t, x), rotary_cache(u, x))
      - given: |
          g (float[2,1,1,2] x) => (float[2,1,1,2] y) <float[2] c = {3, 3}, float[2] s = {4, 4}> {
            l, h = Split<axis=-1, num_outputs=2>(x)  n = Neg(h)  r = Concat<axis=-1>(n, l)
            a = Mul(x, c)  b = Mul(r, s)  y = Add(a, b)
          }
        expect: |
          y = RotaryEmbedding(x, Expand([3], positions_of(x)), Expand([4], positions_of(x)))
      - given: |
          g (float[2,1,1,2] x) => (float[2,1,1,2] y) <float[2] c = {3, 5}, float[2] s = {4, 4}> {
            l, h = Split<axis=-1, num_outputs=2>(x)  n = Neg(h)  r = Concat<axis=-1>(n, l)
            a = Mul(x, c)  b = Mul(r, s)  y = Add(a, b)
          }
        blocked_by: are_angles
      - given: |
          g (float[1,2,1,2] x, float[2,1,1] t) => (float[1,2,1,2] y) {
            l, h = Split<axis=-1, num_outputs=2>(x)  n = Neg(h)  r = Concat<axis=-1>(n, l)
            c = Concat<axis=-1>(t, t)  a = Mul(x, c)  b = Mul(r, c)  y = Add(a, b)
          }
        blocked_by: are_angles

  - id: fuse-rotary-embedding-of-fixed-size
    doc: Where x has fixed sizes, the kernel takes every input that the parts took.
    numerics: close
    opset: {min: 23}
    match: *rotation
    types: {x: [float, float16]}
    shared: [cos, sin]
    where: *is_rotation
    when: is_fixed(x) and not const(cos)  # OpenCV refuses constant tables.
    replace: *fused
    tests:
      - given: |
          g (float[1,2,3,4] x, float[3,2] t) => (float[1,2,3,4] y) {
            c = Concat<axis=-1>(t, t)  l, h = Split<axis=3, num_outputs=2>(x)
            n = Neg(h)  r = Concat<axis=3>(n, l)  a = Mul(x, c)  b = Mul(r, c)  y = Add(a, b)
          }
        expect: y = RotaryEmbedding(x, rotary_cache(t, x), rotary_cache(t, x))
      - given: |
          g (float[N,2,3,4] x, float[3,2] t) => (float[N,2,3,4] y) {
            c = Concat<axis=-1>(t, t)  l, h = Split<axis=3, num_outputs=2>(x)
            n = Neg(h)  r = Concat<axis=3>(n, l)  a = Mul(x, c)  b = Mul(r, c)  y = Add(a, b)
          }
        blocked_by: is_fixed

  - id: fuse-interleaved-rotary-embedding
    doc: GPT-J turns each pair of neighbours by one angle, before the heads move to the front.
    numerics: close
    opset: {min: 23}
    trades: An empty batch or sequence may be refused.
    target: fused-attention
    match: |
      x, _rest = Split<axis=@axis, ..._>(whole, _)
      even = Slice(whole, [0], _, @along, [2])
      swapped = turned_pairs(even, Slice(whole, [1], _, @along, [2]), @last, @join)
      cos = stuttered(c)
      sin = stuttered(s)
      y = Add(Mul(x, cos), Mul(swapped, sin))
    types: {x: [float, float16]}
    shared: [x, _rest, cos, sin]
    shapes: {x: [B, S, H, D], swapped: [B, S, H, D], even: [_, _, _, half],
             c: [rows..., 1, half, 1], s: [rows..., 1, half, 1], cos: [rows..., 1, D], sin: [rows..., 1, D]}
    where: |
      is_last(axis, x) and along in [[3], [-1]] and last in [[4], [-1]] and join in [4, -1]
      const([H, D]) and D == 2 * half and not known(size(x) == 0)
      len(rows) == 2 and broadcasts_to(by_name(rows), by_name([B, S]))
    replace: |
      heads = swap_heads(x)
      y = swap_heads(RotaryEmbedding<interleaved=1>(heads, pair_cache(c, heads), pair_cache(s, heads)))
    tests:
      - given: |
          g (float[1,3,2,6] w, float[1,3,1,2,1] c, float[1,3,1,2,1] s) => (float[1,3,2,4] y)
          <int64[2] n = {4, 2}, int64[1] z = {0}, int64[1] o = {1}, int64[1] e = {4},
           int64[1] a = {-1}, int64[1] t = {2}, int64[5] r = {1, 1, 1, 1, 2},
           int64[4] d = {0, 0, 0, 4}> {
            x, rest = Split<axis=3>(w, n)  ev = Slice(w, z, e, a, t)  od = Slice(w, o, e, a, t)
            ng = Neg(od)  u = Unsqueeze(ng, a)  v = Unsqueeze(ev, a)  p = Concat<axis=-1>(u, v)
            f = Reshape(p, d)  ct = Tile(c, r)  st = Tile(s, r)  co = Reshape(ct, d)
            si = Reshape(st, d)  l = Mul(x, co)  m = Mul(f, si)  y = Add(l, m)
          }
        expect: |
          x, _rest = Split<axis=3>(w, [4, 2])
          h = swap_heads(x)
          y = swap_heads(RotaryEmbedding<interleaved=1>(h,
            Expand(Squeeze(c, [2, 4]), positions_of(h)),
            Expand(Squeeze(s, [2, 4]), positions_of(h))))
      - given: |
          g (float[1,3,2,6] w, float[1,3,2,2,1] c, float[1,3,2,2,1] s) => (float[1,3,2,4] y)
          <int64[2] n = {4, 2}, int64[1] z = {0}, int64[1] o = {1}, int64[1] e = {4},
           int64[1] a = {-1}, int64[1] t = {2}, int64[5] r = {1, 1, 1, 1, 2},
           int64[4] d = {0, 0, 0, 4}> {
            x, rest = Split<axis=3>(w, n)  ev = Slice(w, z, e, a, t)  od = Slice(w, o, e, a, t)
            ng = Neg(od)  u = Unsqueeze(ng, a)  v = Unsqueeze(ev, a)  p = Concat<axis=-1>(u, v)
            f = Reshape(p, d)  ct = Tile(c, r)  st = Tile(s, r)  co = Reshape(ct, d)
            si = Reshape(st, d)  l = Mul(x, co)  m = Mul(f, si)  y = Add(l, m)
          }
        blocked_by: shapes

  - id: absorb-unrotated-part
    doc: RotaryEmbedding can turn the front of each head and pass the rest through.
    target: fused-attention
    match: y = Concat<axis=@axis>(RotaryEmbedding<interleaved=@mixed>(front, cos, sin), rest)
    shapes: {front: [B, H, S, turned], rest: [B, H, S, kept]}
    where: is_last(axis, front) and const([H, turned]) and H > 0 and turned > 0 and kept % 2 == 0
    # ONNX Runtime 1.23 wants num_heads beside rotary_embedding_dim.
    replace: |
      y = RotaryEmbedding<interleaved=@mixed, num_heads=@H, rotary_embedding_dim=@turned>(
        Concat<axis=3>(front, rest), cos, sin)
    tests:
      - given: |
          g (float[1,2,3,2] a, float[1,2,3,4] b, float[1,3,1] c, float[1,3,1] s)
          => (float[1,2,3,6] y)
          { r = RotaryEmbedding(a, c, s)  y = Concat<axis=-1>(r, b) }
        expect: y = RotaryEmbedding<num_heads=2, rotary_embedding_dim=2>(Concat<axis=3>(a, b), c, s)
      - given: |
          g (float[1,2,3,2] a, float[1,3,1] c, float[1,3,1] s) => (float[1,4,3,2] y)
          { r = RotaryEmbedding(a, c, s)  y = Concat<axis=1>(r, a) }
        blocked_by: is_last

  - id: split-heads-after-rotary-embedding
    doc: RotaryEmbedding finds the heads of a 3-D input itself, which lets Attention do the same.
    target: fused-attention
    match: |
      x4 = cut(x)
      y = RotaryEmbedding<num_heads=_, ...rest>(swap_heads(x4), cos, sin)
    where: can_find_heads(x4, x)
    replace: |
      turned = RotaryEmbedding<num_heads=@(head_sizes(x4)[0]), ...rest>(x | joined(x4), cos, sin)
      y = into_heads(turned, @([0, 0] + head_sizes(x4)))
    tests:
      - given: |
          g (float[2,3,4] x, float[2,3,1] c, float[2,3,1] s) => (float[2,2,3,2] y)
          <int64[4] d = {2, 3, 2, 2}>
          { r = Reshape(x, d)  t = Transpose<perm=[0,2,1,3]>(r)  y = RotaryEmbedding(t, c, s) }
        expect: y = swap_heads(Reshape(RotaryEmbedding<num_heads=2>(x, c, s), [0, 0, 2, 2]))
      - given: |
          g (float[2,3,2,2] x, float[2,3,1] c, float[2,3,1] s) => (float[2,2,3,2] y)
          { t = Transpose<perm=[0,2,1,3]>(x)  y = RotaryEmbedding(t, c, s) }
        expect: y = swap_heads(Reshape(RotaryEmbedding<num_heads=2>(joined(x), c, s), [0, 0, 2, 2]))
      - given: |
          g (float[2,3,H,2] x, float[2,3,1] c, float[2,3,1] s) => (float[2,H,3,2] y)
          { t = Transpose<perm=[0,2,1,3]>(x)  y = RotaryEmbedding(t, c, s) }
        blocked_by: can_find_heads
