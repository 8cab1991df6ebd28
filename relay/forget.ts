/** Erasing what was said: one request at the owner's word, or all that are old enough. */
import { OWNER_NAME, RELAY_NAME } from "../protocol/names.ts";
import { refuse } from "../protocol/refusals.ts";
import { type Mailbox, record } from "./engine.ts";
import { hasLiveRun, withdraw } from "./mailbox/follow.ts";
import { fullRequestId } from "./mailbox/short_ids.ts";
import { tellSender, withdrawNotices } from "./mailbox/transitions.ts";
import { betweenCommits, Slices } from "./slices.ts";
import { ErasureTable } from "./store/erasure_table.ts";
import type { RequestRow } from "./store/request_row.ts";
import { wipeGaps } from "./store/wipe_gaps.ts";

export interface Forgotten {
  id: string;
  /** Whether it was still open. */
  cancelled: boolean;
  /** The ids of its files and runs, of which agents' machines may have copies. */
  attachments: string[];
  runs: string[];
  /** The other requests that were sent with the same text, and still have it. */
  copies: string[];
}

/** Wiping reads the whole file, so `--retain` then rests this many times as long as that took. */
const REST_AFTER_WIPING = 50;

export function findRequest(mailbox: Mailbox, id: string): RequestRow | undefined {
  return mailbox.store.requests.withId(fullRequestId(mailbox, id, () => true));
}

/** When this resolves, no byte of the request's texts or files is left. It is safe to repeat. */
export async function forget(mailbox: Mailbox, actor: string, id: string): Promise<Forgotten> {
  const { store } = mailbox;
  const table = new ErasureTable(store.db);
  const forgotten = await store.db.write((): Forgotten => {
    const request = findRequest(mailbox, id);
    if (!request) throw refuse.noSuchRequest();
    const cancelled = request.due_at !== null;
    // A notice can quote what a run said.
    const hadNews = withdrawNotices(mailbox, request);
    const erased = [...store.requests.noticesAbout(request.id), request]
      .map((one) => erase(mailbox, actor, one)).at(-1);
    if (cancelled || (erased && hasLiveRun(store, request))) {
      withdraw(mailbox, request, OWNER_NAME, true, actor);
    } else if (hadNews) {
      tellSender(mailbox, request, `it is ${request.status}, and has been erased.`);
    }

    const { sender_id, group_id } = request;
    const group = group_id ? store.requests.inGroup(sender_id, group_id) : [];
    return {
      id: request.id,
      cancelled,
      attachments: table.attachmentsOf(request),
      runs: table.runsOf(request),
      copies: group.filter(({ seq }) => table.lastWrittenAt(seq) !== null).map(({ id }) => id),
    };
  });
  for (const file of forgotten.attachments) mailbox.attachmentStore.remove(file);
  await wipeGaps(store.db, mailbox.stopping);
  return forgotten;
}

/** Inside a write. False if there was nothing left to erase. */
function erase(mailbox: Mailbox, actor: string, request: RequestRow): boolean {
  const { db, search } = mailbox.store;
  if (!new ErasureTable(db).erase(request)) return false;
  search.erase(request.seq);
  record(mailbox, "forgotten", { actor, request });
  return true;
}

/** The job that forgets each request whose last text is older than `retainMs`. */
export function forgetOld(mailbox: Mailbox, retainMs: number): () => Promise<void> {
  const { store, clock, stopping, attachmentStore } = mailbox;
  const table = new ErasureTable(store.db);
  let lastMessage = 0;
  /** The requests that have an old text, by `seq`. */
  const old = new Set<number>();
  // An earlier process may have been stopped between erasing and wiping.
  let needsWiping = true;
  let restsUntil = 0;

  /** Mail that has yet to be read, or answered, is never lost to its age. */
  const isOwed = ({ due_at, unseen, sender, sender_id }: RequestRow): boolean =>
    due_at !== null || (unseen !== null && store.agents.named(sender)?.id === sender_id);

  async function settle(seq: number, before: number): Promise<void> {
    const due = (): RequestRow | undefined => {
      const request = (table.lastWrittenAt(seq) ?? Infinity) <= before &&
        store.requests.withSeq(seq);
      return request && !isOwed(request) ? request : undefined;
    };
    const request = due();
    if (request && await store.db.write(() => due() && erase(mailbox, RELAY_NAME, request))) {
      needsWiping = true;
      for (const file of table.attachmentsOf(request)) attachmentStore.remove(file);
      await betweenCommits(store.db);
    }
    if (table.lastWrittenAt(seq) === null) old.delete(seq);
  }

  return async () => {
    const before = clock.now() - retainMs;
    const slices = new Slices();
    const nextOld = (): number | undefined => {
      const next = table.messageAfter(lastMessage);
      if (!next || next.created_at > before) return undefined;
      lastMessage = next.id;
      old.add(next.request_seq);
      return next.request_seq;
    };
    const waiting = [...old];
    for (let seq; !stopping.aborted && (seq = waiting.pop() ?? nextOld());) {
      await settle(seq, before);
      await slices.step();
    }
    if (!needsWiping || stopping.aborted || clock.now() < restsUntil) return;
    const startedAt = performance.now();
    await wipeGaps(store.db, stopping);
    needsWiping = false;
    restsUntil = clock.now() + REST_AFTER_WIPING * (performance.now() - startedAt);
  };
}
