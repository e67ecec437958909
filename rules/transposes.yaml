# Transposes: composing them, and absorbing them into their neighbours.
version: 1
import: [prelude]
defaults: {kind: fuse}

define:
  flipped(flag): 1 if flag == 0 else 0

rules:
  - id: transpose-rank-mismatch
    doc: A perm lists each axis of its input once, so with another length the model cannot run.
    kind: analysis
    match: y = Transpose<perm=@p>(x)
    where: len(p) != rank(x)
    error: perm {p} does not fit an input of rank {rank(x)}
    tests:
      - given: g (float[2,3] x) => (float[?,?,?] y) { y = Transpose<perm=[0,2,1]>(x) }
        expect: does not fit an input of rank 2
      - given: g (float[2,3] x) => (float[3,2] y) { y = Transpose(x) }
        blocked_by: len(p) != rank(x)

  - id: remove-mismatched-transpose
    doc: A Transpose that cannot run is taken for a leftover, so deleting it is a guessed repair.
    kind: eliminate
    optimizes: [compute]
    numerics: lossy
    priority: 100
    match: y = Transpose<perm=@p>(x)
    where: len(p) != rank(x)
    replace: y = x
    tests:
      - given: g (float[2,3] x) => (float[2,3] y) { t = Transpose<perm=[0,2,1]>(x)  y = Relu(t) }
        expect: y = Relu(x)
      - given: g (float[2,3] x) => (float[3,2] y) { y = Transpose(x) }
        blocked_by: len(p) != rank(x)

  - id: remove-identity-transpose
    doc: Every axis stays where it is.
    kind: eliminate
    optimizes: [compute, memory]
    priority: 100
    match: y = Transpose<perm=@p>(x)
    where: p == range(len(p))
    replace: y = x
    tests:
      - given: g (float[2,2] x) => (float[2,2] y) { t = Transpose<perm=[0,1]>(x)  y = Relu(t) }
        expect: y = Relu(x)
      - given: g (float[2,2] x) => (float[2,2] y) { y = Transpose(x) }
        blocked_by: p == range

  - id: merge-transposes
    doc: Two permutations are one.
    kind: eliminate
    optimizes: [compute, memory]
    priority: 50
    match: |
      t = Transpose<perm=@p>(x)
      y = Transpose<perm=@q>(t)
    shared: [t]
    replace: y = Transpose<perm=@(permuted(p, q))>(x)
    tests:
      - given: |
          g (float[2,3,4] x) => (float[3,4,2] y) {
            t = Transpose<perm=[1,0,2]>(x)
            y = Transpose<perm=[0,2,1]>(t)
          }
        expect: y = Transpose<perm=[1,2,0]>(x)

  - id: turn-transpose-into-reshape
    doc: If only axes of size 1 change places, the elements stay in the same order.
    kind: other
    optimizes: [compute, memory]
    match: y = Transpose<perm=@p>(x)
    types: {x: [floats, integers, bool, string, bfloat16]}
    where: |
      let long = [i for i in p if not known(shape(x)[i] == 1)]
      long == sorted(long)
      let target = reshape_target(shape(x), permuted(shape(x), p))
      is_safe_target(target)
    replace: y = Reshape(x, @target)
    tests:
      - given: g (float[N,1,3] x) => (float[1,N,3] y) { y = Transpose<perm=[1,0,2]>(x) }
        expect: y = Reshape(x, [1, -1, 3])
      - given: g (float[N,1,3] x) => (float[N,3,1] y) { y = Transpose<perm=[0,2,1]>(x) }
        expect: y = Reshape(x, [0, 3, 1])
      - given: g (float[N,1,M] x) => (float[N,M,1] y) { y = Transpose<perm=[0,2,1]>(x) }
        blocked_by: is_safe_target
      - given: g (float[N,3] x) => (float[3,N] y) { y = Transpose(x) }
        blocked_by: sorted(long)

  - id: fold-transpose-into-gemm-a
    doc: Gemm can read its first matrix transposed.
    optimizes: [compute, memory]
    priority: 50
    match: |
      t = Transpose<perm=[1,0]>(a)
      y = Gemm<transA=@flag, ...rest>(t, b, c?)
    shared: [t]
    replace: y = Gemm<transA=@(flipped(flag)), ...rest>(a, b, c)
    tests:
      - given: g (float[3,2] a, float[3,4] b) => (float[2,4] y) { t = Transpose(a)  y = Gemm(t, b) }
        expect: y = Gemm<transA=1>(a, b)

  - id: fold-transpose-into-gemm-b
    doc: Gemm can read its second matrix transposed.
    optimizes: [compute, memory]
    priority: 50
    match: |
      t = Transpose<perm=[1,0]>(b)
      y = Gemm<transB=@flag, ...rest>(a, t, c?)
    shared: [t]
    replace: y = Gemm<transB=@(flipped(flag)), ...rest>(a, b, c)
    tests:
      - given: g (float[2,3] a, float[4,3] b) => (float[2,4] y) { t = Transpose(b)  y = Gemm(a, t) }
        expect: y = Gemm<transB=1>(a, b)

  - id: fold-transpose-into-matmul
    doc: The product of two matrices is a Gemm, which can read either of them transposed.
    optimizes: [compute, memory]
    numerics: close
    opset: {min: 11}
    priority: -10
    match: y = MatMul(Transpose<perm=[1,0]>(a), right) | MatMul(left, Transpose<perm=[1,0]>(b))
    types: {y: wide_floats}
    shapes: {left: [_, _], right: [_, _]}
    when: DequantizeLinear not in [producer(default(a, left)), producer(default(b, right))]
    replace: y = Gemm<transA=1>(a, right) | Gemm<transB=1>(left?, b?)
    tests:
      - given: g (float[2,3] a, float[4,3] b) => (float[2,4] y)
          { t = Transpose(b)  y = MatMul(a, t) }
        expect: y = Gemm<transB=1>(a, b)
      - given: g (float[3,2] a, float[3,4] b) => (float[2,4] y)
          { t = Transpose(a)  y = MatMul(t, b) }
        expect: y = Gemm<transA=1>(a, b)
      - given: g (float[3] a, float[4,3] b) => (float[4] y) { t = Transpose(b)  y = MatMul(a, t) }
        blocked_by: shapes

  - id: fold-transpose-after-gemm
    doc: The transpose of AB is the product of the transposes, swapped; a scalar bias is its own.
    optimizes: [compute, memory]
    match: y = Transpose<perm=[1,0]>(Gemm<transA=@ta, transB=@tb, ...rest>(a, b, c?))
    where: not present(c) or size(c) == 1
    replace: y = Gemm<transA=@(flipped(tb)), transB=@(flipped(ta)), ...rest>(b, a, c)
    tests:
      - given: g (float[2,3] a, float[3,4] b) => (float[4,2] y)
          { t = Gemm(a, b)  y = Transpose(t) }
        expect: y = Gemm<transA=1, transB=1>(b, a)
      - given: g (float[2,2] a, float[2] c) => (float[2,2] y)
          { t = Gemm(a, a, c)  y = Transpose(t) }
        blocked_by: size(c) == 1

  # ONNX Runtime's own fusion of these two gives wrong numbers.
  - id: fold-transpose-into-vector-product
    doc: A transposed matrix times a vector is the vector times the matrix.
    optimizes: [compute, memory]
    numerics: close
    priority: 50
    match: |
      t = Transpose<perm=@p>(x)
      y = MatMul(t, v)
    shared: [t]
    where: rank(v) == 1 and p == range(len(p) - 2) + [len(p) - 1, len(p) - 2]
    replace: y = MatMul(v, x)
    tests:
      - given: |
          g (float[N,3,2] x, float[3] v) => (float[N,2] y)
          { t = Transpose<perm=[0,2,1]>(x)  y = MatMul(t, v) }
        expect: y = MatMul(v, x)
      - given: |
          g (float[3,2] x, float[3,1] v) => (float[2,1] y) { t = Transpose(x)  y = MatMul(t, v) }
        blocked_by: rank(v) == 1
