/** The log's entries as people and models read them. */
import { formatDuration } from "../../protocol/duration.ts";
import type { LogEntry } from "../../protocol/log.ts";
import { MAX_RUN_TEXT, type Run } from "../../protocol/runs.ts";
import type { Status } from "../../protocol/wire.ts";
import { escapedJson, escapeLine, type Paint } from "../../host/cli/terminal.ts";
import { attachmentText, excerpt, outsiderMark, quote } from "./phrases.ts";

/** An entry of a mailbox, or one of `messages.jsonl`, which has states of its own. */
export type ShownEntry = LogEntry & {
  state?: string;
  /** Of a run that was on this machine. */
  output?: string;
  output_file?: string;
};

const STATES: Record<Status, string> = {
  held: "held for approval",
  queued: "stored",
  delivered: "handed over",
  claimed: "read",
  needs_input: "waiting for an answer",
  answered: "answered",
  failed: "failed",
  declined: "declined",
  cancelled: "cancelled",
  expired: "expired",
};

const shortId = (id: string): string => id.replace(/^msg_/, "").slice(0, 8);

function stateOf({ state, status }: ShownEntry): string | undefined {
  return state ?? (status && STATES[status]);
}

/** In this machine's time zone. */
function localTime(at: string): string {
  const time = new Date(at);
  const shifted = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return shifted.toJSON()?.slice(0, 19).replace("T", " ") ?? "?";
}

function runSummary({ started_at, ended_at, exit_code, stopped }: Run): string {
  if (!ended_at) return "run started";
  const took = formatDuration(Date.parse(ended_at) - Date.parse(started_at));
  const code = exit_code === undefined ? "" : `, exit code ${exit_code}`;
  return `run ${stopped ?? "ended"}, after ${took}${code}`;
}

function runLines({ run, output, output_file }: ShownEntry): (string | undefined)[] {
  if (!run) return [];
  const { app, dir, machine, ended_at, refused = [], resume } = run;
  return [
    ...ended_at ? [] : [escapeLine(`${app} in ${dir} on ${machine}`)],
    ...refused.map((step) => `Refused: ${excerpt(step, MAX_RUN_TEXT)}`),
    resume && escapeLine(`To carry on by hand, on ${machine}: ${resume}`),
    output && `The end of its output, from ${escapeLine(output_file!)}:\n${quote(output)}`,
  ];
}

function summaryOf(entry: ShownEntry): string {
  const { kind, urgent, late } = entry;
  const state = stateOf(entry);
  if (entry.run) return runSummary(entry.run);
  if (kind === "state") return `now ${state}`;
  const what = [urgent && "urgent", late && "late", kind === "notify" ? "notice" : kind];
  const isPlainReply = kind === "reply" && entry.status === "answered";
  return what.filter(Boolean).join(" ") + (state && !isPlainReply ? `: ${state}` : "");
}

export function logEntryText(entry: ShownEntry, paint: Paint): string {
  const { at, id, from, to, mailbox, body, attachments = [] } = entry;
  const heading = [
    paint("dim", escapeLine(`${localTime(at)}  ${shortId(id)}`)),
    paint("bold", escapeLine(`${from}${outsiderMark(entry)} → ${to}`)),
    mailbox && `(${mailbox})`,
    escapeLine(summaryOf(entry)),
  ];
  return [
    heading.filter(Boolean).join("  "),
    body && quote(body),
    ...runLines(entry),
    ...attachments.map((attachment) => escapeLine(`Attachment ${attachmentText(attachment)}`)),
  ].filter(Boolean).join("\n");
}

export function logEntryJson(entry: ShownEntry): string {
  return escapedJson({ ...entry, short_id: shortId(entry.id), state: stateOf(entry) }, 0);
}

export function noEntriesText(about: string | undefined): string {
  return escapeLine(about ? `Nothing was said to or by ${about} yet.` : "Nothing was said yet.");
}
