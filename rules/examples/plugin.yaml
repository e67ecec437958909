# Example: hand a pattern to a kernel of your own, such as a TensorRT plugin.
#
#   rewrite --add-rules rules/examples/plugin.yaml --check model.onnx -o plugged.onnx
version: 1

# The definition lets lint and --check run the operator. It is stored in the output, so the model
# also runs where the plugin is missing. If ONNX cannot express yours, give `name:` instead.
ops:
  - domain: com.example
    types: {x: [float, float16]}
    definition: |
      SquaredLeakyRelu <slope> (x) => (y) {
        r = LeakyRelu<alpha: float = @slope>(x)
        y = Mul(r, r)
      }

rules:
  - id: fuse-squared-leaky-relu
    doc: The plugin does in one pass over memory what takes two operators.
    kind: fuse
    optimizes: [compute, memory]
    numerics: close
    # Above every built-in rule, so that it sees the pattern as it was exported.
    priority: 200
    match: |
      r = LeakyRelu<alpha=@slope>(x)
      y = Mul(r, r) | Pow(r, 2)
    types: {x: [float, float16]}
    replace: y = com.example.SquaredLeakyRelu<slope=@slope>(x)
    tests:
      - given: |
          g (float[N,3] x) => (float[N,3] y) { r = LeakyRelu<alpha=0.25>(x)  y = Mul(r, r) }
        expect: y = com.example.SquaredLeakyRelu<slope=0.25>(x)
      - given: |
          g (double[N,3] x) => (double[N,3] y) { r = LeakyRelu(x)  y = Mul(r, r) }
        blocked_by: types
