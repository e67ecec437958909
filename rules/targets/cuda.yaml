# Fused operators for memory-bound chains. librewrite_ops.so holds their kernels.
version: 1
defaults: {kind: fuse, optimizes: [memory], numerics: close, target: cuda}
targets:
  cuda:
    doc: ONNX Runtime with librewrite_ops.so, on a GPU or a CPU.
    device: cuda
define:
  fusable: [float, float16]

  # ONNX Runtime makes larger fusions of its own when it loads a model, and these find their parts.
  made_by(vs, ops): any(producer(v) in ops for v in vs)
  has_constant(v): any(const(i) for i in inputs(v))
  is_normed(v): producer(v) == Div and made_by(inputs(v), [Sqrt])
  is_scaled(v): producer(v) == Mul and has_constant(v)
  is_quick_gate(v): producer(v) == Sigmoid and any(is_scaled(i) for i in inputs(v))
  # The 1 + erf(...) or 1 + tanh(...) of a Gelu.
  is_gelu_sum(v): producer(v) == Add and made_by(inputs(v), [Erf, Tanh]) and has_constant(v)
  ends_gelu(v): any(is_gelu_sum(t) for t in [v] + upstream(v, 2))
  starts_gelu(v): any(is_gelu_sum(t) and made_by(inputs(t), [Tanh]) for t in downstream(v, 4))
  is_bias_or_skip(v): |
    producer(v) == Add and (made_by(inputs(v), [Conv]) or made_by(readers(v), [LayerNormalization, ReduceMean]))
  joins_neighbour(v): |
    any(is_normed(i) or is_quick_gate(i) for i in inputs(v))
    or is_bias_or_skip(v) or (is_scaled(v) and made_by(inputs(v), [MatMul]))
  left_to_runtime(vs): |
    any(known(joins_neighbour(v)) for v in vs)
    or (made_by(vs, [Mul]) and any(known(ends_gelu(v)) or known(starts_gelu(v)) for v in vs))
ops:
  - domain: cuda
    types: {x: [float]}
    definition: |
      Transpose2DCastFP16 (x) => (y) { t = Transpose<perm=[1,0]>(x)  y = Cast<to=10>(t) }
  - domain: cuda
    types: {x: [float16]}
    definition: |
      Transpose2DCastFP32 (x) => (y) { t = Transpose<perm=[1,0]>(x)  y = Cast<to=1>(t) }
  - domain: cuda
    types: {a: fusable}
    definition: AddAdd (a, b, c) => (y) { t = Add(a, b)  y = Add(t, c) }
  - domain: cuda
    types: {a: fusable}
    definition: MulMul (a, b, c) => (y) { t = Mul(a, b)  y = Mul(t, c) }
  - domain: cuda
    types: {a: fusable}
    definition: AddMul (a, b, c) => (y) { t = Add(a, b)  y = Mul(t, c) }
  - domain: cuda
    types: {a: fusable}
    definition: MulAdd (a, b, c) => (y) { t = Mul(a, b)  y = Add(t, c) }
  - domain: cuda
    types: {a: fusable}
    definition: SubMul (a, b, c) => (y) { t = Sub(a, b)  y = Mul(t, c) }
  - domain: cuda
    types: {a: fusable}
    definition: MulSub (a, b, c) => (y) { t = Mul(a, b)  y = Sub(t, c) }
  - domain: cuda
    types: {x: fusable}
    definition: MulSigmoid (x) => (y) { s = Sigmoid(x)  y = Mul(x, s) }
  - domain: cuda
    types: {x: fusable}
    definition: MulMulSigmoid (x, y) => (z) { s = Sigmoid(y)  g = Mul(y, s)  z = Mul(x, g) }
  - domain: cuda
    types: {a: fusable}
    definition: MulMulAdd (a, b, c, d) => (y) { s = Mul(a, b)  t = Mul(c, d)  y = Add(s, t) }
  - domain: cuda
    doc: Before opset 15 there is no CastLike, so a 1 of the right type comes from exp(0).
    types: {x: fusable}
    definition:
      - |
        NegXplus1 (x) => (y) { c = Constant<value=float {1}>()  one = CastLike(c, x)  y = Sub(one, x) }
      - |
        NegXplus1 (x) => (y) { s = Sign(x)  zero = Sub(s, s)  one = Exp(zero)  y = Sub(one, x) }

rules:
  - id: fuse-transpose-cast-to-half
    doc: One pass over the matrix instead of two.
    numerics: exact
    priority: 10
    match: |
      y = Cast<to=float16, saturate=_>(Transpose<perm=@perm>(x))
        | Transpose<perm=@perm>(Cast<to=float16, saturate=_>(x))
    types: {x: [float]}
    where: perm == [1, 0]
    replace: y = cuda.Transpose2DCastFP16(x)
    tests:
      - given: |
          g (float[2,3] x) => (float16[3,2] y) { t = Transpose(x)  y = Cast<to=10>(t) }
        expect: y = cuda.Transpose2DCastFP16(x)
      - given: |
          g (float[2,3,4] x) => (float16[4,3,2] y) { t = Cast<to=10>(x)  y = Transpose(t) }
        blocked_by: perm
      - given: |
          g (float16[2,3] x) => (float16[3,2] y) { t = Transpose(x)  y = Cast<to=10>(t) }
        blocked_by: types

  - id: fuse-transpose-cast-to-float
    doc: One pass over the matrix instead of two.
    numerics: exact
    priority: 10
    match: |
      y = Cast<to=float, saturate=_>(Transpose<perm=@perm>(x))
        | Transpose<perm=@perm>(Cast<to=float, saturate=_>(x))
    types: {x: [float16]}
    where: perm == [1, 0]
    replace: y = cuda.Transpose2DCastFP32(x)
    tests:
      - given: |
          g (float16[2,3] x) => (float[3,2] y) { t = Transpose(x)  y = Cast<to=1>(t) }
        expect: y = cuda.Transpose2DCastFP32(x)
      - given: |
          g (float16[2,3,4] x) => (float[4,3,2] y) { t = Cast<to=1>(x)  y = Transpose(t) }
        blocked_by: perm
      - given: |
          g (float[2,3] x) => (float[3,2] y) { t = Transpose(x)  y = Cast<to=1>(t) }
        blocked_by: types

  - id: fuse-gated-silu
    doc: The gate of Llama's MLP reads each input once.
    priority: 10
    match: |
      y = Mul(a, Mul(b, Sigmoid(b)))
        | Mul(Mul(a, b), Sigmoid(b))
        | Mul(Mul(a, Sigmoid(b)), b)
    types: {a: fusable}
    replace: y = cuda.MulMulSigmoid(a, b)
    tests:
      - given: |
          g (float[2] a, float[2] b) => (float[2] y) { s = Sigmoid(b)  t = Mul(b, s)  y = Mul(t, a) }
        expect: y = cuda.MulMulSigmoid(a, b)
      - given: |
          g (double[2] a, double[2] b) => (double[2] y) { s = Sigmoid(b)  t = Mul(b, s)  y = Mul(t, a) }
        blocked_by: types

  - id: fuse-silu
    doc: The sigmoid is never stored.
    priority: 10
    match: y = Mul(a, Sigmoid(a))
    types: {a: fusable}
    replace: y = cuda.MulSigmoid(a)
    tests:
      - given: |
          g (float[2] a) => (float[2] y) { s = Sigmoid(a)  y = Mul(s, a) }
        expect: y = cuda.MulSigmoid(a)
      - given: |
          g (double[2] a) => (double[2] y) { s = Sigmoid(a)  y = Mul(s, a) }
        blocked_by: types

  - id: fuse-sum-of-products
    doc: Neither product is stored, as in a rotary embedding.
    priority: 10
    match: |
      s = Mul(a, b)
      t = Mul(c, d)
      y = Add(s, t)
    types: {a: fusable}
    when: not left_to_runtime([s, t, y])
    replace: y = cuda.MulMulAdd(a, b, c, d)
    tests:
      - given: |
          g (float[2] a, float[2] b) => (float[2] y) { s = Mul(a, b)  t = Mul(b, b)  y = Add(s, t) }
        expect: y = cuda.MulMulAdd(a, b, b, b)
      - given: |
          g (int32[2] a, int32[2] b) => (int32[2] y) { s = Mul(a, b)  t = Mul(b, b)  y = Add(s, t) }
        blocked_by: types

  - id: fuse-add-add
    doc: The inner sum is never stored.
    match: |
      t = Add(a, b)
      y = Add(t, c)
    types: {a: fusable}
    when: not left_to_runtime([t, y])
    replace: y = cuda.AddAdd(a, b, c)
    tests:
      - given: |
          g (float[2] a, float[2] b, float[2] c) => (float[2] y) { t = Add(a, b)  y = Add(t, c) }
        expect: y = cuda.AddAdd(a, b, c)
      - given: |
          g (float[2] a, float[2] b) => (float[2] y)
          { t = Add(a, b)  s = Add(t, a)  y = LayerNormalization(s, b) }
        blocked_by: left_to_runtime
      - given: |
          g (int32[2] a, int32[2] b, int32[2] c) => (int32[2] y) { t = Add(a, b)  y = Add(t, c) }
        blocked_by: types

  - id: fuse-mul-mul
    doc: The inner product is never stored.
    match: |
      t = Mul(a, b)
      y = Mul(t, c)
    types: {a: fusable}
    when: not left_to_runtime([t, y])
    replace: y = cuda.MulMul(a, b, c)
    tests:
      - given: |
          g (float[2] a, float[2] b, float[2] c) => (float[2] y) { t = Mul(a, b)  y = Mul(t, c) }
        expect: y = cuda.MulMul(a, b, c)
      - given: |
          g (int32[2] a, int32[2] b, int32[2] c) => (int32[2] y) { t = Mul(a, b)  y = Mul(t, c) }
        blocked_by: types

  - id: fuse-add-mul
    doc: The inner sum is never stored.
    match: |
      t = Add(a, b)
      y = Mul(t, c)
    types: {a: fusable}
    when: not left_to_runtime([t, y])
    replace: y = cuda.AddMul(a, b, c)
    tests:
      - given: |
          g (float[2] a, float[2] b, float[2] c) => (float[2] y) { t = Add(a, b)  y = Mul(t, c) }
        expect: y = cuda.AddMul(a, b, c)
      - given: |
          g (float[2] x) => (float[2] y) <float one = {1}> { e = Erf(x)  t = Add(e, one)  y = Mul(t, x) }
        blocked_by: left_to_runtime
      - given: |
          g (int32[2] a, int32[2] b, int32[2] c) => (int32[2] y) { t = Add(a, b)  y = Mul(t, c) }
        blocked_by: types

  - id: fuse-mul-add
    doc: The inner product is never stored.
    match: |
      t = Mul(a, b)
      y = Add(t, c)
    types: {a: fusable}
    when: not left_to_runtime([t, y])
    replace: y = cuda.MulAdd(a, b, c)
    tests:
      - given: |
          g (float[2] a, float[2] b, float[2] c) => (float[2] y) { t = Mul(a, b)  y = Add(t, c) }
        expect: y = cuda.MulAdd(a, b, c)
      - given: |
          g (float[2] x, float[2] v, float[2] k) => (float[2] y)
          { r = Sqrt(v)  n = Div(x, r)  t = Mul(n, k)  y = Add(t, k) }
        blocked_by: left_to_runtime
      - given: |
          g (int32[2] a, int32[2] b, int32[2] c) => (int32[2] y) { t = Mul(a, b)  y = Add(t, c) }
        blocked_by: types

  - id: fuse-sub-mul
    doc: The inner difference is never stored.
    match: |
      t = Sub(a, b)
      y = Mul(t, c)
    types: {a: fusable}
    when: not left_to_runtime([t, y])
    replace: y = cuda.SubMul(a, b, c)
    tests:
      - given: |
          g (float[2] a, float[2] b, float[2] c) => (float[2] y) { t = Sub(a, b)  y = Mul(t, c) }
        expect: y = cuda.SubMul(a, b, c)
      - given: |
          g (int32[2] a, int32[2] b, int32[2] c) => (int32[2] y) { t = Sub(a, b)  y = Mul(t, c) }
        blocked_by: types

  - id: fuse-mul-sub
    doc: The inner product is never stored.
    match: |
      t = Mul(a, b)
      y = Sub(t, c)
    types: {a: fusable}
    when: not left_to_runtime([t, y])
    replace: y = cuda.MulSub(a, b, c)
    tests:
      - given: |
          g (float[2] a, float[2] b, float[2] c) => (float[2] y) { t = Mul(a, b)  y = Sub(t, c) }
        expect: y = cuda.MulSub(a, b, c)
      - given: |
          g (int32[2] a, int32[2] b, int32[2] c) => (int32[2] y) { t = Mul(a, b)  y = Sub(t, c) }
        blocked_by: types

  - id: fuse-one-minus
    doc: The constant is not read.
    numerics: exact
    priority: -10
    match: y = Sub(1, a)
    types: {a: fusable}
    replace: y = cuda.NegXplus1(a)
    tests:
      - given: |
          g (float[2] a) => (float[2] y) <float one = {1}> { y = Sub(one, a) }
        expect: y = cuda.NegXplus1(a)
      - given: |
          g (int32[2] a) => (int32[2] y) <int32 one = {1}> { y = Sub(one, a) }
        blocked_by: types
