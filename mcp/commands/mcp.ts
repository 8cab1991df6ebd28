import { defineCommand } from "../../host/cli/command.ts";
import { warn, writeStdout } from "../../host/cli/terminal.ts";
import { sleep, systemClock } from "../../host/clock.ts";
import { parentExit } from "../../host/parent_exit.ts";
import { stopSignal, whenAborted } from "../../host/stop_signal.ts";
import { CONNECT_OPTIONS, loadProfile } from "../../client/profile.ts";
import { openSession, withSession } from "../../client/session.ts";
import { announceMail, CHANNEL_CAPABILITY } from "../channel.ts";
import { recordLaunch } from "../record_launch.ts";
import { createServer } from "../server.ts";
import { StdioTransport } from "../stdio/stdio_transport.ts";

/** Time to give back what unfinished calls had taken, and still be gone within two seconds. */
const FAREWELL_MS = 1000;

export default defineCommand({
  usage: "",
  description: "Serves tincan's tools to an AI app over MCP, on stdin and stdout.\n" +
    "The app starts it. It works before joining too: the tools then say what to do.",
  options: {
    channel: { help: "also announce waiting mail inside the Claude Code session" },
    ...CONNECT_OPTIONS,
  },
  examples: ["claude mcp add --scope user agent-tincan -- tincan mcp"],
  async run(invocation) {
    if (Deno.stdin.isTerminal()) warn("this is for an AI app to start; Ctrl-C ends it");
    const transport = new StdioTransport(Deno.stdin.readable, writeStdout);
    recordLaunch(transport, () => loadProfile(invocation.flags).path);
    const server = createServer({
      withSession: (work) => withSession(invocation, work),
      exchange: (id) => transport.exchange(id),
    });
    const leaving = new AbortController();
    if (invocation.flags.channel) {
      server.mcp.server.registerCapabilities(CHANNEL_CAPABILITY);
      server.mcp.server.oninitialized = () => {
        server.mcp.server.oninitialized = undefined;
        announceMail(server.mcp, {
          openSession: () => openSession(invocation),
          clock: systemClock,
          warn,
          signal: leaving.signal,
          quiet: server.settled,
        });
      };
    }
    await server.mcp.connect(transport);

    // A killed app's pipes stay open if one of its other children inherited them.
    await Promise.race([transport.gone, whenAborted(stopSignal()), parentExit()]);
    leaving.abort();
    await Promise.race([transport.close().then(server.settled), sleep(systemClock, FAREWELL_MS)]);
  },
});
