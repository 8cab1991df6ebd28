import { toBytes } from "../../protocol/bytes.ts";
import { MAX_QUERY_BYTES } from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import { type SearchHit, wireTime } from "../../protocol/wire.ts";
import type { Mailbox } from "../engine.ts";
import { resultView } from "../mailbox/views.ts";
import type { Agent } from "../store/agent_table.ts";
import type { RequestRow } from "../store/request_table.ts";
import type { Store } from "../store/store.ts";
import { snippetOf, wordsIn } from "./words.ts";

/** Keeps each commit short, so that deliveries are not held up behind the index. */
const PER_COMMIT = 100;

/** Brings the index up to date. It is not done as messages arrive, which would slow them. */
export async function indexNewMessages({ store, stopping }: Mailbox): Promise<void> {
  while (store.search.isBehind() && !stopping.aborted) {
    await store.db.write(() => {
      for (const row of store.search.unindexed(PER_COMMIT)) index(store, row);
      store.search.markIndexed(PER_COMMIT);
    });
  }
}

function index(store: Store, row: RequestRow): void {
  if (row.kind === "ping" || row.about_id !== null) return;
  store.search.put(row.seq, wordsIn(Object.values(textsOf(store, row)).flat().join(" ")));
}

/** The requests, among those the viewer may read, in whose exchange every word of the query occurs. */
export async function search(
  mailbox: Mailbox,
  viewer: Agent | "admin",
  query: string,
  limit: number,
): Promise<SearchHit[]> {
  if (query.trim() === "" || toBytes(query).length > MAX_QUERY_BYTES) {
    throw refuse.malformed(`q must hold some text, of at most ${MAX_QUERY_BYTES} bytes`);
  }
  const { store } = mailbox;
  const words = wordsIn(query);
  if (words.length === 0) return [];
  await indexNewMessages(mailbox);
  return store.search.matching(words, viewer === "admin" ? null : viewer.id, limit).map((row) => {
    const { body, reply, questions, names } = textsOf(store, row);
    return {
      request_id: row.id,
      trace_id: row.trace_id,
      from: row.sender,
      to: row.target,
      status: row.status,
      created_at: wireTime(row.created_at),
      snippet: snippetOf(body, words),
      reply_snippet: snippetOf(reply, words),
      question_snippet: snippetOf(questions, words),
      attachment_names: names.length > 0 ? names : undefined,
    };
  });
}

function textsOf(
  store: Store,
  row: RequestRow,
): Record<"body" | "reply" | "questions", string> & { names: string[] } {
  const { request, reply, exchanges = [] } = resultView(store, row);
  return {
    body: request.body,
    reply: reply?.status === "needs_input" ? "" : reply?.body ?? "",
    questions: exchanges.flatMap(({ question, answer }) => [question, answer ?? ""]).join("\n")
      .trim(),
    names: [...request.attachments ?? [], ...reply?.attachments ?? []].flatMap(({ name }) =>
      name ?? []
    ),
  };
}
