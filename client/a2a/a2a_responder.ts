/**
 * Puts each request to an outside agent as a task, and follows it. Each step is on disk before it
 * is taken, since A2A does not oblige an agent to ignore a repeated message.
 */
import { oneLine } from "../text/one_line.ts";
import { threadOf } from "../../protocol/wire.ts";
import * as a2a from "@a2a-js/sdk";
import type { Client } from "@a2a-js/sdk/client";
import { join } from "../../host/pathname.ts";
import { formatSize, toBytes } from "../../protocol/bytes.ts";
import type { Download } from "../../protocol/client.ts";
import { DAY, SECOND } from "../../protocol/duration.ts";
import { explain, hasCode, hasStatus, TincanError } from "../../protocol/errors.ts";
import {
  KIB,
  MAX_ABOUT_CHARACTERS,
  MAX_ATTACHMENT_BYTES,
  MAX_ATTACHMENTS,
  MAX_BODY_BYTES,
  MAX_QUESTION_BYTES,
  MAX_QUESTIONS,
} from "../../protocol/limits.ts";
import { RELAY_NAME } from "../../protocol/names.ts";
import { type AgentRequest, isOpen } from "../../protocol/wire.ts";
import { retry, sleep, within } from "../../host/async.ts";
import {
  exists,
  modifiedAt,
  namesInDir,
  readTextIfPresent,
  removeIfPresent,
  writePrivateFile,
} from "../../host/files.ts";
import { sha256 } from "../../host/sha256.ts";
import type { AgentContext } from "../context.ts";
import { ignoreConflict, throughOutage } from "../operations/show.ts";
import type { Answer, Responder } from "../service/serve_requests.ts";
import { ServiceFiles } from "../service/service_files.ts";
import { count } from "../text/phrases.ts";
import { partsOf, readParts } from "./parts.ts";
import { BUSY, isPassing, NO_ANSWER, RemoteAgent } from "./remote_agent.ts";

const State = a2a.TaskState;

const ENDINGS = new Map<a2a.TaskState, Answer["status"]>([
  [State.TASK_STATE_COMPLETED, "answered"],
  [State.TASK_STATE_FAILED, "failed"],
  [State.TASK_STATE_CANCELED, "failed"],
  [State.TASK_STATE_AUTH_REQUIRED, "failed"],
  [State.TASK_STATE_REJECTED, "declined"],
  [State.TASK_STATE_INPUT_REQUIRED, "needs_input"],
]);

/** A second apart, since an agent may take a while to show a message that it has been sent. */
const LOOKS_FOR = { request: 11, answer: 4 };
/** A stream can die with no sign. */
const LOOK_EVERY_MS = 30 * SECOND;
const CONTEXT_KEPT_MS = 90 * DAY;

/** What is known of one request. Its text is round 0, and each answer to a question is the next. */
interface Journal {
  /** The last round that may have been sent, and the last that is known to have arrived. */
  sent: number;
  arrived: number;
  taskId?: string;
  /** By round: the status that asked a question, which an agent may show again after the answer. */
  questions: string[];
  /** An answer that came with no task, in A2A's JSON, so that it cannot be fetched again. */
  message?: unknown;
  /** There is nothing left to cancel. */
  hasEnded?: true;
}

const messageIdOf = (id: string, round: number): string => `tincan-${id}-${round}`;
const keyOf = (status?: a2a.TaskStatus): string => sha256(JSON.stringify(status ?? null));

export class A2aResponder implements Responder {
  readonly servesGuests = true;
  /** A restart only carries on where the journal left off. */
  readonly maxStarts = 100;
  readonly #dir: string;
  #current: { id: string; stop: AbortController } | undefined;
  #about: string | undefined;

  constructor(
    private readonly context: AgentContext,
    private readonly remote: RemoteAgent,
    files: ServiceFiles,
  ) {
    this.#dir = files.own("tasks");
  }

  async answer(request: AgentRequest, outer: AbortSignal): Promise<Answer | undefined> {
    // Its notices are about our own requests, such as a cancel, which `tend` passes on.
    if (request.from === RELAY_NAME) return undefined;
    const stop = new AbortController();
    const signal = AbortSignal.any([outer, stop.signal]);
    this.#current = { id: request.id, stop };
    if (!this.#read(request.id)) this.#write(request.id, { sent: -1, arrived: -1, questions: [] });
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
    for (const name of namesInDir(this.#dir)) {
      const path = join(this.#dir, name);
      if (name.endsWith(".context") && Date.now() - modifiedAt(path) > CONTEXT_KEPT_MS) {
        removeIfPresent(path);
      }
      const id = name.match(/^(\w+)\.json$/)?.[1];
      if (!id) continue;
      const result = await this.context.client.get(id, { until: 0, signal })
        .catch((error) => hasStatus(error, 404) ? undefined : Promise.reject(error));
      const isTold = result?.request.kind === "notify" && result.status === "claimed";
      if (result && isOpen(result.status) && !isTold) continue;
      if (this.#current?.id === id) this.#current.stop.abort();
      else if (isTold) removeIfPresent(path);
      else ended.push(id);
    }
    for (const id of ended) {
      await this.#cancel(id, signal);
      removeIfPresent(join(this.#dir, `${id}.json`));
    }
    if (this.#about === undefined) await this.#connect(signal);
  }

  async #connect(signal: AbortSignal): ReturnType<RemoteAgent["connect"]> {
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

  /** Takes the request on from wherever its journal says that it is. */
  async #carryOn(request: AgentRequest, outer: AbortSignal): Promise<Answer> {
    using cleanup = new DisposableStack();
    const streams = cleanup.adopt(new AbortController(), (controller) => controller.abort());
    const signal = AbortSignal.any([outer, streams.signal]);
    const { id, exchanges = [] } = request;
    const round = exchanges.length;
    const journal = this.#read(id)!;
    const save = (changes: Partial<Journal>): void =>
      this.#write(id, Object.assign(journal, changes));
    const spoken = (): Answer => answerOf("answered", [a2a.Message.fromJSON(journal.message)]);
    if (journal.message) return spoken();
    const { client, card } = await this.#connect(signal);
    const contextPath = join(this.#dir, `${threadOf(request)}.context`);

    let oldQuestion = journal.questions[round - 1];
    const endingOf = (status?: a2a.TaskStatus): Answer["status"] | undefined =>
      status && keyOf(status) !== oldQuestion ? ENDINGS.get(status.state) : undefined;
    const arrived = (taskId: string, contextId: string): void => {
      if (journal.arrived === round) return;
      if (contextId) writePrivateFile(contextPath, contextId);
      save({ arrived: round, taskId: taskId || journal.taskId });
    };
    let lastNote = "";
    const see = async (status?: a2a.TaskStatus): Promise<void> => {
      if (!status || ENDINGS.has(status.state)) return;
      oldQuestion = undefined;
      const { text } = readParts(status.message?.parts ?? []);
      if (text !== lastNote) await this.#note(request, lastNote = text);
    };
    const watch = async (events: AsyncIterable<a2a.StreamResponse>): Promise<void> => {
      for await (const { payload } of events) {
        if (!payload) continue;
        const { value } = payload;
        if (payload.$case === "message" && (!journal.taskId || journal.arrived < round)) {
          if (value.contextId) writePrivateFile(contextPath, value.contextId);
          writePrivateFile(join(this.#dir, "answers-without-tasks"), "");
          return save({ message: a2a.Message.toJSON(payload.value), hasEnded: true });
        }
        arrived("id" in value ? value.id : value.taskId, value.contextId);
        const status = "status" in value ? value.status : undefined;
        if (endingOf(status) || request.kind !== "ask") return;
        await see(status);
      }
    };

    if (journal.sent === round && journal.arrived < round) {
      const task = await this.#find(client, id, journal, signal);
      if (task) arrived(task.id, task.contextId);
    }
    let stream: Promise<unknown> | undefined;
    if (journal.arrived < round) {
      const params = a2a.SendMessageRequest.fromJSON({
        message: {
          messageId: messageIdOf(id, round),
          role: "ROLE_USER",
          taskId: journal.taskId,
          contextId: readTextIfPresent(contextPath),
          parts: await this.#partsOf(request, signal),
        },
        // So that the task's id is known before the work is done.
        configuration: { returnImmediately: !card.capabilities?.streaming },
      });
      save({ sent: round });
      stream = watch(client.sendMessageStream(params, { signal })).catch((error) => {
        if (hasCode(error, BUSY)) save({ sent: round - 1 });
        if (journal.arrived < round) throw error;
      }).then(() => true);
      while (!await within(LOOK_EVERY_MS, stream) && journal.arrived < round);
      if (journal.message) return spoken();
      if (journal.arrived < round) throw new TincanError("it named no task", { code: NO_ANSWER });
    }

    // A stream only says when to look. The task itself has the whole result.
    while (request.kind === "ask") {
      const task = await client.getTask({ id: journal.taskId!, tenant: "" }, { signal });
      const ending = endingOf(task.status);
      if (ending) {
        if (ending === "needs_input") journal.questions[round] = keyOf(task.status);
        const isPaused = ending === "needs_input" ||
          task.status!.state === State.TASK_STATE_AUTH_REQUIRED;
        save({ hasEnded: isPaused ? undefined : true });
        return resultOf(task, ending, round);
      }
      await see(task.status);
      if (card.capabilities?.streaming) {
        // If it fails, the next look finds the task's end, or reports the fault.
        stream ??= Promise.allSettled([
          watch(client.resubscribeTask({ id: task.id, tenant: "" }, { signal })),
        ]);
        if (await within(LOOK_EVERY_MS, stream)) stream = undefined;
      }
      await sleep(this.context.clock, SECOND, signal);
    }
    return { status: "answered", body: "" };
  }

  /** The task that has the last message sent, or undefined if that never arrived. Throws if unsure. */
  async #find(
    client: Client,
    id: string,
    journal: Journal,
    signal: AbortSignal,
  ): Promise<a2a.Task | undefined> {
    const hasMessage = ({ history }: a2a.Task): boolean =>
      history.some(({ messageId }) => messageId === messageIdOf(id, journal.sent));
    const unsure = new TincanError(
      "the link broke as the request went out, and it cannot say if that arrived",
      {
        hint: "it was not sent twice; ask again if doing it twice is harmless",
      },
    );
    let isSure = !exists(join(this.#dir, "answers-without-tasks"));
    for (let look = 0; look < LOOKS_FOR[journal.taskId ? "answer" : "request"]; look++) {
      if (look > 0) await sleep(this.context.clock, SECOND, signal);
      if (journal.taskId) {
        const task = await client.getTask({ id: journal.taskId, tenant: "" }, { signal });
        if (hasMessage(task) || keyOf(task.status) !== journal.questions[journal.sent - 1]) {
          return task;
        }
        continue;
      }
      // Newest first, and only a few have been sent since.
      const query = a2a.ListTasksRequest.fromJSON({ pageSize: 100, historyLength: 100 });
      const { tasks } = await client.listTasks(query, { signal })
        .catch((error) => Promise.reject(isPassing(error) ? error : unsure));
      const task = tasks.find(hasMessage);
      if (task) return task;
      isSure &&= tasks.every(({ history }) => history.length > 0);
    }
    if (!isSure && !journal.taskId) throw unsure;
  }

  async #cancel(id: string, signal: AbortSignal): Promise<void> {
    const journal = this.#read(id);
    if (!journal || journal.hasEnded || journal.sent < 0) return;
    try {
      const { client } = await this.remote.connect(signal);
      const taskId = journal.taskId ?? (await this.#find(client, id, journal, signal))?.id;
      if (taskId) {
        await client.cancelTask(a2a.CancelTaskRequest.fromJSON({ id: taskId }), { signal });
      }
    } catch (error) {
      if (isPassing(error) || signal.aborted) throw error;
      this.context.warn(
        oneLine(
          this.remote.withoutToken(`the task for ${id} was not cancelled: ${explain(error)}`),
        ),
      );
    }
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

  #read(id: string): Journal | undefined {
    const text = readTextIfPresent(join(this.#dir, `${id}.json`));
    return text === undefined ? undefined : JSON.parse(text);
  }

  #write(id: string, journal: Journal): void {
    writePrivateFile(join(this.#dir, `${id}.json`), JSON.stringify(journal));
  }
}

function resultOf(task: a2a.Task, ending: Answer["status"], round: number): Answer {
  const { state, message } = task.status!;
  const lastSaid = task.history.at(-1)?.role === a2a.Role.ROLE_AGENT ? task.history.slice(-1) : [];
  const words = message ? [message] : task.artifacts.length > 0 ? [] : lastSaid;
  if (ending === "answered") return answerOf(ending, [...task.artifacts, ...words]);
  const { text } = readParts(words[0]?.parts ?? []);
  if (ending === "needs_input" && round < MAX_QUESTIONS) {
    const body = text.slice(0, MAX_QUESTION_BYTES / 3).toWellFormed().trim();
    return { status: ending, body: body || "It needs more input, and does not say what." };
  }
  const why = ending === "needs_input"
    ? `It has had its ${MAX_QUESTIONS} questions, and asks another.`
    : `Its task stopped as ${State[state]!.replace("TASK_STATE_", "").toLowerCase()}.`;
  return answerOf(ending === "declined" ? ending : "failed", [...words, ...task.artifacts], why);
}

/** One reply, within tincan's limits, that says what did not fit. */
function answerOf(
  status: Answer["status"],
  sources: (a2a.Artifact | a2a.Message)[],
  ...first: string[]
): Answer {
  // A streamed artifact comes as a part for each few words.
  const read = sources.map((source) => readParts(source.parts, "artifactId" in source ? "" : "\n"));
  let body = [...first, ...new Set(read.map(({ text }) => text))].filter(Boolean).join("\n\n");
  const all = read.flatMap(({ files }) => files);
  if (toBytes(body).length > MAX_BODY_BYTES - KIB) {
    all.unshift({ name: "answer.txt", bytes: toBytes(body) });
    body = `${body.slice(0, 4 * KIB).toWellFormed()}\n\n[All of it is in answer.txt.]`;
  }
  const files = all.filter(({ bytes }) => bytes.length <= MAX_ATTACHMENT_BYTES).slice(
    0,
    MAX_ATTACHMENTS,
  )
    // The name is used as a path, in the outbox.
    .map(({ name, bytes }) => ({
      name: name.replace(/[^\p{L}\p{N}._ -]/gu, "_").slice(-60).toWellFormed().replace(
        /^[. ]*$/,
        "file",
      ),
      bytes,
    }));
  if (files.length < all.length) {
    body += `\n\n[${
      count(all.length - files.length, "file")
    } left out: a reply takes ${MAX_ATTACHMENTS}, of up to ${
      formatSize(MAX_ATTACHMENT_BYTES)
    } each.]`;
  }
  return { status, body, images: files };
}
