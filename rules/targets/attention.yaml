# Attention: first its masks, then the operator on separate heads, then what surrounds it.
#
# ONNX Runtime refuses a batch or a mask that does not fit the queries, even where a size of 1 would
# have broadcast, so these rules may take such sizes to be equal by name. It also refuses an empty
# batch or sequence, which the specification allows.
#
# Attention is fused in float only. ONNX Runtime's float16 kernel rounds a row that is masked with
# the lowest float16 differently, mixes up grouped heads in 3-D, and is far slower on the CPU.
version: 1
import: [prelude, rotary.yaml, onnxruntime.yaml]
defaults: {kind: fuse, optimizes: [compute, memory], numerics: close, priority: 20}

define:
  projecting: [MatMul, Reshape, RotaryEmbedding, Slice, Split, Transpose]
  # A factor of several elements is no number, and leaves the scale unknown.
  factor(k): float(k) if present(k) else 1.0
  scale_of(a, b, c, d, e): factor(a) * factor(b) * factor(c) / factor(d) / factor(e)
  is_scale(scale): 1e-9 < scale < 1e9
  # A division by a length makes NaN of a row of zeros, which a mask or a guard may be there to hide.
  passing: [Cast, Concat, Expand, Mul, Reshape, Slice, Squeeze, Transpose, Unsqueeze]
  earlier(xs): |
    [i for x in xs for i in (inputs(x) if producer(x) in passing else [x]) if dtype(i) in floats]
  is_floored(d): |
    const(d) or (producer(d) in [Add, Clip, Max] and any(const(i) and min(values(i)) > 0 for i in inputs(d)[:2]))
  may_be_zero(d): |
    not is_floored(d) and not (producer(d) in [Cast, Expand, Pow, Sqrt] and is_floored(inputs(d)[0]))
  may_divide_by_zero(x): |
    may_be_zero(inputs(x)[-1]) if producer(x) in [Div, Reciprocal]
    else producer(x) == Pow and min(values(inputs(x)[1])) < 0 and may_be_zero(inputs(x)[0])
  stay_finite(q, kt): |
    not known(not finite(q)) and not known(not finite(kt)) and not known(
      any(may_divide_by_zero(x) for x in earlier(earlier(earlier(earlier(earlier([q, kt])))))))
  # Through a scale and a mask at most.
  leads_to_softmax(x): |
    any(producer(a) == Softmax or any(producer(b) == Softmax or
        any(producer(c) == Softmax for c in readers(b)) for b in readers(a)) for a in readers(x))
  # Whether q attends to the transposed keys and to v, with this many heads in each of the two.
  attends(q, kt, v, scores, heads): |
    rank(q) == 4 and rank(kt) == 4 and rank(v) == 4 and not known(size(q) * size(v) == 0)
    and (shape(scores)[3] == shape(kt)[3] or by_name(shape(kt)[3]) == by_name(shape(v)[2]))
    and rank(scores) == 4 and by_name(shape(scores)[:3]) == by_name(shape(q)[:3])
    and all(by_name(shape(t)[0]) == by_name(shape(q)[0]) for t in [kt, v])
    and heads_of(kt) == heads and heads_of(v) == heads and const([shape(q)[3], shape(v)[3]])
  attends_with_one_head(q, kt, v, scores): |
    all(rank(t) == 3 and by_name(shape(t)[0]) == by_name(shape(q)[0]) for t in [q, kt, v, scores])
    and by_name(shape(scores)[1:]) == by_name([shape(q)[1], shape(v)[1]])
    and by_name(shape(kt)[2]) == by_name(shape(v)[1]) and const([shape(q)[2], shape(v)[2]])
    and not known(size(q) * size(v) == 0)
  heads_of(x): by_name(shape(x)[1]) if const(by_name(shape(x)[1])) else shape(x)[1]
  is_same_for_all_heads(mask): not present(mask) or rank(mask) < 3 or shape(mask)[-3] == 1
  # Kernels do not broadcast the last two axes of a mask. These are the ones to expand.
  short_axes(mask, q, v): |
    [not known(by_name(shape(mask)[-2]) == by_name(shape(q)[-2])),
     not known(by_name(shape(mask)[-1]) == by_name(shape(v)[-2]))]
  # Whether y has each head of x several times in a row: gathered, or expanded and reshaped.
  repeats_heads(y, x, picks, wide): |
    rank(x) == 4 and const(heads_of(x)) and heads_of(x) > 0 and all(
      rank(picks) == 1 and values(picks) == [i // group for i in range(group * heads_of(x))]
      if present(picks) else
      (by_name(shape(wide)) == by_name(shape(x)[:2] + [group] + shape(x)[2:]) if present(wide)
       else shape(y)[2] == shape(x)[2])
      and by_name(other_sizes(y, 2)) == by_name([shape(x)[0], group * heads_of(x), shape(x)[3]])
      for group in [heads_of(y) // heads_of(x)])
  # Whether new entries join a cache of the same batch, heads and size.
  extends(past, axis, new): |
    rank(new) == 4 and axis_of(axis, new) == 2
    and by_name(other_sizes(past, 2)) == by_name(other_sizes(new, 2))
  # Whether a kernel can take the heads of split side by side: as the x that they were cut from, if
  # that is given. Names may vouch for x where the kernel holds its length to the mask's.
  can_join(split, x, keys, mask): |
    has_fixed_heads(split) and (const(shape(split)[2:]) if not present(x) else
      shape(x) == joined_shape(split) or (by_name(shape(x)) == by_name(joined_shape(split))
        and shape(x)[:2] == shape(keys)[:2] and shape(mask)[-1] == shape(split)[1]))
  # In 3-D, older releases of ONNX Runtime check only the last axis of a mask.
  has_checked_rows(mask, q, k, past): |
    not present(mask) or shape(mask)[-2] == shape(q)[1]
    or (not present(past) and shape(mask)[-2] == shape(mask)[-1] and shape(q)[1] == shape(k)[1])
  fits_cache(past, split): |
    not present(past) or by_name(other_sizes(past, 2)) == by_name(other_sizes(split, 1))
  # Three Gathers of the indices 0, 1 and 2, or else the outputs of a Split.
  are_in_order(a, b, c): "[a, b, c] == [0, 1, 2] if present(a) else not (present(b) or present(c))"
  # Whether these are the weights, and the bias if there is one, of a linear layer.
  is_linear(w, b): rank(w) == 2 and (not present(b) or shape(b) == shape(w)[1:])
  # Keys alone may lack a bias, as it has no effect on the result.
  can_pack(wq, bq, wk, bk, wv, bv): |
    is_linear(wq, bq) and is_linear(wk, bk) and is_linear(wv, bv)
    and present(bq) == present(bv) and (present(bq) or not present(bk))

patterns:
  scaled(x, @times, @over): Mul(x, @times) | Div(x, @over) | x
  cast_or_not(x, @type): Cast<to=@type>(x) | x
  linear(x, @w, @b): Add(MatMul(x, @w), @b) | MatMul(x, @w)
  heads(x, @type): cast_or_not(swap_heads(x), @type)
  repeated(x, @picks): Gather<axis=1>(x, @picks) | Expand(x, _)
  empty_rows(mask): IsInf(Cast<to=float>(ReduceMax(mask, [-1])))
  scaled_dots(q, kt, @a, @b, @d, @type): |
    MatMul(cast_or_not(scaled(q, @a, @d), @type), cast_or_not(Mul(kt, @b) | kt, @type))
  masked_by(scores, mask): Add(scores, mask) | scores
  expanded_mask(mask, @short, q, v): |
    Expand(mask, Where(@short, Concat<axis=0>(Gather(Shape(q), [-2]), Gather(Shape(v), [-2])), 1))
  one_head_mask(mask, @short, q, v): |
    Unsqueeze(Expand(expanded_mask(mask, @short, q, v), [1, 1, 1]), [1])
  # Newer releases of ONNX Runtime give zeros for a row that holds only the lowest float or -inf.
  # Softmax ignores a shift of a whole row. This one lifts the first kind to the next float, and
  # turns the second into the NaN that Softmax would give.
  safe_mask(mask): Sub(mask, Mul(ReduceMax(mask, [-1]), 5.9604645e-8))

rules:
  # Masks

  - id: widen-before-scores
    doc: Scores that go on in float can be summed in float, where they do not overflow.
    kind: other
    optimizes: [stability]
    priority: 22
    match: y = Softmax<axis=@axis>(masked_by(Cast<to=float>(MatMul(q, kt)), mask))
    types: {q: [float16]}
    where: (opset >= 23 or "onnxruntime" in targets) and rank(q) == 4
    replace: |
      scores = MatMul(Cast<to=float>(q), Cast<to=float>(kt))
      y = Softmax<axis=@axis>(Add(scores, mask) | scores)
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float16[1,2,3,2] q, float16[1,2,2,3] k) => (float[1,2,3,3] y)
          { s = MatMul(q, k)  w = Cast<to=1>(s)  y = Softmax(w) }
        expect: y = Softmax<axis=-1>(MatMul(Cast<to=float>(q), Cast<to=float>(k)))
      - given: |
          g (float16[1,2,3,2] q, float16[1,2,2,3] k) => (float[1,2,3,3] y)
          { s = MatMul(q, k)  w = Cast<to=1>(s)  y = Softmax(w) }
        blocked_by: opset >= 23

  - id: move-nan-guard-after-attention
    doc: |
      With finite scores, Softmax gives NaN only in a row that the mask fills with -inf. The product
      is NaN there too, so the same rows are set to zero in the result instead.
    opset: {min: 11}
    priority: 21
    match: |
      scores = scaled(MatMul(q, kt), @times, @over)
      weights = Softmax<axis=@axis>(Add(scores, mask) | scores)
      y = MatMul(Where(IsNaN(weights), 0, weights), v)
    types: {weights: [float, float16]}
    where: |
      # Scores in float16 can overflow, which only a fused kernel that sums in float prevents.
      let will_fuse = "onnxruntime" in targets and on_cuda and shape(v)[-1] == shape(q)[-1]
      dtype(weights) == float or will_fuse
      stay_finite(q, kt)
      rank(weights) > 1 and rank(v) > 1 and is_last(axis, weights)
      is_scale(factor(times) / factor(over)) and (not present(mask) or rank(mask) > 0)
    replace: |
      mixed = MatMul(weights, v)
      y = Where(empty_rows(mask), 0, mixed) | mixed
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[1,2,2,2] q, float[1,2,2,2] v, bool[2,2] keep) => (float[1,2,2,2] y)
          <float z = {0}, float low = {-inf}> {
            m = Where(keep, z, low)  s = MatMul(q, q)  t = Add(s, m)  p = Softmax<axis=-1>(t)
            n = IsNaN(p)  w = Where(n, z, p)  y = MatMul(w, v)
          }
        expect: |
          m = Where(keep, 0, _)
          y = Where(empty_rows(m), 0, MatMul(Softmax(Add(MatMul(q, q), m)), v))
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[1,2,2,2] q, float[1,2,2,2] v, bool[2,2] keep) => (float[1,2,2,2] y)
          <float z = {0}, float low = {-inf}> {
            m = Where(keep, z, low)  s = MatMul(q, q)  t = Add(s, m)  p = Softmax<axis=2>(t)
            n = IsNaN(p)  w = Where(n, z, p)  y = MatMul(w, v)
          }
        blocked_by: is_last

  - id: remove-guard-of-finite-mask
    doc: A mask that is made of finite numbers has no row of -inf.
    kind: eliminate
    priority: 21
    match: |
      mask = Where(_, @a, @b) | Expand(@c, _)
      top = ReduceMax(mask, [-1])
      empty = IsInf(top)
      y = Where(empty, _, x)
    shared: [mask, top, empty]
    where: |
      finite(c) if present(c) else finite(a) and finite(b)
      shape(y) == shape(x) and not known(shape(mask)[-1] == 0)
    replace: y = x
    tests:
      - given: |
          g (float[2,3] x, bool[2,2] keep) => (float[2,3] y)
          <float z = {0}, float low = {-1e38}, int64[1] a = {-1}>
          { m = Where(keep, z, low)  t = ReduceMax(m, a)  e = IsInf(t)  y = Where(e, z, x) }
        expect: y = Identity(x)
      - given: |
          g (float[2,3] x, bool[2,2] keep) => (float[2,3] y)
          <float z = {0}, float low = {-inf}, int64[1] a = {-1}>
          { m = Where(keep, z, low)  t = ReduceMax(m, a)  e = IsInf(t)  y = Where(e, z, x) }
        blocked_by: finite(a)

  - id: guard-rows-before-splitting-heads
    doc: Rows that are set to zero in every head can be set while the heads lie side by side.
    kind: other
    numerics: exact
    priority: 60
    match: |
      split = Reshape<..._>(x, _)
      y = Where(empty, 0, swap_heads(split))
    where: |
      const(shape(split)[2:]) and has_fixed_heads(split) and shape(x) == joined_shape(split)
      rank(empty) in [2, 3, 4] and shape(empty)[-1] == 1 and is_same_for_all_heads(empty)
      let target = [0, 0] + head_sizes(split)
    replace: y = swap_heads(Reshape(Where(without_heads(empty), 0, x), @target))
    tests:
      - given: |
          g (float[2,3,4] x, bool[2,1,3,1] e) => (float[2,2,3,2] y)
          <int64[4] d = {2, 3, 2, 2}, float z = {0}>
          { r = Reshape(x, d)  t = Transpose<perm=[0,2,1,3]>(r)  y = Where(e, z, t) }
        expect: y = swap_heads(Reshape(Where(without_heads(e), 0, x), [0, 0, 2, 2]))
      - given: |
          g (float[2,3,4] x, bool[2,3,1] e) => (float[2,2,3,2] y)
          <int64[4] d = {2, 3, 2, 2}, float z = {0}>
          { r = Reshape(x, d)  t = Transpose<perm=[0,2,1,3]>(r)  y = Where(e, z, t) }
        blocked_by: is_same_for_all_heads

  - id: expand-mask-over-queries
    doc: Exporters give a padding mask its rows by asking whether each position is at least 0.
    kind: eliminate
    numerics: exact
    match: |
      positions = Range(0, _, 1)
      rows = Unsqueeze(positions, _)
      y = And(GreaterOrEqual(rows, 0), keep)
    shared: [positions, rows]
    replace: y = Expand(keep, Shape(rows))
    tests:
      - given: |
          g (int64 n, bool[3] k) => (bool[?,3] y) <int64 z = {0}, int64 o = {1}, int64[1] a = {1}>
          { r = Range(z, n, o)  u = Unsqueeze(r, a)  t = GreaterOrEqual(u, z)  y = And(t, k) }
        expect: y = Expand(k, Shape(Unsqueeze(Range(0, n, 1), [1])))
      - given: |
          g (int64 n, bool[3] k) => (bool[?,3] y) <int64 z = {0}, int64 o = {1}, int64[1] a = {1}>
          { r = Range(z, n, o)  u = Unsqueeze(r, a)  t = GreaterOrEqual(u, o)  y = And(t, k) }
        blocked_by: "0"

  - id: remove-mask-of-zeros
    doc: Exporters expand zeros to the shape of the scores where nothing is masked.
    kind: eliminate
    priority: 22
    match: |
      mask = Expand(@zeros, _)
      y = Softmax<axis=@axis>(Add(scores, mask))
    shared: [mask]
    where: magnitude(zeros) == 0 and shape(y) == shape(scores)
    replace: y = Softmax<axis=@axis>(scores)
    tests:
      - given: |
          g (float[N,2] x) => (float[N,2] y) <float[1] z = {0}>
          { n = Shape(x)  m = Expand(z, n)  a = Add(x, m)  y = Softmax(a) }
        expect: y = Softmax<axis=-1>(x)
      - given: |
          g (float[1,2] x) => (float[2,2] y) <float[1] z = {0}, int64[2] n = {2, 2}>
          { m = Expand(z, n)  a = Add(x, m)  y = Softmax(a) }
        blocked_by: shape(y)

  - id: add-mask-instead-of-selecting
    doc: Adding a number that swallows every score is as good as selecting it.
    kind: other
    priority: 22
    match: |
      scores = scaled(MatMul(q, kt), @times, @over)
      chosen = Where(test, @first, scores) | Where(test, scores, @second)
      y = Softmax<axis=@axis>(Add(chosen, padding) | chosen)
    types: {scores: [float]}
    where: |
      opset >= 23 or "onnxruntime" in targets
      let fill = float(first) if present(first) else float(second)
      # A row that is hidden throughout gives the mean with either number, unless more is added.
      fill < -1e30 or (fill <= -1e9 and not present(padding) and factor(times) / factor(over) <= 100)
      is_scale(factor(times) / factor(over)) and stay_finite(q, kt)
    replace: |
      mask = Where(test, Min(@first, -1e30) | 0, Min(@second, -1e30) | 0)
      y = Softmax<axis=@axis>(Add(scores, Add(mask, padding) | mask))
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[3,3] x, bool[3,3] h) => (float[3,3] y) <float low = {-1e38}>
          { s = MatMul(x, x)  a = Where(h, low, s)  y = Softmax(a) }
        expect: y = Softmax<axis=-1>(Add(MatMul(x, x), Where(h, -1e38, 0)))
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[3,3] x, bool[3,3] h) => (float[3,3] y) <float low = {-1e9}>
          { s = MatMul(x, x)  a = Where(h, s, low)  y = Softmax(a) }
        expect: y = Softmax<axis=-1>(Add(MatMul(x, x), Where(h, 0, -1e30)))
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[3,3] x, bool[3,3] h) => (float[3,3] y) <float low = {-100}>
          { s = MatMul(x, x)  a = Where(h, low, s)  y = Softmax(a) }
        blocked_by: fill <
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[3,3] x, bool[3] h) => (float[3,3] y) <float low = {-inf}, float half = {-0.5}> {
            n = ReduceSumSquare(x)  r = Pow(n, half)  k = Mul(x, r)  s = MatMul(x, k)
            a = Where(h, s, low)  y = Softmax(a)
          }
        blocked_by: stay_finite
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[3,3] x, bool[3] h) => (float[3,3] y) <float low = {-inf}, float zero = {0}> {
            n = ReduceL2(x)  d = Clip(n, zero)  k = Div(x, d)  s = MatMul(x, k)
            a = Where(h, s, low)  y = Softmax(a)
          }
        blocked_by: stay_finite
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[3,3] x, bool[3] h) => (float[3,3] y) <float low = {-inf}, int64[1] last = {-1}> {
            n = ReduceL2(x, last)  k = Div(x, n)  kt = Transpose(k)  s = MatMul(x, kt)
            a = Where(h, s, low)  y = Softmax(a)
          }
        blocked_by: stay_finite

  - id: merge-bias-into-mask
    doc: A relative bias and a mask are one term, which layers can often share.
    kind: other
    priority: 22
    match: |
      scores = scaled(MatMul(_, _), @_times, @_over)
      biased = Add(scores, bias)
      windows = Reshape<..._>(biased, _)
      masked = Add(biased, mask) | Reshape<..._>(Add(windows, @shifted), _)
      y = Softmax<axis=@axis>(masked)
    types: {scores: [float]}
    where: |
      opset >= 23 or "onnxruntime" in targets
      rank(scores) == 4 and not known(magnitude(bias) >= 1000 and magnitude(mask) >= 1000)
      not present(windows) or (shape(windows) == [1] + shape(biased) and shape(y) == shape(biased))
      not present(windows) or (rank(shifted) == 5 and shape(shifted)[0] == 1)
    replace: y = Softmax<axis=@axis>(Add(scores, Add(bias, mask | Squeeze(@shifted, [0]))))
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[2,2,3,3] x, float[2,3,3] b, float[2,1,1,3] m) => (float[2,2,3,3] y)
          { s = MatMul(x, x)  t = Add(s, b)  u = Add(t, m)  y = Softmax(u) }
        expect: y = Softmax<axis=-1>(Add(MatMul(x, x), Add(b, m)))
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[2,1,2,2] x, float[2,2] b) => (float[2,1,2,2] y)
          <int64[5] i = {1, 2, 1, 2, 2}, int64[4] o = {2, 1, 2, 2}, float[1,2,1,1,2] m = {0, -9,
           -9, 0}> {
            s = MatMul(x, x)  t = Add(s, b)  w = Reshape(t, i)  u = Add(w, m)  r = Reshape(u, o)
            y = Softmax(r)
          }
        expect: y = Softmax<axis=-1>(Add(MatMul(x, x), Add(b, [0, -9, -9, 0])))
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[1,2,2,2] x, float[2,2] b) => (float[1,2,2,2] y)
          <int64[5] i = {1, 2, 1, 2, 2}, int64[4] o = {1, 2, 2, 2}, float[1,2,1,1,2] m = {0, -9,
           -9, 0}> {
            s = MatMul(x, x)  t = Add(s, b)  w = Reshape(t, i)  u = Add(w, m)  r = Reshape(u, o)
            y = Softmax(r)
          }
        blocked_by: shape(windows)

  # Heads

  - id: multiply-heads-by-matmul
    doc: An equation with two batch axes that sums one axis is a MatMul between Transposes.
    kind: other
    priority: 49
    match: y = Einsum<equation=@straight>(a, b) | Einsum<equation=@crossed>(b, a)
    types: {a: [float]}
    where: |
      (opset >= 23 or "onnxruntime" in targets) and (producer(a) == Softmax or leads_to_softmax(y))
      let sides = split(default(straight, crossed), "->")
      let terms = [[c for c in term if c != " "] for term in split(sides[0], ",") + [sides[1]]]
      all(len(term) == 4 and distinct(term) and "." not in term for term in terms)
      let left = terms[0] if present(straight) else terms[1]
      let right = terms[1] if present(straight) else terms[0]
      let batch = [c for c in terms[2] if c in left and c in right]
      let rows = [c for c in terms[2] if c not in right]
      let columns = [c for c in terms[2] if c not in left]
      let summed = [c for c in left if c not in terms[2]]
      len(batch) == 2 and index(terms[2], rows[0]) < index(terms[2], columns[0])
      # Einsum would broadcast a summed axis of size 1.
      shape(a)[index(left, summed[0])] == shape(b)[index(right, summed[0])]
      let p = [index(left, c) for c in batch + rows + summed]
      let q = [index(right, c) for c in batch + summed + columns]
      let r = [index(batch + rows + columns, c) for c in terms[2]]
    replace: y = Transpose<perm=@r>(MatMul(Transpose<perm=@p>(a), Transpose<perm=@q>(b)))
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[N,5,2,4] k, float[N,3,2,4] q) => (float[N,2,3,5] y)
          { s = Einsum<equation="aecd,abcd->acbe">(k, q)  y = Softmax(s) }
        expect: |
          y = Softmax(Transpose<perm=[0,1,2,3]>(
            MatMul(Transpose<perm=[0,2,1,3]>(q), Transpose<perm=[0,2,3,1]>(k))))
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[2,2,3,1] q, float[2,2,5,4] k) => (float[2,2,3,5] y)
          { s = Einsum<equation="bhid,bhjd->bhij">(q, k)  y = Softmax(s) }
        blocked_by: summed[0]

  - id: measure-before-projection
    doc: A size can be read from an earlier tensor that has it, where the reader blocks no fusion.
    kind: other
    numerics: exact
    priority: 25
    match: |
      _before..., part, _after... = Split<..._>(early, _)
      late = part | @_op<..._>(_..., early, _...)
      y = Gather(Shape(late), @axes)
    # Not the Shape: if that stayed, fold-shapes could lead the reader back to it.
    shared: [_before, part, _after, late]
    where: |
      opset >= 23 or "onnxruntime" in targets
      producer(late) in projecting or (producer(late) == Add and producer(early) == MatMul)
      let wanted = [shape(late)[i] for i in axes]
      let found = [[j for j, m in enumerate(shape(early)) if known(m == n)][0] for n in wanted]
      rank(axes) == 1 and not const(wanted) and len(found) == len(wanted) and min(found) >= 0
    replace: y = Gather(Shape(early), @found)
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[N,M] x) => (int64[1] y, float[M,N] t) <int64[1] i = {0}>
          { t = Transpose(x)  s = Shape(t)  y = Gather(s, i) }
        expect: |
          t = Transpose(x)
          y = Gather(Shape(x), [1])
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[N,M] x) => (int64[1] y) <int64[1] i = {0}, int64[1] flat = {-1}>
          { t = Reshape(x, flat)  s = Shape(t)  y = Gather(s, i) }
        blocked_by: found

  - id: transpose-keys-directly
    doc: The batch and the heads need not be one axis while the last two change places.
    kind: eliminate
    numerics: exact
    priority: 54
    match: y = Reshape<..._>(Transpose<perm=[0,2,1]>(Reshape<..._>(k, merged)), apart)
    where: |
      rank(k) == 4 and values(merged) == [-1] + shape(k)[2:] and shape(k)[3] > 0
      values(apart) == permuted(shape(k), [0, 1, 3, 2]) and not known(size(k) == 0)
    replace: y = Transpose<perm=[0,1,3,2]>(k)
    tests:
      - given: |
          g (float[2,3,4,5] k) => (float[2,3,5,4] y)
          <int64[3] a = {-1, 4, 5}, int64[4] b = {2, 3, 5, 4}>
          { r = Reshape(k, a)  t = Transpose<perm=[0,2,1]>(r)  y = Reshape(t, b) }
        expect: y = Transpose<perm=[0,1,3,2]>(k)
      - given: |
          g (float[2,3,4,5] k) => (float[2,3,5,4] y)
          <int64[3] a = {-1, 5, 4}, int64[4] b = {2, 3, 5, 4}>
          { r = Reshape(k, a)  t = Transpose<perm=[0,2,1]>(r)  y = Reshape(t, b) }
        blocked_by: values(merged)

  - id: split-projection-before-heads
    doc: |
      Vision transformers cut one projection into three parts and into heads at once. With the parts
      cut first, each has the layout that fused attention reads.
    kind: other
    priority: 22
    match: |
      split = Reshape<..._>(x, _)
      parts = Transpose<perm=[2,0,3,1,4]>(split)
      a, b, c = Split<axis=0, num_outputs=_>(parts, _)
      q = Gather(parts, @first) | Squeeze(a, [0])
      k = Gather(parts, @second) | Squeeze(b, [0])
      v = Gather(parts, @third) | Squeeze(c, [0])
    types: {x: [float, float16]}
    where: |
      (opset >= 23 or "onnxruntime" in targets) and shape(split)[2] == 3
      let sizes = [product(shape(split)[3:])] * 3
      let target = [0, 0] + shape(split)[3:]
      const(sizes) and sizes[0] > 0 and shape(x) == shape(split)[:2] + [sum(sizes)]
      all(rank(t) == 4 for t in [q, k, v]) and are_in_order(first, second, third)
    replace: |
      q3, k3, v3 = Split<axis=2>(x, @sizes)
      q = swap_heads(Reshape(q3, @target))
      k = swap_heads(Reshape(k3, @target))
      v = swap_heads(Reshape(v3, @target))
    tests:
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[2,5,12] x) => (float[2,2,5,2] q, float[2,2,5,2] k, float[2,2,5,2] v)
          <int64[5] d = {2, 5, 3, 2, 2}, int64 i = {0}, int64 j = {1}, int64 l = {2}> {
            r = Reshape(x, d)  t = Transpose<perm=[2,0,3,1,4]>(r)
            q = Gather(t, i)  k = Gather(t, j)  v = Gather(t, l)
          }
        expect: |
          a, b, c = Split<axis=2>(x, [4, 4, 4])
          q = swap_heads(Reshape(a, [0, 0, 2, 2]))
          k = swap_heads(Reshape(b, [0, 0, 2, 2]))
          v = swap_heads(Reshape(c, [0, 0, 2, 2]))
      - given: |
          <ir_version: 10, opset_import: ["" : 23]>
          g (float[5,2,12] x) => (float[2,2,5,2] q, float[2,2,5,2] k, float[2,2,5,2] v)
          <int64[5] d = {2, 5, 3, 2, 2}, int64 i = {0}, int64 j = {1}, int64 l = {2}> {
            r = Reshape(x, d)  t = Transpose<perm=[2,0,3,1,4]>(r)
            q = Gather(t, i)  k = Gather(t, j)  v = Gather(t, l)
          }
        blocked_by: shape(x) ==

  # The operator

  - id: fuse-attention
    doc: Attention is defined as Softmax(scale * q * k^T + mask) * v.
    opset: {min: 23}
    match: |
      kt = Transpose<perm=@p>(k)
      scores = scaled(scaled_dots(q, kt, @a, @b, @d, @wide), @c, @e)
      masked = masked_by(scores, mask)
      y = MatMul(Softmax<axis=@axis>(masked), v)
    types: {q: [float, float16], k: [float, float16], v: [float]}
    where: |
      attends(q, kt, v, masked, heads_of(kt))
      heads_of(kt) == heads_of(q) or (heads_of(kt) == 1 and is_same_for_all_heads(mask))
      let scale = scale_of(a, b, c, d, e)
      is_scale(scale) and is_last(axis, masked) and (not present(mask) or rank(mask) > 0)
      let perm = [p[0], p[1], p[3], p[2]]
      let short = short_axes(mask, q, v)
    replace: |
      keys = Transpose<perm=@perm>(k)
      y = Attention<scale=@scale>(Cast<to=@wide>(q) | q, Cast<to=@wide>(keys) | keys, v,
                                  expanded_mask(safe_mask(mask), @short, q, v) | "")
    tests:
      - given: |
          g (float[2,2,3,4] q, float[2,2,5,4] k, float[2,2,5,4] v, float[2,1,1,5] m)
          => (float[2,2,3,4] y) <float two = {2}> {
            t = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, t)  d = Div(s, two)  a = Add(d, m)
            p = Softmax(a)  y = MatMul(p, v)
          }
        expect: |
          mask = expanded_mask(safe_mask(m), [1, 0], q, v)
          y = Attention<scale=0.5>(q, Transpose<perm=[0,1,2,3]>(k), v, mask)
      - given: |
          g (float[2,2,3,4] q, float[1,2,5,4] k, float[2,2,5,4] v) => (float[2,2,3,4] y)
          { t = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, t)  p = Softmax(s)  y = MatMul(p, v) }
        blocked_by: attends
      - given: |
          g (float[1,2,3,2] x) => (float[1,2,3,2] y) <float[2] f = {1, 2}> {
            t = Transpose<perm=[0,1,3,2]>(x)  u = Mul(x, f)  s = MatMul(u, t)
            p = Softmax(s)  y = MatMul(p, x)
          }
        expect: y = Attention<scale=1.0>(Mul(x, [1, 2]), Transpose<perm=[0,1,2,3]>(x), x)

  - id: fuse-attention-of-one-head
    doc: Scores of rank 3 are those of one head, or of heads that were moved into the batch.
    opset: {min: 23}
    match: |
      kt = Transpose<perm=@p>(k)
      masked = masked_by(scaled(MatMul(scaled(q, @a, @d), kt), @c, @e), mask)
      y = MatMul(Softmax<axis=@axis>(masked), v)
    types: {q: [float]}
    where: |
      attends_with_one_head(q, kt, v, masked) and is_last(axis, masked)
      let scale = factor(a) * factor(c) / factor(d) / factor(e)
      is_scale(scale) and (not present(mask) or shape(mask)[-2] in [1, shape(q)[1]])
      let perm = [p[0], p[2], p[1]]
      let short = short_axes(mask, q, v)
    replace: |
      y = Attention<scale=@scale, q_num_heads=1, kv_num_heads=1>(
        q, Transpose<perm=@perm>(k), v, one_head_mask(safe_mask(mask), @short, q, v) | "")
    tests:
      - given: |
          g (float[2,3,4] q, float[2,5,4] k, float[2,1,5] m) => (float[2,3,4] y) {
            t = Transpose<perm=[0,2,1]>(k)  s = MatMul(q, t)  a = Add(s, m)  p = Softmax(a)
            y = MatMul(p, k)
          }
        expect: |
          y = Attention<scale=1.0, q_num_heads=1, kv_num_heads=1>(
            q, Transpose<perm=[0,1,2]>(k), k, one_head_mask(safe_mask(m), [1, 0], q, k))
      - given: |
          g (float[2,3,4] q, float[1,5,4] k) => (float[2,3,4] y)
          { t = Transpose<perm=[0,2,1]>(k)  s = MatMul(q, t)  p = Softmax(s)  y = MatMul(p, k) }
        blocked_by: attends_with_one_head

  - id: absorb-repeated-heads
    doc: Attention itself repeats each key and value head for its group of query heads.
    match: |
      k5 = Expand(Unsqueeze(k, [2]), _)
      v5 = Expand(Unsqueeze(v, [2]), _)
      keys = reshaped(k5) | repeated(k, @k_picks)
      values = reshaped(v5) | repeated(v, @v_picks)
      y = Attention<scale=@scale, is_causal=@causal>(
        q, cast_or_not(keys, @k_type), cast_or_not(values, @v_type), mask?)
    types: {q: [float]}
    where: |
      repeats_heads(keys, k, k_picks, k5) and repeats_heads(values, v, v_picks, v5)
      heads_of(k) == heads_of(v) and heads_of(keys) == heads_of(q)
      # Older releases of ONNX Runtime take no mask per head with grouped heads.
      is_same_for_all_heads(mask)
    replace: |
      y = Attention<scale=@scale, is_causal=@causal>(
        q, Cast<to=@k_type>(k) | k, Cast<to=@v_type>(v) | v, mask)
    tests:
      - given: |
          g (float[1,4,3,2] q, float[1,2,3,2] k) => (float[1,4,3,2] y)
          <int64[1] a = {2}, int64[5] e = {1, 2, 2, 3, 2}, int64[4] d = {1, 4, 3, 2},
           int64[4] i = {0, 0, 1, 1}> {
            u = Unsqueeze(k, a)  w = Expand(u, e)  r = Reshape(w, d)  v = Gather<axis=1>(k, i)
            y = Attention(q, r, v)
          }
        expect: y = Attention(q, k, k)
      - given: |
          g (float[1,4,3,2] q, float[1,2,3,2] k) => (float[1,4,3,2] y) <int64[4] i = {0, 1, 0, 1}>
          { r = Gather<axis=1>(k, i)  y = Attention(q, r, r) }
        blocked_by: repeats_heads

  - id: absorb-cache
    doc: Attention appends the new keys and values to the past ones, and gives back the whole.
    priority: 19
    match: |
      keys = Concat<axis=@k_axis>(past_k, k)
      values = Concat<axis=@v_axis>(past_v, v)
      y = Attention<scale=@scale>(q, keys, values, mask?)
    roots: [keys, values]
    types: {q: [float]}
    where: |
      extends(past_k, k_axis, k) and extends(past_v, v_axis, v) and not known(size(k) == 0)
      by_name(shape(past_k)[2]) == by_name(shape(past_v)[2])
    replace: y, keys, values = Attention<scale=@scale>(q, k, v, mask | "", past_k, past_v)
    tests:
      - given: |
          g (float[1,2,3,2] x, float[1,2,P,2] a, float[1,2,P,2] b)
          => (float[1,2,3,2] y, float[1,2,?,2] k, float[1,2,?,2] v)
          { k = Concat<axis=2>(a, x)  v = Concat<axis=-2>(b, x)  y = Attention(x, k, v) }
        expect: y, k, v = Attention(x, x, x, "", a, b)
      - given: |
          g (float[1,2,3,2] x, float[1,2,1,2] a) => (float[1,2,3,2] y)
          { k = Concat<axis=2>(a, x)  v = Concat<axis=2>(x, a)  y = Attention(x, k, v) }
        blocked_by: shape(past_k)[2]

  - id: absorb-head-splits
    doc: Given 3-D inputs, Attention splits the heads and puts them back in order itself.
    # Behind the rules that need the 4-D form.
    priority: 18
    match: |
      q4 = cut(q)
      k4 = cut(k)
      v4 = cut(v)
      y, keys?, values? = Attention<scale=@scale, is_causal=@c>(
        heads(q4, @q_type), heads(k4, @k_type), heads(v4, @v_type), mask?, past_k?, past_v?)
    types: {y: [float]}
    where: |
      can_join(q4, q, k, mask) and can_join(k4, k, k, mask) and can_join(v4, v, k, mask)
      has_checked_rows(mask, q4, k4, past_k) and fits_cache(past_k, k4) and fits_cache(past_v, v4)
      let n = head_sizes(q4)[0]
      let m = head_sizes(k4)[0]
      let split = [0, 0, n, head_sizes(v4)[1]]
    replace: |
      flat, keys?, values? = Attention<q_num_heads=@n, kv_num_heads=@m, scale=@scale, is_causal=@c>(
        Cast<to=@q_type>(q | joined(q4)) | q | joined(q4),
        Cast<to=@k_type>(k | joined(k4)) | k | joined(k4),
        Cast<to=@v_type>(v | joined(v4)) | v | joined(v4), mask, past_k, past_v)
      y = swap_heads(Reshape(flat, @split))
    tests:
      - given: |
          g (float[2,3,4] x) => (float[2,2,3,2] y) <int64[4] d = {2, 3, 2, 2}>
          { r = Reshape(x, d)  t = Transpose<perm=[0,2,1,3]>(r)  y = Attention(t, t, t) }
        expect: |
          y = swap_heads(Reshape(Attention<q_num_heads=2, kv_num_heads=2>(x, x, x), [0, 0, 2, 2]))
      - given: |
          g (float[2,3,2,2] x, float[2,2,1,2] p)
          => (float[2,2,3,2] y, float[2,2,4,2] k, float[2,2,4,2] v)
          { t = Transpose<perm=[0,2,1,3]>(x)  y, k, v = Attention(t, t, t, "", p, p) }
        expect: |
          a, k, v = Attention<q_num_heads=2, kv_num_heads=2>(
            joined(x), joined(x), joined(x), "", p, p)
          y = swap_heads(Reshape(a, [0, 0, 2, 2]))
      - given: |
          g (float[2,3,H,2] x) => (float[2,H,3,2] y)
          { t = Transpose<perm=[0,2,1,3]>(x)  y = Attention(t, t, t) }
        blocked_by: can_join
      - given: |
          g (float[1,S,2,2] x, float[R,S] m) => (float[1,2,S,2] y)
          { t = Transpose<perm=[0,2,1,3]>(x)  y = Attention(t, t, t, m) }
        blocked_by: has_checked_rows

  - id: pack-attention-projections
    doc: Three linear layers that read one input are one, with their weights side by side.
    # Behind the rules that fold a scale into one of the layers.
    priority: -2
    match: |
      q = linear(x, @wq, @bq)
      k = linear(x, @wk, @bk)
      v = linear(x, @wv, @bv)
      q1 = RotaryEmbedding<...q_turn>(q, cos, sin) | q
      k1 = RotaryEmbedding<...k_turn>(k, cos2, sin2) | k
      y, keys?, values? = Attention<...rest>(
        cast_or_not(q1, @q_type), cast_or_not(k1, @k_type), cast_or_not(v, @v_type), more...)
    where: |
      can_pack(wq, bq, wk, bk, wv, bv)
      let sizes = [shape(wq)[1], shape(wk)[1], shape(wv)[1]]
      let zeros = [0.0] * sizes[1]
    replace: |
      product = MatMul(x, Concat<axis=1>(@wq, @wk, @wv))
      packed = Add(product, Concat<axis=0>(@bq, @bk | @zeros, @bv)) | product
      a, b, c = Split<axis=-1>(packed, @sizes)
      q2 = RotaryEmbedding<...q_turn>(a, cos, sin) | a
      k2 = RotaryEmbedding<...k_turn>(b, cos2, sin2) | b
      y, keys?, values? = Attention<...rest>(
        Cast<to=@q_type>(q2) | q2, Cast<to=@k_type>(k2) | k2, Cast<to=@v_type>(c) | c, more...)
    tests:
      - given: |
          g (float[1,3,1] x) => (float[1,3,2] y)
          <float[1,2] u = {1, 2}, float[1,2] w = {3, 4}, float[2] b = {5, 6}> {
            m = MatMul(x, u)  q = Add(m, b)  k = MatMul(x, w)  n = MatMul(x, w)  v = Add(n, b)
            y = Attention<q_num_heads=1, kv_num_heads=1>(q, k, v)
          }
        expect: |
          q, k, v = Split<axis=-1>(
            Add(MatMul(x, [1, 2, 3, 4, 3, 4]), [5, 6, 0, 0, 5, 6]), [2, 2, 2])
          y = Attention<q_num_heads=1, kv_num_heads=1>(q, k, v)
      - given: |
          g (float[1,2,1] x) => (float[1,2,2] y) <float[1,2] w = {1, 2}, float[2,1] b = {5, 6}> {
            m = MatMul(x, w)  q = Add(m, b)  k = MatMul(x, w)  n = MatMul(x, w)  v = Add(n, b)
            y = Attention<q_num_heads=1, kv_num_heads=1>(q, k, v)
          }
        blocked_by: can_pack

  - id: widen-before-rotary-embedding
    doc: One Cast before the Split does for three after it, and the rotation only gains precision.
    priority: -2
    match: |
      q, k, v = Split<...parts>(x, sizes)
      q1 = Cast<to=float>(RotaryEmbedding<...q_turn>(q, cos, sin))
      k1 = Cast<to=float>(RotaryEmbedding<...k_turn>(k, cos, sin))
      y, keys?, values? = Attention<...rest>(q1, k1, Cast<to=float>(v), more...)
    types: {x: [float16]}
    replace: |
      a, b, c = Split<...parts>(Cast<to=float>(x), sizes)
      y, keys?, values? = Attention<...rest>(
        RotaryEmbedding<...q_turn>(a, Cast<to=float>(cos), Cast<to=float>(sin)),
        RotaryEmbedding<...k_turn>(b, Cast<to=float>(cos), Cast<to=float>(sin)), c, more...)
    tests:
      - given: |
          g (float16[1,3,6] x, float16[1,3,1] t) => (float[1,3,2] y) <int64[3] n = {2, 2, 2}> {
            q, k, v = Split<axis=2>(x, n)
            r = RotaryEmbedding<num_heads=1>(q, t, t)  s = RotaryEmbedding<num_heads=1>(k, t, t)
            a = Cast<to=1>(r)  b = Cast<to=1>(s)  c = Cast<to=1>(v)
            y = Attention<q_num_heads=1, kv_num_heads=1>(a, b, c)
          }
        expect: |
          q, k, v = Split<axis=2>(Cast<to=float>(x), [2, 2, 2])
          y = Attention<q_num_heads=1, kv_num_heads=1>(
            RotaryEmbedding<num_heads=1>(q, Cast<to=float>(t), Cast<to=float>(t)),
            RotaryEmbedding<num_heads=1>(k, Cast<to=float>(t), Cast<to=float>(t)), v)
      - given: |
          g (float[1,3,6] x, float[1,3,1] t) => (float[1,3,2] y) <int64[3] n = {2, 2, 2}> {
            q, k, v = Split<axis=2>(x, n)
            r = RotaryEmbedding<num_heads=1>(q, t, t)  s = RotaryEmbedding<num_heads=1>(k, t, t)
            a = Cast<to=1>(r)  b = Cast<to=1>(s)  c = Cast<to=1>(v)
            y = Attention<q_num_heads=1, kv_num_heads=1>(a, b, c)
          }
        blocked_by: types
