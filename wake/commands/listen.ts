import { TincanError } from "../../protocol/errors.ts";
import { normalizeName, OWNER_NAME } from "../../protocol/names.ts";
import { INBOX_RUN_SESSION } from "../../protocol/runs.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { stderrLog } from "../../host/log.ts";
import { dirname, join } from "../../host/pathname.ts";
import { env } from "../../host/paths.ts";
import { processInfo } from "../../host/processes.ts";
import { checkInstalled, inShell } from "../../host/programs.ts";
import { stopSignal } from "../../host/signals.ts";
import type { Preset } from "../../client/apps/app.ts";
import { loadPreset, PRESET_NAMES, runSupportOf } from "../../client/apps/lookup.ts";
import { workDir } from "../../client/apps/preset.ts";
import { chosenAgent } from "../../client/config.ts";
import type { AgentContext } from "../../client/context.ts";
import { workspaces, workspacesOf } from "../../client/home/workspaces.ts";
import { openLongRunning } from "../../client/long_running.ts";
import { openInOnePlace, type ProfileContext } from "../../client/open_agent.ts";
import {
  type ConnectFlags,
  isInRoom,
  loadProfile,
  namedRelay,
  PLACE_OPTIONS,
} from "../../client/profile.ts";
import { type McpEntry, mcpEntry } from "../../client/setup/mcp_entry.ts";
import { appStart, commandStart, type InboxProgram, listenForInbox } from "../listen/inbox_run.ts";
import { WorkspaceListener } from "../listen/serve_workspaces.ts";
import { settleOrphans } from "../runs/owned_run.ts";
import { checkSettings } from "../runs/runnable.ts";
import { runEnvironment } from "../runs/turn.ts";

export const listenCommand = defineCommand({
  usage: "[app-arguments...]",
  description: "Starts a run for each ask to this agent's workspaces, until it is stopped.\n" +
    "For its other mail it starts a command, one run at a time, which reads the inbox as this\n" +
    "agent, with the count in TINCAN_WAITING. What that leaves unanswered is queued again.",
  options: {
    exec: { value: "COMMAND", help: "a shell command that reads the inbox" },
    run: {
      value: "APP",
      help: `instead, a built-in way to start one of: ${PRESET_NAMES.join(", ")}`,
    },
    session: { value: "PEER", help: "instead, tell this open session (see `tincan peers`)" },
    once: { help: "exit after the first run, with its exit code" },
    ...PLACE_OPTIONS,
  },
  examples: [
    "tincan listen --run codex",
    "tincan listen --run acp -- goose acp",
    "tincan listen --session billing-api",
    "tincan listen --exec 'my-agent \"Check your tincan inbox\"'",
  ],
  async run(invocation) {
    const { args, flags } = invocation;
    if (flags.here) {
      throw new TincanError("home needs no listener", {
        hint: "its sessions are given their mail, and its workspaces their runs, by themselves",
      });
    }
    // Its runs could answer their own requests for permission.
    if (chosenAgent(flags) === OWNER_NAME) {
      throw new TincanError(
        `a listener is for an agent, and ${OWNER_NAME} is not on a team as one`,
        {
          hint: "to hear of your mail, see `tincan alerts set --help`",
        },
      );
    }
    const log = stderrLog(flags);
    // Listening for it would undo `nohup`.
    const minds = Deno.build.os === "linux" && !processInfo(Deno.pid)?.ignoresHangup;
    const signal = stopSignal(minds ? ["SIGHUP"] : []);
    const open = (sessionId?: string): ReturnType<typeof openInOnePlace> =>
      openLongRunning(() => openInOnePlace({ ...invocation, sessionId }), {
        until: Infinity,
        signal,
      });
    if (flags.session !== undefined && flags.exec === undefined && flags.run === undefined) {
      const { listenForSession, peerNamed } = await import("../listen/listen_for_session.ts");
      const peer = await peerNamed(flags.session);
      return await listenForSession(await open(), peer, { signal, once: flags.once, log });
    }
    const makeProgram = await chooseProgram(flags, args);
    const context = { ...await open(INBOX_RUN_SESSION), session: INBOX_RUN_SESSION };
    const { agent, profile } = context;
    const inRoom = isInRoom(flags) ? ["--room", dirname(profile.path), "--as", agent] : undefined;
    const identity: Record<string, string> = inRoom ? {} : teamVariables(context, flags);
    const server = mcpEntry(profile.path, inRoom);
    const inboxIdentity = { ...identity, TINCAN_SESSION: INBOX_RUN_SESSION };
    const program = makeProgram?.(server, inboxIdentity, context);
    const failuresPath = program && join(dirname(profile.path), `${agent}.run.failures`);

    await settleOrphans(context, (session, workspace) => {
      const member = workspace ? { agent, workspace, session } : undefined;
      return openInOnePlace({ ...invocation, member, sessionId: session });
    }, signal).catch((error) => signal.aborted || Promise.reject(error));
    log("listening", { agent, relay: context.client.address });

    const ending = new AbortController();
    const serving = { log, signal: AbortSignal.any([signal, ending.signal]), once: flags.once };
    const workspaceListener = inRoom ? undefined : new WorkspaceListener(context, {
      ...serving,
      connecting: invocation,
      identity,
      failuresPath,
      onRunEnd: () => flags.once && ending.abort(),
    });
    const forInbox = program &&
      listenForInbox(context, program, {
        ...serving,
        failuresPath: failuresPath!,
        afterRun: () => workspaceListener?.report(),
      });
    // Whichever ends first takes the other with it, and neither leaves a run behind.
    const jobs = [forInbox, workspaceListener?.serve()].flatMap((job) =>
      job?.finally(() => ending.abort()) ?? []
    );
    await Promise.allSettled(jobs);
    await Promise.all(jobs);
    return await forInbox ?? 0;
  },
});

function teamVariables(
  { agent, profile }: ProfileContext,
  flags: ConnectFlags,
): Record<string, string> {
  const relay = namedRelay(flags);
  const proxy = flags.proxy ?? env("TINCAN_PROXY");
  return {
    TINCAN_CONFIG: profile.path,
    TINCAN_AGENT: agent,
    ...(relay && { TINCAN_RELAY: relay }),
    ...(proxy && { TINCAN_PROXY: proxy }),
  };
}

type MakeProgram = (
  server: McpEntry,
  identity: Record<string, string>,
  context: AgentContext,
) => InboxProgram;

/**
 * What to run for the mail that names no workspace. Throws unless the flags name one thing that is
 * installed, or name nothing for an agent that has workspaces.
 */
export async function chooseProgram(
  flags: ConnectFlags & Record<"exec" | "run" | "session", string | undefined>,
  args: string[],
): Promise<MakeProgram | undefined> {
  const given = [flags.exec, flags.run, flags.session].filter((one) => one !== undefined);
  if (given.length + args.length === 0 && !isInRoom(flags) && workspaces().length > 0) {
    if (workspacesOf(loadProfile(flags)).length > 0) return undefined;
  }
  if (given.length !== 1 || flags.session !== undefined || !given[0]!.trim()) {
    throw new TincanError("give exactly one of --exec, --run and --session", {
      hint: "for example: tincan listen --run codex. An agent with workspaces needs none",
    });
  }
  const shell = { launch: () => ({ command: inShell(flags.exec!) }), programs: [] };
  const preset: Preset | undefined = flags.run ? await loadPreset(flags.run) : shell;
  const app = normalizeName(flags.run ?? "command");
  if (preset) {
    if (args.length > 0) {
      throw new TincanError(`unexpected argument "${args[0]}"`, {
        code: "usage",
        hint: "put the whole command in quotes, or add a workspace with those arguments",
      });
    }
    return (server, identity, { warn, filesDir }) => {
      const { command, cwd = Deno.cwd() } = preset.launch(server, warn, filesDir!);
      const env = { ...runEnvironment(), ...identity };
      const { firstRepeatMs, diagnose } = preset;
      return { app, dir: cwd, env, firstRepeatMs, start: commandStart(command, diagnose) };
    };
  }

  const support = await runSupportOf(app);
  const dir = workDir(`TINCAN_${app.toUpperCase()}_WORKDIR`, `tincan-${app}`);
  const settings = { dir, access: "read" as const, args };
  await checkSettings(support, settings);
  checkInstalled(support.program(settings));
  return (server, identity) => {
    const start = appStart(support, settings, { ...server, env: { ...server.env, ...identity } });
    return { app, dir, env: { ...runEnvironment(support), ...identity }, start };
  };
}
