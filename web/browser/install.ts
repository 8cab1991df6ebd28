import { exists, removeEmptyDir, writePrivateFile } from "../../host/files.ts";
import { readJsonObject } from "../../host/json_file.ts";
import { join } from "../../host/pathname.ts";
import { homeDir, shortPath, userConfigDir } from "../../host/paths.ts";
import { shellLine } from "../../host/programs.ts";
import { selfCommand, selfEnv } from "../../host/self.ts";
import { textOf } from "../../extension/loose_json.ts";
import { fileRemoval, type Removal } from "../../client/setup/remove_app.ts";
import { type BrowserPaths, browserPaths } from "./bridge.ts";
import { EXTENSION_ID, hashesOnDisk, writeExtension } from "./extension_files.ts";

const HOST_NAME = "dev.tincan.bridge";

/** The user data folders of Chrome, Chromium, Brave and Edge, under the account's config folder. */
const BROWSER_DIRS = Deno.build.os === "darwin"
  ? ["Google/Chrome", "Chromium", "BraveSoftware/Brave-Browser", "Microsoft Edge"]
  : ["google-chrome", "chromium", "BraveSoftware/Brave-Browser", "microsoft-edge"];

export interface Installed {
  extensionDir: string;
  /** The files that tell each browser how to start the native host. */
  manifests: string[];
}

export function readInstalled({ record }: BrowserPaths): Installed | undefined {
  const saved = readJsonObject(record, "delete it, and run `tincan history install`");
  const extensionDir = textOf(saved.extensionDir);
  const manifests = [saved.manifests].flat().map(textOf).filter(Boolean);
  return extensionDir ? { extensionDir, manifests } : undefined;
}

/** Writes the extension, the host's launcher and the browsers' manifests. It keeps earlier choices. */
export async function installBridge(
  paths: BrowserPaths,
  choices: { extensionDir?: string; browserDirs: string[] },
): Promise<Installed> {
  const earlier = readInstalled(paths);
  const extensionDir = choices.extensionDir ?? earlier?.extensionDir ??
    join(homeDir(), "tincan-extension");
  await writeExtension(extensionDir);
  writePrivateFile(paths.launcher, launcherText(paths));
  Deno.chmodSync(paths.launcher, 0o700);

  const known = BROWSER_DIRS.map((dir) => join(userConfigDir(), dir));
  const found = [...known.filter(exists), ...choices.browserDirs];
  // With no browser started yet, whichever comes first will find its manifest.
  const fresh = (found.length > 0 ? found : known)
    .map((dir) => join(dir, "NativeMessagingHosts", `${HOST_NAME}.json`));
  const manifests = [...new Set([...earlier?.manifests.filter(exists) ?? [], ...fresh])];
  for (const path of manifests) writePrivateFile(path, hostManifest(paths));

  const installed = { extensionDir, manifests };
  writePrivateFile(paths.record, `${JSON.stringify(installed, null, 2)}\n`);
  return installed;
}

export function bridgeRemovals(): Removal[] {
  const installed = readInstalled(browserPaths());
  if (!installed) return [];
  const { extensionDir: dir, manifests } = installed;
  const remove = (): void => {
    // Only the files that we wrote, since the folder was the user's choice.
    const names = [...Object.keys(hashesOnDisk(dir) ?? {}), "files.json"];
    for (const removal of names.flatMap((name) => fileRemoval(join(dir, name)))) removal.remove();
    removeEmptyDir(dir);
  };
  const what = `${shortPath(dir)}, which you also remove in chrome://extensions`;
  return [...manifests.flatMap(fileRemoval), ...hashesOnDisk(dir) ? [{ what, remove }] : []];
}

/** A manifest can give no arguments, and the browser's environment is not the shell's. */
export function launcherText({ dir }: BrowserPaths): string {
  const variables = Object.entries(selfEnv()).map((pair) => pair.join("="));
  const command = ["/usr/bin/env", ...variables, ...selfCommand(), "history", "native-host"];
  return `#!/bin/sh\nexec ${shellLine([...command, "--dir", dir])} "$@"\n`;
}

export function hostManifest({ launcher }: BrowserPaths): string {
  const manifest = {
    name: HOST_NAME,
    description: "Connects the tincan extension to your tincan agents",
    path: launcher,
    type: "stdio",
    allowed_origins: [`chrome-extension://${EXTENSION_ID}/`],
  };
  return `${JSON.stringify(manifest, null, 2)}\n`;
}

export function browserSteps({ extensionDir }: Installed): string {
  return [
    `Wrote the extension to ${extensionDir}. Keep that folder. To load it, once:`,
    "  1. Open chrome://extensions in the browser where you use ChatGPT or claude.ai.",
    "  2. Turn on Developer mode, choose Load unpacked, and pick that folder.",
  ].join("\n");
}
