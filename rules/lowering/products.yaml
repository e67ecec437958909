# Einsum, Gemm, CumSum and the Fourier transforms, in terms of MatMul and Conv.
version: 1
import: [prelude, parts.yaml]
defaults: {fallback: true, stage: lower, kind: separate, numerics: close}

define:
  # A shape with its first axes kept, the next n as one axis, and the rest as another.
  as_matrices(sizes, kept, n): sizes[:kept] + [product(sizes[kept:kept + n]), product(sizes[kept + n:])]
  # The order in which an operand has its axes, and its shape, among all the labels of an equation.
  by_label(own, labels): "[index(own, label) for label in labels if label in own]"
  spread(v, own, labels): "[shape(v)[index(own, label)] if label in own else 1 for label in labels]"
  # The labels of the result, and then those that are summed.
  every_label(lists): |
    let flat = [label for each in [lists[-1]] + lists[:-1] for label in each]
    [label for i, label in enumerate(flat) if index(flat, label) == i]
  # How many frequencies a transform of n points gives.
  bins(n, onesided): n // 2 + 1 if onesided != 0 else n

patterns:
  # The cosine of a whole number of steps, of which `turn` make a circle.
  cosine(steps, @turn): Cos(Mul(Div(Cast<to=float>(Mod(steps, @turn)), @turn), 6.283185307179586))

rules:
  - id: write-einsum-as-matmul
    doc: With its axes sorted into batch, rows, summed and columns, a product of two is a MatMul.
    match: y = Einsum<equation=@equation>(a, b)
    where: |
      let plan = einsum_product(equation, [rank(a), rank(b)])
      let left = as_matrices(permuted(shape(a), plan[0]), plan[3][0], plan[3][1])
      let right = as_matrices(permuted(shape(b), plan[1]), plan[3][0], plan[3][2])
      by_name(left[-1]) == by_name(right[-2]) and min(rank(a), rank(b)) > 0 and not known(size(a) * size(b) == 0)
    replace: |
      t = MatMul(Reshape(Transpose<perm=@(plan[0])>(a), @left), Reshape(Transpose<perm=@(plan[1])>(b), @right))
      y = Transpose?<perm=@(plan[2] if rank(y) > 0 else absent)>(Reshape(t, @(permuted(shape(y), inverse(plan[2])))))
    tests:
      - given: g (float[2,3,4] a, float[5,4] b) => (float[5,2,3] y) { y = Einsum<equation="ijk,lk->lij">(a, b) }
        expect: |
          t1 = MatMul(Reshape(Transpose<perm=[0,1,2]>(a), [6, 4]), Reshape(Transpose<perm=[1,0]>(b), [4, 5]))
          y = Transpose<perm=[2,0,1]>(Reshape(t1, [2, 3, 5]))

  - id: write-einsum-as-sum
    doc: With an axis for every label, the operands broadcast, and the labels that the result lacks are summed.
    priority: -10
    match: y = Einsum<equation=@equation>(xs...)
    where: |
      let lists = einsum_labels(equation, [rank(v) for v in xs])
      let perms = [by_label(own, every_label(lists)) for own in lists[:-1]]
      let sizes = [spread(v, own, every_label(lists)) for v, own in zip(xs, lists[:-1])]
      len(xs) <= 3 and all(distinct(own) and len(own) > 0 for own in lists[:-1])
      not known(any(size(v) == 0 for v in xs))
    replace: |
      two = Mul?(Reshape(Transpose<perm=@(perms[0])>(@(xs[0])), @(sizes[0])),
        Reshape(Transpose<perm=@(perms[1])>(@(xs[1] if len(xs) > 1 else absent)), @(sizes[1])))
      three = Mul?(two, Reshape(Transpose<perm=@(perms[2])>(@(xs[2] if len(xs) > 2 else absent)), @(sizes[2])))
      y = ReduceSum?<keepdims=0>(three, @(some(range(rank(y), len(sizes[0])))))
    tests:
      - given: g (float[2,3] a) => (float[3] y) { y = Einsum<equation="ij->j">(a) }
        expect: y = ReduceSum<keepdims=0>(Reshape(Transpose<perm=[1,0]>(a), [3, 2]), [1])
      - given: g (float[2] a, float[3] b, float[3] c) => (float[2] y) { y = Einsum<equation="i,j,j->i">(a, b, c) }
        expect: |
          t1 = Reshape(Transpose<perm=[0]>(c), [1, 3])
          t2 = Mul(Mul(Reshape(Transpose<perm=[0]>(a), [2, 1]), Reshape(Transpose<perm=[0]>(b), [1, 3])), t1)
          y = ReduceSum<keepdims=0>(t2, [1])

  - id: write-out-gemm
    doc: Gemm is a scaled product of matrices, either of them transposed, plus a scaled term.
    match: y = Gemm<transA=@ta, transB=@tb, alpha=@alpha, beta=@beta>(a, b, c?)
    types: {a: floats}
    where: beta != 0 and (alpha == 1 or dtype(a) != float16)
    replace: |
      t = MatMul(Transpose?<perm=@([1, 0] if ta != 0 else absent)>(a),
        Transpose?<perm=@([1, 0] if tb != 0 else absent)>(b))
      y = Add?(Mul?(t, @(alpha if alpha != 1 else absent)), Mul?(c, @(beta if beta != 1 else absent)))
    tests:
      - given: g (float[2,3] a, float[4,3] b, float[4] c) => (float[2,4] y) { y = Gemm<transB=1>(a, b, c) }
        expect: y = Add(MatMul(a, Transpose<perm=[1,0]>(b)), c)

  - id: multiply-vectors-as-matrices
    doc: MatMul takes a vector as a row on the left and as a column on the right, and drops that axis.
    match: y = MatMul(a, b)
    where: |
      let gone = ([-2] if rank(a) == 1 else []) + ([-1] if rank(b) == 1 else [])
      len(gone) > 0
    replace: |
      y = Squeeze(MatMul(Unsqueeze?(a, @([0] if rank(a) == 1 else absent)),
        Unsqueeze?(b, @([1] if rank(b) == 1 else absent))), @gone)
    tests:
      - given: g (float[N,3] a, float[3] b) => (float[N] y) { y = MatMul(a, b) }
        expect: y = Squeeze(MatMul(a, Unsqueeze(b, [1])), [-1])

  - id: accumulate-by-matmul
    doc: Each running total is a product with a column of ones for the entries that it takes in.
    match: y = CumSum<exclusive=@exclusive, reverse=@reverse>(x, @axis)
    where: |
      let n = shape(x)[axis]
      const(n) and 0 < n <= 512 and dtype(x) == float and exclusive in [0, 1] and reverse in [0, 1]
    replace: |
      places = Cast<to=float>(@(reversed(range(n)) if reverse == 1 else range(n)))
      ones = Cast<to=float>(Less(Reshape(places, [-1, 1]), Add(places, @(1 - exclusive))))
      y = Transpose<perm=@(from_back(axis, rank(x)))>(MatMul(Transpose<perm=@(to_back(axis, rank(x)))>(x), ones))
    tests:
      - given: g (float[2,N] x) => (float[2,N] y) <int64 a = {0}> { y = CumSum(x, a) }
        expect: y = Transpose<perm=[1,0]>(MatMul(Transpose<perm=[1,0]>(x), [1, 1, 0, 1]))

  - id: write-dft-as-matmul
    doc: Each part of each frequency is a sum over the parts of all points; a sine is a cosine a quarter turn later.
    match: y = DFT<inverse=@back, onesided=@onesided>(x, @points?, @axis?)
    shapes: {x: [_, _..., parts]}
    where: |
      let along = axis_of(default(axis, -2 if opset >= 20 else 1), x)
      let n = default(points, shape(x)[along])
      0 < shape(x)[along] <= n <= 2048 and const([parts, shape(x)[along]]) and back * onesided == 0
      dtype(x) == float
      let order = to_back(along, rank(x) - 1) + [rank(x) - 1]
    replace: |
      steps = Mul(Reshape(Cast<to=int64>(@([(4 if back != 0 else -4) * j for j in range(shape(x)[along])])),
        [-1, 1, 1, 1]), Reshape(Cast<to=int64>(@(range(bins(n, onesided)))), [-1, 1]))
      waves = Div(cosine(Add(steps, Reshape(Cast<to=int64>(@([0, -n, n, 0][:2 * parts])), [-1, 1, 2])), @(4 * n)),
        @(n if back != 0 else 1))
      t = MatMul(Reshape(Transpose<perm=@order>(x), @([0] * (rank(x) - 2) + [shape(x)[along] * parts])),
        Flatten<axis=2>(waves))
      y = Transpose<perm=@(inverse(order))>(Reshape(t, @([0] * (rank(x) - 2) + [bins(n, onesided), 2])))
    tests:
      - given: g (float[N,4,1] x) => (float[N,3,2] y) { y = DFT<onesided=1>(x) }
        expect: |
          t1 = Reshape(MatMul(Reshape(Transpose<perm=[0,1,2]>(x), [0, 4]), _), [0, 3, 2])
          y = Transpose<perm=[0,1,2]>(t1)
      - given: g (float[N,5,3,2] x) => (float[N,5,3,2] y) { y = DFT<inverse=1>(x) }
        expect: |
          t1 = Reshape(MatMul(Reshape(Transpose<perm=[0,2,1,3]>(x), [0, 0, 10]), _), [0, 0, 5, 2])
          y = Transpose<perm=[0,2,1,3]>(t1)

  - id: write-stft-as-conv
    doc: Each part of each frequency is a filter, a wave under the window, that moves on by a step for each frame.
    match: y = STFT<onesided=@onesided>(x, @step, window?, @points?)
    shapes: {x: [_, _, 1], window: [_]}
    where: |
      let n = shape(window)[0] if present(window) else points
      const(n) and 0 < n <= 4096 and dtype(x) == float
    replace: |
      steps = Mul(Cast<to=int64>(@(range(0, 4 * n, 4))),
        Reshape(Cast<to=int64>(@(range(bins(n, onesided)))), [-1, 1, 1]))
      waves = Mul?(cosine(Add(steps, Reshape(Cast<to=int64>(@([0, n])), [2, 1])), @(4 * n)), window)
      t = Conv<strides=@([step])>(Transpose<perm=[0,2,1]>(x), Reshape(waves, @([-1, 1, n])))
      y = Reshape(Transpose<perm=[0,2,1]>(t), @([0, 0, bins(n, onesided), 2]))
    tests:
      - given: g (float[N,16,1] x, float[6] w) => (float[N,6,4,2] y) <int64 s = {2}> { y = STFT(x, s, w) }
        expect: |
          t1 = Conv<strides=[2]>(Transpose<perm=[0,2,1]>(x), Reshape(Mul(_, w), [-1, 1, 6]))
          y = Reshape(Transpose<perm=[0,2,1]>(t1), [0, 0, 4, 2])
