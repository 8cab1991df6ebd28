import { toBytes } from "../../protocol/bytes.ts";
import { checkBodySize, checkWorkspace } from "../../protocol/checks.ts";
import { HOUR, MINUTE, SECOND } from "../../protocol/duration.ts";
import { suggest, TincanError } from "../../protocol/errors.ts";
import { MAX_GROUP, MAX_TTL_MS } from "../../protocol/limits.ts";
import { type Address, OWNER_NAME, splitAddress } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import { isRunSession } from "../../protocol/runs.ts";
import type { AgentRequest, Draft } from "../../protocol/wire.ts";
import { sha256 } from "../../host/sha256.ts";
import { holdIfGated } from "../approval/holds.ts";
import { areSameFiles, attachmentIds, carry } from "../attachments/lifetime.ts";
import { mailTopic } from "../bell.ts";
import { type Mailbox, nextRequest, record, ring } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import { NO_WORKSPACE } from "../store/request_row.ts";
import { checkGuestDraft } from "../team/guests.ts";
import { writeAs } from "../team/identify.ts";
import { member } from "../team/members.ts";
import { secondsUntilFree } from "../throttle.ts";
import { checkNotToSelf, newChain, placeInChain, placeInThread } from "./chain.ts";
import { noteSession } from "./sessions.ts";
import { withFullUploadIds } from "./short_ids.ts";
import { followUpOf } from "./threads.ts";
import { addRequest, overdueAt } from "./transitions.ts";
import { requestView } from "./views.ts";

interface Sending {
  sent: AgentRequest;
  isRepeat: boolean;
}

/** The refusals that say something about how agents behave, and so belong in the audit log. */
const AUDITED_REFUSALS = new Set([
  "bad_parent",
  "loop",
  "chain_too_long",
  "rate_limited",
  "queue_full",
  "urgent_limited",
]);

/** Queues a request. It is on disk when this resolves. */
export async function send(mailbox: Mailbox, sender: Agent, draft: Draft): Promise<Sending> {
  if (!draft.continues) checkNotToSelf(sender, draft.to);
  const { ttl_ms = SECOND } = draft;
  if (ttl_ms < SECOND || ttl_ms > MAX_TTL_MS) throw refuse.badTtl();
  if (draft.kind === "ping") {
    if (toBytes(draft.body).length > 4 || draft.attachments?.length) throw refuse.badPing();
    // No model reads a ping, so it carries no words.
    draft = { ...draft, body: "" };
  } else if (draft.body === "" && !draft.attachments?.length && !draft.extras?.stop) {
    throw refuse.emptyBody();
  }
  checkBodySize(draft.body);
  if (!/^[\w.:-]{0,128}$/.test(draft.idempotency_key ?? "")) {
    throw refuse.malformed("idempotency_key: use up to 128 letters, digits and ._:-");
  }
  draft = withFullUploadIds(mailbox, sender, draft);
  try {
    return await writeAs(mailbox, sender, () => {
      const earlier = earlierSend(mailbox, sender, draft);
      return { sent: earlier ?? enqueue(mailbox, sender, draft), isRepeat: earlier !== undefined };
    });
  } catch (error) {
    if (error instanceof TincanError) await recordRejection(mailbox, sender, draft, error);
    throw error;
  }
}

function fingerprintOf(draft: Draft): string {
  const { to, kind = "ask", parent_id = "", body, urgent = false, group = "" } = draft;
  const content = [to, kind, parent_id, urgent, group, body, attachmentIds(draft)];
  // Only if present, so that the stored fingerprints of other requests still match.
  return sha256(JSON.stringify(draft.continues ? [...content, draft.continues] : content));
}

function earlierSend({ store }: Mailbox, sender: Agent, draft: Draft): AgentRequest | undefined {
  const earlier = draft.idempotency_key && store.requests.withKey(sender.id, draft.idempotency_key);
  if (!earlier) return undefined;
  const sent = requestView(store, earlier);
  const isSame = areSameFiles(store, sender, attachmentIds(draft), attachmentIds(sent)) &&
    earlier.fingerprint === fingerprintOf({ ...draft, attachments: sent.attachments });
  // An erased request has nothing left to compare.
  if (!isSame && earlier.fingerprint !== null) throw refuse.keyReused(earlier.id);
  return { ...sent, status: earlier.status };
}

function enqueue(mailbox: Mailbox, sender: Agent, draft: Draft): AgentRequest {
  const { store, clock, runningTime, policy } = mailbox;
  checkGuestDraft(mailbox, sender, draft);
  const followUp = draft.continues ? followUpOf(mailbox, sender, draft) : undefined;
  const address = followUp?.address ?? splitAddress(draft.to);
  const target = targetAt(mailbox, address);
  const { parent, chain, involved, guests } = draft.extras?.stop
    ? newChain(sender)
    : followUp
    ? placeInThread(mailbox, sender, draft, followUp)
    : placeInChain(mailbox, sender, draft);
  if (draft.kind === "ping" && parent) throw refuse.badPing();
  if (draft.kind === "ping" && mailbox.answersPings?.(target) === false) {
    throw refuse.cannotPong(target.name);
  }
  if (draft.group && store.requests.inGroup(sender.id, draft.group).length >= MAX_GROUP) {
    throw refuse.groupFull();
  }
  checkRate(mailbox, sender, draft, clock.now());
  checkQueue(mailbox, sender, target);

  const { id, seq } = nextRequest(mailbox);
  const now = runningTime.now();
  const files = attachmentIds(draft);
  carry(store, sender, files, id);
  const kind = draft.kind ?? "ask";
  const urgent = draft.urgent ? 1 : 0;
  const expiresAt = now + (draft.ttl_ms ?? policy.requestTtlMs);
  const names = chain.map((address) => splitAddress(address).agent).join();
  // At home a reply goes back to the workspace, whichever session is there by then.
  const session = mailbox.home && !isRunSession(sender.session) ? undefined : sender.session;
  const text = { body: draft.body, attachments: files.join(), extras: draft.extras };
  const row = addRequest(mailbox, {
    id,
    seq,
    trace_id: parent?.trace_id ?? id,
    kind,
    urgent,
    sender_id: sender.id,
    target_id: target.id,
    sender: sender.name,
    target: target.name,
    sender_workspace: sender.workspace ?? null,
    target_workspace: address.workspace ?? null,
    reply_workspace: mailbox.home ? sender.workspace ?? NO_WORKSPACE : null,
    group_id: draft.group ?? null,
    about_id: null,
    asker_session: session ?? null,
    status: "queued",
    withheld: 0,
    parent_id: parent?.id ?? null,
    thread_id: followUp?.thread_id ?? null,
    for_run: followUp?.for_run ?? 0,
    for_session: followUp?.for_session ?? null,
    hop: chain.length,
    chain: names,
    chain_addresses: chain.join() === names ? null : chain.join(),
    involved: involved.join(),
    guests: guests.join(),
    context_id: draft.context_id ?? null,
    idempotency_key: draft.idempotency_key ?? null,
    fingerprint: draft.idempotency_key ? fingerprintOf(draft) : null,
    expires_at: expiresAt,
    due_at: expiresAt,
    deadline: draft.ttl_ms ? expiresAt : null,
    overdue_at: overdueAt({ kind, urgent }, now),
  }, text);
  noteSession(mailbox, sender);
  if (holdIfGated(mailbox, row)) return requestView(store, store.requests.withId(id)!);
  ring(mailbox, mailTopic(target.id));
  const message = { ...text, created_at: row.created_at };
  return { ...requestView(store, row, message), warning: warningAbout(mailbox, target) };
}

/** A room accepts any address. A team accepts only its members, where they have been seen. */
function targetAt(mailbox: Mailbox, { agent, workspace }: Address): Agent {
  checkWorkspace(workspace);
  if (mailbox.admit) return mailbox.admit(agent);
  const target = member(mailbox, agent);
  if (target.guest) throw refuse.isGuest(agent);
  if (workspace === undefined) return target;
  const seen = mailbox.presence.workspaces(target).map(({ name }) => name);
  if (!seen.includes(workspace)) throw refuse.noSuchWorkspace(agent, workspace, seen);
  return target;
}

/** A room accepts any name, so mail to a mistyped one would otherwise wait unnoticed. */
function warningAbout({ store, admit, home }: Mailbox, target: Agent): string | undefined {
  if (!admit || home || target.last_active !== null || target.name === OWNER_NAME) return undefined;
  const known = store.agents.all().filter(({ last_active }) => last_active !== null);
  const suggestion = suggest(target.name, known.map(({ name }) => name), "Known");
  return `queued, but "${target.name}" has never been seen here; ${suggestion}`;
}

/** Counted from the stored requests, so a refused send is free and a restart resets nothing. */
function checkRate(
  { store: { requests }, policy }: Mailbox,
  { id }: Agent,
  { urgent }: Draft,
  now: number,
): void {
  const blocking = policy.rateLimit > 0 &&
    requests.nthLatestSend(id, policy.rateLimit, now - MINUTE, now);
  if (blocking) throw refuse.rateLimited(secondsUntilFree(blocking, now));
  const urgentBlocking = urgent && policy.urgentLimit > 0 &&
    requests.nthLatestSend(id, policy.urgentLimit, now - HOUR, now, { urgentOnly: true });
  if (urgentBlocking) throw refuse.urgentLimited(secondsUntilFree(urgentBlocking, now, HOUR));
}

/** Only those who filled a queue are refused, or one agent could cut another off from the rest. */
function checkQueue({ store: { inbox }, policy }: Mailbox, sender: Agent, target: Agent): void {
  if (inbox.queueLength(target.id) < policy.queueLimit) return;
  if (inbox.queuedBy(sender.id, target.id) < policy.queueShare) return;
  throw refuse.queueFull(target.name);
}

async function recordRejection(
  mailbox: Mailbox,
  sender: Agent,
  draft: Draft,
  { message, details }: TincanError,
): Promise<void> {
  const { store, clock, loggedRejections } = mailbox;
  if (!AUDITED_REFUSALS.has(details.code ?? "")) return;
  // An agent that retries in a tight loop must not be able to fill the disk with rejections.
  if (loggedRejections.secondsToWait(sender.name, clock.now()) > 0) return;
  loggedRejections.count(sender.name, clock.now());
  await store.db.write(() =>
    record(mailbox, "rejected", { actor: sender.name, detail: { to: draft.to, reason: message } })
  );
}
