# --quantize int4: weights in 4 bits, with a scale for each block of a row. It pays where reading the
# weights takes the time, as in a decoding step. For another scheme, copy this pack and give its
# target and its rules other names.
version: 1
import: [prelude, quantizing.yaml]
targets:
  quantize-int4:
    doc: Weights in 4 bits, and in 8 where they need them.
    includes: [_blocks, _weights-only]
    budget: 0.3
    allowance: 0.04
parameters:
  int4_block: 32  # 16, 32, 64, 128 or 256.
defaults: {target: quantize-int4, stage: narrow, numerics: lossy, kind: other, optimizes: [compute, memory], opset: {min: 11}}

define:
  has_kernel: int4_block in [16, 32, 64, 128, 256]

rules:
  - id: check-int4-block
    doc: The runtime has kernels for few sizes of block.
    kind: analysis
    match: y = MatMul(_, _) | Gemm<..._>(_, _, _)
    where: not has_kernel
    error: int4_block is {int4_block}, and must be 16, 32, 64, 128 or 256
    tests:
      - set: {int4_block: 24}
        given: g (float[2,2] x) => (float[2,2] y) { y = MatMul(x, x) }
        expect: int4_block is 24
      - given: g (float[2,2] x) => (float[2,2] y) { y = MatMul(x, x) }
        blocked_by: has_kernel

  - id: quantize-matmul-to-int4
    doc: A tied output layer is left to the rule for 8 bits, as no later layer evens out its error.
    match: |
      wide = Cast?<to=_>(@w)
      turned = Transpose?<perm=@p>(wide)
      y = MatMul(x, turned) | Gemm<transB=@flipped>(x, turned, c?)
    types: {x: [float, float16], w: floats}
    shared: [wide, turned]
    where: |
      has_kernel and is_matrix(w)
      let sizes = sizes_by_rows(w, p, flipped)
      sizes[1] % int4_block == 0
    when: not is_tied(w, y)
    choice: true
    cost: 0.2 if extends_cache(x) else 0.7
    replace: |
      codes, scales = weights.Round<bits=4, block=@int4_block>(
        rows_of(@w, @(to_rows(p, flipped))), weights.Products<axis=-1>(x) | "")
      y = Add?(block_product(x, codes, scales, @(sizes[0]), @(sizes[1]), @(4), @int4_block), c)
    tests:
      - set: {int8_smallest: 4, int4_block: 16}
        given: |
          g (float[n,16] x) => (float[n,1] y)
          <float[1,16] w = {-16, -14, -12, -10, -8, -6, -4, -2, 0, 2, 4, 6, 8, 10, 12, 14}> { y = Gemm<transB=1>(x, w) }
        expect: y = com.microsoft.MatMulNBits<K=16, N=1, bits=4, ..._>(x, [16, 50, 84, 118, 152, 186, 220, 254], [2])
      - set: {int8_smallest: 4}
        given: g (float[n,2] x) => (float[n,2] y) <float[2,2] w = {1, 2, 3, 4}> { y = MatMul(x, w) }
        blocked_by: "% int4_block"

  - id: quantize-table-to-int4
    doc: Only the rows that are looked up are widened again.
    once: true  # The scales are a table too.
    match: |
      wide = Cast?<to=_>(@table)
      y = Gather(wide, ids)
    types: {table: floats, y: [float, float16]}
    shared: [wide]
    where: has_kernel and is_matrix(table) and is_embedding(table, y) and shape(table)[1] % int4_block == 0
    when: not is_tied(table, y)
    priority: 10
    choice: true
    replace: |
      codes, scales = weights.Round<bits=4, block=@int4_block>(floats_of(@table))
      bytes = Unsqueeze(Cast<to=@(dtype(y))>(Gather(stored(codes, @(4), @int4_block), ids)), [-1])
      halves = Reshape(Mod<fmod=1>(Floor(Div(bytes, [1, 16])), 16), @([0] * (rank(ids) + 1) + [int4_block]))
      y = scaled_rows(Sub(halves, 8), scales, ids, @(dtype(y)), @(shape(table)[1]))
    tests:
      - set: {int8_smallest: 4, int4_block: 16}
        given: |
          g (int64[n] ids) => (float[n,16] y)
          <float[1,16] t = {-16, -14, -12, -10, -8, -6, -4, -2, 0, 2, 4, 6, 8, 10, 12, 14}> { y = Gather(t, ids) }
        expect: |
          bytes = Unsqueeze(Cast<to=float>(Gather([16, 50, 84, 118, 152, 186, 220, 254], ids)), [-1])
          codes = Reshape(Mod<fmod=1>(Floor(Div(bytes, [1, 16])), 16), [0, 0, 16])
          y = Reshape(Mul(Sub(codes, 8), Unsqueeze(Gather([2], ids), [-1])), [0, 16])
      - set: {int8_smallest: 4, int4_block: 16}
        given: |
          g (int64[n] ids) => (float[n,1] y)
          <float[1,16] t = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}>
          { e = Gather(t, ids)  y = Gemm<transB=1>(e, t) }
        blocked_by: is_tied
