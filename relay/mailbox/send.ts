import { createHash } from "node:crypto";
import { checkBodySize } from "../../protocol/body_size.ts";
import { MINUTE } from "../../protocol/duration.ts";
import { refuse } from "../../protocol/refusals.ts";
import { TincanError } from "../../protocol/tincan_error.ts";
import type { AgentRequest, Draft, Status } from "../../protocol/wire.ts";
import { attachmentIds, carry } from "../attachments/carrying.ts";
import { mailTopic } from "../bell.ts";
import { type Engine, newId, record, ring } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import { REQUEST_TEXT } from "../store/message_table.ts";
import { writeAs } from "../team/identify.ts";
import { member } from "../team/members.ts";
import { secondsUntilFree } from "../throttle.ts";
import { placeInChain } from "./chain.ts";
import { requestView } from "./views.ts";

/** `status` is there only when the draft repeats an earlier send. */
export type Sent = AgentRequest & { status?: Status };

/** The refusals that say something about how agents behave, and so belong in the audit log. */
const AUDITED_REFUSALS = new Set(["bad_parent", "loop", "chain_too_long", "rate_limited"]);

/** Queues a request. It is on disk when this resolves. */
export async function send(engine: Engine, sender: Agent, draft: Draft): Promise<Sent> {
  if (draft.to === sender.name) throw refuse.toSelf(sender.name);
  if (draft.body === "" && !draft.attachments?.length) throw refuse.emptyBody();
  checkBodySize(draft.body);
  const fingerprint = draft.idempotency_key ? fingerprintOf(draft) : null;
  try {
    return await writeAs(
      engine,
      sender,
      () =>
        earlierSend(engine, sender, draft, fingerprint) ??
          enqueue(engine, sender, draft, fingerprint),
    );
  } catch (error) {
    if (error instanceof TincanError) await recordRejection(engine, sender, draft, error);
    throw error;
  }
}

function fingerprintOf(draft: Draft): string {
  const { to, kind = "ask", parent_id = "", body } = draft;
  const content = JSON.stringify([to, kind, parent_id, body, attachmentIds(draft)]);
  return createHash("sha256").update(content).digest("hex");
}

function earlierSend(
  { store }: Engine,
  sender: Agent,
  { idempotency_key }: Draft,
  fingerprint: string | null,
): Sent | undefined {
  const earlier = idempotency_key && store.requests.withKey(sender.id, idempotency_key);
  if (!earlier) return undefined;
  if (earlier.fingerprint !== fingerprint) throw refuse.keyReused(earlier.id);
  return { ...requestView(store, earlier), status: earlier.status };
}

function enqueue(engine: Engine, sender: Agent, draft: Draft, fingerprint: string | null): Sent {
  const { store, clock, policy } = engine;
  const now = clock.now();
  const target = member(engine, draft.to);
  const { parent, chain, involved } = placeInChain(store, sender, target.name, draft.parent_id);
  checkRate(engine, sender, now);

  const id = newId(engine);
  const ids = { id, trace_id: parent?.trace_id ?? id };
  const detail = { to: target.name, hop: chain.length, chain };
  const row = store.requests.insert({
    ...ids,
    sender_id: sender.id,
    target_id: target.id,
    sender: sender.name,
    target: target.name,
    kind: draft.kind ?? "ask",
    parent_id: parent?.id ?? null,
    hop: chain.length,
    chain: chain.join(),
    involved: involved.join(),
    idempotency_key: draft.idempotency_key ?? null,
    fingerprint,
    created_at: now,
    expires_at: now + policy.requestTtlMs,
    arrival: record(engine, "queued", { actor: sender.name, request: ids, detail }),
  });
  const files = attachmentIds(draft);
  carry(store, sender, files, id);
  store.messages.put(row.seq, REQUEST_TEXT, {
    body: draft.body,
    attachments: files.join(),
    created_at: now,
  });
  ring(engine, mailTopic(target.id));
  return requestView(store, row);
}

/** Counted from the stored requests, so a refused send is free and a restart resets nothing. */
function checkRate({ store, policy }: Engine, sender: Agent, now: number): void {
  if (policy.rateLimit === 0) return;
  const blocking = store.requests.nthLatestSend(sender.id, policy.rateLimit, now - MINUTE, now);
  if (blocking !== undefined) throw refuse.rateLimited(secondsUntilFree(blocking, now));
}

async function recordRejection(
  engine: Engine,
  sender: Agent,
  draft: Draft,
  { message, details }: TincanError,
): Promise<void> {
  const { store, clock, loggedRejections } = engine;
  if (!AUDITED_REFUSALS.has(details.code ?? "")) return;
  // An agent that retries in a tight loop must not be able to fill the disk with rejections.
  if (loggedRejections.wait(sender.name, clock.now()) > 0) return;
  loggedRejections.count(sender.name, clock.now());
  await store.db.write(() =>
    record(engine, "rejected", { actor: sender.name, detail: { to: draft.to, reason: message } })
  );
}
