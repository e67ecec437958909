# Any rewrite may leave a form that ONNX Runtime's own optimiser gets wrong. These rules come last, and
# write the same sum in a way that it gets right. They have no target, as users leave that optimiser on.
version: 1
import: [prelude]
defaults: {optimizes: [stability], stage: fuse, priority: -10}

define:
  # Whether two shapes may look equal to ONNX Runtime, which trusts the names of axes.
  look_equal(s, t): |
    len(s) == len(t) and all(m == n if const([m, n]) else not const(m) and not const(n)
                             for m, n in zip(s, t))
  # Whether the operators that read v are one of these lists.
  only_read_by(v, ops): not is_output(v) and [producer(r) for r in readers(v)] in ops
  # Whether the runtime makes a SkipLayerNormalization of this Add, and the norm that follows.
  becomes_skip_norm(a, b, y): |
    rank(a) == 3 and look_equal(shape(a), shape(b)) and only_read_by(
      y, [[LayerNormalization], [RMSNormalization], [ReduceMean, Sub], [Sub, ReduceMean]])
  # That kernel gives the shape of its first input, and broadcasts only the batch of its second.
  # Other sizes it refuses, which --target onnxruntime accepts for axes of one name.
  suits_skip_norm(first, second, y): |
    known(shape(first)[0] == shape(y)[0]
          and ("onnxruntime" in targets or shape(first)[1:] == shape(second)[1:]))
  # Whether a term looks like a bias of the product x, though it may make the sum y larger than x.
  is_false_bias(term, x, y): |
    look_equal(shape(term), shape(x)[-rank(term):]) and not known(shape(y) == shape(x))
  # Whether the runtime takes such a term into the Gemm that makes x, or into the Gelu that reads y.
  becomes_bias(term, x, y): |
    let row = shape(x)[-1:]
    (producer(x) == MatMul and rank(x) == 2 and is_false_bias(term, x, y))
      or (only_read_by(y, [[Gelu]]) and look_equal(shape(term), row) and not known(shape(term) == row))

rules:
  - id: swap-terms-before-norm
    doc: A runtime that fuses a sum with its norm takes the batch size from the first term.
    once: true
    match: y = Add(a, b)
    types: {y: [float, float16, bfloat16]}
    when: |
      becomes_skip_norm(a, b, y) and inputs(y) == [a, b]
      not suits_skip_norm(a, b, y) and suits_skip_norm(b, a, y)
    replace: y = Add(b, a)
    tests:
      - given: |
          g (float[A,3,2] a, float[B,3,2] m, float[2] s) => (float[?,3,2] y)
          { b = Mul(a, m)  t = Add(a, b)  y = LayerNormalization(t, s) }
        expect: y = LayerNormalization(Add(Mul(a, m), a), s)
      - given: |
          g (float[A,3,2] a, float[B,3,2] m, float[2] s) => (float[?,3,2] y)
          { b = Mul(a, m)  t = Add(b, a)  y = LayerNormalization(t, s) }
        blocked_by: suits_skip_norm

  - id: keep-sum-out-of-norm
    doc: Sum adds as Add does, but is not fused into a norm whose kernel cannot broadcast.
    match: y = Add(a, b)
    types: {y: [float, float16, bfloat16]}
    opset: {min: 8}
    when: |
      becomes_skip_norm(a, b, y)
      not suits_skip_norm(a, b, y) and not suits_skip_norm(b, a, y)
    replace: y = Sum(a, b)
    tests:
      - given: |
          g (float[A,3,2] a, float[B,3,2] b, float[2] s) => (float[?,3,2] y)
          { t = Add(a, b)  y = LayerNormalization(t, s) }
        expect: y = LayerNormalization(Sum(a, b), s)
      - given: |
          g (float[A,3,2] a, float[2] s) => (float[A,3,2] y)
          { b = Relu(a)  t = Add(a, b)  y = LayerNormalization(t, s) }
        blocked_by: suits_skip_norm
      - given: |
          g (float[1,3,2] a, float[B,3,2] b, float[2] s) => (float[B,3,2] y)
          { t = Add(a, b)  y = LayerNormalization(t, s) }
        blocked_by: becomes_skip_norm

  - id: keep-term-out-of-bias
    doc: Sum adds as Add does, but is not taken for the bias of a kernel that cannot broadcast.
    match: y = Add(x, term)
    types: {y: floats}
    opset: {min: 8}
    when: becomes_bias(term, x, y)
    replace: y = Sum(x, term)
    tests:
      - given: |
          g (float[A,2] x, float[2,2] w, float[B,2] z) => (float[?,2] y)
          { t = MatMul(x, w)  y = Add(t, z) }
        expect: y = Sum(MatMul(x, w), z)
      - given: |
          <ir_version: 10, opset_import: ["" : 20]>
          g (float[3,A] x, float[B] b) => (float[3,?] y) { t = Add(x, b)  y = Gelu(t) }
        expect: y = Gelu(Sum(x, b))
      - given: |
          g (float[A,2] x, float[2,2] w) => (float[A,2] y) { t = MatMul(x, w)  y = Add(t, x) }
        blocked_by: becomes_bias

  - id: keep-term-out-of-gemm
    doc: After a Gemm it is the other way round, and Sum is taken for the bias.
    match: |
      x = Gemm<..._>(_, _)
      y = Sum(x, term)
    shared: [x]
    when: is_false_bias(term, x, y)
    replace: y = Add(x, term)
    tests:
      - given: |
          g (float[A,2] x, float[2,2] w, float[B,2] z) => (float[?,2] y)
          { t = Gemm(x, w)  y = Sum(t, z) }
        expect: y = Add(Gemm(x, w), z)
      - given: |
          g (float[A,2] x, float[2,2] w) => (float[A,2] y) { t = Gemm(x, w)  y = Sum(t, x) }
        blocked_by: is_false_bias
