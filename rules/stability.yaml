# Forms that are safer in floating point.
version: 1
import: [prelude]

rules:
  - id: remove-maximum-before-softmax
    doc: Softmax takes off the maximum of each row by itself.
    kind: eliminate
    optimizes: [compute]
    numerics: close
    priority: 30
    match: y = Softmax<axis=@axis>(Sub(x, ReduceMax<keepdims=1>(x, @axes)))
    where: len(axes) == 1 and same_axis(axes[0], axis, x) and (opset >= 13 or is_last(axis, x))
    replace: y = Softmax<axis=@axis>(x)
    tests:
      - given: |
          g (float[2,3] x) => (float[2,3] y) <int64[1] a = {1}>
          { m = ReduceMax(x, a)  d = Sub(x, m)  y = Softmax<axis=-1>(d) }
        expect: y = Softmax<axis=-1>(x)
      - given: |
          g (float[2,3] x) => (float[2,3] y) <int64[1] a = {0}>
          { m = ReduceMax(x, a)  d = Sub(x, m)  y = Softmax<axis=-1>(d) }
        blocked_by: same_axis

  - id: fuse-log-softmax
    doc: LogSoftmax is the same function, and stays finite where Softmax underflows to 0.
    kind: fuse
    optimizes: [stability, compute]
    numerics: close
    priority: 20
    match: y = Log(Softmax<axis=@axis>(x))
    replace: y = LogSoftmax<axis=@axis>(x)
    tests:
      - given: g (float[2,3] x) => (float[2,3] y) { p = Softmax<axis=0>(x)  y = Log(p) }
        expect: y = LogSoftmax<axis=0>(x)
      - given: g (float[3] x) => (float[3] y, float[3] p) { p = Softmax(x)  y = Log(p) }
        blocked_by: shared
