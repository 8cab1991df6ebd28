/** The two ways to make an executable of the bundle. */
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { explain, TincanError } from "../../protocol/errors.ts";
import { exists, namesInDir } from "../../host/files.ts";
import { SPARE_CHUNKS } from "../../host/packed_cache.ts";
import { type RunOptions, runProgram } from "../../host/programs.ts";
import { sha256 } from "../../host/sha256.ts";
import HEADER from "./packed_header.sh" with { type: "text" };

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Runs a build step, by default in the project's root, and gives what it printed. */
export async function mustRun(command: string[], options: RunOptions = {}): Promise<string> {
  const { success, stdout, stderr } = await runProgram(command, { cwd: ROOT, ...options });
  if (!success) throw new TincanError(`${command.slice(0, 2).join(" ")} failed:\n${stderr}`);
  return stdout.trim();
}

/** Makes `request.signal` mean that the caller has left. */
const ABORT_FLAG = "--unstable-no-legacy-abort";
/**
 * Left alone, V8 grows its space for short-lived objects to about 100 MB in all, and collects the
 * whole heap twice whenever work stops, which for parked agents is after every renewal.
 */
const HEAP_FLAG = "--v8-flags=--max-semi-space-size=4,--memory-reducer-gc-count=1";

const TRIPLES: Record<string, string> = {
  darwin_amd64: "x86_64-apple-darwin",
  darwin_arm64: "aarch64-apple-darwin",
  linux_amd64: "x86_64-unknown-linux-gnu",
  linux_arm64: "aarch64-unknown-linux-gnu",
  windows_amd64: "x86_64-pc-windows-msvc",
};

/** Makes a native executable of the bundle with `deno compile`. */
export async function compile(appDir: string, platform: string, output: string): Promise<void> {
  try {
    const options = `-q -A --no-config --no-check --no-npm --target ${TRIPLES[platform]}`.split(
      " ",
    );
    await mustRun(
      [
        Deno.execPath(),
        "compile",
        ...options,
        ABORT_FLAG,
        HEAP_FLAG,
        // It would be read from the shared temp folder, where another account could plant code.
        "--no-code-cache",
        "--output",
        output,
        join(appDir, "start.js"),
      ],
      { cwd: appDir, env: { DENO_NO_PACKAGE_JSON: "1" } },
    );
  } catch (cause) {
    if (!/denort|base binary/.test(explain(cause))) throw cause;
    throw new TincanError("deno compile could not download its runtime from dl.deno.land", {
      hint: "add --packed to build from Deno's runtime on npm instead",
      cause,
    });
  }
}

const RUNTIME_PACKAGES: Record<string, string> = {
  darwin_amd64: "@deno/darwin-x64",
  darwin_arm64: "@deno/darwin-arm64",
  linux_amd64: "@deno/linux-x64-glibc",
  linux_arm64: "@deno/linux-arm64-glibc",
};

/** The header is padded to this, so that the offsets in it do not depend on its own length. */
const HEADER_BYTES = 4096;

/** Makes a self-unpacking executable of the bundle and Deno's runtime from npm. */
export async function pack(appDir: string, platform: string, output: string): Promise<void> {
  if (!RUNTIME_PACKAGES[platform]) {
    throw new TincanError(`there is no packed build for ${platform}`, {
      hint: "leave out --packed",
    });
  }
  prepareChunks(appDir);
  const archive = `${appDir}.tgz`;
  // Without the variable, macOS's tar adds a "._" file for each real one.
  await mustRun(["tar", "-czf", archive, "-C", dirname(appDir), basename(appDir)], {
    env: { COPYFILE_DISABLE: "1" },
  });
  const runtime = Deno.readFileSync(await runtimeArchive(platform));
  const app = Deno.readFileSync(archive);

  const idOf = (bytes: Uint8Array): string => sha256(bytes).slice(0, 16);
  const values: Record<string, string | number> = {
    RUNTIME_ID: idOf(runtime),
    RUNTIME_AT: HEADER_BYTES + 1,
    RUNTIME_SIZE: runtime.length,
    APP_ID: idOf(app),
    APP_AT: HEADER_BYTES + runtime.length + 1,
    APP_SIZE: app.length,
    ABORT_FLAG,
    HEAP_FLAG,
  };
  const header = HEADER.replace(/@([A-Z_]+)@/g, (_, name) => String(values[name]));
  if (header.length > HEADER_BYTES) throw new Error("the packed header has outgrown its room");
  Deno.writeTextFileSync(output, header.padEnd(HEADER_BYTES, "\n"), { mode: 0o755 });
  for (const part of [runtime, app]) Deno.writeFileSync(output, part, { append: true });
}

/** The npm package of this very Deno version, fetched once into Deno's cache folder. */
async function runtimeArchive(platform: string): Promise<string> {
  const { denoDir } = JSON.parse(await mustRun([Deno.execPath(), "info", "--json"]));
  const path = join(denoDir, "tincan-runtimes", `${platform}-${Deno.version.deno}.tgz`);
  if (exists(path)) return path;

  Deno.mkdirSync(dirname(path), { recursive: true });
  const cwd = Deno.makeTempDirSync({ dir: dirname(path) });
  try {
    const spec = `${RUNTIME_PACKAGES[platform]}@${Deno.version.deno}`;
    Deno.renameSync(join(cwd, await mustRun(["npm", "pack", "--silent", spec], { cwd })), path);
  } finally {
    Deno.removeSync(cwd, { recursive: true });
  }
  return path;
}

/**
 * Sends lazy imports through `importChunk`, and writes the spare copy for host/packed_cache.ts.
 * That also keeps `deno run` from reading, at start-up, every chunk that an `import("…")` names.
 */
function prepareChunks(appDir: string): void {
  const spare: Record<string, string> = {};
  for (const name of namesInDir(appDir).filter((name) => name.endsWith(".js")).sort()) {
    const path = join(appDir, name);
    spare[name] = Deno.readTextFileSync(path)
      .replace(/\bimport\(("\.\/[\w-]+\.js")\)/g, "TINCAN_BUILD.importChunk($1)");
    Deno.writeTextFileSync(path, spare[name]);
  }
  Deno.writeTextFileSync(join(appDir, SPARE_CHUNKS), JSON.stringify(spare));
}
