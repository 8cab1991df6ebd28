import type { Database } from "./database.ts";
import { hasPartInChain, requestsOfChains } from "./history_index.ts";
import { isNote } from "./message_table.ts";

/** Where a message is stored. */
export interface MessageKey {
  id: number;
  seq: number;
  generation: number;
}

export interface IndexEntry extends MessageKey {
  /** Distinct, and free of spaces and ASCII punctuation. */
  words: string[];
}

/**
 * FTS5 reads a word's whole list of rows in one step, both to merge it and to match a beginning. So
 * each term starts with the number of its request's block, which keeps every list short.
 */
export const REQUESTS_PER_BLOCK = 1024;
/** A message's other words are only stored, and are read through by a search that needs them. */
const MAX_INDEXED_WORDS = 500;
/** A rowid is made of the request's `seq` and the message's generation, which can be negative. */
export const ROWS_PER_REQUEST = 2 ** 16;
const OF_REQUEST = `rowid >= CAST(?1 AS INTEGER) * ${ROWS_PER_REQUEST}
  AND rowid < CAST(?1 + 1 AS INTEGER) * ${ROWS_PER_REQUEST}`;
const IS_MAIL = "kind != 'ping' AND about_id IS NULL";
const PAGES_PER_MERGE = 4;

const blockOf = (seq: number): number => Math.floor(seq / REQUESTS_PER_BLOCK);
const term = (block: number, word: string): string => `${block}x${word}`;
const overflowTerm = (block: number): string => `${block}overflow`;

/** The full-text index: one row per message. A background job fills it. */
export class SearchTable {
  constructor(private readonly db: Database) {}

  /** The id of the last message that the index has seen. */
  progress(): number {
    return this.db.get<{ message: number }>("SELECT message FROM search_progress")!.message;
  }

  messageAfter(id: number): (MessageKey & { isSearchable: boolean }) | undefined {
    const row = this.db.get<MessageKey & { isMail: 0 | 1 }>(
      `SELECT messages.id, seq, generation, ${IS_MAIL} AND NOT erased AS isMail
       FROM messages CROSS JOIN requests ON seq = request_seq
       WHERE messages.id > ? ORDER BY messages.id LIMIT 1`,
      id,
    );
    return row && { ...row, isSearchable: row.isMail === 1 && !isNote(row.generation) };
  }

  /** Adds the entries, and notes that every message up to `progress` has been seen. */
  add(entries: IndexEntry[], progress: number): void {
    const rows = entries.map(({ seq, generation, words }): [number, string, string] => {
      const block = blockOf(seq);
      const terms = words.slice(0, MAX_INDEXED_WORDS).map((word) => term(block, word));
      const overflow = words.slice(MAX_INDEXED_WORDS).join(" ");
      if (overflow) terms.push(overflowTerm(block));
      return [(seq + 0.5) * ROWS_PER_REQUEST + generation, terms.join(" "), overflow];
    });
    // FTS5 writes a segment for each statement, and for each rowid that is out of order.
    this.db.run(
      `INSERT OR REPLACE INTO search (rowid, terms, overflow)
       SELECT value ->> 0, value ->> 1, value ->> 2 FROM json_each(?)`,
      JSON.stringify(rows.sort(([a], [b]) => a - b)),
    );
    this.db.run("UPDATE search_progress SET message = ?", progress);
  }

  /** Does a little merging of the index's segments. False if none was due. */
  merge(): boolean {
    const changes = (): number => this.db.get<{ n: number }>("SELECT total_changes() AS n")!.n;
    const before = changes();
    this.db.run(`INSERT INTO search (search, rank) VALUES ('merge', ${PAGES_PER_MERGE})`);
    return changes() - before >= 2;
  }

  /**
   * Takes the words of a request and its replies out of the index's pages, and overwrites them. The
   * write-ahead log has them until it is truncated. It takes milliseconds, so do few in one commit.
   */
  erase(seq: number): void {
    this.db.run(`DELETE FROM search WHERE ${OF_REQUEST}`, seq);
  }

  /** The blocks that can have requests, newest first. */
  blocks(): number[] {
    const { first, last } = this.db.get<{ first: number; last: number }>(
      `SELECT coalesce((SELECT min(seq) FROM requests), 0) AS first,
         coalesce((SELECT max(seq) FROM requests), 0) AS last`,
    )!;
    return Array.from({ length: blockOf(last) - blockOf(first) + 1 }, (_, n) => blockOf(last) - n);
  }

  /** Likewise, those that have a request of one of these chains. */
  blocksWith(traceIds: string[]): number[] {
    return this.db.all<{ block: number }>(
      `SELECT DISTINCT seq / ${REQUESTS_PER_BLOCK} AS block FROM ${requestsOfChains("?1")}
       ORDER BY block DESC`,
      JSON.stringify(traceIds),
    ).map(({ block }) => block);
  }

  /** The `seq` of each request in the block with an indexed word that has one of these beginnings. */
  beginningWith(block: number, beginnings: string[]): Set<number> {
    return this.#matching(beginnings.map((word) => `"${term(block, word)}"*`).join(" OR "));
  }

  /** Likewise, those that have more words than are indexed. */
  overflowing(block: number): Set<number> {
    return this.#matching(`"${overflowTerm(block)}"`);
  }

  /** Likewise, those that the agent sent or was sent. */
  fromOrTo(block: number, agentId: number): number[] {
    return this.db.all<{ seq: number }>(
      `SELECT seq FROM requests NOT INDEXED WHERE seq >= ?1 AND seq < ?1 + ${REQUESTS_PER_BLOCK}
         AND ?2 IN (sender_id, target_id) AND ${IS_MAIL}`,
      block * REQUESTS_PER_BLOCK,
      agentId,
    ).map(({ seq }) => seq);
  }

  /** A request's words that are not indexed, each after a space. */
  overflowOf(seq: number): string {
    return this.db.all<{ overflow: string }>(`SELECT overflow FROM search WHERE ${OF_REQUEST}`, seq)
      .map(({ overflow }) => ` ${overflow}`).join("");
  }

  /** The ids of these requests, newest first. For an agent, only those in a chain that it is in. */
  idsFor(viewerId: number | null, seqs: number[]): { seq: number; id: string }[] {
    return this.db.all(
      `SELECT seq, found.id FROM json_each(?2) CROSS JOIN requests AS found ON seq = value
       WHERE ?1 IS NULL OR ${hasPartInChain("?1", "found.trace_id")} ORDER BY seq DESC`,
      viewerId,
      JSON.stringify(seqs),
    );
  }

  #matching(query: string): Set<number> {
    const { seqs } = this.db.get<{ seqs: string }>(
      `SELECT json_group_array(rowid / ${ROWS_PER_REQUEST}) AS seqs FROM search WHERE search MATCH ?`,
      query,
    )!;
    return new Set(JSON.parse(seqs));
  }
}
