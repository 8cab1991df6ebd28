# Installs tincan on Windows, with no administrator's rights. Given an invite code, it also joins.
#
#   TINCAN_INSTALL_DIR  where to put it (default: ~\.local\bin, which it adds to your PATH)
#   TINCAN_RELEASE_URL  where releases are, such as https://github.com/OWNER/REPO/releases
#   TINCAN_VERSION      a release to pin, such as v1.2.0 (default: the latest)
#   TINCAN_PROXY        a proxy that reaches the tailnet, for a download from a relay
param([string]$Code)

# A release fills in the first, and a relay the second.
$release_url=''
$relay_url=''

# In a function, so that its settings do not stay in the caller's shell. Errors are thrown, since
# `exit` would close that shell.
function Install-Tincan {
  $ErrorActionPreference = 'Stop'
  # Windows PowerShell downloads many times slower while it draws a bar.
  $ProgressPreference = 'SilentlyContinue'
  $file = 'tincan_windows_amd64.exe'
  $version = "$env:TINCAN_VERSION".Trim().TrimStart('v')
  $dir = if ($env:TINCAN_INSTALL_DIR) { $env:TINCAN_INSTALL_DIR } else { Join-Path $HOME '.local/bin' }

  $options = @{ UseBasicParsing = $true }
  if ($relay_url) {
    $bases = @("$relay_url/v1/dist")
    $options.Headers = @{ 'X-Tincan-Invite' = $Code }
    # The relay refuses browsers, and PowerShell poses as one.
    $options.UserAgent = 'tincan-install'
    if ($env:TINCAN_PROXY) {
      $options.Proxy = [uri]$env:TINCAN_PROXY
      $user, $password = $options.Proxy.UserInfo.Split(':') | ForEach-Object { [uri]::UnescapeDataString($_) }
      if ($password) {
        $options.ProxyCredential = [pscredential]::new($user, (ConvertTo-SecureString $password -AsPlainText -Force))
      }
    }
  } else {
    $releases = if ($env:TINCAN_RELEASE_URL) { $env:TINCAN_RELEASE_URL } else { $release_url }
    if (-not $releases) { throw 'tincan install: set TINCAN_RELEASE_URL to where the releases are' }
    # GitHub's layout first, then a plain folder of files.
    $folders = if ($version) { "/download/v$version", "/v$version" } else { '/latest/download', '' }
    $bases = $folders | ForEach-Object { $releases.TrimEnd('/') + $_ }
  }

  function Get-Download($url) {
    try {
      , (Invoke-WebRequest $url @options).RawContentStream.ToArray()
    } catch {
      if ("$_" -match '(?s)"error":\s*"(.*?)".*"hint":\s*"(.*?)"') {
        throw "tincan install: the relay says: $($Matches[1]); $($Matches[2])"
      }
      $check = if ($relay_url) { 'Tailscale or TINCAN_PROXY' } else { 'TINCAN_RELEASE_URL and TINCAN_VERSION' }
      throw "tincan install: cannot download $url ($($_.Exception.Message)); check $check"
    }
  }

  foreach ($base in $bases) {
    try {
      $checksums = [Text.Encoding]::UTF8.GetString((Get-Download "$base/checksums.txt"))
      break
    } catch {
      if ($base -eq $bases[-1]) { throw }
    }
  }
  if ($checksums -notmatch "(?m)^([0-9a-f]{64})\s+\*?$file\s*$") {
    throw "tincan install: $base has no $file$(if ($relay_url) { '; ask the owner to run: tincan dist fetch' })"
  }
  $expected = $Matches[1]
  $bytes = Get-Download "$base/$file"
  $actual = [BitConverter]::ToString([Security.Cryptography.SHA256]::Create().ComputeHash($bytes))
  if ($actual.Replace('-', '') -ne $expected) {
    throw "tincan install: $file does not match its checksum, so nothing was installed; try again"
  }

  $dir = $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($dir)
  $null = [IO.Directory]::CreateDirectory($dir)
  $target = Join-Path $dir 'tincan.exe'
  $draft = Join-Path $dir ".tincan.exe.upgrade-$PID.exe"
  try {
    [IO.File]::WriteAllBytes($draft, $bytes)
    # Only so that the tests can run this script where PowerShell is not on Windows.
    if ($PSVersionTable.Platform -eq 'Unix') { chmod +x $draft }
    $installed = & $draft version
    if ($LASTEXITCODE) { throw "tincan install: $file does not run here, so nothing was installed" }
    if (-not "$installed".EndsWith($version)) { throw "tincan install: the download is $installed, not $version" }
    # A running file cannot be replaced, but it can be renamed.
    if ([IO.File]::Exists($target)) { [IO.File]::Move($target, (Join-Path $dir ".tincan.exe.upgrade-$(New-Guid)")) }
    [IO.File]::Move($draft, $target)
  } finally {
    # One that is still running stays until the next upgrade.
    Get-ChildItem -LiteralPath $dir -Force -Filter '.tincan.exe.upgrade-*' |
      Remove-Item -Force -ErrorAction SilentlyContinue
  }
  "Installed $installed in $dir"

  if ($env:PATH.Split(';') -notcontains $dir) {
    if ($env:TINCAN_INSTALL_DIR) {
      "$dir is not on your PATH."
    } else {
      # Through the registry, which keeps the %NAMES% in it as they are.
      $key = Get-Item HKCU:\Environment
      $saved = $key.GetValue('Path', '', 'DoNotExpandEnvironmentNames')
      if ($saved.Split(';') -notcontains $dir) {
        Set-ItemProperty HKCU:\Environment Path "$saved;$dir".TrimStart(';') -Type ExpandString
        # Any change made this way has Windows tell running programs of the new PATH.
        [Environment]::SetEnvironmentVariable('TINCAN_INSTALLING', $null, 'User')
      }
      $env:PATH += ";$dir"
      "Added $dir to your PATH. Other terminals and apps see that once they are restarted."
    }
  }
  if ($Code -and $relay_url) {
    & $target join $Code --relay $relay_url
    if ($LASTEXITCODE) { throw 'tincan install: it is installed, but could not join' }
  }
}

Install-Tincan
