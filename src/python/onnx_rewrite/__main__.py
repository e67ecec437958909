"""`python -m onnx_rewrite` is the `rewrite` command."""

import os
import sys

from ._installation import PROGRAM, program_environment

os.execve(PROGRAM, ["rewrite", *sys.argv[1:]], program_environment())
