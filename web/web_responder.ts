import { explain, hasCode, isExpected, TincanError } from "../protocol/errors.ts";
import type { AgentRequest } from "../protocol/wire.ts";
import type { Clock } from "../host/async.ts";
import type { Answer, Responder } from "../client/service/serve_requests.ts";
import type { ServiceFiles } from "../client/service/service_files.ts";
import { awaitAnswer, REQUEST_MS, takeBaseline, turnsIn } from "./await_answer.ts";
import type { Link } from "./browser/bridge.ts";
import { type Baseline, Journal, JsonStore, type Send } from "./journal.ts";
import { answerOf, type Message, readMessage, replyBody } from "./messages.ts";

/** Failures that come before the click. After any other, the message may have been sent. */
const BEFORE_THE_CLICK = ["page", "signed_out", "challenge", "draft"];

interface WebParts extends Link {
  files: ServiceFiles;
  clock: Clock;
  warn(text: string): void;
}

/** Types each request into the owner's account at most once, and replies with the site's answer. */
export class WebResponder implements Responder {
  readonly #journal: Journal;
  /** Each asker's latest conversation. */
  readonly #threads: JsonStore<string>;

  constructor(private readonly parts: WebParts) {
    this.#journal = new Journal(parts.files.own("journal.json"), parts.clock);
    const repair = "the owner can delete it, and each asker then starts a new chat";
    this.#threads = new JsonStore(parts.files.own("state.json"), repair);
  }

  async answer(request: AgentRequest, signal: AbortSignal): Promise<Answer> {
    const until = this.parts.clock.now() + REQUEST_MS;
    const leftOut = request.attachments?.length
      ? [`The request's attachments were left out: only text goes to ${this.parts.site.label}.`]
      : [];
    const notes = [...leftOut];
    let send = this.#journal.get(request.id);
    let message: Message;
    let conversation: string | undefined;
    try {
      message = readMessage(request, this.parts.site);
      const own = this.#threads.get(request.from);
      conversation = message.thread === "new" ? undefined : message.thread ?? own;
      if (!message.text) return await this.#latestAnswer(message.thread === own ? own : undefined);
      send ??= await this.#send(request, message, conversation, { notes, signal });
    } catch (error) {
      signal.throwIfAborted();
      if (!isExpected(error)) throw error;
      const fate = send ? "The message may have been sent." : "Nothing was sent.";
      return {
        status: "failed",
        body: replyBody([`${explain(error)}. ${fate}`, ...leftOut], conversation),
      };
    }
    return await this.#collect(request, message.text, send, { notes, until, signal });
  }

  settled(id: string): void {
    this.#journal.settle(id);
  }

  /** Throws only if the message is certain not to have been sent. */
  async #send(
    { id }: AgentRequest,
    { text, thread }: Message,
    conversation: string | undefined,
    { notes, signal }: { notes: string[]; signal: AbortSignal },
  ): Promise<Send> {
    const { site, bridge, clock, warn } = this.parts;
    let baseline: Baseline;
    try {
      baseline = await takeBaseline(this.parts, text, conversation);
    } catch (error) {
      if (thread || !conversation || !hasCode(error, "not_found")) throw error;
      notes.push("Your earlier conversation is gone, so this is a new one.");
      conversation = undefined;
      baseline = await takeBaseline(this.parts, text);
    }

    const { tab } = await bridge.call(site, "send", { step: "fill", text, conversation });
    const send = { ...baseline, isNew: !conversation, conversation, tab, sentAt: clock.now() };
    try {
      signal.throwIfAborted();
      this.#journal.record(id, send);
    } catch (error) {
      await this.#close(tab);
      throw error;
    }
    try {
      const clicked = await bridge.call(site, "send", { step: "click", tab });
      return { ...send, conversation: clicked.conversation, isClicked: true };
    } catch (error) {
      if (!BEFORE_THE_CLICK.some((code) => hasCode(error, code))) {
        warn(`looking for request ${id}'s message, since its click is in doubt: ${explain(error)}`);
        return send;
      }
      this.#journal.forget(id);
      await this.#close(tab);
      throw error;
    }
  }

  async #collect(
    { id, from }: AgentRequest,
    text: string,
    send: Send,
    { notes, until, signal }: { notes: string[]; until: number; signal: AbortSignal },
  ): Promise<Answer> {
    let { conversation } = send;
    const onFound = (found: string): void => {
      conversation = found;
      // The send is already in the journal, so a failure here must not cost the answer.
      try {
        this.#journal.record(id, { ...send, conversation });
        this.#threads.update((threads) => threads.set(from, found));
      } catch (error) {
        this.parts.warn(`could not record the conversation of request ${id}: ${explain(error)}`);
      }
    };
    if (conversation) onFound(conversation);
    const { clock, site } = this.parts;
    const ending = await awaitAnswer(this.parts, text, send, { clock, until, signal, onFound });
    if ("turn" in ending) {
      const answer = await answerOf(this.parts, conversation!, ending.turn, notes);
      await this.#close(send.tab);
      return answer;
    }

    // The tab stays open, since closing it could stop the answer. It closes itself later.
    const isSure = ending.wasSeen || (send.isClicked && !ending.isMissing);
    const fate = isSure ? "The message was sent" : "The message may have been sent";
    const next = conversation
      ? "Do not send it again. For the reply, ask later with only the line below."
      : `Before sending it again, have the owner or the history agent look in ${site.label}.`;
    return {
      status: "failed",
      body: replyBody([`${fate}, but ${ending.problem}. ${next}`, notes.join(" ")], conversation),
    };
  }

  /** A request that only names the asker's own conversation collects a reply that came late. */
  async #latestAnswer(own: string | undefined): Promise<Answer> {
    const turn = own && (await turnsIn(this.parts, own)).at(-1);
    if (turn) return await answerOf(this.parts, own, turn);
    throw new TincanError("there is no message", { hint: "put it after the threading line" });
  }

  async #close(tab: number): Promise<void> {
    const { site, bridge, warn } = this.parts;
    try {
      await bridge.call(site, "close", { tab });
    } catch (error) {
      warn(`a tab is left to close itself: ${explain(error)}`);
    }
  }
}
