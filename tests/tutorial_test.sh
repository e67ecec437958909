#!/usr/bin/env bash
# Follows the tutorial in a temporary folder. Usage: tutorial_test.sh REWRITE TUTORIAL.md
#
#   ```LANGUAGE file=NAME   is written to NAME.
#   ```diff file=NAME       is applied to NAME.
#   ```console              is run. A command must exit with 0, unless `$ echo $?` follows it.
#                           The lines under it must be its output, where `...` is any text.
set -euo pipefail

if [[ $# != 2 ]]; then
  echo "usage: $0 REWRITE TUTORIAL.md" >&2
  exit 2
fi
binary=$(realpath "$1")
tutorial=$2
mapfile -t lines <"$tutorial"
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

commands=0
status=0

rewrite() { "$binary" "$@"; }

# fail INDEX MESSAGE
fail() {
  echo "$tutorial:$(($1 + 1)): error: $2" >&2
  exit 1
}

# apply_diff FILE BEGIN END
apply_diff() {
  local old=$'\n' new=$'\n' text line
  for line in "${lines[@]:$2:$3-$2}"; do
    [[ $line == +* ]] || old+=${line:1}$'\n'
    [[ $line == -* ]] || new+=${line:1}$'\n'
  done
  text=$'\n'$(<"$1")$'\n'
  [[ $text == *"$old"* ]] || fail "$2" "$1 does not have these lines"
  text=${text%%"$old"*}$new${text#*"$old"}
  printf '%s' "${text:1}" >"$1"
}

# is_shown OUTPUT SHOWN
is_shown() {
  local pattern
  # shellcheck disable=SC2001
  pattern=$(sed 's/[][\\*?+@!()]/\\&/g; s/\.\.\./*/g' <<<"$2")
  # shellcheck disable=SC2053
  [[ $1 == $pattern ]]
}

# run_command INDEX END: the command is at INDEX, and its output reaches to END.
run_command() {
  local command=${lines[$1]:2} shown output
  shown=$(IFS=$'\n' && echo "${lines[*]:$1+1:$2-$1-1}")
  if [[ $command == 'echo $?' ]]; then
    output=$status
  else
    status=0
    output=$(eval "$command" 2>&1 </dev/null) || status=$?
    if [[ $status != 0 && ${lines[$2]} != '$ echo $?' ]]; then
      fail "$1" "the exit status is $status:"$'\n'"$output"
    fi
  fi
  is_shown "$output" "$shown" || fail "$1" "the output is not the one shown:"$'\n'"$output"
  commands=$((commands + 1))
}

# run_console BEGIN END
run_console() {
  local at=$1 next
  [[ ${lines[at]} == '$ '* ]] || fail "$at" "a console block starts with a command"
  for ((next = at + 1; next <= $2; next++)); do
    [[ $next == "$2" || ${lines[next]} == '$ '* ]] || continue
    run_command "$at" "$next"
    at=$next
  done
}

begin=
for i in "${!lines[@]}"; do
  [[ ${lines[i]} == '```'* ]] || continue
  if [[ -z $begin ]]; then
    begin=$((i + 1))
    continue
  fi
  info=${lines[begin - 1]:3}
  case $info in
    console) run_console "$begin" "$i" ;;
    'diff file='*) apply_diff "${info#*=}" "$begin" "$i" ;;
    *' file='*) printf '%s\n' "${lines[@]:begin:i-begin}" >"${info#*=}" ;;
  esac
  begin=
done
[[ -z $begin ]] || fail "$((begin - 1))" "this block is never closed"
((commands > 0)) || fail 0 "there is no command to run"
echo "$commands commands did what the tutorial shows"
