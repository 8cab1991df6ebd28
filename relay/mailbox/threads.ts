/** A thread is a request and its follow-ups, between the same two parties. */
import { EARLIER_CHARACTERS, EARLIER_ROUNDS } from "../../protocol/limits.ts";
import { type Address, joinAddress, splitAddress, withoutNumber } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import { isRunSession } from "../../protocol/runs.ts";
import type { AgentRequest, Draft, Round } from "../../protocol/wire.ts";
import type { Mailbox } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import type { RequestRow } from "../store/request_row.ts";
import type { Store } from "../store/store.ts";
import { isSessionAlive } from "./sessions.ts";
import { isPartyTo, ownRequestId } from "./short_ids.ts";
import { isKeptFromTarget, requestView, resultView, startOf } from "./views.ts";

/** Where the next round of a thread goes. */
export interface FollowUp {
  /** The thread's latest round. */
  previous: RequestRow;
  thread_id: string;
  address: Address;
  for_run: 0 | 1;
  /** It comes first for as long as it is alive. */
  for_session: string | null;
}

export const threadIdOf = ({ thread_id, id }: RequestRow): string => thread_id ?? id;

/** Refuses anyone but a party to the thread, and any target but the other party. */
export function followUpOf(mailbox: Mailbox, sender: Agent, draft: Draft): FollowUp {
  const { store } = mailbox;
  const named = store.requests.withId(ownRequestId(mailbox, sender, draft.continues!));
  if (!named || !isPartyTo(sender, named)) throw refuse.noSuchRequest();
  if (named.about_id !== null || named.kind === "ping" || draft.kind === "ping") {
    throw refuse.noThread(named.about_id);
  }
  const thread_id = threadIdOf(named);
  const rounds = store.requests.inThread(thread_id, EARLIER_ROUNDS);
  const previous = rounds.at(-1)!;
  const isOwn = (round: RequestRow): boolean => wasSentBy(sender, round);
  const agent = isOwn(previous) ? previous.target : previous.sender;
  const otherId = isOwn(previous) ? previous.target_id : previous.sender_id;
  // Whoever has the name of an agent that was removed is a stranger to its threads.
  if (store.agents.named(agent)?.id !== otherId) throw refuse.partyLeft(agent);

  const there = rounds.findLast(isOwn);
  const workspace = isOwn(previous)
    ? previous.target_workspace ?? previous.taker_workspace
    : previous.reply_workspace ?? previous.sender_workspace;
  const typed = splitAddress(draft.to);
  if (draft.to !== "" && (typed.agent !== agent || !canMean(typed.workspace, workspace))) {
    throw refuse.otherParty(joinAddress(agent, workspace), draft.to);
  }

  const for_run = there?.for_run ?? 0;
  const [first] = rounds;
  // Mail that any of an agent's workspaces could have taken does not wait for one that has gone.
  const mustWait = for_run === 1 || typed.workspace !== undefined || agent === sender.name ||
    (isOwn(first!) ? first!.target_workspace !== null : first!.reply_workspace !== null);
  const session = isOwn(previous) ? previous.holder_session : previous.asker_session;
  const wasRun = for_run === 1 || isRunSession(session);
  const present = workspace && !wasRun && presentWorkspace(mailbox, agent, workspace, session);
  const awaited = workspace ? withoutNumber(workspace) : typed.workspace;
  const address = { agent, workspace: present || (mustWait ? awaited : undefined) };
  return { previous, thread_id, address, for_run, for_session: wasRun ? null : session };
}

/** When two workspaces of one agent talk, any but the round's target counts as its sender. */
export function wasSentBy({ id, workspace }: Agent, round: RequestRow): boolean {
  if (round.sender_id !== round.target_id) return round.sender_id === id;
  return withoutNumber(workspace ?? "") !== withoutNumber(round.target_workspace ?? "") ||
    workspace === round.sender_workspace;
}

function canMean(typed: string | undefined, workspace: string | null): boolean {
  if (typed === undefined || !workspace) return true;
  return [workspace, withoutNumber(workspace), `${workspace}:1`].includes(typed);
}

/** That workspace if somebody is there or, at home, another session in its folder. */
function presentWorkspace(
  mailbox: Mailbox,
  name: string,
  workspace: string,
  session: string | null,
): string | undefined {
  if (mailbox.home) {
    const open = mailbox.home.openWorkspaces(name);
    return open.find((one) => one === workspace) ??
      open.find((one) => withoutNumber(one) === withoutNumber(workspace));
  }
  const agent = mailbox.store.agents.named(name)!;
  const seen = mailbox.presence.workspaces(agent).find((one) => one.name === workspace);
  const isThere = session ? isSessionAlive(mailbox, agent.id, session) : seen?.online;
  return isThere ? seen?.name : undefined;
}

/** A request as its target gets it: a follow-up comes with the thread so far. */
export function takenView(store: Store, reader: Agent, row: RequestRow): AgentRequest {
  const request = requestView(store, row);
  if (row.thread_id === null) return request;
  const rounds = store.requests.inThread(row.thread_id, EARLIER_ROUNDS, row.seq);
  const shown = rounds
    .filter((round) => round.target_id !== reader.id || !isKeptFromTarget(round));
  const last = shown.at(-1);
  // Runs share a session's name, but not their memory.
  const remembers = last && sessionThatHad(reader, last) === reader.session &&
    !isRunSession(reader.session);
  const omitted = store.requests.countInThread(row.thread_id, row.seq) - rounds.length;
  return {
    ...request,
    earlier: shown.map((round) => roundView(store, round, EARLIER_CHARACTERS / shown.length / 2)),
    earlier_omitted: omitted || undefined,
    same_session: remembers ? true : undefined,
  };
}

function sessionThatHad(reader: Agent, round: RequestRow): string | null {
  if (wasSentBy(reader, round)) return round.asker_session;
  return round.taken_at === null ? null : round.holder_session;
}

function roundView(store: Store, row: RequestRow, length: number): Round {
  const { request, reply, other_replies, status } = resultView(store, row);
  const texts = [request.body, reply?.body];
  const [body, replied] = texts.map((text) => text && startOf(text, length));
  const hasMore = request.attachments ?? request.exchanges ?? reply?.attachments ?? other_replies;
  return {
    id: row.id,
    from: joinAddress(row.sender, row.sender_workspace),
    status,
    body: body!,
    reply: replied,
    cut: hasMore || body !== texts[0] || replied !== texts[1] ? true : undefined,
  };
}
