# Weights with a scale for each block of a row, for ONNX Runtime's MatMulNBits. Both widths use the
# rules for 8 bits. A table is stored as an output layer is, so what both share is stored once.
version: 1
import: [prelude, quantizing.yaml]
defaults: {target: _blocks, stage: narrow, numerics: lossy, kind: other, optimizes: [compute, memory], opset: {min: 11}}

rules:
  - id: quantize-matmul-to-int8-blocks
    doc: The kernel quantises each block of the activations too, so an outlier spoils only its own.
    match: |
      wide = Cast?<to=_>(@w)
      turned = Transpose?<perm=@p>(wide)
      y = MatMul(x, turned) | Gemm<transB=@flipped>(x, turned, c?)
    types: {x: [float, float16], w: floats}
    shared: [wide, turned]
    where: |
      is_matrix(w)
      let sizes = sizes_by_rows(w, p, flipped)
      has_blocks(sizes[1])
    when: prefers_blocks(w, y, sizes[1])
    choice: true
    cost: 0.3 if extends_cache(x) else 0.9
    replace: |
      codes, scales = weights.Round<block=@(block_of(sizes[1]))>(rows_of(@w, @(to_rows(p, flipped))))
      y = Add?(block_product(x, codes, scales, @(sizes[0]), @(sizes[1]), @(8), @(block_of(sizes[1]))), c)
    tests:
      - set: {int8_smallest: 4}
        given: |
          g (int64[n] ids) => (float[n,1] y)
          <float[1,16] w = {254, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}>
          { x = Gather(w, ids)  y = Gemm<transB=1>(x, w) }
        expect: y = com.microsoft.MatMulNBits<K=16, N=1, bits=8, ..._>(Gather(w, ids), @_codes, [2])
      - set: {int8_smallest: 4}
        given: |
          g (float[n,16] x) => (float[n,1] y)
          <float[1,16] w = {254, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}> { y = Gemm<transB=1>(x, w) }
        blocked_by: prefers_blocks
      - set: {int8_smallest: 4}
        given: g (float[n,2] x) => (float[n,2] y) <float[2,2] w = {1, 2, 3, 4}> { y = MatMul(x, w) }
        blocked_by: has_blocks

  - id: quantize-table-to-int8-blocks
    doc: Only the rows that are looked up are widened again.
    once: true  # The scales are a table too.
    match: &lookup |
      wide = Cast?<to=_>(@table)
      y = Gather(wide, ids)
    types: &types {table: floats, y: [float, float16]}
    shared: [wide]
    where: is_matrix(table) and is_embedding(table, y) and has_blocks(shape(table)[1])
    choice: true
    replace: |
      codes, scales = weights.Round<block=@(block_of(shape(table)[1]))>(floats_of(@table))
      bytes = Cast<to=@(dtype(y))>(Gather(stored(codes, @(8), @(block_of(shape(table)[1]))), ids))
      y = scaled_rows(Sub(bytes, 128), scales, ids, @(dtype(y)), @(shape(table)[1]))
    tests:
      - set: {int8_smallest: 4}
        given: &wide_table |
          g (int64[n] ids) => (float[n,16] y)
          <float[1,16] t = {254, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}> { y = Gather(t, ids) }
        expect: |
          rows = Sub(Cast<to=float>(Gather(@_codes, ids)), 128)
          y = Reshape(Mul(rows, Unsqueeze(Gather([2], ids), [-1])), [0, 16])
      - set: {int8_smallest: 4}
        given: &narrow_table g (int64[n] ids) => (float[n,2] y) <float[2,2] t = {127, -1, 0, 254}> { y = Gather(t, ids) }
        blocked_by: has_blocks

  - id: quantize-table-to-int8
    doc: Rows that cannot be cut into blocks get one scale each.
    once: true
    match: *lookup
    types: *types
    shared: [wide]
    where: is_matrix(table) and is_embedding(table, y)
    when: not has_blocks(shape(table)[1])
    choice: true
    replace: |
      codes, scales = weights.Round(floats_of(@table))
      y = Cast<to=@(dtype(y))>(Mul(Cast<to=float>(Gather(codes, ids)), Gather(scales, ids)))
    tests:
      - set: {int8_smallest: 4}
        given: *narrow_table
        expect: y = Cast<to=float>(Mul(Cast<to=float>(Gather([127, -1, 0, 127], ids)), Gather([1, 2], ids)))
      - set: {int8_smallest: 4}
        given: *wide_table
        blocked_by: has_blocks
      - set: {int8_smallest: 4}
        given: g (int64[n] ids) => (float[n,2] y) <float[2,2] t = {0.5, -10000, 0, 1}> { y = Gather(t, ids) }
        blocked_by: is_embedding
      - set: {int8_smallest: 4}
        given: |
          g (int64[n] ids) => (int64[n,2] y) <float[2,2] t = {1, 2, 3, 900}> { e = Gather(t, ids)  y = Cast<to=7>(e) }
        blocked_by: is_embedding
