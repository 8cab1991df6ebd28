import { checkWorkspace } from "../../../protocol/checks.ts";
import { OWNER_NAME, splitAddress } from "../../../protocol/names.ts";
import { refuse } from "../../../protocol/refusals.ts";
import { type GuestAccess, type GuestDraft, wireTime } from "../../../protocol/wire.ts";
import { LOG_TOPIC } from "../../bell.ts";
import { type Engine, record, ring } from "../../engine.ts";
import { addressFor, admitGuest, NEVER, type Permit, termsOf } from "../../team/guests.ts";
import { checkName } from "../../team/join.ts";
import { member, remove } from "../../team/members.ts";

/** Makes a guest, with a token for the gateway's A2A endpoints. */
export async function connectGuest(
  engine: Engine,
  admin: string,
  { name, may_ask, needs_approval = true, expires_in_ms }: GuestDraft,
): Promise<GuestAccess> {
  const { store, clock, network, random } = engine;
  if (!network.gatewayUrl) throw refuse.gatewayOff();
  checkName(name);
  const origin = await network.gatewayUrl();
  const permits = may_ask.map((address) => {
    const { agent, workspace } = splitAddress(address);
    checkWorkspace(workspace);
    const target = member(engine, agent);
    if (agent === OWNER_NAME || target.guest) {
      throw refuse.notAllowed(`a guest can be given only teammates, and ${agent} is not one`);
    }
    return { address, agent_id: target.id };
  });

  // Through its old threads it could still reach an address that it has lost.
  const before = termsOf(store.agents.named(name));
  const isKept = (old: Permit): boolean =>
    permits.some((permit) => addressFor(engine, permit) === addressFor(engine, old));
  if (before && !before.may_ask.every(isKept)) await remove(engine, admin, name);

  const token = random(32).toHex();
  const card_key = before?.card_key ?? random(12).toHex();
  const expiresAt = expires_in_ms ? clock.now() + expires_in_ms : undefined;
  await store.db.write(() => {
    const { id } = admitGuest(engine, name, { may_ask: permits, needs_approval, card_key });
    store.secrets.put("guest", token, id, "", expiresAt ?? NEVER);
    store.secrets.put("card", card_key, id, "", expiresAt ?? NEVER);
    record(engine, "connected", { actor: admin, detail: { name, may_ask, needs_approval } });
    // This ends the streams of its earlier token.
    ring(engine, LOG_TOPIC);
  });
  const cardOf = (address: string): string =>
    `${origin}/a2a/${card_key}/${address}/.well-known/agent-card.json`;
  return {
    name,
    token,
    cards: Object.fromEntries(may_ask.map((address) => [address, cardOf(address)])),
    expires_at: expiresAt ? wireTime(expiresAt) : undefined,
  };
}
