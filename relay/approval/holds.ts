/** Requests that wait for the owner before their target may see them. */
import { checkBodySize } from "../../protocol/checks.ts";
import { DEFAULT_HOLD_MS } from "../../protocol/limits.ts";
import { joinAddress, OWNER_NAME, RELAY_NAME } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import type { AgentRequest } from "../../protocol/wire.ts";
import { type Mailbox, record } from "../engine.ts";
import { fullRequestId } from "../mailbox/short_ids.ts";
import { answer, notify, overdueAt, requeue, withdrawNotices } from "../mailbox/transitions.ts";
import { itemsIn, requestView, startOf, targetAddress } from "../mailbox/views.ts";
import type { RequestRow } from "../store/request_row.ts";
import { isHeldForGuest } from "../team/guests.ts";
import type { Gates, Rules } from "./gates.ts";

const LISTED_BODY_CHARACTERS = 200;
/** Per target. It keeps a commit short when a long fault has held many requests. */
const JUDGED_PER_ROUND = 100;

/** Inside a write: holds a request that was just queued, if a gate says so or cannot say. */
export function holdIfGated(
  mailbox: Mailbox,
  request: RequestRow,
  alsoInvolved: string[] = [],
): boolean {
  if (!mailbox.gates || request.kind === "ping") return false;
  const behind = [...itemsIn(request.chain), ...itemsIn(request.involved), ...alsoInvolved];
  const gated = mailbox.gates.judge(request.target, behind);
  const verdict = isHeldForGuest(mailbox, request, alsoInvolved) ? "hold" : gated;
  if (verdict === "hold") holdForApproval(mailbox, request);
  if (verdict === "undecided") holdUndecided(mailbox, request, behind);
  return verdict !== "pass";
}

function holdForApproval(mailbox: Mailbox, request: RequestRow): void {
  const { store, runningTime, gates } = mailbox;
  const until = runningTime.now() + (gates!.lastRules?.hold_ttl ?? DEFAULT_HOLD_MS);
  store.requests.hold(request.seq, Math.min(until, request.deadline ?? Infinity));
  announceHold(
    mailbox,
    request,
    "for approval. Tell your owner, who can see it with `tincan held`",
  );
}

/** It keeps its own lifetime, since a mistake in the file must not make it expire sooner. */
function holdUndecided(mailbox: Mailbox, request: RequestRow, behind: string[]): void {
  mailbox.store.requests.hold(request.seq, request.expires_at, behind.join());
  const why = "because approval.json has a fault. Tell your owner to run `tincan doctor`";
  announceHold(mailbox, request, why);
}

function announceHold(mailbox: Mailbox, request: RequestRow, why: string): void {
  const { store, gates } = mailbox;
  store.requests.setOverdueAt(request.seq, null);
  record(mailbox, "held", { actor: RELAY_NAME, request });
  const name = gates!.lastRules?.notify;
  const messenger = name && name !== request.target && store.agents.named(name);
  const sender = joinAddress(request.sender, request.sender_workspace);
  const news = `${sender}'s request ${request.id} to ${targetAddress(request)} is held ${why}. ` +
    "Do not approve it yourself.";
  if (messenger) notify(mailbox, messenger, request, news);
}

/**
 * The job that judges again what a fault in approval.json held, once that is corrected. It throws
 * while the file is broken.
 */
export function judgeUndecided(mailbox: Mailbox, gates: Gates): () => Promise<void> {
  const { db, requests } = mailbox.store;
  let previous: Rules | undefined;
  return async () => {
    // Some editors remove a file while they save it, so a reading counts only if it lasts a round.
    const isSteady = (): boolean => gates.rules() === previous;
    if (!isSteady()) {
      previous = gates.rules();
      return;
    }
    for (const target of requests.undecidedTargets()) {
      if (gates.judge(target, []) === "undecided") continue;
      await db.write(() => {
        if (!isSteady()) return;
        for (const request of requests.undecidedTo(target, JUDGED_PER_ROUND)) {
          const verdict = gates.judge(target, itemsIn(request.undecided!));
          if (verdict === "undecided") continue;
          withdrawNotices(mailbox, request);
          if (verdict === "hold") holdForApproval(mailbox, request);
          else letThrough(mailbox, request);
        }
      });
    }
  };
}

function letThrough(mailbox: Mailbox, request: RequestRow): void {
  const { store, runningTime } = mailbox;
  store.requests.approve(request.seq, request.expires_at);
  store.requests.setOverdueAt(request.seq, overdueAt(request, runningTime.now()));
  requeue(mailbox, request, { actor: RELAY_NAME, detail: { was: "held" } });
}

export function heldRequests({ store }: Mailbox): AgentRequest[] {
  return store.requests.held().map((row) => {
    const request = requestView(store, row);
    return {
      ...request,
      body: startOf(request.body, LISTED_BODY_CHARACTERS),
    };
  });
}

/** `actingAgent` is the agent that the admin's own call names, if it names one. */
export function approve(
  mailbox: Mailbox,
  admin: string,
  id: string,
  actingAgent: string | undefined,
): Promise<AgentRequest> {
  const { store, runningTime, policy } = mailbox;
  return store.db.write(() => {
    const request = held(mailbox, id);
    if (actingAgent && actingAgent !== OWNER_NAME) {
      throw refuse.notAllowed(`this call is ${actingAgent}'s, and only the owner can approve`);
    }
    store.requests.approve(request.seq, runningTime.now() + policy.requestTtlMs);
    store.requests.setOverdueAt(request.seq, overdueAt(request, runningTime.now()));
    requeue(mailbox, request, { actor: admin }, "approved");
    withdrawNotices(mailbox, request);
    return requestView(store, store.requests.withId(request.id)!);
  });
}

export function deny(mailbox: Mailbox, admin: string, id: string, reason: string): Promise<void> {
  checkBodySize(reason);
  return mailbox.store.db.write(() => {
    const request = held(mailbox, id);
    record(mailbox, "denied", { actor: admin, request });
    answer(mailbox, request, "declined", {
      body: reason || "The owner did not approve this.",
      attachments: "",
    }, RELAY_NAME);
  });
}

export function anyRequest(mailbox: Mailbox, id: string): RequestRow {
  const request = mailbox.store.requests.withId(fullRequestId(mailbox, id, () => true));
  if (!request) throw refuse.noSuchRequest();
  return request;
}

function held(mailbox: Mailbox, id: string): RequestRow {
  const request = anyRequest(mailbox, id);
  if (request.status !== "held") throw refuse.notHeld(request.status);
  return request;
}
