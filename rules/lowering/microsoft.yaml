# ONNX Runtime's own operators, back to standard ones.
#
# Their schemas are not ONNX's, so an attribute that is absent has no default here, and each rule gives it.
version: 1
import: [prelude, parts.yaml]
defaults: {fallback: true, stage: lower, kind: separate, numerics: close, opset: {min: 11}}

targets:
  standard:
    doc: Only ONNX's own operators, for a model that was optimised for ONNX Runtime.
    lacks: [com.microsoft.*, SimplifiedLayerNormalization]

ops:
  - {domain: "", target: standard, name: SimplifiedLayerNormalization}

define:
  is_on(flag): default(flag, 0) != 0
  # The kernels of attention take any other number for "off".
  is_causal(flag): default(flag, 0) == 1
  # The order that exchanges the last two axes of x, if the flag is on.
  turned(x, flag): range(rank(x) - 2) + [rank(x) - 1, rank(x) - 2] if is_on(flag) else absent
  unless_one(k): absent if default(k, 1.0) == 1 else k
  # For entry i of a head: the number of its angle, how far off its partner is, and the sign of the sine.
  rotation(i, half, pairs): |
    let is_first = i % 2 == 0 if pairs else i < half
    let gap = 1 if pairs else half
    [half, 0, 0] if i >= 2 * half else [i // 2 if pairs else i % half] + ([gap, -1] if is_first else [-gap, 1])
  is_per_column(v, b): not present(v) or rank(b) == 2 and size(b) > 0 and shape(v) in [[], [1], shape(b)[-1:]]
  gain(scale, size): scale if is_on(scale) else size ** -0.5
  # Whether a padding mask is absent, has an entry for each key, or has a length for each sequence.
  is_padding(mask, q): not present(mask) or rank(mask) == 2 or by_name(shape(mask)) == by_name(shape(q)[:1])

patterns:
  rms_normed(x, @epsilon): Div(x, Sqrt(Add(ReduceMean(Mul(x, x), [-1]), @epsilon)))
  # Which keys count, by a mask or by lengths; and which come after their query.
  unpadded(mask): Unsqueeze(Greater(mask, 0), [1, 2])
  within(lengths, scores): Greater(Unsqueeze(Cast<to=int64>(lengths), [1, 2, 3]), Range(0, Gather(Shape(scores), 3), 1))
  ahead(scores): |
    Greater(Range(0, Gather(Shape(scores), 3), 1),
            Unsqueeze(Range(Sub(Gather(Shape(scores), 3), Gather(Shape(scores), 2)), Gather(Shape(scores), 3), 1), [1]))
  # The numbers of `bits` bits in each byte, the lowest first, along a new last axis.
  unpacked(bytes, @shifts, @levels): Mod(Div(Unsqueeze(Cast<to=int32>(bytes), [-1]), @shifts), @levels)

rules:
  - id: write-out-bias-gelu
    doc: It is the exact Gelu, of a sum if there is a bias.
    match: y = com.microsoft.Gelu(x) | com.microsoft.BiasGelu(x, bias)
    replace: |
      t = Add?(wide(x), Cast?<to=@(widened(x))>(bias?))
      y = Cast<to=@(dtype(x))>(Gelu(t) | erf_gelu(t))
    tests:
      - given: |
          <ir_version: 9, opset_import: ["" : 20, "com.microsoft" : 1]>
          g (float[N,4] x, float[4] b) => (float[N,4] y) { y = com.microsoft.BiasGelu(x, b) }
        expect: y = Cast<to=1>(Gelu(Add(x, b)))

  - id: write-out-fused-matmul
    doc: It is a scaled product, either side of which may have its last two axes exchanged.
    match: |
      y = com.microsoft.FusedMatMul<alpha=@alpha, transA=@ta, transB=@tb, transBatchA=@batch_a, transBatchB=@batch_b>(
        a, b)
    where: not is_on(batch_a) and not is_on(batch_b) and min(rank(a), rank(b)) > 1
    replace: |
      y = Mul?(MatMul(Transpose?<perm=@(turned(a, ta))>(a), Transpose?<perm=@(turned(b, tb))>(b)), @(unless_one(alpha)))
    tests:
      - given: |
          <ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[N,4] a, float[3,4] b) => (float[N,3] y) { y = com.microsoft.FusedMatMul<transB=1, alpha=0.5>(a, b) }
        expect: y = Mul(MatMul(a, Transpose<perm=[1,0]>(b)), 0.5)

  - id: write-out-fast-gelu
    doc: It is the Gelu by Tanh, of a sum if there is a bias.
    match: y = com.microsoft.FastGelu(x, bias?)
    replace: |
      t = Add?(wide(x), Cast?<to=@(widened(x))>(bias?))
      y = Cast<to=@(dtype(x))>(Gelu<approximate="tanh">(t) | tanh_gelu(t))
    tests:
      - given: |
          <ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[N,4] x) => (float[N,4] y) { y = com.microsoft.FastGelu(x) }
        expect: |
          t1 = Mul(Mul(x, 0.5), Add(Tanh(Mul(x, Add(Mul(Mul(x, x), ~0.035677407), ~0.7978846))), 1.0))
          y = Cast<to=1>(t1)

  - id: write-out-quick-gelu
    doc: It gates x by the Sigmoid of a multiple of x.
    match: y = com.microsoft.QuickGelu<alpha=@alpha>(x)
    replace: y = Mul(x, Sigmoid(Mul?(x, @(unless_one(default(alpha, 1.702))))))
    tests:
      - given: |
          <ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[N] x) => (float[N] y) { y = com.microsoft.QuickGelu<alpha=1.5>(x) }
        expect: y = Mul(x, Sigmoid(Mul(x, 1.5)))

  - id: write-out-fused-gemm
    doc: It is a Gemm and the activation that it names.
    match: |
      y = com.microsoft.FusedGemm<activation=@name, activation_alpha=@alpha, activation_beta=@beta, ...rest>(a, b, c?)
    where: name in [Relu, Sigmoid, Tanh, LeakyRelu, HardSigmoid, Elu, Softplus, Softsign]
    replace: y = @(name)<alpha=@alpha, beta=@beta>(Gemm<...rest>(a, b, c?))
    tests:
      - given: |
          <ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[N,4] a, float[4,3] b) => (float[N,3] y) {
            y = com.microsoft.FusedGemm<activation="LeakyRelu", activation_alpha=0.5>(a, b)
          }
        expect: y = LeakyRelu<alpha=0.5>(Gemm(a, b))

  - id: write-out-fused-conv
    doc: It is a Conv, a sum if there is a term, and the activation that it names.
    match: y = com.microsoft.FusedConv<activation=@name, activation_params=@k, ...rest>(x, w, b?, term?)
    where: |
      name in [Relu, Sigmoid, Tanh, LeakyRelu, HardSigmoid, Clip] and size(w) > 0 and rank(x) == rank(w)
      not present(term) or by_name(shape(term)) == by_name(shape(y))
      let alpha = k[0] if name in [LeakyRelu, HardSigmoid] else absent
      let beta = k[1] if name == HardSigmoid else absent
    replace: |
      t = Add?(Conv<...rest>(x, w, b?), term)
      y = @(name)<alpha=@alpha, beta=@beta>(t, @(k[0] if name == Clip else absent), @(k[1] if name == Clip else absent))
    tests:
      - given: |
          <ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,2,4,4] x, float[3,2,1,1] w) => (float[1,3,4,4] y) {
            y = com.microsoft.FusedConv<activation="Clip", activation_params=[0.0,6.0]>(x, w)
          }
        expect: y = Clip(Conv(x, w), 0.0, 6.0)

  - id: write-out-skip-layer-norm
    doc: It normalises a sum over the last axis, and may give the sum too.
    match: y, _, _, total? = com.microsoft.SkipLayerNormalization<epsilon=@given>(x, skip, scale, shift?, bias?)
    where: broadcasts_to(by_name(shape(skip)), by_name(shape(x)))
    replace: |
      sum = Add?(Add(x, skip), bias)
      d = Sub(wide(sum), ReduceMean(wide(sum), [-1]))
      y = LayerNormalization<epsilon=@(default(given, 1e-12))>(sum, scale, shift?)
        | Add?(Mul(Cast<to=@(dtype(scale))>(rms_normed(d, @(default(given, 1e-12)))), scale), shift)
      total = sum
    tests:
      - given: |
          <ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[2,3,4] x, float[2,3,4] r, float[4] s, float[4] b) => (float[2,3,4] y, float[2,3,4] t) {
            y, , , t = com.microsoft.SkipLayerNormalization<epsilon=0.5>(x, r, s, b)
          }
        expect: |
          t = Add(x, r)
          y = LayerNormalization<epsilon=0.5>(t, s, b)

  - id: write-out-skip-rms-norm
    doc: The same without centring.
    match: y, _, _, total? = com.microsoft.SkipSimplifiedLayerNormalization<epsilon=@given>(x, skip, scale, bias?)
    where: broadcasts_to(by_name(shape(skip)), by_name(shape(x)))
    replace: |
      sum = Add?(Add(x, skip), bias)
      y = Mul(Cast<to=@(dtype(x))>(rms_normed(Cast<to=float>(sum), @(default(given, 1e-12)))), scale)
      total = sum
    tests:
      - given: |
          <ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[2,3,4] x, float[2,3,4] r, float[4] s) => (float[2,3,4] y) {
            y = com.microsoft.SkipSimplifiedLayerNormalization<epsilon=0.5>(x, r, s)
          }
        expect: |
          t1 = Cast<to=1>(Add(x, r))
          y = Mul(Cast<to=1>(Div(t1, Sqrt(Add(ReduceMean(Mul(t1, t1), [-1]), 0.5)))), s)

  - id: write-out-simplified-layer-norm
    doc: This is ONNX Runtime's name for RMSNormalization.
    match: y = SimplifiedLayerNormalization<axis=@axis, epsilon=@given, stash_type=_>(x, scale)
    types: {x: [float, float16]}
    where: is_last(default(axis, -1), x)
    replace: y = Mul(Cast<to=@(dtype(scale))>(rms_normed(Cast<to=float>(x), @(default(given, 1e-5)))), scale)
    tests:
      - given: |
          <ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[2,4] x, float[4] s) => (float[2,4] y) {
            y = SimplifiedLayerNormalization<epsilon=0.5>(x, s)
          }
        expect: |
          t1 = Cast<to=1>(x)
          y = Mul(Cast<to=1>(Div(t1, Sqrt(Add(ReduceMean(Mul(t1, t1), [-1]), 0.5)))), s)

  - id: write-out-embed-layer-norm
    doc: It normalises a sum of rows, for the word, its position and its segment, and counts the words in the mask.
    match: |
      y, lengths?, total? = com.microsoft.EmbedLayerNormalization<epsilon=@given, mask_index_type=_>(ids, kinds?,
        words, places, segments?, scale, shift, mask?, at?)
    where: size(words) * size(places) > 0 and not known(size(ids) == 0)
    replace: |
      sum = Add?(Add(Gather(words, ids), Gather(places, at | Range(0, Gather(Shape(ids), 1), 1))),
        Gather(segments?, kinds?))
      d = Sub(wide(sum), ReduceMean(wide(sum), [-1]))
      y = LayerNormalization<epsilon=@(default(given, 1e-12))>(sum, scale, shift)
        | Add?(Mul(Cast<to=@(dtype(scale))>(rms_normed(d, @(default(given, 1e-12)))), scale), shift)
      lengths = ReduceSum<keepdims=0>(Cast<to=int32>(Equal(mask?, 1)) | Mul(ids, 0), [1])
      total = sum
    tests:
      - given: |
          <ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[5,4] w, float[6,4] p, float[4] s) => (float[1,3,4] y, int32[1] n) <int32[1,3] i = {4,0,2}, int32[1,3] m = {1,1,0}> {
            y, n = com.microsoft.EmbedLayerNormalization<epsilon=0.5>(i, , w, p, , s, s, m)
          }
        expect: |
          n = [2]
          y = LayerNormalization<epsilon=0.5>(Add(Gather(w, [4, 0, 2]), Gather(p, [0, 1, 2])), s, s)

  - id: write-out-multi-head-attention
    doc: Each head weights its values by the Softmax of its scaled and masked scores.
    match: |
      y, new_k?, new_v? = com.microsoft.MultiHeadAttention<num_heads=@n, scale=@scale, mask_filter_value=@low,
        unidirectional=@causal>(
        q, k, v, bias?, mask?, more?, past_k?, past_v?)
    shapes: {q: [_, ~S, D], k: [_, L, D], v: [_, _, E]}
    where: |
      const([D, E]) and min(D, E) >= n and is_padding(mask, q) and (not is_causal(causal) or by_name(L) == by_name(S))
    replace: |
      qh = split_heads(Add?(q, Slice(bias?, [0], @([D]))), @([0, 0, n, D // n]))
      kh = split_heads(Add?(k, Slice(bias?, @([D]), @([2 * D]))), @([0, 0, n, D // n]))
      vh = split_heads(Add?(v, Slice(bias?, @([2 * D]), @([2 * D + E]))), @([0, 0, n, E // n]))
      keys = Concat<axis=2>(past_k?, kh) | kh
      entries = Concat<axis=2>(past_v?, vh) | vh
      scores = Add?(Mul(MatMul(wide(qh), Transpose<perm=[0,1,3,2]>(wide(keys))), @(gain(scale, D // n))),
        Cast?<to=@(widened(q))>(more?))
      padded = Add?(scores, Where(unpadded(@(mask if known(rank(mask) == 2) else absent))
        | within(mask?, scores), 0, Cast<to=@(dtype(scores))>(@(default(low, -10000.0)))))
      visible = Where(ahead(@(scores if is_causal(causal) else absent)), @(-infinity), padded) | padded
      y = Reshape(Transpose<perm=[0,2,1,3]>(MatMul(Cast<to=@(dtype(v))>(Softmax<axis=3>(visible)), entries)),
        @([0, 0, E]))
      new_k = keys
      new_v = entries
    tests:
      - given: |
          <ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[2,3,4] q, float[2,3,4] k, float[2,3,4] v) => (float[2,3,4] y) {
            y = com.microsoft.MultiHeadAttention<num_heads=2>(q, k, v)
          }
        expect: |
          t1 = Transpose<perm=[0,1,3,2]>(Transpose<perm=[0,2,1,3]>(Reshape(k, [0, 0, 2, 2])))
          t2 = Mul(MatMul(Transpose<perm=[0,2,1,3]>(Reshape(q, [0, 0, 2, 2])), t1), ~0.70710677)
          t3 = MatMul(Cast<to=1>(Softmax<axis=3>(t2)), Transpose<perm=[0,2,1,3]>(Reshape(v, [0, 0, 2, 2])))
          y = Reshape(Transpose<perm=[0,2,1,3]>(t3), [0, 0, 4])

  - id: write-out-packed-attention
    doc: It is self-attention whose three projections are one product.
    match: |
      y = com.microsoft.Attention<num_heads=@n, scale=@scale, mask_filter_value=@low, unidirectional=@causal,
        qkv_hidden_sizes=@sizes>(
        x, w, bias?, mask?, "", more?)
    where: |
      let widths = default(sizes, [shape(w)[1] // 3] * 3)
      const(widths) and min(widths) > 0 and is_padding(mask, x)
    replace: |
      q, k, v = Split<axis=2>(Add?(MatMul(wide(x), wide(w)), Cast?<to=@(widened(x))>(bias?)), @widths)
      keys = Transpose<perm=[0,2,3,1]>(Reshape(k, @([0, 0, n, widths[1] // n])))
      scores = Add?(Mul(MatMul(split_heads(q, @([0, 0, n, widths[0] // n])), keys), @(gain(scale, widths[0] // n))),
        Cast?<to=@(widened(x))>(more?))
      padded = Add?(scores, Where(unpadded(@(mask if known(rank(mask) == 2) else absent))
        | within(mask?, scores), 0, Cast<to=@(dtype(scores))>(@(default(low, -10000.0)))))
      visible = Where(ahead(@(scores if is_causal(causal) else absent)), @(-infinity), padded) | padded
      mixed = MatMul(Softmax<axis=3>(visible), split_heads(v, @([0, 0, n, widths[2] // n])))
      y = Cast<to=@(dtype(x))>(Reshape(Transpose<perm=[0,2,1,3]>(mixed), @([0, 0, widths[2]])))
    tests:
      - given: |
          <ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[2,3,4] x, float[4,12] w, float[12] b) => (float[2,3,4] y) {
            y = com.microsoft.Attention<num_heads=2>(x, w, b)
          }
        expect: |
          t1, t2, t3 = Split<axis=2>(Add(MatMul(x, w), b), [4, 4, 4])
          t4 = Transpose<perm=[0,2,1,3]>(Reshape(t1, [0, 0, 2, 2]))
          t5 = Mul(MatMul(t4, Transpose<perm=[0,2,3,1]>(Reshape(t2, [0, 0, 2, 2]))), ~0.70710677)
          t6 = MatMul(Softmax<axis=3>(t5), Transpose<perm=[0,2,1,3]>(Reshape(t3, [0, 0, 2, 2])))
          y = Cast<to=1>(Reshape(Transpose<perm=[0,2,1,3]>(t6), [0, 0, 4]))

  - id: write-out-rotary-embedding
    doc: Each entry is multiplied by a cosine, and its partner by a sine. An entry that does not turn has 1 and 0.
    match: |
      y = com.microsoft.RotaryEmbedding<interleaved=@pairs, num_heads=@n, rotary_embedding_dim=@turned, scale=_,
        is_packed_batching=@packed>(x, at, cos, sin)
    shapes: {x: [_, _..., D], at: [_, _], cos: [_, half]}
    where: |
      let head = D if rank(x) == 4 else D // n if is_on(n) else 2 * half
      let plan = [rotation(i % head, half, is_on(pairs)) for i in range(D)]
      not is_on(packed) and (turned if is_on(turned) else head) == 2 * half
    replace: |
      c = Gather<axis=2>(Pad(Gather(cos, at), [0, 0, 0, 0, 0, 1], 1), @([each[0] for each in plan]))
      s = Mul(Gather<axis=2>(Gather(sin, at), @([each[0] % half for each in plan])), @([each[2] for each in plan]))
      partners = Gather<axis=-1>(x, @([i + each[1] for i, each in enumerate(plan)]))
      y = Add(Mul(x, Unsqueeze?(c, @([1] if rank(x) == 4 else absent))),
        Mul(partners, Unsqueeze?(s, @([1] if rank(x) == 4 else absent))))
    tests:
      - given: |
          <ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,2,8] x, float[5,2] c, float[5,2] s) => (float[1,2,8] y) <int64[1,2] p = {3,1}> {
            y = com.microsoft.RotaryEmbedding(x, p, c, s)
          }
        expect: |
          t1 = Gather<axis=2>(Pad(Gather(c, [3, 1]), [0, 0, 0, 0, 0, 1], 1.0), [0, 1, 0, 1, 0, 1, 0, 1])
          t2 = Gather<axis=2>(Gather(s, [3, 1]), [0, 1, 0, 1, 0, 1, 0, 1])
          t3 = Gather<axis=-1>(x, [2, 3, 0, 1, 6, 7, 4, 5])
          y = Add(Mul(x, t1), Mul(t3, Mul(t2, [-1.0, -1.0, 1.0, 1.0, -1.0, -1.0, 1.0, 1.0])))

  - id: write-out-matmul-n-bits
    doc: The weights are the codes in each byte less the zero point, times the scale of their block.
    match: |
      y = com.microsoft.MatMulNBits<K=@K, N=@N, bits=@given, block_size=@block, accuracy_level=_>(a, b, scales, zeros?,
        "", bias?)
    types: {zeros: [uint8]}
    where: |
      let bits = default(given, 4)
      let shifts = [2 ** k for k in range(0, 8, bits)]
      bits in [2, 4, 8] and size(b) * 8 == size(scales) * block * bits
      size(scales) == N * ((K + block - 1) // block)
    replace: |
      middle = Slice(Reshape(unpacked(zeros?, @shifts, @(2 ** bits)), @([N, -1, 1])), [0],
        @([(K + block - 1) // block]), [1]) | Cast<to=int32>(@(2 ** (bits - 1)))
      codes = Cast<to=@(dtype(a))>(Sub(Reshape(unpacked(b, @shifts, @(2 ** bits)), @([N, -1, block])), middle))
      rows = Slice(Reshape(Mul(codes, Reshape(scales, @([N, -1, 1]))), @([N, -1])), [0], @([K]), [1])
      y = Add?(MatMul(a, Transpose(rows)), bias)
    tests:
      - given: |
          <ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[3,16] a, uint8[2,1,8] b, float[2] s) => (float[3,2] y) {
            y = com.microsoft.MatMulNBits<K=16, N=2, bits=4, block_size=16>(a, b, s)
          }
        expect: |
          t1 = Cast<to=1>(Sub(Reshape(Mod(Div(Unsqueeze(Cast<to=6>(b), [-1]), [1, 16]), 16), [2, -1, 16]), 8))
          t2 = Transpose(Slice(Reshape(Mul(t1, Reshape(s, [2, -1, 1])), [2, -1]), [0], [16], [1]))
          y = MatMul(a, t2)

  - id: write-out-matmul-integer-to-float
    doc: It is a product of codes, times both scales.
    match: y = com.microsoft.MatMulIntegerToFloat(a, b, a_scale, b_scale, a_zero?, b_zero?, bias?)
    types: {a_scale: [float]}
    where: is_per_column(b_scale, b) and is_per_column(bias, b) and shape(a_scale) in [[], [1]]
    replace: |
      y = Add?(Mul(Cast<to=@(dtype(a_scale))>(MatMulInteger(a, b, a_zero?, b_zero?)), Mul(a_scale, b_scale)), bias)
    tests:
      - given: |
          <ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (uint8[3,4] a, uint8[4,2] b, float s, float[2] t) => (float[3,2] y) {
            y = com.microsoft.MatMulIntegerToFloat(a, b, s, t)
          }
        expect: y = Mul(Cast<to=1>(MatMulInteger(a, b)), Mul(s, t))

  - id: write-out-dynamic-quantize-matmul
    doc: The same, with the codes of one side found as it runs.
    match: y = com.microsoft.DynamicQuantizeMatMul(x, b, b_scale, b_zero?, bias?)
    where: is_per_column(b_scale, b) and is_per_column(bias, b)
    replace: |
      a, a_scale, a_zero = DynamicQuantizeLinear(x)
      y = Add?(Mul(Cast<to=float>(MatMulInteger(a, b, a_zero, b_zero?)), Mul(a_scale, b_scale)), bias)
    tests:
      - given: |
          <ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[3,4] x, uint8[4,2] b, float[2] t) => (float[3,2] y) {
            y = com.microsoft.DynamicQuantizeMatMul(x, b, t)
          }
        expect: |
          t1, t2, t3 = DynamicQuantizeLinear(x)
          y = Mul(Cast<to=1>(MatMulInteger(t1, b, t3)), Mul(t2, t))
