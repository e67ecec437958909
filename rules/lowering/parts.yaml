# Formulas that several lowerings write out.
version: 1

define:
  # Whether Reshapes to and from the shape of x also work where a size is 0 as the model runs.
  can_reshape(x): not known(size(x) == 0) and (opset >= 14 or len([n for n in shape(x) if not const(n)]) <= 1)
  # A list, unless it is empty. An `Op?` that needs it is then left out.
  some(items): items if len(items) > 0 else absent
  infinity: 1e300 * 1e300
  # The order of r axes that puts this one last, and the order that brings it back.
  to_back(axis, r): "[i for i in range(r) if i != positive(axis, r)] + [positive(axis, r)]"
  from_back(axis, r): range(positive(axis, r)) + [r - 1] + range(positive(axis, r), r - 1)
  # How many elements apart the neighbours along each axis are.
  strides_of(sizes): "[product(sizes[i + 1:]) for i in range(len(sizes))]"
  # The type in which to compute on x, if its own is too narrow for scores or small differences.
  widened(x): absent if dtype(x) in [float, double] else float

patterns:
  wide(x): Cast?<to=@(widened(x))>(x)
  erf_gelu(x): Mul(Mul(x, Add(Erf(Div(x, 1.4142135623730951)), 1)), 0.5)
  tanh_gelu(x): Mul(Mul(x, 0.5), Add(Tanh(Mul(x, Add(Mul(Mul(x, x), 0.035677408136300125), 0.7978845608028654))), 1))
  split_heads(x, @cut): Transpose<perm=[0,2,1,3]>(Reshape(x, @cut))
  centred(x, @axes): Sub(x, ReduceMean(x, @axes))
  over_rms(x, @axes, @epsilon): Div(x, Sqrt(Add(ReduceMean(Mul(x, x), @axes), @epsilon)))
  # The size of an axis as the model runs, as a scalar.
  length(x, @axis): Gather(Shape(x), @axis)
