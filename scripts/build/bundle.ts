import { join } from "node:path";
import type { BuildStamp } from "../../host/build.ts";
import { extensionModule } from "./extension.ts";
import { mustRun } from "./must_run.ts";

/** Writes the whole app into `dir`, as chunks that load on demand. It starts at start.js. */
export async function bundle(dir: string, stamp: BuildStamp): Promise<void> {
  // No --minify: it inlines a `using` variable that is read once, and so drops its disposal.
  await mustRun([Deno.execPath(), "bundle", "-q", "--code-splitting", "--outdir", dir, "main.ts"]);
  deferRequireShim(dir);
  // The variable is deleted so that the programs which tincan starts do not inherit it.
  const start = `globalThis.TINCAN_BUILD = ${JSON.stringify(stamp)};
TINCAN_BUILD.packedFile = Deno.env.get("TINCAN_PACKED_FILE");
Deno.env.delete("TINCAN_PACKED_FILE");
globalThis.TINCAN_EXTENSION = () => import("./extension.js");
await import("./main.js");
`;
  Deno.writeTextFileSync(join(dir, "extension.js"), await extensionModule());
  Deno.writeTextFileSync(join(dir, "start.js"), start);
  // Or a package.json further up the user's folders could have these read as CommonJS.
  Deno.writeTextFileSync(join(dir, "package.json"), '{"type":"module"}\n');
}

/** The bundler's `require` shim loads node:module for every command, though few ever call it. */
function deferRequireShim(dir: string): void {
  const eager = /import \{ createRequire as (\w+) \} from "node:module";/;
  const lazy =
    'const $1 = (url) => (id) => process.getBuiltinModule("module").createRequire(url)(id);';
  for (const { name } of Deno.readDirSync(dir)) {
    const path = join(dir, name);
    if (name.endsWith(".js")) {
      Deno.writeTextFileSync(path, Deno.readTextFileSync(path).replace(eager, lazy));
    }
  }
}
