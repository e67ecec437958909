# --quantize int4: weights in 4 bits, with a scale for each block of a row. It pays where reading the
# weights takes the time, as in a decoding step. For another scheme, copy this pack and give its
# target and its rules other names.
version: 1
import: [prelude]
targets:
  quantize-int4:
    doc: Weights in 4 bits.
parameters:
  int4_block: 32       # 16, 32, 64, 128 or 256.
  int4_smallest: 4096  # Weights with fewer elements stay as they are.
defaults: {target: quantize-int4, numerics: lossy, kind: other, optimizes: [compute, memory], opset: {min: 11}}

define:
  has_kernel: int4_block in [16, 32, 64, 128, 256]
  is_weight(w): has_kernel and rank(w) == 2 and size(w) >= int4_smallest and finite(w)
  in_blocks: "[0, -1, int4_block]"
  bytes_in_blocks: "[0, -1, int4_block // 2]"
  # A 16 x 8 matrix that puts two codes in a byte, the first in its low half.
  pairing: "[[1, 16][i % 2] if i // 2 == j else 0 for i in range(16) for j in range(8)]"

patterns:
  # Codes go from -8 to 7, so the weight that is furthest from 0 gets -8, whatever its sign.
  step(parts): |
    high = Max(ReduceMax(parts, [2]), 1e-30)
    low = ReduceMin(parts, [2])
    Div(Where(Less(Neg(low), high), high, low), -8)
  packed(parts, scale): |
    codes = Reshape(Floor(Min(Add(Div(parts, scale), 8.5), 15)), [0, -1, 16])
    Reshape(Cast<to=uint8>(MatMul(codes, Reshape(Cast<to=float>(@pairing), [16, 8]))), @bytes_in_blocks)

ops:
  - domain: com.microsoft
    target: quantize-int4
    stored: false
    types: {a: [float]}
    definition: |
      MatMulNBits <K, N, bits, block_size, accuracy_level> (a, b, scales) => (y) {
        last = Constant<value_ints=[-1]>()  matrix = Constant<value_ints=[0, -1]>()
        in_blocks = Constant<value_ints=[0, 0, -1]>()  shifts = Constant<value_floats=[1.0, 16.0]>()
        sixteen = Constant<value_float=16.0>()  middle = Constant<value_float=8.0>()
        wide = Cast<to=1>(b)  bytes = Unsqueeze(wide, last)  shifted = Div(bytes, shifts)
        whole = Floor(shifted)  pairs = Mod<fmod=1>(whole, sixteen)  codes = Reshape(pairs, in_blocks)
        centred = Sub(codes, middle)  steps = Unsqueeze(scales, last)  blocks = Mul(centred, steps)
        rows = Reshape(blocks, matrix)  columns = Transpose(rows)
        y = MatMul(a, columns)
      }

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
    doc: The kernel quantises each block of the activations to 8 bits, and multiplies integers.
    priority: -1000
    match: |
      turned = Transpose<perm=[1,0]>(@rows)
      y = MatMul(x, turned | @w) | Gemm<transB=1>(x, @rows, c?) | Gemm(x, @w, c?)
    types: {x: [float]}
    shared: [turned]
    where: |
      is_weight(w) if present(w) else is_weight(rows)
      let k = shape(w)[0] if present(w) else shape(rows)[1]
      let n = shape(w)[1] if present(w) else shape(rows)[0]
      k % int4_block == 0
    replace: |
      parts = Reshape(rows | Transpose(w?), @in_blocks)
      scale = step(parts)
      product = com.microsoft.MatMulNBits<K=@k, N=@n, bits=4, block_size=@int4_block, accuracy_level=4>(
        x, packed(parts, scale), Reshape(scale, [0, -1]))
      y = Add(product, c) | product
    tests:
      - set: {int4_smallest: 4}
        given: |
          g (float[n,32] x) => (float[n,1] y) <float[1,32] t = {
            -11, -4, 3, 10, -6, 1, 8, -8, -1, 6, -10, -3, 4, 11, -5,
            2, 9, -7, 0, 7, -9, -2, 5, -11, -4, 3, 10, -6, 1, 8, -8, -1}> {
            y = Gemm<transB=1>(x, t)
          }
        expect: y = com.microsoft.MatMulNBits<K=32, N=1, bits=4, ..._>(x, @_codes, [1.375])
      - set: {int4_smallest: 4}
        given: |
          g (float[n,2] x) => (float[n,2] y) <float[2,2] w = {1, 2, 3, 4}> { y = MatMul(x, w) }
        blocked_by: k % int4_block

  - id: quantize-table-to-int4
    doc: A table is stored as the weights of an output layer are, so what both share is stored once.
    priority: -1000
    once: true  # The scales are a table too.
    match: y = Gather(@table, ids)
    types: {table: [float]}
    where: |
      is_weight(table) and is_embedding(table, y) and shape(table)[1] % int4_block == 0
      let per_block = [0] * (rank(ids) + 1) + [int4_block]
      let target = [0] * rank(ids) + [shape(table)[1]]
    replace: |
      parts = Reshape(table, @in_blocks)
      scale = step(parts)
      bytes = Unsqueeze(Cast<to=float>(Gather(packed(parts, scale), ids)), [-1])
      codes = Reshape(Mod<fmod=1>(Floor(Div(bytes, [1, 16])), 16), @per_block)
      y = Reshape(Mul(Sub(codes, 8), Unsqueeze(Gather(Reshape(scale, [0, -1]), ids), [-1])), @target)
    tests:
      - set: {int4_smallest: 4}
        given: |
          g (int64[n] ids) => (float[n,32] y) <float[1,32] t = {
            -11, -4, 3, 10, -6, 1, 8, -8, -1, 6, -10, -3, 4, 11, -5,
            2, 9, -7, 0, 7, -9, -2, 5, -11, -4, 3, 10, -6, 1, 8, -8, -1}> {
            y = Gather(t, ids)
          }
        expect: |
          bytes = Unsqueeze(Cast<to=float>(Gather(@_packed, ids)), [-1])
          codes = Reshape(Mod<fmod=1>(Floor(Div(bytes, [1, 16])), 16), [0, 0, 32])
          y = Reshape(Mul(Sub(codes, 8), Unsqueeze(Gather([1.375], ids), [-1])), [0, 32])
