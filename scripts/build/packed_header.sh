#!/bin/sh
# tincan, packed: this header, then Deno's runtime and the app as two archives.
# The first run unpacks them into the cache. Each file arrives there by a rename, and start.js
# last, so first runs that race or are killed never leave something half-written in use.
set -eu
cache=${XDG_CACHE_HOME:-${HOME:?tincan needs HOME to find its cache}/.cache}/tincan
runtime=$cache/deno-@RUNTIME_ID@
app=$cache/app-@APP_ID@

# unpack OFFSET LENGTH: extracts one archive into $work.
unpack() { tail -c "+$1" "$0" | head -c "$2" | tar -xzmof - -C "$work"; }

run() {
  TINCAN_PACKED_FILE=$0 DENO_NO_UPDATE_CHECK=1 DENO_NO_PACKAGE_JSON=1 exec "$runtime" run -A \
    --no-config --no-lock --no-npm --no-remote @ABORT_FLAG@ "$@"
}

# Deno caches only the code that is compiled before it runs, so compiling it all spares every later
# start that work. 2 MB for new objects keeps a session small, and lets a short command end without
# collecting any. Machine code for what is barely hot costs such a command more than it saves. Check
# any change here with `deno task soak`: --single-threaded nearly triples a long session's memory.
quick=--v8-flags=--no-lazy,--min-semi-space-size=2,--max-semi-space-size=2
quick=$quick,--no-sparkplug,--invocation-count-for-maglev=3000

if [ -n "${TINCAN_UNPACK:-}" ]; then
  umask 077
  mkdir -p "$app"
  find "$cache" -maxdepth 1 -name 'unpacking.*' -mmin +60 -exec rm -rf {} +
  work=$(mktemp -d "$cache/unpacking.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  if [ ! -x "$runtime" ]; then
    unpack @RUNTIME_AT@ @RUNTIME_SIZE@
    chmod 700 "$work/package/deno"
    sync "$work/package/deno"
    mv -f "$work/package/deno" "$runtime"
  fi
  unpack @APP_AT@ @APP_SIZE@
  sync "$work"/app/*
  mv "$work/app/start.js" "$work/start.js"
  mv -f "$work"/app/* "$app"
  mv -f "$work/start.js" "$app"
  # A process that fills Deno's code cache keeps 10 MB more, so that must not be a session's server.
  for command in mcp send; do (run "$quick" "$app/start.js" "$command" --help >/dev/null); done
  exit
fi

# An app kills the process group of a server that is slow to start. In a group of its own the
# unpacking still ends, so that the next start is quick. macOS has job control but no setsid.
if [ ! -x "$runtime" ] || [ ! -f "$app/start.js" ]; then
  # shellcheck disable=SC2016
  TINCAN_UNPACK=1 PATH=$PATH:/usr/bin:/bin /bin/sh -c '
    if command -v setsid >/dev/null; then setsid /bin/sh "$0" & else set -m; /bin/sh "$0" & set +m; fi
    wait $!' "$0" </dev/null >&2
fi

# A relay starts rarely, so it has none of those flags. It leaves the cache alone, since other flags
# would replace the entries.
case ${1:-} in
  relay) run --no-code-cache @HEAP_FLAG@ "$app/start.js" "$@" ;;
  *) run "$quick" "$app/start.js" "$@" ;;
esac
