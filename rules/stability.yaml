# Forms that are safer in floating point.
version: 1

rules:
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
