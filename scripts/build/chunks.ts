/** Bundles the app so that a command loads few files, and little that it does not use. */
import { basename, join } from "node:path";
import { rolldown } from "rolldown";
import { namesInDir, tempFolder } from "../../host/files.ts";
import { mustRun } from "./executable.ts";

/**
 * Each of these becomes one file: the lazily imported modules of those names, and all that they
 * import and that is not in an earlier one. Deno's bundler would give `send` 80 files to load.
 * A module that does something merely by being loaded does not belong here.
 */
const GROUPS = {
  everyday: ["asking", "answering", "who", "lookup", "packed_cache"],
  // Apart, or `mcp` would load all of the next for them.
  common: ["sha256", "receive_files"],
  room: ["room", "messages"],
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

  const moduleIn = (file: string): string => basename(file).replace(/-\w{8}\.js$/, "");
  const modules = namesInDir(split.path).map(moduleIn);
  const missing = Object.values(GROUPS).flat().find((name) => !modules.includes(name));
  if (missing) throw new Error(`no module called ${missing} is imported lazily; update GROUPS`);

  await using build = await rolldown({
    input: join(split.path, "main.js"),
    cwd: split.path,
    platform: "neutral",
    external: /^node:/,
    plugins: { name: "trim", transform: trim },
  });
  const groups = Object.entries(GROUPS).map(([name, members]) => ({
    name,
    test: (file: string) => members.includes(moduleIn(file)),
  }));
  // ASCII, since one other character makes V8 keep a whole file in two bytes a character.
  await build.write({
    dir,
    codeSplitting: { groups },
    charset: "ascii",
    comments: { jsdoc: false },
  });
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
