import { backup, DatabaseSync } from "node:sqlite";
import { explain, TincanError } from "../../protocol/errors.ts";
import type { Database } from "./database.ts";

export interface Contents {
  agents: number;
  requests: number;
  attachments: number;
  /** When the last thing in it happened. */
  last_event_at: number | null;
}

/** Copies a database as of one commit, without delaying the process that is writing to it. */
export async function snapshot(path: string, copy: string): Promise<void> {
  try {
    using db = new DatabaseSync(path, { readOnly: true, timeout: 5000 });
    // All pages in one step: a copy made in several starts again whenever the source changes.
    await backup(db, copy, { rate: 2 ** 31 - 1 });
  } catch (cause) {
    throw new TincanError(`cannot copy ${path}: ${explain(cause)}`, {
      hint:
        "check the free space beside the backup; if the database is damaged, restore an earlier one",
      cause,
    });
  }
}

/** What backup and restore ask of their own copy of the database. */
export class BackupTable {
  constructor(private readonly db: Database) {}

  damage(): string | undefined {
    const { verdict } = this.db.get<{ verdict: string }>(
      "SELECT integrity_check AS verdict FROM pragma_integrity_check",
    )!;
    return verdict === "ok" ? undefined : verdict;
  }

  contents(): Contents {
    return this.db.get(
      `SELECT (SELECT count(*) FROM agents WHERE removed_at IS NULL AND name NOT LIKE '@%') AS agents,
         (SELECT count(*) FROM requests) AS requests,
         (SELECT count(*) FROM attachments WHERE deleted = 0) AS attachments,
         (SELECT at FROM audit ORDER BY seq DESC LIMIT 1) AS last_event_at`,
    )!;
  }

  keptAttachments(): { id: string; sha256: string }[] {
    return this.db.all("SELECT id, sha256 FROM attachments WHERE deleted = 0");
  }

  /** The relay may have gone on after the backup: any open request may have been worked on since. */
  markRestored(now: number): void {
    this.db.run("UPDATE requests SET deliveries = deliveries + 1 WHERE due_at IS NOT NULL");
    // Above any cursor that a listener has seen: no relay records 1,000 events a millisecond.
    this.db.run("UPDATE relay_state SET cursor_base = ?", now * 1000);
  }

  markDeleted(attachmentId: string): void {
    this.db.run("UPDATE attachments SET deleted = 1 WHERE id = ?", attachmentId);
  }
}
