import { checkBodySize, pathPart } from "../../protocol/checks.ts";
import type {
  Download,
  LocalFile,
  MailboxClient,
  Polling,
  Replying,
  RunsClient,
  Sending,
  Taking,
  Transfer,
  Waiting,
  Writing,
} from "../../protocol/client.ts";
import { SECOND } from "../../protocol/duration.ts";
import { hasCode, hasStatus, TincanError } from "../../protocol/errors.ts";
import type { LogPage, LogQuery } from "../../protocol/log.ts";
import type * as wire from "../../protocol/wire.ts";
import { sleep } from "../../host/async.ts";
import { type CallOptions, Connection, WRITE_TIME_LIMIT_MS } from "./connection.ts";
import { isRetryable, TOO_OLD } from "./failures.ts";

/** A relay's routes for agents, one method each. */
export class HttpClient implements MailboxClient {
  /** `begun` has the long polls that a write has begun, by request id or by taker. */
  constructor(
    readonly connection: Connection,
    private readonly begun = new Map<string, Promise<wire.SecondAnswer<unknown> | undefined>>(),
  ) {}

  /** The same client, but making only one try at each call. */
  tryingOnce(): HttpClient {
    const connection = new Connection({ ...this.connection.options, timeLimitMs: 0 });
    return new HttpClient(connection, this.begun);
  }

  get address(): string {
    return this.connection.options.address.relay;
  }

  get openClaims(): wire.OpenClaim[] {
    return this.connection.openClaims;
  }

  get runs(): RunsClient {
    // One try, since a listener does its own retrying.
    const wait = <T>(method: "GET" | "POST", path: string, waiting: Waiting, after?: number) =>
      this.connection.call<T>(method, path, {
        query: { after },
        longPoll: { parameter: "wait", until: waiting.until },
        signal: waiting.signal,
        timeLimitMs: 0,
      });
    return {
      waiters: (after, waiting) => wait("GET", "/v1/runs/waiters", waiting, after),
      claim: (id) => this.#write(`/v1/runs/claim/${pathPart(id)}`, {}),
      keep: (waiting) => wait("POST", "/v1/runs/keep", waiting),
      giveBack: (json) => this.#write("/v1/runs/give-back", { json }),
      record: (run, requests) => this.#write("/v1/runs/record", { json: { run, requests } }),
      report: (json) => this.connection.call("PUT", "/v1/listener", { json }),
    };
  }

  async send(
    draft: wire.Draft & { idempotency_key: string },
    { thenGet, ...options }: Sending = {},
  ): Promise<wire.AgentRequest> {
    checkBodySize(draft.body);
    if (draft.urgent) await this.#need("urgent", "urgent requests");
    if (draft.kind === "ping") await this.#need("ping", "pings");
    if (draft.continues) await this.#need("threads", "follow-ups");
    if (draft.ttl_ms !== undefined) await this.#need("ttl", "setting a request's lifetime");
    if (draft.group) await this.#need("groups", "asking several agents at once");
    if (draft.to.includes("/")) await this.#need("workspaces", "sending to a workspace");
    let knowsKeys: Promise<boolean> | undefined;
    // A relay that lacks keys ignores them, and would queue the request a second time.
    const mayRepeat = (): Promise<boolean> =>
      knowsKeys ??= this.capabilities({ timeLimitMs: WRITE_TIME_LIMIT_MS }).then(
        (capabilities) => capabilities.idempotency_key === true,
        (error) => isRetryable(error) ? false : Promise.reject(error),
      );
    let waiting: Promise<wire.SecondAnswer<unknown> | undefined> | undefined;
    const sent = await this.#write<wire.AgentRequest>("/v1/send", {
      ...options,
      json: draft,
      mayRepeat,
      followedBy: thenGet && {
        longPoll: { parameter: "wait", until: thenGet.until },
        signal: thenGet.signal,
        onBegun: (second) => waiting = second,
      },
    });
    // A warning may end the ask with no `get`, and a later one must not be given old news.
    if (waiting && !sent.warning) this.begun.set(sent.id, waiting);
    return sent;
  }

  get(id: string, { until, signal }: Waiting): Promise<wire.Result> {
    return this.#longPoll(id, `/v1/requests/${pathPart(id)}`, {
      query: { keep: 1 },
      longPoll: { parameter: "wait", until },
      signal,
    });
  }

  async poll(taking: Taking): Promise<wire.Delivery | undefined> {
    if (taking.urgentOnly) await this.#need("poll_urgent", "taking only urgent requests");
    return await this.#poll(taking, takingQuery(taking), taking.taker);
  }

  peek({ after, ...polling }: Polling & { after?: number }): Promise<wire.Peek | undefined> {
    return this.#poll(polling, { peek: 1, after });
  }

  claim(id: string, query: { taker?: string; as?: string } = {}): Promise<wire.AgentRequest> {
    return this.#write(`/v1/requests/${pathPart(id)}/claim`, { query });
  }

  recentMail(budget?: number): Promise<wire.RecentMail> {
    return this.connection.call("GET", "/v1/inbox/recent", { query: { budget } });
  }

  async release(taker: string, options: Pick<CallOptions, "timeLimitMs"> = {}): Promise<void> {
    await this.connection.call("POST", "/v1/poll/release", { ...options, json: { taker } });
  }

  async renew(taker: string): Promise<string[]> {
    const options = { json: { taker } };
    return (await this.connection.call<{ ids: string[] }>("POST", "/v1/poll/renew", options)).ids;
  }

  async abandon(id: string, reason: string): Promise<void> {
    await this.#write(`/v1/requests/${pathPart(id)}/abandon`, { json: { reason } });
  }

  async reply(
    id: string,
    draft: wire.ReplyDraft,
    { thenPoll, onFailure }: Replying = {},
  ): Promise<wire.Reply> {
    checkBodySize(draft.body);
    if (draft.status === "needs_input") {
      await this.#need("needs_input", "questions back", { onFailure });
    }
    return await this.#write(`/v1/requests/${pathPart(id)}/reply`, {
      json: draft,
      onFailure,
      ifUnsure: "the reply may have been stored; sending the same one again is safe",
      followedBy: thenPoll && {
        ...pollOptions(thenPoll, takingQuery(thenPoll)),
        onBegun: (second) => this.begun.set(thenPoll.taker, second),
      },
    });
  }

  async cancel(id: string, { force = false } = {}): Promise<void> {
    if (force) await this.#need("runs", "cancelling by force");
    let repeated = false;
    try {
      await this.#write(`/v1/requests/${pathPart(id)}/cancel`, {
        query: { force: force ? 1 : undefined },
        mayRepeat() {
          repeated = true;
          return true;
        },
      });
    } catch (error) {
      // A second cancel is 409, so one whose answer was lost has to be recognised.
      if (!repeated || !hasStatus(error, 409)) throw error;
      if ((await this.get(id, { until: 0 })).status !== "cancelled") throw error;
    }
  }

  async ack(acks: wire.Ack[]): Promise<void> {
    const ids = acks.filter(({ generation }) => !generation).map(({ id }) => id);
    const json = { ids, acks: acks.filter(({ generation }) => generation) };
    await this.#write("/v1/replies/ack", { json });
  }

  async progress(id: string, note: string, step?: boolean): Promise<void> {
    await this.#write(`/v1/requests/${pathPart(id)}/progress`, { json: { note, step } });
  }

  async answer(id: string, body: string): Promise<wire.AgentRequest> {
    // Naming the question makes a retry harmless.
    const { reply } = await this.get(id, { until: 0 });
    const json = {
      body,
      generation: reply?.status === "needs_input" ? reply.generation : undefined,
    };
    return await this.#write(`/v1/requests/${pathPart(id)}/answer`, { json });
  }

  async openAsks(): Promise<wire.Result[]> {
    return (await this.connection.call<{ asks: wire.Result[] }>("GET", "/v1/asks")).asks;
  }

  group(id: string): Promise<{ id: string; to: string }[]> {
    return this.connection.call("GET", `/v1/groups/${pathPart(id)}`);
  }

  async search(q: string, limit?: number): Promise<wire.SearchHit[]> {
    type Answer = { results: wire.SearchHit[] | null };
    const query = { q, limit };
    return (await this.connection.call<Answer>("GET", "/v1/search", { query })).results ?? [];
  }

  setAbout(about: string): Promise<{ name: string; about: string }> {
    return this.connection.call("PUT", "/v1/about", { json: { about } });
  }

  async endSession(): Promise<void> {
    await this.connection.call("POST", "/v1/session/end", { timeLimitMs: 0 });
  }

  async join(code: string, onlyAs?: string): Promise<string> {
    const json = { code, only_as: onlyAs };
    const ifUnsure = "the join may have worked; running it again with the same code is safe";
    return (await this.#write<{ name: string }>("/v1/join", { json, ifUnsure })).name;
  }

  whoami(): Promise<wire.Whoami> {
    return this.connection.call("GET", "/v1/whoami");
  }

  async roster(): Promise<wire.Roster> {
    const roster = await this.connection.call<wire.Roster>("GET", "/v1/agents");
    return { ...roster, agents: roster.agents?.map(inOurWords) ?? [] };
  }

  /** Does nothing if the relay is too old to show the owner such faults. */
  async reportAllowlist(json: wire.AllowlistFaults): Promise<void> {
    if ((await this.capabilities()).settings_faults === undefined) return;
    await this.connection.call("PUT", "/v1/allowlist-faults", { json });
  }

  trace(id: string): Promise<wire.Trace> {
    return this.connection.call("GET", `/v1/trace/${pathPart(id)}`);
  }

  log(query: LogQuery, { until, signal }: Waiting = { until: 0 }): Promise<LogPage> {
    const longPoll = { parameter: "wait", until } as const;
    // One try: the other mailboxes are waiting, and a follower does its own retrying.
    const options = { query: { ...query }, longPoll, signal, timeLimitMs: 0 };
    return this.connection.call("GET", "/v1/log", options);
  }

  async recentTraces(limit?: number): Promise<wire.Result[]> {
    type Answer = { traces: wire.Result[] | null };
    const { traces } = await this.connection.call<Answer>("GET", "/v1/trace", { query: { limit } });
    return traces ?? [];
  }

  async upload(file: LocalFile, options: Transfer): Promise<{ id: string }> {
    await this.#need("attachments", "attachments", options);
    return await (await import("./transfer.ts")).upload(this.connection, file, options);
  }

  async download(id: string, options: Transfer): Promise<Download> {
    return await (await import("./transfer.ts")).download(this.connection, pathPart(id), options);
  }

  async capabilities(options?: CallOptions): Promise<wire.Capabilities> {
    try {
      return await this.connection.call("GET", "/v1/capabilities", options);
    } catch (error) {
      if (hasCode(error, TOO_OLD)) return {};
      throw error;
    }
  }

  /** A relay ignores a field that it does not know, and would quietly do something else. */
  async #need(
    feature: keyof wire.Capabilities,
    what: string,
    { onFailure }: Writing = {},
  ): Promise<void> {
    const has = await this.capabilities({ timeLimitMs: WRITE_TIME_LIMIT_MS, onFailure });
    // Go relays do not list urgent and ping, but one that has groups has them.
    if (has[feature] ?? ((feature === "urgent" || feature === "ping") && has.groups)) return;
    throw new TincanError(`the relay is too old for ${what}`, {
      code: TOO_OLD,
      hint: "nothing was sent; upgrade the relay",
    });
  }

  async #poll<T extends Partial<wire.Delivery & wire.Peek>>(
    polling: Polling,
    query: CallOptions["query"],
    taker = "",
  ): Promise<T | undefined> {
    const { until, signal } = polling;
    const mail = await this.#longPoll<T | undefined>(
      taker,
      "/v1/poll",
      pollOptions(polling, query),
    );
    if (!mail || mail.waiting || mail.requests?.length || mail.replies?.length) return mail;
    if (mail.requests_remaining || mail.replies_remaining) return mail;
    // A Go relay answers 200 with no mail to announce an upgrade. Callers then ask again at once.
    const { clock } = this.connection.options;
    if (until > clock.now()) await sleep(clock, Math.min(SECOND, until - clock.now()), signal);
  }

  /** Makes the call, unless a write has begun it under that name and it ends well. */
  async #longPoll<T>(name: string, path: string, options: CallOptions): Promise<T> {
    const begun = this.begun.get(name);
    this.begun.delete(name);
    const second = begun && await begun;
    if (!second) return await this.connection.call("GET", path, options);
    this.connection.openClaims = second.held!;
    return second.answer as T;
  }

  #write<T>(path: string, options: CallOptions): Promise<T> {
    return this.connection.call("POST", path, { ...options, timeLimitMs: WRITE_TIME_LIMIT_MS });
  }
}

function takingQuery({ taker, leaseOnly, urgentOnly }: Taking): CallOptions["query"] {
  const urgent = urgentOnly ? 1 : undefined;
  return leaseOnly ? { taker, replies: "none", urgent } : { taker, claim: 1, urgent };
}

function pollOptions(
  { until, signal, wake, budget }: Polling,
  query: CallOptions["query"],
): CallOptions {
  return {
    query: { replies: "keep", wake, budget, ...query },
    longPoll: { parameter: "hold", until },
    timeLimitMs: wake ? 0 : undefined,
    signal,
  };
}

/** A Go relay has its own names for three fields. */
function inOurWords(
  entry: wire.RosterEntry & { good_at?: string; queued?: number; oldest_queued_at?: string },
): wire.RosterEntry {
  const { good_at, queued, oldest_queued_at } = entry;
  return {
    ...entry,
    ...good_at && { about: good_at },
    ...queued && { waiting: queued, oldest_request: oldest_queued_at },
  };
}
