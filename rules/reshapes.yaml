# Reshape, Flatten, Squeeze, Unsqueeze and Expand: constant targets, chains and round trips.
#
# In a Reshape target, 0 copies the input's size and -1 takes what is left. A -1 fails beside a size
# of 0, so the two go together only where the original would have failed too.
version: 1

define:
  reductions: [ReduceL1, ReduceL2, ReduceLogSum, ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin,
               ReduceProd, ReduceSum, ReduceSumSquare, ArgMax, ArgMin]
  unary: [Abs, Cast, Ceil, Celu, Clip, Cos, Elu, Erf, Exp, Floor, Gelu, HardSigmoid, HardSwish,
          IsInf, IsNaN, LeakyRelu, Log, Mish, Neg, Not, Reciprocal, Relu, Round, Selu, Sigmoid,
          Sign, Sin, Softplus, Softsign, Sqrt, Swish, Tanh]
  broadcasting: [Add, Sub, Mul, Div, Mod, Pow, Min, Max, Sum, And, Or, Xor, Equal, Less, Greater,
                 LessOrEqual, GreaterOrEqual, Where]

rules:
  # Constant targets

  - id: fix-reshape-target
    doc: A size that is fixed, copied from the input or the only one left needs no computing.
    kind: eliminate
    optimizes: [compute]
    priority: 50
    match: y = Reshape<allowzero=_>(x, s)
    where: |
      not const(s)
      let target = reshape_target(shape(x), shape(y))
      count(target, -1) <= 1
      -1 not in target or all([shape(y)[i] > 0 or -1 in values(s)[:i] + values(s)[i + 1:]
                               for i, n in enumerate(target) if n == 0])
    replace: y = Reshape(x, @target)
    tests:
      - given: |
          g (float[B,S,6] x) => (float[B,S,2,3] y) <int64[2] heads = {2, 3}> {
            lead = Shape<end=2>(x)  s = Concat<axis=0>(lead, heads)  y = Reshape(x, s)
          }
        expect: y = Reshape(x, [0, 0, 2, 3])
      - given: |
          g (float[B,H,W] x) => (float[B,?] y) <int64[1] rest = {-1}> {
            lead = Shape<end=1>(x)  s = Concat<axis=0>(lead, rest)  y = Reshape(x, s)
          }
        expect: y = Reshape(x, [0, -1])
      - given: |
          g (float[B,2,3,S] x, float[B,6,S] z) => (float[B,6,S] y) {
            s = Shape(z)  y = Reshape<allowzero=1>(x, s)
          }
        blocked_by: -1 not in target

  - id: fix-expand-target
    doc: A 1 in the target keeps whatever size the input has there.
    kind: eliminate
    optimizes: [compute]
    priority: 50
    match: y = Expand(x, s)
    where: |
      not const(s)
      let padded = [1] * (rank(y) - rank(x)) + shape(x)
      let target = [1 if known(n == m) else n for n, m in zip(shape(y), padded)]
      const(target)
    replace: y = Expand(x, @target)
    tests:
      - given: |
          g (float[B,1] x, float[B,3] z) => (float[B,3] y) { s = Shape(z)  y = Expand(x, s) }
        expect: y = Expand(x, [1, 3])
      - given: |
          g (float[B,1] x, float[B,S] z) => (float[B,S] y) { s = Shape(z)  y = Expand(x, s) }
        blocked_by: const(target)

  # Chains

  - id: cancel-reshapes
    doc: Reshaping keeps the order of the elements, so returning to a shape changes nothing.
    kind: eliminate
    optimizes: [compute]
    priority: 100
    match: |
      t = Reshape<..._>(x, _) | Flatten<..._>(x) | Squeeze(x, _) | Unsqueeze(x, _)
      y = Reshape<..._>(t, _) | Flatten<..._>(t) | Squeeze(t, _) | Unsqueeze(t, _)
    shared: [t]
    where: shape(y) == shape(x)
    replace: y = x
    tests:
      - given: |
          g (float[N,6] x) => (float[N,6] y) <int64[3] s = {0, 2, 3}> {
            t = Reshape(x, s)  y = Flatten(t)
          }
        expect: y = Identity(x)
      - given: |
          g (float[N,6] x) => (float[?,3] y) <int64[3] s = {0, 2, 3}> {
            t = Reshape(x, s)  y = Flatten<axis=2>(t)
          }
        blocked_by: shape(y)

  - id: cancel-squeeze-unsqueeze
    doc: Both count their axes in the longer shape, so with the same axes they undo each other.
    kind: eliminate
    optimizes: [compute]
    priority: 100
    match: |
      longer = Unsqueeze(x, @inner)
      shorter = Squeeze(x, @inner)
      y = Squeeze(longer, @outer) | Unsqueeze(shorter, @outer)
    shared: [longer, shorter]
    where: len(inner) > 0 and sorted(inner) == sorted(outer)
    replace: y = x
    tests:
      - given: |
          g (float[N,M] x) => (float[N,M] y) <int64[1] a = {-1}> {
            t = Squeeze(x, a)  y = Unsqueeze(t, a)
          }
        expect: y = Identity(x)
      - given: |
          g (float[1,5] x) => (float[5,1] y) <int64[1] a = {-1}, int64[1] b = {0}> {
            t = Unsqueeze(x, a)  y = Squeeze(t, b)
          }
        blocked_by: sorted(inner)

  - id: merge-squeezes
    doc: The second Squeeze counts among the axes that the first one left.
    kind: fuse
    optimizes: [compute]
    priority: 52
    match: |
      t = Squeeze(x, @inner)
      y = Squeeze(t, @outer)
    shared: [t]
    where: |
      len(inner) > 0 and len(outer) > 0
      let gone = [i % rank(x) for i in inner]
      let left = [i for i in range(rank(x)) if i not in gone]
      let axes = sorted(gone + [left[i] for i in outer])
    replace: y = Squeeze(x, @axes)
    tests:
      - given: |
          <ir_version: 6, opset_import: ["" : 11]>
          g (float[1,N,1,1] x) => (float[N,1] y) {
            t = Squeeze<axes=[0]>(x)  y = Squeeze<axes=[-2]>(t)
          }
        expect: y = Squeeze<axes=[0, 2]>(x)
      - given: |
          g (float[1,5,1] x) => (float[5] y) <int64[1] a = {0}, int64[0] b = {}> {
            t = Squeeze(x, a)  y = Squeeze(t, b)
          }
        blocked_by: len(outer)

  - id: merge-unsqueezes
    doc: The first Unsqueeze counts among the axes that the second one does not add.
    kind: fuse
    optimizes: [compute]
    priority: 52
    match: |
      t = Unsqueeze(x, @inner)
      y = Unsqueeze(t, @outer)
    shared: [t]
    where: |
      let first = [i if i >= 0 else i + rank(t) for i in inner]
      let second = [i if i >= 0 else i + rank(y) for i in outer]
      let left = [i for i in range(max(first) + len(second) + 1) if i not in second]
      let axes = sorted(second + [left[i] for i in first])
    replace: y = Unsqueeze(x, @axes)
    tests:
      - given: |
          g (float[N,M] x) => (float[1,N,M,1] y) <int64[1] a = {-1}, int64[1] b = {0}> {
            t = Unsqueeze(x, a)  y = Unsqueeze(t, b)
          }
        expect: y = Unsqueeze(x, [0, 3])

  - id: merge-reshapes
    doc: Only the last shape of a chain matters, where a constant target can describe it.
    kind: fuse
    optimizes: [compute]
    priority: 51
    match: |
      t = Reshape<..._>(x, _) | Flatten<..._>(x) | Squeeze(x, _) | Unsqueeze(x, _)
      y = Reshape<..._>(t, s) | Flatten<..._>(t) | Squeeze(t, _) | Unsqueeze(t, _)
    shared: [t]
    where: |
      let target = reshape_target(shape(x), shape(y))
      count(target, -1) <= 1
      -1 not in target or all([shape(y)[i] > 0 or -1 in values(s)[:i] + values(s)[i + 1:]
                               for i, n in enumerate(target) if n == 0])
    replace: y = Reshape(x, @target)
    tests:
      - given: |
          g (float[N,4,6] x) => (float[?,2,3] y)
          <int64[3] a = {-1, 2, 12}, int64[3] b = {-1, 0, 3}> {
            t = Reshape(x, a)  y = Reshape(t, b)
          }
        expect: y = Reshape(x, [-1, 2, 3])
      - given: |
          g (float[N,H,W] x) => (float[N,?,1] y) <int64[1] a = {2}> {
            t = Flatten(x)  y = Unsqueeze(t, a)
          }
        blocked_by: -1 not in target

  - id: skip-reshape-before-reshape
    doc: A Reshape reads the shape of its input only where a 0 in its target copies a size.
    kind: fuse
    optimizes: [compute]
    priority: 50
    match: |
      t = Reshape<..._>(x, _) | Flatten<..._>(x) | Squeeze(x, _) | Unsqueeze(x, _)
      y = Reshape<allowzero=@literal>(t, s)
    shared: [t]
    where: |
      let same = literal == 1 or known(all([n != 0 or shape(t)[i] == shape(x)[i]
                                            for i, n in enumerate(values(s))]))
      same or values(s) == shape(y)
      let allowzero = literal if same else 1
    replace: y = Reshape<allowzero=@allowzero>(x, s)
    tests:
      - given: |
          g (float[N,M,K] x, int64[2] s) => (float[?,?] y) {
            t = Flatten(x)  y = Reshape<allowzero=1>(t, s)
          }
        expect: y = Reshape<allowzero=1>(x, s)
      - given: |
          g (float[N,M,K] x, int64[2] s) => (float[?,?] y) { t = Flatten(x)  y = Reshape(t, s) }
        blocked_by: same or

  - id: reshape-by-unit-axes
    doc: Where only axes of size 1 come or go, one Unsqueeze or Squeeze needs no sizes at all.
    kind: fuse
    optimizes: [compute]
    priority: 49
    match: |
      t = Reshape<..._>(x, _) | Flatten<..._>(x) | Squeeze(x, _) | Unsqueeze(x, _)
      y = Reshape<..._>(t | x, s) | Flatten<..._>(t) | Squeeze(t, _) | Unsqueeze(t, _)
    shared: [t]
    where: |
      present(t) or not const(s)
      let old = [-1] + [i for i, n in enumerate(shape(x)) if not known(n == 1)] + [rank(x)]
      let new = [-1] + [i for i, n in enumerate(shape(y)) if not known(n == 1)] + [rank(y)]
      [shape(x)[i] for i in old[1:-1]] == [shape(y)[i] for i in new[1:-1]]
      let growth = [new[k + 1] - new[k] - (old[k + 1] - old[k]) for k in range(len(old) - 1)]
      let added = [new[k] + 1 + j for k, n in enumerate(growth) for j in range(n)]
      let removed = [old[k] + 1 + j for k, n in enumerate(growth) for j in range(-n)]
      (len(added) == 0) != (len(removed) == 0)
      let op = Unsqueeze if len(added) > 0 else Squeeze
      let axes = added + removed
    replace: y = @op(x, @axes)
    tests:
      - given: |
          g (float[B,S] x, float[B,1,1,S] z) => (float[B,1,1,S] y) {
            s = Shape(z)  y = Reshape<allowzero=1>(x, s)
          }
        expect: y = Unsqueeze(x, [1, 2])
      - given: |
          g (float[1,B,S] x) => (float[B,S,1] y) <int64[1] a = {0}, int64[1] b = {2}> {
            t = Squeeze(x, a)  y = Unsqueeze(t, b)
          }
        blocked_by: len(added) == 0

  - id: merge-expands
    doc: Broadcasting twice is broadcasting once to both shapes.
    kind: fuse
    optimizes: [compute, memory]
    priority: 50
    match: y = Expand(Expand(x, _), s)
    where: values(s) == shape(y)
    replace: y = Expand(x, s)
    tests:
      - given: |
          g (float[1,1] x) => (float[2,3] y) <int64[2] a = {2, 1}, int64[2] b = {2, 3}> {
            t = Expand(x, a)  y = Expand(t, b)
          }
        expect: y = Expand(x, [2, 3])
      - given: |
          g (float[1,1] x) => (float[2,3] y) <int64[2] a = {2, 1}, int64[2] b = {1, 3}> {
            t = Expand(x, a)  y = Expand(t, b)
          }
        blocked_by: values(s)

  # Reshapes on both sides of an operator

  - id: transpose-before-merging-axes
    doc: Axes that are merged only to be transposed can be transposed side by side instead.
    kind: eliminate
    optimizes: [compute]
    priority: 53
    match: |
      t = Reshape<..._>(x, s) | Flatten<..._>(x) | Squeeze(x, _)
      y = Reshape<..._>(Transpose<perm=@p>(t), _)
    where: |
      # An empty tensor has no order to keep, so a computed target can be taken at its word.
      let merged = values(s) if present(s) and not const(s) else shape(t)
      let starts = [[i for i in range(rank(x) + 1)
                     if known(product(shape(x)[:i]) == product(merged[:k]))
                     or known(product(shape(x)[i:]) == product(merged[k:]))]
                    for k in range(1, len(p))]
      all([len(each) > 0 for each in starts])
      let cuts = [0] + [each[0] for each in starts] + [rank(x)]
      let perm = [i for k in p for i in range(cuts[k], cuts[k + 1])]
      len(perm) == rank(x) and rank(x) > 0
      let target = reshape_target([shape(x)[i] for i in perm], shape(y))
      -1 not in target or (count(target, -1) == 1 and 0 not in target)
    replace: y = Reshape(Transpose<perm=@perm>(x), @target)
    tests:
      - given: |
          g (float[N,2,3,4] x) => (float[N,2,12] y)
          <int64[3] a = {-1, 3, 4}, int64[3] b = {-1, 2, 12}> {
            t = Reshape(x, a)  u = Transpose<perm=[0,2,1]>(t)  y = Reshape(u, b)
          }
        expect: y = Reshape(Transpose<perm=[0,1,3,2]>(x), [0, 2, 12])
      - given: |
          g (float[6] x) => (float[6] y) <int64[2] a = {2, 3}, int64[1] b = {6}> {
            t = Reshape(x, a)  u = Transpose(t)  y = Reshape(u, b)
          }
        blocked_by: len(each) > 0

  - id: transpose-after-splitting-axes
    doc: Axes that are split after a Transpose can be split by the Reshape before it.
    kind: eliminate
    optimizes: [compute]
    priority: 50
    match: |
      u = Transpose<perm=@p>(Reshape<..._>(x, _) | Flatten<..._>(x) | Unsqueeze(x, _))
      y = Reshape<..._>(u, _) | Unsqueeze(u, _)
    where: |
      let starts = [[i for i in range(rank(y) + 1)
                     if known(product(shape(y)[:i]) == product(shape(u)[:k]))]
                    for k in range(1, len(p))]
      all([len(each) > 0 for each in starts])
      let cuts = [0] + [each[0] for each in starts] + [rank(y)]
      let inverse = [index(p, k) for k in range(len(p))]
      let order = [i for k in inverse for i in range(cuts[k], cuts[k + 1])]
      len(order) == rank(y) and rank(y) > 0
      let perm = [index(order, i) for i in range(rank(y))]
      let target = reshape_target(shape(x), [shape(y)[k] for k in order])
      -1 not in target or (count(target, -1) == 1 and 0 not in target)
    replace: y = Transpose<perm=@perm>(Reshape(x, @target))
    tests:
      - given: |
          g (float[N,24] x) => (float[N,2,3,4] y)
          <int64[3] a = {0, 4, 6}, int64[4] b = {0, 2, 3, 4}> {
            t = Reshape(x, a)  u = Transpose<perm=[0,2,1]>(t)  y = Reshape(u, b)
          }
        expect: y = Transpose<perm=[0,2,3,1]>(Reshape(x, [0, 4, 2, 3]))
      - given: |
          g (float[6] x) => (float[6] y) <int64[2] a = {2, 3}, int64[1] b = {6}> {
            t = Reshape(x, a)  u = Transpose(t)  y = Reshape(u, b)
          }
        blocked_by: len(each) > 0

  - id: merge-reshapes-around-elementwise
    doc: An elementwise operator needs only the last axes, which its other inputs line up with.
    kind: eliminate
    optimizes: [compute]
    opset: {min: 7}
    match: |
      t = Reshape<..._>(x, _) | Flatten<..._>(x) | Squeeze(x, _) | Unsqueeze(x, _)
      u = @op<...attributes>(before..., t, after...)
      y = Reshape<..._>(u, _) | Flatten<..._>(u) | Squeeze(u, _) | Unsqueeze(u, _)
    where: |
      (op in unary and len(before) == 0) or (op in broadcasting and shape(u) == shape(t))
      op in unary or all([other != t and rank(other) <= rank(x)
                          and (size(other) == 1
                               or shape(t)[-rank(other):] == shape(x)[-rank(other):])
                          for other in before + after])
      let target = reshape_target(shape(x), shape(y))
      -1 not in target or (count(target, -1) == 1 and 0 not in target)
    replace: y = Reshape(@op<...attributes>(before..., x, after...), @target)
    tests:
      - given: |
          g (float[N,2,3] x, float[3] z) => (float[N,6] y)
          <int64[2] a = {-1, 3}, int64[2] b = {-1, 6}> {
            t = Reshape(x, a)  u = Sub(z, t)  y = Reshape(u, b)
          }
        expect: y = Reshape(Sub(z, x), [0, 6])
      - given: |
          g (float[2,3] x, float[2] z) => (float[2,3] y)
          <int64[2] a = {3, 2}, int64[2] b = {2, 3}> {
            t = Reshape(x, a)  u = Add(t, z)  y = Reshape(u, b)
          }
        blocked_by: rank(other)

  - id: merge-reshapes-around-softmax
    doc: Along the last axis, Softmax sees the same rows however they are grouped.
    kind: eliminate
    optimizes: [compute]
    match: |
      t = Reshape<..._>(x, _) | Flatten<..._>(x) | Squeeze(x, _) | Unsqueeze(x, _)
      u = @op<axis=@axis>(t)
      y = Reshape<..._>(u, _) | Flatten<..._>(u) | Squeeze(u, _) | Unsqueeze(u, _)
    where: |
      op in [Softmax, LogSoftmax]
      axis % rank(t) == rank(t) - 1 and shape(t)[-1] == shape(x)[-1]
      let last = rank(x) - 1
      let target = reshape_target(shape(x), shape(y))
      -1 not in target or (count(target, -1) == 1 and 0 not in target)
    replace: y = Reshape(@op<axis=@last>(x), @target)
    tests:
      - given: |
          g (float[N,2,3] x) => (float[N,6] y) <int64[2] s = {-1, 6}> {
            t = Flatten<axis=2>(x)  u = Softmax(t)  y = Reshape(u, s)
          }
        expect: y = Reshape(Softmax<axis=2>(x), [0, 6])
      - given: |
          g (float[N,2,3] x) => (float[N,2,3] y) <int64[3] s = {0, 2, 3}> {
            t = Flatten(x)  u = Softmax(t)  y = Reshape(u, s)
          }
        blocked_by: shape(t)[-1]

  # Reshapes that a neighbour can do

  - id: fold-reshape-into-keepdims
    doc: A reduction can itself keep or drop the axes that it reduces.
    kind: fuse
    optimizes: [compute]
    priority: 50
    match: |
      t = @op<keepdims=@kept, axis=@axis, axes=@listed, ...rest>(x, @given?)
      y = Reshape<..._>(t, _) | Flatten<..._>(t) | Squeeze(t, _) | Unsqueeze(t, _)
    where: |
      op in reductions
      let written = [axis] if present(axis) else listed if present(listed) else values(given)
      let axes = [i % rank(x) for i in written]
      let keep = 1 if kept == 0 else 0
      len(axes) > 0
      shape(y) == [1 if i in axes else n for i, n in enumerate(shape(x))
                   if keep == 1 or i not in axes]
    replace: y = @op<keepdims=@keep, axis=@axis, axes=@listed, ...rest>(x, @given)
    tests:
      - given: |
          g (float[N,3] x) => (float[N,1] y) <int64[1] a = {1}> {
            t = ReduceSum<keepdims=0>(x, a)  y = Unsqueeze(t, a)
          }
        expect: y = ReduceSum<keepdims=1>(x, [1])
      - given: |
          <ir_version: 6, opset_import: ["" : 11]>
          g (float[N,3,4,5] x) => (float[N,3] y) { t = ReduceMean<axes=[2,3]>(x)  y = Flatten(t) }
        expect: y = ReduceMean<axes=[2,3], keepdims=0>(x)
      - given: |
          g (float[2,3] x) => (float[1,2] y) <int64[1] a = {1}, int64[1] b = {0}> {
            t = ReduceSum<keepdims=0>(x, a)  y = Unsqueeze(t, b)
          }
        blocked_by: shape(y)

  - id: repeat-by-gather
    doc: Repeating each entry of an axis in place is one Gather, which is fast for long blocks.
    kind: fuse
    optimizes: [compute]
    match: |
      t = Unsqueeze(x, @added)
      u = Expand(t, _)
      y = Reshape<..._>(u, _)
    where: |
      len(added) == 1
      let axis = added[0] % rank(t) - 1
      let lead = shape(x)[:axis]
      let block = shape(x)[axis + 1:]
      let n = shape(x)[axis]
      let times = shape(u)[axis + 1]
      axis >= 0 and const([n, times]) and n * times > 0 and n * times <= 1024
      shape(u) == lead + [n, times] + block and shape(y) == lead + [n * times] + block
      not known(product(block) < 16)
      let indices = [i // times for i in range(n * times)]
    replace: y = Gather<axis=@axis>(x, @indices)
    tests:
      - given: |
          g (float[N,2,16] x) => (float[N,4,16] y)
          <int64[1] a = {2}, int64[2] b = {2, 1}, int64[3] c = {0, 4, 16}> {
            t = Unsqueeze(x, a)  u = Expand(t, b)  y = Reshape(u, c)
          }
        expect: y = Gather<axis=1>(x, [0, 0, 1, 1])
      - given: |
          g (float[N,2] x) => (float[N,4] y)
          <int64[1] a = {2}, int64[1] b = {2}, int64[2] c = {0, 4}> {
            t = Unsqueeze(x, a)  u = Expand(t, b)  y = Reshape(u, c)
          }
        blocked_by: product(block)
