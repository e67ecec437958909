# The target onnxruntime and its operators. Their rules are in the other onnxruntime packs.
version: 1
import: [heads.yaml]

targets:
  onnxruntime:
    doc: ONNX Runtime's own fused operators, for `--set device=cpu` (the default) or `cuda`.
    includes: [fused-attention]
  onnxruntime-cpu:
    doc: ONNX Runtime's CPU provider.
    when: |
      "onnxruntime" in targets and device == "cpu"
    includes: [onnxruntime]
    device: cpu
  onnxruntime-cuda:
    doc: ONNX Runtime's CUDA provider.
    when: |
      "onnxruntime" in targets and device == "cuda"
    includes: [onnxruntime]
    device: cuda
    avoids:
      - match: y, _keys?, _values?, _scores? = Attention<..._>(_...)
        opset: {min: 23}
        why: a large batch overflows its grid, and release 1.23 has no CUDA kernel for it
      - match: y = RotaryEmbedding<..._>(_...)
        opset: {min: 23}
        why: a large batch overflows its grid, and release 1.23 has no CUDA kernel for it
      - match: y = GridSample<..._>(x, _)
        types: {x: [float16]}
        why: the CUDA provider has it in float only
      - match: y = Clip(x, _, _)
        opset: {min: 11, max: 11}
        types: {x: [float16]}
        why: at opset 11 the CUDA provider has it in float only
      - match: y, _scale, _zero = DynamicQuantizeLinear(_)
        why: the CUDA provider has no kernel for it
      - match: y = MatMulInteger(_...)
        why: the CUDA provider has no kernel for its unsigned form
      - match: y = Gelu<approximate="tanh">(x)
        opset: {min: 20}
        types: {x: [float16]}
        where: not has_even_size(x)
        why: its CUDA kernel leaves the last of an odd number of float16 elements unwritten
      - match: y = LayerNormalization<..._>(x, _...)
        types: {x: [float16]}
        where: producer(x) == Add and not known(rank(x) != 3)
        why: the runtime makes SkipLayerNormalization of it, which overflows in float16 up to release 1.27

parameters:
  device: "cpu"

define:
  on_cuda: device == "cuda"
  floats: [float, float16]
  # CUDA's kernels put the batch on an axis of the grid that ends at 65,535.
  # As a float, so that `lint` does not try attention on a sequence of that length.
  grid_rows: 65536.0
  has_even_size(x): known(any(n % 2 == 0 for n in shape(x)))
  fits_grid(x): known(shape(x)[0] < grid_rows)
  # In float16 they round a factor to that type, and --float16 may narrow any node later.
  is_half_factor(n): 6.2e-5 < abs(n) < 6.55e4
  # On a CPU, float16 would be cast to float and back.
  has_kernel(x): dtype(x) == float or (on_cuda and dtype(x) == float16)
  # CUDA's kernels give each head a thread of a block, or in RotaryEmbedding each entry of a head.
  # A block has 32 warps of 32 threads.
  fits_block(n): not on_cuda or n <= 32 * 32

# The definitions leave out the attributes and inputs that no rule sets.
ops:
  - domain: com.microsoft
    target: onnxruntime
    stored: false
    doc: Keys and values are [batch, length, hidden] or [batch, heads, length, size].
    types: {query: floats}
    optional: [bias, padding, mask, past_key, past_value, present_key, present_value]
    definition: |
      MultiHeadAttention <num_heads, scale, mask_filter_value: float = -10000.0>
          (query, key, value, bias, padding, mask, past_key, past_value)
          => (y, present_key, present_value) {
        zero = Constant<value_ints=[0]>()  one = Constant<value_ints=[1]>()
        last = Constant<value_ints=[-1]>()
        front = Constant<value_int=0>()  step = Constant<value_int=1>()
        three = Constant<value_int=3>()
        count = Constant<value_int: int = @num_heads>()  heads = Unsqueeze(count, zero)
        gain = Constant<value_float: float = @scale>()  factor = CastLike(gain, query)
        key_shape = Shape(key)  key_rank = Size(key_shape)  is_flat = Equal(key_rank, three)
        length = Shape<start=-2, end=-1>(key)  keys = Squeeze(length)
        head_stride = Where(is_flat, step, keys)  key_stride = Where(is_flat, count, step)
        each_head = Range(front, count, step)  head_starts = Mul(each_head, head_stride)
        each_key = Range(front, keys, step)  key_starts = Mul(each_key, key_stride)
        column = Unsqueeze(head_starts, one)  order = Add(column, key_starts)
        sharing = Where(is_flat, heads, one)  rows = Mul(heads, length)  batch = Shape<end=1>(query)
        width = Shape<start=-1>(query)  size = Div(width, heads)
        v_last = Shape<start=-1>(value)  v_size = Div(v_last, sharing)  v_width = Mul(v_size, heads)

        biases = Concat<axis=0>(width, width, v_width)  qb, kb, vb = Split(bias, biases)
        each_bias = Concat<axis=0>(heads, one, last)
        qb3 = Reshape(qb, each_bias)  kb3 = Reshape(kb, each_bias)  vb3 = Reshape(vb, each_bias)
        q_cut = Concat<axis=0>(zero, zero, heads, size)  q4 = Reshape(query, q_cut)
        q0 = Transpose<perm=[0,2,1,3]>(q4)  q = Add(q0, qb3)
        k_cut = Concat<axis=0>(batch, rows, size)  k3 = Reshape<allowzero=1>(key, k_cut)
        k0 = Gather<axis=1>(k3, order)  k = Add(k0, kb3)
        v_cut = Concat<axis=0>(batch, rows, v_size)  v3 = Reshape<allowzero=1>(value, v_cut)
        v0 = Gather<axis=1>(v3, order)  v = Add(v0, vb3)
        present_key = Concat<axis=2>(past_key, k)  present_value = Concat<axis=2>(past_value, v)

        kt = Transpose<perm=[0,1,3,2]>(present_key)  dots = MatMul(q, kt)
        scores = Mul(dots, factor)
        masked = Add(scores, mask)  weights = Softmax(masked)
        mixed = MatMul(weights, present_value)
        apart = Transpose<perm=[0,2,1,3]>(mixed)  lead = Shape<end=2>(query)
        joined = Concat<axis=0>(lead, v_width)  y = Reshape<allowzero=1>(apart, joined)
      }
  - domain: com.microsoft
    target: onnxruntime
    stored: false
    doc: Self-attention with its three projections, which are equally wide.
    types: {x: floats}
    optional: [lengths, past, mask]
    definition: |
      Attention <num_heads, scale, mask_filter_value: float = -10000.0>
          (x, weights, bias, lengths, past, mask) => (y) {
        zero = Constant<value_ints=[0]>()  count = Constant<value_int: int = @num_heads>()
        heads = Unsqueeze(count, zero)
        gain = Constant<value_float: float = @scale>()  factor = CastLike(gain, x)
        product = MatMul(x, weights)  projected = Add(product, bias)
        q3, k3, v3 = Split<axis=2, num_outputs=3>(projected)
        width = Shape<start=2>(v3)  size = Div(width, heads)
        cut = Concat<axis=0>(zero, zero, heads, size)
        q4 = Reshape(q3, cut)  k4 = Reshape(k3, cut)  v4 = Reshape(v3, cut)
        q = Transpose<perm=[0,2,1,3]>(q4)  kt = Transpose<perm=[0,2,3,1]>(k4)
        v = Transpose<perm=[0,2,1,3]>(v4)
        dots = MatMul(q, kt)  scores = Mul(dots, factor)  biased = Add(scores, mask)
        front = Constant<value_int=0>()  step = Constant<value_int=1>()
        axes = Constant<value_ints=[1,2,3]>()
        joined = Shape(v3)  length = Gather(joined, step)  keys = Range(front, length, step)
        wide = Cast<to=7>(lengths)  ends = Unsqueeze(wide, axes)
        hidden = GreaterOrEqual(keys, ends)
        filter = Constant<value_float: float = @mask_filter_value>()  low = CastLike(filter, x)
        nothing = CastLike(front, x)  padding = Where(hidden, low, nothing)
        masked = Add(biased, padding)
        p = Softmax(masked)  mixed = MatMul(p, v)  apart = Transpose<perm=[0,2,1,3]>(mixed)
        y = Reshape<allowzero=1>(apart, joined)
      }
  - domain: com.microsoft
    target: onnxruntime
    stored: false
    doc: x is [batch, length, hidden] or [batch, heads, length, size].
    types: {x: floats}
    definition: |
      RotaryEmbedding <num_heads, rotary_embedding_dim> (x, positions, cos, sin) => (y) {
        one = Constant<value_ints=[1]>()  three = Constant<value_int=3>()
        axes = Constant<value_ints=[1,3]>()
        count = Constant<value_int: int = @num_heads>()  heads = Max(count, one)
        joined = Shape(x)  x_rank = Size(joined)  is_flat = Equal(x_rank, three)
        outer = Where(is_flat, one, heads)  inner = Where(is_flat, heads, one)
        batch = Shape<end=1>(x)  length = Shape<start=-2, end=-1>(x)  width = Shape<start=-1>(x)
        size = Div(width, inner)  cut = Concat<axis=0>(batch, outer, length, inner, size)
        x5 = Reshape<allowzero=1>(x, cut)  half = Shape<start=1>(cos)
        turned = Add(half, half)  kept = Sub(size, turned)  parts = Concat<axis=0>(half, half, kept)
        low, high, rest = Split<axis=4>(x5, parts)
        c3 = Gather(cos, positions)  c = Unsqueeze(c3, axes)  s3 = Gather(sin, positions)
        s = Unsqueeze(s3, axes)
        lc = Mul(low, c)  hs = Mul(high, s)  ls = Mul(low, s)  hc = Mul(high, c)
        first = Sub(lc, hs)  second = Add(hc, ls)  whole = Concat<axis=4>(first, second, rest)
        y = Reshape<allowzero=1>(whole, joined)
      }

  - domain: com.microsoft
    target: onnxruntime
    stored: false
    doc: Causal attention with a cache, where every sequence has the whole length.
    types: {query: floats}
    definition: |
      GroupQueryAttention <num_heads, kv_num_heads, scale>
          (query, key, value, past_key, past_value, last_keys, total)
          => (y, present_key, present_value) {
        zero = Constant<value_ints=[0]>()  one = Constant<value_int=1>()
        last = Constant<value_ints=[-1]>()
        third = Constant<value_ints=[2]>()  hidden = Constant<value_float=-inf>()
        count = Constant<value_int: int = @num_heads>()  heads = Unsqueeze(count, zero)
        gain = Constant<value_float: float = @scale>()  factor = CastLike(gain, query)
        groups = Shape<start=1, end=2>(past_key)  size = Shape<start=3>(past_key)
        group = Div(heads, groups)
        cut = Concat<axis=0>(zero, zero, groups, size)  k4 = Reshape(key, cut)
        v4 = Reshape(value, cut)
        k = Transpose<perm=[0,2,1,3]>(k4)  present_key = Concat<axis=2>(past_key, k)
        v = Transpose<perm=[0,2,1,3]>(v4)  present_value = Concat<axis=2>(past_value, v)
        q_cut = Concat<axis=0>(zero, zero, groups, group, size)  q5 = Reshape(query, q_cut)
        q = Transpose<perm=[0,2,3,1,4]>(q5)  k5 = Unsqueeze(present_key, third)
        kt = Transpose<perm=[0,1,2,4,3]>(k5)  dots = MatMul(q, kt)  scores = Mul(dots, factor)
        square = Shape<start=3>(scores)  fill = CastLike(hidden, query)  all = Expand(fill, square)
        seen = Shape<start=2, end=3>(past_key)  before = Squeeze(seen)  diagonal = Add(before, one)
        mask = Trilu(all, diagonal)  masked = Add(scores, mask)  p = Softmax(masked)
        v5 = Unsqueeze(present_value, third)  mixed = MatMul(p, v5)
        apart = Transpose<perm=[0,3,1,2,4]>(mixed)  joined = Shape(query)
        y = Reshape<allowzero=1>(apart, joined)
      }
  - domain: com.microsoft
    target: onnxruntime
    stored: false
    doc: Not in float16, for which older CUDA kernels sum the squares in that type.
    types: {x: [float]}
    optional: [beta, bias, mean, spread, total]
    definition: |
      SkipLayerNormalization <epsilon> (x, skip, gamma, beta, bias) => (y, mean, spread, total) {
        both = Add(x, skip)  sum = Add(both, bias)  whole = Shape(x)
        total = Reshape<allowzero=1>(sum, whole)
        scaled, mean, spread = LayerNormalization<epsilon: float = @epsilon>(total, gamma)
        y = Add(scaled, beta)
      }
  - domain: com.microsoft
    target: onnxruntime
    stored: false
    doc: Not in float16, as SkipLayerNormalization.
    types: {x: [float]}
    optional: [bias, mean, spread, total]
    definition: |
      SkipSimplifiedLayerNormalization <epsilon> (x, skip, gamma, bias)
      => (y, mean, spread, total) {
        both = Add(x, skip)  sum = Add(both, bias)  whole = Shape(x)
        total = Reshape<allowzero=1>(sum, whole)
        last = Constant<value_ints=[-1]>()  floor = Constant<value_float: float = @epsilon>()
        wide = Cast<to=1>(total)  mean = ReduceMean(wide, last)  square = Mul(wide, wide)
        power = ReduceMean(square, last)  lifted = Add(power, floor)  root = Sqrt(lifted)
        spread = Reciprocal(root)  unit = Mul(wide, spread)  narrow = CastLike(unit, x)
        y = Mul(narrow, gamma)
      }
  - domain: com.microsoft
    target: onnxruntime
    stored: false
    doc: |
      Without `at`, positions count from 0. Older kernels need the second output. Not in float16, as
      SkipLayerNormalization.
    types: {words: [float], ids: [int32]}
    optional: [kinds, segments, padding, at]
    definition: |
      EmbedLayerNormalization <epsilon>
          (ids, kinds, words, places, segments, gamma, beta, padding, at)
          => (y, lengths) {
        zero = Constant<value_ints=[0]>()  length = Shape<start=1>(ids)  batch = Shape<end=1>(ids)
        front = Constant<value_int=0>()  step = Constant<value_int=1>()  count = Squeeze(length)
        run = Range(front, count, step)  counted = Unsqueeze(run, zero)  given = Cast<to=7>(at)
        sizes = Shape(ids)  defaults = Expand(counted, sizes)  chosen = Expand(given, sizes)
        choices = Concat<axis=0>(chosen, defaults)  positions = Slice(choices, zero, batch)
        word = Gather(words, ids)  segment = Gather(segments, kinds)
        place = Gather(places, positions)
        both = Add(word, segment)  sum = Add(both, place)  whole = Shape(word)
        total = Reshape<allowzero=1>(sum, whole)
        y = LayerNormalization<epsilon: float = @epsilon>(total, gamma, beta)
        lengths = ConstantOfShape<value=int32[1] {0}>(batch)
      }
  - domain: com.microsoft
    target: onnxruntime
    stored: false
    types: {x: floats}
    definition: |
      <domain: "com.microsoft", opset_import: ["" : 20]>
      Gelu (x) => (y) { y = Gelu(x) }
  - domain: com.microsoft
    target: onnxruntime
    stored: false
    types: {x: floats}
    definition: |
      <domain: "com.microsoft", opset_import: ["" : 20]>
      BiasGelu (x, bias) => (y) { sum = Add(x, bias)  y = Gelu(sum) }
  - domain: com.microsoft
    target: onnxruntime
    stored: false
    types: {x: floats}
    optional: [bias]
    definition: |
      <domain: "com.microsoft", opset_import: ["" : 20]>
      FastGelu (x, bias) => (y) { sum = Add(x, bias)  y = Gelu<approximate="tanh">(sum) }
  - domain: com.microsoft
    target: onnxruntime
    stored: false
    types: {x: floats}
    definition: |
      QuickGelu <alpha: float = 1.702> (x) => (y) {
        gain = Constant<value_float: float = @alpha>()  factor = CastLike(gain, x)
        steep = Mul(x, factor)  gate = Sigmoid(steep)  y = Mul(x, gate)
      }
  - domain: com.microsoft
    target: onnxruntime
    stored: false
    doc: transB exchanges the last two axes of b.
    types: {a: floats}
    definition: |
      FusedMatMul <alpha: float = 1.0, transB: int = 0> (a, b) => (y) {
        zero = Constant<value_int=0>()  one = Constant<value_int=1>()
        last = Constant<value_ints=[-1]>()
        flag = Constant<value_int: int = @transB>()  turns = Cast<to=9>(flag)
        lead = Shape<end=-2>(b)  sizes = Shape<start=-2>(b)  wide = Gather(sizes, one)
        other = Sub(one, flag)  rows = Gather(sizes, flag)  columns = Gather(sizes, other)
        row_stride = Where(turns, one, wide)  column_stride = Where(turns, wide, one)
        each_row = Range(zero, rows, one)  row_starts = Mul(each_row, row_stride)
        each_column = Range(zero, columns, one)  offsets = Mul(each_column, column_stride)
        starts = Unsqueeze(row_starts, last)  order = Add(starts, offsets)
        count = ReduceProd(sizes)  flat = Concat<axis=0>(lead, count)
        cells = Reshape<allowzero=1>(b, flat)
        right = Gather<axis=-1>(cells, order)  product = MatMul(a, right)
        gain = Constant<value_float: float = @alpha>()  factor = CastLike(gain, a)
        y = Mul(product, factor)
      }

  # These are stored in the model. Each runs the runtime's kernel if `fits` says that the sizes of
  # this run suit it, and plain operators if not. Those scale by `factor` and add `shift`.
  # No Shape may stand beside the If: where the runtime folds both, it loses the input.
  - domain: rewrite.onnxruntime
    target: onnxruntime
    doc: |
      q, k and v are [batch, heads, length, size], and y is [batch, length, hidden]. FusedMatMul
      hides the type of y from ONNX's checker, which refuses an If if it can type only one branch.
    types: {q: floats}
    # The scores are summed in float, as in the kernels. Before opset 15 nothing could cast them back.
    definition:
      - |
        PlainAttention (q, k, v, factor, shift) => (y) {
          scaled = Mul(q, factor)  kt = Transpose<perm=[0,1,3,2]>(k)
          left = Cast<to=1>(scaled)  right = Cast<to=1>(kt)  bias = Cast<to=1>(shift)
          scores = MatMul(left, right)  masked = Add(scores, bias)
          weights = Softmax<axis=3>(masked)  p = CastLike(weights, v)
          mixed = com.microsoft.FusedMatMul(p, v)
          apart = Transpose<perm=[0,2,1,3]>(mixed)
          sizes = Shape(v)  second = Constant<value=int64[1] {1}>()  last = Constant<value=int64[1] {3}>()
          heads = Gather(sizes, second)  size = Gather(sizes, last)  width = Mul(heads, size)
          lead = Constant<value=int64[2] {0, 0}>()  flat = Concat<axis=0>(lead, width)
          y = Reshape(apart, flat)
        }
      - |
        PlainAttention (q, k, v, factor, shift) => (y) {
          scaled = Mul(q, factor)  kt = Transpose<perm=[0,1,3,2]>(k)  scores = MatMul(scaled, kt)
          masked = Add(scores, shift)  p = Softmax<axis=3>(masked)
          mixed = com.microsoft.FusedMatMul(p, v)
          apart = Transpose<perm=[0,2,1,3]>(mixed)
          sizes = Shape(v)  second = Constant<value=int64[1] {1}>()  last = Constant<value=int64[1] {3}>()
          heads = Gather(sizes, second)  size = Gather(sizes, last)  width = Mul(heads, size)
          lead = Constant<value=int64[2] {0, 0}>()  flat = Concat<axis=0>(lead, width)
          y = Reshape(apart, flat)
        }
  - domain: rewrite.onnxruntime
    target: onnxruntime
    doc: |
      `cut` makes [batch, length, heads, size] of the queries. `key_cut` makes five axes of either
      layout of the keys, with the heads before or after the length, for which it holds -1.
    types: {query: floats, fits: [bool], cut: [int64], key_cut: [int64]}
    optional: [mask]
    definition: |
      GuardedMultiHeadAttention <num_heads, scale>
          (query, key, value, fits, cut, key_cut, factor, shift, mask) => (y) {
        y = If(fits) <
          then_branch = kernel () => (fused) {
            fused = com.microsoft.MultiHeadAttention<num_heads: int = @num_heads,
              scale: float = @scale>(query, key, value, "", "", mask)
          },
          else_branch = plain () => (written) {
            q4 = Reshape(query, cut)  q = Transpose<perm=[0,2,1,3]>(q4)
            sizes = Shape(key)  at = Constant<value=int64[1] {-2}>()  length = Gather(sizes, at)
            is_length = Constant<value=bool[5] {0, 0, 1, 0, 0}>()  five = Where(is_length, length, key_cut)
            known = Concat<axis=0>(cut, length)  order = Constant<value=int64[4] {0, 2, 4, 3}>()
            heads = Gather(known, order)
            k5 = Reshape(key, five)  kt = Transpose<perm=[0,1,3,2,4]>(k5)  k = Reshape(kt, heads)
            v5 = Reshape(value, five)  vt = Transpose<perm=[0,1,3,2,4]>(v5)  v = Reshape(vt, heads)
            written = rewrite.onnxruntime.PlainAttention(q, k, v, factor, shift)
          }>
      }
  - domain: rewrite.onnxruntime
    target: onnxruntime
    doc: "`cut` makes [batch, length, 3, heads, size] of the projection."
    types: {x: floats, fits: [bool], cut: [int64]}
    optional: [lengths, mask]
    definition: |
      GuardedAttention <num_heads, scale, mask_filter_value>
          (x, weights, bias, fits, cut, factor, shift, lengths, mask) => (y) {
        y = If(fits) <
          then_branch = kernel () => (fused) {
            fused = com.microsoft.Attention<num_heads: int = @num_heads, scale: float = @scale,
              mask_filter_value: float = @mask_filter_value>(x, weights, bias, lengths, "", mask)
          },
          else_branch = plain () => (written) {
            product = MatMul(x, weights)  projected = Add(product, bias)
            split = Reshape(projected, cut)  parts = Transpose<perm=[2,0,3,1,4]>(split)
            first = Constant<value=int64 {0}>()  q = Gather(parts, first)
            second = Constant<value=int64 {1}>()  k = Gather(parts, second)
            third = Constant<value=int64 {2}>()  v = Gather(parts, third)
            written = rewrite.onnxruntime.PlainAttention(q, k, v, factor, shift)
          }>
      }
  - domain: rewrite.onnxruntime
    target: onnxruntime
    doc: "`cut` is [0, 0, -1, size], and `picks` has the head of keys for each head of queries."
    types: {query: [float16], fits: [bool], cut: [int64], picks: [int64]}
    definition: |
      GuardedGroupQueryAttention <num_heads, kv_num_heads, scale>
          (query, key, value, past_key, past_value, last_keys, total, fits, cut, picks, factor)
          => (y, present_key, present_value) {
        y, present_key, present_value = If(fits) <
          then_branch = kernel () => (float16[] fused, float16[] fused_keys, float16[] fused_values) {
            fused, fused_keys, fused_values = com.microsoft.GroupQueryAttention<
              num_heads: int = @num_heads, kv_num_heads: int = @kv_num_heads,
              scale: float = @scale>(query, key, value, past_key, past_value, last_keys, total)
          },
          else_branch = plain () => (float16[] written, float16[] keys, float16[] values) {
            q4 = Reshape(query, cut)  q = Transpose<perm=[0,2,1,3]>(q4)
            k4 = Reshape(key, cut)  new_k = Transpose<perm=[0,2,1,3]>(k4)
            v4 = Reshape(value, cut)  new_v = Transpose<perm=[0,2,1,3]>(v4)
            keys = Concat<axis=2>(past_key, new_k)  k = Gather<axis=1>(keys, picks)
            values = Concat<axis=2>(past_value, new_v)  v = Gather<axis=1>(values, picks)
            zero = Constant<value=int64 {0}>()  one = Constant<value=int64 {1}>()
            two = Constant<value=int64 {2}>()  column = Constant<value=int64[2] {-1, 1}>()
            before = Shape(past_key)  start = Gather(before, two)
            after = Shape(keys)  end = Gather(after, two)
            each_key = Range(zero, end, one)  each_query = Range(start, end, one)
            rows = Reshape(each_query, column)  later = Greater(each_key, rows)  seen = Not(later)
            weight = Cast<to=10>(seen)  shift = Log(weight)
            written = rewrite.onnxruntime.PlainAttention(q, k, v, factor, shift)
          }>
      }

rules:
  - id: unknown-device
    doc: With a misspelt device, the result would silently suit neither.
    kind: analysis
    target: onnxruntime
    match: y = @_op<..._>(_...)
    where: device not in ["cpu", "cuda"] and is_output(y)
    error: the target onnxruntime has no device "{device}"; give --set device=cpu or --set device=cuda
    tests:
      - set: {device: gpu}
        given: g (float[2] x) => (float[2] y) { y = Relu(x) }
        expect: has no device "gpu"
      - given: g (float[2] x) => (float[2] y) { y = Relu(x) }
        blocked_by: device
