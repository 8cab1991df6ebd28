/** A Windows account under Wine, with Deno's own build for Windows. */
import "./isolated.ts";
import assert from "node:assert/strict";
import { account } from "../../support/processes.ts";
import { toolPath } from "./tools.ts";

// Wine needs a newer C library than this system's. The mount is seen only in these namespaces.
const overlay = ["-t", "overlay", "overlay", "-o", `lowerdir=${toolPath("wine")}:/usr`, "/usr"];
assert.ok(new Deno.Command("mount", { args: overlay }).outputSync().success);

/** A path of this machine, as a Windows program names it. */
export const windowsPath = (path) => `Z:${path.replaceAll("/", "\\")}`;

export const DENO_EXE = windowsPath(toolPath("denoExe"));

export async function wineAccount() {
  const user = account({
    WINEDEBUG: "-all",
    WINEDLLOVERRIDES: "mscoree,mshtml=",
    LANG: "C.UTF-8",
    DENO_DIR: "C:\\deno",
  });
  user.profile = `${user.home}/.wine/drive_c/users/root`;
  user.wine = (command, options) => user.spawn(["/usr/lib/wine/wine64", ...command], options);
  Deno.mkdirSync(`${user.home}/.wine`);
  // Wine's own services would otherwise hold the first command's output open.
  const boot = "/usr/lib/wine/wineserver64 -p && /usr/lib/wine/wine64 wineboot -i";
  assert.equal((await user.shell(`{ ${boot}; } >/dev/null 2>&1`)).code, 0);
  return user;
}
