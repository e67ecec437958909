# Ranges with constant bounds, and tensors filled with one value.
version: 1
import: [prelude]
defaults: {kind: eliminate, optimizes: [compute, memory]}

rules:
  - id: fold-range
    doc: >
      Where no step rounds, runtimes that add up the steps and those that multiply them give the
      same items.
    optimizes: [compute]
    priority: 100
    match: y = Range(@start, @limit, @delta)
    where: |
      size(y) <= 4096
      let items = range(start, limit, delta)
      len(items) == size(y)
      fits(items + [item - start for item in items] + [limit - start], dtype(y))
      all(item + delta == next for item, next in zip(items, items[1:]))
    replace: y = @items
    tests:
      - given: g () => (int64[3] y) <int64 a = {10}, int64 b = {2}, int64 d = {-3}>
          { y = Range(a, b, d) }
        expect: y = [10, 7, 4]
      - given: g () => (float[3] y) <float a = {1}, float b = {2.25}, float d = {0.5}>
          { y = Range(a, b, d) }
        expect: y = [1, 1.5, 2]
      - given: g () => (float[8] y) <float a = {0}, float b = {0.75}, float d = {0.1}>
          { y = Range(a, b, d) }
        blocked_by: fits
      - given: g () => (int32[5000] y) <int32 a = {0}, int32 b = {5000}, int32 d = {1}>
          { y = Range(a, b, d) }
        blocked_by: size(y) <= 4096

  - id: fold-into-fill
    doc: An elementwise operator does the same to every copy of a value, so it can be done once.
    priority: 50
    match: |
      fill = ConstantOfShape<value=@value>(dims) | Expand(@seed, dims)
      y = @op<...attrs>(before..., fill, after...)
    types: {y: [floats, integers, bool]}
    where: |
      has_trait(op, "elementwise") or has_trait(op, "broadcasts")
      len(before) < (4 if has_trait(op, "broadcasts") else 1)
      all(const(v) and size(v) == 1 for v in before + after if present(v))
    replace: |
      one = @seed | ConstantOfShape<value=@value>([])
      y = Expand(@op<...attrs>(before..., one, after...), dims)
    tests:
      - given: |
          g (float[N,3] x) => (float[N,3] y) <float k = {5}> {
            dims = Shape(x)
            fill = ConstantOfShape<value = float[1] {2}>(dims)
            y = Sub(k, fill)
          }
        expect: y = Expand(3, Shape(x))
      - given: |
          g (float[N,3] x, float k) => (float[N,3] y) {
            dims = Shape(x)
            fill = ConstantOfShape(dims)
            y = Sub(k, fill)
          }
        blocked_by: const(v)
      - given: |
          g () => (float y) <float k = {5}, int64[1] dims = {1}> {
            fill = ConstantOfShape(dims)
            y = Clip(k, fill)
          }
        blocked_by: len(before) <

  - id: shrink-fill-to-scalar
    doc: A scalar does the work of a filled tensor whose sizes the other operands have already.
    priority: 50
    match: |
      fill = ConstantOfShape<value=@value>(_)
      y = @op<...attrs>(before..., fill, after...)
    shared: [fill]
    where: has_trait(op, "broadcasts") and is_covered(fill, before[-2:] + after[:2])
    replace: y = @op<...attrs>(before..., ConstantOfShape<value=@value>([]), after...)
    tests:
      - given: |
          g (bool[N,3] c, float[N,3] x) => (float[N,3] y) {
            dims = Shape(x)
            fill = ConstantOfShape<value = float[1] {2}>(dims)
            y = Where(c, fill, x)
          }
        expect: y = Where(c, 2, x)
      - given: |
          g (float[N,3] like, float[3] x) => (float[N,3] y) {
            dims = Shape(like)
            fill = ConstantOfShape(dims)
            y = Add(fill, x)
          }
        blocked_by: is_covered

  - id: remove-zero-initial-state
    doc: A recurrent layer that is given no state starts from zeros.
    numerics: close
    priority: 100
    match: |
      fill = ConstantOfShape<value=@value>(_) | Expand(@seed, _) | Tile(@seed, _) | @seed
      part = Slice(fill, _...) | Gather<axis=_>(fill, _) | Transpose<perm=_>(fill) | fill
      zeros = reshaped(part) | Expand(part, _) | part
      y?, h?, c? = @op<...attrs>(before..., zeros, after...)
    shared: [fill, part, zeros]
    where: |
      has_trait(op, "recurrent") and len(before) in [5, 6]
      magnitude(seed) == 0 if present(seed) else default(value, 0) == 0
      # With no state, a runtime may skip the product that makes NaN of an infinite weight.
      not known(not finite(before[2]))
    # tract crashes on a symbolic batch that has no first state.
    when: const(shape(zeros)) or "_portable" not in targets
    replace: y?, h?, c? = @op<...attrs>(before..., "", after...)
    tests:
      - given: |
          g (float[2,N,1] x, float[1,4,1] w, float[N] like)
            => (float[2,1,N,1] y, float[1,N,1] h, float[1,N,1] c)
          <float[1,4,1] r = {1, 2, -1, 0.5}, int64[1] one = {1}, int64[1] two = {2}> {
            n = Shape(like)  dims = Concat<axis=0>(two, n, one)  fill = ConstantOfShape(dims)
            zeros = Slice(fill, one, two)
            y, h, c = LSTM<hidden_size=1>(x, w, r, "", "", zeros, zeros)
          }
        expect: y, h, c = LSTM<hidden_size=1>(x, w, r)
      - given: |
          g (float[2,2,1] x, float[1,3,1] w) => (float[2,1,2,1] y, float[1,2,1] h)
          <float[1,3,1] r = {1, 2, -1}, int32[2] lengths = {0, 1}, float[1,2,1] zeros = {0, 0}>
          { y, h = GRU<hidden_size=1>(x, w, r, "", lengths, zeros) }
        expect: y, h = GRU<hidden_size=1>(x, w, r, "", lengths)
      - given: |
          g (float[2,1,1] x, float[1,1,1] w) => (float[2,1,1,1] y)
          <float[1,1,1] r = {2}, float[1,1,1] zeros = {0}>
          { y = RNN<hidden_size=1>(x, w, r, "", "", zeros) }
        expect: y = RNN<hidden_size=1>(x, w, r)
      - given: |
          g (float[2,1,1] x, float[1,1,1] w) => (float[2,1,1,1] y)
          <float[1,1,1] r = {2}, int64[3] dims = {1, 1, 1}> {
            ones = ConstantOfShape<value = float[1] {1}>(dims)
            y = RNN<hidden_size=1>(x, w, r, "", "", ones)
          }
        blocked_by: default(value, 0)
      - given: |
          g (float[2,1,1] x, float[1,1,1] w) => (float[2,1,1,1] y)
          <float[1,1,1] r = {2}, int32[1] lengths = {0}>
          { y = RNN<hidden_size=1>(x, w, r, "", lengths) }
        blocked_by: len(before)
      - given: |
          g (float[2,N,1] x, float[1,1,1] w, int64[3] n) => (float[2,1,N,1] y)
          <float[1,1,1] zero = {0}>
          { zeros = Tile(zero, n)  y = RNN<hidden_size=1>(x, w, w, "", "", zeros) }
        expect: y = RNN<hidden_size=1>(x, w, w)
