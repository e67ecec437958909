# Example: raise the value that masks attention scores, so that it survives a conversion to float16.
#
#   rewrite --add-rules rules/examples/mask.yaml --numerics lossy --set mask_floor=-1000 model.onnx
version: 1

parameters:
  mask_floor: -10000.0

rules:
  - id: clamp-mask-value
    doc: Softmax gives a score this far below the others no weight either, unless all are masked.
    optimizes: [stability]
    numerics: lossy
    match: y = Where(hide, @fill, x) | Where(show, x, @fill)
    types: {x: [float, float16]}
    where: size(fill) == 1 and fill < mask_floor and fits(mask_floor, dtype(x))
    # Max keeps the shape of the old constant.
    replace: |
      raised = Max(fill, @mask_floor)
      y = Where(hide, raised, x) | Where(show?, x, raised)
    tests:
      - given: |
          g (bool[N] hide, float[N] x) => (float[N] y) <float low = {-3.4e38}>
          { y = Where(hide, low, x) }
        expect: y = Where(hide, -10000, x)
      - given: |
          g (bool[N] show, float[N] x) => (float[N] y) <float low = {-inf}>
          { y = Where(show, x, low) }
        set: {mask_floor: -100.0}
        expect: y = Where(show, x, -100)
      - given: |
          g (bool[N] hide, float[N] x) => (float[N] y) <float low = {-1}>
          { y = Where(hide, low, x) }
        blocked_by: fill < mask_floor
