# Transposes: composing them, absorbing them, and moving them to where they meet.
version: 1
import: [prelude]

define:
  is_pointwise(op): has_trait(op, "elementwise") or is_binary(op)
  is_binary(op): has_trait(op, "broadcasts") or op == PRelu

patterns:
  maybe_step(@f, x): x | @f<..._>(x, @_?, @_?) | @f(@_, x)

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
    where: let r = permuted(p, q)
    replace: y = Transpose<perm=@r>(x)
    tests:
      - given: |
          g (float[2,3,4] x) => (float[3,4,2] y) {
            t = Transpose<perm=[1,0,2]>(x)
            y = Transpose<perm=[0,2,1]>(t)
          }
        expect: y = Transpose<perm=[1,2,0]>(x)

  - id: turn-transpose-into-reshape
    doc: If only axes of size 1 change places, the elements stay in the same order.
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
    kind: fuse
    optimizes: [compute, memory]
    priority: 50
    match: |
      t = Transpose<perm=[1,0]>(a)
      y = Gemm<transA=@flag, ...rest>(t, b, c?)
    shared: [t]
    where: let flipped = 1 if flag == 0 else 0
    replace: y = Gemm<transA=@flipped, ...rest>(a, b, c)
    tests:
      - given: g (float[3,2] a, float[3,4] b) => (float[2,4] y) { t = Transpose(a)  y = Gemm(t, b) }
        expect: y = Gemm<transA=1>(a, b)

  - id: fold-transpose-into-gemm-b
    doc: Gemm can read its second matrix transposed.
    kind: fuse
    optimizes: [compute, memory]
    priority: 50
    match: |
      t = Transpose<perm=[1,0]>(b)
      y = Gemm<transB=@flag, ...rest>(a, t, c?)
    shared: [t]
    where: let flipped = 1 if flag == 0 else 0
    replace: y = Gemm<transB=@flipped, ...rest>(a, b, c)
    tests:
      - given: g (float[2,3] a, float[4,3] b) => (float[2,4] y) { t = Transpose(b)  y = Gemm(a, t) }
        expect: y = Gemm<transB=1>(a, b)

  - id: fold-transpose-after-gemm
    doc: The transpose of AB is the product of the transposes, swapped; a scalar bias is its own.
    kind: fuse
    optimizes: [compute, memory]
    match: y = Transpose<perm=[1,0]>(Gemm<transA=@ta, transB=@tb, ...rest>(a, b, c?))
    where: |
      not present(c) or size(c) == 1
      let first = 1 if tb == 0 else 0
      let second = 1 if ta == 0 else 0
    replace: y = Gemm<transA=@first, transB=@second, ...rest>(b, a, c)
    tests:
      - given: g (float[2,3] a, float[3,4] b) => (float[4,2] y)
          { t = Gemm(a, b)  y = Transpose(t) }
        expect: y = Gemm<transA=1, transB=1>(b, a)
      - given: g (float[2,2] a, float[2] c) => (float[2,2] y)
          { t = Gemm(a, a, c)  y = Transpose(t) }
        blocked_by: size(c) == 1

  # The next two rules lift a Transpose over one operator, but only if another lies at most
  # three more operators up. They repeat until the two meet and merge.
  - id: lift-transpose-over-unary
    doc: An elementwise operator whose other operands are scalars does not depend on the layout.
    optimizes: [compute, memory]
    match: |
      x = maybe_step(@h, maybe_step(@g, maybe_step(@f, Transpose<perm=@p>(_))))
      y = Transpose<perm=@q>(@op<...attrs>(before..., x, after...))
    where: |
      is_pointwise(op) and len(p) == len(q) and rank(x) == len(q)
      (not present(f) or is_pointwise(f)) and (not present(g) or is_pointwise(g))
      not present(h) or is_pointwise(h)
      all(size(other) == 1 for other in before + after if present(other))
    replace: y = @op<...attrs>(before..., Transpose<perm=@q>(x), after...)
    tests:
      - given: |
          g (float[2,3] x) => (float[2,3] y) <float one = {1}> {
            t = Transpose(x)  u = Relu(t)  v = Sub(one, u)  y = Transpose(v)
          }
        expect: y = Sub(1, Relu(Transpose<perm=[1,0]>(Transpose(x))))
      - given: g (float[2,3] x) => (float[2,3] y)
          { t = Transpose(x)  u = Hardmax(t)  v = Relu(u)  y = Transpose(v) }
        blocked_by: is_pointwise(f)

  - id: lift-transpose-over-constant
    doc: An elementwise operator does not depend on the layout if its constant is transposed too.
    optimizes: [compute, memory]
    match: |
      x = maybe_step(@h, maybe_step(@g, maybe_step(@f, Transpose<perm=@p>(_))))
      y = Transpose<perm=@q>(@op<...attrs>(x, @right) | @op<...attrs>(@left, x))
    where: |
      is_binary(op) and len(p) == len(q) and rank(x) == len(q)
      (not present(f) or is_pointwise(f)) and (not present(g) or is_pointwise(g))
      not present(h) or is_pointwise(h)
      let own = shape(left) if present(left) else shape(right)
      product(own) > 1
      let dims = [1] * (len(q) - len(own)) + own
    replace: |
      lifted = Transpose<perm=@q>(x)
      y = @op<...attrs>(Transpose<perm=@q>(Reshape(left, @dims)), lifted)
        | @op<...attrs>(lifted, Transpose<perm=@q>(Reshape(right?, @dims)))
    tests:
      - given: g (float[2,3] x) => (float[2,3] y) <float[2] k = {1, 2}>
          { t = Transpose(x)  u = Sub(t, k)  y = Transpose(u) }
        expect: g (float[2,3] x) => (float[2,3] y) <float[2,1] k = {1, 2}>
          { t = Transpose(x)  u = Transpose<perm=[1,0]>(t)  y = Sub(u, k) }
      - given: g (float[2,3] x) => (float[2,3] y) <float[2,2] k = {1, 2, 3, 4}>
          { t = Transpose(x)  u = MatMul(t, k)  y = Transpose(u) }
        blocked_by: is_binary

  - id: merge-transposes-around-gate
    doc: A tensor combined with a function of itself, as in SiLU, does not depend on the layout.
    kind: eliminate
    optimizes: [compute, memory]
    match: |
      t = Transpose<perm=@p>(x)
      y = Transpose<perm=@q>(Mul(t, @f<...attrs>(t)))
    where: |
      has_trait(f, "elementwise")
      let r = permuted(p, q)
    replace: y = Transpose<perm=@r>(Mul(x, @f<...attrs>(x)))
    tests:
      - given: g (float[2,3] x) => (float[2,3] y)
          { t = Transpose(x)  s = Sigmoid(t)  u = Mul(t, s)  y = Transpose(u) }
        expect: y = Transpose<perm=[0,1]>(Mul(x, Sigmoid(x)))
      - given: g (float[2,3] x) => (float[2,3] y)
          { t = Transpose(x)  s = Softmax(t)  u = Mul(t, s)  y = Transpose(u) }
        blocked_by: has_trait

  - id: merge-transposed-operands
    doc: Two operands with the same permutation can be combined first, and transposed once.
    kind: eliminate
    optimizes: [compute, memory]
    match: y = @op<...attrs>(Transpose<perm=@p>(a), Transpose<perm=@p>(b))
    where: |
      is_binary(op) and a != b
      broadcasts_to(shape(a), shape(b)) or broadcasts_to(shape(b), shape(a))
    replace: y = Transpose<perm=@p>(@op<...attrs>(a, b))
    tests:
      - given: g (float[2,3] a, float[2,1] b) => (float[3,2] y)
          { s = Transpose(a)  t = Transpose(b)  y = Sub(s, t) }
        expect: y = Transpose<perm=[1,0]>(Sub(a, b))
      - given: g (float[1,3] a, float[2,1] b) => (float[3,2] y)
          { s = Transpose(a)  t = Transpose(b)  y = Sub(s, t) }
        blocked_by: broadcasts_to

  - id: cancel-transposes-around-binary
    doc: Transposing one operand and undoing that on the result is transposing the other operand.
    kind: eliminate
    optimizes: [compute, memory]
    match: |
      t = Transpose<perm=@p>(x)
      y = Transpose<perm=@q>(@op<...attrs>(t, right) | @op<...attrs>(left, t))
    where: |
      let other = default(left, right)
      is_binary(op) and p == inverse(q) and rank(other) == len(p) and other != t
    replace: |
      y = @op<...attrs>(Transpose<perm=@q>(left), x) | @op<...attrs>(x, Transpose<perm=@q>(right?))
    tests:
      - given: g (float[2,3] x, float[3,2] z) => (float[2,3] y)
          { t = Transpose(x)  u = Sub(z, t)  y = Transpose(u) }
        expect: y = Sub(Transpose<perm=[1,0]>(z), x)
      - given: g (float[2,3] x, float[2] z) => (float[2,3] y)
          { t = Transpose(x)  u = Sub(z, t)  y = Transpose(u) }
        blocked_by: rank(other)

  - id: merge-transposes-before-concat
    doc: Parts with the same permutation can be joined first, and transposed once.
    kind: eliminate
    optimizes: [compute]
    match: |
      y = Concat<axis=@axis>(Transpose<perm=@p>(a), Transpose<perm=@p>(b),
                             Transpose<perm=@p>(c) | "", Transpose<perm=@p>(d) | "")
    where: |
      a != b
      let along = p[axis]
    replace: y = Transpose<perm=@p>(Concat<axis=@along>(a, b, c?, d?))
    tests:
      - given: g (float[2,3] a, float[4,3] b) => (float[3,6] y)
          { s = Transpose(a)  t = Transpose(b)  y = Concat<axis=-1>(s, t) }
        expect: y = Transpose<perm=[1,0]>(Concat<axis=0>(a, b))
      - given: g (float[2,3] a) => (float[3,4] y) { t = Transpose(a)  y = Concat<axis=1>(t, t) }
        blocked_by: a != b

  - id: cancel-transposes-around-softmax
    doc: From opset 13 on these operators work along one axis, which need not be moved for them.
    kind: eliminate
    optimizes: [compute, memory]
    opset: {min: 13}
    match: y = Transpose<perm=@q>(@op<axis=@axis>(Transpose<perm=@p>(x)))
    where: |
      has_trait(op, "softmax") and p == inverse(q)
      let along = p[axis]
    replace: y = @op<axis=@along>(x)
    tests:
      - given: g (float[2,3] x) => (float[2,3] y)
          { t = Transpose(x)  u = Softmax(t)  y = Transpose(u) }
        expect: y = Softmax<axis=0>(x)
      - given: |
          <ir_version: 7, opset_import: ["" : 12]>
          g (float[2,3] x) => (float[2,3] y) { t = Transpose(x)  u = Softmax(t)  y = Transpose(u) }
        blocked_by: opset

  - id: merge-transposes-around-pad
    doc: >
      Padding a transposed tensor is padding the original, with the amounts permuted, as long as it
      does not copy more than the tensor has.
    kind: eliminate
    optimizes: [compute, memory]
    match: y = Transpose<perm=@q>(Pad<mode=@mode>(Transpose<perm=@p>(x), @pads, value?))
    where: |
      mode == "constant" or all(0 <= pads[i] and pads[i] < shape(x)[p[i % len(p)]]
                                for i in range(len(pads)) if pads[i] != 0)
      let r = permuted(p, q)
      let moved = [pads[side + i] for side in [0, len(q)] for i in q]
    replace: y = Pad<mode=@mode>(Transpose<perm=@r>(x), @moved, value)
    tests:
      - given: g (float[2,3] x) => (float[4,7] y) <int64[4] pads = {1, 2, 3, 0}>
          { t = Transpose(x)  u = Pad(t, pads)  y = Transpose(u) }
        expect: y = Pad(Transpose<perm=[0,1]>(x), [2, 1, 0, 3])
      - given: g (float[N,3] x) => (float[?,3] y) <int64[4] pads = {0, 2, 0, 0}>
          { t = Transpose(x)  u = Pad<mode="reflect">(t, pads)  y = Transpose(u) }
        blocked_by: mode ==
