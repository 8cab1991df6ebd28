import { SECOND } from "../../../protocol/duration.ts";
import { defineCommand, type Flags, type Options } from "../../../host/cli/command.ts";
import { escapeText, report } from "../../../host/cli/terminal.ts";
import { expandPath } from "../../../host/paths.ts";
import { A2aResponder } from "../a2a_responder.ts";
import { isPassing, RemoteAgent } from "../remote_agent.ts";
import type { ConnectFlags } from "../../profile.ts";
import {
  profileFor,
  runService,
  SERVE_OPTIONS,
  serviceFor,
  useConfig,
  writeService,
} from "../../service/service_command.ts";

const OPTIONS = {
  card: { value: "URL", help: "the outside agent's card" },
  "token-file": { value: "FILE", help: "a private file that holds its bearer token" },
  ...SERVE_OPTIONS,
} as const satisfies Options;

/** Each outside agent is a teammate with files and a service of its own, so its name is its role. */
function setUp(
  flags: Flags<typeof OPTIONS> & ConnectFlags,
): { role: string; remote: RemoteAgent; tokenFile?: string } {
  const typed = flags["token-file"];
  const tokenFile = typed === undefined ? undefined : expandPath(typed);
  const remote = new RemoteAgent(flags.card ?? "", tokenFile);
  if (flags.config !== undefined) useConfig(flags.config);
  return { role: profileFor("a2a", flags).agent ?? "a2a", remote, tokenFile };
}

export const a2aServeCommand = defineCommand({
  usage: "",
  description: "Makes an outside A2A agent a teammate. Invite and join an agent for it first.",
  options: OPTIONS,
  examples: ["tincan a2a serve --agent travel --card https://travel.example.com"],
  async run(invocation) {
    const { role, remote } = setUp(invocation.flags);
    // It may be down for now. Any other fault is the owner's to correct.
    await remote.connect(AbortSignal.timeout(5 * SECOND)).catch((error) => {
      if (!isPassing(error)) throw error;
    });
    await runService(
      role,
      invocation,
      (files, context) => new A2aResponder(context, remote, files),
    );
  },
});

export const a2aInstallCommand = defineCommand({
  usage: "",
  description: "Writes the service definition for `tincan a2a serve`. It starts nothing.",
  options: OPTIONS,
  examples: ["tincan a2a install --agent travel --card https://travel.example.com"],
  async run({ flags }) {
    const { role, remote, tokenFile } = setUp(flags);
    const args = ["--card", remote.cardUrl.href, ...tokenFile ? ["--token-file", tokenFile] : []];
    const service = serviceFor(role, ["a2a", "serve", ...args], flags);
    const { text, ...written } = writeService({ ...service, name: `a2a-${role}` }, role);
    await report(flags, written, escapeText(text));
  },
});
