import { dirname } from "node:path";
import { DENO_DIR, ROOT } from "../../support/processes.ts";
import { TOOLS_DIR } from "./tools.ts";

/** Deno with these arguments, in namespaces of its own, with no route out and an empty environment. */
export function isolatedDeno(args, options = {}) {
  const kept = [ROOT, TOOLS_DIR, DENO_DIR, dirname(Deno.execPath())];
  const asRoot = Deno.uid() === 0 ? [] : ["--user", "--map-root-user"];
  return new Deno.Command("unshare", {
    args: [
      ...[...asRoot, "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"],
      ...["sh", "tests/real/support/isolate.sh", ...kept, "--"],
      ...[Deno.execPath(), ...args],
    ],
    cwd: ROOT,
    clearEnv: true,
    env: {
      HOME: Deno.env.get("HOME"),
      PATH: "/usr/sbin:/usr/bin:/sbin:/bin",
      DENO_DIR,
      DENO_NO_UPDATE_CHECK: "1",
      NO_COLOR: "1",
      TINCAN_REAL_TOOLS: TOOLS_DIR,
    },
    ...options,
  });
}
