import { SESSION_SILENCE_MS } from "../../protocol/limits.ts";
import type { Database } from "./database.ts";

/** The sessions that have asked something, and when each last called. */
export class SessionTable {
  constructor(private readonly db: Database) {}

  seenAt(agentId: number, id: string): number | undefined {
    return this.db.get<{ seen_at: number }>(
      "SELECT seen_at FROM sessions WHERE agent_id = ? AND id = ?",
      agentId,
      id,
    )?.seen_at;
  }

  touch(agentId: number, id: string, now: number): void {
    this.db.run(
      "DELETE FROM sessions WHERE agent_id = ? AND seen_at < ?",
      agentId,
      now - SESSION_SILENCE_MS,
    );
    this.db.run("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?)", agentId, id, now);
  }

  end(agentId: number, id: string): void {
    this.db.run("DELETE FROM sessions WHERE agent_id = ? AND id = ?", agentId, id);
  }
}
