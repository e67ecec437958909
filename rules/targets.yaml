# The built-in targets, so that `--rules rules/*.yaml` offers them.
version: 1
include: [targets]
