# --quantize int8: weights in 8 bits with a scale for each channel, and activations quantised as the
# model runs. For another scheme, copy this pack and give its target and its rules other names.
version: 1
import: [prelude]
targets:
  quantize-int8:
    doc: Weights in 8 bits.
parameters:
  int8_smallest: 4096  # Weights with fewer elements stay as they are.
defaults: {target: quantize-int8, numerics: lossy, kind: other, optimizes: [compute, memory], opset: {min: 11}}

define:
  is_weight(w): rank(w) == 2 and size(w) >= int8_smallest and magnitude(w) < 1e38
  # Longer sums overflow int32. The runtime takes a constant that is added to the product y for its
  # bias, even one that broadcasts it to more columns or axes.
  fits_kernel(depth, columns, y): |
    depth <= 65536 and columns > 1 and not known(any(
      producer(r) == Add and any(const(c) and rank(c) > 1 and not known(rank(c) <= rank(y)) for c in inputs(r))
      for r in readers(y)))
  # Whether an output layer reads this table too.
  is_tied(table): known(any(producer(r) in [Transpose, Gemm] for r in readers(table)))

patterns:
  # The step between two codes, so that the largest weight along the axes gets code 127.
  step(w, @axes): Div(Max(ReduceMax(w, @axes), Neg(ReduceMin(w, @axes)), 1e-30), 127)
  # Unsigned: without VNNI the runtime's products with signed weights saturate, and these do not.
  codes(w, scale): Cast<to=uint8>(Add(Div(w, scale), 128.5))

rules:
  - id: quantize-matmul-to-int8
    doc: ONNX Runtime runs these nodes, and a bias after them, as one integer kernel.
    priority: -1000
    match: |
      turned = Transpose<perm=[1,0]>(@table)
      y = MatMul(x, turned | @w)
    types: {x: [float]}
    shared: [turned]
    where: |
      is_weight(w) if present(w) else is_weight(table)
      let sizes = shape(w) if present(w) else reversed(shape(table))
      fits_kernel(sizes[0], sizes[1], y)
    replace: |
      matrix = w | Transpose(table?)
      scale = step(matrix, [0])
      bytes, x_scale, x_zero = DynamicQuantizeLinear(x)
      sums = MatMulInteger(bytes, codes(matrix, scale), x_zero, 128)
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
      - set: {int8_smallest: 4}
        given: |
          g (float[n,2] x) => (float[1,n,2] y) <float[2,2] w = {1, 2, 3, 4}, float[1,1,2] c = {5, 6}> {
            t = MatMul(x, w)  y = Add(t, c)
          }
        blocked_by: fits_kernel

  - id: quantize-gemm-to-int8
    doc: With its factors in the weights and the bias, a Gemm is a MatMul and an Add.
    priority: -1000
    match: y = Gemm<alpha=@alpha, beta=@beta, transB=@flipped>(x, @w, c?)
    types: {x: [float]}
    where: |
      is_weight(w) and (beta != 0 or not present(c))
      let perm = [1, 0] if flipped != 0 else [0, 1]
      fits_kernel(shape(w)[perm[0]], shape(w)[perm[1]], y)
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
      - set: {int8_smallest: 4}
        given: |
          g (float[n,2] x, float[2] c) => (float[n,2] y) <float[2,2] w = {1, 2, 3, 4}> { y = Gemm<beta=0.0>(x, w, c) }
        blocked_by: beta != 0

  - id: quantize-tied-table-to-int8
    doc: The table is stored as its output layer is, column by column, so the two share one copy.
    priority: -999
    once: true  # The scales are a table too.
    match: y = Gather(@table, ids)
    types: {table: [float]}
    where: |
      is_weight(table) and is_tied(table) and is_embedding(table, y)
      let perm = range(1, rank(ids) + 1) + [0]
    replace: |
      matrix = Transpose(table)
      scale = step(matrix, [0])
      rows = Transpose<perm=@perm>(Gather<axis=1>(codes(matrix, scale), ids))
      y = Mul(Sub(Cast<to=float>(rows), 128), Gather(Reshape(scale, [-1, 1]), ids))
    tests:
      - set: {int8_smallest: 4}
        given: |
          g (int64[n] ids) => (float[n,2] y) <float[2,2] t = {127, -1, 0, 254}> {
            e = Gather(t, ids)  y = Gemm<transB=1>(e, t)
          }
        expect: |
          rows = Transpose<perm=[1,0]>(Gather<axis=1>([255, 128, 127, 255], ids))
          y = Gemm<transB=1>(Mul(Sub(Cast<to=float>(rows), 128), Gather([1, 2], ids)), @_t)
      - set: {int8_smallest: 4}
        given: |
          g (int64[n] ids) => (float[n,2] y) <float[2,2] t = {127, -1, 0, 254}> { y = Gather(t, ids) }
        blocked_by: is_tied

  - id: quantize-table-to-int8
    doc: Only the rows that are looked up are widened again.
    priority: -1000
    once: true  # The scales are a table too.
    match: y = Gather(@table, ids)
    types: {table: [float]}
    where: |
      is_weight(table) and is_embedding(table, y)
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
      - set: {int8_smallest: 4}
        given: |
          g (int64[n] ids) => (float[n,2] y) <float[2,2] t = {0.5, -10000, 0, 1}> { y = Gather(t, ids) }
        blocked_by: is_embedding
      - set: {int8_smallest: 4}
        given: |
          g (int64[n] ids) => (int64[n,2] y) <float[2,2] t = {1, 2, 3, 900}> { e = Gather(t, ids)  y = Cast<to=7>(e) }
        blocked_by: is_embedding
