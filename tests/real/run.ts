/**
 * `deno task test:real [suite...]`: installs what each suite needs, then runs it in network, mount
 * and pid namespaces of its own, with no route out and an empty environment.
 */
import pLimit from "p-limit";
import { isolatedDeno } from "./support/isolated_deno.ts";
import { installTool, TOOLS_DIR } from "./support/tools.ts";

const SUITES = {
  browser: ["claude", "codex"],
  clients: ["claude", "codex", "opencode"],
  push: ["claude", "codex", "opencode"],
  sessions: ["claude", "codex", "opencode", "tailscale"],
  acp: ["tailscale", "opencode", "gemini", "copilot", "qwen", "hermes"],
  hooks: ["gemini", "copilot"],
  history: ["claude", "codex", "opencode", "gemini"],
  qwen_pi: ["qwen", "pi"],
  wakes: ["claude", "codex", "hermes", "openclaw"],
  setup: ["claude", "codex", "opencode", "gemini", "openclaw", "hermes"],
  rooms: ["claude", "codex"],
  runs: ["tailscale", "claude", "codex", "bwrap", "socat"],
  ship: ["bundler", "actionlint"],
  tailnet: ["tailscale"],
  first_day: ["tailscale", "bundler", "claude", "codex"],
  dashboard: [],
  alerts: ["ntfy"],
  faults: [],
  a2a: ["a2a", "codex"],
  gateway: ["conformance"],
  windows: ["wine", "denoExe", "powershell", "bundler"],
};

/** Each file gets namespaces of its own, since a tailnet lasts as long as they do. */
const MORE_FILES = { sessions: ["sessions_home"] };

const [names, testFlags] = [
  Deno.args.filter((arg) => !arg.startsWith("-")),
  Deno.args.filter((arg) => arg.startsWith("-")),
];
const unknown = names.find((name) => !Object.hasOwn(SUITES, name));
if (unknown || Deno.build.os !== "linux") {
  console.error(`These suites run on Linux, and are: ${Object.keys(SUITES).join(", ")}`);
  Deno.exit(1);
}

const chosen = names.length > 0 ? names : Object.keys(SUITES);
Deno.mkdirSync(TOOLS_DIR, { recursive: true });
// Tailscale takes minutes to build, so it starts now. A failure is thrown at the suite that needs it.
if (chosen.some((suite) => SUITES[suite].includes("tailscale"))) {
  Promise.allSettled([installTool("tailscale")]);
}

// The suites spend much of their time waiting, so two share the machine. Each prints when it ends.
const limit = pLimit(2);
const failed = new Set();
async function runFile(suite, file) {
  for (const tool of SUITES[suite]) await installTool(tool);
  const args = ["test", "-A", "--no-check", ...testFlags, `tests/real/${file}_test.ts`];
  const output = chosen.length > 1 ? "piped" : "inherit";
  const child = isolatedDeno(args, { stdout: output, stderr: output }).spawn();
  const printed = output === "piped" ? [child.stdout.text(), child.stderr.text()] : [];
  console.log((await Promise.all(printed)).join(""));
  if (!(await child.status).success) failed.add(suite);
}
await Promise.all(
  chosen.flatMap((suite) =>
    [suite, ...MORE_FILES[suite] ?? []].map((file) => limit(runFile, suite, file))
  ),
);
if (failed.size > 0) console.error(`Failed suites: ${[...failed].join(", ")}`);
Deno.exit(failed.size > 0 ? 1 : 0);
