#!/bin/sh
# Installs tincan without sudo. Given an invite code, it also joins the team.
#
#   TINCAN_INSTALL_DIR  where to put it (default: ~/.local/bin)
#   TINCAN_RELEASE_URL  where releases are, such as https://github.com/OWNER/REPO/releases
#   TINCAN_VERSION      a release to pin, such as v1.2.0 (default: the latest)
#   TINCAN_PROXY        a proxy that reaches the tailnet, for a download from a relay
set -eu

# A release fills in the first, and a relay the second.
release_url=''
relay_url=''

fail() {
  printf 'tincan install: %s\n' "$*" >&2
  exit 1
}

platform() {
  case $(uname -s) in
    Linux) os=linux ;;
    Darwin) os=darwin ;;
    *) fail "there is no build for $(uname -s); on Windows, run install.ps1 in PowerShell" ;;
  esac
  case $(uname -m) in
    x86_64 | amd64) arch=amd64 ;;
    arm64 | aarch64) arch=arm64 ;;
    *) fail "there is no build for $(uname -m) processors" ;;
  esac
  echo "${os}_$arch"
}

# fetch NAME: downloads $base/NAME into $work, and prints the HTTP status (000 for none).
fetch() (
  name=$1
  set -- --silent --show-error --connect-timeout 15 --speed-time 60 --speed-limit 1
  if [ -z "$relay_url" ]; then
    set -- "$@" --location
  else
    set -- "$@" --header "X-Tincan-Invite: $code"
    case $relay_url in unix://*) set -- "$@" --noproxy '*' --unix-socket "${relay_url#unix://}" ;; esac
    # In the environment, where other users cannot read the proxy's password.
    [ -z "${TINCAN_PROXY:-}" ] || export http_proxy="$TINCAN_PROXY" no_proxy='' NO_PROXY=''
  fi
  rm -f "$work/$name"
  if status=$(curl "$@" --write-out '%{http_code}' --output "$work/$name" "$base/$name"); then
    echo "$status"
  else
    echo 000
  fi
)

# refused STATUS NAME: explains why a download failed, and exits.
refused() {
  said=$(sed -n 's/^{"error":"\([^"]*\)".*"hint":"\([^"]*\)".*/\1; \2/p' "$work/$2" 2>/dev/null || :)
  [ -z "$said" ] || fail "the relay says: $said"
  [ -n "$relay_url" ] || fail "cannot download $base/$2 (HTTP $1); check TINCAN_RELEASE_URL and TINCAN_VERSION"
  fail "no tincan relay answered at $relay_url (HTTP $1). If this machine uses a proxy, it is the" \
    "wrong one: export TINCAN_PROXY as the proxy that reaches the tailnet"
}

has_checksums() {
  status=$(fetch checksums.txt)
  [ "$status" = 200 ] && grep -q '^[0-9a-fA-F]\{64\} ' "$work/checksums.txt"
}

# Sets $base to the folder of the release, and downloads its checksums.
find_release() {
  case $relay_url in
    '') ;;
    unix://*) base=http://localhost/v1/dist ;;
    *) base=$relay_url/v1/dist ;;
  esac
  if [ -n "$relay_url" ]; then
    has_checksums || refused "$status" checksums.txt
    return
  fi
  release_url=${TINCAN_RELEASE_URL:-$release_url}
  [ -n "$release_url" ] || fail "set TINCAN_RELEASE_URL, or build from a checkout with: deno task install"
  # GitHub's layout first, then a plain folder of files.
  folder=latest/download
  [ -z "$tag" ] || folder=download/$tag
  for base in "${release_url%/}/$folder" "${release_url%/}${tag:+/$tag}"; do
    if has_checksums; then return; fi
  done
  refused "$status" checksums.txt
}

sha256_of() {
  if command -v sha256sum >/dev/null; then sha256sum <"$1"; else shasum -a 256 <"$1"; fi | cut -c 1-64
}

main() {
  code=${1:-}
  tag=${TINCAN_VERSION:+v${TINCAN_VERSION#v}}
  dir=${TINCAN_INSTALL_DIR:-$HOME/.local/bin}
  file=tincan_$(platform)
  command -v curl >/dev/null || fail "curl is needed; install it and run this again"
  # Beside the target, so that the last step is one rename.
  { mkdir -p "$dir" && work=$(mktemp -d "$dir/.tincan-install.XXXXXX"); } ||
    fail "cannot write in $dir; set TINCAN_INSTALL_DIR to a folder of your own"
  trap 'rm -rf "$work"' EXIT
  trap 'exit 1' INT TERM HUP

  find_release
  expected=$(tr -d '\r*' <"$work/checksums.txt" | tr 'A-F' 'a-f' | sed -n "s/^\([0-9a-f]*\)  *$file\$/\1/p")
  [ -n "$expected" ] || fail "$base has no $file${relay_url:+; ask the owner to add it, as tincan invite told them}"
  status=$(fetch "$file")
  [ "$status" = 200 ] || refused "$status" "$file"
  [ "$(sha256_of "$work/$file")" = "$expected" ] ||
    fail "$file does not match its checksum, so nothing was installed; try again"
  chmod 755 "$work/$file"
  version=$("$work/$file" version </dev/null) || fail "$file does not run here, so nothing was installed"
  case $version in *"${tag#v}") ;; *) fail "the download is $version, not $tag" ;; esac
  mv -f "$work/$file" "$dir/tincan"
  echo "Installed $version in $dir"

  case :$PATH: in
    *:"$dir":*) ;;
    *) echo "$dir is not on your PATH. Add it with: export PATH=\"$dir:\$PATH\"" ;;
  esac
  if [ -n "$code" ] && [ -n "$relay_url" ]; then
    "$dir/tincan" join "$code" --relay "$relay_url" </dev/null
  fi
}

# Nothing runs until the whole script has arrived.
main "$@"
