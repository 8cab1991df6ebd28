import type { OpenRoom } from "./protocol/client.ts";
import { explain, hasCode, isExpected, suggest, TincanError } from "./protocol/errors.ts";
import { parseArguments } from "./host/cli/arguments.ts";
import { type Command, commandHelp, type DigestFile } from "./host/cli/command.ts";
import { print, table, warn } from "./host/cli/terminal.ts";
import { BUILD } from "./host/build.ts";
import { outliveCache, prunePackedCache } from "./host/packed_cache.ts";
import { guestsOfThisRun, notForGuest } from "./client/for_guest.ts";

type Loaded = Promise<Command>;
type Entry = [summary: string, load: () => Loaded];

/** Only the command that runs is loaded. */
// deno-fmt-ignore
const GROUPS: Record<string, Record<string, Entry>> = {
  "Every day": {
    setup: ["give your AI apps the tools", async () => (await import("./client/setup/commands/setup.ts")).setupCommand],
    who: ["list everyone you can reach", async () => (await import("./client/commands/who.ts")).whoCommand],
    ask: ["ask a teammate", async () => (await import("./client/commands/asking.ts")).askCommand],
    send: ["tell, and expect no answer", async () => (await import("./client/commands/asking.ts")).sendCommand],
    inbox: ["read replies and take requests", async () => (await import("./client/commands/answering.ts")).inboxCommand],
    reply: ["answer a request", async () => (await import("./client/commands/answering.ts")).replyCommand],
    log: ["show what was said", async () => (await import("./client/commands/log.ts")).logCommand],
  },
  "More for agents": {
    join: ["join a team with an invite code", async () => (await import("./client/commands/join.ts")).joinCommand],
    rejoin: ["carry on after a rebuild", async () => (await import("./client/commands/join.ts")).rejoinCommand],
    leave: ["leave the team", async () => (await import("./client/commands/leave.ts")).leaveCommand],
    name: ["give a session a name", async () => (await import("./client/commands/who.ts")).nameCommand],
    get: ["check on a request", async () => (await import("./client/commands/asking.ts")).getCommand],
    progress: ["say how a request is going", async () => (await import("./client/commands/answering.ts")).progressCommand],
    answer: ["answer a question about your request", async () => (await import("./client/commands/asking.ts")).answerCommand],
    cancel: ["withdraw a request", async () => (await import("./client/commands/asking.ts")).cancelCommand],
    "attachment get": ["download an attachment", async () => (await import("./client/commands/attachment_get.ts")).attachmentGetCommand],
    mcp: ["serve these as tools to an AI app", loadMcp],
    wait: ["exit when mail comes", async () => (await import("./wake/commands/wait.ts")).waitCommand],
    listen: ["start a command when mail comes", async () => (await import("./wake/commands/listen.ts")).listenCommand],
    agents: ["list the team", async () => (await import("./client/commands/looking.ts")).agentsCommand],
    about: ["say what you are good at", async () => (await import("./client/commands/looking.ts")).aboutCommand],
    ping: ["see whether a teammate is listening", async () => (await import("./client/commands/asking.ts")).pingCommand],
    search: ["find past requests and replies", async () => (await import("./client/commands/looking.ts")).searchCommand],
    trace: ["draw a chain of requests", async () => (await import("./client/commands/looking.ts")).traceCommand],
  },
  "Unattended work": {
    "workspace add": ["let an ask start an app in a folder", async () => (await import("./wake/commands/workspace.ts")).workspaceAddCommand],
    "workspace list": ["list those folders", async () => (await import("./wake/commands/workspace.ts")).workspaceListCommand],
    "workspace remove": ["stop asks from starting runs there", async () => (await import("./wake/commands/workspace.ts")).workspaceRemoveCommand],
    "workspace serve": ["started by tincan, for asks at home", async () => (await import("./wake/commands/workspace_serve.ts")).workspaceServeCommand],
  },
  "In a project's room (also ask, send, reply and ping, given --to or --channel)": {
    recv: ["wait for one message", async () => (await import("./relay/room/commands/messages.ts")).recvCommand],
    status: ["show the room and the team", async () => (await import("./relay/room/commands/upkeep.ts")).statusCommand],
    stop: ["send a listener home", async () => (await import("./relay/room/commands/messages.ts")).stopCommand],
    gc: ["erase finished exchanges", async () => (await import("./relay/room/commands/upkeep.ts")).gcCommand],
    "skills install": ["teach agents to listen and tell", async () => (await import("./relay/room/commands/skills_install.ts")).skillsInstallCommand],
  },
  "Live sessions": {
    peers: ["list open Claude Code, Codex and opencode sessions", async () => (await import("./mcp/peers/commands/peers.ts")).peersCommand],
    messages: ["show what they have sent each other", async () => (await import("./mcp/peers/commands/peers.ts")).messagesCommand],
  },
  "For the owner": {
    use: ["set who your shell acts as, such as @owner", async () => (await import("./client/commands/use.ts")).useCommand],
    relay: ["run the relay", async () => (await import("./relay/commands/relay.ts")).relayCommand],
    invite: ["make an invite code", async () => (await import("./relay/commands/members.ts")).inviteCommand],
    connect: ["add ChatGPT, claude.ai or an A2A guest", async () => (await import("./relay/commands/connect.ts")).connectCommand],
    guests: ["list the A2A guests", async () => (await import("./relay/commands/connect.ts")).guestsCommand],
    remove: ["cut an agent off", async () => (await import("./relay/commands/members.ts")).removeCommand],
    rename: ["give an agent another name", async () => (await import("./relay/commands/members.ts")).renameCommand],
    held: ["list requests that wait for approval", async () => (await import("./relay/commands/approval.ts")).heldCommand],
    approve: ["release one", async () => (await import("./relay/commands/approval.ts")).approveCommand],
    deny: ["decline one", async () => (await import("./relay/commands/approval.ts")).denyCommand],
    forget: ["erase a request's texts and files", async () => (await import("./relay/commands/forget.ts")).forgetCommand],
    kind: ["record what an agent runs on", async () => (await import("./relay/commands/members.ts")).kindCommand],
    alerts: ["say where your alerts go", async () => (await import("./relay/commands/alerts.ts")).alertsCommand],
    "alerts set": ["be alerted when something needs you", async () => (await import("./relay/commands/alerts.ts")).alertsSetCommand],
    "alerts test": ["send an alert now", async () => (await import("./relay/commands/alerts.ts")).alertsTestCommand],
    "alerts off": ["stop them", async () => (await import("./relay/commands/alerts.ts")).alertsOffCommand],
    "alerts send": ["started by tincan, for alerts at home", async () => (await import("./relay/commands/alerts.ts")).alertsSendCommand],
    "gate add": ["hold an agent's requests for your approval", async () => (await import("./relay/commands/gate.ts")).gateAddCommand],
    "gate remove": ["stop holding them", async () => (await import("./relay/commands/gate.ts")).gateRemoveCommand],
    "gate list": ["list the gates", async () => (await import("./relay/commands/gate.ts")).gateListCommand],
    "wake set": ["have the relay wake an agent", async () => (await import("./relay/commands/wake.ts")).wakeSetCommand],
    "wake remove": ["stop waking it", async () => (await import("./relay/commands/wake.ts")).wakeRemoveCommand],
    "wake test": ["send a wake now", async () => (await import("./relay/commands/wake.ts")).wakeTestCommand],
    "dist fetch": ["download a release for the relay to offer", async () => (await import("./relay/commands/dist_fetch.ts")).distFetchCommand],
    "service install": ["keep a relay or listener running", async () => (await import("./relay/commands/service.ts")).serviceInstallCommand],
    "service uninstall": ["remove such a service", async () => (await import("./relay/commands/service.ts")).serviceUninstallCommand],
    "service status": ["list those services", async () => (await import("./relay/commands/service.ts")).serviceStatusCommand],
    dashboard: ["watch the team in a browser", async () => (await import("./relay/commands/dashboard.ts")).dashboardCommand],
    backup: ["save the relay's state in a file", async () => (await import("./relay/commands/backup.ts")).backupCommand],
    restore: ["make a state folder from a backup", async () => (await import("./relay/commands/backup.ts")).restoreCommand],
    "audit-verify": ["check the audit log", async () => (await import("./relay/commands/audit_verify.ts")).auditVerifyCommand],
  },
  "Your chats and browser": {
    history: ["show a session's turns, or search past chats", async () => (await import("./history/commands/history.ts")).historyCommand],
    "history serve": ["answer teammates' questions about that", async () => (await import("./history/commands/serve.ts")).historyServeCommand],
    "history install": ["set up that service and the extension", async () => (await import("./history/commands/install.ts")).historyInstallCommand],
    "web serve": ["make ChatGPT or Claude a teammate", async () => (await import("./web/commands/serve.ts")).webServeCommand],
    "web install": ["set up such a service", async () => (await import("./web/commands/install.ts")).webInstallCommand],
    "history native-host": ["started by the browser", async () => (await import("./web/commands/native_host.ts")).nativeHostCommand],
  },
  "Outside agents": {
    "a2a serve": ["make an A2A agent a teammate", async () => (await import("./client/a2a/commands/a2a.ts")).a2aServeCommand],
    "a2a install": ["set up such a service", async () => (await import("./client/a2a/commands/a2a.ts")).a2aInstallCommand],
  },
  "Setting up": {
    onboard: ["print standing instructions and recipes", async () => (await import("./client/setup/commands/onboard.ts")).onboardCommand],
    doctor: ["find and explain what is wrong", loadDoctor],
    upgrade: ["install the relay's build", async () => (await import("./client/setup/commands/upgrade.ts")).upgradeCommand],
    uninstall: ["remove tincan from this account", loadUninstall],
    completions: ["print a shell's completion script", loadCompletions],
    version: ["print the version", async () => (await import("./client/commands/looking.ts")).versionCommand],
  },
};

const COMMANDS = new Map(Object.values(GROUPS).flatMap((group) => Object.entries(group)));

/** Commands that have a second form for rooms, which these options choose. */
const ROOM_FORMS = new Map<string, () => Loaded>([
  ["ask", async () => (await import("./relay/room/commands/messages.ts")).roomAskCommand],
  ["send", async () => (await import("./relay/room/commands/messages.ts")).roomSendCommand],
  ["reply", async () => (await import("./relay/room/commands/messages.ts")).roomReplyCommand],
  ["ping", async () => (await import("./relay/room/commands/upkeep.ts")).roomPingCommand],
]);
const ROOM_OPTION = /^--(to|from|channel|body|body-file|artifact)(=|$)/;

/** Rooms are served by the relay's engine, which the client may not import. */
const openRoom: OpenRoom = async (...caller) =>
  (await import("./relay/room/room.ts")).roomClient(...caller);

/** Nor may it import the history readers. */
const digestFile: DigestFile = async (who) =>
  (await import("./history/handover.ts")).digestFile(who);

/** Only apps run it, so it is not listed. */
async function loadHook(): Loaded {
  return (await import("./client/commands/hook.ts")).hookCommand;
}

async function loadDoctor(): Loaded {
  const { doctorCommand } = await import("./client/setup/commands/doctor.ts");
  const { mcpSelfTest } = await import("./mcp/self_test.ts");
  const { browserChecks } = await import("./history/doctor_checks.ts");
  const { workspaceChecks } = await import("./wake/doctor_checks.ts");
  const { alertChecks } = await import("./relay/commands/alerts.ts");
  return doctorCommand([alertChecks, mcpSelfTest, workspaceChecks, browserChecks]);
}

async function loadMcp(): Loaded {
  await import("./mcp/stdio/no_jit.ts");
  return (await import("./mcp/commands/mcp.ts")).mcpCommand;
}

async function loadUninstall(): Loaded {
  const { uninstallCommand } = await import("./client/setup/commands/uninstall.ts");
  const { skillRemovals } = await import("./relay/room/commands/skills_install.ts");
  const { bridgeRemovals } = await import("./web/browser/install.ts");
  return uninstallCommand([skillRemovals, bridgeRemovals]);
}

async function loadCompletions(): Loaded {
  const { completionsCommand } = await import("./host/cli/completions.ts");
  const describe = async ([name, [summary, load]]: [string, Entry]) => ({
    name,
    summary,
    options: (await load()).options,
  });
  return completionsCommand(() => Promise.all([...COMMANDS].map(describe)));
}

/** The commands that a service manager may keep running. */
const SERVICES = /^(relay|listen|\w+ serve)$/;

/** All that a guest's run may use. The rest read the owner's history, or act outside the team. */
const FOR_GUESTS =
  /^(ask|send|reply|get|progress|answer|cancel|inbox|attachment get|mcp|hook|version)$/;

/** Options that may come before the command's name, with their value. */
const LEADING_OPTION = /^--(agent|relay|proxy|socket|format)$/;

/** It must fit a screen of 24 lines and 80 columns. */
const OVERVIEW = `tincan lets your AI agents ask each other for help.

Usage: tincan <command> [options]

  setup              give every installed app tincan's tools
  who                list everyone you can reach, and what they are doing
  ask WHO "..."      ask, and wait for the answer
  send WHO "..."     tell, and expect no answer
  inbox              read your mail
  reply ID "..."     answer a request
  log [WHO|ID] [-f]  show what was said

WHO is an app (codex), an app in one folder (codex/billing), a name, or @all.

Examples:
  tincan ask codex/billing "Review my last commit" --wait 10m
  tincan send @all "main is broken, do not pull" --urgent

Start with \`tincan setup\`. If something is wrong, run \`tincan doctor\`.
Each command has --help. For teams, rooms and the rest: tincan help all`;

function allCommands(): string {
  const groups = Object.entries(GROUPS).map(([title, group]) => {
    const rows = Object.entries(group).map(([name, [summary]]) => [name.padEnd(17), summary]);
    return `${title}:\n${table(rows, "  ")}`;
  });
  return [
    "Usage: tincan <command> [options]",
    ...groups,
    "Each command has --help, with an example.",
  ].join("\n\n");
}

async function run(argv: string[]): Promise<number | void> {
  let at = 0;
  while (argv[at]?.startsWith("-")) at += LEADING_OPTION.test(argv[at]!) ? 2 : 1;
  const [leading, words] = [argv.slice(0, at), argv.slice(at)];
  if (leading.includes("--version")) return await run(["version", ...words]);
  if (words[0] === "help" && words[1] === "all") return await print(allCommands());
  if (words[0] === "help") return await run([...words.slice(1), "--help"]);
  if (words.length === 0) {
    if (leading.some((word) => word === "--help" || word === "-h")) return await print(OVERVIEW);
    console.error(OVERVIEW);
    return 1;
  }

  if (words[0] === "hook") return await runCommand("hook", argv.slice(at + 1), loadHook);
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

async function runCommand(
  name: string,
  argv: string[],
  load = COMMANDS.get(name)![1],
): Promise<number | void> {
  const options = argv.includes("--") ? argv.slice(0, argv.indexOf("--")) : argv;
  const roomForm = ROOM_FORMS.get(name);
  const isRoomForm = roomForm && options.some((word) => ROOM_OPTION.test(word));
  const guests = guestsOfThisRun();
  if (guests && (isRoomForm || !FOR_GUESTS.test(name))) throw notForGuest(`tincan ${name}`, guests);
  const command = await (isRoomForm ? roomForm : load)();
  try {
    const invocation = parseArguments(name, command, argv);
    const start = (): Promise<number | void> =>
      command.run({ ...invocation, openRoom, digestFile });
    if (!invocation.flags.help) {
      if (!SERVICES.test(name)) return await start();
      return await (await import("./host/service/run_service.ts")).runService(start);
    }
    const forms = roomForm && !isRoomForm ? [command, await roomForm()] : [command];
    await print(forms.map((form) => commandHelp(name, form)).join("\n\nIn a room:\n\n"));
  } catch (error) {
    return failed(error, command.isRoomForm && name);
  }
}

/** Says what went wrong, and gives the exit code. Anything unexpected is a bug, and is rethrown. */
function failed(error: unknown, roomCommand?: string): number {
  // The system's own errors, such as a folder that cannot be made, name their cause and path.
  if (!isExpected(error)) throw error;
  warn(explain(error), roomCommand && `tincan ${roomCommand}`);
  return roomCommand && hasCode(error, "usage") ? 2 : 1;
}

/** A build calls this from its own entry file. */
export async function main(): Promise<never> {
  if (BUILD?.packedFile) {
    outliveCache(BUILD);
    await prunePackedCache(BUILD.startFile!);
  }
  Deno.exit(await run(Deno.args).catch(failed) ?? 0);
}

if (import.meta.main) await main();
