/**
 * `deno task test:real [suite...]`: installs what each suite needs, then runs it in network, mount
 * and pid namespaces of its own, with no route out and an empty environment.
 */
import { dirname } from "node:path";
import { DENO_DIR, ROOT } from "../support/processes.ts";
import { installTool, TOOLS_DIR } from "./support/tools.ts";

const SUITES = {
  browser: ["claude", "codex"],
  clients: ["claude", "codex", "opencode"],
  sessions: ["claude", "codex", "opencode"],
  wakes: ["claude", "codex", "hermes", "openclaw"],
  setup: ["claude", "codex", "opencode", "gemini", "openclaw", "hermes"],
  rooms: ["claude", "codex"],
  ship: ["bundler", "actionlint"],
  tailnet: ["tailscale"],
  first_day: ["tailscale", "bundler", "claude", "codex"],
  dashboard: [],
  faults: [],
  gateway: ["conformance"],
};

const [names, testFlags] = [
  Deno.args.filter((arg) => !arg.startsWith("-")),
  Deno.args.filter((arg) => arg.startsWith("-")),
];
const unknown = names.find((name) => !Object.hasOwn(SUITES, name));
if (unknown || Deno.build.os !== "linux") {
  console.error(`These suites run on Linux, and are: ${Object.keys(SUITES).join(", ")}`);
  Deno.exit(1);
}

function runIsolated(suite) {
  const kept = [ROOT, TOOLS_DIR, DENO_DIR, dirname(Deno.execPath())];
  const asRoot = Deno.uid() === 0 ? [] : ["--user", "--map-root-user"];
  return new Deno.Command("unshare", {
    args: [
      ...[...asRoot, "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"],
      ...["sh", "tests/real/support/isolate.sh", ...kept, "--"],
      ...[Deno.execPath(), "test", "-A", "--no-check", ...testFlags, `tests/real/${suite}_test.ts`],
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
  }).spawn().status;
}

const failed = [];
Deno.mkdirSync(TOOLS_DIR, { recursive: true });
for (const suite of names.length > 0 ? names : Object.keys(SUITES)) {
  for (const tool of SUITES[suite]) await installTool(tool);
  if (!(await runIsolated(suite)).success) failed.push(suite);
}
if (failed.length > 0) console.error(`Failed suites: ${failed.join(", ")}`);
Deno.exit(failed.length > 0 ? 1 : 0);
