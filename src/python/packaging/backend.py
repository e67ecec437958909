"""Builds the wheel with scikit-build-core, in a tool chain that it fetches from conda-forge.

auditwheel then copies the libraries in, so the wheel needs nothing of that tool chain.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from conda_environment import create
from scikit_build_core import build

build_sdist = build.build_sdist
prepare_metadata_for_build_wheel = build.prepare_metadata_for_build_wheel
Settings = dict[str, Any] | None


def tool_chain() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = Path(os.environ.get("REWRITE_CACHE") or user_cache / "rewrite")
    prefix = cache / "wheel-env"
    create(Path(__file__).with_name("environment.yml"), prefix)
    os.environ.update(
        PATH=f"{prefix}/bin:{os.environ['PATH']}",
        CMAKE_EXECUTABLE=f"{prefix}/bin/cmake",
        CMAKE_PREFIX_PATH=str(prefix),
        CMAKE_CXX_COMPILER_LAUNCHER="ccache",
        CCACHE_DIR=str(cache / "ccache"),
        CCACHE_BASEDIR=os.getcwd(),
        CCACHE_SLOPPINESS="pch_defines,time_macros,include_file_ctime,include_file_mtime",
        CXX=f"{prefix}/bin/g++",
        CUDACXX=f"{prefix}/bin/nvcc",
        CUDAHOSTCXX=f"{prefix}/bin/g++",
    )
    os.environ.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
    return prefix


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    prefix = tool_chain()
    settings = {"build-dir": "build/wheel-tree", **(config_settings or {})}
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, build.build_wheel(folder, settings))
        repaired = Path(folder, "repaired")
        subprocess.run(
            [sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", repaired, plain],
            env={**os.environ, "AUDITWHEEL_LD_LIBRARY_PATH": f"{prefix}/lib"},
            check=True,
        )
        (wheel,) = repaired.iterdir()
        Path(wheel_directory, wheel.name).write_bytes(wheel.read_bytes())
    return wheel.name
