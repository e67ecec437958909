"""Read the CUDA kernels' machine code: wide loads and stores, few registers, and no spills."""

import re
import subprocess
import sys
from collections.abc import Iterator

MOST_REGISTERS = {"transposition_kernel": 64, "map_kernel": 64, "row_kernel": 96}
# In a mangled name, the template argument that says "one element at a time".
ONE_LANE = "Li1E"


def dump(binary: str, option: str) -> str:
    return subprocess.check_output(["cuobjdump", "-arch", "sm_80", option, binary], text=True)


def faults(binary: str) -> Iterator[str]:
    usage = re.findall(r"Function (\w+):\s+REG:(\d+) STACK:(\d+)", dump(binary, "-res-usage"))
    code = dict(part.split(None, 1) for part in dump(binary, "-sass").split("Function : ")[1:])
    seen = set()
    for name, registers, stack in usage:
        kind = next(kind for kind in MOST_REGISTERS if kind in name)
        seen.add(kind)
        if int(registers) > MOST_REGISTERS[kind]:
            yield f"{name} has {registers} registers"
        if int(stack) > 0:
            yield f"{name} spills {stack} bytes"
        for access in ("LDG", "STG") if ONE_LANE not in name else ():
            if not re.search(rf"{access}\.E\S*\.128", code[name]):
                yield f"{name} has no 128-bit {access}"
        if kind == "row_kernel" and "SHFL" not in code[name]:
            yield f"{name} has no shuffle"
        # Every division of floats that keeps to IEEE starts with this check.
        if kind == "map_kernel" and "FCHK" in code[name]:
            yield f"{name} has a slow division"
    if not {"transposition_kernel", "map_kernel"} <= seen:
        yield f"{binary} lacks kernels"


if __name__ == "__main__":
    sys.exit("\n".join(fault for binary in sys.argv[1:] for fault in faults(binary)) or 0)
