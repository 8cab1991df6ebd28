/** What was said in a mailbox, in order. An agent gets no more than `trace` would show it. */
import { toBytes } from "../../protocol/bytes.ts";
import { requestIdIn } from "../../protocol/checks.ts";
import { BATCH_BYTES } from "../../protocol/limits.ts";
import {
  DEFAULT_LOG_ENTRIES,
  type LogEntry,
  type LogPage,
  type LogQuery,
  MAX_LOG_ENTRIES,
} from "../../protocol/log.ts";
import { joinAddress, normalizeName, RELAY_NAME, splitAddress } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import { type Status, wireTime } from "../../protocol/wire.ts";
import { LOG_TOPIC } from "../bell.ts";
import type { Mailbox } from "../engine.ts";
import { Slices } from "../slices.ts";
import type { Agent } from "../store/agent_table.ts";
import type { LogFilter, LoggedEvent } from "../store/log_table.ts";
import { answerTo, isNote, REQUEST_TEXT } from "../store/message_table.ts";
import type { RequestRow } from "../store/request_row.ts";
import type { Store } from "../store/store.ts";
import { confirm } from "../team/identify.ts";
import { type LongPoll, longPoll } from "./long_poll.ts";
import { threadIdOf } from "./threads.ts";
import { mayRead } from "./trace.ts";
import { attachmentViews, guestsOf, targetAddress } from "./views.ts";

type Viewer = Agent | "admin";

/** How many texts or events one statement looks through, so that other calls are not kept waiting. */
const TEXTS_PER_STEP = 4000;
const EVENTS_PER_STEP = 500;
const SHORTEST_PREFIX = 4;

/** The status that each event leaves a request in. Replies and questions speak for themselves. */
const STATUS_AFTER: Record<string, Status> = {
  held: "held",
  approved: "queued",
  requeued: "queued",
  delivered: "delivered",
  claimed: "claimed",
  cancelled: "cancelled",
  expired: "expired",
};

/** The latest entries or, with `after`, those since then. It changes nothing. */
export async function readLog(
  mailbox: Mailbox,
  viewer: Viewer,
  query: LogQuery,
  waiting: LongPoll,
): Promise<LogPage> {
  const { store } = mailbox;
  const { about, last = DEFAULT_LOG_ENTRIES, before = Infinity, after } = query;
  if (after === undefined) {
    const head = store.log.head();
    const { filter, subject } = selectionOf(store, viewer, about);
    const below = Math.min(before, head.message + 1);
    const page = new Page(Math.min(last, MAX_LOG_ENTRIES));
    const earlier = filter && await addLatest(mailbox, viewer, filter, below, page);
    return { entries: page.entries.reverse(), cursor: head.event, earlier, subject };
  }

  // A relay that was restored from a backup has fewer events than its follower has seen.
  let cursor = Math.min(after, store.log.head().event);
  const found = await longPoll(mailbox, LOG_TOPIC, waiting, async () => {
    if (viewer !== "admin") confirm(mailbox, viewer);
    const head = store.log.head().event;
    const { filter, subject } = selectionOf(store, viewer, about);
    const page = new Page(MAX_LOG_ENTRIES);
    cursor = filter ? await addSince(mailbox, viewer, filter, cursor, head, page) : head;
    return page.entries.length > 0 ? { entries: page.entries, cursor, subject } : undefined;
  });
  return found ?? { entries: [], cursor };
}

/** What `about` selects. There is no filter if nobody and nothing that the viewer may see has that name. */
function selectionOf(
  store: Store,
  viewer: Viewer,
  about: string | undefined,
): { filter?: LogFilter; subject?: string } {
  const viewerId = viewer === "admin" ? undefined : viewer.id;
  if (!about) return { filter: { viewerId } };
  const address = normalizeName(about);
  const { agent, workspace } = splitAddress(address);
  if (agent === RELAY_NAME || store.log.knowsAgent(agent)) {
    return { filter: { agent, workspace, viewerId }, subject: address };
  }

  const prefix = requestIdIn(about) ?? (/^[\da-f]+$/.test(address) ? address : about.trim());
  if (prefix.replace(/^group-/, "").length < SHORTEST_PREFIX) return {};
  const rows = store.log.startingWith(prefix).filter((row) => isVisible(store, viewer, row));
  const idOf = (row: RequestRow): string => row.id.startsWith(prefix) ? row.id : row.group_id!;
  const ids = new Set(rows.map(idOf));
  if (ids.size === 0) return {};
  if (ids.size > 1 && !ids.has(prefix)) throw refuse.ambiguousId(prefix, [...ids]);
  const subject = ids.has(prefix) ? prefix : idOf(rows[0]!);
  const traceIds = rows.filter((row) => idOf(row) === subject)
    .flatMap((row) => store.log.chainsOfThread(threadIdOf(row)));
  return { filter: { traceIds, viewerId }, subject };
}

function isVisible(store: Store, viewer: Viewer, row: RequestRow): boolean {
  return viewer === "admin" || mayRead(store, viewer, row);
}

/** Entries up to a number, and up to `BATCH_BYTES` unless the first alone is larger. */
class Page {
  readonly entries: LogEntry[] = [];
  #bytes = 0;

  constructor(private readonly limit: number) {}

  get room(): number {
    return this.limit - this.entries.length;
  }

  /** False if it does not fit. */
  add(entry: LogEntry): boolean {
    this.#bytes += toBytes(JSON.stringify(entry)).length;
    if (this.room === 0 || (this.#bytes > BATCH_BYTES && this.entries.length > 0)) return false;
    this.entries.push(entry);
    return true;
  }
}

/** Fills the page with the texts below that id, newest first. Gives where to go on, if any are left. */
async function addLatest(
  { store, stopping }: Mailbox,
  viewer: Viewer,
  filter: LogFilter,
  below: number,
  page: Page,
): Promise<number | undefined> {
  const slices = new Slices();
  const chains = store.log.chainsToRead(filter);
  while (below > 1 && page.room > 0) {
    const from = chains ? 0 : below - TEXTS_PER_STEP;
    const wanted = page.room;
    const texts = chains
      ? store.log.textsIn(filter, chains, below, wanted)
      : store.log.textsBetween(filter, from, below, wanted);
    for (const text of texts) {
      const isShown = isVisible(store, viewer, text);
      if (isShown && !page.add(textEntry(store, text, text.generation))) return below;
      below = text.message_id;
    }
    if (texts.length < wanted) below = from;
    await slices.step();
    if (stopping.aborted) throw refuse.stopping();
  }
  return below > 1 ? below : undefined;
}

/** Fills the page from the events after `cursor`, and gives the last that it has dealt with. */
async function addSince(
  { store, stopping }: Mailbox,
  viewer: Viewer,
  filter: LogFilter,
  cursor: number,
  head: number,
  page: Page,
): Promise<number> {
  const slices = new Slices();
  while (cursor < head && !stopping.aborted) {
    const upTo = Math.min(cursor + EVENTS_PER_STEP, head);
    for (const event of store.log.eventsBetween(filter, cursor, upTo)) {
      const entry = isVisible(store, viewer, event) && eventEntry(store, viewer, event, page);
      if (entry && !page.add(entry)) return event.event_seq - 1;
    }
    cursor = upTo;
    await slices.step();
  }
  return cursor;
}

function eventEntry(
  store: Store,
  viewer: Viewer,
  event: LoggedEvent,
  { entries }: Page,
): LogEntry | undefined {
  // As it was then: the events that follow say what became of it.
  const asStored = { ...event, status: "queued" } as const;
  if (event.generation !== null) return textEntry(store, asStored, event.generation);
  const status = STATUS_AFTER[event.event];
  // Renewing a lease repeats its event.
  if (!status || store.log.eventBefore(event) === event.event) return undefined;

  const wasHidden = viewer !== "admin" && viewer.id !== event.sender_id && status === "queued" &&
    store.log.eventBefore(event) === "held" && !entries.some(({ id }) => id === event.id);
  if (wasHidden) {
    const answered = event.questions > 0 &&
      store.messages.find(event.seq, answerTo(event.questions));
    return textEntry(store, asStored, answered ? answerTo(event.questions) : REQUEST_TEXT);
  }
  return { ...headingOf(event, event.at), kind: "state", status };
}

function headingOf(row: RequestRow, at: number): Omit<LogEntry, "kind"> {
  return {
    at: wireTime(at),
    id: row.id,
    trace_id: row.trace_id,
    thread_id: row.thread_id ?? undefined,
    group: row.group_id ?? undefined,
    from: joinAddress(row.sender, row.sender_workspace),
    to: targetAddress(row),
    guests: guestsOf(row),
  };
}

function textEntry(store: Store, row: RequestRow, generation: number): LogEntry {
  const message = store.messages.get(row.seq, generation);
  const heading = headingOf(row, message.created_at);
  const { body, damaged } = message;
  const content = { body, attachments: attachmentViews(store, message), damaged };
  if (generation === REQUEST_TEXT) {
    const urgent = row.urgent ? true : undefined;
    return { ...heading, kind: row.kind, status: row.status, urgent, ...content };
  }

  const back = { ...heading, from: heading.to, to: heading.from };
  if (message.extras?.run) return { ...back, kind: "run", run: message.extras.run };
  if (isNote(generation)) return { ...back, kind: "progress", ...content };
  if (generation < 0) return { ...heading, kind: "answer", ...content };
  if (generation <= row.questions) return { ...back, kind: "question", ...content };
  // Only a denial can answer a request that its target never saw.
  const from = row.withheld ? RELAY_NAME : back.from;
  const status = message.status ?? row.status;
  return { ...back, from, kind: "reply", status, late: message.late || undefined, ...content };
}
