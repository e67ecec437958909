# What the packs of --quantize have in common. Your own can have it too: `import: [quantizing]`.
version: 1
import: [prelude]

targets:
  _sampled:
    doc: There are real inputs to measure the error on.
  _calibrated:
    doc: There are samples from --calibrate to take statistics of.
  _blocks:
    doc: Products and tables in 8 bits, with a scale for each block of a row.
  _weights-only:
    doc: Weights that are stored in 8 bits, and used in float.

parameters:
  int8_smallest: 4096  # Weights with fewer elements stay as they are.
  int4_smallest: 4096

define:
  is_large(w): size(w) >= (int4_smallest if "quantize-int4" in targets else int8_smallest)
  is_weight(w): rank(w) >= 2 and is_large(w) and magnitude(w) < 1e30
  is_matrix(w): rank(w) == 2 and is_weight(w)
  # Longer sums overflow int32. However small a filter is, its neighbours gain if it takes bytes.
  is_filter(w): magnitude(w) < 1e30 and 0 < size(w) // shape(w)[0] <= 65536
  # ONNX Runtime's CUDA provider has no kernels for activations in bytes.
  is_for_cuda(): any(name in targets for name in ["onnxruntime-cuda", "cuda"])
  has_samples(x): len(seen_range(x)) == 2

  # The perm that gives a product's weight a row for each output, and its sizes then.
  to_rows(perm, flipped): "[0, 1] if (default(perm, [0, 1]) == [1, 0]) != (default(flipped, 0) != 0) else [1, 0]"
  sizes_by_rows(w, perm, flipped): permuted(shape(w), to_rows(perm, flipped))
  channels_last(v): "[0] + range(2, rank(v)) + [1]"
  is_above(y, name, usual): known(attribute(y, name) > usual)
  # The perm that puts the outputs of y's weight first, and its inputs last.
  row_order(y, w): |
    let op = producer(y)
    (channels_last(w) if op == Conv or (op == Gemm and is_above(y, "transB", 0))
      else range(1, rank(w)) + [0] if op == ConvTranspose else [rank(w) - 1] + range(rank(w) - 1))
  # The axis of y's first input that all its outputs sum over. Without one, an axis that no tensor has.
  summed_axis(y): |
    let op = producer(y)
    (-1 if op == MatMul else (0 if is_above(y, "transA", 0) else 1) if op == Gemm
      else 1 if op in [Conv, ConvTranspose] and not is_above(y, "group", 1) else int64_max)
  # The shape of one scale for each index of an axis of w.
  scales_along(w, axis): "[n if i == axis else 1 for i, n in enumerate(shape(w))]"

  # How many entries of a row share a scale in 8 bits.
  block_of(depth): 64 if depth % 64 == 0 else 32 if depth % 32 == 0 else 16
  has_blocks(depth): depth % 16 == 0
  # Blocks are fast for one token at a time, and on a GPU. A tied table is shared in that form.
  prefers_blocks(w, y, depth): |
    has_blocks(depth) and (extends_cache(y) or is_tied(w, y) or is_for_cuda() or "quantize-int4" in targets)

  # What to divide each channel of x by, so that it and the weights share its outliers evenly.
  smoothing(x, axis): |
    let peaks = [max(high, -low) for low, high in zip(seen_lows(x, axis), seen_highs(x, axis))]
    let top = max(max(peaks), 1e-20)
    [max(peak / top, 1e-3) ** 0.5 for peak in peaks]
  # Without VNNI, ONNX Runtime adds the products of two neighbours in 16 bits. Depthwise kernels do not.
  pairs_in(channels, groups): 0 if channels == 1 and groups > 1 else 1 if channels % 2 == 0 else 2

patterns:
  # Those of a Conv's input. In groups no filter sums over all channels, so there are none.
  channel_products(x, @groups): weights.Products<axis=@(1 if groups == 1 else int64_max)>(x)
  floats_of(@numbers): Cast<to=float>(@numbers)
  rows_of(@w, @perm): Flatten(Transpose<perm=@perm>(floats_of(@w)))
  # Rows in the shape of the weight that they came from.
  like_weight(rows, @w, @perm): Transpose<perm=@(inverse(perm))>(Reshape(rows, @(permuted(shape(w), perm))))
  dequantized(codes, scales, @axis): |
    DequantizeLinear<axis=@axis>(codes, Reshape(scales, [-1]), Cast<to=int8>(Mul(Reshape(scales, [-1]), 0)))

  rows_in_bytes(rows, @type): |
    codes, scales = weights.Round(rows)
    Cast<to=@type>(Mul(Cast<to=float>(codes), scales))
  # What rounding its weights takes from each channel of a convolution's result, for the bias to add.
  lost_on_average(lost, @means, @groups, @sizes): |
    inputs = Reshape(floats_of(@means), @([groups, sizes[1], 1]))
    by_tap = MatMul(Reshape(lost, @([groups, -1, sizes[1]])), inputs)
    ReduceSum<keepdims=0>(Reshape(by_tap, @([sizes[0], -1])), [1])

  block_product(x, codes, scales, @n, @k, @bits, @block): |
    com.microsoft.MatMulNBits<K=@k, N=@n, bits=@bits, block_size=@block, accuracy_level=4>(
      x, stored(codes, @bits, @block), Cast<to=@(dtype(x))>(scales))
  stored(codes, @bits, @block): weights.Pack<bits=@bits>(Reshape(codes, @([0, -1, block])))
  # Whole numbers [ids..., blocks, block] as the rows that they stand for.
  scaled_rows(numbers, scales, ids, @type, @width): |
    steps = Unsqueeze(Gather(Cast<to=@type>(scales), ids), [-1])
    Reshape(Mul(numbers, steps), @([0] * rank(ids) + [width]))

ops:
  - domain: weights
    name: Round
    doc: Codes, scales and what is lost, of a matrix with a row for each output.
  - domain: weights
    name: Pack
    doc: Codes as the unsigned bytes of MatMulNBits.
  - domain: weights
    name: Products
    doc: The mean product of each two entries along an axis of a tensor, on the samples.
  - domain: com.microsoft
    target: _blocks
    stored: false
    types: {a: [float, float16]}
    definition: |
      MatMulNBits <K, N, bits, block_size, accuracy_level> (a, b, scales) => (y) {
        last = Constant<value_ints=[-1]>()  matrix = Constant<value_ints=[0, -1]>()
        in_blocks = Constant<value_ints=[0, 0, -1]>()  two = Constant<value_float=2.0>()
        zero = Constant<value_int=0>()  eight = Constant<value_int=8>()
        width = Constant<value_int: int = @bits>()  places = Range(zero, eight, width)
        powers = Cast<to=1>(places)  shifts = Pow(two, powers)
        power = Cast<to=1>(width)  levels = Pow(two, power)  middle = Div(levels, two)
        wide = Cast<to=1>(b)  bytes = Unsqueeze(wide, last)  shifted = Div(bytes, shifts)
        whole = Floor(shifted)  parts = Mod<fmod=1>(whole, levels)  codes = Reshape(parts, in_blocks)
        centred = Sub(codes, middle)  numbers = CastLike(centred, a)
        steps = Unsqueeze(scales, last)  blocks = Mul(numbers, steps)
        rows = Reshape(blocks, matrix)  columns = Transpose(rows)
        y = MatMul(a, columns)
      }
