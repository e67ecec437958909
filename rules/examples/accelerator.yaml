# Example: describe a small accelerator, and let the built-in lowerings fit a model to it.
#
#   rewrite --add-rules rules/examples/accelerator.yaml --target quad --numerics lossy model.onnx
#
# Only Erf needs `--numerics lossy`. Sizes are int64, so fix symbolic ones with `--dim`. Where it
# cannot be proved that whole numbers fit int32, `--set assume_int32=true` takes your word.
version: 1

define:
  views: [Reshape, Squeeze, Unsqueeze]

targets:
  quad:
    doc: A small accelerator that computes only on 4-D tensors, and has no int64.
    lacks: [Erf, Gelu, LayerNormalization, Gemm]
    refuses:
      - match: y, _... = @op<..._>(x, _...)
        where: op not in views + [Cast] and not known(rank(x) == 4 and rank(y) == 4)
        why: "{op} from {shape(x)} to {shape(y)}, as it needs four axes"
      - match: y, _... = @op<..._>(x, _...)
        where: op != Cast and int64 in [dtype(x), dtype(y)] and not (op in views and is_input(x))
        why: "{op} on int64"
      - match: y = Gather<..._>(_, index)
        where: rank(index) == 0 or dtype(index) == int64
        why: an index that is a scalar, or int64
