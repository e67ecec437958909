# The packs of --quantize and --float16, so that `--rules rules/*.yaml` offers them.
version: 1
include: [precision]
