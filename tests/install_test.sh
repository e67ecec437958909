#!/usr/bin/env bash
# Installs rewrite in a new place and uses it there, away from the checkout.
#   install_test.sh tree BUILD   from a finished build folder
#   install_test.sh git          from a clone that is then deleted; needs the libraries on CMAKE_PREFIX_PATH
#   install_test.sh conda        from the channel that ./dev package left in dist/; needs micromamba
#   install_test.sh fetch        not installed, but built inside a project by FetchContent; needs the same libraries
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
prefix=$work/prefix

case ${1:-} in
  tree) cmake --install "$2" --prefix "$prefix" >/dev/null ;;
  git)
    git clone --quiet "file://$root" "$work/clone"
    cmake -S "$work/clone" -B "$work/clone/build" -DREWRITE_TESTS=OFF "${@:2}" >/dev/null
    cmake --build "$work/clone/build" --parallel "$(nproc)" >/dev/null
    cmake --install "$work/clone/build" --prefix "$prefix" >/dev/null
    rm -rf "$work/clone"
    ;;
  conda) micromamba create --quiet --yes --prefix "$prefix" -c "$root/dist" -c conda-forge rewrite ;;
  fetch)
    cmake -S "$root/tests/embed" -B "$work/build" -DREWRITE_GIT="file://$root" \
      -DREWRITE_COMMIT="$(git -C "$root" rev-parse HEAD)" "${@:2}" >/dev/null
    cmake --build "$work/build" --parallel "$(nproc)" --target embed >/dev/null
    "$work/build/embed" "$root/docs/example.onnxtxt" "$work/embedded.onnx"
    exit
    ;;
  *) sed -n 's/^# \?//; 2,6p' "${BASH_SOURCE[0]}" >&2 && exit 2 ;;
esac

cp -r "$root/docs/example.onnxtxt" "$root/tests/embed" "$work"
cd "$work"
rewrite=$prefix/bin/rewrite
for what in ops rules schema; do
  [[ $("$rewrite" path $what) == "$(realpath "$prefix")"/* ]]
done
"$rewrite" --rules "$("$rewrite" path rules)"/*.yaml --check example.onnxtxt | grep 'Check passed'
bash -c "source '$prefix/share/bash-completion/completions/rewrite'
  COMP_WORDS=(rewrite --dry) COMP_CWORD=1; _rewrite; [[ \$COMPREPLY == --dry-run ]]"

cmake -S embed -B embed/build -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build embed/build >/dev/null
embed/build/embed example.onnxtxt embedded.onnx
cmp embedded.onnx example.rewritten.onnx
