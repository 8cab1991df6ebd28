import { toBytes } from "../../protocol/bytes.ts";
import { SECOND } from "../../protocol/duration.ts";
import {
  DEFAULT_SEARCH_HITS,
  MAX_QUERY_BYTES,
  MAX_SEARCH_HITS,
  MIN_ID_PREFIX,
} from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import { type SearchHit, wireTime } from "../../protocol/wire.ts";
import type { Mailbox } from "../engine.ts";
import { mayRead } from "../mailbox/trace.ts";
import { guestsOf, resultView } from "../mailbox/views.ts";
import { Slices } from "../slices.ts";
import type { Agent } from "../store/agent_table.ts";
import type { RequestRow } from "../store/request_row.ts";
import type { SearchTable } from "../store/search_table.ts";
import type { Store } from "../store/store.ts";
import { asId, indexNewMessages } from "./indexing.ts";
import { openingOf, snippetOf, wordsIn } from "./words.ts";

/** Less than a client waits. Only an index that is being rebuilt is further behind. */
const CATCH_UP_MS = 8 * SECOND;
const MATCHES_PER_PAGE = 100;

/**
 * The requests, among those the viewer may read, in which every word of the query begins a word of
 * the exchange, a name or an id.
 */
export async function search(
  mailbox: Mailbox,
  viewer: Agent | "admin",
  query: string,
  limit = DEFAULT_SEARCH_HITS,
): Promise<SearchHit[]> {
  if (!Number.isInteger(limit) || limit < 1 || limit > MAX_SEARCH_HITS) {
    throw refuse.malformed(`limit must be 1 to ${MAX_SEARCH_HITS}`);
  }
  if (query.trim() === "" || toBytes(query).length > MAX_QUERY_BYTES) {
    throw refuse.malformed(`q must hold some text, of at most ${MAX_QUERY_BYTES} bytes`);
  }
  const { store } = mailbox;
  const words = wordsIn(query);
  if (words.length === 0) return [];
  const giveUpAt = mailbox.clock.now() + CATCH_UP_MS;
  if (!await indexNewMessages(mailbox, () => mailbox.clock.now() > giveUpAt)) {
    throw mailbox.stopping.aborted ? refuse.stopping() : refuse.stillIndexing();
  }

  // Most matches may be in other agents' chains, so finding enough can be a long job.
  const slices = new Slices();
  const hits: SearchHit[] = [];
  const viewerId = viewer === "admin" ? null : viewer.id;
  // An agent with few chains need not look at the rest of the history.
  const chains = viewerId === null ? undefined : store.log.chainsToRead({ viewerId });
  for (const block of chains ? store.search.blocksWith(chains) : store.search.blocks()) {
    for await (const id of matchesIn(store, block, words, viewerId, slices)) {
      const row = store.requests.withId(id);
      if (row && (viewer === "admin" || mayRead(store, viewer, row))) {
        hits.push(await hitOf(store, row, words, slices));
      }
      if (hits.length === limit) return hits;
    }
    if (mailbox.stopping.aborted) throw refuse.stopping();
  }
  return hits;
}

/** The ids of the block's requests that have all the words, newest first. */
async function* matchesIn(
  { search, agents }: Store,
  block: number,
  words: string[],
  viewerId: number | null,
  slices: Slices,
): AsyncGenerator<string> {
  const overflowing = search.overflowing(block);
  const renamed = agents.renamed();
  const byWord = new Map<string, Set<number>>();
  let candidates: Set<number> | undefined;
  for (const word of words) {
    await slices.step();
    const mayBeId = word.length >= MIN_ID_PREFIX && /^[0-9a-f]+$/.test(word);
    const found = search.beginningWith(block, mayBeId ? [word, asId(word)] : [word]);
    // The index has the names that agents had at the time.
    for (const { id, name } of renamed) {
      if (!wordsIn(name).some((part) => part.startsWith(word))) continue;
      for (const seq of search.fromOrTo(block, id)) found.add(seq);
    }
    byWord.set(word, found);
    const possible = found.union(overflowing);
    candidates = candidates?.intersection(possible) ?? possible;
    if (candidates.size === 0) return;
  }
  const seqs = [...candidates!].sort((a, b) => b - a);
  while (seqs.length > 0) {
    await slices.step();
    for (const { seq, id } of search.idsFor(viewerId, seqs.splice(0, MATCHES_PER_PAGE))) {
      const missing = words.filter((word) => !byWord.get(word)!.has(seq));
      if (await isInOverflow(search, seq, missing, slices)) yield id;
    }
  }
}

async function isInOverflow(
  search: SearchTable,
  seq: number,
  words: string[],
  slices: Slices,
): Promise<boolean> {
  await slices.step();
  const overflow = words.length > 0 ? search.overflowOf(seq) : "";
  for (const word of words) {
    if (!overflow.includes(` ${word}`)) return false;
    await slices.step();
  }
  return true;
}

async function hitOf(
  store: Store,
  row: RequestRow,
  words: string[],
  slices: Slices,
): Promise<SearchHit> {
  const { body, reply, questions, names } = textsOf(store, row);
  const snippet = await snippetOf(body, words, slices);
  const reply_snippet = await snippetOf(reply, words, slices);
  const question_snippet = await snippetOf(questions, words, slices);
  return {
    request_id: row.id,
    trace_id: row.trace_id,
    from: row.sender,
    to: row.target,
    guests: guestsOf(row),
    status: row.status,
    created_at: wireTime(row.created_at),
    // Found by a name or an id alone, it is shown by how it begins.
    snippet: reply_snippet || question_snippet ? snippet : snippet ?? openingOf(body),
    reply_snippet,
    question_snippet,
    attachment_names: names.length > 0 ? names : undefined,
  };
}

function textsOf(
  store: Store,
  row: RequestRow,
): Record<"body" | "reply" | "questions", string> & { names: string[] } {
  const { request, reply, other_replies = [], exchanges = [] } = resultView(store, row);
  const replies = reply && reply.status !== "needs_input" ? [reply, ...other_replies] : [];
  return {
    body: request.body,
    reply: replies.map(({ body }) => body).join("\n"),
    questions: exchanges.flatMap(({ question, answer }) => [question, answer ?? ""]).join("\n")
      .trim(),
    names: [request, ...replies].flatMap(({ attachments = [] }) => attachments)
      .flatMap(({ name }) => name ?? []),
  };
}
