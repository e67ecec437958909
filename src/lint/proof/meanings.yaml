# What ONNX's operators compute, from opset 13 on, in the expression language of the rules.
# docs/proofs.md describes the keys, and the functions that only this file has.

define:
  is_axis(axis, r): -r <= axis < r
  are_axes(axes, r): all(is_axis(a, r) for a in axes) and distinct(positive(axes, r))
  # One axis is worth a case of its own for each value, where a list of them has too many.
  each_axis(axis, r): index([each_case(positive(axis, r) == a) for a in range(r)], true)
  axes_from_front(axes, r): "[each_axis(axes[0], r)] if len(axes) == 1 else positive(axes, r)"
  replaced(list, at, item): "[item if k == at else v for k, v in enumerate(list)]"
  clamp(v, low, high): min(max(v, low), high)
  ceiling(a, b): (a + b - 1) // b
  toward_zero(a, b): abs(a) // abs(b) if (a < 0) == (b < 0) else -(abs(a) // abs(b))
  # Dividing the lowest integer by -1 overflows, and traps.
  can_divide(a, b): is_real(dtype(a)) or all(v != 0 for v in values(b))
  widened(sizes, r): "[1] * (r - len(sizes)) + sizes"
  can_broadcast(a, b): |
    let r = max(len(a), len(b))
    all(m == n or m == 1 or n == 1 for m, n in zip(widened(a, r), widened(b, r)))
  broadcast(a, b): |
    let r = max(len(a), len(b))
    [n if m == 1 else m for m, n in zip(widened(a, r), widened(b, r))]

  # The first index and the count of a slice along an axis of size n.
  first_of(start, forward, n): clamp(start + n if start < 0 else start, 0, n if forward else n - 1)
  count_of(start, end, step, n): |
    let first = first_of(start, step > 0, n)
    let stop = end + n if end < 0 else end
    let distance = clamp(stop, 0, n) - first if step > 0 else first - clamp(stop, -1, n - 1)
    ceiling(distance, abs(step)) if distance > 0 else 0
  # Where index k of a padded axis reads, in the modes that repeat the data.
  source_of(k, n, mode): |
    clamp(k, 0, n - 1) if mode == "edge" else k % n if mode == "wrap"
      else (-k if k < 0 else 2 * (n - 1) - k if k >= n else k)

  # A reduction: the axes that it takes, its result's shape, and what it reads at step k for index i.
  listed_axes(axes): "vector(axes) if present(axes) else []"
  taken(x, axes, noop): |
    let listed = positive(listed_axes(axes), rank(x))
    [a for a in range(rank(x)) if a in listed or (len(listed) == 0 and default(noop, 0) == 0)]
  reduced(x, gone, keep): "[1 if a in gone else n for a, n in enumerate(shape(x)) if keep != 0 or a not in gone]"
  extents(x, gone): "[shape(x)[a] for a in gone]"
  gathered(x, gone, keep, i, k): |
    let left = [a for a in range(rank(x)) if keep != 0 or a not in gone]
    at(x, [k[index(gone, a)] if a in gone else i[index(left, a)] for a in range(rank(x))])
  softened(x, axis, i): |
    exp(at(x, i)) / sum(exp(at(x, replaced(i, positive(axis, rank(x)), k[0]))) for k in indices([shape(x)[axis]]))
  mean_over(x, axis, i): sum(at(x, i[:axis] + k) for k in indices(shape(x)[axis:])) / product(shape(x)[axis:])

  # A window of these sizes: the size of the result along each axis, and where a tap reads.
  windows(x, kernel, strides, dilations, pads): |
    [(shape(x)[2 + a] + pads[a] + pads[len(kernel) + a] - (n - 1) * dilations[a] - 1) // strides[a] + 1
     for a, n in enumerate(kernel)]
  borders_of(x, kernel, strides, dilations, pads, mode): |
    let lacks = [max((ceiling(shape(x)[2 + a], strides[a]) - 1) * strides[a] + (n - 1) * dilations[a] + 1 - shape(x)[2 + a], 0)
                 for a, n in enumerate(kernel)]
    let less = [n // 2 for n in lacks]
    let more = [n - n // 2 for n in lacks]
    less + more if each_case(mode == "SAME_UPPER") else more + less if each_case(mode == "SAME_LOWER") else pads
  tap(x, front, place, k, strides, dilations, pads): |
    let spot = [place[a] * strides[a] + k[a] * dilations[a] - pads[a] for a in range(len(k))]
    at(x, front + spot) if all(0 <= s < n for s, n in zip(spot, shape(x)[2:])) else 0

operators:
  Abs(x): abs(x)
  Acos(x): acos(x)
  Acosh(x): acosh(x)
  Add(a, b): a + b
  And(a, b): a and b
  Asin(x): asin(x)
  Asinh(x): asinh(x)
  Atan(x): atan(x)
  Atanh(x): atanh(x)
  BitShift<direction>(x, by):
    where: direction in ["LEFT", "RIGHT"]
    each: |
      undefined if by >= bits(T) else x * 2 ** by if direction == "LEFT" else x // 2 ** by
  BitwiseNot(x): -1 - x
  Cast<to, saturate, round_mode>(x): {type: to, each: x}
  CastLike<saturate, round_mode>(x, like): {type: dtype(like), shape: shape(x), element: "at(x, i)"}
  Ceil(x): ceil(x)
  Celu<alpha>(x): x if x > 0 else (exp(x / alpha) - 1) * alpha
  Clip(x, low?, high?):
    where: (not present(low) or size(low) == 1) and (not present(high) or size(high) == 1)
    each: |
      let above = max(x, low) if present(low) else x
      min(above, high) if present(high) else above
  Cos(x): cos(x)
  Cosh(x): cosh(x)
  Div(a, b):
    where: can_divide(a, b)
    each: a / b if is_real(T) else toward_zero(a, b)
  Equal(a, b): a == b
  Erf(x): erf(x)
  Exp(x): exp(x)
  Floor(x): floor(x)
  Greater(a, b): a > b
  GreaterOrEqual(a, b): a >= b
  Identity(x): {shape: shape(x)}
  IsInf<detect_negative, detect_positive>(x): is_inf(x) and (detect_negative if x < 0 else detect_positive) != 0
  IsNaN(x): is_nan(x)
  Less(a, b): a < b
  LessOrEqual(a, b): a <= b
  Log(x): log(x)
  Max(xs...): max(xs)
  Mean(xs...): sum(xs) / len(xs) if len(xs) > 1 else xs[0]
  Min(xs...): min(xs)
  Mod<fmod>(a, b):
    where: can_divide(a, b) and (fmod != 0 or not is_real(dtype(a)))
    each: fmod(a, b) if is_real(T) else a - toward_zero(a, b) * b if fmod != 0 else a % b
  Mul(a, b): a * b
  Neg(x): -x
  Not(x): not x
  Or(a, b): a or b
  PRelu(x, slope):
    where: broadcasts_to(shape(slope), shape(x))
    shape: shape(x)
    element: at(x, i) * broadcast_at(slope, i) if at(x, i) < 0 else at(x, i)
  Pow(a, b): a if b == 1 else a ** b if is_real(T) or b == 2 or b == 3 else unsupported("a power of integers")
  Reciprocal(x): 1 / x
  Relu(x): max(x, 0)
  Round(x): round(x)
  Sigmoid(x): 1 / (1 + exp(-x))
  Sign(x): 0 if max(x, 0) == min(x, 0) else 1 if x > 0 else -1
  Sin(x): sin(x)
  Sinh(x): sinh(x)
  Sqrt(x): sqrt(x)
  Sub(a, b): a - b
  Sum(xs...): sum(xs)
  Tan(x): tan(x)
  Tanh(x): tanh(x)
  Where(condition, a, b): a if condition else b
  Xor(a, b): a != b

  Dropout<seed>(x, ratio?, training?):
    where: not present(training) or size(training) == 1
    shape: shape(x)
    element: |
      at(x, i) if not present(training) or not at(training, []) or (present(ratio) and at(ratio, []) == 0)
        else dropped_at_random(at(x, i))

  Shape<start, end>(x):
    where: let part = shape(x)[default(start, 0):default(end, rank(x))]
    shape: "[len(part)]"
    element: part[i[0]]
  Size(x): {shape: "[]", element: size(x)}
  ConstantOfShape<value>(sizes):
    where: all(n >= 0 for n in vector(sizes))
    type: dtype(value) if present(value) else float
    shape: vector(sizes)
    element: at(value, []) if present(value) else 0
  Range(start, limit, delta):
    where: |
      size(start) == 1 and size(limit) == 1 and size(delta) == 1
      let step = unsupported("a Range of reals") if is_real(dtype(start)) else at(delta, [])
      step != 0
    shape: "[max(-((at(start, []) - at(limit, [])) // step), 0)]"
    element: at(start, []) + i[0] * step

  Reshape<allowzero>(x, target):
    where: |
      let copies = default(allowzero, 0) == 0
      let given = [shape(x)[k] if copies and n == 0 else n for k, n in enumerate(vector(target))]
      all(n >= -1 for n in given) and count(given, -1) <= 1
      let rest = product([n for n in given if n != -1])
      let sizes = [size(x) // rest if each_case(n == -1) else n for n in given]
      rest > 0 and size(x) % rest == 0 if each_case(-1 in given) else rest == size(x)
    shape: sizes
  Flatten<axis>(x):
    where: -rank(x) <= axis <= rank(x)
    shape: "[product(shape(x)[:axis]), product(shape(x)[axis:])]"
  Squeeze(x, axes?):
    where: |
      let listed = vector(axes) if present(axes) else [a for a, n in enumerate(shape(x)) if n == 1]
      let gone = positive(listed, rank(x)) if len(listed) > 0 or not present(axes) else undefined
      are_axes(listed, rank(x)) and all(shape(x)[a] == 1 for a in gone)
    shape: "[n for a, n in enumerate(shape(x)) if a not in gone]"
  Unsqueeze(x, axes):
    where: |
      let r = bounded(len(shape(x)) + len(vector(axes)))
      are_axes(vector(axes), r)
      let old = [a for a in range(r) if a not in positive(vector(axes), r)]
    shape: "[shape(x)[index(old, a)] if a in old else 1 for a in range(r)]"

  Transpose<perm>(x):
    where: |
      let p = default(perm, reversed(range(rank(x))))
      len(p) == rank(x)
      all(a in range(len(p)) for a in p) and all(a in p for a in range(len(p))) and distinct(p)
    shape: "[shape(x)[a] for a in p]"
    element: at(x, [i[index(p, a)] for a in range(len(p))])
  Expand(x, target):
    where: all(n >= 0 for n in vector(target)) and can_broadcast(shape(x), vector(target))
    shape: broadcast(shape(x), vector(target))
    element: broadcast_at(x, i)
  Tile(x, repeats):
    where: |
      let times = items(repeats, rank(x))
      all(k >= 0 for k in times)
    shape: "[n * k for n, k in zip(shape(x), times)]"
    element: at(x, [k % n for k, n in zip(i, shape(x))])
  Concat<axis>(xs...):
    where: |
      is_axis(axis, rank(xs[0])) and all(rank(x) == rank(xs[0]) for x in xs)
      let along = each_axis(axis, rank(xs[0]))
      all(replaced(shape(x), along, 0) == replaced(shape(xs[0]), along, 0) for x in xs)
      let starts = [sum([shape(x)[along] for x in xs[:k]]) for k in range(len(xs) + 1)]
    shape: replaced(shape(xs[0]), along, starts[-1])
    element: |
      let k = count([each_case(start <= i[along]) for start in starts[1:-1]], true)
      at(xs[k], replaced(i, along, i[along] - starts[k]))
  Split<axis, num_outputs>(x, sizes?):
    where: |
      is_axis(axis, rank(x)) and default(num_outputs, outputs) == outputs
      let along = each_axis(axis, rank(x))
      let n = shape(x)[along]
      let part = ceiling(n, outputs)
      let parts = items(sizes, outputs) if present(sizes) else [part] * (outputs - 1) + [n - part * (outputs - 1)]
      all(each >= 0 for each in parts) and sum(parts) == n
      not present(sizes) if present(num_outputs) else present(sizes) or n % outputs == 0
    shape: replaced(shape(x), along, parts[output])
    element: at(x, replaced(i, along, sum(parts[:output]) + i[along]))
  Slice(x, starts, ends, axes?, steps?):
    where: |
      let from = vector(starts)
      let to = items(ends, len(from))
      let listed = items(axes, len(from)) if present(axes) else range(len(from))
      let by = items(steps, len(from)) if present(steps) else [1] * len(from)
      len(to) == len(from) and are_axes(listed, rank(x)) and 0 not in by
      let along = axes_from_front(listed, rank(x))
      let first = [first_of(from[k], by[k] > 0, shape(x)[a]) for k, a in enumerate(along)]
      let counts = [count_of(from[k], to[k], by[k], shape(x)[a]) for k, a in enumerate(along)]
    shape: "[(counts[index(along, a)] if n > 0 else 0) if a in along else n for a, n in enumerate(shape(x))]"
    element: |
      at(x, [first[index(along, a)] + k * by[index(along, a)] if a in along else k for a, k in enumerate(i)])
  Gather<axis>(x, picks):
    where: |
      is_axis(axis, rank(x))
      let r = bounded(len(shape(x)) + len(shape(picks)) - 1)
      let along = each_axis(axis, rank(x))
      let n = shape(x)[along]
      all(is_axis(v, n) for v in values(picks))
    shape: shape(x)[:along] + shape(picks) + shape(x)[along + 1:]
    element: at(x, i[:along] + [positive(at(picks, i[along:along + rank(picks)]), n)] + i[along + rank(picks):])
  GatherElements<axis>(x, picks):
    where: |
      is_axis(axis, rank(x)) and rank(picks) == rank(x)
      let along = each_axis(axis, rank(x))
      all(a == along or n <= shape(x)[a] for a, n in enumerate(shape(picks)))
      all(is_axis(v, shape(x)[along]) for v in values(picks))
    shape: shape(picks)
    element: at(x, replaced(i, along, positive(at(picks, i), shape(x)[along])))
  GatherND<batch_dims>(x, picks):
    where: |
      let b = index([each_case(batch_dims == n) for n in range(min(rank(x), rank(picks)))], true)
      let depth = index([each_case(shape(picks)[-1] == n) for n in range(rank(x) - b + 1)], true)
      depth > 0 and shape(x)[:b] == shape(picks)[:b]
      let r = len(shape(picks)) - 1
    shape: shape(picks)[:-1] + shape(x)[b + depth:]
    element: |
      let tuple = [at(picks, i[:r] + [a]) for a in range(depth)]
      at(x, i[:b] + [positive(v, shape(x)[b + a]) for a, v in enumerate(tuple)] + i[r:])
        if all(is_axis(v, shape(x)[b + a]) for a, v in enumerate(tuple)) else undefined
  DepthToSpace<blocksize, mode>(x):
    where: |
      let b = blocksize
      rank(x) == 4 and b > 0 and shape(x)[1] % (b * b) == 0 and mode in ["DCR", "CRD"]
      let depth = shape(x)[1] // (b * b)
    shape: "[shape(x)[0], depth, shape(x)[2] * b, shape(x)[3] * b]"
    element: |
      let cell = i[2] % b * b + i[3] % b
      at(x, [i[0], cell * depth + i[1] if mode == "DCR" else i[1] * b * b + cell, i[2] // b, i[3] // b])
  Pad<mode>(x, pads, fill?, axes?):
    where: |
      let listed = vector(axes) if present(axes) else range(rank(x))
      let amounts = items(pads, 2 * len(listed))
      are_axes(listed, rank(x)) and len(amounts) >= 0 and (not present(fill) or size(fill) == 1)
      let along = axes_from_front(listed, rank(x))
      let before = [amounts[index(along, a)] if a in along else 0 for a in range(rank(x))]
      let after = [amounts[len(along) + index(along, a)] if a in along else 0 for a in range(rank(x))]
      let sides = zip(shape(x), before, after)
      all(n + b + a >= 0 for n, b, a in sides)
      mode in ["constant", "edge", "reflect", "wrap"]
      mode == "constant" or all(b >= 0 and a >= 0 and (n > 0 or a + b == 0) for n, b, a in sides)
      mode != "reflect" or all(max(a, b) < max(n, 1) for n, b, a in sides)
    shape: "[n + b + a for n, b, a in sides]"
    element: |
      let spot = [k - b for k, b in zip(i, before)]
      at(x, [source_of(k, n, mode) for k, n in zip(spot, shape(x))]) if mode != "constant"
        else at(x, spot) if all(0 <= k < n for k, n in zip(spot, shape(x)))
        else at(fill, []) if present(fill) else 0
  Trilu<upper>(x, diagonal?):
    where: rank(x) >= 2 and (not present(diagonal) or size(diagonal) == 1)
    shape: shape(x)
    element: |
      let above = i[-1] - i[-2] - (at(diagonal, []) if present(diagonal) else 0)
      at(x, i) if (above >= 0 if upper != 0 else above <= 0) else 0

  ReduceSum<keepdims, noop_with_empty_axes>(x, axes?):
    where: &reduction |
      are_axes(listed_axes(axes), rank(x))
      let gone = taken(x, axes, noop_with_empty_axes)
      let keep = each_case(keepdims != 0)
    shape: &reduced reduced(x, gone, keep)
    element: sum(gathered(x, gone, keep, i, k) for k in indices(extents(x, gone)))
  ReduceMean<keepdims, noop_with_empty_axes>(x, axes?):
    where: *reduction
    shape: *reduced
    element: |
      let total = sum(gathered(x, gone, keep, i, k) for k in indices(extents(x, gone)))
      let n = product(extents(x, gone))
      total / n if is_real(T) else toward_zero(total, n)
  ReduceProd<keepdims, noop_with_empty_axes>(x, axes?):
    where: *reduction
    shape: *reduced
    element: product(gathered(x, gone, keep, i, k) for k in indices(extents(x, gone)))
  ReduceMax<keepdims, noop_with_empty_axes>(x, axes?):
    where: *reduction
    shape: *reduced
    element: max(gathered(x, gone, keep, i, k) for k in indices(extents(x, gone)))
  ReduceMin<keepdims, noop_with_empty_axes>(x, axes?):
    where: *reduction
    shape: *reduced
    element: min(gathered(x, gone, keep, i, k) for k in indices(extents(x, gone)))
  GlobalAveragePool(x):
    where: rank(x) >= 3
    shape: shape(x)[:2] + [1] * (rank(x) - 2)
    element: mean_over(x, 2, i)
  GlobalMaxPool(x):
    where: rank(x) >= 3
    shape: shape(x)[:2] + [1] * (rank(x) - 2)
    element: max(at(x, i[:2] + k) for k in indices(shape(x)[2:]))
  CumSum<exclusive, reverse>(x, axis):
    where: |
      size(axis) == 1 and is_axis(at(axis, []), rank(x))
      let along = each_axis(at(axis, []), rank(x))
      let own = 0 if exclusive != 0 else 1
      let backward = each_case(reverse != 0)
    shape: shape(x)
    element: |
      let first = i[along] + 1 - own if backward else 0
      let count = shape(x)[along] - first if backward else i[along] + own
      sum(at(x, replaced(i, along, first + k[0])) for k in indices([count]))
  Hardmax<axis>(x):
    where: is_axis(axis, rank(x))
    shape: shape(x)
    element: |
      let along = each_axis(axis, rank(x))
      let rivals = sum(1 if at(x, replaced(i, along, k[0])) > at(x, i)
                         or (k[0] < i[along] and at(x, replaced(i, along, k[0])) == at(x, i)) else 0
                       for k in indices([shape(x)[along]]))
      1 if rivals == 0 else 0
  Softmax<axis>(x):
    where: is_axis(axis, rank(x))
    shape: shape(x)
    element: softened(x, axis, i)
  LogSoftmax<axis>(x):
    where: is_axis(axis, rank(x))
    shape: shape(x)
    element: log(softened(x, axis, i))
  LayerNormalization<axis, epsilon, stash_type>(x, scale, bias?):
    where: |
      is_axis(axis, rank(x)) and broadcasts_to(shape(scale), shape(x))
      not present(bias) or broadcasts_to(shape(bias), shape(x))
    shape: shape(x)
    element: |
      let mean = mean_over(x, axis, i)
      let squares = sum((at(x, i[:axis] + k) - mean) * (at(x, i[:axis] + k) - mean) for k in indices(shape(x)[axis:]))
      let scaled = (at(x, i) - mean) / sqrt(squares / product(shape(x)[axis:]) + epsilon) * broadcast_at(scale, i)
      scaled + broadcast_at(bias, i) if present(bias) else scaled
  RMSNormalization<axis, epsilon, stash_type>(x, scale):
    where: is_axis(axis, rank(x)) and broadcasts_to(shape(scale), shape(x))
    shape: shape(x)
    element: |
      let squares = sum(at(x, i[:axis] + k) * at(x, i[:axis] + k) for k in indices(shape(x)[axis:]))
      at(x, i) / sqrt(squares / product(shape(x)[axis:]) + epsilon) * broadcast_at(scale, i)
  BatchNormalization<epsilon, momentum>(x, scale, shift, mean, variance):
    where: rank(x) >= 2 and all(shape(each) == [shape(x)[1]] for each in [scale, shift, mean, variance])
    shape: shape(x)
    element: |
      (at(x, i) - at(mean, [i[1]])) / sqrt(at(variance, [i[1]]) + epsilon) * at(scale, [i[1]]) + at(shift, [i[1]])

  MatMul(a, b):
    where: |
      rank(a) > 0 and rank(b) > 0
      let rows = shape(a)[-2:-1]
      let columns = shape(b)[-1:] if len(shape(b)) > 1 else []
      shape(a)[-1] == shape(b)[-1 - len(columns)] and can_broadcast(shape(a)[:-2], shape(b)[:-2])
      let batch = broadcast(shape(a)[:-2], shape(b)[:-2])
    shape: batch + rows + columns
    element: |
      let lead = i[:len(batch)]
      let row = i[len(batch):len(batch) + len(rows)]
      let column = i[len(batch) + len(rows):]
      sum(broadcast_at(a, lead + row + k) * broadcast_at(b, lead + k + column) for k in indices(shape(a)[-1:]))
  Gemm<alpha, beta, transA, transB>(a, b, c?):
    where: |
      rank(a) == 2 and rank(b) == 2
      let flips = [each_case(transA != 0), each_case(transB != 0)]
      let left = reversed(shape(a)) if flips[0] else shape(a)
      let right = reversed(shape(b)) if flips[1] else shape(b)
      left[1] == right[0] and (not present(c) or broadcasts_to(shape(c), [left[0], right[1]]))
    shape: "[left[0], right[1]]"
    element: |
      let dot = sum(at(a, k + i[:1] if flips[0] else i[:1] + k) * at(b, i[1:] + k if flips[1] else k + i[1:])
                    for k in indices(left[1:]))
      dot * alpha + broadcast_at(c, i) * beta if present(c) else dot * alpha
  Conv<auto_pad, dilations, group, kernel_shape, pads, strides>(x, w, bias?):
    where: |
      rank(x) > 2 and rank(w) == rank(x)
      auto_pad in ["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]
      let kernel = shape(w)[2:]
      let n = len(kernel)
      let steps = default(strides, [1] * n)
      let gaps = default(dilations, [1] * n)
      let given = default(pads, [0] * (2 * n))
      [len(steps), len(gaps), len(given)] == [n, n, 2 * n] and default(kernel_shape, kernel) == kernel
      min(steps + gaps + kernel) > 0 and min(given) >= 0 and (auto_pad == "NOTSET" or max(given) == 0)
      let borders = borders_of(x, kernel, steps, gaps, given, auto_pad)
      group > 0 and shape(x)[1] == group * shape(w)[1] and shape(w)[0] % group == 0
      not present(bias) or shape(bias) == shape(w)[:1]
      let places = windows(x, kernel, steps, gaps, borders)
      min(places) > 0
    shape: shape(x)[:1] + shape(w)[:1] + places
    element: |
      let first = i[1] // (shape(w)[0] // group) * shape(w)[1]
      let total = sum(tap(x, [i[0], first + k[0]], i[2:], k[1:], steps, gaps, borders) * at(w, i[1:2] + k)
                      for k in indices(shape(w)[1:]))
      total + at(bias, [i[1]]) if present(bias) else total
