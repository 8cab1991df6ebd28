/** A workspace's run of Codex, with `codex exec`. That can neither be steered nor ask permission. */
import { toBytes } from "../../../protocol/bytes.ts";
import { tempFolder } from "../../../host/files.ts";
import { isObject } from "../../../host/json_file.ts";
import { join } from "../../../host/pathname.ts";
import { readSetting } from "../../setup/config_file.ts";
import { MCP_SERVER_NAME } from "../../setup/mcp_entry.ts";
import type { Fields } from "../app.ts";
import { gitLines, lockedGitPaths } from "../git.ts";
import { eventsOf, problemIn } from "../headless.ts";
import { commandStep, fileStep } from "../run_steps.ts";
import type { RunSupport, Turn, TurnEnd } from "../run_support.ts";
import { configOptions, KNOWN_ERRORS, serverOptions, serverSettings } from "./options.ts";
import { codexHome } from "./paths.ts";
import { followRefusals } from "./refusals.ts";

interface Event {
  type?: string;
  thread_id?: string;
  message?: string;
  error?: { message?: string };
  item?: Item;
}

interface Item {
  id?: string;
  type?: string;
  text?: string;
  command?: string;
  changes?: { path: string }[];
  server?: string;
  tool?: string;
}

const ALLOWS = {
  read: "Codex can read your files and run commands, in a sandbox with no writing and no network.",
  edit: "Codex can read your files, and change those in this folder and run commands there, " +
    "in a sandbox with no network; it cannot commit or push.",
  commit: "Codex can read your files, and change those in this folder, run commands, commit, " +
    "fetch and push, in a sandbox that has the network; it cannot change git's hooks or settings.",
};

const ACCESS_OPTION = /^(-s|--sandbox|--yolo|--full-auto|--approve-for-me|--dangerously-bypass-a)/;

export const runSupport: RunSupport = {
  program: () => "codex",
  allows: (access) => ALLOWS[access],
  problems: ({ args }) =>
    args.filter((arg) => ACCESS_OPTION.test(arg))
      .map((arg) => `${arg} would replace the workspace's access. Leave it out, and use --access`),
  sessionVariables: /^CODEX_(THREAD_ID|SESSION_ID|SANDBOX|CI$)/,
  resumeCommand: (conversation) => ["codex", "resume", conversation],
  async turn(turn) {
    // The shared /tmp may hold other repositories, so commands get a folder of their own.
    using temp = tempFolder({ prefix: "tincan-run-" });
    const { dir, conversation } = turn;
    // deno-fmt-ignore
    const command = [
      "codex", "exec",
      ...await sandboxOptions(turn, temp.path),
      ...await toolOptions(turn),
      ...turn.args,
      "--json", "--skip-git-repo-check", "--cd", dir,
      ...conversation ? ["resume", conversation] : [],
      "-",
    ];
    return await follow(turn, command, { TMPDIR: temp.path });
  },
};

async function sandboxOptions(turn: Turn, temp: string): Promise<string[]> {
  // A command that the user's rules allow would run outside the sandbox.
  const always = ["--ignore-rules", "-c", "approval_policy=never"];
  if (turn.access === "read") return ["--sandbox", "read-only", ...always];
  if (turn.access === "edit") {
    // This sandbox keeps .git read-only.
    const sandbox_workspace_write = {
      writable_roots: [],
      network_access: false,
      exclude_slash_tmp: true,
      exclude_tmpdir_env_var: false,
    };
    const options = configOptions({ sandbox_workspace_write });
    return ["--sandbox", "workspace-write", ...always, ...options];
  }
  // Only a permission profile can open .git and keep parts of it closed.
  const filesystem = Object.fromEntries([
    [":root", "read"],
    ...[turn.dir, temp, ...turn.gitDirs].map((path) => [path, "write"]),
    ...(await lockedGitPaths(turn)).map((path) => [path, "read"]),
  ]);
  return [
    ...always,
    ...configOptions({
      // In versions that let this setting win over a profile, it must not be the user's.
      sandbox_mode: "workspace-write",
      default_permissions: "tincan-commit",
      "permissions.tincan-commit": { filesystem, network: { enabled: true } },
    }),
  ];
}

/** Other servers, apps and plugins work outside the sandbox, so they are off unless `args` has them. */
async function toolOptions({ dir, server, args, env }: Turn): Promise<string[]> {
  const [top = dir] = await gitLines(dir, "rev-parse", "--show-toplevel");
  const entries = [codexHome(env.CODEX_HOME), join(top, ".codex"), join(dir, ".codex")]
    .map((folder) => readSetting({ file: join(folder, "config.toml"), keyPath: ["mcp_servers"] }))
    .flatMap((servers) => Object.entries(isObject(servers) ? servers : {}) as [string, Fields][]);

  // Codex merges entries of one name, so ours takes another if it cannot cover the user's.
  const ours = serverSettings(server);
  const isCovered = ([key, value]: [string, unknown]): boolean =>
    key === "env" ? Object.keys(value ?? {}).every((name) => `env.${name}` in ours) : key in ours;
  const isTaken = entries.some(([name, fields]) =>
    name === MCP_SERVER_NAME && !Object.entries(fields).every(isCovered)
  );
  const ourName = isTaken ? `run-${MCP_SERVER_NAME}` : MCP_SERVER_NAME;

  const others = entries.filter(([name]) =>
    name !== ourName && !args.some((arg) => arg.includes(`mcp_servers.${name}.`))
  );
  // Codex skips an untrusted project's file, and then wants a whole entry here.
  const disabled = others.map(([name, { url }]) => [
    name,
    { enabled: false, ...url ? { url: "http://localhost" } : { command: "false" } },
  ]);
  return [
    ...configOptions({ "features.apps": false, "features.plugins": false }),
    ...others.length > 0 ? configOptions({ mcp_servers: Object.fromEntries(disabled) }) : [],
    ...serverOptions(server, ourName),
  ];
}

async function follow(
  turn: Turn,
  command: string[],
  env: Record<string, string>,
): Promise<TurnEnd> {
  const app = turn.spawn(command, env);
  // It may exit without reading this; its exit code then says how it went.
  ReadableStream.from([toBytes(turn.prompt)]).pipeTo(app.stdin).catch(() => {});

  let [lastText, lastError, printed] = ["", "", ""];
  let reportRefusals: (() => void) | undefined;
  const reported = new Set<string | undefined>();
  for await (const event of eventsOf<Event>(app)) {
    if (typeof event === "string") {
      printed = event;
      continue;
    }
    const { type, item } = event;
    reportRefusals?.();
    if (type === "thread.started" && event.thread_id) {
      reportRefusals = followRefusals(event.thread_id, turn);
      turn.onConversation(event.thread_id);
    } else if (type === "turn.completed") lastError = "";
    else if (type === "error" || type === "turn.failed") {
      lastError = event.error?.message ?? event.message ?? "";
    } else if (item?.type === "agent_message") lastText = item.text ?? "";
    else if (item) {
      const step = stepOf(item, turn.dir);
      if (step && !(item.id && reported.has(item.id))) turn.onStep(step);
      reported.add(item.id);
    }
  }

  const exitCode = await app.exitCode;
  reportRefusals?.();
  const error = lastError || (exitCode === 0 ? "" : fatalError(app.lastErrors()) || printed);
  const isForgotten = !reportRefusals && turn.conversation !== undefined &&
    /no rollout found|thread\/resume|not found|active writer/i.test(error);
  const problem = problemIn(error, KNOWN_ERRORS);
  const lastWords = [lastText, error].filter(Boolean).join("\n") || printed;
  return { exitCode, lastWords, problem, ...isForgotten && !problem && { cannotResume: true } };
}

/** From Codex's `Error:` on, which follows its warnings and its log. */
const fatalError = (stderr: string): string =>
  stderr.match(/^error\b[^]*/im)?.[0].trim() ?? stderr.trim().split("\n").at(-1)!;

function stepOf({ type, command = "", changes = [], server, tool }: Item, dir: string): string {
  if (type === "command_execution") return commandStep(command, dir);
  if (type === "file_change") return fileStep("Editing", changes.map(({ path }) => path), dir);
  if (type === "web_search") return "Searching the web";
  return type === "mcp_tool_call" && !server?.endsWith(MCP_SERVER_NAME) ? `Using ${tool}` : "";
}
