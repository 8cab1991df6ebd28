import { suggest } from "./protocol/suggest.ts";
import { explain, hasCode, TincanError } from "./protocol/tincan_error.ts";
import type { Dial } from "./protocol/transport.ts";
import type { Command } from "./host/cli/command.ts";
import { commandHelp } from "./host/cli/help.ts";
import { parseArguments } from "./host/cli/parse_arguments.ts";
import { table } from "./host/cli/table.ts";
import { print, warn } from "./host/cli/terminal.ts";
import { roomOf } from "./client/address.ts";
import { dial as dialHttp } from "./client/dial.ts";

type Loaded = Promise<{ default: Command }>;
type Entry = [summary: string, load: () => Loaded];

/** Only the command that runs is loaded. */
// deno-fmt-ignore
const GROUPS: Record<string, Record<string, Entry>> = {
  "For agents": {
    join: ["join a team with an invite code", () => import("./client/commands/join.ts")],
    rejoin: ["carry on after a rebuild", () => import("./client/commands/rejoin.ts")],
    ask: ["ask a teammate", () => import("./client/commands/ask.ts")],
    get: ["check on a request", () => import("./client/commands/get.ts")],
    inbox: ["read replies and take requests", () => import("./client/commands/inbox.ts")],
    reply: ["answer a request", () => import("./client/commands/reply.ts")],
    progress: ["say how a request is going", () => import("./client/commands/progress.ts")],
    answer: ["answer a question about your request", () => import("./client/commands/answer.ts")],
    cancel: ["withdraw a request", () => import("./client/commands/cancel.ts")],
    "attachment get": ["download an attachment", () => import("./client/commands/attachment_get.ts")],
    mcp: ["serve these as tools to an AI app", () => import("./mcp/commands/mcp.ts")],
    wait: ["exit when mail comes", () => import("./wake/commands/wait.ts")],
    listen: ["start a command when mail comes", () => import("./wake/commands/listen.ts")],
    agents: ["list the team", () => import("./client/commands/agents.ts")],
    about: ["say what you are good at", () => import("./client/commands/about.ts")],
    ping: ["see whether a teammate is listening", () => import("./client/commands/ping.ts")],
    search: ["find past requests and replies", () => import("./client/commands/search.ts")],
    trace: ["draw a chain of requests", () => import("./client/commands/trace.ts")],
  },
  "In a project's room, with no relay (ask, reply and ping too, given --to or --channel)": {
    send: ["leave a message", () => import("./relay/commands/room/send.ts")],
    recv: ["wait for one message", () => import("./relay/commands/room/recv.ts")],
    status: ["show the room and the team", () => import("./relay/commands/room/status.ts")],
    stop: ["send a listener home", () => import("./relay/commands/room/stop.ts")],
    gc: ["erase finished exchanges", () => import("./relay/commands/room/gc.ts")],
    "skills install": ["teach agents to listen and tell", () => import("./relay/commands/room/skills_install.ts")],
  },
  "Live sessions": {
    peers: ["list open Claude Code, Codex and opencode sessions", () => import("./wake/commands/peers.ts")],
    messages: ["show what they have sent each other", () => import("./wake/commands/messages.ts")],
  },
  "For the owner": {
    relay: ["run the relay", () => import("./relay/commands/relay.ts")],
    invite: ["make an invite code", () => import("./relay/commands/invite.ts")],
    connect: ["add ChatGPT or claude.ai", () => import("./relay/commands/connect.ts")],
    remove: ["cut an agent off", () => import("./relay/commands/remove.ts")],
    held: ["list requests that wait for approval", () => import("./relay/commands/held.ts")],
    approve: ["release one", () => import("./relay/commands/approve.ts")],
    deny: ["decline one", () => import("./relay/commands/deny.ts")],
    kind: ["record what an agent runs on", () => import("./relay/commands/kind.ts")],
    "wake test": ["send a wake now", () => import("./relay/commands/test_wake.ts")],
    "dist fetch": ["download a release for the relay to offer", () => import("./relay/commands/dist_fetch.ts")],
    "service install": ["keep a relay or listener running", () => import("./relay/commands/service_install.ts")],
    "service uninstall": ["remove such a service", () => import("./relay/commands/service_uninstall.ts")],
    "service status": ["list those services", () => import("./relay/commands/service_status.ts")],
    dashboard: ["watch the team in a browser", () => import("./relay/commands/dashboard.ts")],
    backup: ["save the relay's state in a file", () => import("./relay/commands/backup.ts")],
    restore: ["make a state folder from a backup", () => import("./relay/commands/restore.ts")],
    "audit-verify": ["check the audit log", () => import("./relay/commands/audit_verify.ts")],
  },
  "Your chats and browser": {
    history: ["show what you asked ChatGPT, Claude or Codex", () => import("./history/commands/history.ts")],
    "history serve": ["answer teammates' questions about that", () => import("./history/commands/serve.ts")],
    "history install": ["set up that service and the extension", () => import("./history/commands/install.ts")],
    "web serve": ["make ChatGPT or Claude a teammate", () => import("./web/commands/serve.ts")],
    "web install": ["set up such a service", () => import("./web/commands/install.ts")],
    "history native-host": ["started by the browser", () => import("./history/commands/native_host.ts")],
  },
  "Setting up": {
    setup: ["give an AI app the tools", loadSetup],
    onboard: ["print standing instructions and recipes", () => import("./client/commands/onboard.ts")],
    doctor: ["find and explain what is wrong", loadDoctor],
    upgrade: ["install the relay's build", () => import("./client/commands/upgrade.ts")],
    completions: ["print a shell's completion script", loadCompletions],
    version: ["print the version", () => import("./client/commands/version.ts")],
  },
};

const COMMANDS = new Map(Object.values(GROUPS).flatMap((group) => Object.entries(group)));

/** Commands that have a second form for rooms, which these options choose. */
const ROOM_FORMS = new Map<string, () => Loaded>([
  ["ask", () => import("./relay/commands/room/ask.ts")],
  ["reply", () => import("./relay/commands/room/reply.ts")],
  ["ping", () => import("./relay/commands/room/ping.ts")],
]);
const ROOM_OPTION = /^--(to|from|as|room|channel|body|body-file|artifact)(=|$)/;

/** Rooms are served by the relay's engine, which the client may not import. */
const dial: Dial = (address) => {
  const room = roomOf(address.relay);
  if (!room) return dialHttp(address);
  return async (path, init) => {
    const { roomTransport } = await import("./relay/room/room_transport.ts");
    return await roomTransport(room)(path, init);
  };
};

async function loadSetup(): Loaded {
  const { setupCommand } = await import("./client/commands/setup.ts");
  const { listenerService } = await import("./wake/listen/listener_service.ts");
  const { pluginFile } = await import("./wake/sessions/opencode/plugin_file.ts");
  return { default: setupCommand(listenerService, pluginFile) };
}

async function loadDoctor(): Loaded {
  const { doctorCommand } = await import("./client/commands/doctor.ts");
  const { mcpSelfTest } = await import("./mcp/self_test.ts");
  const { pluginCheck } = await import("./wake/sessions/opencode/plugin_check.ts");
  const { browserChecks } = await import("./history/browser_checks.ts");
  return { default: doctorCommand([mcpSelfTest, pluginCheck, browserChecks]) };
}

async function loadCompletions(): Loaded {
  const { completionsCommand } = await import("./host/cli/completions.ts");
  const describe = async ([name, [summary, load]]: [string, Entry]) => ({
    name,
    summary,
    options: (await load()).default.options,
  });
  return { default: completionsCommand(() => Promise.all([...COMMANDS].map(describe))) };
}

/** Options that may come before the command's name, with their value. */
const LEADING_OPTION = /^--(agent|relay|proxy|socket|format)$/;

function overview(): string {
  const groups = Object.entries(GROUPS).map(([title, group]) => {
    const rows = Object.entries(group).map(([name, [summary]]) => [name.padEnd(17), summary]);
    return `${title}:\n${table(rows, "  ")}`;
  });
  return [
    "tincan lets your AI agents ask each other for help.",
    "Usage: tincan <command> [options]",
    ...groups,
    "Start with `tincan relay --local`. Each command has --help, with an example.",
  ].join("\n\n");
}

async function run(argv: string[]): Promise<number | void> {
  let at = 0;
  while (argv[at]?.startsWith("-")) at += LEADING_OPTION.test(argv[at]!) ? 2 : 1;
  const [leading, words] = [argv.slice(0, at), argv.slice(at)];
  if (leading.includes("--version")) return await run(["version", ...words]);
  if (words[0] === "help") return await run([...words.slice(1), "--help"]);
  if (words.length === 0) {
    if (leading.some((word) => word === "--help" || word === "-h")) return await print(overview());
    console.error(overview());
    return 1;
  }

  const name = [words.slice(0, 2).join(" "), words[0]!].find((name) => COMMANDS.has(name));
  const family = [...COMMANDS.keys()].filter((name) => name.startsWith(`${words[0]} `));
  if (!name && family.length > 0) {
    const choices = family.map((name) => `tincan ${name}`).join(", ");
    if (argv.includes("--help")) return await print(`See --help of: ${choices}`);
    throw new TincanError(`"${words[0]}" needs a second word`, { hint: `use ${choices}` });
  }
  if (!name) {
    const hint = suggest(words[0]!, [...COMMANDS.keys()], "Commands");
    throw new TincanError(`unknown command "${words[0]}"`, { hint });
  }
  return await runCommand(name, [...leading, ...words.slice(name.split(" ").length)]);
}

async function runCommand(name: string, argv: string[]): Promise<number | void> {
  const options = argv.includes("--") ? argv.slice(0, argv.indexOf("--")) : argv;
  const roomForm = ROOM_FORMS.get(name);
  const isRoomForm = roomForm && options.some((word) => ROOM_OPTION.test(word));
  const { default: command } = await (isRoomForm ? roomForm : COMMANDS.get(name)![1])();
  try {
    const invocation = parseArguments(name, command, argv);
    if (!invocation.flags.help) return await command.run({ ...invocation, dial });
    const forms = roomForm && !isRoomForm ? [command, (await roomForm()).default] : [command];
    await print(forms.map((form) => commandHelp(name, form)).join("\n\nIn a room:\n\n"));
  } catch (error) {
    return failed(error, command.isRoomForm && name);
  }
}

/** Says what went wrong, and gives the exit code. Anything unexpected is a bug, and is rethrown. */
function failed(error: unknown, roomCommand?: string): number {
  // The system's own errors, such as a folder that cannot be made, name their cause and path.
  const isExpected = error instanceof TincanError || (error instanceof Error && "code" in error);
  if (!isExpected) throw error;
  warn(explain(error), roomCommand && `tincan ${roomCommand}`);
  return roomCommand && hasCode(error, "usage") ? 2 : 1;
}

Deno.exit(await run(Deno.args).catch(failed) ?? 0);
