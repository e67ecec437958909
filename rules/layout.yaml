# Moving Transposes to where they meet, as in a channels-last model with channels-first operators.
#
# A rule here either removes a Transpose or lifts it over the operator that reads it. None moves one
# back toward the inputs, so they cannot undo each other. `pays` looks ahead, and only tells whether
# a step is worth taking: every rule holds without it.
version: 1
import: [prelude]
defaults: {optimizes: [compute, memory], priority: 1}

define:
  # Transpose has no kernel for narrower types.
  plain: floats + integers + [bool, string, bfloat16]
  is_binary(op): has_trait(op, "broadcasts") or op == PRelu
  is_pointwise(op): has_trait(op, "elementwise") or is_binary(op)
  with_axes: [PRelu, QuantizeLinear, DequantizeLinear, Concat, Pad, Slice, Split, Tile, Gather,
              Squeeze, Unsqueeze, CumSum, LpNormalization]
  is_crossable(op): |
    op != Transpose and (has_trait(op, "broadcasts") or has_trait(op, "elementwise")
                         or op in with_axes or has_trait(op, "softmax"))
  # At most one axis beside the batch is longer than 1, so a Reshape changes its layout.
  is_pooled(v): known(rank(v) > 2 and len([n for n in shape(v)[1:] if not known(n == 1)]) < 2)
  # Whether the node that makes v has several inputs with a layout to keep.
  is_join(v): |
    len([w for w in inputs(v)
         if not const(w) and (not is_pooled(w) or known(shape(w) == shape(v)))]) > 1
  # One step along all paths. Going forward, they stop at joins.
  forward(vs): |
    [w for v in vs for w in (readers(v) if is_crossable(producer(v)) and known(not is_join(v))
                             and not is_output(v) else [v])][:12]
  backward(vs): |
    [w for v in vs for w in (inputs(v) if is_crossable(producer(v)) else [v]) if not const(w)][:12]
  forward_thrice(vs): forward(forward(forward(vs)))
  # Most paths end within three steps.
  ahead(vs): |
    [w for near in [forward_thrice(vs)]
     for w in (near if forward(near) == near else forward_thrice(forward_thrice(near)))]
  behind(vs): |
    backward(backward(backward(backward(backward(backward(backward(backward(backward(vs)))))))))
  is_private(t): len(readers(t)) == 1 and not is_output(t)
  # What becomes of t when it has come to the node that makes v. It is "gone" if it merges with
  # another Transpose or is needless, "left" if it can go on from there, and otherwise "stuck".
  fate(v, t, p): |
    "gone" if producer(v) == Transpose
    else fate_in_reduction(v, p) if has_trait(producer(v), "reduction")
    else [fate_in_join(v, t, p, sources) for sources in [behind([v])]][0]
    if is_crossable(producer(v)) and known(is_join(v)) else "stuck"
  fate_in_reduction(v, p): |
    "gone" if known(rank(v) < 2 or rank(v) == 2 < len(p) and p[0] == 0
                    or is_pooled(v) and is_private(v) and producer(readers(v)[0]) == Transpose)
    else "left" if known(rank(v) < len(p) or is_pooled(v)) else "stuck"
  fate_in_join(v, t, p, sources): |
    "stuck" if not known(all(attribute(w, "perm") == p if producer(w) == Transpose
                             else is_pooled(w) and not is_pooled(v) for w in sources))
    else "gone" if known(any(w != t and producer(w) == Transpose and is_private(w)
                             for w in sources))
    else "left"
  # With one reader t only moves. With more it is copied, and one copy at most may be left; but a
  # join that goes straight on, as inside a Gelu, is taken to lead to the other.
  pays(t, p, y): |
    all(producer(r) == Transpose for r in readers(y)) and not is_output(y)
    or not is_output(t) and any(
      any((fate(v, t, p) != "stuck") == is_alone for v in ends) == is_alone
      and (is_alone or is_one([v for v in ends if fate(v, t, p) == "left" and not goes_straight_on(v)]))
      for ends in [ahead(readers(t))] for is_alone in [len(readers(t)) == 1])
  is_one(vs): all(v == vs[0] for v in vs)
  goes_straight_on(v): |
    producer(v) == Add and is_private(v)
    and all(producer(r) == Mul and not is_join(r) for r in readers(v))
  # The perm that is left when these axes of the transposed tensor are dropped.
  without(p, axes): |
    [index(sorted(kept), a) for kept in [[a for i, a in enumerate(p) if i not in axes]]
     for a in kept]

patterns:
  maybe_transposed(x, @p): Transpose<perm=@p>(x) | ""

rules:
  # Operators without an axis

  - id: lift-transpose-over-unary
    doc: An elementwise operator whose other operands are scalars does not depend on the layout.
    numerics: close
    match: |
      t = Transpose<perm=@p>(x)
      y = @op<...attrs>(before..., t, after...)
    types: {y: plain}
    shared: [t]
    where: |
      is_pointwise(op) and len(before) + len(after) < 4 and rank(y) == len(p)
      all(size(other) == 1 and rank(other) <= len(p) for other in before + after if present(other))
      pays(t, p, y)
    replace: y = Transpose<perm=@p>(@op<...attrs>(before..., x, after...))
    tests:
      - given: |
          g (float[2,3] x) => (float[2,3] y) <float one = {1}> {
            t = Transpose(x)  u = Relu(t)  v = Sub(one, u)  y = Transpose(v)
          }
        expect: y = Transpose(Transpose(Sub(1, Relu(x))))
      - given: |
          g (float[2,3] x) => (float[3,2] y) {
            t = Transpose(x)  s = Sigmoid(t)  y = Mul(t, s)
          }
        expect: y = Mul(Transpose(x), Transpose(Sigmoid(x)))
      - given: g (float[2,3] x) => (float[3,2] y) { t = Transpose(x)  y = Relu(t) }
        blocked_by: pays
      - given: g (float[2,3] x) => (float[2,3] y)
          { t = Transpose(x)  u = Hardmax(t)  y = Transpose(u) }
        blocked_by: is_pointwise

  - id: lift-transpose-over-constant
    doc: An elementwise operator does not depend on the layout if its constant is transposed too.
    match: |
      t = Transpose<perm=@p>(x)
      y = @op<...attrs>(t, @right) | @op<...attrs>(@left, t)
    shared: [t]
    where: |
      let own = shape(left) if present(left) else shape(right)
      is_binary(op) and product(own) > 1 and len(own) <= len(p)
      let dims = [1] * (len(p) - len(own)) + own
      let back = inverse(p)
      # A convolution takes the constant in.
      pays(t, p, y) or (has_trait(producer(x), "convolution") and is_private(t) and is_private(x))
    replace: |
      y = Transpose<perm=@p>(@op<...attrs>(Transpose<perm=@back>(Reshape(left, @dims)), x)
                             | @op<...attrs>(x, Transpose<perm=@back>(Reshape(right?, @dims))))
    tests:
      - given: g (float[2,3] x) => (float[2,3] y) <float[2] k = {1, 2}>
          { t = Transpose(x)  u = Sub(t, k)  y = Transpose(u) }
        expect: g (float[2,3] x) => (float[2,3] y) <float[2,1] k = {1, 2}>
          { u = Sub(x, k)  t = Transpose<perm=[1,0]>(u)  y = Transpose(t) }
      - given: g (float[2,3,4] x) => (float[2,3,4] y) <float[3] k = {1, 2, 3}>
          { t = Transpose<perm=[2,0,1]>(x)  u = Div(k, t)  y = Transpose<perm=[1,2,0]>(u) }
        expect: g (float[2,3,4] x) => (float[2,3,4] y) <float[1,3,1] k = {1, 2, 3}>
          { u = Div(k, x)  t = Transpose<perm=[2,0,1]>(u)  y = Transpose<perm=[1,2,0]>(t) }
      - given: g (float[2,3] x) => (float[2,3] y) <float[2,2] k = {1, 2, 3, 4}>
          { t = Transpose(x)  u = MatMul(t, k)  y = Transpose(u) }
        blocked_by: is_binary

  - id: lift-transpose-over-gate
    doc: An operand with one value for each channel takes the other layout by a Reshape.
    match: |
      t = Transpose<perm=@p>(x)
      y = @op<...attrs>(t, right) | @op<...attrs>(left, t)
    shared: [t]
    where: |
      let gate = default(left, right)
      is_binary(op) and not const(gate) and is_pooled(gate) and not is_pooled(t)
      rank(gate) == len(p) and p[0] == 0 and producer(gate) != Transpose
      let target = reshape_target(shape(gate), permuted(shape(gate), inverse(p)))
      is_safe_target(target) and pays(t, p, y)
    replace: |
      y = Transpose<perm=@p>(@op<...attrs>(Reshape(left, @target), x)
                             | @op<...attrs>(x, Reshape(right?, @target)))
    tests:
      - given: g (float[N,2,3] x, float[N,1,2] gate) => (float[N,2,3] y)
          { t = Transpose<perm=[0,2,1]>(x)  u = Mul(t, gate)  y = Transpose<perm=[0,2,1]>(u) }
        expect: |
          y = Transpose<perm=[0,2,1]>(Transpose<perm=[0,2,1]>(Mul(x, Reshape(gate, [0, 2, 1]))))
      - given: g (float[2,2,3] x, float[2,1,2] gate) => (float[2,2,3] y)
          { t = Transpose<perm=[1,2,0]>(x)  u = Mul(t, gate)  y = Transpose<perm=[2,0,1]>(u) }
        blocked_by: p[0] == 0

  - id: lift-transpose-over-quantization
    doc: Each element keeps its scale and zero point, if their axis moves with it.
    match: |
      t = Transpose<perm=@p>(x)
      y = QuantizeLinear<axis=@axis, block_size=0, ...attrs>(t, scale, zero?)
        | DequantizeLinear<axis=@axis, block_size=0, ...attrs>(t, scale, zero?)
    types: {y: plain}
    shared: [t]
    where: |
      let op = producer(y)
      let along = axis if rank(scale) == 0 else p[axis]
      rank(scale) <= 1 and (rank(scale) == 0 or opset >= 13) and pays(t, p, y)
    replace: y = Transpose<perm=@p>(@op<axis=@along, ...attrs>(x, scale, zero))
    tests:
      - given: |
          g (float[2,3] x) => (float[2,3] y) <float[2] s = {0.5, 2}, uint8[2] z = {128, 3}> {
            t = Transpose(x)  q = QuantizeLinear(t, s, z)  d = DequantizeLinear(q, s, z)
            y = Transpose(d)
          }
        expect: |
          q = QuantizeLinear<axis=0>(x, [0.5, 2], [128, 3])
          y = Transpose(Transpose(DequantizeLinear<axis=0>(q, [0.5, 2], [128, 3])))
      - given: |
          g (float[2,3] x, float[2,2] w) => (float[3,2] y) <float s = {0.5}> {
            t = Transpose(x)  q = QuantizeLinear(t, s)  d = DequantizeLinear(q, s)  y = MatMul(d, w)
          }
        blocked_by: pays

  # Joins

  - id: merge-transposes-around-gate
    doc: A tensor combined with a function of itself, as in SiLU, does not depend on the layout.
    kind: eliminate
    priority: 2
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
    doc: Operands with the same permutation can be combined first, and transposed once.
    kind: eliminate
    numerics: close  # A runtime may add up many operands in an order that depends on their layout.
    priority: 2
    match: |
      s = Transpose<perm=@p>(a)
      t = Transpose<perm=@p>(b)
      u = maybe_transposed(c, @p)
      y = @op<...attrs>(s, t, u?, maybe_transposed(d, @p))
    shared: [s, t, u]
    where: |
      is_binary(op)
      # The result is no larger than one of them.
      any(not known(any(n == 1 and not known(m == 1) for n, m in zip(shape(v), shape(y))))
          for v in [s, t])
      (s != t and any(is_private(v) for v in inputs(y))) or pays(s, p, y)
    replace: y = Transpose<perm=@p>(@op<...attrs>(a, b, c?, d?))
    tests:
      - given: g (float[2,3] a, float[2,1] b) => (float[3,2] y)
          { s = Transpose(a)  t = Transpose(b)  y = Sub(s, t) }
        expect: y = Transpose<perm=[1,0]>(Sub(a, b))
      - given: g (float[N,3] a, float[M,3] b, float[1,3] c) => (float[3,?] y)
          { s = Transpose(a)  t = Transpose(b)  u = Transpose(c)  y = Max(s, t, u) }
        expect: y = Transpose<perm=[1,0]>(Max(a, b, c))
      - given: g (float[2,3] a) => (float[2,3] y)
          { t = Transpose(a)  u = Mul(t, t)  y = Transpose(u) }
        expect: y = Transpose(Transpose(Mul(a, a)))
      - given: g (float[1,3] a, float[2,1] b) => (float[3,2] y)
          { s = Transpose(a)  t = Transpose(b)  y = Sub(s, t) }
        blocked_by: zip(shape(v), shape(y))

  - id: cancel-transposes-around-binary
    doc: Transposing one operand and undoing that on the result is transposing the other operand.
    kind: eliminate
    numerics: close
    priority: 0
    match: |
      t = Transpose<perm=@p>(x)
      y = Transpose<perm=@q>(@op<...attrs>(t, right, @k?) | @op<...attrs>(left, t, @k?))
    where: |
      let other = default(left, right)
      is_binary(op) and p == inverse(q) and rank(other) == len(p) and other != t and not const(x)
      let dims = [1] * (len(p) - rank(k)) + shape(k) if present(k) else []
      0 not in dims
    replace: |
      third = Transpose<perm=@q>(Reshape(k, @dims)) | ""
      y = @op<...attrs>(Transpose<perm=@q>(left), x, third)
        | @op<...attrs>(x, Transpose<perm=@q>(right?), third)
    tests:
      - given: g (float[2,3] x, float[3,2] z) => (float[2,3] y)
          { t = Transpose(x)  u = Sub(z, t)  y = Transpose(u) }
        expect: y = Sub(Transpose<perm=[1,0]>(z), x)
      - given: g (float[2,3] x, float[3,2] z) => (float[2,3] y) <float[2] k = {1, 2}>
          { t = Transpose(x)  u = Max(t, k, z)  y = Transpose(u) }
        expect: g (float[2,3] x, float[3,2] z) => (float[2,3] y) <float[2,1] k = {1, 2}>
          { t = Transpose<perm=[1,0]>(z)  y = Max(x, t, k) }
      - given: g (float[2,3] x, float[2] z) => (float[2,3] y)
          { t = Transpose(x)  u = Sub(z, t)  y = Transpose(u) }
        blocked_by: rank(other)

  - id: merge-transposes-before-concat
    doc: Parts with the same permutation can be joined first, and transposed once.
    kind: eliminate
    optimizes: [compute]
    priority: 2
    match: |
      s = Transpose<perm=@p>(a)
      t = Transpose<perm=@p>(b)
      u = maybe_transposed(c, @p)
      v = maybe_transposed(d, @p)
      y = Concat<axis=@axis>(s, t, u?, v?, maybe_transposed(e, @p), maybe_transposed(f, @p),
                             maybe_transposed(g, @p), maybe_transposed(h, @p))
    shared: [s, t, u, v]
    where: |
      (s != t or present(c)) and (any(is_private(part) for part in inputs(y)) or pays(s, p, y))
      let along = p[axis]
    replace: y = Transpose<perm=@p>(Concat<axis=@along>(a, b, c?, d?, e?, f?, g?, h?))
    tests:
      - given: g (float[2,3] a, float[4,3] b) => (float[3,6] y)
          { s = Transpose(a)  t = Transpose(b)  y = Concat<axis=-1>(s, t) }
        expect: y = Transpose<perm=[1,0]>(Concat<axis=0>(a, b))
      - given: g (float[2,3] a) => (float[3,4] y) { t = Transpose(a)  y = Concat<axis=1>(t, t) }
        blocked_by: s != t

  - id: cancel-transposes-around-concat
    doc: Transposing one part and undoing that on the whole is transposing the other part.
    kind: eliminate
    optimizes: [compute]
    priority: 0
    match: |
      t = Transpose<perm=@p>(x)
      y = Transpose<perm=@q>(Concat<axis=@axis>(t, right) | Concat<axis=@axis>(left, t))
    where: |
      p == inverse(q) and default(left, right) != t and not const(x)
      let along = p[axis]
    replace: |
      y = Concat<axis=@along>(Transpose<perm=@q>(left), x)
        | Concat<axis=@along>(x, Transpose<perm=@q>(right?))
    tests:
      - given: g (float[2,3] x, float[3,4] z) => (float[6,3] y)
          { t = Transpose(x)  u = Concat<axis=1>(z, t)  y = Transpose(u) }
        expect: y = Concat<axis=0>(Transpose<perm=[1,0]>(z), x)
      - given: g (float[2,2,2] x, float[2,2,2] z) => (float[2,2,4] y) {
            t = Transpose<perm=[1,2,0]>(x)  u = Concat<axis=0>(z, t)  y = Transpose<perm=[1,2,0]>(u)
          }
        blocked_by: inverse(q)

  # Operators with axes

  - id: cancel-transposes-around-softmax
    doc: These operators work along one axis, which need not be moved for them.
    kind: eliminate
    numerics: close
    match: |
      t = Transpose<perm=@p>(x)
      y = @op<axis=@axis, ...attrs>(t, picks?)
    shared: [t]
    where: |
      has_trait(op, "softmax") or op in [LpNormalization, Gather]
      op != Gather or rank(picks) == 1
      # Before opset 13 Softmax took in all the axes from this one on.
      let first = positive(axis, len(p))
      let is_flat = opset < 13 and has_trait(op, "softmax")
      not is_flat or p[first:] == range(first, len(p))
      let along = p[axis]
      pays(t, p, y)
    replace: y = Transpose<perm=@p>(@op<axis=@along, ...attrs>(x, picks?))
    tests:
      - given: g (float[2,3] x) => (float[2,3] y)
          { t = Transpose(x)  u = Softmax(t)  y = Transpose(u) }
        expect: y = Transpose(Transpose(Softmax<axis=0>(x)))
      - given: g (float[2,3] x) => (float[2,2] y) <int64[2] i = {2, 0}>
          { t = Transpose(x)  u = Gather(t, i)  y = Transpose(u) }
        expect: y = Transpose(Transpose(Gather<axis=1>(x, [2, 0])))
      - given: |
          <ir_version: 7, opset_import: ["" : 12]>
          g (float[2,3] x) => (float[2,3] y) { t = Transpose(x)  u = Softmax(t)  y = Transpose(u) }
        blocked_by: not is_flat

  - id: lift-transpose-over-cumsum
    doc: A running sum follows its axis.
    match: |
      t = Transpose<perm=@p>(x)
      y = CumSum<...attrs>(t, @axis)
    shared: [t]
    where: |
      let along = p[values(axis)[0]]
      pays(t, p, y)
    replace: y = Transpose<perm=@p>(CumSum<...attrs>(x, @along))
    tests:
      - given: g (float[2,3] x) => (float[2,3] y) <int64 a = {-1}>
          { t = Transpose(x)  u = CumSum<reverse=1>(t, a)  y = Transpose(u) }
        expect: y = Transpose(Transpose(CumSum<reverse=1>(x, 0)))
      - given: g (float[2,3] x) => (float[3,2] y) <int64 a = {0}>
          { t = Transpose(x)  y = CumSum(t, a) }
        blocked_by: pays

  - id: lift-transpose-over-reduction
    doc: The same axes can be reduced where they were, which leaves less to transpose.
    numerics: close
    match: |
      t = Transpose<perm=@p>(x)
      y = @op<keepdims=@keep, axis=@axis, axes=@listed, noop_with_empty_axes=@noop,
              ...rest>(t, @given?)
    shared: [t]
    where: |
      has_trait(op, "reduction")
      let written = [axis] if present(axis) else default(listed, default(given, []))
      len(written) > 0 or default(noop, 0) == 0
      let axes = permuted(p, written) if len(written) > 0 else range(len(p))
      let q = p if keep != 0 else without(p, [index(p, a) for a in axes])
      let axis2 = axes[0] if present(axis) else axis
      let listed2 = axes if present(listed) else listed
      let given2 = axes if present(given) else given
      q == range(len(q)) or is_private(t) or pays(t, p, y)
    replace: |
      u = @op<keepdims=@keep, axis=@axis2, axes=@listed2, ...rest>(x, @given2)
      y = Transpose<perm=@q>(u)
    tests:
      - given: g (float[N,4,5,3] x) => (float[N,3] y) <int64[2] a = {-1, 2}>
          { t = Transpose<perm=[0,3,1,2]>(x)  y = ReduceMean<keepdims=0>(t, a) }
        expect: y = Transpose<perm=[0,1]>(ReduceMean<keepdims=0>(x, [2, 1]))
      - given: |
          <ir_version: 7, opset_import: ["" : 11]>
          g (float[2,3,4] x) => (float[4,1,3] y)
          { t = Transpose<perm=[2,0,1]>(x)  y = ReduceMax<axes=[1]>(t) }
        expect: y = Transpose<perm=[2,0,1]>(ReduceMax<axes=[0]>(x))
      - given: g (float[2,3,4] x) => (int64[4,3] y)
          { t = Transpose<perm=[2,0,1]>(x)  y = ArgMax<axis=1, keepdims=0>(t) }
        expect: y = Transpose<perm=[1,0]>(ArgMax<axis=0, keepdims=0>(x))
      - given: g (float[2,3] x) => (float y) { t = Transpose(x)  y = ReduceSum<keepdims=0>(t) }
        expect: y = Transpose(ReduceSum<keepdims=0>(x))
      - given: g (float[2,3] x) => (float[3,2] y)
          { t = Transpose(x)  y = ReduceSum<noop_with_empty_axes=1>(t) }
        blocked_by: noop

  - id: merge-transposes-around-pad
    doc: >
      Padding a transposed tensor is padding the original, with the amounts permuted, as long as it
      does not copy more than the tensor has.
    kind: eliminate
    match: |
      t = Transpose<perm=@p>(x)
      y = Pad<mode=@mode>(t, pads, value?, @axes?)
    shared: [t]
    where: |
      let listed = permuted(p, default(axes, range(len(p))))
      mode == "constant" or all(n == 0 or 0 < n < shape(x)[a]
                                for n, a in zip(values(pads), listed * 2))
      let order = (range(2 * len(axes)) if present(axes)
                   else [side + i for side in [0, len(p)] for i in inverse(p)])
      let moved = listed if present(axes) else axes
      pays(t, p, y)
    replace: y = Transpose<perm=@p>(Pad<mode=@mode>(x, Gather(pads, @order), value, @moved))
    tests:
      - given: g (float[2,3] x) => (float[4,7] y) <int64[4] pads = {1, 2, 3, 0}>
          { t = Transpose(x)  u = Pad(t, pads)  y = Transpose(u) }
        expect: y = Transpose(Transpose(Pad(x, [2, 1, 0, 3])))
      - given: g (float[2,3] x) => (float[3,3] y) <int64[2] pads = {1, 0}, int64[1] a = {-1}>
          { t = Transpose(x)  u = Pad<mode="edge">(t, pads, "", a)  y = Transpose(u) }
        expect: y = Transpose(Transpose(Pad<mode="edge">(x, [1, 0], "", [0])))
      - given: g (float[N,3] x) => (float[?,3] y) <int64[4] pads = {0, 2, 0, 0}>
          { t = Transpose(x)  u = Pad<mode="reflect">(t, pads)  y = Transpose(u) }
        blocked_by: mode ==

  - id: lift-transpose-over-slice
    doc: The same bounds can be applied to the axes where they were.
    match: |
      t = Transpose<perm=@p>(x)
      y = Slice(t, starts, ends, @listed?, steps?)
    shared: [t]
    where: |
      let axes = permuted(p, default(listed, range(size(starts))))
      pays(t, p, y)
    replace: y = Transpose<perm=@p>(Slice(x, starts, ends, @axes, steps))
    tests:
      - given: g (float[2,3] x) => (float[2,1] y) <int64[1] a = {1}, int64[1] b = {2}>
          { t = Transpose(x)  u = Slice(t, a, b)  y = Transpose(u) }
        expect: y = Transpose(Transpose(Slice(x, [1], [2], [1])))
      - given: g (float[2,3] x) => (float[1,2] y) <int64[1] a = {1}, int64[1] b = {2}>
          { t = Transpose(x)  y = Slice(t, a, b) }
        blocked_by: pays

  - id: lift-transpose-over-tile
    doc: Each axis is repeated as often wherever it is.
    match: |
      t = Transpose<perm=@p>(x)
      y = Tile(t, repeats)
    shared: [t]
    where: |
      let back = inverse(p)
      pays(t, p, y)
    replace: y = Transpose<perm=@p>(Tile(x, Gather(repeats, @back)))
    tests:
      - given: g (float[2,3,1] x) => (float[4,9,1] y) <int64[3] n = {1, 2, 3}>
          { t = Transpose<perm=[2,0,1]>(x)  u = Tile(t, n)  y = Transpose<perm=[1,2,0]>(u) }
        expect: y = Transpose<perm=[1,2,0]>(Transpose<perm=[2,0,1]>(Tile(x, [2, 3, 1])))
      - given: g (float[2,3] x) => (float[3,4] y) <int64[2] n = {1, 2}>
          { t = Transpose(x)  y = Tile(t, n) }
        blocked_by: pays

  - id: lift-transpose-over-squeeze
    doc: An axis can be dropped where it was, and the others keep their order.
    match: |
      t = Transpose<perm=@p>(x)
      y = Squeeze(t, @dropped) | Gather<axis=@axis>(t, pick)
    shared: [t]
    where: |
      len(dropped) > 0 if present(dropped) else rank(pick) == 0
      let axes = sorted(permuted(p, default(dropped, [axis])))  # Before opset 11 they must be.
      let op = producer(y)
      let along = axes[0] if present(pick) else axis
      let q = without(p, [index(p, a) for a in axes])
      q == range(len(q)) or pays(t, p, y)
    replace: y = Transpose<perm=@q>(@op<axis=@along>(x, pick | @axes))
    tests:
      - given: g (float[2,1,3] x) => (float[2,3] y) <int64[1] a = {-1}>
          { t = Transpose<perm=[2,0,1]>(x)  u = Squeeze(t, a)  y = Transpose(u) }
        expect: y = Transpose(Transpose(Squeeze(x, [1])))
      - given: g (float[2,4,3] x) => (float[2,3] y) <int64 i = {-1}>
          { t = Transpose<perm=[1,0,2]>(x)  y = Gather(t, i) }
        expect: y = Transpose<perm=[0,1]>(Gather<axis=1>(x, -1))
      - given: g (float[2,4,3] x) => (float[1,2,3] y) <int64[1] i = {-1}>
          { t = Transpose<perm=[1,0,2]>(x)  y = Gather(t, i) }
        blocked_by: rank(pick)

  - id: lift-transpose-over-unsqueeze
    doc: New axes of size 1 can be added first, and left in place.
    match: |
      t = Transpose<perm=@p>(x)
      y = Unsqueeze(t, @added)
    shared: [t]
    where: |
      let axes = axis_of(added, y)
      let old = [i for i in range(rank(y)) if i not in axes]
      let q = [i if i in axes else old[p[index(old, i)]] for i in range(rank(y))]
      pays(t, p, y)
    replace: y = Transpose<perm=@q>(Unsqueeze(x, @axes))
    tests:
      - given: g (float[2,3] x) => (float[2,1,3] y) <int64[1] a = {1}>
          { t = Transpose(x)  u = Unsqueeze(t, a)  y = Transpose(u) }
        expect: y = Transpose(Transpose<perm=[2,1,0]>(Unsqueeze(x, [1])))
      - given: g (float[2,3] x) => (float[3,1,2] y) <int64[1] a = {1}>
          { t = Transpose(x)  y = Unsqueeze(t, a) }
        blocked_by: pays

  - id: lift-transpose-over-split
    doc: The same axis can be split where it was, and each part transposed.
    match: |
      t = Transpose<perm=@p>(x)
      a, b = Split<axis=@axis, ...attrs>(t, sizes?)
    shared: [t]
    where: |
      let along = p[axis]
      not is_output(a) and not is_output(b) and not is_output(t)
      let others = [r for r in readers(t) if r != a]
      all(fate(v, t, p) == "gone" for v in ahead(others + readers(a) + readers(b)))
    replace: |
      left, right = Split<axis=@along, ...attrs>(x, sizes)
      a = Transpose<perm=@p>(left)
      b = Transpose<perm=@p>(right)
    tests:
      - given: g (float[2,4] x) => (float[2,2] y, float[2,2] z) {
            t = Transpose(x)  a, b = Split<num_outputs=2>(t)  y = Transpose(a)  z = Transpose(b)
          }
        expect: |
          a, b = Split<axis=1, num_outputs=2>(x)
          y = Transpose(Transpose(a))
          z = Transpose(Transpose(b))
      - given: g (float[2,4] x) => (float[2,2] y, float[2,2] b)
          { t = Transpose(x)  a, b = Split<num_outputs=2>(t)  y = Transpose(a) }
        blocked_by: is_output

  # The Splits that it makes for the parts are equal, and merge.
  - id: cancel-transposes-around-split
    doc: A part that is transposed again can be split from the original.
    kind: eliminate
    priority: 0
    match: |
      t = Transpose<perm=@p>(x)
      before..., part, after... = Split<axis=@axis, ...attrs>(t, sizes?)
      y = Transpose<perm=@q>(part)
    shared: [t, part]
    where: |
      let n = len(before)
      let m = len(after)
      n + m < 16 and p == inverse(q)
      all(not is_output(v) and all(producer(r) == Transpose for r in readers(v))
          for v in before + [part] + after)
      let along = p[axis]
    replace: |
      @n..., y, @m... = Split<axis=@along, ...attrs>(x, sizes)
    tests:
      - given: g (float[2,6] x) => (float[2,2] y)
          { t = Transpose(x)  a, b, c = Split<num_outputs=3>(t)  y = Transpose(b) }
        expect: a, y, c = Split<axis=1, num_outputs=3>(x)
      - given: g (float[2,6] x) => (float[2,2] y, float[2,2] c)
          { t = Transpose(x)  a, b, c = Split<num_outputs=3>(t)  y = Transpose(b) }
        blocked_by: is_output

  - id: skip-transpose-before-shape
    doc: Only the sizes need to be put in their new order.
    kind: eliminate
    priority: 0
    match: y = Shape<start=@start, end=@end>(Transpose<perm=@p>(x))
    where: let order = p[start:default(end, len(p))]
    replace: y = Gather(Shape(x), @order)
    tests:
      - given: g (float[N,M,K] x) => (int64[2] y)
          { t = Transpose<perm=[1,2,0]>(x)  y = Shape<start=1>(t) }
        expect: y = Gather(Shape(x), [2, 0])
      - given: g (float[N,M] x) => (int64[2] y, float[M,N] t) { t = Transpose(x)  y = Shape(t) }
        blocked_by: shared
