# --quantize int8: weights in 8 bits with a scale for each channel, and activations quantised as the
# model runs. For another scheme, copy this pack and give its target and its rules other names.
version: 1
targets:
  quantize-int8:
    doc: Weights in 8 bits.
parameters:
  int8_smallest: 4096  # Weights with fewer elements stay as they are.
defaults: {target: quantize-int8, numerics: lossy, kind: other, optimizes: [compute, memory], opset: {min: 11}}

define:
  is_weight(w): rank(w) == 2 and size(w) >= int8_smallest and finite(w)
  # An output layer, whose weights are often those of the embedding.
  is_head(columns, rows): columns >= 8 * rows and rows % 32 == 0

patterns:
  # The step between two codes, so that the largest weight along the axes gets code 127.
  step(w, @axes): Div(Max(ReduceMax(w, @axes), Neg(ReduceMin(w, @axes)), 1e-30), 127)
  # Unsigned: without VNNI the runtime's products with signed weights saturate, and these do not.
  codes(w, scale): Cast<to=uint8>(Add(Div(w, scale), 128.5))
  blocks(rows): Reshape(rows, [0, -1, 32])

ops:
  - domain: com.microsoft
    target: quantize-int8
    stored: false
    types: {a: [float]}
    definition: |
      MatMulNBits <K, N, bits, block_size, accuracy_level> (a, b, scales) => (y) {
        last = Constant<value_ints=[-1]>()  matrix = Constant<value_ints=[0, -1]>()
        middle = Constant<value_float=128.0>()
        wide = Cast<to=1>(b)  centred = Sub(wide, middle)
        steps = Unsqueeze(scales, last)  blocks = Mul(centred, steps)
        rows = Reshape(blocks, matrix)  columns = Transpose(rows)
        y = MatMul(a, columns)
      }

rules:
  - id: quantize-matmul-to-int8
    doc: ONNX Runtime runs these nodes, and a bias after them, as one integer kernel.
    priority: -1000
    match: y = MatMul(x, @w)
    types: {x: [float]}
    where: is_weight(w)
    replace: |
      scale = step(w, [0])
      bytes, x_scale, x_zero = DynamicQuantizeLinear(x)
      sums = MatMulInteger(bytes, codes(w, scale), x_zero, 128)
      y = Mul(Cast<to=float>(sums), Mul(x_scale, Reshape(scale, [-1])))
    tests:
      - set: {int8_smallest: 4}
        given: |
          g (float[n,2] x) => (float[n,2] y) <float[2,2] w = {127, 0, -1, 254}> { y = MatMul(x, w) }
        expect: |
          bytes, scale, zero = DynamicQuantizeLinear(x)
          y = Mul(Cast<to=float>(MatMulInteger(bytes, [255, 128, 127, 255], zero, 128)), Mul(scale, [1, 2]))
      - given: |
          g (float[n,2] x) => (float[n,2] y) <float[2,2] w = {1, 2, 3, 4}> { y = MatMul(x, w) }
        blocked_by: is_weight

  - id: quantize-gemm-to-int8
    doc: With its factors in the weights and the bias, a Gemm is a MatMul and an Add.
    priority: -1000
    match: y = Gemm<alpha=@alpha, beta=@beta, transB=@flipped>(x, @w, c?)
    types: {x: [float]}
    where: |
      is_weight(w)
      let perm = [1, 0] if flipped != 0 else [0, 1]
    replace: |
      matrix = Transpose<perm=@perm>(w)
      scale = step(matrix, [0])
      bytes, x_scale, x_zero = DynamicQuantizeLinear(x)
      sums = MatMulInteger(bytes, codes(matrix, scale), x_zero, 128)
      product = Mul(Cast<to=float>(sums), Mul(x_scale, Mul(Reshape(scale, [-1]), @alpha)))
      y = Add(product, Mul(c, @beta)) | product
    tests:
      - set: {int8_smallest: 4}
        given: |
          g (float[n,2] x) => (float[n,2] y) <float[2,2] w = {127, -1, 0, 254}, float[2] c = {3, 4}> {
            y = Gemm<transB=1, alpha=2.0>(x, w, c)
          }
        expect: |
          bytes, scale, zero = DynamicQuantizeLinear(x)
          sums = MatMulInteger(bytes, [255, 128, 127, 255], zero, 128)
          y = Add(Mul(Cast<to=float>(sums), Mul(scale, [2, 4])), [3, 4])

  - id: quantize-head-to-int8
    doc: An output layer is stored row by row as a table is, so weights that both share are stored once.
    priority: -999
    match: |
      turned = Transpose<perm=[1,0]>(@table)
      y = MatMul(x, turned | @w) | Gemm<transB=1>(x, @table)
    types: {x: [float]}
    shared: [turned]
    where: |
      let dims = shape(w) if present(w) else reversed(shape(table))
      is_weight(w) if present(w) else is_weight(table)
      is_head(dims[1], dims[0]) or (present(turned) and dims[0] % 32 == 0)
      let k = dims[0]
      let n = dims[1]
    replace: |
      parts = blocks(table | Transpose(w?))
      scale = step(parts, [2])
      y = com.microsoft.MatMulNBits<K=@k, N=@n, bits=8, block_size=32, accuracy_level=4>(
        x, codes(parts, scale), Reshape(scale, [0, -1]))
    tests:
      - set: {int8_smallest: 4}
        given: |
          g (float[n,32] x) => (float[n,1] y) <float[1,32] t = {
            -11, -4, 3, 10, -6, 1, 8, -8, -1, 6, -10, -3, 4, 11, -5,
            2, 9, -7, 0, 7, -9, -2, 5, -11, -4, 3, 10, -6, 1, 8, -8, -1}> {
            w = Transpose(t)  y = MatMul(x, w)
          }
        expect: y = com.microsoft.MatMulNBits<K=32, N=1, bits=8, ..._>(x, @_codes, @_scales)

  - id: quantize-table-to-int8
    doc: Only the rows that are looked up are widened again.
    priority: -1000
    once: true  # The scales are a table too.
    match: y = Gather(@table, ids)
    types: {table: [float]}
    where: |
      is_weight(table)
      let width = 32 if shape(table)[1] % 32 == 0 else shape(table)[1]
      let cut = [0, -1, width]
      let target = [0] * rank(ids) + [shape(table)[1]]
    replace: |
      parts = Reshape(table, @cut)
      scale = step(parts, [2])
      steps = Unsqueeze(Gather(Reshape(scale, [0, -1]), ids), [-1])
      y = Reshape(Mul(Sub(Cast<to=float>(Gather(codes(parts, scale), ids)), 128), steps), @target)
    tests:
      - set: {int8_smallest: 4}
        given: |
          g (int64[n] ids) => (float[n,2] y) <float[2,2] t = {127, -1, 0, 254}> { y = Gather(t, ids) }
        expect: |
          rows = Sub(Cast<to=float>(Gather([255, 127, 128, 255], ids)), 128)
          y = Reshape(Mul(rows, Unsqueeze(Gather([1, 2], ids), [-1])), [0, 2])
