# Definitions whose kernels run on every backend in the tests.
version: 1
ops:
  - domain: test
    types: {a: [float, float16]}
    definition: |
      SuiteMap (a, b, keep) => (y, product, positive) {
        product = Mul(a, b)  s = Sigmoid(product)  y = Where(keep, s, a)  positive = Greater(a, b)
      }
  - domain: test
    types: {x: [float, float16]}
    definition: |
      SuiteNorm (x, skip, gain) => (y, total, mean) {
        total = Add(x, skip)
        last = Constant<value=int64[1] {-1}>()
        mean = ReduceMean(total, last)
        y = LayerNormalization(total, gain)
      }
  - domain: test
    types: {x: [float, bfloat16]}
    definition: |
      SuiteSoftmax <scale: float = 0.5> (x, keep) => (y) {
        k = Constant<value_float: float = @scale>()  factor = CastLike(k, x)
        low = Constant<value=float {-10000}>()  masked = CastLike(low, x)
        scaled = Mul(x, factor)  scores = Where(keep, scaled, masked)  y = Softmax<axis=-1>(scores)
      }
