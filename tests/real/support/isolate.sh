#!/bin/sh
# Usage: isolate.sh DIR... -- COMMAND...
# Runs inside fresh namespaces. Leaves only loopback, hides /tmp, /run and the home folder,
# puts each DIR back where it was, then runs the command.
set -eu
ip link set lo up
mount -t tmpfs tmpfs /run

kept=0
while [ "$1" != -- ]; do
  kept=$((kept + 1))
  mkdir -p "/run/kept/$kept"
  mount --rbind "$1" "/run/kept/$kept"
  printf '%s' "$1" >"/run/kept/$kept.path"
  shift
done
shift

mount -t tmpfs tmpfs /tmp
mount -t tmpfs -o mode=755 tmpfs "$HOME"
for n in $(seq "$kept"); do
  path=$(cat "/run/kept/$n.path")
  mkdir -p "$path"
  mount --rbind "/run/kept/$n" "$path"
done

cd "$PWD"
# Not exec: this shell is pid 1, and so reaps the daemons that the programs orphan.
"$@"
