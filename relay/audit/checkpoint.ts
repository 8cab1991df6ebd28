import { TincanError } from "../../protocol/tincan_error.ts";
import { readTextIfPresent, writePrivateFile } from "../../host/files.ts";
import type { AuditLink, AuditTable } from "../store/audit_table.ts";

/**
 * A recent head of the audit log, kept outside the database. A hash chain cannot show by itself
 * that its newest rows were cut off; a checkpoint that it no longer contains does.
 */
export class Checkpoint {
  constructor(private readonly path: string, private readonly audit: AuditTable) {}

  /** Why the log and the checkpoint disagree, if they do. */
  problem(): string | undefined {
    const link = this.#read();
    if (link === undefined) return undefined;
    if (link === "damaged") return `the checkpoint ${this.path} is damaged`;
    if (this.audit.has(link)) return undefined;
    return `event ${link.seq} of the last checkpoint is gone or changed: the log's tail was cut`;
  }

  /** Moves up to the log's head, but never past evidence of a cut. */
  advance(): void {
    const problem = this.problem();
    if (problem) {
      throw new TincanError(`audit log: ${problem}`, {
        hint: `if you restored an older database on purpose, delete ${this.path}`,
      });
    }
    const head = this.audit.head();
    const saved = this.#read() as AuditLink | undefined;
    if (head.seq > (saved?.seq ?? 0)) writePrivateFile(this.path, `${head.seq} ${head.hash}\n`);
  }

  #read(): AuditLink | "damaged" | undefined {
    const text = readTextIfPresent(this.path);
    if (text === undefined) return undefined;
    const [, seq, hash] = text.trim().match(/^(\d+) ([0-9a-f]{64})$/) ?? [];
    return hash ? { seq: Number(seq), hash } : "damaged";
  }
}
