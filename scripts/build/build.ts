/** What `deno task dist` and `deno task install` share. */
import { dirname, extname, join } from "node:path";
import { zipSync } from "fflate";
import { explain, TincanError } from "../../protocol/errors.ts";
import type { BuildStamp } from "../../host/build.ts";
import { parseArguments } from "../../host/cli/arguments.ts";
import { type Command, commandHelp, type Options } from "../../host/cli/command.ts";
import { exists, ifPresent, removeIfPresent } from "../../host/files.ts";
import { env } from "../../host/paths.ts";
import { extensionFiles } from "../../web/browser/extension_files.ts";
import { writeChunks } from "./chunks.ts";
import { compile, mustRun, pack, ROOT } from "./executable.ts";

export const BUILD_OPTIONS = {
  packed: { help: "use Deno's runtime from npm, where deno compile cannot download its own" },
  version: { value: "VERSION", help: "the version to stamp (default: from git)" },
} as const satisfies Options;

/** Builds an executable for each platform in `outputs`, at its path there. Gives the version. */
export async function build(
  outputs: Map<string, string>,
  flags: { packed: boolean; version: string | undefined },
): Promise<string> {
  const version = flags.version?.replace(/^v/, "") ?? await gitVersion();
  const work = Deno.makeTempDirSync({ prefix: "tincan-build-" });
  using cleanup = new DisposableStack();
  cleanup.defer(() => Deno.removeSync(work, { recursive: true }));

  const appDir = join(work, "app");
  await bundle(appDir, { version, releaseUrl: env("TINCAN_RELEASE_URL") });
  for (const [platform, path] of outputs) {
    // `deno compile` would add a missing .exe.
    const draft = `${path}-draft-${Deno.pid}${extname(path)}`;
    cleanup.defer(() => removeIfPresent(draft));
    await (flags.packed ? pack : compile)(appDir, platform, draft);
    Deno.renameSync(draft, path);
    console.log(`Built ${path} (${version})`);
  }
  return version;
}

/** Runs a build task with tincan's own option parser and error style. */
export async function runTask(name: string, task: Command): Promise<void> {
  const asTask = (text: string): string => text.replaceAll(`tincan ${name}`, `deno task ${name}`);
  try {
    const invocation = parseArguments(name, task, Deno.args);
    if (invocation.flags.help) return console.log(asTask(commandHelp(name, task)));
    await task.run({
      ...invocation,
      openRoom: () => Promise.reject(new Error("a build has no room")),
      digestFile: () => Promise.reject(new Error("a build has no sessions")),
    });
  } catch (error) {
    if (!(error instanceof TincanError)) throw error;
    console.error(asTask(explain(error)));
    Deno.exit(1);
  }
}

/** `1.2.0` at the tag v1.2.0, and `1.2.0+5.g1a2b3c4` five commits on. Before any tag, 0.0.0. */
async function gitVersion(): Promise<string> {
  if (!exists(join(ROOT, ".git"))) return "0.0.0";
  const options = ["--tags", "--match", "v[0-9]*", "--long", "--always"];
  const described = await mustRun(["git", "describe", ...options]);
  const [, tag = "0.0.0", after, hash] = described.match(/^(?:v(.+)-(\d+)-g)?([0-9a-f]+)$/)!;
  const commits = after ?? await mustRun(["git", "rev-list", "--count", "HEAD"]);
  return commits === "0" ? tag : `${tag}+${commits}.g${hash}`;
}

/** Writes the whole app into `dir`, as chunks that load on demand. It starts at start.js. */
export async function bundle(dir: string, stamp: BuildStamp): Promise<void> {
  await writeChunks(dir);
  // The variable is deleted so that the programs which tincan starts do not inherit it.
  const start = `globalThis.TINCAN_BUILD = ${JSON.stringify(stamp)};
TINCAN_BUILD.packedFile = Deno.env.get("TINCAN_PACKED_FILE");
Deno.env.delete("TINCAN_PACKED_FILE");
TINCAN_BUILD.startFile = import.meta.filename;
TINCAN_BUILD.importChunk = (name) => (TINCAN_BUILD.beforeImport?.(), import(name));
globalThis.TINCAN_EXTENSION = () => import("./extension.js");
await (await import("./main.js")).main();
`;
  Deno.writeTextFileSync(join(dir, "extension.js"), await extensionModule());
  Deno.writeTextFileSync(join(dir, "start.js"), start);
  // Or a package.json further up the user's folders could have these read as CommonJS.
  Deno.writeTextFileSync(join(dir, "package.json"), '{"type":"module"}\n');
}

const EXTENSION_NAME = "tincan-extension";

/** A module that contains the built extension, for the executable to write out. */
async function extensionModule(): Promise<string> {
  const files = Object.entries(await extensionFiles());
  const encoded = Object.fromEntries(files.map(([name, bytes]) => [name, bytes.toBase64()]));
  return `export default ${JSON.stringify(encoded)};\n`;
}

/** Writes the extension into `dir` as a folder and as a zip, the same bytes at every build. */
export async function writeExtensionRelease(dir: string): Promise<void> {
  const files = await extensionFiles();
  ifPresent(() => Deno.removeSync(join(dir, EXTENSION_NAME), { recursive: true }));
  for (const [name, bytes] of Object.entries(files)) {
    const path = join(dir, EXTENSION_NAME, name);
    Deno.mkdirSync(dirname(path), { recursive: true });
    Deno.writeFileSync(path, bytes);
  }
  Deno.writeFileSync(
    join(dir, `${EXTENSION_NAME}.zip`),
    zipSync(files, { mtime: new Date(2000, 0) }),
  );
}
