import { concatBytes } from "../protocol/bytes.ts";
import { pathPart } from "../protocol/checks.ts";
import type {
  Download,
  LocalFile,
  MailboxClient,
  Polling,
  RunsClient,
  Taking,
  Waiting,
} from "../protocol/client.ts";
import { SECOND } from "../protocol/duration.ts";
import { TincanError } from "../protocol/errors.ts";
import { BATCH_BYTES, DEFAULT_TRACES, MAX_POLL_SECONDS } from "../protocol/limits.ts";
import type { LogPage, LogQuery } from "../protocol/log.ts";
import { refuse, UNKNOWN_ID } from "../protocol/refusals.ts";
import type * as wire from "../protocol/wire.ts";
import { VERSION } from "../host/build.ts";
import { sha256 } from "../host/sha256.ts";
import type { Mailbox } from "./engine.ts";
import { ack, answerQuestion, cancel, get, groupMembers, openAsks } from "./mailbox/follow.ts";
import { abandon, claim, progress, reply } from "./mailbox/handle.ts";
import type { LongPoll } from "./mailbox/long_poll.ts";
import { peek, poll, recentMail, release, renew } from "./mailbox/poll.ts";
import {
  claimForRun,
  giveBack,
  keepRun,
  recordRun,
  reportListener,
  waiters,
} from "./mailbox/runs.ts";
import { send } from "./mailbox/send.ts";
import { endSession, openClaims } from "./mailbox/sessions.ts";
import { recentTraces, trace } from "./mailbox/trace.ts";
import type { Agent } from "./store/agent_table.ts";
import { roster, setAbout } from "./team/roster.ts";

/** Gives the mailbox and the caller afresh for each call, since either may have changed. */
export type Enter = () => Promise<
  {
    mailbox: Mailbox;
    caller: Agent | "admin";
    /** Called once a request of the caller's has been queued. */
    afterQueuing?(): Promise<void>;
  }
>;

/** A mailbox in this process, as rooms and the gateway use it. */
export class LocalClient implements MailboxClient {
  openClaims: wire.OpenClaim[] = [];

  /** `unknownIdHint` is added to the refusal of an id that this mailbox does not have. */
  constructor(
    readonly address: string,
    private readonly enter: Enter,
    private readonly unknownIdHint?: string,
  ) {}

  get runs(): RunsClient {
    return {
      waiters: (after, waiting) =>
        this.#longPoll(waiting, (mailbox, agent, poll) => waiters(mailbox, agent, after, poll)),
      claim: (id) => this.#asAgent((mailbox, agent) => claimForRun(mailbox, agent, id)),
      keep: (waiting) => this.#longPoll(waiting, keepRun),
      giveBack: (how) => this.#asAgent((mailbox, agent) => giveBack(mailbox, agent, how)),
      record: (run, ids) => this.#asAgent((mailbox, agent) => recordRun(mailbox, agent, run, ids)),
      report: (report) => this.#asAgent((mailbox, agent) => reportListener(mailbox, agent, report)),
    };
  }

  send(draft: wire.Draft): Promise<wire.AgentRequest> {
    return this.#asAgent(
      async (mailbox, agent) => (await send(mailbox, agent, draft)).sent,
      { queues: true },
    );
  }

  get(id: string, waiting: Waiting): Promise<wire.Result> {
    return this.#longPoll(
      waiting,
      (mailbox, agent, options) =>
        get(mailbox, agent, pathPart(id), { ...options, keepUnseen: true }),
    );
  }

  ack(acks: wire.Ack[]): Promise<void> {
    return this.#asAgent((mailbox, agent) => ack(mailbox, agent, acks));
  }

  answer(id: string, body: string): Promise<wire.AgentRequest> {
    return this.#asAgent(
      (mailbox, agent) => answerQuestion(mailbox, agent, pathPart(id), { body }),
      { queues: true },
    );
  }

  async cancel(id: string, { force = false } = {}): Promise<void> {
    await this.#asAgent((mailbox, agent) => cancel(mailbox, agent, pathPart(id), force));
  }

  openAsks(): Promise<wire.Result[]> {
    return this.#asAgent(openAsks);
  }

  group(id: string): Promise<{ id: string; to: string }[]> {
    return this.#asAgent((mailbox, agent) => groupMembers(mailbox, agent, pathPart(id)));
  }

  poll(
    { taker, leaseOnly, urgentOnly, budget = BATCH_BYTES, ...polling }: Taking,
  ): Promise<wire.Delivery | undefined> {
    const taking = {
      taker,
      budget,
      urgentOnly,
      withReplies: !leaseOnly,
      claimBefore: leaseOnly ? 0 : Infinity,
    };
    return this.#longPoll(polling, (mailbox, agent, options) => {
      mailbox.presence.polled(agent, polling.wake, true);
      return poll(mailbox, agent, { ...options, ...taking });
    });
  }

  peek(
    { after = 0, budget = BATCH_BYTES, ...polling }: Polling & { after?: number },
  ): Promise<wire.Peek | undefined> {
    return this.#longPoll(polling, (mailbox, agent, options) => {
      mailbox.presence.polled(agent, polling.wake, true);
      return peek(mailbox, agent, { ...options, after, budget, withReplies: true });
    });
  }

  claim(id: string, claimant = {}): Promise<wire.AgentRequest> {
    return this.#asAgent((mailbox, agent) => claim(mailbox, agent, pathPart(id), claimant));
  }

  async release(taker: string): Promise<void> {
    await this.#asAgent((mailbox, agent) => release(mailbox, agent, taker));
  }

  renew(taker: string): Promise<string[]> {
    return this.#asAgent((mailbox, agent) => renew(mailbox, agent, taker));
  }

  abandon(id: string, reason: string): Promise<void> {
    return this.#asAgent((mailbox, agent) => abandon(mailbox, agent, pathPart(id), reason));
  }

  progress(id: string, note: string, step?: boolean): Promise<void> {
    return this.#asAgent((mailbox, agent) => progress(mailbox, agent, pathPart(id), note, step));
  }

  reply(id: string, draft: wire.ReplyDraft): Promise<wire.Reply> {
    return this.#asAgent((mailbox, agent) => reply(mailbox, agent, pathPart(id), draft));
  }

  recentMail(budget = BATCH_BYTES): Promise<wire.RecentMail> {
    return this.#asAgent((mailbox, agent) => recentMail(mailbox, agent, budget));
  }

  endSession(): Promise<void> {
    return this.#asAgent(endSession);
  }

  upload({ path, name, mime, size }: LocalFile): Promise<{ id: string }> {
    return this.#asAgent(async (mailbox, agent) => {
      const { upload } = await import("./attachments/transfer.ts");
      using file = await Deno.open(path);
      const arriving = { name, contentType: mime, contentLength: size, body: file.readable };
      return { id: (await upload(mailbox, agent, arriving)).id };
    });
  }

  download(id: string): Promise<Download> {
    return this.#call(async (mailbox, caller) => {
      const { download } = await import("./attachments/transfer.ts");
      const { attachment, body } = await download(mailbox, caller, pathPart(id));
      const bytes = concatBytes(await Array.fromAsync(body));
      if (sha256(bytes) === attachment.sha256) {
        return { id: attachment.id, mime: attachment.mime, bytes };
      }
      throw new TincanError(`attachment ${attachment.id} is damaged: its SHA-256 does not match`, {
        hint: "have the file sent again",
      });
    });
  }

  roster(): Promise<wire.Roster> {
    return this.#call((mailbox) => ({ agents: roster(mailbox), relay_version: VERSION }));
  }

  setAbout(about: string): Promise<{ name: string; about: string }> {
    return this.#asAgent((mailbox, agent) => setAbout(mailbox, agent, about));
  }

  async search(query: string, limit?: number): Promise<wire.SearchHit[]> {
    const { search } = await import("./search/search.ts");
    return await this.#call((mailbox, caller) => search(mailbox, caller, query, limit));
  }

  trace(id: string): Promise<wire.Trace> {
    return this.#call((mailbox, caller) => trace(mailbox, caller, pathPart(id)));
  }

  async log(query: LogQuery, { until, signal }: Waiting = { until: 0 }): Promise<LogPage> {
    const { readLog } = await import("./mailbox/log.ts");
    return await this.#call((mailbox, caller) =>
      readLog(mailbox, caller, query, { seconds: secondsUntil(mailbox, until), signal })
    );
  }

  recentTraces(limit = DEFAULT_TRACES): Promise<wire.Result[]> {
    return this.#call(({ store }, caller) => {
      if (caller !== "admin") throw refuse.notAdmin();
      return recentTraces(store, limit);
    });
  }

  async #call<T>(
    work: (mailbox: Mailbox, caller: Agent | "admin") => T | Promise<T>,
    { queues = false } = {},
  ): Promise<T> {
    const { mailbox, caller, afterQueuing } = await this.enter();
    try {
      mailbox.store.db.checkCaches();
      const result = await work(mailbox, caller);
      if (queues) await afterQueuing?.();
      if (caller !== "admin") this.openClaims = openClaims(mailbox.store, caller);
      return result;
    } catch (error) {
      if (
        this.unknownIdHint && error instanceof TincanError &&
        UNKNOWN_ID.test(error.details.code ?? "")
      ) {
        error.details.hint += `. ${this.unknownIdHint}`;
      }
      throw error;
    }
  }

  #asAgent<T>(
    work: (mailbox: Mailbox, agent: Agent) => T | Promise<T>,
    options = { queues: false },
  ): Promise<T> {
    return this.#call((mailbox, caller) => {
      if (caller === "admin") throw refuse.agentRoute();
      return work(mailbox, caller);
    }, options);
  }

  #longPoll<T>(
    { until, signal }: Waiting,
    work: (mailbox: Mailbox, agent: Agent, options: LongPoll) => Promise<T>,
  ): Promise<T> {
    return this.#asAgent(async (mailbox, agent) => {
      signal?.throwIfAborted();
      const seconds = secondsUntil(mailbox, until);
      using _place = mailbox.longPolls.enter(agent.id, { seconds });
      const result = await work(mailbox, agent, { seconds, signal });
      signal?.throwIfAborted();
      // A room stops when its folder is deleted, or its database fails.
      const { reason } = mailbox.stopping;
      if (!result && reason instanceof TincanError) throw reason;
      return result;
    });
  }
}

function secondsUntil({ clock }: Mailbox, until: number): number {
  return Math.max(0, Math.min((until - clock.now()) / SECOND, MAX_POLL_SECONDS));
}
