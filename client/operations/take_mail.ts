import { pathPart } from "../../protocol/checks.ts";
import type { Polling, Taking } from "../../protocol/client.ts";
import { explain, hasStatus } from "../../protocol/errors.ts";
import { KIB } from "../../protocol/limits.ts";
import {
  type AgentRequest,
  type Delivery,
  isWithTarget,
  type Peek,
  type Result,
} from "../../protocol/wire.ts";
import { VERSION } from "../../host/build.ts";
import { newKey } from "../../host/random.ts";
import type { AgentContext, UnreadClaim } from "../context.ts";
import { acksOf, afterShowing, ignoreConflict, type Show, waitUntil } from "./show.ts";

const MOST_PONG_ROUNDS = 5;

export interface TakenRequest extends AgentRequest {
  claimed: boolean;
  claim_error?: string;
}

export interface Mail {
  requests: TakenRequest[];
  requests_remaining?: number;
  replies: Result[];
  replies_remaining?: number;
  /** For each mailbox that could not be looked in, why not. */
  unreachable?: string[];
}

export interface TakeOptions extends Polling {
  /** Give the same one to each try at the same job, and a lost answer costs no delay. */
  taker?: string;
  /** For a caller that shows only how many replies there are. */
  leaveRepliesUnseen?: boolean;
  /** For a showing that waits on an app, with which this process may be killed. */
  awaitsApp?: boolean;
}

/**
 * Takes waiting mail and shows it. Asks are claimed first, so that no two readers get the same one.
 * Notifies and replies are never sent again once marked, so they are marked only after the showing.
 * If the showing fails, everything goes back in the queue.
 */
export async function takeMail(
  context: AgentContext,
  options: TakeOptions,
  show: Show<Mail>,
): Promise<Mail> {
  const { client, clock } = context;
  const { taker = newKey(), leaveRepliesUnseen, signal } = options;
  let delivery: Delivery | undefined;
  let mail: Mail;
  // Before the poll, which claims.
  using unread = options.awaitsApp ? recordUnread(context, taker) : undefined;
  try {
    delivery = await waitUntil(
      clock,
      options,
      () => pollMail(context, { ...options, taker }),
      Boolean,
    );
    const claims = (delivery?.requests ?? []).map((request) => claimAsk(context, request, taker));
    // No claim may still be on its way when a failure makes us give the requests back.
    await Promise.allSettled(claims);
    mail = { ...delivery, requests: await Promise.all(claims), replies: delivery?.replies ?? [] };
    for (const { id } of mail.requests) context.touched?.add(id);
    signal?.throwIfAborted();
    await show(mail);
  } catch (error) {
    if (delivery?.requests.length || signal?.aborted) await giveBack(context, taker, unread);
    else unread?.remove();
    throw error;
  }
  unread?.remove();

  const marks: Promise<unknown>[] = mail.requests.filter(({ kind }) => kind !== "ask")
    .map(({ id }) => client.claim(id, { taker }));
  if (!leaveRepliesUnseen && mail.replies.length > 0) marks.push(client.ack(acksOf(mail.replies)));
  await afterShowing(context, marks);
  return mail;
}

/** One poll. Pings are answered here and in `peekMail`, so that no model ever sees one. */
export async function pollMail(
  context: AgentContext,
  options: Taking,
  surface: string = options.wake ?? "inbox",
): Promise<Delivery | undefined> {
  const mail = await context.client.poll(options);
  if (!mail || !await answerPings(context, mail.requests, surface)) return mail;
  const requests = mail.requests.filter(({ kind }) => kind !== "ping");
  return requests.length > 0 || mail.replies?.length ? { ...mail, requests } : undefined;
}

/** Describes the waiting mail, and takes none. */
export async function peekMail(
  context: AgentContext,
  options: Polling & { after?: number },
): Promise<Peek | undefined> {
  // A watcher wants the replies' ids, not their text.
  const peek = (until: number): Promise<Peek | undefined> =>
    context.client.peek({ ...options, until, budget: 16 * KIB });
  let mail = await peek(options.until);
  for (let round = 0; round < MOST_PONG_ROUNDS; round++) {
    if (!await answerPings(context, mail?.pending ?? [], options.wake ?? "inbox")) break;
    mail = await peek(0);
  }
  return mail;
}

export const pongText = (surface: string): string =>
  `pong (answered by ${surface}, tincan ${VERSION})`;

/** Says whether there were any. */
async function answerPings(
  { client }: AgentContext,
  mail: { id: string; kind?: string }[],
  surface: string,
): Promise<boolean> {
  const pings = mail.filter(({ kind }) => kind === "ping");
  const body = pongText(surface);
  for (const { id } of pings) {
    await client.claim(id).then(() => client.reply(id, { body })).catch(ignoreConflict);
  }
  return pings.length > 0;
}

/** Tells the asker how the work is going, which renews the claim. */
export async function noteProgress(
  context: AgentContext,
  id: string,
  note: string,
): Promise<string> {
  context.touched?.add(pathPart(id));
  await context.client.progress(id, note);
  return `Noted on request ${id.trim()}, and your claim on it is renewed.`;
}

/** Claims one request by its id and shows it, in the same order and with the same care. */
export async function claimOne(
  context: AgentContext,
  id: string,
  signal: AbortSignal,
  show: Show<AgentRequest>,
): Promise<void> {
  const { client, agent } = context;
  const { request, status } = await client.get(id, { until: 0, signal });
  context.touched?.add(request.id);
  if (request.kind === "notify" && request.to === agent && isWithTarget(status)) {
    await show(request);
    return await afterShowing(context, [client.claim(id)]);
  }
  const taker = newKey();
  using unread = recordUnread(context, taker);
  try {
    await show(await client.claim(id, { as: taker }));
  } catch (error) {
    await giveBack(context, taker, unread);
    throw error;
  }
  unread?.remove();
}

function recordUnread(
  { unreadClaims, warn }: AgentContext,
  taker: string,
): UnreadClaim | undefined {
  try {
    return unreadClaims?.record(taker);
  } catch (error) {
    warn(`if this process is killed, what it took waits for its lease to end: ${explain(error)}`);
  }
}

async function claimAsk(
  { client }: AgentContext,
  { status, ...request }: AgentRequest,
  taker: string,
): Promise<TakenRequest> {
  try {
    if (request.kind === "ask" && status !== "claimed") await client.claim(request.id, { taker });
    return { ...request, claimed: true };
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
    return { ...request, claimed: false, claim_error: explain(error) };
  }
}

async function giveBack(context: AgentContext, taker: string, unread?: UnreadClaim): Promise<void> {
  try {
    await context.client.release(taker);
    unread?.remove();
  } catch (error) {
    context.warn(`what was taken returns to the queue when its lease ends: ${explain(error)}`);
  }
}
