# True rules, many of them the mended forms of those in wrong.yaml. The search must run instances
# of each and find no counterexample.
version: 1
define:
  floats: [float, double]
rules:
  - id: compose-transposes
    match: y = Transpose<perm=@q>(Transpose<perm=@p>(x))
    where: let r = [p[i] for i in q]
    replace: y = Transpose<perm=@r>(x)

  - id: merge-lossless-casts
    match: y = Cast<to=@t>(Cast<to=@middle>(x))
    where: lossless(dtype(x), middle) and t == dtype(x)
    replace: y = x

  - id: merge-reshapes
    match: y = Reshape(Reshape(x, _), @second)
    where: 0 not in second
    replace: y = Reshape(x, @second)

  - id: drop-added-zero
    match: y = Add(x, 0)
    replace: y = x

  - id: drop-factor-of-one
    match: y = Mul(x, 1)
    replace: y = x

  - id: negate-less-of-integers
    match: y = Not(Less(a, b))
    types: {a: [int32, int64]}
    replace: y = GreaterOrEqual(a, b)

  - id: root-of-square
    numerics: close
    match: y = Sqrt(Mul(x, x))
    replace: y = Abs(x)

  - id: halve
    match: y = Div(x, 2)
    types: {x: floats}
    replace: y = Mul(x, 0.5)

  - id: reassociate
    numerics: close
    match: y = Sub(Sub(a, b), c)
    replace: y = Sub(a, Add(b, c))

  - id: negated-difference
    match: y = Neg(Sub(a, b))
    replace: y = Sub(b, a)

  - id: transpose-of-product
    numerics: close
    match: y = Transpose<perm=[1,0]>(MatMul(a, b))
    where: rank(a) == 2 and rank(b) == 2
    replace: y = MatMul(Transpose<perm=[1,0]>(b), Transpose<perm=[1,0]>(a))

  - id: gemm-of-matrices
    numerics: close
    match: |
      product = MatMul(a, b)
      y = Add(product, c)
    types: {a: floats}
    where: |
      rank(a) == 2 and rank(b) == 2 and shape(a)[1] > 0
      broadcasts_to(shape(c), shape(product))
    replace: y = Gemm(a, b, c)

  - id: log-softmax
    numerics: close
    match: y = Log(Softmax<axis=@axis>(x))
    replace: y = LogSoftmax<axis=@axis>(x)

  - id: idempotent
    match: y = @op(@op(x))
    where: op in [Relu, Abs, Floor, Ceil]
    replace: y = @op(x)

  - id: absolute-hides-the-sign
    match: y = Abs(Neg(x))
    replace: y = Abs(x)

  - id: double-negation
    match: y = Neg(Neg(x)) | Not(Not(x))
    replace: y = x

  - id: flatten-concats
    match: y = Concat<axis=@axis>(before..., Concat<axis=@axis>(xs...), after...)
    replace: y = Concat<axis=@axis>(before..., xs..., after...)

  - id: squeeze-undoes-unsqueeze
    match: y = Squeeze(Unsqueeze(x, @axes), @axes)
    where: len(axes) > 0
    replace: y = x

  - id: slice-that-keeps-everything
    match: y = Slice(x, @_starts, @_ends, @_axes, @steps)
    where: shape(y) == shape(x) and all([step > 0 for step in steps])
    replace: y = x

  - id: expand-that-keeps-the-shape
    match: y = Expand(x, _)
    where: shape(y) == shape(x)
    replace: y = x

  - id: de-morgan
    match: y = And(Not(a), Not(b))
    replace: y = Not(Or(a, b))

  - id: swap-where-branches
    match: y = Where(Not(c), a, b)
    types: {a: [int32, int64]}
    replace: y = Where(c, b, a)

  - id: shape-of-elementwise
    match: y = Shape<...range>(Relu(x))
    replace: y = Shape<...range>(x)

  - id: sigmoid
    numerics: close
    match: y = Reciprocal(Add(Exp(Neg(x)), 1))
    replace: y = Sigmoid(x)

  - id: lossy-keeps-type-and-shape
    numerics: lossy
    match: y = Tanh(x)
    replace: y = Softsign(x)

  - id: prelu-in-another-layout
    doc: The runtime's PRelu treats NaN and infinities differently in different layouts.
    match: y = Transpose<perm=@p>(PRelu(x, slope))
    where: size(slope) == 1
    replace: y = PRelu(Transpose<perm=@p>(x), slope)

  - id: quantised-product-within-one-step
    numerics: lossy
    tolerance: {absolute: 1, relative: 0}
    opset: {min: 13}
    match: y = QLinearMatMul(a, @sa, @za, b, @sb, @zb, @sy, @zy)
    types: {zy: [uint8], sa: [float], a: [uint8], b: [uint8]}
    where: rank(sa) + rank(sb) + rank(sy) + rank(za) + rank(zb) + rank(zy) == 0 and min([sa, sb, sy]) > 0
    replace: |
      y = QuantizeLinear(
        MatMul(DequantizeLinear(a, @sa, @za), DequantizeLinear(b, @sb, @zb)), @sy, @zy)

  - id: write-out-instance-norm
    doc: On a flat row the runtime's kernel is the less accurate.
    numerics: close
    match: y = InstanceNormalization<epsilon=@e>(x, @scale, @bias)
    types: {x: [float]}
    where: rank(x) == 4 and e > 0 and size(x) > 0
    replace: |
      d = Sub(x, GlobalAveragePool(x))
      unit = Div(d, Sqrt(Add(GlobalAveragePool(Mul(d, d)), @e)))
      y = Add(Mul(unit, Reshape(@scale, [-1, 1, 1])), Reshape(@bias, [-1, 1, 1]))

  - id: sum-integers-by-matmul
    match: y = ReduceSum(x, [-1])
    types: {x: [int32, int64]}
    where: |
      const(shape(x)[-1]) and size(x) > 0
      let column = [shape(x)[-1], 1]
      let own = dtype(x)
    replace: y = MatMul(x, Expand(Cast<to=@own>(1), @column))

  - id: tanh-by-sigmoid
    numerics: close
    match: y = Tanh(x)
    replace: y = Sub(Mul(Sigmoid(Mul(x, 2)), 2), 1)

  - id: write-out-selu
    numerics: close
    match: y = Selu<alpha=@a, gamma=@g>(x)
    opset: {min: 9}
    replace: y = Mul(Where(Less(x, 0), Mul(Sub(Exp(x), 1), @a), x), @g)

  - id: write-out-attention
    numerics: close
    match: y = Attention<scale=@s>(q, k, v)
    types: {q: [float], v: [float]}
    where: rank(q) == 4 and shape(q)[1] == shape(k)[1] and s > 0
    replace: y = MatMul(Softmax(Mul(MatMul(q, Transpose<perm=[0, 1, 3, 2]>(k)), @s)), v)

  - id: write-out-group-norm
    numerics: close
    opset: {min: 21}
    match: y = GroupNormalization<num_groups=1, epsilon=@e>(x, scale, bias)
    types: {x: [float]}
    where: rank(x) == 3 and e > 0 and size(x) > 0
    replace: |
      d = Sub(x, ReduceMean(x, [1, 2]))
      unit = Div(d, Sqrt(Add(ReduceMean(Mul(d, d), [1, 2]), @e)))
      y = Add(Mul(unit, Unsqueeze(scale, [1])), Unsqueeze(bias, [1]))

  - id: gather-nd-by-gather
    match: y = GatherND(x, i)
    where: rank(i) >= 1 and shape(i)[-1] == 1
    replace: y = Gather(x, Squeeze(i, [-1]))
