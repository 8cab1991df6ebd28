/**
 * One request, as a task of an outside agent. A2A does not oblige an agent to ignore a repeated
 * message, so one that may have arrived is looked for, and never sent again.
 */
import * as a2a from "@a2a-js/sdk";
import type { Client } from "@a2a-js/sdk/client";
import { MINUTE, SECOND } from "../../protocol/duration.ts";
import { hasCode, TincanError } from "../../protocol/errors.ts";
import { type AgentRequest, threadOf } from "../../protocol/wire.ts";
import { type Clock, sleep, within } from "../../host/async.ts";
import { sha256 } from "../../host/sha256.ts";
import type { Answer } from "../service/serve_requests.ts";
import { answerOf, ENDINGS, resultOf } from "./answers.ts";
import type { Entry, Journal } from "./journal.ts";
import { readParts } from "./parts.ts";
import { isPassing, NO_ANSWER, NOT_TAKEN, type Reached } from "./remote_agent.ts";

/** An agent may work for a while before it shows a message. Other requests wait meanwhile. */
export const LOOK_FOR_MS = 2 * MINUTE;
/** A stream can die with no sign. */
const LOOK_EVERY_MS = 30 * SECOND;

const messageIdOf = (id: string, round: number): string => `tincan-${id}-${round}`;
const keyOf = (status?: a2a.TaskStatus): string => sha256(JSON.stringify(status ?? null));

const unsure = (): TincanError =>
  new TincanError("the link broke as the request went out, and it does not show if that arrived", {
    hint: "it was not sent twice; ask again if doing it twice is harmless",
  });

/** The task that has the last message sent, if the agent shows one now. */
export async function findTask(
  client: Client,
  id: string,
  { taskId, sent, questions }: Entry,
  signal: AbortSignal,
): Promise<a2a.Task | undefined> {
  const hasMessage = ({ history }: a2a.Task): boolean =>
    history.some(({ messageId }) => messageId === messageIdOf(id, sent));
  if (taskId) {
    const task = await client.getTask({ id: taskId, tenant: "" }, { signal });
    return hasMessage(task) || keyOf(task.status) !== questions[sent - 1] ? task : undefined;
  }
  // Newest first, and only a few have been sent since.
  const query = a2a.ListTasksRequest.fromJSON({ pageSize: 100, historyLength: 100 });
  const { tasks } = await client.listTasks(query, { signal })
    .catch((error) => Promise.reject(isPassing(error) ? error : unsure()));
  return tasks.find(hasMessage);
}

interface TaskOptions {
  journal: Journal;
  clock: Clock;
  /** Must abort once the answer is in hand, to end any stream. */
  signal: AbortSignal;
  connect(): Promise<Reached>;
  parts(): Promise<object[]>;
  /** Tells the asker how it is going. */
  note(text: string): Promise<void>;
}

export class RemoteTask {
  readonly #entry: Entry;
  readonly #round: number;
  #oldQuestion: string | undefined;
  #lastNote = "";
  #stream: Promise<unknown> | undefined;

  constructor(private readonly request: AgentRequest, private readonly options: TaskOptions) {
    this.#entry = options.journal.read(request.id);
    this.#round = request.exchanges?.length ?? 0;
    this.#oldQuestion = this.#entry.questions[this.#round - 1];
  }

  /** Takes the request on from wherever the journal says that it is. */
  async answer(): Promise<Answer> {
    if (!this.#entry.message) {
      const agent = await this.options.connect();
      if (this.#entry.sent < this.#round) await this.#send(agent);
      else if (!this.#hasArrived()) await this.#find(agent);
      if (!this.#entry.message) return await this.#follow(agent);
    }
    return answerOf("answered", [a2a.Message.fromJSON(this.#entry.message)]);
  }

  async #send({ client, card }: Reached): Promise<void> {
    const { journal, clock, signal, parts } = this.options;
    const params = a2a.SendMessageRequest.fromJSON({
      message: {
        messageId: messageIdOf(this.request.id, this.#round),
        role: "ROLE_USER",
        taskId: this.#entry.taskId,
        contextId: journal.contextOf(threadOf(this.request)),
        parts: await parts(),
      },
      // So that the task's id is known before the work is done.
      configuration: { returnImmediately: !card.capabilities?.streaming },
    });
    signal.throwIfAborted();
    this.#save({ sent: this.#round, sentAt: clock.now() });
    this.#stream = this.#watch(client.sendMessageStream(params, { signal })).catch((error) => {
      if (hasCode(error, NOT_TAKEN)) this.#save({ sent: this.#round - 1 });
      if (!this.#hasArrived()) throw error;
    }).then(() => true);
    while (!await within(LOOK_EVERY_MS, this.#stream) && !this.#hasArrived());
    if (!this.#hasArrived()) throw new TincanError("it named no task", { code: NO_ANSWER });
  }

  async #find({ client }: Reached): Promise<void> {
    const { clock, signal } = this.options;
    const until = clock.now() + LOOK_FOR_MS;
    do {
      const task = await findTask(client, this.request.id, this.#entry, signal);
      if (task) return this.#arrived(task.contextId, { taskId: task.id });
      await this.#note("The link broke as this went out. Looking for it among the agent's tasks.");
      await sleep(clock, SECOND, signal);
    } while (clock.now() < until);
    throw unsure();
  }

  /** A stream only says when to look. The task itself has the whole result. */
  async #follow({ client, card }: Reached): Promise<Answer> {
    const { clock, signal } = this.options;
    const which = { id: this.#entry.taskId!, tenant: "" };
    while (this.request.kind === "ask") {
      const task = await client.getTask(which, { signal });
      const ending = this.#endingOf(task.status);
      if (ending) {
        if (ending === "needs_input") this.#entry.questions[this.#round] = keyOf(task.status);
        const isPaused = ending === "needs_input" ||
          task.status!.state === a2a.TaskState.TASK_STATE_AUTH_REQUIRED;
        this.#save({ hasEnded: isPaused ? undefined : true });
        return resultOf(task, ending, this.#round);
      }
      await this.#see(task.status);
      if (card.capabilities?.streaming) {
        // If it fails, the next look finds the task's end, or reports the fault.
        this.#stream ??= Promise.allSettled([
          this.#watch(client.resubscribeTask(which, { signal })),
        ]);
        if (await within(LOOK_EVERY_MS, this.#stream)) this.#stream = undefined;
      }
      await sleep(clock, SECOND, signal);
    }
    return { status: "answered", body: "" };
  }

  async #watch(events: AsyncIterable<a2a.StreamResponse>): Promise<void> {
    for await (const { payload } of events) {
      if (!payload) continue;
      const { value } = payload;
      if (payload.$case === "message" && !this.#hasArrived()) {
        const message = a2a.Message.toJSON(payload.value);
        return this.#arrived(value.contextId, { message, hasEnded: true });
      }
      if (!this.#hasArrived()) {
        const taskId = "id" in value ? value.id : value.taskId;
        this.#arrived(value.contextId, { taskId: taskId || this.#entry.taskId });
      }
      const status = "status" in value ? value.status : undefined;
      if (this.#endingOf(status) || this.request.kind !== "ask") return;
      await this.#see(status);
    }
  }

  #endingOf(status?: a2a.TaskStatus): Answer["status"] | undefined {
    return status && keyOf(status) !== this.#oldQuestion ? ENDINGS.get(status.state) : undefined;
  }

  async #see(status?: a2a.TaskStatus): Promise<void> {
    if (!status || ENDINGS.has(status.state)) return;
    this.#oldQuestion = undefined;
    await this.#note(readParts(status.message?.parts ?? []).text);
  }

  async #note(text: string): Promise<void> {
    if (text !== this.#lastNote) await this.options.note(this.#lastNote = text);
  }

  #hasArrived(): boolean {
    return this.#entry.arrived === this.#round;
  }

  #arrived(contextId: string, changes: Partial<Entry>): void {
    this.options.journal.keepContext(threadOf(this.request), contextId);
    this.#save({ ...changes, arrived: this.#round });
  }

  #save(changes: Partial<Entry>): void {
    this.options.journal.write(this.request.id, Object.assign(this.#entry, changes));
  }
}
