/** A2A's methods over the mailbox. A task is a guest's request, and a context is its thread. */
import * as a2a from "@a2a-js/sdk";
import * as errors from "@a2a-js/sdk/errors";
import { checkBodySize } from "../../../protocol/checks.ts";
import { hasCode } from "../../../protocol/errors.ts";
import { MAX_ATTACHMENTS, MAX_POLL_SECONDS, MAX_RESPONSE_BYTES } from "../../../protocol/limits.ts";
import { refuse } from "../../../protocol/refusals.ts";
import { isOpen, isWithTarget, type Status } from "../../../protocol/wire.ts";
import { sha256 } from "../../../host/sha256.ts";
import { partsOf, readParts } from "../../../client/a2a/parts.ts";
import { ignoreConflict } from "../../../client/operations/show.ts";
import { LOG_TOPIC } from "../../bell.ts";
import type { Engine } from "../../engine.ts";
import { ack, answerQuestion, cancel } from "../../mailbox/follow.ts";
import { longPoll } from "../../mailbox/long_poll.ts";
import { send } from "../../mailbox/send.ts";
import { download, upload } from "../../attachments/transfer.ts";
import type { Agent } from "../../store/agent_table.ts";
import type { RequestRow } from "../../store/request_row.ts";
import {
  addressFor,
  contextIdOf,
  guestView,
  noteForGuest,
  type Permit,
} from "../../team/guests.ts";

const STATES: Record<Status, a2a.TaskState> = {
  held: a2a.TaskState.TASK_STATE_SUBMITTED,
  queued: a2a.TaskState.TASK_STATE_SUBMITTED,
  delivered: a2a.TaskState.TASK_STATE_SUBMITTED,
  claimed: a2a.TaskState.TASK_STATE_WORKING,
  needs_input: a2a.TaskState.TASK_STATE_INPUT_REQUIRED,
  answered: a2a.TaskState.TASK_STATE_COMPLETED,
  failed: a2a.TaskState.TASK_STATE_FAILED,
  expired: a2a.TaskState.TASK_STATE_FAILED,
  declined: a2a.TaskState.TASK_STATE_REJECTED,
  cancelled: a2a.TaskState.TASK_STATE_CANCELED,
};

const EXPLANATIONS: Partial<Record<Status, string>> = {
  held: "Waiting for the owner's approval.",
  expired: "It expired unanswered. Send it again if it still matters.",
};

const MAX_LISTED = 1000;
const MAX_CONTEXT_ID = 256;

export interface GuestCall {
  engine: Engine;
  permit: Permit;
  /** Undefined once its token has ended. */
  guest(): Agent | undefined;
  signal: AbortSignal;
}

/** Whether the next move is the team's. */
const isUnderWay = ({ status }: RequestRow): boolean => isWithTarget(status) || status === "held";

/** Each method gives A2A's JSON form. */
export class Tasks {
  readonly #engine: Engine;

  constructor(private readonly call: GuestCall) {
    this.#engine = call.engine;
  }

  async send(params: a2a.SendMessageRequest): Promise<object> {
    const { returnImmediately, historyLength } = params.configuration ?? {};
    const row = await this.#accept(params);
    if (!returnImmediately) await Array.fromAsync(this.#changes(row));
    return await this.get({ id: row.id, historyLength });
  }

  async *sendAndFollow(params: a2a.SendMessageRequest): AsyncGenerator<object> {
    yield* this.#follow(await this.#accept(params), params.configuration?.historyLength);
  }

  async *subscribe({ id }: { id: string }): AsyncGenerator<object> {
    const row = this.#own(id);
    if (!isOpen(row.status)) {
      throw new errors.UnsupportedOperationError("the task has ended; GetTask gives its result");
    }
    yield* this.#follow(row);
  }

  async get({ id, historyLength }: { id: string; historyLength?: number }): Promise<object> {
    const row = this.#own(id);
    return { ...this.#task(row, historyLength), artifacts: await this.#artifacts(row) };
  }

  async cancel({ id }: { id: string }): Promise<object> {
    const { status } = this.#own(id);
    if (!isOpen(status) && status !== "cancelled") throw new errors.TaskNotCancelableError();
    // If it has ended meanwhile, the task says how.
    await cancel(this.#engine, this.#guest(), id, true).catch(ignoreConflict);
    return await this.get({ id });
  }

  async list(query: a2a.ListTasksRequest): Promise<object> {
    const { contextId, status, pageSize = 50, historyLength, includeArtifacts } = query;
    const { requests, audit } = this.#engine.store;
    const start = Number(query.pageToken);
    const since = query.statusTimestampAfter ? Date.parse(query.statusTimestampAfter) : 0;
    if (!/^\d*$/.test(query.pageToken) || Number.isNaN(since) || status < 0) {
      throw refuse.malformed("pageToken, status or statusTimestampAfter is not valid");
    }
    if (!(pageSize >= 1 && pageSize <= 100)) throw refuse.malformed("pageSize is from 1 to 100");
    const found = requests.latestBetween(this.#guest().id, this.call.permit.agent_id, MAX_LISTED)
      .filter((row) => !contextId || contextIdOf(row) === contextId)
      .filter((row) => !status || STATES[row.status] === status)
      .map((row) => ({ row, at: audit.lastChangeOf(row) }))
      .filter(({ at }) => at >= since)
      .sort((a, b) => b.at - a.at);
    const tasks = [];
    let size = 0;
    for (const { row } of found.slice(start, start + pageSize)) {
      const artifacts = includeArtifacts ? await this.#artifacts(row) : [];
      tasks.push({ ...this.#task(row, historyLength), artifacts });
      size += JSON.stringify(tasks.at(-1)).length;
      if (size > MAX_RESPONSE_BYTES) break;
    }
    const end = start + tasks.length;
    const nextPageToken = end < found.length ? String(end) : "";
    return { tasks, nextPageToken, pageSize, totalSize: found.length };
  }

  #guest(): Agent {
    const guest = this.call.guest();
    if (guest) return guest;
    throw new errors.A2AError("the token has ended; ask the owner for a new one");
  }

  #own(id: string): RequestRow {
    const guest = this.#guest();
    const row = this.#engine.store.requests.withId(id);
    if (row?.sender_id === guest.id && row.target_id === this.call.permit.agent_id) return row;
    throw new errors.TaskNotFoundError();
  }

  /** Stores a message, as a request or as the answer to a question. */
  async #accept({ message, configuration }: a2a.SendMessageRequest): Promise<RequestRow> {
    if (configuration?.taskPushNotificationConfig) {
      throw new errors.PushNotificationNotSupportedError();
    }
    if (!message?.messageId || message.role !== a2a.Role.ROLE_USER) {
      throw refuse.malformed("a message needs a messageId, and the role ROLE_USER");
    }
    if (message.parts.some(({ content }) => !content)) {
      throw refuse.malformed("a part needs text, raw, url or data");
    }
    const { messageId, taskId, contextId } = message;
    const { text: body, files } = readParts(message.parts);
    const [engine, guest, { permit }] = [this.#engine, this.#guest(), this.call];
    const key = sha256(`${permit.address} ${messageId}`);

    if (taskId) {
      const task = this.#own(taskId);
      if (contextId && contextId !== contextIdOf(task)) {
        throw refuse.malformed("that task is in another context");
      }
      if (files.length > 0) {
        throw new errors.ContentTypeNotSupportedError("answer in text; send files in a new task");
      }
      await answerQuestion(engine, guest, taskId, { body, key }).catch((error) => {
        if (!hasCode(error, "no_question")) throw error;
        throw new errors.UnsupportedOperationError(
          "the task is not waiting for input; to follow up, send only its contextId",
        );
      });
      return this.#own(taskId);
    }

    const repeated = engine.store.requests.withKey(guest.id, key);
    if (repeated) return repeated;
    if (files.length > MAX_ATTACHMENTS || contextId.length > MAX_CONTEXT_ID) {
      throw refuse.malformed(
        `a message takes ${MAX_ATTACHMENTS} files, and a contextId of ${MAX_CONTEXT_ID} characters`,
      );
    }
    checkBodySize(body);
    const attachments = [];
    for (const { name, mime, bytes } of files) {
      // A copy, since the upload frees its buffer.
      const body = ReadableStream.from([new Uint8Array(bytes)]);
      const arriving = { name, contentType: mime, contentLength: bytes.length, body };
      attachments.push({ id: (await upload(engine, guest, arriving)).id });
    }
    const earlier = engine.store.requests.inContext(guest.id, permit.agent_id, contextId);
    const { sent: { id } } = await send(engine, guest, {
      to: addressFor(engine, permit) ?? "",
      body,
      attachments,
      continues: earlier?.id,
      context_id: contextId || undefined,
      idempotency_key: key,
    });
    return this.#own(id);
  }

  /** The request after each change that its guest can see, until the next move is the guest's. */
  async *#changes(row: RequestRow): AsyncGenerator<RequestRow> {
    const { signal } = this.call;
    const seenOf = (one: RequestRow): string =>
      JSON.stringify([STATES[one.status], one.status === "held", noteForGuest(one)]);
    while (isUnderWay(row) && !signal.aborted && !this.#engine.stopping.aborted) {
      const waiting = { seconds: MAX_POLL_SECONDS, signal };
      const changed = await longPoll(this.#engine, LOG_TOPIC, waiting, () => {
        const now = this.#own(row.id);
        return seenOf(now) === seenOf(row) ? undefined : now;
      });
      if (changed) yield row = changed;
    }
  }

  async *#follow(first: RequestRow, historyLength?: number): AsyncGenerator<object> {
    const task = this.#task(first, historyLength);
    yield { task: { ...task, artifacts: await this.#artifacts(first) } };
    const about = { taskId: first.id, contextId: contextIdOf(first) };
    for await (const row of this.#changes(first)) {
      for (const artifact of await this.#artifacts(row)) {
        yield { artifactUpdate: { ...about, artifact, lastChunk: true } };
      }
      yield { statusUpdate: { ...about, status: this.#task(row).status } };
    }
  }

  #task(row: RequestRow, historyLength = Infinity): { status: object } & Record<string, unknown> {
    if (historyLength < 0) throw refuse.malformed("historyLength cannot be negative");
    const { store } = this.#engine;
    const { id, context_id: contextId, status, body, exchanges, note, reply } = guestView(
      store,
      row,
    );
    const said = (role: string, text: string, place: string | number): object => ({
      messageId: `${id}-${sha256(`${place} ${role} ${text}`).slice(0, 12)}`,
      taskId: id,
      contextId,
      role: `ROLE_${role}`,
      parts: [{ text }],
    });
    const history = [
      said("USER", body, 0),
      ...exchanges.flatMap(({ question, answer }, index) => [
        said("AGENT", question, index + 1),
        ...answer === undefined ? [] : [said("USER", answer, index + 1)],
      ]),
    ];
    const words = status === "answered" ? undefined : reply?.body ?? note ?? EXPLANATIONS[status];
    return {
      id,
      contextId,
      status: {
        state: STATES[status],
        message: words ? said("AGENT", words, exchanges.length) : undefined,
        timestamp: new Date(store.audit.lastChangeOf(row)).toISOString(),
      },
      history: history.slice(Math.max(0, history.length - historyLength)),
    };
  }

  /** The reply and its files. It counts as seen from here on. */
  async #artifacts(row: RequestRow): Promise<object[]> {
    const { id, status, reply } = guestView(this.#engine.store, row);
    if (!reply) return [];
    const [engine, guest] = [this.#engine, this.#guest()];
    if (row.unseen !== null) await ack(engine, guest, [{ id, generation: reply.generation }]);
    if (status !== "answered" && !reply.attachments) return [];
    const texts = [reply.body];
    const files = [];
    for (const { id, name = "", mime, deleted } of reply.attachments ?? []) {
      if (deleted) texts.push(`[The file ${name} has expired. Ask for it again.]`);
      else {
        const { body } = await download(engine, guest, id);
        files.push({ name, mime, bytes: await new Response(body).bytes() });
      }
    }
    return [{ artifactId: "reply", name: "reply", parts: partsOf(texts.join("\n"), files) }];
  }
}
