/** Building the extension, and keeping its folder and the running copy up to date. */
import { toBytes, toText } from "../../protocol/bytes.ts";
import { MINUTE, SECOND } from "../../protocol/duration.ts";
import { TincanError } from "../../protocol/errors.ts";
import { sleep, supervise, type SuperviseOptions } from "../../host/async.ts";
import {
  filesUnder,
  ifPresent,
  namesInDir,
  readTextIfPresent,
  writePrivateFile,
} from "../../host/files.ts";
import { join } from "../../host/pathname.ts";
import { sha256 } from "../../host/sha256.ts";
import { jsonIn } from "../../client/http/failures.ts";
import { fieldsOf } from "../../extension/loose_json.ts";
import manifest from "../../extension/manifest.json" with { type: "json" };
import type { Extension } from "./native_host.ts";

/** The built extension, by each file's path inside its folder. */
type ExtensionFiles = Record<string, Uint8Array<ArrayBuffer>>;

/** A built executable's entry file sets this. It gives each file in base64. */
const { TINCAN_EXTENSION } = globalThis as {
  TINCAN_EXTENSION?: () => Promise<{ default: Record<string, string> }>;
};

/** The extension that goes with this program: embedded in an executable, or built from source. */
export async function extensionFiles(): Promise<ExtensionFiles> {
  if (!TINCAN_EXTENSION) return await buildExtension();
  const embedded = Object.entries((await TINCAN_EXTENSION()).default);
  return Object.fromEntries(embedded.map(([name, data]) => [name, Uint8Array.fromBase64(data)]));
}

/** Building only blanks out the types, so what the browser runs is the source, line for line. */
async function buildExtension(): Promise<ExtensionFiles> {
  const { stripTypeScriptTypes } = await import("node:module");
  const dir = join(import.meta.dirname!, "..", "..", "extension");
  const files: ExtensionFiles = {};
  for (const path of filesUnder(dir, 1).filter((path) => /\.(ts|json|png)$/.test(path)).sort()) {
    const name = path.slice(dir.length + 1);
    if (name.endsWith(".ts")) {
      const code = stripTypeScriptTypes(Deno.readTextFileSync(path));
      files[name.replace(/ts$/, "js")] = toBytes(code.replace(/(from "\.[^"]+\.)ts"/g, '$1js"'));
    } else files[name] = Deno.readFileSync(path);
  }
  const id = sha256(...Object.values(files));
  files["build_id.js"] = toBytes(toText(files["build_id.js"]!).replace("unbuilt", id));
  return { ...files, "files.json": toBytes(JSON.stringify(Object.keys(files))) };
}

/** Chrome derives it from the manifest's public key, so it is the same in every folder. */
export const EXTENSION_ID = sha256(Uint8Array.fromBase64(manifest.key)).slice(0, 32)
  .replace(/./g, (digit) => String.fromCharCode(97 + parseInt(digit, 16)));

/** Writes the files that differ from this program's. Refuses a folder that has other files. */
export async function writeExtension(dir: string): Promise<void> {
  const isEmpty = namesInDir(dir).every((name) => name.startsWith("."));
  if (!isEmpty && !readTextIfPresent(join(dir, "manifest.json"))?.includes(manifest.key)) {
    throw new TincanError(`${dir} holds other files than the tincan extension`, {
      hint: "name a new or empty folder with --extension-dir",
    });
  }
  if (ifPresent(() => Deno.statSync(join(dir, "worker.ts")))) {
    throw new TincanError(`${dir} is the extension's source, which a browser cannot load`, {
      hint: "leave out --extension-dir, or name a new folder",
    });
  }
  // The manifest goes first, so that a folder left half written is still known as ours.
  const { "manifest.json": first, ...others } = await extensionFiles();
  for (const [name, bytes] of Object.entries({ "manifest.json": first!, ...others })) {
    if (hashOnDisk(dir, name) !== sha256(bytes)) writePrivateFile(join(dir, name), bytes);
  }
}

/** The hashes that the extension would report if it were loaded from `dir` now. */
export function hashesOnDisk(dir: string): Record<string, string> | undefined {
  const listed = jsonIn<unknown>(readTextIfPresent(join(dir, "files.json")) ?? "");
  if (!Array.isArray(listed)) return undefined;
  const names = listed.filter((name) => typeof name === "string");
  return Object.fromEntries(names.map((name) => [name, hashOnDisk(dir, name) ?? ""]));
}

export async function isUpToDate(dir: string): Promise<boolean> {
  const files = Object.entries(await extensionFiles());
  return files.every(([name, bytes]) => hashOnDisk(dir, name) === sha256(bytes));
}

function hashOnDisk(dir: string, name: string): string | undefined {
  return ifPresent(() => sha256(Deno.readFileSync(join(dir, name))));
}

const RECHECK_MS = 10 * MINUTE;
const WHILE_BUSY = { everyMs: 5 * SECOND, forMs: 5 * MINUTE };

interface ReloadOptions extends Omit<SuperviseOptions, "pauseMs"> {
  /** Remembers the last request across the reload, which ends this process. */
  lastReloadPath: string;
  /** The SHA-256 of each file in the extension's folder now, or undefined if that is unknown. */
  filesOnDisk(): Promise<Record<string, string> | undefined>;
}

export function sameFiles(a: Record<string, string>, b: Record<string, string>): boolean {
  return Object.keys({ ...a, ...b }).every((name) => a[name] === b[name]);
}

/** Has the extension reload itself when its folder differs from what it runs, and never in a loop. */
export async function keepCurrent(extension: Extension, options: ReloadOptions): Promise<void> {
  const { clock, lastReloadPath } = options;
  const { files: running } = await extension.hello;
  if (!running) return;
  let isFirstCheck = true;
  const check = async (): Promise<void> => {
    const isNewConnection = isFirstCheck;
    isFirstCheck = false;
    const files = await options.filesOnDisk();
    if (!files || sameFiles(files, running)) return;
    const [askedAt, askedFor] = readTextIfPresent(lastReloadPath)?.split("\n") ?? [];
    const mayRepeat = isNewConnection && clock.now() - Number(askedAt) >= RECHECK_MS;
    const wanted = JSON.stringify(files);
    if ((askedFor !== wanted || mayRepeat) && await reload(extension, options)) {
      writePrivateFile(lastReloadPath, `${clock.now()}\n${wanted}\n`);
    }
  };
  await supervise(check, { ...options, pauseMs: RECHECK_MS });
}

/** Asks until the extension is idle. Gives false if it stayed busy. */
async function reload(extension: Extension, { clock, signal }: ReloadOptions): Promise<boolean> {
  const deadline = clock.now() + WHILE_BUSY.forMs;
  while (clock.now() < deadline && !signal.aborted) {
    const outcome = await extension.call({ op: "extension.reload", args: {} });
    if ("failure" in outcome || fieldsOf(outcome.result).reloading) return true;
    await sleep(clock, WHILE_BUSY.everyMs, signal);
  }
  return false;
}
