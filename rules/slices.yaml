# Slice, Gather, Split and Concat: taking tensors apart and putting them together.
#
# A negative bound counts from the end of its axis, and a bound past either end is clamped.
version: 1

define:
  end: 9223372036854775807
  # No axis is this long, so a bound beyond it means "to the end".
  far: 281474976710656

rules:
  # Slices of slices

  - id: merge-slices-of-different-axes
    doc: Each axis is sliced on its own, so one Slice can list them all.
    kind: fuse
    optimizes: [compute, memory]
    priority: 50
    match: |
      t = Slice(x, @starts1, @ends1, @axes1?, @steps1?)
      y = Slice(t, @starts2, @ends2, @axes2?, @steps2?)
    shared: [t]
    where: |
      let written = ((axes1 if present(axes1) else range(len(starts1)))
                     + (axes2 if present(axes2) else range(len(starts2))))
      let axes = [i if i >= 0 else i + rank(x) for i in written]
      distinct(axes)
      let starts = starts1 + starts2
      let ends = ends1 + ends2
      let steps = ((values(steps1) if present(steps1) else [1] * len(starts1))
                   + (values(steps2) if present(steps2) else [1] * len(starts2)))
    replace: y = Slice(x, @starts, @ends, @axes, @steps)
    tests:
      - given: |
          g (float[N,8] x) => (float[?,2] y)
          <int64[1] a = {1}, int64[1] b = {3}, int64[1] last = {-1}> {
            t = Slice(x, a, b)  y = Slice(t, a, b, last)
          }
        expect: y = Slice(x, [1, 1], [3, 3], [0, 1], [1, 1])
      - given: |
          g (float[N,8] x) => (float[N,1] y)
          <int64[1] a = {1}, int64[1] b = {3}, int64[1] last = {-1}> {
            t = Slice(x, a, b, a)  y = Slice(t, a, b, last)
          }
        blocked_by: distinct

  - id: merge-slices-of-one-axis
    doc: Going forwards, position i of a Slice is position start + i * step of its input.
    kind: fuse
    optimizes: [compute, memory]
    match: |
      t = Slice(x, @start1, @end1, @axes1, @steps1?)
      y = Slice(t, @start2, @end2, @axes2, @steps2?)
    shared: [t]
    where: |
      len(axes1) == 1 and len(axes2) == 1
      axes1 == axes2 or axes1[0] % rank(x) == axes2[0] % rank(x)
      let step1 = values(steps1)[0] if present(steps1) else 1
      let step2 = values(steps2)[0] if present(steps2) else 1
      step1 > 0 and step2 > 0
      let outer = [i if i >= 0 else max(i + shape(x)[axes1[0]], 0) for i in start1 + end1]
      let inner = [i if i >= 0 else max(i + shape(t)[axes1[0]], 0) for i in start2 + end2]
      let starts = [outer[0] + inner[0] * step1]
      let ends = end1 if end2[0] > far else [min(outer[1], outer[0] + inner[1] * step1)]
      let axes = axes1
      let steps = [step1 * step2]
      const(starts + ends + steps)
    replace: y = Slice(x, @starts, @ends, @axes, @steps)
    tests:
      - given: |
          g (float[N] x) => (float[?] y)
          <int64[1] a = {1}, int64[1] b = {9}, int64[1] c = {3}, int64[1] i = {0}> {
            t = Slice(x, a, b, i, c)  y = Slice(t, a, c, i)
          }
        expect: y = Slice(x, [4], [9], [0], [3])
      - given: |
          g (float[N] x) => (float[?] y) <int64[1] a = {-3}, int64[1] b = {9}, int64[1] i = {0}> {
            t = Slice(x, i, b, i)  y = Slice(t, a, b, i)
          }
        blocked_by: const(starts

  # Joining

  - id: flatten-concat
    doc: Joining along one axis is associative.
    kind: fuse
    optimizes: [compute, memory]
    priority: 50
    match: |
      t = Concat<axis=@i>(inner...)
      y = Concat<axis=@j>(before..., t, after...)
    where: i == j or i % rank(y) == j % rank(y)
    replace: y = Concat<axis=@j>(before..., inner..., after...)
    tests:
      - given: |
          g (float[N,2] a, float[N,3] b) => (float[N,7] y) {
            t = Concat<axis=-1>(a, b)  y = Concat<axis=1>(t, a)
          }
        expect: y = Concat<axis=1>(a, b, a)
      - given: |
          g (float[1,2] a, float[2,3] b) => (float[2,5] y) {
            t = Concat<axis=0>(a, a)  y = Concat<axis=1>(t, b)
          }
        blocked_by: i == j

  - id: join-adjacent-slices
    doc: Two Slices that meet, joined in their order, are one Slice.
    kind: fuse
    optimizes: [compute, memory]
    priority: 50
    match: |
      a = Slice(x, @start, @end1, @axes, [1] | "")
      b = Slice(x, @start2, @stop, @axes, [1] | "")
      y = Concat<axis=@axis>(before..., a, b, after...)
    where: |
      len(axes) == 1 and axes[0] % rank(x) == axis % rank(x)
      let at = [i if i >= 0 else max(i + shape(x)[axis], 0) for i in start + end1 + start2 + stop]
      at[0] <= at[1] and at[1] == at[2] and at[2] <= at[3]
      let starts = [start[0]]
      let ends = [stop[0]]
      let along = [axes[0]]
    replace: y = Concat<axis=@axis>(before..., Slice(x, @starts, @ends, @along), after...)
    tests:
      - given: |
          g (float[N] x, float[2] z) => (float[?] y)
          <int64[1] i = {0}, int64[1] j = {2}, int64[1] k = {5}> {
            a = Slice(x, i, j, i)  b = Slice(x, j, k, i)  y = Concat<axis=0>(z, a, b)
          }
        expect: y = Concat<axis=0>(z, Slice(x, [0], [5], [0]))
      - given: |
          g (float[N] x) => (float[?] y) <int64[1] i = {0}, int64[1] j = {2}, int64[1] k = {5}> {
            a = Slice(x, i, j, i)  b = Slice(x, j, k, i)  y = Concat<axis=0>(b, a)
          }
        blocked_by: at[1] == at[2]

  - id: cancel-split-concat
    doc: All the parts of a Split, joined in their order, are its input.
    kind: eliminate
    optimizes: [compute, memory]
    priority: 100
    match: |
      first, others..., missing? = Split<axis=@i, ..._>(x, _)
      y = Concat<axis=@j>(before..., first, others..., after...)
    shared: [first, others]
    where: |
      not present(missing) and len(others) > 0
      i == j or i % rank(x) == j % rank(x)
    replace: y = Concat<axis=@j>(before..., x, after...)
    tests:
      - given: |
          g (float[N,4] x, float[N,1] z) => (float[N,5] y) {
            a, b = Split<axis=1, num_outputs=2>(x)  y = Concat<axis=-1>(a, b, z)
          }
        expect: y = Concat<axis=-1>(x, z)
      - given: |
          g (float[6] x) => (float[4] y) {
            a, b, c = Split<num_outputs=3>(x)  y = Concat<axis=0>(a, b)
          }
        blocked_by: missing

  - id: join-slices-by-gather
    doc: Two Slices of an axis, joined as in a roll, are one Gather, which is fast for long blocks.
    kind: fuse
    optimizes: [compute, memory]
    match: |
      a = Slice(x, @start1, @end1, @axes, [1] | "")
      b = Slice(x, @start2, @end2, @axes, [1] | "")
      y = Concat<axis=@axis>(a, b)
    where: |
      len(axes) == 1 and axes[0] % rank(x) == axis % rank(x)
      let n = shape(x)[axis]
      const(n) and n <= 1024 and not known(product(shape(x)[axis % rank(x) + 1:]) < 16)
      let indices = range(n)[start1[0]:end1[0]] + range(n)[start2[0]:end2[0]]
      len(indices) > 0
    replace: y = Gather<axis=@axis>(x, @indices)
    tests:
      - given: |
          g (float[4,16] x) => (float[4,16] y)
          <int64[1] i = {0}, int64[1] j = {-1}, int64[1] k = {9}> {
            a = Slice(x, j, k, i)  b = Slice(x, i, j, i)  y = Concat<axis=0>(a, b)
          }
        expect: y = Gather(x, [3, 0, 1, 2])
      - given: |
          g (float[4] x) => (float[4] y) <int64[1] i = {0}, int64[1] j = {-1}, int64[1] k = {9}> {
            a = Slice(x, j, k, i)  b = Slice(x, i, j, i)  y = Concat<axis=0>(a, b)
          }
        blocked_by: product(

  # Reading back what was joined

  - id: slice-part-of-concat
    doc: A Slice that stays within one part of a Concat can read that part.
    kind: eliminate
    optimizes: [compute, memory]
    priority: 50
    match: |
      t = Concat<axis=@axis>(before..., x, _...)
      y = Slice(t, start, stop, @axes, [1] | "")
    shared: [t]
    where: |
      len(before) < 64 and len(axes) == 1 and axes[0] % rank(t) == axis % rank(t)
      let n = shape(t)[axis]
      let offset = sum([shape(part)[axis] for part in before])
      let at = [(min(i, n) if i >= 0 else max(i + n, 0)) - offset
                for i in values(start) + values(stop)]
      0 <= at[0] and 0 <= at[1] and at[1] <= shape(x)[axis]
      let starts = [at[0]]
      let ends = [end if known(at[1] == shape(x)[axis]) else at[1]]
      let along = [axes[0]]
      const(starts + ends)
    replace: y = Slice(x, @starts, @ends, @along)
    tests:
      - given: |
          g (float[2] a, float[4] b) => (float[2] y)
          <int64[1] i = {0}, int64[1] j = {3}, int64[1] k = {-1}> {
            t = Concat<axis=0>(a, b)  y = Slice(t, j, k, i)
          }
        expect: y = Slice(b, [1], [3], [0])
      - given: |
          g (float[2] a, float[4] b) => (float[3] y) <int64[1] i = {0}, int64[1] j = {3}> {
            t = Concat<axis=0>(a, b)  y = Slice(t, i, j, i)
          }
        blocked_by: 0 <= at[0]

  - id: gather-part-of-concat
    doc: One entry of a Concat is an entry of one of its parts.
    kind: eliminate
    optimizes: [compute, memory]
    priority: 50
    match: |
      t = Concat<axis=@joined>(before..., x, _...)
      y = Gather<axis=@axis>(t, @i)
    shared: [t]
    where: |
      len(before) < 64 and size(i) == 1 and joined % rank(t) == axis % rank(t)
      let written = values(i)[0]
      let shift = (0 if written >= 0 else shape(t)[axis]) - sum([shape(v)[axis] for v in before])
      const(shift) and 0 <= written + shift and written + shift < shape(x)[axis]
    replace: y = Gather<axis=@axis>(x, Add(i, @shift))
    tests:
      - given: |
          g (float[N] a, float[3] b) => (float[1] y) <int64[1] i = {-1}> {
            t = Concat<axis=0>(a, b)  y = Gather(t, i)
          }
        expect: y = Gather(b, [2])
      - given: |
          g (float[N] a, float[3] b) => (float[1] y) <int64[1] i = {1}> {
            t = Concat<axis=0>(a, b)  y = Gather(t, i)
          }
        blocked_by: const(shift)

  # Gather

  - id: squeeze-instead-of-gather
    doc: Picking the only entry of an axis just drops the axis.
    kind: other
    optimizes: [compute, memory]
    priority: 50
    match: y = Gather<axis=@axis>(x, @i)
    where: |
      rank(i) == 0 and values(i)[0] in [0, -1] and shape(x)[axis] == 1
      let axes = [axis % rank(x)]
    replace: y = Squeeze(x, @axes)
    tests:
      - given: |
          g (float[N,1] x) => (float[N] y) <int64 i = {0}> { y = Gather<axis=1>(x, i) }
        expect: y = Squeeze(x, [1])
      - given: |
          g (float[N,2] x) => (float[2] y) <int64 i = {0}> { y = Gather(x, i) }
        blocked_by: shape(x)[axis]

  - id: slice-instead-of-gather
    doc: Consecutive indices are a range, which is copied in one piece.
    kind: other
    optimizes: [compute]
    match: y = Gather<axis=@axis>(x, @i)
    where: |
      rank(i) == 1 and size(i) > 1
      let starts = values(i)[:1]
      let ends = [starts[0] + size(i)]
      0 <= starts[0] and ends[0] <= shape(x)[axis] and values(i) == range(starts[0], ends[0])
      let axes = [axis % rank(x)]
    replace: y = Slice(x, @starts, @ends, @axes)
    tests:
      - given: |
          g (float[N,5] x) => (float[N,3] y) <int64[3] i = {1, 2, 3}> { y = Gather<axis=-1>(x, i) }
        expect: y = Slice(x, [1], [4], [1])
      - given: |
          g (float[5] x) => (float[2] y) <int64[2] i = {-1, 0}> { y = Gather(x, i) }
        blocked_by: 0 <= starts[0]

  - id: fold-unsqueeze-into-gather
    doc: An index in a list of one keeps the axis that a scalar index drops.
    kind: fuse
    optimizes: [compute]
    match: y = Unsqueeze(Gather<axis=@axis>(x, @i), @axes)
    where: rank(i) == 0 and len(axes) == 1 and (axes[0] == axis or (axes[0] - axis) % rank(x) == 0)
    replace: y = Gather<axis=@axis>(x, Unsqueeze(i, [0]))
    tests:
      - given: |
          g (float[4,N] x) => (float[1,N] y) <int64 i = {2}, int64[1] a = {0}> {
            t = Gather(x, i)  y = Unsqueeze(t, a)
          }
        expect: y = Gather(x, [2])
      - given: |
          g (float[4,N] x) => (float[N,1] y) <int64 i = {2}, int64[1] a = {1}> {
            t = Gather(x, i)  y = Unsqueeze(t, a)
          }
        blocked_by: axes[0] == axis

  - id: fuse-slice-squeeze
    doc: A Slice of one entry whose axis is then dropped is a Gather with a scalar index.
    kind: fuse
    optimizes: [compute]
    match: y = Squeeze(Slice(x, @start, @stop, @axes, [1] | ""), @dropped)
    where: |
      len(axes) == 1 and len(dropped) == 1 and axes[0] % rank(x) == dropped[0] % rank(x)
      let i = start[0]
      stop[0] > far if i == -1 else stop[0] == i + 1
      let axis = axes[0] % rank(x)
    replace: y = Gather<axis=@axis>(x, @i)
    tests:
      - given: |
          g (float[N,4] x) => (float[N] y) <int64[1] a = {1}, int64[1] b = {2}> {
            t = Slice(x, a, b, a)  y = Squeeze(t, a)
          }
        expect: y = Gather<axis=1>(x, 1)
      - given: |
          g (float[2,M] x) => (float[2] y) <int64[1] a = {1}, int64[1] b = {-9}> {
            t = Slice(x, b, a, a)  y = Squeeze(t, a)
          }
        blocked_by: stop[0]

  # Split

  - id: split-rotated-halves
    doc: Two Slices that share out an axis between them are one Split.
    kind: fuse
    optimizes: [compute]
    match: |
      a = Slice(x, [0], @cut, @axes, [1] | "")
      b = Slice(x, @cut, _, @axes, [1] | "")
      y = Concat<axis=@joined>(Neg(b), a)
    where: |
      let axis = axes[0] % rank(x)
      let sizes = [shape(a)[axis], shape(b)[axis]]
      const(sizes) and min(sizes) > 0 and sum(sizes) == shape(x)[axis]
    replace: |
      a, b = Split<axis=@axis>(x, @sizes)
      y = Concat<axis=@joined>(Neg(b), a)
    tests:
      - given: |
          g (float[N,4] x) => (float[N,4] y)
          <int64[1] i = {0}, int64[1] j = {2}, int64[1] k = {9}, int64[1] last = {-1}> {
            a = Slice(x, i, j, last)  b = Slice(x, j, k, last)
            n = Neg(b)  y = Concat<axis=-1>(n, a)
          }
        expect: |
          a, b = Split<axis=1>(x, [2, 2])
          y = Concat<axis=-1>(Neg(b), a)
      - given: |
          g (float[6] x) => (float[4] y) <int64[1] i = {0}, int64[1] j = {2}, int64[1] k = {4}> {
            a = Slice(x, i, j, i)  b = Slice(x, j, k, i)  n = Neg(b)  y = Concat<axis=0>(n, a)
          }
        blocked_by: sum(sizes)

  - id: split-gated-halves
    doc: The two halves of a gated linear unit are one Split.
    kind: fuse
    optimizes: [compute]
    match: |
      gate = Slice(x, @start1, _, @axes, [1] | "")
      data = Slice(x, @start2, _, @axes, [1] | "")
      y = Mul(@activation<...attributes>(gate) | Mul(gate, Sigmoid(gate)), data)
    where: |
      len(axes) == 1
      let axis = axes[0] % rank(x)
      let half = shape(x)[axis] // 2
      let sizes = [half, half]
      const(half) and half > 0 and shape(x)[axis] == 2 * half
      [shape(gate)[axis], shape(data)[axis]] == sizes and sorted(start1 + start2) == [0, half]
      let before = start1[0] // half
      let after = 1 - before
    # The two Splits are equal, and merge.
    replace: |
      @before..., gate, @after... = Split<axis=@axis>(x, @sizes)
      @after..., data, @before... = Split<axis=@axis>(x, @sizes)
      y = Mul(@activation<...attributes>(gate) | Mul(gate, Sigmoid(gate)), data)
    tests:
      - given: |
          g (float[4] x) => (float[2] y) <int64[1] i = {0}, int64[1] j = {2}, int64[1] k = {4}> {
            a = Slice(x, i, j, i)  b = Slice(x, j, k, i)  s = Sigmoid(b)  y = Mul(a, s)
          }
        expect: |
          a1, b1 = Split(x, [2, 2])
          a2, b2 = Split(x, [2, 2])
          y = Mul(Sigmoid(b1), a2)
      - given: |
          g (float[6] x) => (float[2] y) <int64[1] i = {0}, int64[1] j = {2}, int64[1] k = {4}> {
            a = Slice(x, i, j, i)  b = Slice(x, j, k, i)  s = Sigmoid(b)  y = Mul(a, s)
          }
        blocked_by: == sizes

  # Sequences

  - id: split-without-sequence
    doc: With known sizes each element is an output of a Split, and the equal Splits then merge.
    kind: eliminate
    optimizes: [compute, memory]
    priority: 51
    match: |
      parts = SplitToSequence<axis=@axis>(x, @chunk)
      y = SequenceAt(parts, @i)
    shared: [parts]
    where: |
      let n = shape(x)[axis]
      let step = values(chunk)[0]
      rank(chunk) == 1 or (const(n) and step > 0 and n <= 64 * step)
      let sizes = (values(chunk) if rank(chunk) == 1
                   else [min(step, n - k) for k in range(0, n, step)])
      let before = range(len(sizes))[values(i)[0]]
      let after = len(sizes) - before - 1
      before >= 0 and min(sizes) >= 0
    replace: |
      @before..., y, @after... = Split<axis=@axis>(x, @sizes)
    tests:
      - given: |
          g (float[N,5] x) => (float[N,1] y) <int64 chunk = {2}, int64 i = {-1}> {
            parts = SplitToSequence<axis=1>(x, chunk)  y = SequenceAt(parts, i)
          }
        expect: a, b, y = Split<axis=1>(x, [2, 2, 1])
      - given: |
          g (float[N] x) => (float[?] y) <int64 chunk = {2}, int64 i = {0}> {
            parts = SplitToSequence(x, chunk)  y = SequenceAt(parts, i)
          }
        blocked_by: const(n)

  - id: slice-without-sequence
    doc: Chunk i of an axis starts at i times the size of a chunk, however long the axis is.
    kind: eliminate
    optimizes: [compute, memory]
    priority: 50
    match: |
      parts = SplitToSequence<axis=@axis>(x, @chunk?)
      y = SequenceAt(parts, @i)
    shared: [parts]
    where: |
      (not present(chunk) or rank(chunk) == 0) and values(i)[0] >= 0
      let step = values(chunk)[0] if present(chunk) else 1
      let starts = [values(i)[0] * step]
      let ends = [starts[0] + step]
      let axes = [axis]
    replace: y = Slice(x, @starts, @ends, @axes)
    tests:
      - given: |
          g (float[N] x) => (float[?] y) <int64 chunk = {2}, int64 i = {0}> {
            parts = SplitToSequence(x, chunk)  y = SequenceAt(parts, i)
          }
        expect: y = Slice(x, [0], [2], [0])
      - given: |
          g (float[N] x) => (float[?] y) <int64 chunk = {2}, int64 i = {-1}> {
            parts = SplitToSequence(x, chunk)  y = SequenceAt(parts, i)
          }
        blocked_by: values(i)[0] >= 0

  - id: gather-without-sequence
    doc: Element i of an unbound axis is entry i of that axis.
    kind: eliminate
    optimizes: [compute, memory]
    priority: 50
    match: |
      parts = SplitToSequence<axis=@axis, keepdims=0>(x)
      y = SequenceAt(parts, i)
    shared: [parts]
    where: rank(i) == 0
    replace: y = Gather<axis=@axis>(x, i)
    tests:
      - given: |
          g (float[N,3] x) => (float[N] y) <int64 i = {-1}> {
            parts = SplitToSequence<axis=1, keepdims=0>(x)  y = SequenceAt(parts, i)
          }
        expect: y = Gather<axis=1>(x, -1)
      - given: |
          g (float[N,3] x) => (float[N] y) <int64[1] i = {0}> {
            parts = SplitToSequence<axis=1, keepdims=0>(x)  y = SequenceAt(parts, i)
          }
        blocked_by: rank(i)

  - id: pick-without-sequence
    doc: An element of a sequence that was just built is the tensor that was put there.
    kind: eliminate
    optimizes: [compute, memory]
    priority: 100
    match: |
      parts = SequenceConstruct(before..., x, after...)
      y = SequenceAt(parts, @i)
    shared: [parts]
    where: values(i)[0] in [len(before), -1 - len(after)]
    replace: y = x
    tests:
      - given: |
          g (float[2] a, float[3] b) => (float[3] y) <int64 i = {-1}> {
            parts = SequenceConstruct(a, b)  y = SequenceAt(parts, i)
          }
        expect: y = Identity(b)
      - given: |
          g (float[2] a) => (float[2] y) <int64 i = {1}> {
            parts = SequenceConstruct(a)  y = SequenceAt(parts, i)
          }
        blocked_by: values(i)
