name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: denoland/setup-deno@v2
        with:
          deno-version: 2.9.6
      - run: deno task check
      - run: deno task test
      - name: Run the end-to-end tests against the compiled file
        env:
          TINCAN_INSTALL_DIR: ${{ runner.temp }}/bin
        run: |
          deno task install
          TINCAN_BIN="$TINCAN_INSTALL_DIR/tincan" deno task test

  # Cross-compiled, as the release is.
  windows-build:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: denoland/setup-deno@v2
        with:
          deno-version: 2.9.6
      - run: deno task dist --target windows_amd64
      - uses: actions/upload-artifact@v4
        with:
          name: windows
          path: dist
          retention-days: 1

  windows:
    needs: windows-build
    runs-on: windows-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: denoland/setup-deno@v2
        with:
          deno-version: 2.9.6
      - uses: actions/download-artifact@v4
        with:
          name: windows
          path: dist
      - name: Install with Windows' own PowerShell, and test the compiled file
        shell: powershell
        env:
          TINCAN_RELEASE_URL: http://127.0.0.1:8123
        run: |
          $server = Start-Process python '-m http.server 8123 -b 127.0.0.1 -d dist' -PassThru
          curl.exe --silent --retry 10 --retry-connrefused "$env:TINCAN_RELEASE_URL/VERSION"
          Get-Content -Raw dist/install.ps1 | Invoke-Expression
          Stop-Process $server
          $env:TINCAN_COMMAND = ConvertTo-Json -Compress @((Get-Command tincan).Source)
          deno test -A --no-check --no-config tests/real/on_windows.ts

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [test, windows]
    runs-on: macos-latest
    timeout-minutes: 60
    permissions:
      contents: write
    env:
      TINCAN_RELEASE_URL: ${{ github.server_url }}/${{ github.repository }}/releases
      CAN_SIGN: ${{ secrets.MACOS_CERTIFICATE != '' }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: denoland/setup-deno@v2
        with:
          deno-version: 2.9.6
      # Not from git: of several tags on a commit, `git describe` prefers an annotated one.
      - run: deno task dist --version "$GITHUB_REF_NAME"
      - name: Sign and notarize the macOS executables
        if: env.CAN_SIGN == 'true'
        env:
          MACOS_CERTIFICATE: ${{ secrets.MACOS_CERTIFICATE }}
          MACOS_CERTIFICATE_PASSWORD: ${{ secrets.MACOS_CERTIFICATE_PASSWORD }}
          MACOS_SIGN_IDENTITY: ${{ secrets.MACOS_SIGN_IDENTITY }}
          APPLE_ID: ${{ secrets.APPLE_ID }}
          APPLE_TEAM_ID: ${{ secrets.APPLE_TEAM_ID }}
          APPLE_APP_PASSWORD: ${{ secrets.APPLE_APP_PASSWORD }}
        run: sh scripts/sign_macos.sh dist/tincan_darwin_*
      - name: Check the compiled file, and report its start-up time
        run: sh scripts/check_compiled.sh dist/tincan_darwin_arm64 "${GITHUB_REF_NAME#v}" >> "$GITHUB_STEP_SUMMARY"
      - name: Write the checksums last, since signing changes the bytes
        working-directory: dist
        run: shasum -a 256 tincan_* > checksums.txt
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: |
          rm -r dist/tincan-extension # the unpacked copy; its zip is published
          gh release create "$GITHUB_REF_NAME" --generate-notes --prerelease="$PRERELEASE" dist/*
