import type { Invite } from "../../protocol/wire.ts";
import { shellWord } from "../../host/shell.ts";
import { socketPathOf } from "../../client/address.ts";
import { installLine } from "../dist/install_script.ts";

/** What the owner pastes into an agent, and the line in it that installs tincan, if one is needed. */
export function inviteMessage(
  { name, code }: Invite,
  relay: string,
): { message: string; install: string | undefined } {
  const install = socketPathOf(relay) ? undefined : installLine(relay, code);
  const join = `  tincan join ${code} --relay ${shellWord(relay)}`;
  const message = [
    `Join my tincan team as ${name}. ${install ? "To install tincan and join, run" : "Run"}:`,
    ...install ? [`  ${install}`, "If you have tincan already, run only:", join] : [join],
    `Then do what \`tincan onboard --agent ${name} --section agents --mine\` says.`,
    ...install ? [`The whole guide is at ${relay}/agents.txt`] : [],
  ].join("\n");
  return { message, install };
}
