# What --float16 leaves in float although ONNX allows float16 there.
version: 1

targets:
  float16:
    doc: Computation in float16.
    budget: 0.02
    avoids:
      - match: y = ScatterND<reduction=@how>(x, _, _) | ScatterElements<reduction=@how, ..._>(x, _, _)
        types: {x: [float16]}
        where: how != "none"
        why: ONNX Runtime's CPU kernel has no reduction in float16
      - match: y = MeanVarianceNormalization<..._>(x)
        types: {x: [float16]}
        why: its definition holds constants in float
      - match: y, _... = BatchNormalization<training_mode=1, ..._>(x, _...)
        types: {x: [float16]}
        why: ONNX Runtime's CPU kernel gets the running statistics wrong in float16
      - match: y = OptionalGetElement(x)
        types: {x: [float16]}
        why: its schema does not tie its result's type to its input's
      - match: y = Transpose<perm=@p>(x)
        types: {x: [float16]}
        where: len(p) > 2 and p[0] == 1 and any(producer(r) == MatMul for r in readers(y))
        why: ONNX Runtime crashes on it in float16 before a MatMul
