import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { explain, isExpected, TincanError } from "../../protocol/errors.ts";
import { once, sleep, systemClock } from "../../host/async.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { stdinChunks, warn, writeStdout } from "../../host/cli/terminal.ts";
import { ifPresent } from "../../host/files.ts";
import { env } from "../../host/paths.ts";
import { newKey } from "../../host/random.ts";
import { parentExit, stopSignal, whenAborted } from "../../host/signals.ts";
import type { App } from "../../client/apps/app.ts";
import { appNamed, appOfClient, APPS, sessionApps } from "../../client/apps/lookup.ts";
import type { AgentContext } from "../../client/context.ts";
import { runSession } from "../../client/home/sessions.ts";
import { keepCatchingUp } from "../../client/long_running.ts";
import { openInOnePlace, withAgent } from "../../client/open_agent.ts";
import { isInRoom, loadProfile, PLACE_OPTIONS } from "../../client/profile.ts";
import type { HomeMember, HomeOptions } from "../home_member.ts";
import { recordLaunch } from "../record_launch.ts";
import { createServer } from "../server.ts";
import { StdioTransport } from "../stdio/stdio_transport.ts";

/** Time to give back what unfinished calls had taken, and still be gone within two seconds. */
const FAREWELL_MS = 1000;
/** An app asks for the tools as soon as it has initialized, and should not wait while home is opened. */
const TOOLS_FIRST_MS = 20;

export const mcpCommand = defineCommand({
  usage: "",
  description: "Serves tincan's tools to an AI app over MCP, on stdin and stdout.\n" +
    "The app starts it. It works before joining too: the tools then say what to do.",
  options: {
    app: { value: "ID", help: "the app whose session this serves, as `tincan setup` names it" },
    peers: { help: `add tools to message other open ${sessionApps("and")} sessions` },
    wake: { help: `announce waiting mail inside this ${sessionApps("or")} session` },
    channel: { help: "announce it through Claude Code's channels preview instead" },
    ...PLACE_OPTIONS,
  },
  examples: ["claude mcp add --scope user agent-tincan -- tincan mcp --app claude-code"],
  async run(invocation) {
    const { flags } = invocation;
    const app = flags.app === undefined ? undefined : appNamed(flags.app);
    if (flags.wake && flags.channel) {
      throw new TincanError("--wake and --channel would each announce the same mail", {
        hint: "keep --wake, which needs no preview flag",
      });
    }
    if (Deno.stdin.isTerminal()) warn("this is for an AI app to start; Ctrl-C ends it");
    // An app that can be told of mail is, even if it was set up before the team was joined.
    const wantsWake = flags.wake || (app?.push !== undefined && !flags.channel && !flags.here);
    // A run's listener brings it its mail, and settles its claims.
    const run = runSession();
    const wake = wantsWake && !run;
    const live = () => import("../live_sessions.ts");
    const channel = flags.channel ? await import("../channel.ts") : undefined;
    const transport = new StdioTransport(stdinChunks(), writeStdout);
    // The doctor looks after teams only, and a room's folder is not ours to write in unchecked.
    if (!isInRoom(flags)) recordLaunch(transport, () => loadProfile(flags).path);
    const meta = collectMeta(transport);
    showWhenReady(transport, env("TINCAN_READY_FILE"));
    const connecting: HomeOptions["connecting"] = { ...invocation, sessionId: run ?? newKey() };
    const member = once(() => joinHome({ app, meta, connecting }));
    const inUse = new Map<string, AgentContext>();
    const server = createServer({
      async withAgent(work, options) {
        await member();
        return await withAgent(connecting, async (context) => {
          try {
            return await work(context);
          } finally {
            for (const one of context.several?.all.opened ?? [context]) {
              inUse.set(one.client.address, one);
            }
          }
        }, options);
      },
      exchange: (id) => transport.exchange(id),
      digestFile: invocation.digestFile,
    }, {
      moreInstructions: flags.peers ? (await live()).PEER_INSTRUCTIONS : undefined,
    });
    const liveSession = once(async () =>
      (await live()).joinLiveSessions(server.mcp, meta, flags.peers, connecting, member)
    );
    // Its tools must be there before the app asks. A wake alone can load it afterwards.
    if (flags.peers) await liveSession();
    Object.assign(server.mcp.experimental, channel?.CHANNEL_CAPABILITY);
    // An entry with no --app may be in any app, and the others ignore what is not theirs.
    for (const { push } of app ? [app] : wake ? APPS : []) {
      Object.assign(server.mcp.experimental, push?.capabilities?.());
    }

    const leaving = new AbortController();
    server.mcp.started.then(async () => {
      if (flags.peers) (await liveSession()).advertise();
      await sleep(systemClock, TOOLS_FIRST_MS);
      if (leaving.signal.aborted) return;
      const home = await member();
      const watching = {
        openAgent: () => openInOnePlace(connecting),
        clock: systemClock,
        warn,
        signal: leaving.signal,
        quiet: server.quiet,
      };
      home?.serve(watching);
      channel?.announceMail(server.mcp, watching);
      if (wake) (await liveSession()).wake(watching, home);
    });
    // The apps that we know can do either, and only after a handshake do they confirm mail at once.
    // Nor does Claude Code register a channel without one.
    transport.needsHandshake = (name) => flags.channel || appOfClient(name) !== undefined;
    serveStdio(() => server.mcp.newServer(), { transport });
    // With no name there is nothing kept, and opening the agent would call the relay.
    keepCatchingUp(async () =>
      loadProfile(flags).agent ? await openInOnePlace(connecting) : undefined
    );

    // A killed app's pipes stay open if one of its other children inherited them.
    await Promise.race([transport.gone, whenAborted(stopSignal()), parentExit()]);
    leaving.abort();
    const signOff = async (): Promise<void> => {
      await transport.close();
      await server.settled();
      if (run) return;
      if (connecting.member) await (await member())?.leave();
      // Home sees for itself that a session has gone.
      const others = [...inUse.values()].filter(({ several }) => several?.name !== "home");
      await Promise.all(others.map(({ client }) => client.endSession()));
    };
    const farewell = signOff().catch((error) => warn(`could not sign off: ${explain(error)}`));
    await Promise.race([farewell, sleep(systemClock, FAREWELL_MS)]);
  },
});

/** The latest value of each `_meta` field, in which some apps say which session is calling. */
function collectMeta(transport: StdioTransport): Record<string, unknown> {
  const meta: Record<string, unknown> = {};
  const { onreceive } = transport;
  transport.onreceive = (message) => {
    onreceive?.(message);
    if ("method" in message) Object.assign(meta, message.params?._meta);
  };
  return meta;
}

/** Some apps drop a server silently, so a run waits for this file before it gives its prompt. */
function showWhenReady(transport: StdioTransport, file: string | undefined): void {
  const { onreceive } = transport;
  transport.onreceive = (message) => {
    onreceive?.(message);
    if (!file || !("method" in message) || !message.method.startsWith("tools/")) return;
    ifPresent(() => Deno.writeTextFileSync(file, ""));
  };
}

/** If that fails, the server still has its other mailboxes. */
async function joinHome(
  { app, ...options }: Omit<HomeOptions, "app"> & { app: App | undefined },
): Promise<HomeMember | undefined> {
  // A run is there for its own mail, and then exits.
  const isRun = runSession() ?? env("TINCAN_WAITING");
  if (!app || isInRoom(options.connecting.flags) || isRun) return undefined;
  try {
    const member = await (await import("../home_member.ts")).HomeMember.join({ app, ...options });
    options.connecting.member = member.record;
    return member;
  } catch (error) {
    if (!isExpected(error)) throw error;
    warn(`other sessions on this machine cannot reach this one: ${explain(error)}`);
  }
}
