#!/bin/sh
# Usage: check_compiled.sh EXECUTABLE VERSION
# Fails unless the file has that version and keeps no code cache. Prints its start-up time.
set -eu
TMPDIR=$(mktemp -d)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT

fail() {
  echo "$1" >&2
  exit 1
}

version=$("$1" version)
[ "$version" = "tincan $2" ] || fail "$1 says that it is $version, not $2"
# shellcheck disable=SC2016
deno eval '
  const times = Array.from({ length: 21 }, () => {
    const start = performance.now();
    new Deno.Command(Deno.args[0], { args: ["version"] }).outputSync();
    return performance.now() - start;
  }).sort((a, b) => a - b);
  console.log(`Start-up time of ${Deno.args[0]}: ${times[10].toFixed(0)} ms, the median of 21`);
' "$1"
left=$(find "$TMPDIR" -name '*.cache')
[ -z "$left" ] || fail "$1 keeps a code cache where other accounts can write: $left"
