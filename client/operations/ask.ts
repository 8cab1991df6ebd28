/** Sending a request to one agent or several, and following it. */
import { isGroupId } from "../../protocol/checks.ts";
import type { MailboxClient, Sending, Transfer, Waiting } from "../../protocol/client.ts";
import { formatDuration } from "../../protocol/duration.ts";
import { explain, hasCode, hasStatus, isExpected, TincanError } from "../../protocol/errors.ts";
import { MAX_GROUP, MAX_INLINE_WAIT_MS } from "../../protocol/limits.ts";
import { joinAddress, normalizeName, splitAddress } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import {
  type AgentRequest,
  type Draft,
  isOpen,
  isWithTarget,
  type Reply,
  type Result,
} from "../../protocol/wire.ts";
import { escapeLine } from "../../host/cli/terminal.ts";
import { newKey } from "../../host/random.ts";
import type { AgentContext } from "../context.ts";
import { checkStaysOnTeam } from "../for_guest.ts";
import { sessionsCalled } from "../home/addresses.ts";
import {
  labelled,
  mailboxWith,
  memberships,
  namesHere,
  type Route,
  routesOf,
  unreachableText,
} from "../mailboxes.ts";
import {
  acksOf,
  afterShowing,
  ignoreConflict,
  type Show,
  throughOutage,
  waitUntil,
} from "./show.ts";

export type Outcome = "answered" | "failed" | "pending";
export type Member = { to: string } & (Result | { error: string });

/** One message to several agents: ordinary requests that share a group id. */
export interface Group {
  outcome: Outcome | "partial";
  /** Missing for a broadcast to more than a group can have. */
  group?: string;
  results: Member[];
}

export interface Message
  extends
    Pick<Draft, "body" | "kind" | "urgent" | "parent_id" | "extras" | "continues" | "ttl_ms"> {
  /** A follow-up needs none. */
  to: string[];
  /** Of local files to send along. */
  paths?: string[];
  /** Sending the same message again under this key sends nothing. */
  key: string;
}

export interface AskOptions extends Transfer, Pick<Sending, "ifUnsure"> {
  waitMs: number;
  /** Ends the wait for a reply, where `signal` ends the sending too. */
  stopWaiting?: AbortSignal;
}

const BROADCASTS = ["@all", "@team"];

const isToOne = (to: string[]): boolean => to.length <= 1 && !BROADCASTS.includes(to[0] ?? "");

export function outcomeOf(shown: Result | Group): Group["outcome"] {
  if ("results" in shown) return shown.outcome;
  if (isOpen(shown.status)) return "pending";
  return shown.status === "answered" ? "answered" : "failed";
}

/** Sends a message, waits a while for its replies unless it is a notify, and shows how it stands. */
export async function ask(
  context: AgentContext,
  message: Message,
  options: AskOptions,
  show: Show<Result | Group>,
): Promise<Result | Group> {
  const copies = await copiesOf(context, message, options);
  const send = (copy: Copy): Promise<Result> => sendAndWait(copy, options);
  const sent = isToOne(message.to)
    ? await send(copies[0]!)
    : await groupOf(copies[0]!.draft.group, copies, send);
  try {
    await showOutcome(context, sent, show);
  } catch (cause) {
    if (!(cause instanceof TincanError)) throw cause;
    const what = "results" in sent ? sent.group ?? "it" : `request ${sent.request.id}`;
    throw new TincanError(cause.message, { hint: `${what} was sent all the same` });
  }
  return sent;
}

/** Shows how a request or a group stands, waiting a while for it to end. */
export async function checkOn(
  context: AgentContext,
  id: string,
  waiting: Waiting,
  show: Show<Result | Group>,
): Promise<Result | Group> {
  let found: Result | Group;
  if (isGroupId(id)) {
    const members = (await groupMembers(context, id)).sort((a, b) => a.to.localeCompare(b.to));
    found = await groupOf(id.trim(), members, (one) => awaitEnd(one.context, one.id, waiting));
  } else {
    found = await awaitEnd(context, id, waiting);
    if (!isFrom(context, found.request)) found.incoming = true;
  }
  await showOutcome(context, found, show);
  return found;
}

function isFrom({ agent, workspace }: AgentContext, request: AgentRequest): boolean {
  return request.from === agent && (request.to !== agent || request.from_workspace === workspace);
}

/** A group can span mailboxes. */
async function groupMembers(
  context: AgentContext,
  id: string,
): Promise<(Route & { id: string })[]> {
  const all = context.several?.all;
  const places = all ? await Promise.all((await memberships(all)).map(all.open)) : [context];
  const answers = await Promise.allSettled(
    places.map(async (place) =>
      (await place.client.group(id)).map((member) => ({ ...member, context: place }))
    ),
  );
  const members = answers.flatMap((answer) => answer.status === "fulfilled" ? answer.value : []);
  const failures = answers.flatMap((answer) => answer.status === "rejected" ? [answer.reason] : []);
  const troubles = failures.filter((error) => !hasStatus(error, 404));
  if (members.length === 0) throw troubles[0] ?? failures[0];
  for (const error of troubles) context.warn(`some of it may be missing: ${explain(error)}`);
  return members;
}

/** One reader's copy of a message. */
export interface Copy extends Route {
  draft: Draft & { idempotency_key: string };
}

/** A copy for each reader, with its files uploaded. A file belongs to one request only. */
export async function copiesOf(
  context: AgentContext,
  { to, paths = [], key, ...content }: Message,
  options: Transfer = {},
): Promise<Copy[]> {
  const routes = content.continues === undefined
    ? await routesOf(context, to)
    : [await routeInThread(context, content.continues, to)];
  for (const route of routes) await checkStaysOnTeam(route.context);
  // Made from the key, so that a repeat under that key is the same group.
  const { sha256 } = isToOne(to) ? {} : await import("../../host/sha256.ts");
  const name = sha256 && `group-${sha256(key).slice(0, 20)}`;
  // A broadcast may be to more than a mailbox keeps as a group.
  const group = routes.length <= MAX_GROUP ? name : undefined;
  const starts_no_work = content.kind === "notify" || undefined;
  const copies = [];
  for (const route of routes) {
    const idempotency_key = name ? `${name}-${route.to.replace(/[/@]/g, ":")}`.slice(0, 128) : key;
    const attachments = await attach(route.context.client, paths, options);
    const draft = { ...content, to: route.to, group, idempotency_key, attachments, starts_no_work };
    copies.push({ ...route, draft });
  }
  return copies;
}

/** The mailbox that has the thread finds the other party, and checks any that was named. */
async function routeInThread(agent: AgentContext, id: string, to: string[]): Promise<Route> {
  if (id === "") throw refuse.malformed("continue: give the id of a request");
  if (!isToOne(to) || isGroupId(id)) {
    throw new TincanError("a thread is with one agent", {
      hint: "continue each request by its own id",
    });
  }
  const context = await mailboxWith(agent, id);
  const [typed = ""] = to;
  const [session] = typed && context.several?.name === "home" ? sessionsCalled(typed) : [];
  const { agent: name, workspace } = splitAddress(typed);
  if (!session || session.agent === name) return { context, to: typed };
  // The mailbox knows neither the names of sessions nor those of apps.
  const isApp = session.app === name;
  return { context, to: isApp ? joinAddress(session.agent, workspace) : session.address };
}

/** The agent's open asks in all its mailboxes, oldest first. */
export async function openAsksOf(context: AgentContext): Promise<Result[]> {
  const all = context.several?.all;
  if (!all) return await context.client.openAsks();
  const lists = await Promise.all((await memberships(all)).map(async (name) => {
    try {
      const place = await all.open(name);
      const asks = await place.client.openAsks();
      return asks.map((one) => ({ ...one, request: labelled(place, one.request) }));
    } catch (error) {
      if (!isExpected(error)) throw error;
      context.warn(unreachableText(name, error));
      return [];
    }
  }));
  const sentAt = ({ request }: Result): number => Date.parse(request.created_at);
  return lists.flat().sort((a, b) => sentAt(a) - sentAt(b));
}

/** Uploads a message's files, if it has any. */
export async function attach(
  client: MailboxClient,
  paths: string[],
  options: Transfer,
): Promise<Draft["attachments"]> {
  if (paths.length === 0) return undefined;
  return await (await import("./attachments.ts")).uploadFiles(client, paths, options);
}

async function sendAndWait(
  { context, draft, isAway }: Copy,
  { waitMs, ifUnsure, signal, stopWaiting = signal }: AskOptions,
): Promise<Result> {
  const { client, clock } = context;
  const isAsk = (draft.kind ?? "ask") === "ask";
  const waiting = { until: clock.now() + waitMs, signal: stopWaiting };
  const sent = await client.send(draft, { ifUnsure, signal, thenGet: isAsk ? waiting : undefined })
    .catch((error) => withLocalNames(context, error));
  const { status = "queued", ...request } = labelled(context, sent);
  if (isAway && status === "queued") {
    request.warning = `stored, but no session of ${draft.to} is open. ` +
      "The next one gets it, if that opens within a day";
  }
  if (!isAsk || (request.warning && waitMs <= MAX_INLINE_WAIT_MS)) return { request, status };
  if (request.warning) context.warn(`request ${request.id} is ${request.warning}`);
  try {
    return await awaitEnd(context, request.id, waiting);
  } catch (error) {
    // The request is safe on the relay. Failing now would invite the asker to send it again.
    if (!(error instanceof TincanError)) throw error;
    context.warn(`sent, but could not wait for the reply: ${explain(error)}`);
    return { request, status: "queued" };
  }
}

/** Adds who is on this machine to a relay's refusal of an unknown name. */
async function withLocalNames({ several }: AgentContext, error: unknown): Promise<never> {
  if (several && hasCode(error, "no_such_agent")) {
    const names = await namesHere(several.all);
    if (names.length > 0) error.details.hint += `. On this machine: ${names.join(", ")}`;
  }
  throw error;
}

/** Waits for as long as the next move is the target's. A long wait outlasts outages and approvals. */
async function awaitEnd(context: AgentContext, id: string, waiting: Waiting): Promise<Result> {
  const { client, clock } = context;
  const isLong = waiting.until - clock.now() > MAX_INLINE_WAIT_MS;
  const isDone = ({ status }: Result): boolean =>
    !isWithTarget(status) && !(isLong && status === "held");
  const get = (): Promise<Result> => client.get(id, waiting);
  const look = isLong ? () => throughOutage(context, waiting, get) : get;
  const result = await waitUntil(clock, waiting, look, isDone);
  return { ...result, request: labelled(context, result.request) };
}

async function groupOf<Target extends { to: string }>(
  group: string | undefined,
  targets: Target[],
  resultOf: (target: Target) => Promise<Result>,
): Promise<Group> {
  const results = await Promise.all(targets.map(async (target): Promise<Member> => {
    try {
      return { to: target.to, ...await resultOf(target) };
    } catch (error) {
      // One member's failure must not hide the others' answers.
      if (!(error instanceof TincanError)) throw error;
      return { to: target.to, error: explain(error) };
    }
  }));
  const outcomes = new Set(results.map((one) => "error" in one ? "failed" : outcomeOf(one)));
  if (outcomes.size === 1) return { outcome: [...outcomes][0]!, group, results };
  return { outcome: outcomes.has("pending") ? "partial" : "failed", group, results };
}

/** The requests that were sent. */
export function resultsIn(shown: Result | Group): Result[] {
  return "results" in shown ? shown.results.filter((one) => "request" in one) : [shown];
}

/** What the reader of these results is shown, and so may need the files of. */
export function messagesIn(results: Result[]): (AgentRequest | Reply)[] {
  return results.flatMap<AgentRequest | Reply>(({ request, reply, other_replies = [], incoming }) =>
    reply ? [reply, ...other_replies] : incoming ? [request] : []
  );
}

export function isAllSent(shown: Result | Group): boolean {
  return !("results" in shown) || shown.results.every((one) => "request" in one);
}

async function showOutcome(
  context: AgentContext,
  outcome: Result | Group,
  show: Show<Result | Group>,
): Promise<void> {
  await show(outcome);
  const own = resultsIn(outcome).filter(({ reply, incoming }) => reply && !incoming);
  const marks = [...Map.groupBy(own, ({ request }) => request.mailbox)].map(
    async ([name, results]) => {
      const { client } = name ? await context.several!.all.open(name) : context;
      await client.ack(acksOf(results));
    },
  );
  await afterShowing(context, marks);
}

export interface Ping {
  result: Result;
  round_trip_ms: number;
}

/** A ping that goes unanswered is withdrawn, since a late pong would tell nobody anything. */
export async function ping(agent: AgentContext, address: string, waiting: Waiting): Promise<Ping> {
  const { context, to } = (await routesOf(agent, [normalizeName(address)]))[0]!;
  const { client, clock } = context;
  const started = clock.now();
  const draft = { to, body: "", idempotency_key: newKey() };
  const { id } = await client.send({ ...draft, kind: "ping" }, { signal: waiting.signal });
  const result = await awaitEnd(context, id, waiting);
  const round_trip_ms = clock.now() - started;
  if (isOpen(result.status)) await client.cancel(id).catch(ignoreConflict);
  return { result, round_trip_ms };
}

export function pingText({ result: { request, reply, why }, round_trip_ms }: Ping): string {
  if (reply) return escapeLine(`${request.to}: ${reply.body.slice(0, 200)} in ${round_trip_ms} ms`);
  const reason = why ? ` (${why})` : "";
  return escapeLine(
    `${request.to} did not answer in ${formatDuration(round_trip_ms)}${reason}. ` +
      "A request would still wait for it.",
  );
}
