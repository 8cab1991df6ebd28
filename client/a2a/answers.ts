/** What an outside agent has said, as one tincan reply. */
import * as a2a from "@a2a-js/sdk";
import { formatSize, toBytes } from "../../protocol/bytes.ts";
import {
  KIB,
  MAX_ATTACHMENT_BYTES,
  MAX_ATTACHMENTS,
  MAX_BODY_BYTES,
  MAX_QUESTION_BYTES,
  MAX_QUESTIONS,
} from "../../protocol/limits.ts";
import type { Answer } from "../service/serve_requests.ts";
import { count } from "../text/phrases.ts";
import { readParts } from "./parts.ts";

const State = a2a.TaskState;

/** The states in which a task waits for nothing more from its agent. */
export const ENDINGS = new Map<a2a.TaskState, Answer["status"]>([
  [State.TASK_STATE_COMPLETED, "answered"],
  [State.TASK_STATE_FAILED, "failed"],
  [State.TASK_STATE_CANCELED, "failed"],
  [State.TASK_STATE_AUTH_REQUIRED, "failed"],
  [State.TASK_STATE_REJECTED, "declined"],
  [State.TASK_STATE_INPUT_REQUIRED, "needs_input"],
]);

export function resultOf(task: a2a.Task, ending: Answer["status"], round: number): Answer {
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
export function answerOf(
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
