#!/usr/bin/env bash
# pip_install_test.sh REQUIREMENT: installs a wheel or a git URL in a new venv, and uses it there.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

[[ $1 != *.whl ]] || [[ $1 == *-abi3-manylinux* && $(stat -c %s "$1") -le 25000000 ]]
python3 -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet "$1"
cp -r "$root/docs/example.onnxtxt" "$root/tests" "$work"
cd "$work"
bare() { env -i PATH="$work/venv/bin:/usr/bin:/bin" "$@"; }

[[ $(head -c 4 venv/bin/rewrite) == *ELF ]]
if ldd venv/lib/python3*/site-packages/onnx_rewrite/{rewrite,*.so} | grep '=>' | grep -v "=> \($work\|/lib\|/usr/lib\)"; then
  echo "These libraries come from outside the wheel and the system." >&2 && exit 1
fi
bare rewrite --version | grep "ONNX Runtime .*$work/venv"
bare rewrite --rules "$(bare rewrite path rules)"/*.yaml --check example.onnxtxt | grep 'Check passed'
bare rewrite lint --require-proof "$(bare rewrite path rules)/transposes.yaml" --only merge-transposes
[[ $(bare rewrite path ops) == "$work"/venv/* ]]
bare python -c 'import onnx_rewrite; print(onnx_rewrite.rewrite("example.onnxtxt", check=True))' | grep 'Check passed'

"$work/venv/bin/pip" install --quiet onnx pytest
bare python -m pytest -q tests/python
