/** Bundles the app so that a command loads few files, and little that it does not use. */
import { basename, join } from "node:path";
import { rolldown } from "rolldown";
import { namesInDir, tempFolder } from "../../host/files.ts";
import { mustRun } from "./executable.ts";

/**
 * Each of these becomes one file: those modules, and all that they import and that is not in an
 * earlier one. Deno's bundler would give `send` 80 files to load, each with a cost of its own.
 * A module that does something merely by being loaded does not belong here.
 */
const GROUPS = {
  everyday: ["main.ts", "client/commands/asking.ts", "client/commands/answering.ts"],
  who: ["client/commands/who.ts", "client/operations/views.ts"],
  apps: ["client/apps/lookup.ts"],
  // Apart, or `mcp` would load all of the next for them.
  contents: ["host/sha256.ts", "protocol/media_type.ts", "protocol/log.ts"],
  room: ["relay/room/room.ts", "relay/room/commands/messages.ts"],
  // What `mcp` shares with commands that do not need its SDK.
  tools: [
    "client/long_running.ts",
    "client/operations/read_log.ts",
    "client/operations/receive_files.ts",
    "client/setup/launch_records.ts",
    "client/setup/mcp_entry.ts",
    "client/setup/onboarding/kit.ts",
    "host/signals.ts",
    "mcp/stdio/frame_decoder.ts",
  ],
};

/**
 * What the MCP SDK imports for features that we leave off: Ajv for forms, node:process for its own
 * transport, and tracing. Loading them would make every session's server start a third slower.
 */
const UNUSED = ["@modelcontextprotocol/server/_shims", "@opentelemetry/api"];

/** Writes main.js and its chunks. Deno's bundler resolves the packages, and Rolldown regroups its output. */
export async function writeChunks(dir: string): Promise<void> {
  using split = tempFolder({ prefix: "tincan-split-" });
  // No --minify: it inlines a `using` variable that is read once, and so drops its disposal.
  const options = ["--code-splitting", ...UNUSED.map((id) => `--external=${id}`)];
  await mustRun([Deno.execPath(), "bundle", "-q", ...options, "--outdir", split.path, "main.ts"]);

  const chunks = namesInDir(split.path)
    .map((name) => ({ name, code: Deno.readTextFileSync(join(split.path, name)) }));
  const groups = Object.entries(GROUPS).map(([name, modules]) => {
    const members = modules.flatMap((module) => chunksOf(module, chunks));
    return { name, test: (file: string) => members.includes(basename(file)) };
  });

  await using build = await rolldown({
    input: join(split.path, "main.js"),
    cwd: split.path,
    platform: "neutral",
    external: /^node:/,
    // That drops main.ts's top-level await. With one, Rolldown keeps a stub for each lazy import.
    transform: { define: { "import.meta.main": "false" } },
    preserveEntrySignatures: "allow-extension",
    plugins: { name: "trim", transform: trim },
  });
  // ASCII, since one other character makes V8 keep a whole file in two bytes a character.
  await build.write({
    dir,
    codeSplitting: { groups },
    charset: "ascii",
    comments: { jsdoc: false },
  });
}

/** The chunk with a module's code, which follows a comment with its path, and any that only re-export it. */
function chunksOf(module: string, chunks: { name: string; code: string }[]): string[] {
  const own = chunks.find(({ code }) => code.includes(`// ${module}\n`))?.name;
  if (!own) throw new Error(`${module} is not in the bundle; update GROUPS`);
  const stubs = chunks.filter(({ code }) =>
    !code.includes("//") && code.includes(`from "./${own}"`)
  );
  return [own, ...stubs.map(({ name }) => name)];
}

const trim = (code: string): string => markSchemasPure(dropUnused(deferRequireShim(code)));

/** The bundler's `require` shim loads node:module for every command, though few ever call it. */
function deferRequireShim(code: string): string {
  const eager = /import \{ createRequire as (\w+) \} from "node:module";/;
  const lazy =
    'const $1 = (url) => (id) => process.getBuiltinModule("module").createRequire(url)(id);';
  return code.replace(eager, lazy);
}

/** Each name becomes an empty class, since the SDK constructs its validator even with no form. */
function dropUnused(code: string): string {
  const imports = new RegExp(`import \\{([^}]*)\\} from "(?:${UNUSED.join("|")})";`, "g");
  const declare = (name: string): string => `class ${name.trim().split(" ").at(-1)} {}`;
  return code.replace(imports, (_, names: string) => names.split(",").map(declare).join(" "));
}

/** The SDK builds a schema for every message of the protocol as it loads. So marked, the unused ones go. */
function markSchemasPure(code: string): string {
  const declaration = /^var (\w+Schema\d*) = (.*(?:\n[ })\]].*)*);$/gm;
  return code.replace(declaration, "var $1 = /* @__PURE__ */ (() => $2)();");
}
