# Named values, functions and patterns for any pack: `import: [prelude]`.
version: 1

define:
  floats: [float, double, float16]
  wide_floats: [float, double]  # With the range to regroup products in.
  integers: [int8, int16, int32, int64, uint8, uint16, uint32, uint64]
  wide_integers: [int32, int64]
  int64_max: 9223372036854775807  # As the end of a Slice, the end of any axis.

  # An axis of x, or a list of them, counted from the front.
  axis_of(axis, x): positive(axis, rank(x))
  is_last(axis, x): axis == -1 or axis == rank(x) - 1
  same_axis(a, b, x): a == b or axis_of(a, x) == axis_of(b, x)
  # Whether these are the last axes of x, one or more, in any order.
  are_trailing(axes, x): len(axes) > 0 and sorted(axis_of(axes, x)) == range(rank(x))[-len(axes):]
  # The sizes of x on all axes but this one.
  other_sizes(x, axis): "[n for i, n in enumerate(shape(x)) if i != axis_of(axis, x)]"
  # Whether an entry of this axis may hold enough elements for a Gather to be fast.
  has_long_blocks(x, axis): not known(product(shape(x)[axis_of(axis, x) + 1:]) < 16)

  # Transposing by p and then by q is transposing by permuted(p, q).
  permuted(items, perm): "[items[i] for i in perm]"
  inverse(perm): "[index(perm, i) for i in range(len(perm))]"

  # Whether the rows y of a table bear rounding: a mask among them would swamp the other numbers,
  # and indices must stay whole.
  is_embedding(table, y): |
    magnitude(table) < 1e4 and not known(any(
      producer(r) == Cast and dtype(r) in integers for r in readers(y)))

  # Whether k is one number, which leaves the shape of x alone when the two broadcast.
  acts_as_scalar(k, x): size(k) == 1 and (rank(k) == 0 or rank(k) <= rank(x))
  # Whether k varies only along the channels of a tensor of rank r that has them on axis 1.
  is_per_channel(k, channels, r): broadcasts_to(shape(k), [1, channels] + [1] * (r - 2))
  # Whether x adds no axis and no size to what the tensors in a list broadcast to.
  is_covered(x, others): |
    all(any(rank(v) >= i and shape(x)[-i] in [1, shape(v)[-i]] for v in others)
        for i in range(1, rank(x) + 1))
  # False for a constant that is not finite, or so large that a model may add it in order to round.
  is_moderate(k): not known(magnitude(k) >= 1000)
  # Whether a constant term of this size may be regrouped in a sum of x's type. The data may cancel
  # it, as when 900 is taken off readings near 900, and its rounding then swamps what is left.
  # In trained ResNets and MobileNets, a BatchNormalization's scaled mean reaches about 35.
  keeps_digits(term, x): not known(not abs(term) < (50 if dtype(x) == float16 else 100))
  # Whether a Reshape target also works on an empty tensor, where -1 fails beside a size of 0.
  is_safe_target(target): -1 not in target or (count(target, -1) == 1 and 0 not in target)
  # The bounds of a forward Slice along an axis of size n, counted from the front.
  from_front(bounds, n): "[i if i >= 0 else max(i + n, 0) for i in bounds]"
  # The amounts of a Pad of rank r on all its axes, whether `axes` is present or not.
  full_pads(pads, axes, r): |
    [pads[side * len(listed) + index(listed, i)] if i in listed else 0
     for listed in [positive(default(axes, range(r)), r)] for side in [0, 1] for i in range(r)]

patterns:
  # The elements of x in the same order, in any shape.
  reshaped(x): Reshape<..._>(x, _) | Flatten<..._>(x) | Squeeze(x, _) | Unsqueeze(x, _)
  # A Slice of one axis, with a step of 1 if it has one. Guard it with len(axes) == 1.
  sliced(x, start, stop, @axes): Slice(x, start, stop, @axes, [1] | "")
  maybe_cast(x): Cast<to=_>(x) | x
  squared(x): Pow(x, 2) | Mul(x, x)
  # x / sqrt(v)
  over_root(x, v): |
    Div(x, Sqrt(v) | Pow(v, 0.5)) | Mul(x, Reciprocal(Sqrt(v)) | Div(1, Sqrt(v)) | Pow(v, -0.5))
  silu(x): Mul(x, Sigmoid(x))
