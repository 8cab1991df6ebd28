import { shellWord } from "../../host/programs.ts";
import POWERSHELL_SCRIPT from "../../install.ps1" with { type: "text" };
import SCRIPT from "../../install.sh" with { type: "text" };
import { powerShellText } from "../../host/windows/command_lines.ts";

type Source = { release_url: string } | { relay_url: string };

/** install.sh, told where to download from. */
export const installScript = (source: Source): string => filledIn(SCRIPT, source, shellWord);

/** The same for install.ps1. */
export const windowsInstallScript = (source: Source): string =>
  filledIn(POWERSHELL_SCRIPT, source, powerShellText);

function filledIn(script: string, source: Source, quote: (url: string) => string): string {
  const [name, url] = Object.entries(source)[0]!;
  // A function, so that a `$` in the URL is not read as a replacement pattern.
  return script.replace(`${name}=''\n`, () => `${name}=${quote(url)}\n`);
}

/** One line for PowerShell that installs from the relay and joins. */
export function windowsInstallLine(relay: string, code: string): string {
  return `& ([scriptblock]::Create((irm ${powerShellText(`${relay}/install.ps1`)}))) ${code}`;
}

/**
 * One line that installs from the relay and joins. A wrong proxy may answer with a page of its own,
 * which a plain `curl | sh` would run, or with nothing, which it would take for success.
 */
export function installLine(relay: string, code: string): string {
  return "sh -c " + shellWord(
    '[ -z "$TINCAN_PROXY" ] || export http_proxy="$TINCAN_PROXY" no_proxy= NO_PROXY=; ' +
      `s=$(curl -gfsS "${relay}/install.sh"); ` +
      `case $s in *TINCAN_INSTALL_DIR*) exec sh -c "$s" sh ${code};; esac; ` +
      'echo "The relay did not answer. If a proxy is in use it is the wrong one: ' +
      'export TINCAN_PROXY as the proxy that reaches the tailnet." >&2; exit 1',
  );
}
