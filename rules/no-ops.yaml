# Operators that leave their input as it is, or whose effect nothing sees.
version: 1
import: [prelude]
defaults: {kind: eliminate, optimizes: [compute, memory], priority: 100}

rules:
  - id: remove-identity
    doc: Identity copies its input.
    optimizes: [memory]
    match: y = Identity(x)
    replace: y = x
    tests:
      - given: g (float[2] x) => (float[2] y) { t = Identity(x)  y = Relu(t) }
        expect: y = Relu(x)

  - id: remove-dropout
    doc: Outside training, Dropout drops nothing.
    match: y = Dropout<..._>(x, _, false | "")
    replace: y = x
    tests:
      - given: g (float[2] x) => (float[2] y) { t, mask = Dropout(x)  y = Relu(t) }
        expect: y = Relu(x)
      - given: g (float[2] x, float r, bool train) => (float[2] y) { y = Dropout(x, r, train) }
        blocked_by: "false"
      - given: |
          <ir_version: 3, opset_import: ["" : 6]>
          g (float[2] x) => (float[2] y) { y = Dropout<is_test=0>(x) }
        blocked_by: is_test

  - id: remove-dropout-of-nothing
    doc: With a ratio of 0, Dropout keeps every element in training too, and scales by 1.
    match: y = Dropout<..._>(x, 0, _)
    replace: y = x
    tests:
      - given: g (float[2] x) => (float[2] y) <float r = {0}, bool train = {1}>
          { t = Dropout(x, r, train)  y = Relu(t) }
        expect: y = Relu(x)
      - given: g (float[2] x, bool train) => (float[2] y) <float r = {0.5}>
          { y = Dropout(x, r, train) }
        blocked_by: "0"

  - id: remove-dropout-with-mask
    doc: Outside training the mask is all true, which ONNX defines from opset 12 on.
    optimizes: [compute]
    opset: {min: 12}
    match: y, mask = Dropout<..._>(x, _, false | "") | Dropout<..._>(x, 0, _)
    where: const(shape(x))
    when: size(x) <= 65536
    replace: |
      y = x
      mask = ConstantOfShape<value=true>(@(shape(x)))
    tests:
      - given: g (float[2] x) => (float[2] y) { t, mask = Dropout(x)  y = Where(mask, t, x) }
        expect: y = Where([true, true], x, x)
      - given: g (float[N] x) => (float[N] y, bool[N] mask) { y, mask = Dropout(x) }
        blocked_by: const(shape(x))

  - id: remove-noop-by-shape
    doc: These operators can change a tensor only by changing its shape.
    match: y = @op<..._>(x, _)
    where: |
      op in [Reshape, Flatten, Squeeze, Expand, Tile, Split, ReduceProd, ReduceMax, ReduceMin]
      shape(y) == shape(x)
    replace: y = x
    tests:
      - given: g (float[N,4] x) => (float[N,4] y) <int64[2] s = {-1, 4}>
          { t = Reshape(x, s)  y = Relu(t) }
        expect: y = Relu(x)
      - given: g (float[N,4] x) => (float[N,4] y) { t = Split<num_outputs=1>(x)  y = Relu(t) }
        expect: y = Relu(x)
      - given: g (float[N] x) => (float[4] y) <int64[1] s = {4}> { y = Expand(x, s) }
        blocked_by: shape(y) == shape(x)

  - id: remove-sum-of-one
    doc: The sum or mean of one element is that element, though it may turn -0 into 0.
    numerics: close
    match: y = @op<..._>(x, _)
    where: op in [ReduceSum, ReduceMean, GlobalAveragePool] and shape(y) == shape(x)
    replace: y = x
    tests:
      - given: g (float[N,1] x) => (float[N,1] y) <int64[1] a = {1}>
          { t = ReduceMean(x, a)  y = Relu(t) }
        expect: y = Relu(x)
      - given: g (float[N,1] x) => (float[1,1] y) { y = ReduceSum(x) }
        blocked_by: shape(y) == shape(x)

  - id: remove-whole-slice
    doc: A Slice that walks forward and keeps every size takes every element in order.
    match: y = Slice(x, starts, ends, _, @steps?)
    where: |
      all(step == 1 for step in default(steps, []))
      shape(y) == shape(x) or (values(starts) == [0] * size(ends) and min(values(ends)) == int64_max)
    replace: y = x
    tests:
      - given: g (float[N,4] x) => (float[N,4] y)
          <int64[1] a = {0}, int64[1] b = {9}, int64[1] k = {1}>
          { t = Slice(x, a, b, k)  y = Relu(t) }
        expect: y = Relu(x)
      - given: g (float[N] x) => (float[?] y) <int64[1] a = {0}, int64[1] b = {9}>
          { y = Slice(x, a, b) }
        blocked_by: shape(y) == shape(x)
      - given: g (float[4] x) => (float[4] y) <int64[1] a = {-1}, int64[1] b = {-9}>
          { y = Slice(x, a, b, a, a) }
        blocked_by: step == 1

  - id: remove-whole-gather
    doc: Picking every entry of an axis in order picks the whole tensor.
    match: |
      i = @listed | Range(0, _, 1)
      y = Gather<axis=@axis>(x, i)
    shared: [i]
    where: |
      shape(i) == [shape(x)[axis]]
      not present(listed) or positive(values(listed), size(i)) == range(size(i))
    replace: y = x
    tests:
      - given: g (float[N,1] x) => (float[N,1] y) <int64[1] i = {-1}>
          { t = Gather<axis=1>(x, i)  y = Relu(t) }
        expect: y = Relu(x)
      - given: g (float[2] x) => (float[2] y) <int64[2] i = {1, 0}> { y = Gather(x, i) }
        blocked_by: range(size(i))
      - given: g (float[N] x) => (float[N] y) <int64 zero = {0}, int64 one = {1}>
          { n = Size(x)  i = Range(zero, n, one)  t = Gather(x, i)  y = Relu(t) }
        expect: y = Relu(x)

  - id: remove-noop-pad-or-tile
    doc: Padding by nothing and tiling once add nothing, whatever the shape.
    match: y = Pad<mode=_>(x, 0, _, _) | Tile(x, 1)
    replace: y = x
    tests:
      - given: g (float[N] x) => (float[N] y) <int64[2] p = {0, 0}> { t = Pad(x, p)  y = Relu(t) }
        expect: y = Relu(x)
      - given: g (float[4] x) => (float[4] y) <int64[2] p = {1, -1}> { y = Pad(x, p) }
        blocked_by: "0"

  - id: remove-single-operand
    doc: With one input there is nothing to combine.
    match: y = Concat<axis=_>(x) | Sum(x) | Mean(x) | Min(x) | Max(x)
    replace: y = x
    tests:
      - given: g (float[2] x) => (float[2] y) { t = Concat<axis=0>(x)  y = Relu(t) }
        expect: y = Relu(x)

  - id: remove-empty-concat-input
    doc: An input of length 0 along the axis contributes nothing.
    optimizes: [compute]
    match: y = Concat<axis=@axis>(before..., empty, after...)
    where: |
      shape(empty)[axis] == 0
      # Where all are empty, the first gives the other sizes.
      len(before) > 0 or shape(after[0])[axis] > 0
        or other_sizes(empty, axis) == other_sizes(after[0], axis)
    replace: y = Concat<axis=@axis>(before..., after...)
    tests:
      - given: g (float[2,3] a, float[2,0] e) => (float[2,6] y) { y = Concat<axis=-1>(a, e, a) }
        expect: y = Concat<axis=-1>(a, a)
      - given: g (float[0,3] a, float[0,2] e) => (float[0,5] y) { y = Concat<axis=1>(a, e) }
        blocked_by: shape(empty)[axis] == 0
      - given: g (float[0,2] e, float[N,1] a) => (float[?,?] y) { y = Concat<axis=0>(e, a) }
        blocked_by: other_sizes

  - id: remove-unbounded-clip
    doc: Without bounds, Clip at most rounds an infinity to the largest finite number.
    numerics: close
    match: y = Clip(x)
    replace: y = x
    tests:
      - given: g (float[2] x) => (float[2] y) { t = Clip(x)  y = Neg(t) }
        expect: y = Neg(x)

  - id: remove-unit-pool
    doc: >
      An unpadded window of one element that visits every position returns the input, though a
      runtime's MaxPool may round -inf to the lowest finite number.
    numerics: close
    match: |
      y = MaxPool<kernel_shape=@window, auto_pad=_, ceil_mode=_>(x)
        | AveragePool<kernel_shape=@window, auto_pad=_, ceil_mode=_, count_include_pad=_>(x)
    where: all(side == 1 for side in window)
    replace: y = x
    tests:
      - given: g (float[1,2,3] x) => (float[1,2,3] y)
          { t = MaxPool<kernel_shape=[1], strides=[1]>(x)  y = Relu(t) }
        expect: y = Relu(x)
      - given: g (float[1,2,3] x) => (float[1,2,2] y) { y = MaxPool<kernel_shape=[2]>(x) }
        blocked_by: side == 1

  - id: remove-neutral-operand
    doc: A neutral operand that does not enlarge the shape changes no number.
    match: |
      y = Mul(x, 1) | Div(x, 1) | Pow(x, 1) | And(x, true) | Or(x, false) | Xor(x, false)
        | Add(whole, 0) | Sub(whole, 0)
    types: {whole: integers}
    replace: y = x | whole?
    tests:
      - given: g (float[N,2] x) => (float[N,2] y) <float[2] k = {1, 1}>
          { t = Mul(k, x)  y = Relu(t) }
        expect: y = Relu(x)
      - given: g (float[N] x) => (float[2] y) <float[2] k = {0, 0}> { y = Add(x, k) }
        blocked_by: "0"
      - given: g (int32[N] x) => (int32[N] y) <int32 k = {0}> { t = Sub(x, k)  y = Neg(t) }
        expect: y = Neg(x)
      - given: g (float[N] x) => (float[N] y) <float k = {0}> { y = Add(x, k) }
        blocked_by: types

  - id: remove-zero-term
    doc: Adding a zero changes no number, though it may turn -0 into 0.
    numerics: close
    match: y = Add(x, 0) | Sub(x, 0)
    replace: y = x
    tests:
      - given: g (float[N,2] x) => (float[N,2] y) <float[2] k = {0, 0}>
          { t = Add(k, x)  y = Relu(t) }
        expect: y = Relu(x)
      - given: g (float[N] x) => (float[2] y) <float[2] k = {0, 0}> { y = Add(x, k) }
        blocked_by: "0"

  - id: remove-decided-where
    doc: Where always picks the same tensor, though a runtime's may turn -0 into 0.
    numerics: close
    match: y = Where(true, x, other) | Where(false, other, x) | Where(other, x, x)
    where: broadcasts_to(shape(other), shape(x))
    replace: y = x
    tests:
      - given: g (float[N] x, float k) => (float[N] y) <bool c = {0}>
          { t = Where(c, k, x)  y = Relu(t) }
        expect: y = Relu(x)
      - given: g (bool[2,3] c, float[3] x) => (float[2,3] y) { y = Where(c, x, x) }
        blocked_by: broadcasts_to

  - id: remove-double-negation
    doc: Each of these operators is its own inverse.
    match: |
      t = @op(x)
      y = @op(t)
    shared: [t]
    where: op in [Neg, Not, BitwiseNot]
    replace: y = x
    tests:
      - given: g (float[2] x) => (float[2] y) { a = Neg(x)  b = Neg(a)  y = Relu(b) }
        expect: y = Relu(x)
      - given: g (float[2] x) => (float[2] y) { t = Reciprocal(x)  y = Reciprocal(t) }
        blocked_by: op in

  - id: remove-repeated-operator
    doc: These operators leave their own results alone, and rounding leaves whole numbers alone.
    match: |
      t = @first(_)
      y = @second(t)
    shared: [t]
    where: |
      second in [Relu, Abs, Sign, Ceil, Floor, Round]
      first == second or all(op in [Ceil, Floor, Round] for op in [first, second])
    replace: y = t
    tests:
      - given: g (float[2] x) => (float[2] y) { t = Floor(x)  y = Round(t) }
        expect: y = Floor(x)
      - given: g (float[2] x) => (float[2] y) { t = Floor(x)  y = Relu(t) }
        blocked_by: first == second

  # After the fusions, which may need an attention mask at its full size.
  - id: remove-expand-before-broadcast
    doc: The reader broadcasts anyway, as each size that Expand sets is that of another operand.
    priority: 10
    match: |
      wide = Expand(x, _)
      y = @op<...attrs>(before..., wide, after...)
    where: has_trait(op, "broadcasts") and is_covered(wide, before[-2:] + [x] + after[:2])
    replace: y = @op<...attrs>(before..., x, after...)
    tests:
      - given: g (float[2,1] x, float[3] z) => (float[2,3] y) <int64[2] s = {2, 3}>
          { wide = Expand(x, s)  y = Sub(z, wide) }
        expect: y = Sub(z, x)
      - given: g (float[2,1] x, float[N] z) => (float[2,3] y) <int64[2] s = {2, 3}>
          { wide = Expand(x, s)  y = Sub(z, wide) }
        blocked_by: is_covered

  - id: remove-neg-before-argmax
    doc: Negation reverses the order of floats and keeps their ties.
    match: y = @op<...attrs>(Neg(x))
    types: {x: [float, float16]}
    where: op in [ArgMax, ArgMin]
    replace: y = @(ArgMin if op == ArgMax else ArgMax)<...attrs>(x)
    tests:
      - given: g (float[2,3] x) => (int64[2,1] y) { t = Neg(x)  y = ArgMax<axis=1>(t) }
        expect: y = ArgMin<axis=1>(x)
      - given: g (int32[3] x) => (int64[1] y) { t = Neg(x)  y = ArgMax(t) }
        blocked_by: types

  - id: remove-monotone-before-argmax
    doc: >
      An increasing function keeps the order, but in floating point it also makes ties, as between
      Sigmoid(20) and Sigmoid(30), and there another index may win.
    numerics: lossy
    match: |
      t = Softmax<axis=@along>(x) | LogSoftmax<axis=@along>(x) | @f(x)
      y = @op<axis=@axis, ...attrs>(t)
    shared: [t]
    where: |
      op in [ArgMax, ArgMin]
      has_trait(f, "increasing") if present(f) else same_axis(along, axis, x)
    replace: y = @op<axis=@axis, ...attrs>(x)
    tests:
      - given: g (float[2,3] x) => (int64[2,1] y) { t = Softmax(x)  y = ArgMax<axis=1>(t) }
        expect: y = ArgMax<axis=1>(x)
      - given: g (float[2,3] x) => (int64[1,3] y) { t = Softmax(x)  y = ArgMax<axis=0>(t) }
        blocked_by: same_axis
