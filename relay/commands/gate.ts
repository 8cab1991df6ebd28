/** The owner's commands for approval gates. */
import { formatDuration } from "../../protocol/duration.ts";
import { namesIn, normalizeName } from "../../protocol/names.ts";
import { durationFlag } from "../../host/cli/arguments.ts";
import { defineCommand, type Invocation } from "../../host/cli/command.ts";
import { escapeText, report } from "../../host/cli/terminal.ts";
import { ADMIN_OPTIONS, adminConnection } from "../../client/admin_connection.ts";
import { chosenAgent } from "../../client/config.ts";
import type { GateChange, GateList } from "../approval/edit_gates.ts";
import { alertsOffer } from "./approval.ts";

type Gate = GateList["gates"][string];

const GATE_OPTIONS = {
  from: { value: "A,B", repeats: true, help: "requests that any of these agents is behind" },
  unless: { value: "A,B", repeats: true, help: "all requests, unless only these are behind them" },
  ...ADMIN_OPTIONS,
} as const;

export const gateAddCommand = defineCommand({
  usage: "<agent>",
  description: "Holds requests to an agent until you approve them: everyone's, or those chosen.\n" +
    "If it has a gate, the names are added to that. Admins only.",
  options: {
    ...GATE_OPTIONS,
    notify: { value: "AGENT", help: "an agent to tell of holds, at every gate" },
    "hold-ttl": { value: "DURATION", help: "how long a request waits, at every gate (2h)" },
  },
  examples: ["tincan gate add deployer", "tincan gate add codex --from chatgpt"],
  async run(invocation) {
    const { flags } = invocation;
    durationFlag(flags, "hold-ttl", { min: 1 });
    const notify = flags.notify && normalizeName(flags.notify);
    await changeGate("add", invocation, { notify, hold_ttl: flags["hold-ttl"] });
  },
});

export const gateRemoveCommand = defineCommand({
  usage: "<agent>",
  description: "Removes an agent's gate, or only some names from it.\n" +
    "What is held already still needs your decision. Admins only.",
  options: GATE_OPTIONS,
  examples: ["tincan gate remove deployer", "tincan gate remove codex --from chatgpt"],
  run: (invocation) => changeGate("remove", invocation),
});

export const gateListCommand = defineCommand({
  usage: "",
  description: "Lists the approval gates. Admins only.",
  options: ADMIN_OPTIONS,
  examples: ["tincan gate list"],
  async run(invocation) {
    const list = await adminConnection(invocation).call<GateList>("GET", "/v1/admin/gates");
    const lines = Object.entries(list.gates).map(([name, gate]) => gateText(name, gate));
    const told = list.notify ? `, and ${list.notify} is told` : "";
    const text = lines.length > 0
      ? [...lines, `A held request waits ${formatDuration(list.hold_ttl_ms)}${told}.`].join("\n")
      : "There are no gates. To add one: tincan gate add AGENT";
    await report(invocation.flags, list, escapeText(text));
  },
});

async function changeGate(
  verb: "add" | "remove",
  invocation: Invocation<typeof GATE_OPTIONS>,
  more: Partial<GateChange> = {},
): Promise<void> {
  const { args, flags } = invocation;
  const name = normalizeName(args[0]!);
  const [from, unless] = [flags.from, flags.unless]
    .map((uses) => uses.length > 0 ? namesIn(uses.join()) : undefined);
  const connection = adminConnection(invocation);
  // That an agent has joined from the owner's account does not make the owner that agent.
  connection.options.agent = chosenAgent(flags);
  const result = await connection.call<{ gate: Gate | null }>("POST", `/v1/admin/gates/${verb}`, {
    json: { name, from, unless, ...more },
    mayRepeat: () => verb === "add",
    ifUnsure: "it may have gone through; `tincan gate list` will show",
  });
  const text = result.gate ? gateText(name, result.gate) : `${name} now has no gate.`;
  const offer = verb === "add" ? await alertsOffer(connection) : "";
  await report(flags, result, escapeText(`${text}\nTo see what is held: tincan held${offer}`));
}

function gateText(name: string, { from = "*", unless = [] }: Gate): string {
  if (unless.length > 0) return `Requests to ${name} are held, unless from ${unless.join(", ")}.`;
  const senders = [from].flat();
  const who = senders.includes("*") ? "anyone" : senders.join(", ") || "nobody";
  return `Requests to ${name} from ${who} are held.`;
}
