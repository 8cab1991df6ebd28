/** Sending a message to a live session: who it is for, the limits, and the log. */
import { formatDuration, MINUTE, SECOND } from "../../protocol/duration.ts";
import { explain, hasCode, TincanError } from "../../protocol/errors.ts";
import type { Clock } from "../../host/async.ts";
import { basename } from "../../host/pathname.ts";
import { type Delivery, newMessageId } from "../../client/apps/live_session.ts";
import { type Peer, resolvePeer } from "../../client/apps/names.ts";
import { slugOf } from "../../client/home/addresses.ts";
import { appendToLog, readMessages } from "../../client/home/message_log.ts";
import type { Directory } from "./directory.ts";
import { envelope, footerOf, type Party } from "./envelope.ts";
import type { Store } from "./through_home.ts";

const KEY_KEPT_MS = 10 * MINUTE;

export interface SendRequest {
  peer: string;
  message: string;
  in_reply_to?: string;
  expect_reply?: boolean;
  urgent?: boolean;
  answers?: boolean;
  expect_id?: string;
  idempotency_key?: string;
}

interface Refusal {
  refusal: string;
  detail: string;
  candidates?: string[];
}

export interface SendResult extends Delivery, Partial<Refusal> {
  method?: string;
  peer_state?: Peer["state"];
  message_id?: string;
}

export interface MessengerOptions {
  logDir: string;
  clock: Clock;
  warn(text: string): void;
  lastHolder(name: string): string | undefined;
  throughHome?(from: Party, peer: Peer): Promise<Store | undefined>;
}

/** Sends one session's messages to its peers, and logs each before it is attempted. */
export class Messenger {
  readonly #limits: SendLimits;
  readonly #byIdempotencyKey = new Map<string, { at: number; result: Promise<SendResult> }>();

  constructor(private readonly options: MessengerOptions) {
    this.#limits = new SendLimits(options.clock);
  }

  /** A message that does not arrive is a result with a `refusal`, not an error. */
  async send(request: SendRequest, directory: Directory): Promise<SendResult> {
    const key = request.idempotency_key;
    if (!key) return await this.#send(request, directory);
    const now = this.options.clock.now();
    for (const [old, { at }] of this.#byIdempotencyKey) {
      if (now - at > KEY_KEPT_MS) this.#byIdempotencyKey.delete(old);
    }

    const earlier = this.#byIdempotencyKey.get(key)?.result ?? Promise.resolve(undefined);
    const attempt = earlier.then(async (first) => {
      const isRepeat = first !== undefined && !first.refusal;
      return { isRepeat, result: isRepeat ? first : await this.#send(request, directory) };
    });
    const at = this.#byIdempotencyKey.get(key)?.at ?? now;
    this.#byIdempotencyKey.set(key, { at, result: attempt.then(({ result }) => result) });
    const { isRepeat, result } = await attempt;
    if (!isRepeat) return result;
    const detail = "a message with this idempotency_key was already sent; do not resend it";
    return { delivered: false, refusal: "duplicate_send", message_id: result.message_id, detail };
  }

  async #send(request: SendRequest, directory: Directory): Promise<SendResult> {
    try {
      const peer = await this.#recipient(request, directory);
      if ("refusal" in peer) return { delivered: false, ...peer };
      return { peer_state: peer.state, ...await this.#post(request, senderOf(directory), peer) };
    } catch (error) {
      const detail = `nothing was sent, since the message log cannot be used: ${explain(error)}`;
      return { delivered: false, refusal: "delivery_failed", detail };
    }
  }

  async #recipient(request: SendRequest, directory: Directory): Promise<Peer | Refusal> {
    const { self, peers, native, nativeAdvice, problems } = directory;
    const { lastHolder, logDir } = this.options;
    const peer = resolvePeer(request.peer, peers, { self, lastHolder });
    const wanted = request.peer.trim().toLowerCase();
    const isNamed = ({ slug, name, id }: Peer): boolean => [slug, name, id].includes(wanted);
    // A native session's name must not be taken for the start of a peer's.
    if (native.some(isNamed) && ("refusal" in peer || !isNamed(peer))) {
      const detail = `"${wanted}" ${nativeAdvice}`;
      return { refusal: "peer_unknown", detail, candidates: peers.map(({ name }) => name) };
    }
    if ("refusal" in peer) return { ...peer, detail: [peer.detail, ...problems].join(". Also, ") };
    if (request.expect_id && request.expect_id.trim() !== peer.id) {
      const detail = `"${peer.name}" is now another session, ${peer.id}; list the peers again`;
      return { refusal: "peer_changed", detail };
    }
    if (peer.state === "unreachable") {
      return {
        refusal: "peer_unreachable",
        detail: `"${peer.name}" is unreachable: ${peer.reason}`,
      };
    }
    const thread = request.in_reply_to;
    const asker = thread &&
      (await readMessages(logDir, { thread })).records.find(({ id }) => id === thread)?.from;
    if (asker && asker.id !== peer.id && asker.name !== peer.name) {
      const detail = `${thread} came from "${asker.name}", not from "${peer.name}"; ` +
        "answer its sender, or leave out in_reply_to";
      return { refusal: "reply_misrouted", detail };
    }
    return peer;
  }

  /** Throws only if nothing was attempted. */
  async #post(request: SendRequest, from: Party, peer: Peer): Promise<SendResult> {
    const { message: text, in_reply_to, answers, urgent, expect_reply = false } = request;
    const id = newMessageId();
    const to = partyOf(peer);
    const { method } = peer.app.sessions;
    const answering = await this.#messageAnswered(from, peer, in_reply_to);
    const store = await this.options.throughHome?.(from, peer);
    const admission = this.#limits.admit(peer, { text, in_reply_to, answering });
    if ("refusal" in admission) {
      await this.#note(id, { kind: "dropped", reason: admission.refusal, from, to });
      return { delivered: false, message_id: id, ...admission };
    }
    const delivery = urgent ? "steer" : "queue";
    const intent = { expect_reply, in_reply_to, answers, delivery, via: store && "home" };
    await this.#log(id, { direction: "out", from, to, text, method, delivered: false, ...intent })
      .catch((error) => {
        admission.undo();
        throw error;
      });

    // In order, or a quick verdict could be overwritten by the hold that came before it.
    let noted = Promise.resolve();
    const noteOutcome = (outcome: Delivery, request_id?: string): Promise<void> => {
      const { delivered, held, notice: detail } = outcome;
      const fields = { kind: "outcome", delivered, held, detail, request_id };
      noted = noted.then(() => this.#note(id, fields));
      return noted;
    };
    try {
      const message = { id, from, text, inReplyTo: in_reply_to, expectReply: expect_reply };
      const common = { id, urgent, onVerdict: noteOutcome };
      const stored = await store?.({ ...common, text, footer: footerOf(message, peer) });
      if (stored) {
        const { request_id, ...outcome } = stored;
        await noteOutcome(outcome, request_id);
        return { ...outcome, method, message_id: id };
      }
      const outgoing = { ...common, from: from.name, text: envelope(message, peer) };
      const outcome = await peer.deliver(outgoing);
      await noteOutcome(outcome);
      return { ...outcome, method, message_id: id };
    } catch (error) {
      admission.undo();
      const failure = failureOf(error);
      await noteOutcome({ delivered: false, notice: failure.detail });
      return { delivered: false, method, message_id: id, ...failure };
    }
  }

  /** The peer's own message that a send follows: the one that it names, or else the latest. */
  async #messageAnswered(self: Party, peer: Peer, named?: string): Promise<string | undefined> {
    // Reading the log is the slow part of a send.
    if (!named && !this.#limits.hasSentTo(peer)) return undefined;
    const { records } = await readMessages(this.options.logDir, { peer: peer.id });
    const heard = records.filter(({ from, to, kind }) =>
      kind === undefined && from?.id === peer.id && to?.id === self.id
    );
    if (named) return heard.find(({ id }) => id === named)?.id;
    const lastSaid = records.findLastIndex(({ from, to }) =>
      from?.id === self.id && to?.id === peer.id
    );
    return heard.findLast((message) => records.indexOf(message) > lastSaid)?.id;
  }

  #log(id: string, fields: object): Promise<void> {
    const { logDir, clock } = this.options;
    return appendToLog(logDir, { id, at: new Date(clock.now()).toISOString(), ...fields });
  }

  /** Logs what has already happened, and never throws: a full disk must not turn a delivery into a failure. */
  #note(id: string, fields: object): Promise<void> {
    return this.#log(id, fields)
      .catch((error) => this.options.warn(`the outcome of ${id} is not logged: ${explain(error)}`));
  }
}

function failureOf(error: unknown): Refusal & Pick<SendResult, "peer_state"> {
  const detail = explain(error);
  if (hasCode(error, "peer_unreachable")) {
    return { refusal: "peer_unreachable", detail, peer_state: "unreachable" };
  }
  const refusal = "delivery_failed";
  if (hasCode(error, "no_answer")) {
    return { refusal, detail: `${detail}. It may still arrive, so a retry could repeat it` };
  }
  return { refusal, detail: error instanceof TincanError ? detail : `${detail}; try again` };
}

function partyOf({ app, name, cwd, id }: Peer): Party {
  return { runtime: app.id, name, cwd, id };
}

function senderOf({ self, app }: Directory): Party {
  if (self) return partyOf(self);
  return {
    runtime: app?.id ?? "other",
    name: slugOf(basename(Deno.cwd())) || "agent",
    cwd: Deno.cwd(),
  };
}

/** In UTF-16 units. */
const MAX_MESSAGE_LENGTH = 100_000;
const SHORT_WINDOW_MS = MINUTE;
const LONG_WINDOW_MS = 10 * MINUTE;

interface OverLimit {
  refusal: "too_large" | "identical_repeat" | "rate_limited" | "queue_full";
  detail: string;
}

interface Send {
  text: string;
  in_reply_to?: string;
  /** The peer's message that this one follows. */
  answering?: string;
}

/**
 * Keeps two agents from talking each other into a loop. The first send that follows each of the
 * peer's messages is a conversation's turn and no flood, so only the longer window counts it.
 */
class SendLimits {
  #sends: (Send & { to: string; at: number; isTurn: boolean })[] = [];

  constructor(private readonly clock: Clock) {}

  hasSentTo({ key }: Peer): boolean {
    return this.#sends.some(({ to, at }) => to === key && this.clock.now() - at < SHORT_WINDOW_MS);
  }

  /** Counts a send at once, so that parallel calls see it. `undo` is for one that then fails. */
  admit(
    { key, app }: Peer,
    { text, in_reply_to, answering }: Send,
  ): OverLimit | { undo(): void } {
    if (text.length > MAX_MESSAGE_LENGTH) {
      const detail = `the message has ${text.length} characters and the limit is ` +
        `${MAX_MESSAGE_LENGTH}; put it in a file and send the path`;
      return { refusal: "too_large", detail };
    }
    const now = this.clock.now();
    this.#sends = this.#sends.filter(({ at }) => now - at < LONG_WINDOW_MS);
    const long = this.#sends.filter(({ to }) => to === key);
    const short = long.filter(({ at }) => now - at < SHORT_WINDOW_MS);
    if (short.some((send) => send.text === text && send.in_reply_to === in_reply_to)) {
      const detail = "this peer was sent the same text within the last minute; do not resend it";
      return { refusal: "identical_repeat", detail };
    }
    const full = (sends: { at: number }[], windowMs: number): string =>
      `this peer was sent ${sends.length} messages within ${formatDuration(windowMs)}, so this ` +
      `one was dropped; send nothing for ${Math.ceil((sends[0]!.at + windowMs - now) / SECOND)}s`;
    const isTurn = answering !== undefined && !long.some((send) => send.answering === answering);
    const unprompted = short.filter((send) => !send.isTurn);
    if (!isTurn && unprompted.length >= app.sessions.budget.perMinute) {
      return { refusal: "rate_limited", detail: full(unprompted, SHORT_WINDOW_MS) };
    }
    if (long.length >= app.sessions.budget.perTenMinutes) {
      return { refusal: "queue_full", detail: full(long, LONG_WINDOW_MS) };
    }
    const send = { to: key, text, in_reply_to, answering, isTurn, at: now };
    this.#sends.push(send);
    return {
      undo: () => {
        this.#sends = this.#sends.filter((other) => other !== send);
      },
    };
  }
}
