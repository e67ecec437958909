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
  # An odd number of rows is not cut into pairs, and gets 7 bits.
  pairs_of(depth, columns): "[-1, 2 - depth % 2, columns]"
  top_code(depth): 127 if depth % 2 == 0 else 64
  # Whether an output layer reads this table too.
  is_tied(table): known(any(producer(r) in [Transpose, Gemm] for r in readers(table)))

patterns:
  largest(w, @axes): Max(ReduceMax(w, @axes), Neg(ReduceMin(w, @axes)), 1e-30)
  # Without VNNI the runtime adds the products of each pair of rows in 16 bits. They cannot saturate
  # while the sum of the two codes is within 128.
  column_step(w, @pairs, @top): |
    Div(Max(largest(w, [0]), largest(ReduceSum<keepdims=0>(Reshape(w, @pairs), [1]), [0])), @top)
  codes(w, scale): Cast<to=int8>(Round(Div(w, scale)))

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
      let pairs = pairs_of(sizes[0], sizes[1])
      let top = top_code(sizes[0])
    replace: |
      matrix = w | Transpose(table?)
      scale = column_step(matrix, @pairs, @top)
      bytes, x_scale, x_zero = DynamicQuantizeLinear(x)
      sums = MatMulInteger(bytes, codes(matrix, scale), x_zero, 0)
      y = Mul(Cast<to=float>(sums), Mul(x_scale, Reshape(scale, [-1])))
    tests:
      - set: {int8_smallest: 4}
        given: |
          g (float[n,2] x) => (float[n,2] y) <float[2,2] w = {127, 0, -1, 254}> { y = MatMul(x, w) }
        expect: |
          bytes, scale, zero = DynamicQuantizeLinear(x)
          y = Mul(Cast<to=float>(MatMulInteger(bytes, [127, 0, -1, 127], zero, 0)), Mul(scale, [1, 2]))
      - set: {int8_smallest: 4}
        given: |
          g (float[n,2] x) => (float[n,2] y) <float[2,2] w = {100, -200, 27, -54}> { y = MatMul(x, w) }
        expect: |
          bytes, scale, zero = DynamicQuantizeLinear(x)
          y = Mul(Cast<to=float>(MatMulInteger(bytes, [100, -100, 27, -27], zero, 0)), Mul(scale, [1, 2]))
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
      let sizes = [shape(w)[axis] for axis in perm]
      fits_kernel(sizes[0], sizes[1], y)
      let pairs = pairs_of(sizes[0], sizes[1])
      let top = top_code(sizes[0])
    replace: |
      matrix = Transpose<perm=@perm>(w)
      scale = column_step(matrix, @pairs, @top)
      bytes, x_scale, x_zero = DynamicQuantizeLinear(x)
      sums = MatMulInteger(bytes, codes(matrix, scale), x_zero, 0)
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
          sums = MatMulInteger(bytes, [127, 0, -1, 127], zero, 0)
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
      let pairs = pairs_of(shape(table)[1], shape(table)[0])
      let top = top_code(shape(table)[1])
    replace: |
      matrix = Transpose(table)
      scale = column_step(matrix, @pairs, @top)
      rows = Transpose<perm=@perm>(Gather<axis=1>(codes(matrix, scale), ids))
      y = Mul(Cast<to=float>(rows), Gather(Reshape(scale, [-1, 1]), ids))
    tests:
      - set: {int8_smallest: 4}
        given: |
          g (int64[n] ids) => (float[n,2] y) <float[2,2] t = {127, -1, 0, 254}> {
            e = Gather(t, ids)  y = Gemm<transB=1>(e, t)
          }
        expect: |
          rows = Transpose<perm=[1,0]>(Gather<axis=1>([127, 0, -1, 127], ids))
          y = Gemm<transB=1>(Mul(Cast<to=float>(rows), Gather([1, 2], ids)), @_t)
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
      scale = Div(largest(parts, [2]), 127)
      steps = Unsqueeze(Gather(Reshape(scale, [0, -1]), ids), [-1])
      y = Reshape(Mul(Cast<to=float>(Gather(codes(parts, scale), ids)), steps), @target)
    tests:
      - set: {int8_smallest: 4}
        given: |
          g (int64[n] ids) => (float[n,2] y) <float[2,2] t = {127, -1, 0, 254}> { y = Gather(t, ids) }
        expect: |
          rows = Cast<to=float>(Gather([127, -1, 0, 127], ids))
          y = Reshape(Mul(rows, Unsqueeze(Gather([1, 2], ids), [-1])), [0, 2])
      - set: {int8_smallest: 4}
        given: |
          g (int64[n] ids) => (float[n,2] y) <float[2,2] t = {0.5, -10000, 0, 1}> { y = Gather(t, ids) }
        blocked_by: is_embedding
      - set: {int8_smallest: 4}
        given: |
          g (int64[n] ids) => (int64[n,2] y) <float[2,2] t = {1, 2, 3, 900}> { e = Gather(t, ids)  y = Cast<to=7>(e) }
        blocked_by: is_embedding
