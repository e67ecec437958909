# Normalisation, activations and products for the target onnxruntime with `--set device=cuda`.
#
# On a CPU none of these pays. SkipLayerNormalization is slower there than its two parts, and the
# runtime makes the other fusions itself when it loads a model.
version: 1
import: [prelude, ../masks.yaml, heads.yaml, onnxruntime.yaml]
defaults:
  kind: fuse
  optimizes: [compute, memory]
  numerics: close
  target: onnxruntime-cuda
  opset: {min: 11}

parameters:
  right_padded: false

define:
  # Whether k has a number for each entry of the last axis of x.
  is_row(k, x): not present(k) or (rank(x) > 0 and shape(k) == shape(x)[-1:] and size(k) > 1)
  is_last_only(axes, x): |
    not present(axes) or (size(axes) == 1 and all(is_last(a, x) for a in values(axes)))
  # Whether the parts of either form of a norm say that it is over the last axis.
  norms_rows(x, axis, mean_axes, square_axes, epsilon): |
    is_last(default(axis, -1), x) and is_last_only(mean_axes, x) and is_last_only(square_axes, x)
    and (not present(epsilon) or (acts_as_scalar(epsilon, x) and epsilon > 0))
  # The kernels refuse a skip of another length, but would take the batch from x alone.
  can_skip(x, skip, total): |
    rank(x) in [2, 3] and rank(skip) in [2, rank(x)] and shape(x)[0] == shape(total)[0]
    and by_name(shape(x)[-2:]) == by_name(shape(skip)[-2:])
  # Up to release 1.27 the norms' kernels sum float16 squares in float16, where 256 overflows.
  stays_float(x): dtype(x) == float and "float16" not in targets
  # SkipLayerNormalization loses digits where a row's mean is far above its spread. So it is made
  # only where the runtime would make it of the original too: of rank 3, with no other reader.
  runtime_would_skip(x, skip): |
    rank(x) == 3 and rank(skip) == 3 and by_name(shape(x)) == by_name(shape(skip))
  # Without a bias, FastGelu takes float16 in pairs and leaves an odd last element unwritten.
  has_pairs(x, bias): present(bias) or has_even_size(x)
  # Whether a slice of this constant, by which place was looked up, counts the ids of a row from 0.
  counts_along(counting, place, ids): |
    rank(counting) == 2 and shape(counting)[0] == 1 and size(counting) > 1
    and values(counting) == range(size(counting))
    and shape(place)[1] in [shape(ids)[1], min(shape(ids)[1], size(counting))]
  # The kernel refuses indices of another length than the ids, where one of 1 would have broadcast.
  can_index(at, ids, places): |
    rank(at) == 2 and by_name(shape(at)[0]) in [1, by_name(shape(ids)[0])]
    and by_name(shape(at)[1]) in by_name([shape(ids)[1], min(shape(ids)[1], shape(places)[0])])
  swaps_last_two(perm): perm == range(len(perm) - 2) + [len(perm) - 1, len(perm) - 2]
  epsilon_of(given, term): float(given) if present(given) else float(term)
  # The kernel loses digits where a row's mean is far above its spread.
  are_near_zero(a, b, c): not known(magnitude(a) >= 100 or magnitude(b) >= 100 or magnitude(c) >= 100)
  # Which axes of these indices to expand to those of the ids.
  short_batch(at): "[known(shape(at)[0] == 1), false]"

patterns:
  # Before opset 17 exporters write LayerNormalization out.
  written_norm(x, @mean_axes, @square_axes, @epsilon): |
    d = Sub(x, ReduceMean(x, @mean_axes))
    y = over_root(d, Add(ReduceMean(squared(d), @square_axes), @epsilon))
  written_rms(x, @axes, @epsilon): |
    wide = Cast?<to=float>(x)
    y = over_root(wide, Add(ReduceMean(squared(wide), @axes), @epsilon))
  half_product(x, a): Mul(Mul(x, a), 0.5) | Mul(Mul(x, 0.5), a) | Mul(x, Mul(a, 0.5))
    | Div(Mul(x, a), 2)
  erf_gelu(x): Gelu(x) | half_product(x, Add(Erf(Div(x, ~1.4142135) | Mul(x, ~0.70710678)), 1))
  tanh_gelu(x): |
    inner = Mul(Add(x, Mul(Pow(x, 3) | Mul(Mul(x, x), x), ~0.044715)), ~0.79788456)
      | Mul(Mul(x, ~0.79788456), Add(Mul(Mul(x, ~0.044715), x), 1))
    y = Gelu<approximate="tanh">(x) | half_product(x, Add(Tanh(inner), 1))
  for_each_row(x, @short, ids): Expand(x, Where(@short, Shape(ids), 1))
  # The kernel takes no index that counts from the end.
  row_index(ids, table): Cast<to=int32>(Mod(Cast<to=int64>(ids), Gather(Shape(table), 0)))

rules:
  - id: fuse-skip-layer-norm
    doc: One kernel adds the residual and normalises.
    match: |
      total = Add(x, skip)
      y = LayerNormalization<axis=@axis, epsilon=@floor>(total, gamma, beta?)
        | Add(Mul(written_norm(total, @mean_axes, @square_axes, @epsilon), gamma), beta)
    types: {x: floats}
    where: |
      can_skip(x, skip, total) and is_row(gamma, x) and is_row(beta, x)
      stays_float(x) and runtime_would_skip(x, skip)
      norms_rows(x, axis, mean_axes, square_axes, epsilon)
    replace: |
      y = com.microsoft.SkipLayerNormalization<epsilon=@(epsilon_of(floor, epsilon))>(x, skip, gamma, beta)
    tests:
      - given: |
          g (float[1,2,3] x, float[1,2,3] s, float[3] w, float[3] b) => (float[1,2,3] y)
          { t = Add(x, s)  y = LayerNormalization(t, w, b) }
        expect: y = com.microsoft.SkipLayerNormalization<epsilon=1e-5>(x, s, w, b)
      - given: |
          g (float[N,2,3] x, float[N,2,3] s, float[3] w, float[3] b) => (float[N,2,3] y)
          <int64[1] a = {2}, float e = {0.5}> {
            t = Add(x, s)  m = ReduceMean(t, a)  d = Sub(t, m)  p = Mul(d, d)  v = ReduceMean(p, a)
            u = Add(v, e)  r = Sqrt(u)  n = Div(d, r)  k = Mul(n, w)  y = Add(k, b)
          }
        expect: y = com.microsoft.SkipLayerNormalization<epsilon=0.5>(x, s, w, b)
      - given: |
          g (float[N,2,3] x, float[M,2,3] s, float[3] w) => (float[?,2,3] y)
          { t = Add(x, s)  y = LayerNormalization(t, w) }
        blocked_by: can_skip
      - given: |
          g (float16[1,2,3] x, float16[1,2,3] s, float16[3] w) => (float16[1,2,3] y)
          { t = Add(x, s)  y = LayerNormalization(t, w) }
        blocked_by: stays_float
      - given: |
          g (float[2,3] x, float[2,3] s, float[3] w) => (float[2,3] y)
          { t = Add(x, s)  y = LayerNormalization(t, w) }
        blocked_by: runtime_would_skip

  - id: fuse-skip-rms-norm
    doc: The same for the root mean square, where nothing cancels. The kernel can give the sum too.
    match: |
      total = Add(x, skip)
      unit = written_rms(total, @axes, @epsilon)
      y = Mul(Cast?<to=@narrow>(unit), @gamma)
        | RMSNormalization<axis=@axis, epsilon=@floor>(total, @gamma)
    roots: [total]
    types: {x: floats, gamma: floats}
    where: |
      can_skip(x, skip, total) and is_row(gamma, x) and lossless(dtype(gamma), dtype(x))
      stays_float(x) and norms_rows(x, axis, axes, axes, epsilon)
    replace: |
      n, "", "", total = com.microsoft.SkipSimplifiedLayerNormalization<epsilon=@(epsilon_of(floor, epsilon))>(
        x, skip, Cast<to=@(dtype(x))>(@gamma))
      y = Cast?<to=@narrow>(n)
    tests:
      - given: |
          g (float[N,2] x, float[N,2] s) => (float[N,2] y, float[N,2] t)
          <int64[1] a = {1}, float e = {0.5}, float[2] w = {2, 3}> {
            t = Add(x, s)  p = Mul(t, t)  v = ReduceMean(p, a)  u = Add(v, e)  r = Sqrt(u)
            n = Div(t, r)  y = Mul(w, n)
          }
        expect: |
          y, "", "", t = com.microsoft.SkipSimplifiedLayerNormalization<epsilon=0.5>(x, s, [2, 3])
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[2,2] x, float[2,2] s) => (float[2,2] y) <float[2] w = {2, 3}>
          { t = Add(x, s)  y = RMSNormalization<axis=0>(t, w) }
        blocked_by: norms_rows
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float16[2,2] x, float16[2,2] s) => (float16[2,2] y) <float16[2] w = {15360, 16384}>
          { t = Add(x, s)  y = RMSNormalization(t, w) }
        blocked_by: stays_float

  - id: absorb-skip-bias
    doc: The bias of the layer before is one more term of the sum.
    match: |
      y, "", "", total? = com.microsoft.SkipLayerNormalization<epsilon=@e>(
        Add?(x, @bias), Add?(skip, @late), gamma, beta?)
    where: |
      present(bias) != present(late) and is_row(bias, x) and is_row(late, skip)
      is_moderate(bias) and is_moderate(late)
    replace: |
      y, "", "", total? = com.microsoft.SkipLayerNormalization<epsilon=@e>(
        x, skip, gamma, beta | "", @bias | @late | "")
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[N,2] x, float[N,2] s, float[2] w) => (float[N,2] y) <float[2] b = {2, 3}>
          { a = Add(x, b)  y = com.microsoft.SkipLayerNormalization<epsilon=0.5>(a, s, w) }
        expect: y = com.microsoft.SkipLayerNormalization<epsilon=0.5>(x, s, w, "", [2, 3])
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[2,2] x, float[2,2] s, float[2] w) => (float[2,2] y) <float[2,1] b = {2, 3}>
          { a = Add(x, b)  y = com.microsoft.SkipLayerNormalization<epsilon=0.5>(a, s, w) }
        blocked_by: is_row

  - id: fuse-embed-layer-norm
    doc: One kernel looks up words, segments and positions, adds them and normalises.
    priority: 10
    match: |
      word = Gather(@words, ids)
      place = Gather(@places, Slice(@counting, [0], _, [1], [1] | "") | at)
      segment = Gather(@segments, kinds)
      total = Add(Add(word, segment), place) | Add(Add(word, place), segment) | Add(word, place)
      y = LayerNormalization<axis=@axis, epsilon=@floor>(total, gamma, beta)
        | Add(Mul(written_norm(total, @mean_axes, @square_axes, @epsilon), gamma), beta)
    types: {words: floats}
    shapes: {ids: [_, _], words: [_, W], places: [P, W], segments: [_, W],
             word: [~B, ~S, _], total: [~B, ~S, W]}
    where: |
      stays_float(words) and fits_grid(ids) and P > 1 and is_row(gamma, word) and is_row(beta, word)
      can_index(at, ids, places) if present(at) else counts_along(counting, place, ids)
      not present(kinds) or can_index(kinds, ids, places)
      are_near_zero(words, places, segments) and norms_rows(word, axis, mean_axes, square_axes, epsilon)
    replace: |
      y, _lengths = com.microsoft.EmbedLayerNormalization<epsilon=@(epsilon_of(floor, epsilon))>(
        row_index(ids, @words), row_index(for_each_row(kinds, @(short_batch(kinds)), ids), @segments) | "",
        @words, @places, @segments | "", gamma, beta, "", row_index(at, @places) | "")
    tests:
      - given: |
          g (int64[3,2] i, int64[3,2] j, float[2] w, float[2] b) => (float[3,2,2] y)
          <float[3,2] t = {1, 2, 4, 3, 5, 9}, int64[1,3] n = {0, 1, 2}, int64[1] o = {0},
           int64[1] a = {1}, int64[1] e = {2}> {
            c = Slice(n, o, e, a)  p = Gather(t, c)  u = Gather(t, i)  v = Gather(t, j)
            s = Add(u, v)  z = Add(s, p)  y = LayerNormalization(z, w, b)
          }
        expect: |
          y, _lengths = com.microsoft.EmbedLayerNormalization<epsilon=1e-5>(
            Cast<to=int32>(Mod(Cast<to=int64>(i), 3)),
            Cast<to=int32>(Mod(Cast<to=int64>(for_each_row(j, [0, 0], i)), 3)), _, _, _, w, b)
      - given: |
          g (int64[3,2] i, int64[3,1] j, float[2] w, float[2] b) => (float[3,2,2] y)
          <float[3,2] t = {1, 2, 4, 3, 5, 9}>
          { u = Gather(t, i)  v = Gather(t, j)  s = Add(u, v)  y = LayerNormalization(s, w, b) }
        blocked_by: can_index
      - given: |
          g (int64[N,2] i, float[2] w, float[2] b) => (float[N,2,2] y)
          <float[3,2] t = {1, 2, 4, 3, 5, 9}>
          { u = Gather(t, i)  v = Gather(t, i)  s = Add(u, v)  y = LayerNormalization(s, w, b) }
        blocked_by: fits_grid
      - given: |
          g (int64[3,2] i, float16[2] w, float16[2] b) => (float16[3,2,2] y)
          <float16[2,2] t = {0, 15360, 16384, 0}>
          { u = Gather(t, i)  v = Gather(t, i)  s = Add(u, v)  y = LayerNormalization(s, w, b) }
        blocked_by: stays_float

  - id: pass-lengths-instead-of-mask
    doc: With padding on the right a length says it all, and the fastest CUDA kernels take no more.
    assumes: Each row of a padding mask holds ones, at least one, and then zeros.
    priority: 10
    match: |
      visible = Expand(keep, _) | keep
      padding = Mul(Sub(1, Cast<to=_>(keep)), @low) | Where(visible, 0, @low)
      mask = Expand(padding, _) | padding
      y = com.microsoft.Attention<num_heads=@heads, scale=@scale>(x, w, b, "", "", mask)
    shared: [mask, padding, visible]
    where: |
      right_padded and size(low) == 1 and low <= -10000
      by_name(shape(keep)) == by_name([shape(x)[0], 1, 1, shape(x)[1]])
    replace: |
      lengths = ReduceSum<keepdims=0>(Cast<to=int32>(Cast<to=bool>(keep)), [1, 2, 3])
      y = com.microsoft.Attention<num_heads=@heads, scale=@scale, mask_filter_value=-3.4028235e38>(
        x, w, b, lengths)
    tests:
      - set: {right_padded: true}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,1,1] x, bool[1,1,1,1] k) => (float[1,1,1] y)
          <float[1,3] w = {1, 2, 3}, float[3] b = {4, 5, 6}, float z = {0}, float low = {-1e9}> {
            m = Where(k, z, low)
            y = com.microsoft.Attention<num_heads=1, scale=1.0>(x, w, b, "", "", m)
          }
        expect: |
          y = com.microsoft.Attention<num_heads=1, scale=1.0, mask_filter_value=_>(
            x, [1, 2, 3], [4, 5, 6], ReduceSum<keepdims=0>(Cast<to=int32>(Cast<to=bool>(k)),
            [1, 2, 3]))
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,1,1] x, bool[1,1,1,1] k) => (float[1,1,1] y)
          <float[1,3] w = {1, 2, 3}, float[3] b = {4, 5, 6}, float z = {0}, float low = {-1e9}> {
            m = Where(k, z, low)
            y = com.microsoft.Attention<num_heads=1, scale=1.0>(x, w, b, "", "", m)
          }
        blocked_by: right_padded

  - id: remove-guard-after-lengths
    doc: Where each sequence has a key, no row is hidden throughout.
    assumes: Each row of a padding mask holds ones, at least one, and then zeros.
    match: |
      padding = Where(_, 0, @_hidden)
      top = ReduceMax(padding, [-1])
      infinite = IsInf(Cast?<to=float>(top))
      empty = Squeeze(infinite, [1])
      mixed = com.microsoft.Attention<..._>(_, _, _, _lengths)
      y = Where(empty, 0, mixed)
    shared: [padding, top, infinite, empty]
    where: right_padded and by_name(shape(y)) == by_name(shape(mixed))
    replace: y = mixed
    tests:
      - set: {right_padded: true}
        given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,1,1] x, bool[1,1,1,1] k) => (float[1,1,1] y)
          <float[1,3] w = {1, 2, 3}, float[3] b = {4, 5, 6}, int32[1] n = {1}, float z = {0},
           float low = {-inf}, int64[1] last = {-1}, int64[1] one = {1}> {
            m = Where(k, z, low)  t = ReduceMax(m, last)  i = IsInf(t)  e = Squeeze(i, one)
            a = com.microsoft.Attention<num_heads=1, scale=1.0>(x, w, b, n)  y = Where(e, z, a)
          }
        expect: y = com.microsoft.Attention<num_heads=1, scale=1.0>(x, [1, 2, 3], [4, 5, 6], [1])
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,1,1] x, bool[1,1,1,1] k) => (float[1,1,1] y)
          <float[1,3] w = {1, 2, 3}, float[3] b = {4, 5, 6}, int32[1] n = {1}, float z = {0},
           float low = {-inf}, int64[1] last = {-1}, int64[1] one = {1}> {
            m = Where(k, z, low)  t = ReduceMax(m, last)  i = IsInf(t)  e = Squeeze(i, one)
            a = com.microsoft.Attention<num_heads=1, scale=1.0>(x, w, b, n)  y = Where(e, z, a)
          }
        blocked_by: right_padded

  - id: fuse-bias-gelu
    doc: BiasGelu adds the bias of the layer before as it goes.
    priority: 10
    match: |
      sum = Add?(x, @bias)
      y = erf_gelu(sum)
    types: {x: floats}
    where: is_row(bias, x)
    when: present(bias) or producer(y) != Gelu
    replace: y = com.microsoft.BiasGelu(x, @bias) | com.microsoft.Gelu(x)
    tests:
      - given: |
          g (float[N,2] x) => (float[N,2] y)
          <float[2] b = {1, 2}, float r = {1.4142135}, float o = {1}, float h = {0.5}>
          { s = Add(x, b)  d = Div(s, r)  e = Erf(d)  a = Add(e, o)  m = Mul(s, a)  y = Mul(m, h) }
        expect: y = com.microsoft.BiasGelu(x, [1, 2])
      - given: |
          <ir_version: 10, opset_import: ["" : 20]>
          g (float[N,2] x) => (float[N,2] y) { y = Gelu(x) }
        blocked_by: producer(y)

  - id: fuse-fast-gelu
    doc: FastGelu is the tanh form, with or without a bias.
    priority: 10
    match: |
      sum = Add?(x, @bias)
      y = tanh_gelu(sum)
    types: {x: floats}
    where: rank(x) > 0 and is_row(bias, x) and has_pairs(x, bias)
    when: present(bias) or producer(y) != Gelu
    replace: y = com.microsoft.FastGelu(x, @bias | "")
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 20]>
          g (float[N,2] x) => (float[N,2] y) <float[2] b = {1, 2}>
          { s = Add(x, b)  y = Gelu<approximate="tanh">(s) }
        expect: y = com.microsoft.FastGelu(x, [1, 2])
      - given: |
          <ir_version: 10, opset_import: ["" : 20]>
          g (float[2,2] x) => (float[2,2] y) <float[2,1] b = {1, 2}>
          { s = Add(x, b)  y = Gelu<approximate="tanh">(s) }
        blocked_by: is_row
      - given: |
          g (float[N,3] x) => (float[N,3] y) <float three = {3}, float c = {0.044715},
           float r = {0.79788456}, float o = {1}, float h = {0.5}> {
            p = Pow(x, three)  m = Mul(p, c)  s = Add(x, m)  i = Mul(s, r)  t = Tanh(i)
            a = Add(t, o)  g = Mul(x, a)  y = Mul(g, h)
          }
        blocked_by: has_pairs

  - id: fuse-quick-gelu
    doc: QuickGelu is x * sigmoid(alpha * x), which is SiLU where alpha is 1.
    match: y = Mul(x, Sigmoid(Mul?(x, @k)))
    types: {x: floats}
    where: (not present(k) or acts_as_scalar(k, x)) and is_half_factor(factor(k))
    replace: y = com.microsoft.QuickGelu<alpha=@(factor(k))>(x)
    tests:
      - given: g (float[N] x) => (float[N] y) { s = Sigmoid(x)  y = Mul(s, x) }
        expect: y = com.microsoft.QuickGelu<alpha=1.0>(x)
      - given: |
          g (float[2] x) => (float[2] y) <float[2] k = {1, 2}> { m = Mul(x, k)  s = Sigmoid(m)
          y = Mul(s, x) }
        blocked_by: acts_as_scalar
      - given: |
          g (float[2] x) => (float[2] y) <float k = {1e5}>
          { m = Mul(x, k)  s = Sigmoid(m)  y = Mul(s, x) }
        blocked_by: is_half_factor

  - id: fuse-scaled-matmul
    doc: A matrix product can scale its result, and read its right side transposed, at no cost.
    # Behind attention, and the rules that fold such things into weights.
    priority: -10
    match: |
      product = MatMul(a, Transpose?<perm=@perm>(b))
      y = Mul(product, @times) | Div(product, @over)
    types: {a: floats}
    where: |
      rank(a) > 1 and rank(b) > 1 and (not present(perm) or swaps_last_two(perm))
      let alpha = factor(times) / factor(over)
      is_half_factor(alpha) and rank(y) == max(rank(a), rank(b))
    replace: y = com.microsoft.FusedMatMul<alpha=@alpha, transB=@(1 if present(perm) else 0)>(a, b)
    tests:
      - given: |
          g (float[N,2,3] a, float[N,4,3] b) => (float[N,2,4] y) <float k = {4}>
          { t = Transpose<perm=[0,2,1]>(b)  m = MatMul(a, t)  y = Div(m, k) }
        expect: y = com.microsoft.FusedMatMul<alpha=0.25, transB=1>(a, b)
      - given: |
          g (float[2,2] a) => (float[2,2] y) <float[2] k = {1, 2}> { m = MatMul(a, a)
          y = Mul(m, k) }
        blocked_by: alpha
      - given: |
          g (float[2,2] a) => (float[2,2] y) <float k = {1e6}> { m = MatMul(a, a)  y = Div(m, k) }
        blocked_by: is_half_factor

  - id: fuse-transposed-matmul
    doc: The same without a scale.
    priority: -10
    match: y = MatMul(a, Transpose<perm=@perm>(b))
    types: {a: floats}
    where: rank(a) > 1 and rank(b) > 1 and swaps_last_two(perm)
    replace: y = com.microsoft.FusedMatMul<transB=1>(a, b)
    tests:
      - given: |
          g (float[N,2,3] a) => (float[N,2,2] y) { t = Transpose<perm=[0,2,1]>(a)
          y = MatMul(a, t) }
        expect: y = com.microsoft.FusedMatMul<transB=1>(a, a)
      - given: |
          g (float[2,2,2] a) => (float[2,2,2] y) { t = Transpose<perm=[1,0,2]>(a)
          y = MatMul(a, t) }
        blocked_by: swaps_last_two

  - id: slice-instead-of-gathering-range
    doc: The runtime would make this Slice itself, and send each bound to the GPU and back.
    kind: other
    numerics: exact
    priority: -10
    match: |
      run = Range(0, count, 1)
      y = Gather<axis=@axis>(x, run)
    shared: [run]
    types: {count: [int64]}
    where: rank(count) == 0 and values(count)[0] >= 0
    replace: y = Slice(x, [0], Unsqueeze(count, [0]), @([axis]))
    tests:
      - given: |
          g (float[2,M] x, float[N] z) => (float[2,N] y) <int64 zero = {0}, int64 one = {1}>
          { s = Shape(z)  n = Gather(s, zero)  r = Range(zero, n, one)  y = Gather<axis=1>(x, r) }
        expect: y = Slice(x, [0], Unsqueeze(Gather(Shape(z), 0), [0]), [1])
      - given: |
          g (float[2,M] x, int64 n) => (float[2,?] y) <int64 zero = {0}, int64 one = {1}>
          { r = Range(zero, n, one)  y = Gather<axis=1>(x, r) }
        blocked_by: ">= 0"

  - id: move-nan-guard-of-float16-scores
    doc: |
      Softmax makes a whole row NaN or none of it, so the guard can stand after the product, and
      attention can be fused. It must stay, as the provider's fallback lets float16 scores overflow.
    kind: other
    priority: 30
    trades: In float16 attention with a NaN guard, a value that is not finite may give 0 instead of NaN.
    match: |
      weights = Softmax<axis=@axis>(Add?(scaled(MatMul(q, _), @_times, @_over), _mask))
      y = MatMul(without_nan(weights), v)
    types: {weights: [float16]}
    where: rank(weights) > 1 and rank(v) > 1 and is_last(axis, weights) and not may_be_nan(v)
    when: shape(v)[-1] == shape(q)[-1]
    replace: |
      mixed = MatMul(weights, v)
      y = without_nan(mixed)
    tests:
      - given: |
          g (float16[2,2] q, float16[2,2] v) => (float16[2,2] y) <float16 z = {0}>
          { s = MatMul(q, q)  p = Softmax(s)  n = IsNaN(p)  w = Where(n, z, p)  y = MatMul(w, v) }
        expect: |
          mixed = MatMul(Softmax(MatMul(q, q)), v)
          y = without_nan(mixed)
      - given: |
          g (float16[2,2] q, float16[2,2] v) => (float16[2,2] y) <float16 z = {0}>
          { s = MatMul(q, q)  p = Softmax<axis=0>(s)  n = IsNaN(p)  w = Where(n, z, p)  y = MatMul(w, v) }
        blocked_by: is_last

  - id: guard-nan-before-moving-heads
    doc: Each element is guarded by itself, so that can be done before the moves, which may then cancel.
    kind: other
    numerics: exact
    priority: 60
    match: |
      moved = @op<...attrs>(x, more...)
      y = without_nan(moved)
    types: {x: [float16]}
    where: op in [Reshape, Transpose]
    replace: y = @op<...attrs>(without_nan(x), more...)
    tests:
      - given: |
          g (float16[1,3,4] x) => (float16[1,2,3,2] y) <int64[4] d = {1, 3, 2, 2}, float16 z = {0}>
          { r = Reshape(x, d)  t = Transpose<perm=[0,2,1,3]>(r)  n = IsNaN(t)  y = Where(n, z, t) }
        expect: y = swap_heads(Reshape(without_nan(x), [1, 3, 2, 2]))
      - given: |
          g (float16[4] x) => (float16[4] y) <float16 z = {0}>
          { t = Sqrt(x)  n = IsNaN(t)  y = Where(n, z, t) }
        blocked_by: op in
