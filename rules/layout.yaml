# Moving Transposes to where they meet, as in a channels-last model with channels-first operators.
#
# Each rule lifts a Transpose over one operator that reads it. `lifting_pays` looks at the whole region
# and tells which operators should change their layout; interpreter/analysis/layout.cpp lists the same
# operators as this pack. Transposes that meet are merged in transposes.yaml.
version: 1
import: [prelude]
defaults: {optimizes: [compute, memory]}

define:
  # Transpose has no kernel for narrower types.
  plain: floats + integers + [bool, string, bfloat16]
  is_pointwise(op): has_trait(op, "elementwise") or has_trait(op, "broadcasts") or op == PRelu
  is_private(t): len(readers(t)) == 1 and not is_output(t)
  is_number(v): known(size(v) == 1)
  # A convolution takes in the constant that follows it.
  follows_convolution(x, t): has_trait(producer(x), "convolution") and is_private(x) and is_private(t)
  # The perm that is left when these axes of the transposed tensor are dropped.
  without(p, axes): |
    let kept = [a for i, a in enumerate(p) if i not in positive(axes, len(p))]
    [index(sorted(kept), a) for a in kept]
  # The perm that leaves new axes of size 1 in their places.
  around(p, added): |
    let old = [i for i in range(len(p) + len(added)) if i not in added]
    [i if i in added else old[p[index(old, i)]] for i in range(len(p) + len(added))]
  # Whether a Pad that copies from the tensor takes no more than the tensor has.
  stays_inside(pads, axes, x): all(n == 0 or 0 < n < shape(x)[a] for n, a in zip(values(pads), axes * 2))

patterns:
  # An operand in the layout from before the Transpose, with the axes that broadcasting would add.
  turned_back(v, @p): |
    Transpose<perm=@(inverse(p))>(Unsqueeze?(v, @(range(len(p) - rank(v)) if rank(v) < len(p) else absent)))

rules:
  # Operators without an axis

  - id: lift-transpose-over-unary
    doc: An elementwise operator whose other operands are single numbers does not depend on the layout.
    numerics: close
    match: |
      t = Transpose<perm=@p>(x)
      y = @op<...attrs>(before..., t, after...)
    types: {y: plain}
    shared: [t]
    where: is_pointwise(op) and rank(y) == len(p) and all(is_number(v) for v in before + after if present(v))
    when: lifting_pays(t, y)
    replace: y = Transpose<perm=@p>(@op<...attrs>(before..., x, after...))
    tests:
      - given: |
          g (float[2,3] x) => (float[2,3] y) <float one = {1}> {
            t = Transpose(x)  u = Relu(t)  v = Sub(one, u)  y = Transpose(v)
          }
        expect: y = Transpose(Transpose(Sub(1, Relu(x))))
      - given: g (float[2,3] x) => (float[3,2] y) { t = Transpose(x)  y = Relu(t) }
        blocked_by: lifting_pays
      - given: g (float[2,3] x) => (float[2,3] y)
          { t = Transpose(x)  u = Hardmax(t)  y = Transpose(u) }
        blocked_by: is_pointwise

  - id: lift-transpose-over-join
    doc: An operator that broadcasts does not depend on the layout if all its operands change theirs.
    numerics: close  # A runtime may add up many operands in an order that depends on their layout.
    match: |
      t = Transpose<perm=@p>(x)
      y = @op<...attrs>(before..., t, after...)
    types: {y: plain}
    shared: [t]
    where: (has_trait(op, "broadcasts") or op == PRelu) and rank(y) == len(p)
    when: |
      not all(is_number(v) for v in before + after)
      lifting_pays(t, y) or (follows_convolution(x, t) and const(before + after))
    replace: |
      y = Transpose<perm=@p>(@op<...attrs>(
        [turned_back(v, @p) for v in before]..., x, [turned_back(v, @p) for v in after]...))
    tests:
      - given: g (float[2,3,4] x) => (float[2,3,4] y) <float[3] k = {1, 2, 3}>
          { t = Transpose<perm=[2,0,1]>(x)  u = Div(k, t)  y = Transpose<perm=[1,2,0]>(u) }
        expect: g (float[2,3,4] x) => (float[2,3,4] y) <float[1,3,1] k = {1, 2, 3}>
          { u = Div(k, x)  t = Transpose<perm=[2,0,1]>(u)  y = Transpose<perm=[1,2,0]>(t) }
      - given: g (float[2,3] x, float[3,2] z) => (float[2,3] y)
          { t = Transpose(x)  u = Sub(z, t)  y = Transpose(u) }
        expect: y = Transpose(Transpose(Sub(Transpose(z), x)))
      - given: g (float[2,3] a, float[2,1] b) => (float[3,2] y)
          { s = Transpose(a)  t = Transpose(b)  y = Sub(s, t) }
        expect: y = Transpose(Sub(a, Transpose(Transpose(b))))
      - given: g (float[2,3] x, float[3,2] z) => (float[3,2] y) { t = Transpose(x)  y = Sub(z, t) }
        blocked_by: lifting_pays
      - given: g (float[2,3] x) => (float[2,3] y) <float[2,2] k = {1, 2, 3, 4}>
          { t = Transpose(x)  u = MatMul(t, k)  y = Transpose(u) }
        blocked_by: has_trait

  - id: lift-transpose-over-quantization
    doc: Each element keeps its scale and zero point, if their axis moves with it.
    match: |
      t = Transpose<perm=@p>(x)
      y = QuantizeLinear<axis=@axis, block_size=0, ...attrs>(t, scale, zero?)
        | DequantizeLinear<axis=@axis, block_size=0, ...attrs>(t, scale, zero?)
    types: {y: plain}
    shared: [t]
    where: |
      rank(scale) == 0 or (rank(scale) == 1 and opset >= 13)
      dtype(x) != int32  # ONNX Runtime would quantise the result again, which it cannot to int32.
    when: lifting_pays(t, y)
    replace: |
      y = Transpose<perm=@p>(
        @(producer(y))<axis=@(p[axis] if rank(scale) > 0 else axis), ...attrs>(x, scale, zero))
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

  # Operators with axes

  - id: lift-transpose-over-concat
    doc: The parts can be joined along the same axis where it was, if all change their layout.
    match: |
      t = Transpose<perm=@p>(x)
      y = Concat<axis=@axis>(before..., t, after...)
    shared: [t]
    when: lifting_pays(t, y)
    replace: |
      y = Transpose<perm=@p>(Concat<axis=@(p[axis])>(
        [turned_back(v, @p) for v in before]..., x, [turned_back(v, @p) for v in after]...))
    tests:
      - given: g (float[2,3] x, float[3,4] z) => (float[6,3] y)
          { t = Transpose(x)  u = Concat<axis=1>(z, t)  y = Transpose(u) }
        expect: y = Transpose(Transpose(Concat<axis=0>(Transpose(z), x)))
      - given: g (float[2,3] a) => (float[3,4] y) { t = Transpose(a)  y = Concat<axis=1>(t, t) }
        blocked_by: lifting_pays

  - id: lift-transpose-over-softmax
    doc: These operators work along one axis, which need not be moved for them.
    numerics: close
    match: |
      t = Transpose<perm=@p>(x)
      y = @op<axis=@axis, ...attrs>(t, picks?)
    shared: [t]
    where: |
      # Before opset 13 Softmax took in all the axes from this one on.
      (has_trait(op, "softmax") and opset >= 13) or op == LpNormalization or (op == Gather and rank(picks) == 1)
    when: lifting_pays(t, y)
    replace: y = Transpose<perm=@p>(@op<axis=@(p[axis]), ...attrs>(x, picks?))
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
        blocked_by: opset >= 13

  - id: lift-transpose-over-cumsum
    doc: A running sum follows its axis.
    match: |
      t = Transpose<perm=@p>(x)
      y = CumSum<...attrs>(t, @axis)
    shared: [t]
    when: lifting_pays(t, y)
    replace: y = Transpose<perm=@p>(CumSum<...attrs>(x, @(p[values(axis)[0]])))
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
      y = @op<keepdims=@keep, axes=@listed, noop_with_empty_axes=@noop>(t, @given?)
    shared: [t]
    where: |
      let written = default(listed, default(given, []))
      has_trait(op, "reduction") and op not in [ArgMax, ArgMin] and (len(written) > 0 or default(noop, 0) == 0)
      let axes = written if len(written) > 0 else range(len(p))
    when: is_private(t) or lifting_pays(t, y)
    replace: |
      y = Transpose<perm=@(p if keep != 0 else without(p, axes))>(@op<keepdims=@keep>(x, @(permuted(p, axes))))
    tests:
      - given: g (float[N,4,5,3] x) => (float[N,3] y) <int64[2] a = {-1, 2}>
          { t = Transpose<perm=[0,3,1,2]>(x)  y = ReduceMean<keepdims=0>(t, a) }
        expect: y = Transpose<perm=[0,1]>(ReduceMean<keepdims=0>(x, [2, 1]))
      - given: |
          <ir_version: 7, opset_import: ["" : 11]>
          g (float[2,3,4] x) => (float[4,1,3] y)
          { t = Transpose<perm=[2,0,1]>(x)  y = ReduceMax<axes=[1]>(t) }
        expect: y = Transpose<perm=[2,0,1]>(ReduceMax<axes=[0]>(x))
      - given: g (float[2,3] x) => (float y) { t = Transpose(x)  y = ReduceSum<keepdims=0>(t) }
        expect: y = Transpose(ReduceSum<keepdims=0>(x, [1, 0]))
      - given: g (float[2,3] x) => (float[3,2] y)
          { t = Transpose(x)  y = ReduceSum<noop_with_empty_axes=1>(t) }
        blocked_by: noop

  - id: lift-transpose-over-argmax
    doc: The same axis can be searched where it was, which leaves less to transpose.
    match: |
      t = Transpose<perm=@p>(x)
      y = @op<axis=@axis, keepdims=@keep, ...rest>(t)
    shared: [t]
    where: op in [ArgMax, ArgMin]
    when: is_private(t) or lifting_pays(t, y)
    replace: |
      y = Transpose<perm=@(p if keep != 0 else without(p, [axis]))>(@op<axis=@(p[axis]), keepdims=@keep, ...rest>(x))
    tests:
      - given: g (float[2,3,4] x) => (int64[4,3] y)
          { t = Transpose<perm=[2,0,1]>(x)  y = ArgMax<axis=1, keepdims=0>(t) }
        expect: y = Transpose<perm=[1,0]>(ArgMax<axis=0, keepdims=0>(x))

  - id: lift-transpose-over-pad
    doc: Padding a transposed tensor is padding the original, with the amounts permuted.
    match: |
      t = Transpose<perm=@p>(x)
      y = Pad<mode=@mode>(t, pads, value?, @axes?)
    shared: [t]
    where: |
      let listed = permuted(p, default(axes, range(len(p))))
      mode == "constant" or stays_inside(pads, listed, x)
      let order = range(2 * len(axes)) if present(axes) else inverse(p) + [len(p) + i for i in inverse(p)]
    when: lifting_pays(t, y)
    replace: |
      y = Transpose<perm=@p>(Pad<mode=@mode>(x, Gather(pads, @order), value, @(listed if present(axes) else absent)))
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
      y = Slice(t, starts, ends, @axes?, steps?)
    shared: [t]
    when: lifting_pays(t, y)
    replace: y = Transpose<perm=@p>(Slice(x, starts, ends, @(permuted(p, default(axes, range(size(starts))))), steps))
    tests:
      - given: g (float[2,3] x) => (float[2,1] y) <int64[1] a = {1}, int64[1] b = {2}>
          { t = Transpose(x)  u = Slice(t, a, b)  y = Transpose(u) }
        expect: y = Transpose(Transpose(Slice(x, [1], [2], [1])))
      - given: g (float[2,3] x) => (float[2,2] y) <int64[1] a = {1}, int64[1] b = {3}>
          { t = Transpose(x)  y = Slice(t, a, b) }
        blocked_by: pays

  - id: lift-transpose-over-tile
    doc: Each axis is repeated as often wherever it is.
    match: |
      t = Transpose<perm=@p>(x)
      y = Tile(t, repeats)
    shared: [t]
    when: lifting_pays(t, y)
    replace: y = Transpose<perm=@p>(Tile(x, Gather(repeats, @(inverse(p)))))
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
      y = Squeeze(t, @axes)
    shared: [t]
    where: len(axes) > 0
    when: lifting_pays(t, y)
    replace: y = Transpose<perm=@(without(p, axes))>(Squeeze(x, @(sorted(permuted(p, axes)))))
    tests:
      - given: g (float[2,1,3] x) => (float[2,3] y) <int64[1] a = {-1}>
          { t = Transpose<perm=[2,0,1]>(x)  u = Squeeze(t, a)  y = Transpose(u) }
        expect: y = Transpose(Transpose(Squeeze(x, [1])))

  - id: lift-transpose-over-pick
    doc: One entry of an axis can be taken where the axis was, and the others keep their order.
    match: |
      t = Transpose<perm=@p>(x)
      y = Gather<axis=@axis>(t, pick)
    shapes: {pick: []}
    shared: [t]
    when: lifting_pays(t, y)
    replace: y = Transpose<perm=@(without(p, [axis]))>(Gather<axis=@(p[axis])>(x, pick))
    tests:
      - given: g (float[2,4,3] x) => (float[2,3] y) <int64 i = {-1}>
          { t = Transpose<perm=[1,0,2]>(x)  y = Gather(t, i) }
        expect: y = Transpose<perm=[0,1]>(Gather<axis=1>(x, -1))
      - given: g (float[2,4,3] x) => (float[1,2,3] y) <int64[1] i = {-1}>
          { t = Transpose<perm=[1,0,2]>(x)  y = Gather(t, i) }
        blocked_by: shapes

  - id: lift-transpose-over-unsqueeze
    doc: New axes of size 1 can be added first, and left in place.
    match: |
      t = Transpose<perm=@p>(x)
      y = Unsqueeze(t, @axes)
    shared: [t]
    where: len(p) > 0  # ONNX Runtime's optimiser fails on the Transposes of a scalar.
    when: lifting_pays(t, y)
    replace: y = Transpose<perm=@(around(p, axis_of(axes, y)))>(Unsqueeze(x, @axes))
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
      ys... = Split<axis=@axis, ...attrs>(t, sizes?)
    shared: [t]
    when: lifting_pays(t, ys[0])
    replace: |
      parts... = Split<axis=@(p[axis]), ...attrs>(x, sizes)
      ys... = [Transpose<perm=@p>(part) for part in parts]...
    tests:
      - given: g (float[2,4] x) => (float[2,2] y, float[2,2] z) {
            t = Transpose(x)  a, b = Split<num_outputs=2>(t)  y = Transpose(a)  z = Transpose(b)
          }
        expect: |
          a, b = Split<axis=1, num_outputs=2>(x)
          y = Transpose(Transpose(a))
          z = Transpose(Transpose(b))
      - given: g (float[2,4] x) => (float[2,2] y, float[2,2] b)
          { t = Transpose(x)  y, b = Split<num_outputs=2>(t) }
        blocked_by: lifting_pays

  - id: skip-transpose-before-shape
    doc: Only the sizes need to be put in their new order.
    kind: eliminate
    match: y = Shape<start=@start, end=@end>(Transpose<perm=@p>(x))
    replace: y = Gather(Shape(x), @(p[start:default(end, len(p))]))
    tests:
      - given: g (float[N,M,K] x) => (int64[2] y)
          { t = Transpose<perm=[1,2,0]>(x)  y = Shape<start=1>(t) }
        expect: y = Gather(Shape(x), [2, 0])
      - given: g (float[N,M] x) => (int64[2] y, float[M,N] t) { t = Transpose(x)  y = Shape(t) }
        blocked_by: shared
