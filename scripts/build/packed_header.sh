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

if [ ! -x "$runtime" ] || [ ! -f "$app/start.js" ]; then
  (
    PATH=$PATH:/usr/bin:/bin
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
  ) </dev/null >&2
fi

TINCAN_PACKED_FILE=$0 DENO_NO_UPDATE_CHECK=1 DENO_NO_PACKAGE_JSON=1 exec "$runtime" run -A \
  --no-config --no-lock --no-npm --no-remote @RUNTIME_FLAGS@ "$app/start.js" "$@"
