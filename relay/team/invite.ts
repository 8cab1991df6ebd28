import { MINUTE } from "../../protocol/duration.ts";
import { INVITE_LIFETIME_MS } from "../../protocol/limits.ts";
import { AGENT_KINDS, AGENT_NAME, RELAY_NAME } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import type { Invite } from "../../protocol/wire.ts";
import { type Engine, record } from "../engine.ts";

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

export function checkKind(kind: string): void {
  if (kind !== "" && !AGENT_KINDS.some((known) => known === kind)) throw refuse.badKind(kind);
}

/** Makes a one-time code for the name, and retires any earlier one. */
export function invite(engine: Engine, admin: string, name: string, kind: string): Promise<Invite> {
  checkName(name);
  checkKind(kind);
  const code = newCode(engine);
  return engine.store.db.write(() => {
    engine.store.invites.put(code, name, kind, engine.clock.now() + INVITE_LIFETIME_MS);
    record(engine, "invited", { actor: admin, detail: { name, kind } });
    return { name, kind, code, expires_in: CODE_LIFETIME_TEXT };
  });
}
