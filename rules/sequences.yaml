# Sequences whose items are known, which plain tensors can stand for.
version: 1
import: [prelude]
defaults: {kind: eliminate, optimizes: [compute, memory], priority: 100}

define:
  # How long a chunk of SplitToSequence is, where all are alike.
  step_of(chunk): values(chunk)[0] if present(chunk) else 1
  # The sizes that it cuts an axis of size n into. `chunk` lists them, or is the size of all but the last.
  chunk_sizes(chunk, n): |
    values(chunk) if rank(chunk) == 1 else [min(step_of(chunk), n - k) for k in range(0, n, step_of(chunk))]
  chunk_count(chunk, n): |
    size(chunk) if known(rank(chunk) == 1) else (n + step_of(chunk) - 1) // step_of(chunk)

rules:
  # Taking apart

  - id: split-without-sequence
    doc: With known sizes each element is an output of a Split, and the equal Splits then merge.
    priority: 60
    match: |
      parts = SplitToSequence<axis=@axis>(x, @chunk)
      y = SequenceAt(parts, @i)
    shared: [parts]
    where: |
      let n = shape(x)[axis]
      size(chunk) <= 64 and (rank(chunk) == 1 or (const(n) and step_of(chunk) > 0 and n <= 64 * step_of(chunk)))
      let sizes = chunk_sizes(chunk, n)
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
    priority: 50
    match: |
      parts = SplitToSequence<axis=@axis>(x, @chunk?)
      y = SequenceAt(parts, @i)
    shapes: {chunk: []}
    shared: [parts]
    where: |
      values(i)[0] >= 0
      let start = values(i)[0] * step_of(chunk)
    replace: y = Slice(x, @([start]), @([start + step_of(chunk)]), @([axis]))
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
    priority: 50
    match: |
      parts = SplitToSequence<axis=@axis, keepdims=0>(x)
      y = SequenceAt(parts, i)
    shapes: {i: []}
    shared: [parts]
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
        blocked_by: shapes

  - id: pick-without-sequence
    doc: An element of a sequence that was just built is the tensor that was put there.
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

  - id: count-without-sequence
    doc: A sequence that was just built has as many items as were put there.
    optimizes: [compute]
    match: |
      parts = SequenceConstruct(items...) | SequenceEmpty<dtype=_>()
        | SplitToSequence<axis=@axis, keepdims=_>(x, @chunk?)
      y = SequenceLength(parts)
    shared: [parts]
    where: |
      let listed = len(items) if producer(parts) == SequenceConstruct else 0
      let n = chunk_count(chunk, shape(x)[axis]) if present(x) else listed
      const(n)
    replace: y = @n
    tests:
      - given: g (float[2] a) => (int64 y) { s = SequenceConstruct(a, a)  y = SequenceLength(s) }
        expect: y = 2
      - given: g (float[5] x) => (int64 y) <int64 chunk = {2}>
          { s = SplitToSequence(x, chunk)  y = SequenceLength(s) }
        expect: y = 3
      - given: g (float[N] x) => (int64 y) { s = SplitToSequence(x)  y = SequenceLength(s) }
        blocked_by: const(n)

  # Building

  - id: start-sequence
    doc: An empty sequence with one item put in is a sequence of that item.
    kind: fuse
    optimizes: [compute]
    match: |
      empty = SequenceEmpty<dtype=_>()
      y = SequenceInsert(empty, x, 0 | "")
    shared: [empty]
    replace: y = SequenceConstruct(x)
    tests:
      - given: |
          g (float[2] a) => (float[2] y)
          { e = SequenceEmpty()  s = SequenceInsert(e, a)  y = ConcatFromSequence<axis=0>(s) }
        expect: y = ConcatFromSequence<axis=0>(SequenceConstruct(a))
      - given: |
          g (float[2] a, int64 i) => (float[2] y)
          { e = SequenceEmpty()  s = SequenceInsert(e, a, i)  y = ConcatFromSequence<axis=0>(s) }
        blocked_by: "0"

  - id: insert-into-known-sequence
    doc: An item that is put into a sequence that was just built can be there from the start.
    kind: fuse
    optimizes: [compute]
    match: |
      parts = SequenceConstruct(before..., after...)
      y = SequenceInsert(parts, x, @i?)
    shared: [parts]
    where: |
      len(before) + len(after) < 256
      (values(i)[0] == len(before) or values(i)[0] == -len(after) < 0) if present(i) else len(after) == 0
    replace: y = SequenceConstruct(before..., x, after...)
    tests:
      - given: |
          g (float[2] a, float[3] b) => (float[10] y) <int64 i = {-1}> {
            s = SequenceConstruct(a, a)  t = SequenceInsert(s, b, i)  u = SequenceInsert(t, b)
            y = ConcatFromSequence<axis=0>(u)
          }
        expect: y = ConcatFromSequence<axis=0>(SequenceConstruct(a, b, a, b))
      - given: |
          g (float[2] a) => (float[?] y) <int64 i = {2}> {
            s = SequenceConstruct(a)  t = SequenceInsert(s, a, i)  y = ConcatFromSequence<axis=0>(t)
          }
        blocked_by: values(i)

  - id: erase-from-known-sequence
    doc: An item that is taken out of a sequence that was just built need not be put there.
    kind: fuse
    optimizes: [compute]
    match: |
      parts = SequenceConstruct(before..., _, after...)
      y = SequenceErase(parts, @i?)
    shared: [parts]
    where: |
      0 < len(before) + len(after) < 256
      (values(i)[0] if present(i) else -1) in [len(before), -1 - len(after)]
    replace: y = SequenceConstruct(before..., after...)
    tests:
      - given: |
          g (float[2] a, float[3] b) => (float[2] y)
          { s = SequenceConstruct(a, b)  t = SequenceErase(s)  y = ConcatFromSequence<axis=0>(t) }
        expect: y = ConcatFromSequence<axis=0>(SequenceConstruct(a))
      - given: |
          g (float[2] a) => (int64 y)
          { s = SequenceConstruct(a)  t = SequenceErase(s)  y = SequenceLength(t) }
        blocked_by: 0 < len(before)

  # Joining

  - id: concat-without-sequence
    doc: Joining the items of a sequence that was just built is joining the tensors.
    match: |
      parts = SequenceConstruct(items...)
      y = ConcatFromSequence<axis=@axis>(parts)
    shared: [parts]
    where: |
      not any(known(other_sizes(item, axis) != other_sizes(items[0], axis)) for item in items)
      not any(known(rank(item) != rank(items[0])) for item in items)
    replace: y = Concat<axis=@axis>(items...)
    tests:
      - given: |
          g (float[N,2] a, float[N,3] b) => (float[N,5] y)
          { s = SequenceConstruct(a, b)  y = ConcatFromSequence<axis=-1>(s) }
        expect: y = Concat<axis=-1>(a, b)
      - given: |
          g (float[2] a) => (float[2,2] y)
          { s = SequenceConstruct(a, a)  y = ConcatFromSequence<axis=0, new_axis=1>(s) }
        blocked_by: new_axis

  - id: stack-without-sequence
    doc: Stacking tensors is joining them along the axis after the new one, and dividing that.
    match: y = ConcatFromSequence<axis=@axis, new_axis=1>(SequenceConstruct(x, others...))
    where: |
      let along = positive(axis, rank(x) + 1)
      let joined = [n * (len(others) + 1) if i == along else n for i, n in enumerate(shape(x))]
      let target = reshape_target(joined, shape(x)[:along] + [len(others) + 1] + shape(x)[along:])
      along < rank(x) and is_safe_target(target) and not known(size(x) == 0)
      all(by_name(shape(other)) == by_name(shape(x)) for other in others)
    replace: y = Reshape(Concat<axis=@along>(x, others...), @target)
    tests:
      - given: |
          g (float[N,3] a, float[N,3] b) => (float[N,2,3] y)
          { s = SequenceConstruct(a, b)  y = ConcatFromSequence<axis=1, new_axis=1>(s) }
        expect: y = Reshape(Concat<axis=1>(a, b), [0, 2, 3])
      - given: |
          g (float[3] a) => (float[3,2] y)
          { s = SequenceConstruct(a, a)  y = ConcatFromSequence<axis=-1, new_axis=1>(s) }
        blocked_by: along < rank(x)

  - id: cancel-split-to-sequence
    doc: All the chunks of an axis, joined or stacked along it again, are the tensor.
    match: |
      parts = SplitToSequence<axis=@i, keepdims=@keep>(x, chunk?)
      y = ConcatFromSequence<axis=@j, new_axis=@stacks>(parts)
    shared: [parts]
    where: |
      same_axis(i, j, x)
      stacks == 0 if keep == 1 or known(rank(chunk) == 1) else stacks == 1 and not present(chunk)
    replace: y = x
    tests:
      - given: |
          g (float[N,5] x) => (float[N,5] y) <int64 chunk = {2}>
          { s = SplitToSequence<axis=1>(x, chunk)  t = ConcatFromSequence<axis=-1>(s)  y = Neg(t) }
        expect: y = Neg(x)
      - given: |
          g (float[3,2] x) => (float[3,2] y) {
            s = SplitToSequence<keepdims=0>(x)  t = ConcatFromSequence<axis=0, new_axis=1>(s)
            y = Neg(t)
          }
        expect: y = Neg(x)
      - given: |
          g (float[3,2] x) => (float[3,1,2] y)
          { s = SplitToSequence(x)  y = ConcatFromSequence<axis=0, new_axis=1>(s) }
        blocked_by: stacks ==

  - id: restack-by-reshape
    doc: Equal chunks of an axis, stacked just before it, are in their old order.
    kind: fuse
    priority: 50
    match: |
      parts = SplitToSequence<axis=@i>(x, @chunk?)
      y = ConcatFromSequence<axis=@j, new_axis=1>(parts)
    where: |
      let along = axis_of(i, x)
      let step = step_of(chunk)
      along == positive(j, rank(x) + 1) and step > 0 and shape(x)[along] % step == 0
      not present(chunk) or values(chunk) == [step] * size(chunk)
      let stacked = shape(x)[:along] + [shape(x)[along] // step, step] + shape(x)[along + 1:]
      let target = reshape_target(shape(x), stacked)
      is_safe_target(target)
    replace: y = Reshape(x, @target)
    tests:
      - given: |
          g (float[N,6] x) => (float[N,3,2] y) <int64 chunk = {2}>
          { s = SplitToSequence<axis=1>(x, chunk)  y = ConcatFromSequence<axis=1, new_axis=1>(s) }
        expect: y = Reshape(x, [0, 3, 2])
      - given: |
          g (float[4,6] x) => (float[3,4,2] y) <int64 chunk = {2}>
          { s = SplitToSequence<axis=1>(x, chunk)  y = ConcatFromSequence<axis=0, new_axis=1>(s) }
        blocked_by: along ==
