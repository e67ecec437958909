# For every other weight: it is stored in 8 bits, and the runtime widens it when it loads the model.
# The file shrinks, and the time stays.
version: 1
import: [prelude, quantizing]
defaults: {target: _weights-only, stage: narrow, numerics: lossy, kind: other, optimizes: [memory], opset: {min: 11}}

define:
  # The first axis from which on the entries of w share a scale.
  row_start(op, w): 1 if has_trait(op, "convolution") else rank(w) - 1
  is_worth_storing(op, w): |
    rank(w) >= 2 and is_large(w) and size(w) >= 1024 and magnitude(w) < 1e38
      and product(shape(w)[row_start(op, w):]) >= 8

patterns:
  in_bytes(@w, @start, @type): |
    codes, scales = weights.Round(Flatten<axis=@start>(Cast<to=float>(@w)))
    steps = Reshape(Cast<to=@type>(scales), @(shape(w)[:start] + [1] * (rank(w) - start)))
    Mul(Cast<to=@type>(Reshape(codes, @(shape(w)))), steps)

rules:
  - id: store-weight-in-int8
    doc: Each row or filter gets a scale.
    match: |
      wide = Cast?<to=_>(@w)
      y = @op<...attrs>(x, wide, more...)
    types: {w: floats, y: floats}
    shared: [wide]
    where: op in [Conv, ConvTranspose, MatMul, Gemm, Einsum] and is_worth_storing(op, w)
    when: not is_tied(w, y)
    choice: true
    cost: 1
    replace: y = @op<...attrs>(x, in_bytes(@w, @(row_start(op, w)), @(dtype(y))), more...)
    tests:
      - given: g (float[n,2] x) => (float[n,2] y) <float[2,2] w = {1, 2, 3, 4}> { y = MatMul(x, w) }
        blocked_by: is_worth_storing

  - id: store-left-weight-in-int8
    doc: The same for a weight that comes first.
    match: |
      wide = Cast?<to=_>(@w)
      y = @op<...attrs>(wide, x, more...)
    types: {w: floats, y: floats}
    shared: [wide]
    where: op in [MatMul, Gemm, Einsum] and is_worth_storing(op, w)
    choice: true
    cost: 1
    replace: y = @op<...attrs>(in_bytes(@w, @(rank(w) - 1), @(dtype(y))), x, more...)
    tests:
      - given: g (float[2,n] x) => (float[2,n] y) <float[2,2] w = {1, 2, 3, 4}> { y = MatMul(w, x) }
        blocked_by: is_worth_storing

  - id: store-recurrent-weights-in-int8
    doc: The same for both weights of an LSTM, GRU or RNN.
    match: ys... = @op<...attrs>(x, @w, @r, more...)
    types: {x: floats}
    where: has_trait(op, "recurrent") and is_worth_storing(op, r) and magnitude(w) < 1e38
    choice: true
    cost: 1
    replace: |
      ys... = @op<...attrs>(x, in_bytes(@w, @(2), @(dtype(x))), in_bytes(@r, @(2), @(dtype(x))), more...)
    tests:
      - given: |
          g (float[n,1,1] x) => (float[n,1,1,1] y) <float[1,1,1] w = {1}> { y = RNN<hidden_size=1>(x, w, w) }
        blocked_by: is_worth_storing
