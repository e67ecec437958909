# Gather, Scatter and the other operators that work by index.
version: 1
import: [prelude, parts.yaml]
defaults: {fallback: true, stage: lower, kind: separate}

define:
  # The indices of all the entries of a block that starts here, in order, as ScatterND lists them.
  block_indices(start, sizes): |
    [a + k // step % n for k in range(product(sizes)) for a, n, step in zip(start, sizes, strides_of(sizes))]

rules:
  - id: pick-by-slice
    doc: One entry is a Slice of length 1, without that axis.
    match: y = Gather<axis=@axis>(x, @i)
    shapes: {i: []}
    replace: y = Squeeze(Slice(x, @([i]), @([int64_max if i == -1 else i + 1]), @([axis])), @([axis]))
    tests:
      - given: g (float[N,3] x) => (float[N] y) <int64 i = {1}> { y = Gather<axis=1>(x, i) }
        expect: y = Squeeze(Slice(x, [1], [2], [1]), [1])

  - id: gather-by-slices
    doc: A short list of entries is a Slice for each.
    match: y = Gather<axis=@axis>(x, @i)
    shapes: {i: [n]}
    where: 0 < n <= 64
    replace: |
      y = Concat<axis=@axis>([Slice(x, @([k]), @([int64_max if k == -1 else k + 1]), @([axis])) for k in values(i)]...)
    tests:
      - given: g (float[N,3] x) => (float[N,2] y) <int64[2] i = {2,0}> { y = Gather<axis=1>(x, i) }
        expect: y = Concat<axis=1>(Slice(x, [2], [3], [1]), Slice(x, [0], [1], [1]))

  - id: gather-by-strided-slice
    doc: Indices that rise by equal steps are a range.
    priority: 10
    match: y = Gather<axis=@axis>(x, @i)
    shapes: {i: [n]}
    where: |
      let at = values(i)
      n > 1 and 0 <= at[0] < at[1] and at == range(at[0], at[-1] + 1, at[1] - at[0])
    replace: y = Slice(x, @([at[0]]), @([at[-1] + 1]), @([axis]), @([at[1] - at[0]]))
    tests:
      - given: g (float[N] x) => (float[3] y) <int64[3] i = {1,3,5}> { y = Gather(x, i) }
        expect: y = Slice(x, [1], [6], [0], [2])
      - given: g (float[N] x) => (float[3] y) <int64[3] i = {1,3,4}> { y = Gather(x, i) }
        blocked_by: at == range

  - id: list-scalar-index
    doc: A list of one index keeps the axis that a scalar drops.
    priority: 10
    match: y = Gather<axis=@axis>(x, i)
    shapes: {i: []}
    replace: y = Squeeze(Gather<axis=@axis>(x, Unsqueeze(i, [0])), @([axis]))
    tests:
      - given: g (float[N,3] x, int64 i) => (float[N] y) { y = Gather<axis=1>(x, i) }
        expect: y = Squeeze(Gather<axis=1>(x, Unsqueeze(i, [0])), [1])

  - id: flatten-indices
    doc: The indices become a list, and the result takes their shape afterwards.
    match: y = Gather<axis=@axis>(x, i)
    where: rank(i) > 1 and can_reshape(y)
    replace: y = Reshape(Gather<axis=@axis>(x, Reshape(i, [-1])), @(shape(y)))
    tests:
      - given: g (float[5,3] x, int32[N,2] i) => (float[N,2,3] y) { y = Gather(x, i) }
        expect: y = Reshape(Gather(x, Reshape(i, [-1])), [-1, 2, 3])

  - id: count-indices-from-front
    doc: A negative index counts from the end of its axis.
    priority: 10
    match: y = @op<axis=@axis>(x, @i)
    where: op in [Gather, GatherElements] and min(values(i)) < 0 and const(shape(x)[axis]) and shape(x)[axis] > 0
    replace: y = @op<axis=@axis>(x, Mod(i, @(shape(x)[axis])))
    tests:
      - given: g (float[5] x) => (float[2] y) <int64[2] i = {-1,2}> { y = Gather(x, i) }
        expect: y = Gather(x, [4, 2])

  - id: gather-tuples-as-rows
    doc: With the indexed axes flattened, each tuple of indices is the number of one row.
    match: y = GatherND(x, i)
    shapes: {i: [_, _..., k]}
    where: const(k) and const(shape(x)[:k]) and can_reshape(x)
    replace: |
      rows = ReduceSum<keepdims=0>(Mul(Mod(i, @(shape(x)[:k])), @(strides_of(shape(x)[:k]))), [-1])
      y = Gather(Reshape(x, @([product(shape(x)[:k])] + shape(x)[k:])), rows)
    tests:
      - given: g (float[2,3,4] x, int64[N,2] i) => (float[N,4] y) { y = GatherND(x, i) }
        expect: y = Gather(Reshape(x, [6, 4]), ReduceSum<keepdims=0>(Mul(Mod(i, [2, 3]), [3, 1]), [-1]))

  - id: number-batch-in-indices
    doc: A batch axis is an indexed axis, whose index is the place in the batch.
    match: y = GatherND<batch_dims=1>(x, i)
    where: rank(i) > 1 and shape(x)[0] == shape(i)[0]
    replace: |
      place = Unsqueeze(Range(0, Gather(Shape(i), 0), 1), @(range(1, rank(i))))
      y = GatherND(x, Concat<axis=-1>(Expand(place, @(shape(i)[:-1] + [1])), i))
    tests:
      - given: g (float[2,3] x, int64[2,1] i) => (float[2] y) { y = GatherND<batch_dims=1>(x, i) }
        expect: |
          t1 = Concat<axis=-1>(Expand(Unsqueeze(Range(0, Gather(Shape(i), 0), 1), [1]), [2, 1]), i)
          y = GatherND(x, t1)

  - id: scatter-block-by-concat
    doc: Indices that run through a range of one axis, and all of those before it, replace a Slice.
    priority: 10
    match: y = ScatterND(x, @i, new)
    shapes: {i: [lead..., n, k]}
    where: |
      let start = values(i)[k - 1]
      len(lead) == k - 1 and lead == shape(x)[:k - 1] and start >= 0
      values(i) == block_indices([0] * (k - 1) + [start], lead + [n])
    replace: |
      before = Slice(x, [0], @([start]), @([k - 1]))
      y = Concat<axis=@(k - 1)>(before, new, Slice(x, @([start + n]), @([int64_max]), @([k - 1])))
    tests:
      - given: g (float[2,4] x, float[2,2] u) => (float[2,4] y) <int64[2,2,2] i = {0,1,0,2,1,1,1,2}> { y = ScatterND(x, i, u) }
        expect: y = Concat<axis=1>(Slice(x, [0], [1], [1]), u, Slice(x, [3], _, [1]))
      - given: g (float[4] x, float[2] u) => (float[4] y) <int64[2,1] i = {0,2}> { y = ScatterND(x, i, u) }
        blocked_by: block_indices

  - id: scatter-by-gather
    doc: Scattering the numbers of the new rows over those of the old ones says where each row comes from.
    match: y = ScatterND(x, @i, new)
    shapes: {i: [lead..., k]}
    where: |
      let old = product(shape(x)[:k])
      const(old) and len(lead) > 0 and can_reshape(x) and can_reshape(new)
    replace: |
      sources = ScatterND(Reshape(Cast<to=int64>(@(range(old))), @(shape(x)[:k])), i,
                          Reshape(Cast<to=int64>(@(range(old, old + product(lead)))), @lead))
      y = Gather(Concat<axis=0>(Reshape(x, @([old] + shape(x)[k:])), Reshape(new, @([product(lead)] + shape(x)[k:]))),
        sources)
    tests:
      - given: g (float[4] x, float[2] u) => (float[4] y) <int64[2,1] i = {0,2}> { y = ScatterND(x, i, u) }
        expect: y = Gather(Concat<axis=0>(Reshape(x, [4]), Reshape(u, [2])), [4, 1, 5, 3])

  - id: scatter-sums-by-matmul
    doc: A matrix with a 1 where an update names a row adds up the updates of each row.
    numerics: close
    match: y = ScatterND<reduction="add">(x, i, new)
    types: {x: floats}
    shapes: {i: [_, 1]}
    where: can_reshape(x) and not known(size(new) == 0)
    replace: |
      count = Gather(Shape(x), 0)
      hits = Equal(Unsqueeze(Range(0, count, 1), [1]), Transpose(Mod(i, Max(count, 1))))
      y = Add(x, Reshape(MatMul(Cast<to=@(dtype(x))>(hits), Flatten(new)), @(shape(x))))
    tests:
      - given: g (float[4,3] x, int64[N,1] i, float[N,3] u) => (float[4,3] y) { y = ScatterND<reduction="add">(x, i, u) }
        expect: |
          t1 = Gather(Shape(x), 0)
          t2 = Cast<to=1>(Equal(Unsqueeze(Range(0, t1, 1), [1]), Transpose(Mod(i, Max(t1, 1)))))
          y = Add(x, Reshape(MatMul(t2, Flatten(u)), [4, 3]))

  - id: write-cache-by-scatter
    doc: Each entry of the update goes to its place along the axis, after the start that its batch has.
    match: y = TensorScatter<axis=@axis>(x, new, starts?)
    where: axis_of(axis, x) > 0
    replace: |
      places = Reshape(Range(0, length(new, @axis), 1), @([-1] + [1] * (rank(x) - 1 - axis_of(axis, x))))
      y = ScatterElements<axis=@axis>(x, Expand(Add?(places, Unsqueeze(starts, @(range(1, rank(x))))), Shape(new)), new)
    tests:
      - given: |
          <ir_version: 12, opset_import: ["" : 24]>
          g (float[2,6,3] x, float[2,2,3] u) => (float[2,6,3] y) <int64[2] s = {1,4}> { y = TensorScatter(x, u, s) }
        expect: |
          t1 = Expand(Add(Reshape(Range(0, Gather(Shape(u), -2), 1), [-1, 1]), [1, 4]), Shape(u))
          y = ScatterElements<axis=-2>(x, t1, u)

  - id: reverse-sequences-by-gather
    doc: Within its length, entry i of a sequence comes from length - 1 - i; past it, it stays.
    match: y = ReverseSequence<time_axis=@time, batch_axis=_>(x, lengths)
    where: rank(x) > 1 and time in [0, 1] and not known(0 in values(lengths))
    replace: |
      own = Unsqueeze(Range(0, length(x, @time), 1), @([i for i in range(rank(x)) if i != time]))
      mirrored = Sub(Sub(Unsqueeze(lengths, @([i for i in range(rank(x)) if i != 1 - time])), 1), own)
      y = GatherElements<axis=@time>(x, Expand(Where(Less(mirrored, 0), own, mirrored), Shape(x)))
    tests:
      - given: g (float[3,2] x) => (float[3,2] y) <int64[2] n = {3,2}> { y = ReverseSequence(x, n) }
        expect: |
          t1 = Unsqueeze(Range(0, Gather(Shape(x), 0), 1), [1])
          t2 = Sub([2, 1], t1)
          y = GatherElements<axis=0>(x, Expand(Where(Less(t2, 0), t1, t2), Shape(x)))

  - id: find-last-extreme-from-the-end
    doc: The last of equal extremes is the first when the axis is reversed.
    match: y = @op<axis=@axis, keepdims=@keep, select_last_index=1>(x)
    where: op in [ArgMax, ArgMin]
    numerics: close
    replace: |
      backwards = Slice(x, [-1], @([-int64_max]), @([axis]), [-1])
      y = Sub(Sub(length(x, @axis), 1), @op<axis=@axis, keepdims=@keep>(backwards))
    tests:
      - given: g (float[N] x) => (int64[1] y) { y = ArgMax<select_last_index=1>(x) }
        expect: y = Sub(Sub(Gather(Shape(x), 0), 1), ArgMax(Slice(x, [-1], _, [0], [-1])))
