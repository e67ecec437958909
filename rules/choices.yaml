# The built-in choices, so that `--rules rules/*.yaml` offers them to --tune.
version: 1
include: [choices]
