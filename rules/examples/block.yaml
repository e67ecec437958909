# Example: change one block only, here to run its float16 Softmax in float.
#
#   rewrite --add-rules rules/examples/block.yaml --set block='/decoder/layers.3/*' model.onnx
#
# Exporters name a tensor after the module that makes it, so a glob on names picks out a block.
version: 1

parameters:
  block: "/decoder/*"

rules:
  - id: widen-softmax-in-block
    doc: Computing in float and rounding once is the same function with less rounding.
    optimizes: [stability]
    numerics: close
    match: y = Softmax<axis=@axis>(x)
    types: {x: [float16]}
    where: matches(name(y), block) or matches(node_name(y), block)
    replace: y = Cast<to=float16>(Softmax<axis=@axis>(Cast<to=float>(x)))
    tests:
      - given: g (float16[N,3] x) => (float16[N,3] head_scores) { head_scores = Softmax(x) }
        set: {block: "head_*"}
        expect: head_scores = Cast<to=float16>(Softmax<axis=-1>(Cast<to=float>(x)))
      - given: g (float16[N,3] x) => (float16[N,3] y) { y = Softmax(x) }
        blocked_by: matches
