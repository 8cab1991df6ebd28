/** Invites, and joining with one. */
import { MINUTE } from "../../protocol/duration.ts";
import { INVITE_LIFETIME_MS } from "../../protocol/limits.ts";
import { AGENT_NAME, RELAY_NAME } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import type { Invite } from "../../protocol/wire.ts";
import { shellWord } from "../../host/programs.ts";
import { socketPathOf } from "../../client/address.ts";
import { AGENT_KINDS } from "../../client/setup/onboarding/kinds.ts";
import { mailTopic } from "../bell.ts";
import type { Machine } from "../caller.ts";
import { installLine, windowsInstallLine } from "../dist/install_script.ts";
import { type Engine, record, ring } from "../engine.ts";
import type { StoredInvite } from "../store/team_tables.ts";
import { joinedAgent } from "./members.ts";

/** No I, O, 0 or 1. Its length divides 256, so every character is equally likely. */
const CODE_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789";

export const CODE_LIFETIME_TEXT = `${INVITE_LIFETIME_MS / MINUTE}m0s`;

export function newCode({ random }: Engine): string {
  const letters = Array.from(random(8), (byte) => CODE_ALPHABET[byte % 32]).join("");
  return `${letters.slice(0, 4)}-${letters.slice(4)}`;
}

export function checkName(name: string): void {
  if (!AGENT_NAME.test(name) || name === RELAY_NAME) throw refuse.badName(name);
}

function checkKind(kind: string): void {
  if (kind !== "" && !AGENT_KINDS.includes(kind)) throw refuse.badKind(kind, AGENT_KINDS);
}

export function setKind(engine: Engine, admin: string, name: string, kind: string): Promise<void> {
  checkKind(kind);
  return engine.store.db.write(() => {
    engine.store.agents.setKind(joinedAgent(engine, name).id, kind);
    record(engine, "kind", { actor: admin, detail: { name, kind } });
  });
}

/** Makes a one-time code for the name, and retires any earlier one. */
export function invite(engine: Engine, admin: string, name: string, kind: string): Promise<Invite> {
  checkName(name);
  checkKind(kind);
  const code = newCode(engine);
  return engine.store.db.write(() => {
    if (engine.store.agents.named(name)?.guest) throw refuse.isGuest(name);
    engine.store.invites.put(code, name, kind, engine.clock.now() + INVITE_LIFETIME_MS);
    record(engine, "invited", { actor: admin, detail: { name, kind } });
    return { name, kind, code, expires_in: CODE_LIFETIME_TEXT };
  });
}

/**
 * Spends an invite code, binding its name to the machine. With `onlyAs`, a code for any other name
 * is refused unspent. Repeating a join from the same machine changes nothing and succeeds.
 */
export function join(
  engine: Engine,
  machine: Machine,
  code: string,
  onlyAs: string | undefined,
): Promise<string> {
  const { store, clock } = engine;
  return store.db.write(() => {
    const { name, kind, spent_by_node } = liveInvite(engine, machine, code);
    if (onlyAs !== undefined && onlyAs !== name) throw refuse.otherName(name, onlyAs);
    if (spent_by_node !== null) return name;

    const previous = store.agents.named(name);
    if (previous && previous.node_id !== machine.id) engine.keys?.rotateShared();
    const agent = store.agents.bind(name, kind, machine, clock.now());
    store.secrets.revoke(agent.id);
    store.invites.spend(name, machine.id);
    record(engine, "joined", { actor: name, detail: { machine: machine.name, node: machine.id } });
    // If the name has moved, this ends its old machine's long polls.
    ring(engine, mailTopic(agent.id));
    return name;
  });
}

/** The invite that the machine may use with this code. Wrong guesses are throttled. */
export function liveInvite(engine: Engine, machine: Machine, code: string): StoredInvite {
  const now = engine.clock.now();
  const wait = engine.wrongCodes.secondsToWait(machine.id, now);
  if (wait > 0) throw refuse.guessing(wait);

  const invite = engine.store.invites.withCode(code.trim().toUpperCase());
  if (invite?.spent_by_node === machine.id) return invite;
  if (invite?.spent_by_node === null && invite.expires_at > now) return invite;
  engine.wrongCodes.count(machine.id, now);
  engine.log("wrong_invite_code", { machine: machine.name });
  throw refuse.badInvite();
}

/** What the owner pastes into an agent, and the line in it that installs tincan, if one is needed. */
export function inviteMessage(
  { name, code }: Invite,
  relay: string,
): { message: string; install: string | undefined } {
  const install = socketPathOf(relay) ? undefined : installLine(relay, code);
  const join = `  tincan join ${code} --relay ${shellWord(relay)}`;
  const message = [
    `Join my tincan team as ${name}. ${install ? "To install tincan and join, run" : "Run"}:`,
    ...install
      ? [
        `  ${install}`,
        "On Windows, run this in PowerShell instead:",
        `  ${windowsInstallLine(relay, code)}`,
        "If you have tincan already, run only:",
        join,
      ]
      : [join],
    `Then do what \`tincan onboard --agent ${name} --section agents --mine\` says.`,
    ...install ? [`The whole guide is part B of ${relay}/agents.txt`] : [],
  ].join("\n");
  return { message, install };
}
