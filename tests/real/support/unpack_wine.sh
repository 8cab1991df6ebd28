#!/bin/sh
# Unpacks Debian 13's Wine 10 into ./root, from this machine's Debian mirror. Wine 8 cannot run Deno.
set -eu
# shellcheck disable=SC2016 # apt expands this, not the shell
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
mkdir -p apt/lists/partial apt/none
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >apt/sources.list
apt() {
  apt-get -qq -o Dir::State="$PWD/apt" -o Dir::Cache="$PWD/apt" -o Dir::State::status=/dev/null \
    -o Dir::Etc::SourceList="$PWD/apt/sources.list" -o Dir::Etc::SourceParts="$PWD/apt/none" \
    -o Acquire::Languages=none -o APT::Sandbox::User="$(id -un)" "$@"
}
apt update
apt download wine wine64 libwine libc6 libgcc-s1 libunwind8 liblzma5 libz-mingw-w64
for deb in ./*.deb; do dpkg-deb -x "$deb" root; done
rm -r apt ./*.deb

# libwine's own install script would do this. Wine loads only files that carry its mark from there.
zlib=root/usr/lib/x86_64-linux-gnu/wine/x86_64-windows/zlib1.dll
cp root/usr/x86_64-w64-mingw32/lib/zlib1.dll "$zlib"
printf 'Wine builtin DLL\0' | dd of="$zlib" bs=1 seek=64 conv=notrunc status=none
