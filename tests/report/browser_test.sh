#!/usr/bin/env bash
# Opens the HTML report of 5,000 rewrites, with markup in every name, in headless Chromium.
# Usage: browser_test.sh REWRITE [SCREENSHOT.png]. Without Chromium the status is 77, for skipped.
set -euo pipefail
browser=$(type -P chromium chromium-browser google-chrome | head -n 1) || true
[[ -n $browser ]] || exit 77
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

markup='</text></svg><img src=x onerror=alert(1)><script>'
{
  echo "g (float[batch,8] \"$markup 0\") => (float[batch,8] y) {"
  for ((i = 1; i <= 2500; i++)); do
    echo "[\"$markup $i\"] a$i = Transpose(\"$markup $((i - 1))\")  b$i = Transpose(a$i)"
    echo "\"$markup $i\" = Sin(b$i)"
  done
  echo "y = Relu(\"$markup 2500\") }"
} >"$work/model.onnxtxt"
"$1" --quiet --dry-run --report "$work/report.html" "$work/model.onnxtxt"

show() {
  "$browser" --headless --no-sandbox --disable-gpu --disable-background-networking \
    --user-data-dir="$work/profile" --window-size=1280,1400 "$@" 2>/dev/null
}
[[ $# -lt 2 ]] || show --screenshot="$2" "file://$work/report.html"

# The page forbids scripts, so the one that inspects it runs in a copy without that policy.
{
  grep -v Content-Security-Policy "$work/report.html"
  echo "<script id=probe>$(<"$here/probe.js")</script>"
} >"$work/probed.html"
verdict=$(show --dump-dom "file://$work/probed.html" | sed -n 's|.*<title>verdict: \(.*\)</title>.*|\1|p')
echo "${verdict:-the page did not load}"
[[ $verdict == sound ]]
