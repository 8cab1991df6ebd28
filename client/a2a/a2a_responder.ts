/** Serves a teammate's requests through an outside agent, and passes on their cancels. */
import { CancelTaskRequest } from "@a2a-js/sdk";
import type { Download } from "../../protocol/client.ts";
import { SECOND } from "../../protocol/duration.ts";
import { explain, hasStatus, TincanError } from "../../protocol/errors.ts";
import { MAX_ABOUT_CHARACTERS } from "../../protocol/limits.ts";
import { RELAY_NAME } from "../../protocol/names.ts";
import { type AgentRequest, isOpen } from "../../protocol/wire.ts";
import { retry } from "../../host/async.ts";
import type { AgentContext } from "../context.ts";
import { ignoreConflict, throughOutage } from "../operations/show.ts";
import type { Answer, Responder } from "../service/serve_requests.ts";
import type { ServiceFiles } from "../service/service_files.ts";
import { oneLine } from "../text/one_line.ts";
import { Journal } from "./journal.ts";
import { partsOf } from "./parts.ts";
import { isPassing, type Reached, type RemoteAgent } from "./remote_agent.ts";
import { findTask, LOOK_FOR_MS, RemoteTask } from "./remote_task.ts";

export class A2aResponder implements Responder {
  readonly servesGuests = true;
  /** A restart only carries on where the journal left off. */
  readonly maxStarts = 100;
  readonly #journal: Journal;
  #current: { id: string; stop: AbortController } | undefined;
  #about: string | undefined;

  constructor(
    private readonly context: AgentContext,
    private readonly remote: RemoteAgent,
    files: ServiceFiles,
  ) {
    this.#journal = new Journal(files.own("tasks"));
  }

  async answer(request: AgentRequest, outer: AbortSignal): Promise<Answer | undefined> {
    // Its notices are about our own requests, such as a cancel, which `tend` passes on.
    if (request.from === RELAY_NAME) return undefined;
    const stop = new AbortController();
    const signal = AbortSignal.any([outer, stop.signal]);
    this.#current = { id: request.id, stop };
    // So that `tend` sees a cancel even before anything is sent.
    this.#journal.write(request.id, this.#journal.read(request.id));
    const shouldRetry = async (error: unknown): Promise<boolean> => {
      if (signal.aborted || !isPassing(error)) return false;
      await this.#note(request, `${explain(error)}. Still trying.`);
      return true;
    };
    try {
      return await retry(() => this.#carryOn(request, signal), {
        clock: this.context.clock,
        signal,
        shouldRetry,
        maxPauseMs: 10 * SECOND,
      });
    } catch (error) {
      if (stop.signal.aborted) return undefined;
      throw new TincanError(
        oneLine(this.remote.withoutToken(`the outside agent: ${explain(error)}`)),
      );
    } finally {
      this.#current = undefined;
    }
  }

  /** Passes on cancels, whenever they came, and forgets what has ended. */
  async tend(signal: AbortSignal): Promise<void> {
    const ended: string[] = [];
    this.#journal.removeOldContexts();
    for (const id of this.#journal.ids()) {
      const result = await this.context.client.get(id, { until: 0, signal })
        .catch((error) => hasStatus(error, 404) ? undefined : Promise.reject(error));
      const isTold = result?.request.kind === "notify" && result.status === "claimed";
      if (result && isOpen(result.status) && !isTold) continue;
      if (this.#current?.id === id) this.#current.stop.abort();
      else if (isTold) this.#journal.remove(id);
      else ended.push(id);
    }
    for (const id of ended) if (await this.#cancel(id, signal)) this.#journal.remove(id);
    if (this.#about === undefined) await this.#connect(signal);
  }

  async #connect(signal: AbortSignal): Promise<Reached> {
    const connected = await this.remote.connect(signal);
    const { description, name } = connected.card;
    const about = (description || name).replace(/\s+/g, " ").slice(0, MAX_ABOUT_CHARACTERS)
      .toWellFormed();
    if (about !== this.#about) {
      await throughOutage(
        this.context,
        { until: Infinity, signal },
        () => this.context.client.setAbout(about),
      );
    }
    this.#about = about;
    return connected;
  }

  async #carryOn(request: AgentRequest, outer: AbortSignal): Promise<Answer> {
    const streams = new AbortController();
    const signal = AbortSignal.any([outer, streams.signal]);
    const task = new RemoteTask(request, {
      journal: this.#journal,
      clock: this.context.clock,
      signal,
      connect: () => this.#connect(signal),
      parts: () => this.#partsOf(request, signal),
      note: (text) => this.#note(request, text),
    });
    return await task.answer().finally(() => streams.abort());
  }

  /** False while the task may yet show up. */
  async #cancel(id: string, signal: AbortSignal): Promise<boolean> {
    const entry = this.#journal.read(id);
    if (entry.hasEnded || entry.sent < 0) return true;
    try {
      const { client } = await this.remote.connect(signal);
      const taskId = entry.taskId ?? (await findTask(client, id, entry, signal))?.id;
      if (!taskId) return this.context.clock.now() > (entry.sentAt ?? 0) + LOOK_FOR_MS;
      await client.cancelTask(CancelTaskRequest.fromJSON({ id: taskId }), { signal });
    } catch (error) {
      if (isPassing(error) || signal.aborted) throw error;
      this.context.warn(
        oneLine(
          this.remote.withoutToken(`the task for ${id} was not cancelled: ${explain(error)}`),
        ),
      );
    }
    return true;
  }

  async #partsOf(request: AgentRequest, signal: AbortSignal): Promise<object[]> {
    const answer = request.exchanges?.at(-1)?.answer;
    if (answer !== undefined) return partsOf(answer);
    const files = [];
    for (const { id, name = "" } of request.attachments ?? []) {
      const download = (): Promise<Download> => this.context.client.download(id, { signal });
      files.push({
        name,
        ...await throughOutage(this.context, { until: Infinity, signal }, download),
      });
    }
    return partsOf(request.body, files);
  }

  /** A lost note is no reason to stop. */
  async #note({ id, kind }: AgentRequest, text: string): Promise<void> {
    const note = oneLine(this.remote.withoutToken(text));
    if (note === "" || kind !== "ask") return;
    await this.context.client.progress(id, note).catch(ignoreConflict)
      .catch((error) => this.context.warn(`a progress note was not sent: ${explain(error)}`));
  }
}
