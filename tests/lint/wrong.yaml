# Rules that look right and are not. None has a test: the search must refute each by itself.
# Each doc says where the rule breaks.
version: 1
rules:
  - id: compose-transposes-backwards
    doc: Permutations do not commute.
    match: y = Transpose<perm=@q>(Transpose<perm=@p>(x))
    where: let r = [q[i] for i in p]
    replace: y = Transpose<perm=@r>(x)

  - id: cancel-equal-transposes
    doc: A cycle of three axes is not its own inverse.
    match: y = Transpose<perm=@p>(Transpose<perm=@p>(x))
    replace: y = x

  - id: merge-any-casts
    doc: The first Cast may round.
    match: y = Cast<to=@t>(Cast<to=_>(x))
    replace: y = Cast<to=@t>(x)

  - id: merge-any-reshapes
    doc: A 0 in the second shape copies a dimension of the first result.
    match: y = Reshape(Reshape(x, @first), @second)
    replace: y = Reshape(x, @second)

  - id: drop-added-zeros
    doc: The zeros may broadcast x to a larger shape.
    match: y = Add(x, @c)
    where: all([v == 0 for v in values(c)])
    replace: y = x

  - id: subtract-from-itself
    doc: NaN and infinity give NaN.
    match: y = Sub(x, x)
    replace: y = Expand(CastLike(0.0, x), Shape(x))

  - id: negate-less
    doc: Every comparison with NaN is false.
    match: y = Not(Less(a, b))
    replace: y = GreaterOrEqual(a, b)

  - id: round-by-floor
    doc: Ties go to the even neighbour.
    match: y = Round(x)
    replace: y = Floor(Add(x, 0.5))

  - id: root-of-square
    doc: x may be negative.
    numerics: close
    match: y = Sqrt(Mul(x, x))
    replace: y = x

  - id: divide-then-multiply
    doc: Integer division leaves a remainder.
    numerics: close
    match: y = Mul(Div(x, 2), 2)
    replace: y = x

  - id: reassociate-exactly
    doc: Floats round after each step, so this is close and not exact.
    match: y = Sub(Sub(a, b), c)
    replace: y = Sub(a, Add(b, c))

  - id: successor-is-greater
    doc: Adding 1 changes nothing at infinity, or in a large float.
    match: y = Greater(Add(x, 1), x)
    types: {x: [float]}
    replace: y = Equal(x, x)

  - id: negated-difference
    doc: The operands must swap.
    match: y = Neg(Sub(a, b))
    replace: y = Sub(a, b)

  - id: transpose-of-product
    doc: The factors must swap too.
    numerics: close
    match: y = Transpose<perm=[1,0]>(MatMul(a, b))
    where: rank(a) == 2 and rank(b) == 2
    replace: y = MatMul(Transpose<perm=[1,0]>(a), Transpose<perm=[1,0]>(b))

  - id: gemm-of-any-rank
    doc: Gemm takes only matrices.
    numerics: close
    match: y = Add(MatMul(a, b), c)
    replace: y = Gemm(a, b, c)

  - id: forget-softmax-axis
    doc: The axis is lost.
    numerics: close
    match: y = Log(Softmax<axis=_>(x))
    replace: y = LogSoftmax(x)

  - id: leaky-relu-twice
    doc: The slopes multiply.
    numerics: close
    match: y = LeakyRelu<alpha=@a>(LeakyRelu<alpha=@a>(x))
    replace: y = LeakyRelu<alpha=@a>(x)

  - id: every-unary-is-idempotent
    doc: One operator of the list is not.
    match: y = @op(@op(x))
    where: op in [Relu, Abs, Floor, Ceil, Neg]
    replace: y = @op(x)

  - id: one-bad-alternative
    doc: Abs hides the sign that Neg changes, and not the one that Relu removes.
    match: y = Abs(Neg(x) | Relu(x))
    replace: y = Abs(x)

  - id: clip-forgets-its-maximum
    doc: The optional input may be there.
    match: y = Clip(x, 0, high?)
    types: {x: [float]}
    replace: y = Relu(x)

  - id: flatten-any-concats
    doc: The axes may differ.
    match: y = Concat<axis=@outer>(Concat<axis=_>(xs...), rest...)
    replace: y = Concat<axis=@outer>(xs..., rest...)

  - id: squeeze-undoes-unsqueeze
    doc: The axes may differ.
    match: y = Squeeze(Unsqueeze(x, @added), @removed)
    where: len(added) == len(removed)
    replace: y = x

  - id: slice-that-keeps-the-shape
    doc: A step of -1 keeps the shape and reverses.
    match: y = Slice(x, @starts, @ends, @axes, @steps)
    where: shape(y) == shape(x)
    replace: y = x

  - id: transpose-that-keeps-the-shape
    doc: Equal dimensions may swap.
    match: y = Transpose<perm=_>(x)
    where: shape(y) == shape(x)
    replace: y = x

  - id: negative-axis-is-not-the-last
    doc: An axis of -1 is not below the last one.
    numerics: close
    match: y = Softmax<axis=@axis>(x)
    opset: {min: 13}
    where: rank(x) == 2 and axis < 1 and axis != 0
    replace: y = Softmax<axis=0>(x)

  - id: softmax-of-a-single-element
    doc: Before opset 13 Softmax spans all the axes from this one on.
    numerics: close
    match: y = Softmax<axis=@axis>(x)
    where: shape(x)[axis] == 1
    replace: y = Add(Mul(x, 0), 1)

  - id: maximum-of-negations
    doc: It is the negated minimum.
    match: y = Max(Neg(a), Neg(b))
    replace: y = Neg(Max(a, b))

  - id: lossy-changes-the-type
    doc: Even a lossy rule keeps the type.
    numerics: lossy
    match: y = Cast<to=_>(x)
    replace: y = x

  - id: skip-half-precision
    doc: The detour loses far more than a float's rounding.
    numerics: close
    match: y = Cast<to=float>(Cast<to=float16>(x))
    types: {x: [float]}
    replace: y = x

  - id: only-at-one-size
    doc: No size is drawn as large as this, unless the search reads the guard.
    match: y = Relu(x)
    where: shape(x)[-1] == 768
    replace: y = x

  - id: fill-of-any-value
    match: y = Add(x, ConstantOfShape<value=_>(Shape(x)))
    replace: y = x

  - id: lossy-past-a-bound
    doc: Activations go beyond 20.
    numerics: lossy
    tolerance: {absolute: 0.001, relative: 0.001}
    match: y = Softplus(x)
    types: {x: [float]}
    replace: y = Log(Add(Exp(Min(x, 20)), 1))

  - id: mean-by-sum-in-half
    doc: The sum of a long axis overflows.
    numerics: close
    match: y = ReduceMean(x, [-1])
    types: {x: [float16]}
    where: |
      const(shape(x)[-1]) and size(x) > 0
      let n = float(shape(x)[-1])
    replace: y = Div(ReduceSum(x, [-1]), @n)

  - id: integer-product-in-float
    doc: A long sum passes the whole numbers that a float holds.
    match: y = MatMulInteger(a, b)
    types: {a: [uint8], b: [uint8]}
    replace: y = Cast<to=int32>(MatMul(Cast<to=float>(a), Cast<to=float>(b)))

  - id: any-block-size
    match: y = DepthToSpace<blocksize=_>(SpaceToDepth<blocksize=_>(x))
    types: {x: [float]}
    replace: y = x

  - id: drop-activations
    numerics: close
    once: true
    match: y = RNN<hidden_size=@n, activations=_>(x, @w, @r)
    types: {x: [float]}
    replace: y = RNN<hidden_size=@n>(x, @w, @r)

  - id: split-wide-conv-of-any-group
    numerics: close
    match: y = Conv<...rest>(x, @w, @c)
    where: |
      shape(w)[0] > 1024
      let half = [shape(w)[0] // 2]
    replace: |
      a = Conv<...rest>(x, Slice(@w, [0], @half, [0]), Slice(@c, [0], @half, [0]))
      b = Conv<...rest>(x, Slice(@w, @half, [1000000], [0]), Slice(@c, @half, [1000000], [0]))
      y = Concat<axis=1>(a, b)

  - id: split-wide-gemm-of-any-layout
    numerics: close
    match: y = Gemm<...rest>(x, @w)
    where: |
      shape(w)[1] > 4096
      let half = [shape(w)[1] // 2]
    replace: |
      a = Gemm<...rest>(x, Slice(@w, [0], @half, [1]))
      b = Gemm<...rest>(x, Slice(@w, @half, [1000000], [1]))
      y = Concat<axis=1>(a, b)

  - id: mask-by-trilu
    numerics: close
    match: y = Softmax(Add(x, Trilu(m)))
    types: {x: [float]}
    where: rank(m) == 2 and const(size(m))
    replace: y = Softmax(Add(x, Mul(m, Trilu(Expand(CastLike(1.0, m), Shape(m))))))
