# Example: check a model against what your deployment allows, for instance in CI.
#
#   rewrite --add-rules rules/examples/policy.yaml --dry-run model.onnx
#
# These rules look at the rewritten graph and change nothing. An error ends the run with status 1.
version: 1
rules:
  - id: forbid-nonzero
    doc: The size of NonZero's result depends on the data, so memory cannot be planned ahead.
    kind: analysis
    match: y = NonZero(_)
    error: NonZero is not allowed; keep the shape fixed with Where or TopK
    tests:
      - given: |
          g (float[4] x) => (int64[1,N] y) { y = NonZero(x) }
        expect: not allowed

  - id: flag-cast-to-double
    doc: Most accelerators are slow at double precision, or lack it.
    kind: analysis
    match: y = Cast<to=@to, ..._>(x)
    where: to == double
    warning: casts {dtype(x)} to double
    tests:
      - given: |
          g (float[4] x) => (double[4] y) { y = Cast<to=11>(x) }
        expect: casts float to double
      - given: |
          g (float[4] x) => (float16[4] y) { y = Cast<to=10>(x) }
        blocked_by: to == double
