/**
 * Puts home's mail into the session that this server runs in. A request is leased while the app
 * has it, and claimed only once the model has read it, so one that dies with the app comes again.
 */
import { MINUTE, SECOND } from "../protocol/duration.ts";
import { explain, hasCode } from "../protocol/errors.ts";
import { joinAddress } from "../protocol/names.ts";
import {
  type AgentRequest,
  type OpenClaim,
  type Result,
  senderOf,
  targetOf,
} from "../protocol/wire.ts";
import { type Clock, sleep, within } from "../host/async.ts";
import { sha256 } from "../host/sha256.ts";
import { newKey } from "../host/random.ts";
import type { OwnSession, SessionStatus } from "../client/apps/live_session.ts";
import { tincanHome } from "../client/apps/records.ts";
import type { AgentContext } from "../client/context.ts";
import { messagesIn } from "../client/operations/ask.ts";
import { withFiles } from "../client/operations/receive_files.ts";
import { acksOf, ignoreConflict } from "../client/operations/show.ts";
import { pollMail } from "../client/operations/take_mail.ts";
import { pushedText, toolVoice, type Voice } from "../client/text/mail.ts";
import { fitMessages } from "../client/text/fit.ts";
import { withFooter } from "./peers/envelope.ts";
import { UnansweredAsks } from "./unanswered.ts";

const TICK_MS = 250;
/** While the app has something that its model has yet to read, or fresh mail waits for it. */
const EAGER_TICK_MS = 50;
/** A follow-up often comes just before its target ends the turn in which it answered. */
const FRESH_MAIL_MS = 5 * SECOND;
/** A fifth of the lease. */
const RENEW_EVERY_MS = SECOND;
/** An app can look idle between two turns, or just before one. */
const SETTLE_MS = 400;
/** A session that is idle this long with a message unread has dropped it. */
const DROPPED_AFTER_MS = 15 * SECOND;
const MOST_PUSHES = 3;
/** After a session has dropped a message that often, or its user has refused one, its mail is left to check_inbox for a while. */
const GIVEN_UP_MS = 10 * MINUTE;
const FAILED_PUSH_MS = 2 * SECOND;

/** Text that the app has taken, and that its model is not yet known to have read. */
interface Handover {
  /** In the text. It is the same whenever the same mail is offered, by any server. */
  marker: string;
  /** Names its leases. */
  taker: string;
  from: string;
  text: string;
  requests: AgentRequest[];
  replies: Result[];
  conversation: string | undefined;
  pushes: number;
  /** Since when the session has been idle, and so should have read it. */
  idleSince: number;
  renewedAt: number;
}

export interface PushOptions {
  home: AgentContext;
  session: OwnSession;
  /** The most that one message may weigh. */
  limit: number;
  /** Publishes the session's status. */
  report(status: SessionStatus): void;
  /** The agent in each mailbox where it may have claims. */
  mailboxes(): Promise<AgentContext[]>;
  /** Resolves when no tool call is under way that might be reading the same mail. */
  quiet(): Promise<unknown>;
}

export class Pusher {
  readonly #clock: Clock;
  #status: SessionStatus = { state: "open" };
  #handovers: Handover[] = [];
  #mayHaveMail = true;
  #nudgedAt = 0;
  #pausedUntil = 0;
  /** When the session was last seen at work. Undefined once that work has been followed up. */
  #workedAt: number | undefined;
  readonly #unanswered = new UnansweredAsks();
  #wakeUp = new AbortController();

  constructor(private readonly options: PushOptions) {
    this.#clock = options.home.clock;
    options.session.onPause?.(() => this.#wakeUp.abort());
  }

  /** Tells it that mail has come. */
  nudge(): void {
    this.#mayHaveMail = true;
    this.#nudgedAt = this.#clock.now();
    this.#wakeUp.abort();
  }

  /** Does what is due, then pauses until the next time, or until it is nudged. */
  async step(): Promise<void> {
    this.#wakeUp = new AbortController();
    await this.#readStatus();
    for (const handover of this.#handovers) await this.#checkOn(handover);
    if (this.#mayHaveMail && this.#clock.now() >= this.#pausedUntil) await this.#offerMail();
    if (this.#hasFinishedWork()) await this.#followUp();
    const { pause } = this.#status;
    if (pause?.endsTurn && this.#handovers.length === 0) await this.#remindBeforeTurnEnds();
    this.#report();
    if (pause) this.options.session.resume?.(pause);
    const isUnread = this.#handovers.length > 0 && this.#isIdle;
    const isFresh = this.#mayHaveMail && this.#clock.now() - this.#nudgedAt < FRESH_MAIL_MS;
    await sleep(this.#clock, isUnread || isFresh ? EAGER_TICK_MS : TICK_MS, this.#wakeUp.signal);
  }

  get #isIdle(): boolean {
    return this.#status.state === "idle";
  }

  async #readStatus(): Promise<void> {
    const { turnEndedAt } = this.#status;
    this.#status = await this.options.session.status();
    const isWorking = this.#status.state === "busy" || this.#status.state === "waiting";
    if (isWorking || this.#status.turnEndedAt !== turnEndedAt) this.#workedAt = this.#clock.now();
  }

  /** A session counts as busy until it is known to have nothing more to do. */
  #report(isAboutToWork = false): void {
    const { cannotWake } = this.#status;
    const hasWork = isAboutToWork || this.#handovers.length > 0 || this.#workedAt !== undefined;
    const isBusy = this.#isIdle && hasWork && !cannotWake;
    this.options.report(isBusy ? { ...this.#status, state: "busy" } : this.#status);
  }

  async #offerMail(): Promise<void> {
    const { home, limit, quiet } = this.options;
    const { state, cannotWake, isHidden } = this.#status;
    if (isHidden || !(state === "busy" || (state === "idle" && !cannotWake))) return;
    // Other mail stays stored while it works, so that an idle session can take it instead.
    const urgentOnly = !cannotWake && (state === "busy" || this.#handovers.length > 0);
    const taker = newTaker();
    const budget = Math.floor(limit / 3);
    // A tool call may be reading a reply itself. Leases must be renewed meanwhile.
    const withReplies = !urgentOnly && await within(EAGER_TICK_MS, quiet().then(() => true));
    if (withReplies) this.#mayHaveMail = false;
    if (!urgentOnly) this.#report(true);
    const taking = { taker, until: 0, leaseOnly: true, urgentOnly, budget };
    const requests = (await pollMail(home, taking, "session"))?.requests ?? [];
    const unseen = withReplies ? await home.client.peek({ until: 0, budget }) : undefined;
    const replies = unseen?.replies?.filter((result) => !this.#isHandedOver(result)) ?? [];
    if (requests.length + replies.length === 0) return;

    // A full batch may have left some.
    this.#mayHaveMail = true;
    const fromPeers = requests.filter(({ extras }) => extras?.peer_footer);
    const ordinary = requests.filter((request) => !fromPeers.includes(request));
    const messages = [...messagesIn(replies), ...ordinary];
    const voice = await withFiles(home, toolVoice(home), messages, { limit });
    const render = (quote: Voice["quote"]): string =>
      [
        pushedText(ordinary, replies, { ...voice, quote }),
        ...fromPeers.map(({ body, extras }) => withFooter(body, extras!.peer_footer!)),
      ].filter(Boolean).join("\n\n");
    const from = requests[0] ? senderOf(requests[0]) : targetOf(replies[0]!.request);
    const marker = markerOf([requests.map(({ id, exchanges }) => [id, exchanges]), replies]);
    const text = fitMessages(render, limit, { filesDir: home.filesDir });
    await this.#handOver({ marker, taker, from, text, requests, replies });
  }

  #isHandedOver({ request }: Result): boolean {
    return this.#handovers.some(({ replies }) =>
      replies.some((one) => one.request.id === request.id)
    );
  }

  async #handOver(
    content: Pick<Handover, "marker" | "taker" | "from" | "text" | "requests" | "replies">,
  ): Promise<void> {
    const now = this.#clock.now();
    const handover = {
      ...content,
      text: `[tincan ${content.marker}] ${content.text}`,
      conversation: this.#status.id,
      pushes: 0,
      idleSince: now,
      renewedAt: now,
    };
    this.#handovers.push(handover);
    // An app that was killed and resumed may have shown it already, from a queue of its own.
    if (await this.options.session.hasRead(handover.marker)) await this.#markRead(handover);
    else await this.#push(handover);
  }

  async #push(handover: Handover): Promise<void> {
    handover.pushes++;
    handover.idleSince = this.#clock.now();
    try {
      await this.options.session.push(handover);
    } catch (error) {
      // A stalled app may still take it, and would then get it twice.
      if (hasCode(error, "no_answer")) handover.idleSince = this.#clock.now();
      else if (hasCode(error, "push_refused")) await this.#decline(handover);
      else await this.#takeBack(handover, FAILED_PUSH_MS);
      throw error;
    }
    this.#record(handover).catch((error) => {
      this.options.home.warn(`a push is missing from messages.jsonl: ${explain(error)}`);
    });
  }

  /** Only ids, so that erasing an exchange at home erases its text. `send_peer` logs its own. */
  async #record({ taker, requests, replies }: Handover): Promise<void> {
    const ids = requests.filter(({ extras }) => !extras?.peer_footer).map(({ id }) => id);
    if (requests.length > 0 && ids.length + replies.length === 0) return;
    const { agent, workspace } = this.options.home;
    const { appendToLog } = await import("../client/home/message_log.ts");
    await appendToLog(tincanHome(), {
      id: taker,
      at: new Date(this.#clock.now()).toISOString(),
      kind: "pushed",
      to: { name: joinAddress(agent, workspace), id: this.#status.id },
      requests: ids,
      replies: replies.map(({ request }) => request.id),
    });
  }

  async #checkOn(handover: Handover): Promise<void> {
    const { session, home } = this.options;
    if (await session.hasRead(handover.marker)) return await this.#markRead(handover);
    const { state, id, isHidden, cannotWake } = this.#status;
    const hasMovedOn = handover.conversation !== undefined && id !== handover.conversation;
    if (isHidden || hasMovedOn || state === "unreachable" || state === "open") {
      return await this.#takeBack(handover, 0);
    }

    const now = this.#clock.now();
    if (handover.requests.length > 0 && now - handover.renewedAt >= RENEW_EVERY_MS) {
      handover.renewedAt = now;
      const leased = await home.client.renew(handover.taker);
      // The rest have been answered or cancelled meanwhile.
      handover.requests = handover.requests.filter(({ id }) => leased.includes(id));
      if (leased.length + handover.replies.length === 0) return this.#forget(handover);
    }
    if (state !== "idle" || cannotWake) handover.idleSince = now;
    if (now - handover.idleSince < DROPPED_AFTER_MS) return;
    if (handover.pushes < MOST_PUSHES) return await this.#push(handover);
    home.warn("the session did not show its model a message, which now waits for check_inbox");
    await this.#takeBack(handover, GIVEN_UP_MS);
  }

  async #markRead(handover: Handover): Promise<void> {
    const { client } = this.options.home;
    const { taker } = handover;
    // A quick model has answered it already.
    for (const { id } of handover.requests) await client.claim(id, { taker }).catch(ignoreConflict);
    if (handover.replies.length > 0) await client.ack(acksOf(handover.replies));
    this.#forget(handover);
    this.#workedAt = this.#clock.now();
  }

  /** Its askers are told. What cannot be declined is left to check_inbox for a while. */
  async #decline(handover: Handover): Promise<void> {
    const { client, agent, workspace } = this.options.home;
    const asks = handover.requests.filter(({ kind }) => kind !== "notify");
    const body = `The user of ${joinAddress(agent, workspace)} did not let the message in.`;
    for (const { id } of asks) {
      await client.reply(id, { status: "declined", body }).catch(ignoreConflict);
    }
    const hasMore = handover.requests.length + handover.replies.length > asks.length;
    await this.#takeBack(handover, hasMore ? GIVEN_UP_MS : 0);
  }

  async #takeBack(handover: Handover, pauseMs: number): Promise<void> {
    this.#forget(handover);
    this.#mayHaveMail = true;
    this.#pausedUntil = this.#clock.now() + pauseMs;
    await this.options.home.client.release(handover.taker);
  }

  #forget(handover: Handover): void {
    this.#handovers = this.#handovers.filter((other) => other !== handover);
    this.options.session.withdraw?.(handover.marker);
  }

  #hasFinishedWork(): boolean {
    const hasSettled = this.#clock.now() - (this.#workedAt ?? Infinity) >= SETTLE_MS;
    return this.#isIdle && hasSettled && this.#handovers.length === 0;
  }

  async #followUp(): Promise<void> {
    this.#workedAt = undefined;
    const contexts = await this.options.mailboxes();
    await this.#remind(await this.#unanswered.afterTurn(contexts, !this.#status.cannotWake));
  }

  /** The last chance to remind a session that cannot be woken. Only home is asked, for speed. */
  async #remindBeforeTurnEnds(): Promise<void> {
    await this.#remind(await this.#unanswered.beforeTurnEnds(this.options.home));
  }

  async #remind(claims: OpenClaim[]): Promise<void> {
    if (claims.length === 0) return;
    const named = claims.map(({ id, from }) => `${from} (id ${id})`).join(", ");
    const text =
      `You have not answered ${named}. Use the reply tool, even to say that you failed. ` +
      "If the work goes on, use the progress tool.";
    const taker = newTaker();
    await this.#handOver({
      marker: markerOf(taker),
      taker,
      from: "tincan",
      text,
      requests: [],
      replies: [],
    });
  }
}

const newTaker = (): string => `push-${newKey().slice(0, 12)}`;
const markerOf = (identity: unknown): string => sha256(JSON.stringify(identity)).slice(0, 8);
