/** Fills the search index. It is not done as messages arrive, which would slow them. */
import type { Mailbox } from "../engine.ts";
import { attachmentViews } from "../mailbox/views.ts";
import { betweenCommits, Slices } from "../slices.ts";
import { REQUEST_TEXT } from "../store/message_table.ts";
import type { IndexEntry, MessageKey } from "../store/search_table.ts";
import type { Store } from "../store/store.ts";
import { PART_LENGTH, wordsIn, wordsInLong } from "./words.ts";

/** Adding this many takes FTS5 a few milliseconds. */
const WORDS_PER_COMMIT = 3000;
const EVENTS_IN_A_BURST = 50;

/** An id is kept apart from the words, so that `bad` or `404` does not find one by chance. */
export const asId = (id: string): string => `§${id}`;

/** Too long to find its words inside a write. */
interface LongText {
  text: string;
  words: string[];
}

/** The background job. It gives way to a burst of mail, since a search catches up for itself. */
export async function indexWhileQuiet(mailbox: Mailbox): Promise<void> {
  const { audit } = mailbox.store;
  const began = audit.head().seq;
  await indexNewMessages(mailbox, () => audit.head().seq > began + EVENTS_IN_A_BURST);
}

/** Brings the index up to date. False if it stopped short, as it does once `isTimeUp`. */
export async function indexNewMessages(
  { store, stopping }: Mailbox,
  isTimeUp = (): boolean => false,
): Promise<boolean> {
  const { db, search } = store;
  const isBehind = (): boolean => search.messageAfter(search.progress()) !== undefined;
  let long: LongText | undefined;
  while (isBehind()) {
    if (stopping.aborted || isTimeUp()) return false;
    const text = await db.write(() => {
      const slice = new Slices();
      store.historyIndex.catchUp();
      while (search.merge() && !slice.isOver);
      return indexSome(store, long);
    });
    if (isBehind()) await betweenCommits(db);
    long = text ? { text, words: await wordsInLong(text, new Slices()) } : undefined;
  }
  return true;
}

/** Inside a write: goes on for one slice, or up to a long text other than `long`, which it gives. */
function indexSome(store: Store, long: LongText | undefined): string | undefined {
  const slice = new Slices();
  const entries: IndexEntry[] = [];
  let progress = store.search.progress();
  let wordCount = 0;
  let tooLong: string | undefined;
  do {
    const message = store.search.messageAfter(progress);
    if (!message) break;
    if (message.isSearchable) {
      const { text, labels } = contentOf(store, message);
      // Compared, since it may have been indexed by another search, or erased, meanwhile.
      if (text.length > PART_LENGTH && text !== long?.text) {
        tooLong = text;
        break;
      }
      const words = labels.concat(text === long?.text ? long.words : wordsIn(text));
      entries.push({ ...message, words });
      wordCount += words.length;
    }
    progress = message.id;
  } while (!slice.isOver && wordCount < WORDS_PER_COMMIT);
  store.search.add(entries, progress);
  return tooLong;
}

/** A message's text, and the ids and names that it is also found by. */
function contentOf(store: Store, key: MessageKey): { text: string; labels: string[] } {
  const message = store.messages.get(key.seq, key.generation);
  const files = attachmentViews(store, message) ?? [];
  const ids = files.map(({ id }) => id);
  const names: (string | null | undefined)[] = files.map(({ name }) => name);
  const request = store.requests.withSeq(key.seq)!;
  if (key.generation === REQUEST_TEXT) {
    ids.push(request.id);
    names.push(request.sender, request.sender_workspace, request.target, request.target_workspace);
  } else {
    names.push(request.taker_workspace);
  }
  return { text: message.body, labels: [...ids.map(asId), ...wordsIn(names.join(" "))] };
}
