/** What a listener does for the runs that it owns. */
import { refuse } from "../../protocol/refusals.ts";
import {
  type GivingBack,
  isRunSession,
  type KeptClaims,
  type ListenerReport,
  MAX_GIVE_BACKS,
  requestOfRun,
  type Run,
  RUN_LEASE_MS,
  type Waiter,
  type Waiters,
} from "../../protocol/runs.ts";
import { type AgentRequest, isWithTarget } from "../../protocol/wire.ts";
import { mailTopic } from "../bell.ts";
import { type Mailbox, record, ring } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import type { RequestRow } from "../store/request_row.ts";
import { confirm, writeAs } from "../team/identify.ts";
import { addressedTo, startClaim } from "./handle.ts";
import { type LongPoll, longPoll } from "./long_poll.ts";
import { takenView } from "./threads.ts";
import { giveUp, requeue, tellSender, withdrawNotices } from "./transitions.ts";
import { isKeptFromTarget, targetAddress } from "./views.ts";

const MAX_WAITERS = 200;

/** Lists what a run could be started for. It waits until something is newer than `after`. */
export async function waiters(
  mailbox: Mailbox,
  agent: Agent,
  after: number,
  waiting: LongPoll,
): Promise<Waiters> {
  const { store, runningTime } = mailbox;
  const look = (): Waiters => {
    confirm(mailbox, agent);
    const rows = store.runs.waiters(agent.id, runningTime.now(), MAX_WAITERS);
    const requests = rows.map(({ id, kind, thread_id, target_workspace, for_run }): Waiter => ({
      id,
      kind: kind === "ping" ? kind : "ask",
      thread_id: thread_id ?? id,
      workspace: target_workspace || undefined,
      for_run: for_run ? true : undefined,
    }));
    const newest = Math.max(0, ...rows.map(({ arrival }) => arrival));
    return { requests, cursor: store.state.cursorBase() + newest };
  };
  mailbox.presence.awaitedWork(agent);
  return await longPoll(mailbox, mailTopic(agent.id), waiting, () => {
    const found = look();
    return found.requests.length > 0 && found.cursor > after ? found : undefined;
  }) ?? look();
}

/** Unlike a plain claim, this fails if anyone else has the request. Repeating it changes nothing. */
export function claimForRun(mailbox: Mailbox, agent: Agent, id: string): Promise<AgentRequest> {
  const { store, runningTime } = mailbox;
  const { session, workspace } = agent;
  if (!workspace || requestOfRun(session) !== id) {
    throw refuse.malformed("only the run of this request, in a workspace, can claim it so");
  }
  return writeAs(mailbox, agent, () => {
    const request = addressedTo(mailbox, agent, id);
    const isTaken = request.status === "delivered" || request.status === "claimed";
    if (isTaken && request.holder_session !== session) throw refuse.taken();
    startClaim(mailbox, agent, request, {});
    store.requests.reserveForRun(request.seq, workspace);
    if (!mailbox.admit) store.requests.setLeaseEnd(request.seq, runningTime.now() + RUN_LEASE_MS);
    const taken = store.requests.withId(id)!;
    const isRepeat = taken.deliveries - taken.questions > 1;
    return { ...takenView(store, agent, taken), redelivered: isRepeat || undefined };
  });
}

function sessionOf({ session }: Agent): string {
  if (isRunSession(session)) return session;
  throw refuse.malformed("this call is for a run's session");
}

/** Renews a run's claims, with no audit event, and then waits for word that it must stop. */
export async function keepRun(
  mailbox: Mailbox,
  agent: Agent,
  waiting: LongPoll,
): Promise<KeptClaims> {
  const { store: { runs, requests }, runningTime } = mailbox;
  const session = sessionOf(agent);
  const claimed = (): RequestRow[] =>
    runs.taken(agent.id, session).filter(({ status }) => status === "claimed");
  // A room's lease outlasts its machine's sleep, so it must not be shortened.
  const leaseMs = mailbox.admit ? mailbox.policy.claimLeaseMs : RUN_LEASE_MS;
  if (claimed().length > 0) {
    await writeAs(mailbox, agent, () => {
      for (const { seq } of claimed()) requests.setLeaseEnd(seq, runningTime.now() + leaseMs);
    });
  }
  const look = (): string | undefined => runs.stoppedBy(agent.id, session);
  const stopped_by = await longPoll(mailbox, mailTopic(agent.id), waiting, look);
  return { claims: claimed().map(({ id }) => id), stopped_by };
}

/**
 * Settles what a run leaves behind. Its unanswered requests are queued again, a few times at most,
 * and the replies that it read for them, or before it failed, become unread. Gives the ids of the
 * claims that stay with the session, because a reply is on its way that will start its next run.
 */
export function giveBack(mailbox: Mailbox, agent: Agent, how: GivingBack): Promise<string[]> {
  const { store: { runs, requests }, runningTime } = mailbox;
  const session = sessionOf(agent);
  return writeAs(mailbox, agent, () => {
    runs.clearStops(agent.id, session);
    const taken = runs.taken(agent.id, session);
    const kept = taken.filter((request) =>
      !request.for_run && request.expires_at > runningTime.now() && runs.waitsOnAsk(request)
    );
    const left = taken.filter((request) => !kept.includes(request));
    const requeued = left.filter((request) => putBack(mailbox, agent, request, how));
    for (const ask of runs.takeSeen(agent.id, session)) {
      const isUnhandled = how.ending !== "finished" ||
        requeued.some(({ id }) => id === ask.parent_id);
      // A question that has been answered since has nothing left to show.
      if (!isUnhandled || isWithTarget(ask.status)) continue;
      requests.markUnseen(
        ask.seq,
        record(mailbox, "reply_unread", { actor: agent.name, request: ask }),
      );
      ring(mailbox, mailTopic(agent.id));
    }
    return kept.map(({ id }) => id);
  });
}

/** False if the request has been given back too often, and has failed instead. */
function putBack(mailbox: Mailbox, agent: Agent, request: RequestRow, how: GivingBack): boolean {
  const cause = { actor: agent.name, detail: { reason: "run_ended" } };
  if (request.status !== "claimed" || how.ending === "stopped") {
    requeue(mailbox, request, cause);
    return true;
  }
  const what = `${targetAddress(request)}'s run ${how.reason}`;
  if (request.lapses >= MAX_GIVE_BACKS) {
    giveUp(
      mailbox,
      request,
      `${request.lapses + 1} runs left it unanswered. The last time, ${what}`,
    );
    return false;
  }
  mailbox.store.requests.countLapse(request.seq);
  requeue(mailbox, request, cause);
  withdrawNotices(mailbox, request);
  tellSender(mailbox, request, `${what}. It is queued again, so do not ask again.`);
  return true;
}

/** A run is kept as a note, so that it is logged, checked and erased with its request's texts. */
export function recordRun(mailbox: Mailbox, agent: Agent, run: Run, ids: string[]): Promise<void> {
  const { store, clock } = mailbox;
  return writeAs(mailbox, agent, () => {
    for (const id of new Set(ids)) {
      const request = store.requests.withId(id);
      if (request?.target_id !== agent.id || isKeptFromTarget(request)) continue;
      const event = run.ended_at ? "run_ended" : "run_started";
      const digest = store.messages.putNote(request.seq, `${event} ${run.id}`, clock.now(), {
        run,
      });
      if (digest) record(mailbox, event, { actor: agent.name, request, digest });
    }
  });
}

export function reportListener(
  mailbox: Mailbox,
  agent: Agent,
  report: ListenerReport,
): Promise<void> {
  const { store, presence, runningTime } = mailbox;
  presence.awaitedWork(agent);
  return writeAs(mailbox, agent, () => {
    store.agents.setListener(agent.id, JSON.stringify(report));
    // Their askers are told now, and not only once they have waited long.
    for (const request of store.runs.waiters(agent.id, runningTime.now(), MAX_WAITERS)) {
      const isStuck = report.failing.some((one) =>
        (one.workspace ?? null) === request.target_workspace
      );
      if (isStuck && request.overdue_at) {
        store.requests.setOverdueAt(request.seq, runningTime.now());
      }
    }
  });
}
