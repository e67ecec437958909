# ONNX Runtime's fused attention, norms and activations against their parts.
version: 1
import: [prelude, ../targets/onnxruntime.yaml, ../targets/onnxruntime-cuda.yaml]
defaults: {optimizes: [compute], numerics: close, opset: {min: 11}}

patterns:
  normalized(x, @axes, @epsilon): |
    d = Sub(x, ReduceMean(x, @axes))
    y = Div(d, Sqrt(Add(ReduceMean(Pow(d, 2), @axes), @epsilon)))
  cut_heads(x, @heads, @size): Reshape(x, @([0, 0, heads, size]))

rules:
  - id: keep-residual-out-of-layer-norm
    doc: Sum adds as Add does, but the runtime makes no SkipLayerNormalization of it, which can be slow.
    choice: true
    match: y = LayerNormalization<...attrs>(Add(x, skip), more...)
    types: {x: [float]}
    when: rank(x) == 3 and rank(skip) == 3
    replace: y = LayerNormalization<...attrs>(Sum(x, skip), more...)
    tests:
      - given: |
          g (float[N,2,4] x, float[N,2,4] s, float[4] w) => (float[N,2,4] y)
          { t = Add(x, s)  y = LayerNormalization(t, w) }
        expect: y = LayerNormalization(Sum(x, s), w)
      - given: |
          g (float[N,2,4] x, float[4] w) => (float[N,2,4] y) { t = Add(x, w)  y = LayerNormalization(t, w) }
        blocked_by: rank(skip)

  - id: keep-residual-out-of-written-norm
    doc: The same before opset 17, where the runtime first makes a LayerNormalization of these nodes.
    choice: true
    match: |
      total = Add(x, skip)
      y = normalized(total, @axes, @epsilon)
    types: {x: [float]}
    when: rank(x) == 3 and rank(skip) == 3
    replace: |
      sum = Sum(x, skip)
      y = normalized(sum, @axes, @epsilon)
    tests:
      - given: |
          <ir_version: 8, opset_import: ["" : 14]>
          g (float[N,2,4] x, float[N,2,4] s) => (float[N,2,4] y) <float two = {2}, float e = {0.5}> {
            t = Add(x, s)  m = ReduceMean<axes=[-1]>(t)  d = Sub(t, m)  p = Pow(d, two)
            v = ReduceMean<axes=[-1]>(p)  a = Add(v, e)  r = Sqrt(a)  y = Div(d, r)
          }
        expect: |
          sum = Sum(x, s)
          y = normalized(sum, [-1], 0.5)
      - given: |
          <ir_version: 8, opset_import: ["" : 14]>
          g (float[2,4] x, float[2,4] s) => (float[2,4] y) <float two = {2}, float e = {0.5}> {
            t = Add(x, s)  m = ReduceMean<axes=[-1]>(t)  d = Sub(t, m)  p = Pow(d, two)
            v = ReduceMean<axes=[-1]>(p)  a = Add(v, e)  r = Sqrt(a)  y = Div(d, r)
          }
        blocked_by: rank(skip)

  - id: choose-bias-gelu
    doc: BiasGelu adds the bias as it goes. The runtime makes it itself only of some spellings.
    kind: fuse
    choice: true
    target: onnxruntime
    match: |
      sum = Add?(x, @bias)
      y = erf_gelu(sum)
    types: {x: [float]}
    where: is_row(bias, x)
    when: producer(y) != Gelu
    replace: y = com.microsoft.BiasGelu(x, @bias) | com.microsoft.Gelu(x)
    tests:
      - given: |
          g (float[N,2] x) => (float[N,2] y)
          <float[2] b = {1, 2}, float r = {1.4142135}, float o = {1}, float h = {0.5}>
          { s = Add(x, b)  d = Div(s, r)  e = Erf(d)  a = Add(e, o)  m = Mul(a, h)  y = Mul(s, m) }
        expect: y = com.microsoft.BiasGelu(x, [1, 2])
      - given: |
          <ir_version: 10, opset_import: ["" : 20]>
          g (float[N,2] x) => (float[N,2] y) { y = Gelu(x) }
        blocked_by: producer(y)

  - id: choose-fast-gelu
    doc: FastGelu is the same for the tanh form.
    kind: fuse
    choice: true
    target: onnxruntime
    match: |
      sum = Add?(x, @bias)
      y = tanh_gelu(sum)
    types: {x: [float]}
    where: rank(x) > 0 and is_row(bias, x)
    replace: y = com.microsoft.FastGelu(x, @bias | "")
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 20]>
          g (float[N,2] x) => (float[N,2] y) <float[2] b = {1, 2}>
          { s = Add(x, b)  y = Gelu<approximate="tanh">(s) }
        expect: y = com.microsoft.FastGelu(x, [1, 2])
      - given: |
          <ir_version: 10, opset_import: ["" : 20]>
          g (float x) => (float y) { y = Gelu<approximate="tanh">(x) }
        blocked_by: rank(x) > 0

  - id: separate-projections-from-attention
    doc: Attention is three products, and a MultiHeadAttention that adds their biases.
    kind: separate
    choice: true
    target: onnxruntime
    match: y = com.microsoft.Attention<num_heads=@heads, scale=@scale>(x, @w, @b, "", "", mask?)
    types: {x: [float]}
    where: let W = size(b) // 3
    replace: |
      y = com.microsoft.MultiHeadAttention<num_heads=@heads, scale=@scale>(
        [MatMul(x, Slice(@w, @([i * W]), @([i * W + W]), [1])) for i in range(3)]..., @b, "", mask)
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[2,3,1] x, float[2,1,3,3] m) => (float[2,3,1] y)
          <float[1,3] w = {1, 2, 3}, float[3] b = {4, 5, 6}>
          { y = com.microsoft.Attention<num_heads=1, scale=0.5>(x, w, b, "", "", m) }
        expect: |
          y = com.microsoft.MultiHeadAttention<num_heads=1, scale=0.5>(
            MatMul(x, 1), MatMul(x, 2), MatMul(x, 3), [4, 5, 6], "", m)

  - id: merge-projections-into-attention
    doc: The same the other way, where the three products are one.
    kind: fuse
    choice: true
    target: onnxruntime
    match: |
      q, k, v = Split<axis=@axis, ..._>(MatMul(x, @w), _)
      y = com.microsoft.MultiHeadAttention<num_heads=@heads, scale=@scale>(q, k, v, @b)
    types: {x: [float]}
    shapes: {x: [_, _, _], w: [_, _], q: [part...], k: [part...], v: [part...]}
    where: is_last(axis, x)
    replace: y = com.microsoft.Attention<num_heads=@heads, scale=@scale>(x, @w, @b)
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[2,3,1] x) => (float[2,3,1] y) <float[1,3] w = {1, 2, 3}, float[3] b = {4, 5, 6}> {
            t = MatMul(x, w)  q, k, v = Split<axis=2, num_outputs=3>(t)
            y = com.microsoft.MultiHeadAttention<num_heads=1, scale=0.5>(q, k, v, b)
          }
        expect: y = com.microsoft.Attention<num_heads=1, scale=0.5>(x, _, [4, 5, 6])

  - id: write-out-attention
    doc: MultiHeadAttention is Softmax(scale * q * k^T + mask) * v for each head.
    kind: separate
    choice: true
    target: onnxruntime
    match: y = com.microsoft.MultiHeadAttention<num_heads=@H, scale=@scale>(q, k, v, @b?, "", mask?)
    types: {q: [float]}
    shapes: {q: [_, _, W], k: [_, _, W], v: [_, _, W]}
    where: |
      const(W) and scale != 0
      let D = W // H
    replace: |
      keys = Transpose<perm=[0,2,3,1]>(cut_heads(Add(k, Slice(@b, @([W]), @([2 * W]))) | k, @H, @D))
      queries = Transpose<perm=[0,2,1,3]>(cut_heads(Add(q, Slice(@b, [0], @([W]))) | q, @H, @D))
      values = Transpose<perm=[0,2,1,3]>(cut_heads(Add(v, Slice(@b, @([2 * W]), @([3 * W]))) | v, @H, @D))
      weights = Softmax<axis=3>(Add?(Mul(MatMul(queries, keys), @scale), mask))
      y = Reshape(Transpose<perm=[0,2,1,3]>(MatMul(weights, values)), @([0, 0, W]))
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,3,4] q, float[1,2,4] k, float[1,2,4] v, float[1,1,3,2] m) => (float[1,3,4] y)
          { y = com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q, k, v, "", "", m) }
        expect: |
          scores = MatMul(Transpose<..._>(Reshape(q, _)), Transpose<..._>(Reshape(k, _)))
          mixed = MatMul(Softmax<axis=3>(Add(Mul(scores, 0.5), m)), Transpose<..._>(Reshape(v, _)))
          y = Reshape(Transpose<perm=[0,2,1,3]>(mixed), [0, 0, 4])
      - given: |
          <ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
          g (float[1,3,2] q, float[1,1,2,2] k) => (float[1,3,2] y)
          { y = com.microsoft.MultiHeadAttention<num_heads=1, scale=0.5>(q, k, k) }
        blocked_by: shapes
