import { checkBodySize } from "../protocol/body_size.ts";
import { KIB } from "../protocol/limits.ts";
import { hasCode, hasStatus } from "../protocol/tincan_error.ts";
import type * as wire from "../protocol/wire.ts";
import { systemRandom } from "../host/random.ts";
import { type CallOptions, type Connection, WRITE_PATIENCE_MS } from "./connection.ts";
import { isPassing, TOO_OLD } from "./failures.ts";
import { pathPart } from "./path_part.ts";

export interface Waiting {
  /** When to stop waiting, in Unix milliseconds. The relay may answer sooner. */
  until: number;
  signal?: AbortSignal;
}

export interface Polling extends Waiting {
  /** Set by a long-running watcher. It reports its method, and does its own backing off. */
  wake?: wire.SelfWake;
}

/** A value for `idempotency_key` or `taker`. */
export function newKey(): string {
  return systemRandom(12).toHex();
}

/** An agent's side of the wire, one method per route. */
export class AgentClient {
  constructor(readonly connection: Connection) {}

  /** Sends at most once under the draft's key, however often it has to try. */
  send(
    draft: wire.Draft & { idempotency_key: string },
    options: Pick<CallOptions, "ifUnsure" | "signal"> = {},
  ): Promise<wire.AgentRequest & { status?: wire.Status }> {
    checkBodySize(draft.body);
    let knowsKeys: Promise<boolean> | undefined;
    return this.#write("/v1/send", {
      ...options,
      json: draft,
      // A relay that lacks keys ignores them, and would queue the request a second time.
      mayRepeat: () =>
        knowsKeys ??= this.capabilities(WRITE_PATIENCE_MS).then(
          (capabilities) => capabilities.idempotency_key === true,
          (error) => isPassing(error) ? false : Promise.reject(error),
        ),
    });
  }

  /** Marks no reply seen: `ack` does, once it has been shown. */
  get(id: string, { until, signal }: Waiting): Promise<wire.Result> {
    const options: CallOptions = { query: { keep: 1 }, hold: { name: "wait", until }, signal };
    return this.connection.call("GET", `/v1/requests/${pathPart(id)}`, options);
  }

  poll(
    { taker, budget, ...polling }: Polling & { taker: string; budget?: number },
  ): Promise<wire.Delivery | undefined> {
    return this.#poll(polling, { taker, budget });
  }

  peek({ after, ...polling }: Polling & { after?: number }): Promise<wire.Peek | undefined> {
    // A watcher wants the replies' ids, not their text.
    return this.#poll(polling, { peek: 1, after, budget: 16 * KIB });
  }

  /** `taker` must be the poll that took it. `as` names a claim made without a poll, for `release`. */
  claim(id: string, options: { taker?: string; as?: string } = {}): Promise<wire.AgentRequest> {
    return this.#write(`/v1/requests/${pathPart(id)}/claim`, { query: options });
  }

  /** Puts back what the poll named `taker` took. */
  async release(taker: string): Promise<void> {
    await this.connection.call("POST", "/v1/poll/release", { json: { taker } });
  }

  reply(id: string, draft: wire.ReplyDraft): Promise<wire.Reply> {
    checkBodySize(draft.body);
    const ifUnsure = "the reply may have been stored; sending the same one again is safe";
    return this.#write(`/v1/requests/${pathPart(id)}/reply`, { json: draft, ifUnsure });
  }

  async cancel(id: string): Promise<void> {
    let repeated = false;
    try {
      await this.#write(`/v1/requests/${pathPart(id)}/cancel`, {
        mayRepeat: () => repeated = true,
      });
    } catch (error) {
      // A second cancel is 409, so one whose answer was lost has to be recognised.
      if (!repeated || !hasStatus(error, 409)) throw error;
      if ((await this.get(id, { until: 0 })).status !== "cancelled") throw error;
    }
  }

  ack(ids: string[]): Promise<void> {
    return this.#write("/v1/replies/ack", { json: { ids } });
  }

  async join(code: string, onlyAs?: string): Promise<string> {
    const json = { code, only_as: onlyAs };
    const ifUnsure = "the join may have worked; running it again with the same code is safe";
    return (await this.#write<{ name: string }>("/v1/join", { json, ifUnsure })).name;
  }

  whoami(): Promise<wire.Whoami> {
    return this.connection.call("GET", "/v1/whoami");
  }

  roster(): Promise<wire.Roster> {
    return this.connection.call("GET", "/v1/agents");
  }

  trace(id: string): Promise<wire.Trace> {
    return this.connection.call("GET", `/v1/trace/${pathPart(id)}`);
  }

  async capabilities(patienceMs?: number): Promise<wire.Capabilities> {
    try {
      return await this.connection.call("GET", "/v1/capabilities", { patienceMs });
    } catch (error) {
      if (hasCode(error, TOO_OLD)) return {};
      throw error;
    }
  }

  #poll<T>({ until, signal, wake }: Polling, query: CallOptions["query"]): Promise<T> {
    return this.connection.call("GET", "/v1/poll", {
      query: { ...query, replies: "keep", wake },
      hold: { name: "hold", until },
      patienceMs: wake && 0,
      signal,
    });
  }

  #write<T>(path: string, options: CallOptions): Promise<T> {
    return this.connection.call("POST", path, { ...options, patienceMs: WRITE_PATIENCE_MS });
  }
}
