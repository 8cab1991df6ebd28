#!/bin/sh
# Usage: sign_macos.sh EXECUTABLE...
# Signs each file, and notarizes it if APPLE_ID is set. docs/contributing.md lists the variables.
set -eu
work=$(mktemp -d)
keychain=$work/signing.keychain-db
trap 'security delete-keychain "$keychain"; rm -rf "$work"' EXIT

password=$(uuidgen)
security create-keychain -p "$password" "$keychain"
# A new keychain locks after 300 s, and notarizing takes longer. This is six hours.
security set-keychain-settings -lut 21600 "$keychain"
security unlock-keychain -p "$password" "$keychain"
security list-keychains -d user -s "$keychain"
printf '%s' "$MACOS_CERTIFICATE" | base64 --decode >"$work/certificate.p12"
security import "$work/certificate.p12" -k "$keychain" -P "$MACOS_CERTIFICATE_PASSWORD" -T /usr/bin/codesign
security set-key-partition-list -S apple-tool:,apple: -k "$password" "$keychain" >/dev/null

# V8 compiles code as it runs, which the hardened runtime forbids unless it is told.
cat >"$work/entitlements.plist" <<'PLIST'
<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0"><dict>
<key>com.apple.security.cs.allow-jit</key><true/>
<key>com.apple.security.cs.allow-unsigned-executable-memory</key><true/>
</dict></plist>
PLIST

for file in "$@"; do
  codesign --force --options runtime --timestamp --keychain "$keychain" \
    --entitlements "$work/entitlements.plist" --sign "$MACOS_SIGN_IDENTITY" "$file"
  [ -n "${APPLE_ID:-}" ] || continue
  ditto -c -k "$file" "$work/submission.zip"
  xcrun notarytool submit "$work/submission.zip" --wait --apple-id "$APPLE_ID" \
    --team-id "$APPLE_TEAM_ID" --password "$APPLE_APP_PASSWORD" | tee "$work/verdict"
  grep -q 'status: Accepted' "$work/verdict"
done
