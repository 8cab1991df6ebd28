import type { AuditVerdict } from "../../protocol/wire.ts";
import { refuse } from "../../protocol/refusals.ts";
import type { Engine } from "../engine.ts";
import { auditHash, type AuditLink, type AuditRow } from "../store/audit_table.ts";

/** A few milliseconds of hashing, after which other callers get their turn. */
const PAGE_ROWS = 1000;

/** Walks the whole audit log in constant memory, and names the first row that is wrong. */
export async function verifyAudit(
  engine: Pick<Engine, "store" | "checkpoint" | "stopping">,
): Promise<AuditVerdict> {
  const { store, checkpoint, stopping } = engine;
  const last = store.audit.head().seq;
  let previous: AuditLink = { seq: 0, hash: "" };
  while (previous.seq < last) {
    const page = store.audit.after(previous.seq, PAGE_ROWS);
    if (page.length === 0) return broken(previous, "the log was cut during the check");
    for (const row of page) {
      const fault = faultIn(row, previous);
      if (fault) return broken(previous, fault);
      previous = row;
    }
    await new Promise((resume) => setImmediate(resume));
    if (stopping.aborted) throw refuse.stopping();
  }
  const cut = checkpoint.problem();
  return cut ? broken(previous, cut) : { ok: true, checked: previous.seq };
}

function faultIn(row: AuditRow, previous: AuditLink): string | undefined {
  if (row.seq !== previous.seq + 1) return `event ${previous.seq + 1} was deleted`;
  if (row.hash !== auditHash(row.prev_hash, row)) return `event ${row.seq} was edited`;
  if (row.prev_hash !== previous.hash) return `event ${row.seq} does not follow the one before it`;
  return undefined;
}

function broken(lastGood: AuditLink, error: string): AuditVerdict {
  return { ok: false, checked: lastGood.seq, error };
}
