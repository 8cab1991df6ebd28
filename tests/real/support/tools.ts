/** The real third-party programs that the suites drive: pinned, installed once, and cached. */
import { PLATFORM } from "../../../host/build.ts";
import { exists } from "../../../host/files.ts";
import { sha256OfFile } from "../../../host/sha256.ts";
import { DENO_DIR, ROOT } from "../../support/processes.ts";

export const TOOLS_DIR = Deno.env.get("TINCAN_REAL_TOOLS") ??
  `${Deno.env.get("HOME")}/.cache/tincan-real-tools`;

const ARCH = Deno.build.arch === "x86_64" ? "x64" : "arm64";
const npm = (name, ...flags) => ["npm", "install", "--prefix", ".", "--no-save", ...flags, name];
const conda = (name) => ["micromamba", "create", "-qy", "-p", "./env", "-c", "conda-forge", name];

/** Each tool is installed by its `steps` in a folder named for its version; `bin` is in there. */
const TOOLS = {
  node: { version: "24.16.0", steps: (v) => [conda(`nodejs=${v}`)], bin: "env/bin/node" },
  actionlint: {
    version: "1.7",
    steps: (v) => [conda(`actionlint=${v}`)],
    bin: "env/bin/actionlint",
  },
  // One build fills Deno's cache with the bundler and the runtime, for builds that have no network.
  bundler: {
    version: `${Deno.version.deno}-${encodeURIComponent(DENO_DIR)}`,
    steps: () => [[
      Deno.execPath(),
      "run",
      "-A",
      `${ROOT}scripts/dist.ts`,
      "--packed",
      "--target",
      PLATFORM,
    ]],
  },
  tailscale: {
    version: `1.102.5-${await sha256OfFile(`${ROOT}tests/real/tailnet/control.go`)}`.slice(0, 16),
    // Go picks the versions of Tailscale's dependencies from Tailscale's own go.mod.
    steps: () => [
      ["cp", `${ROOT}tests/real/tailnet/control.go`, `${ROOT}tests/real/tailnet/go.mod`, "."],
      ["CGO_ENABLED=0", "go", "build", "-mod=mod", "-o", "bin/", ".", "tool"],
    ],
    bin: "bin",
  },
  nats: {
    version: "2.15.3",
    steps: (v) => [
      ["go", "mod", "init", "peer"],
      ["go", "get", "-tool", `github.com/nats-io/nats-server/v2@v${v}`],
      ["CGO_ENABLED=0", "go", "build", "-o", "bin/", "tool"],
    ],
    bin: "bin/nats-server",
  },
  conformance: {
    version: "0.1.16",
    steps: (v) => [npm(`@modelcontextprotocol/conformance@${v}`, "--ignore-scripts")],
    bin: "node_modules/.bin/conformance",
  },
  claude: {
    version: "2.1.358",
    steps: (v) => [npm(`@anthropic-ai/claude-code@${v}`, "--ignore-scripts")],
    bin: `node_modules/@anthropic-ai/claude-code-linux-${ARCH}/claude`,
  },
  // Claude Code's sandbox needs these two on Linux.
  bwrap: { version: "0.11.1", steps: (v) => [conda(`bubblewrap=${v}`)], bin: "env/bin/bwrap" },
  socat: { version: "1.8.1.3", steps: (v) => [conda(`socat=${v}`)], bin: "env/bin/socat" },
  ntfy: { version: "2.21.0", steps: (v) => [conda(`ntfy=${v}`)], bin: "env/bin/ntfy" },
  codex: {
    version: "0.177.4",
    steps: (v) => [npm(`@openai/codex@${v}`, "--ignore-scripts")],
    bin: "node_modules/.bin/codex",
  },
  opencode: {
    version: "1.19.5",
    steps: (v) => [npm(`opencode-ai@${v}`, "--ignore-scripts")],
    bin: `node_modules/opencode-linux-${ARCH}/bin/opencode`,
  },
  gemini: {
    version: "0.72.0",
    steps: (v) => [npm(`@google/gemini-cli@${v}`, "--ignore-scripts")],
    bin: "node_modules/.bin/gemini",
  },
  qwen: {
    version: "0.24.4",
    steps: (v) => [npm(`@qwen-code/qwen-code@${v}`, "--ignore-scripts")],
    bin: "node_modules/.bin/qwen",
  },
  pi: {
    version: "1.11.0",
    steps: (v) => [npm(`@earendil-works/pi-coding-agent@${v}`, "--ignore-scripts")],
    bin: "node_modules/.bin/pi",
  },
  copilot: {
    version: "1.0.102",
    steps: (v) => [npm(`@github/copilot@${v}`, "--ignore-scripts")],
    bin: `node_modules/@github/copilot-linux-${ARCH}/copilot`,
  },
  openclaw: {
    version: "2026.9.6",
    steps: (v) => [npm(`openclaw@${v}`)],
    bin: "node_modules/.bin/openclaw",
  },
  wine: {
    version: "10.0",
    steps: () => [["sh", `${ROOT}tests/real/support/unpack_wine.sh`]],
    bin: "root/usr",
  },
  powershell: { version: "7.6.6", steps: (v) => [conda(`powershell=${v}`)], bin: "env/bin/pwsh" },
  denoExe: {
    version: Deno.version.deno,
    steps: (v) => [npm(`@deno/win32-x64@${v}`, "--force", "--ignore-scripts")],
    bin: "node_modules/@deno/win32-x64/deno.exe",
  },
  // Only the benchmark uses it. Its wheel holds a native program, which needs no Python to run.
  hcom: {
    version: "0.7.31",
    steps: (v) => [["python3", "-m", "pip", "install", "-q", "--target", ".", `hcom==${v}`]],
    bin: "bin/hcom",
  },
  a2a: {
    version: "1.3.0",
    steps: (v) => [
      conda("python=3.12"),
      ["env/bin/python", "-m", "pip", "install", "-q", `a2a-sdk[http-server]==${v}`, "uvicorn"],
    ],
    bin: "env/bin/python",
  },
  hermes: {
    version: "0.19.0",
    steps: (v) => [
      conda("python=3.12"),
      [
        "env/bin/python",
        "-m",
        "pip",
        "install",
        "-q",
        `hermes-agent[acp,mcp]==${v}`,
        "aiohttp==3.14.1",
      ],
    ],
    bin: "env/bin/hermes",
  },
};

const dirOf = (name) => `${TOOLS_DIR}/${name}-${TOOLS[name].version}`;

export const toolPath = (name) => `${dirOf(name)}/${TOOLS[name].bin}`;

const installs = {};

/** Callers that want one tool at the same time share its install, and its failure. */
export const installTool = (name) => installs[name] ??= install(name);

async function install(name) {
  const cwd = dirOf(name);
  if (exists(`${cwd}/.installed`)) return;
  if (name !== "node") await installTool("node");
  console.error(`Installing ${name} ${TOOLS[name].version} in ${cwd}`);
  if (exists(cwd)) Deno.removeSync(cwd, { recursive: true });
  Deno.mkdirSync(cwd, { recursive: true });
  const env = { PATH: `${dirOf("node")}/env/bin:${Deno.env.get("PATH")}` };
  for (const step of TOOLS[name].steps(TOOLS[name].version)) {
    // A suite may be running meanwhile, and comes first.
    const args = ["-n", "19", "env", ...step];
    const { success } = await new Deno.Command("nice", { args, cwd, env }).spawn().status;
    if (!success) throw new Error(`could not install ${name}: ${step.join(" ")} failed`);
  }
  Deno.writeTextFileSync(`${cwd}/.installed`, "");
}
