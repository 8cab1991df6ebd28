import { explain } from "../../protocol/errors.ts";
import { systemClock as clock } from "../../host/async.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { warn } from "../../host/cli/terminal.ts";
import { openLockFile, removeIfPresent } from "../../host/files.ts";
import { runProgram } from "../../host/programs.ts";
import { type BrowserPaths, browserPaths } from "../browser/bridge.ts";
import { hashesOnDisk, keepCurrent, writeExtension } from "../browser/extension_files.ts";
import { readInstalled } from "../browser/install.ts";
import { bridgeHandler, ExtensionPort } from "../browser/native_host.ts";
import { refuseOnWindows } from "../../host/unix_only.ts";

export const nativeHostCommand = defineCommand({
  usage: "[origin]",
  description:
    "The browser starts this. It joins the extension to a socket that only you can open,\n" +
    "until the browser closes its stdin.",
  options: {
    dir: { value: "DIR", help: "the folder of the socket" },
    refresh: { help: "only bring the extension's folder up to date with this build" },
  },
  examples: ["tincan history native-host --refresh"],
  async run({ flags }) {
    refuseOnWindows("the browser bridge");
    const paths = browserPaths(flags.dir);
    if (flags.refresh) {
      const installed = readInstalled(paths);
      if (installed) await writeExtension(installed.extensionDir);
      return;
    }
    const port = new ExtensionPort(Deno.stdout.writable, clock);
    const closed = port.listen(Deno.stdin.readable);
    // Each browser and profile starts a host. One serves, and the next in line takes over.
    const lock = openLockFile(paths.lock);
    Deno.chmodSync(paths.dir, 0o700);
    if (!await Promise.race([closed, lock.lock(true).then(() => true)])) return;

    removeIfPresent(paths.socket);
    Deno.serve({ path: paths.socket, onListen() {} }, bridgeHandler(port, clock));
    Deno.chmodSync(paths.socket, 0o600);
    const stop = new AbortController();
    keepCurrent(port, {
      clock,
      signal: stop.signal,
      lastReloadPath: paths.lastReload,
      filesOnDisk: () => refreshedFiles(paths),
      onFailure: (error) => warn(`could not reload the extension: ${explain(error)}`),
    });
    await closed;
    stop.abort();
    removeIfPresent(paths.socket);
    lock.close();
  },
});

/** Another process does the writing, since after an upgrade this one is the old build. */
async function refreshedFiles(paths: BrowserPaths): Promise<Record<string, string> | undefined> {
  const installed = readInstalled(paths);
  if (!installed) return undefined;
  const { success, stderr } = await runProgram([paths.launcher, "--refresh"]);
  if (!success) warn(`could not refresh the extension: ${stderr}`);
  return hashesOnDisk(installed.extensionDir);
}
