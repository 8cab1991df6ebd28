import { HOUR } from "../../protocol/duration.ts";
import type { PastWake } from "../wakes/schedule.ts";
import type { Database } from "./database.ts";

/** migrations.ts explains the columns. */
export interface WakeRow extends PastWake {
  id: string;
  agent_id: number;
  is_test: 0 | 1;
  text: string;
  created_at: number;
  covers: number;
  tries: number;
  retry_at: number | null;
  result: string;
}

const OF_AGENT = "FROM wakes WHERE agent_id = ?";

/** Each agent's wakes of the last hour, and its latest one however old. */
export class WakeTable {
  constructor(private readonly db: Database) {}

  latest(agentId: number, { withTests }: { withTests: boolean }): WakeRow | undefined {
    return this.db.get(
      `SELECT * ${OF_AGENT} AND is_test <= ? ORDER BY seq DESC LIMIT 1`,
      agentId,
      Number(withTests),
    );
  }

  /** The latest that has a result, as against one that is still being sent. */
  latestTried(agentId: number): WakeRow | undefined {
    return this.db.get(`SELECT * ${OF_AGENT} AND tries > 0 ORDER BY seq DESC LIMIT 1`, agentId);
  }

  /** If the agent has had all its wakes for this hour, when it may have the next. */
  cappedUntil(agentId: number, perHour: number, now: number): number | undefined {
    const wake = this.db.get<{ created_at: number }>(
      `SELECT created_at ${OF_AGENT} AND is_test = 0 AND created_at > ? AND created_at <= ?
       ORDER BY created_at DESC LIMIT 1 OFFSET ?`,
      agentId,
      now - HOUR,
      now,
      perHour - 1,
    );
    return wake && wake.created_at + HOUR;
  }

  save(wake: WakeRow): void {
    this.db.run(
      `INSERT INTO wakes (id, agent_id, is_test, text, created_at, follow_up,
         covers, tries, tried_at, retry_at, ok, result, polled)
       VALUES (?, ?, ?, ?, ?, ?, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
       ON CONFLICT (id) DO UPDATE SET
         covers = ?7, tries = ?8, tried_at = ?9, retry_at = ?10, ok = ?11, result = ?12, polled = ?13`,
      wake.id,
      wake.agent_id,
      wake.is_test,
      wake.text,
      wake.created_at,
      wake.follow_up,
      wake.covers,
      wake.tries,
      wake.tried_at,
      wake.retry_at,
      wake.ok,
      wake.result,
      wake.polled,
    );
  }

  forgetBefore(agentId: number, time: number): void {
    this.db.run(`DELETE ${OF_AGENT} AND created_at < ?`, agentId, time);
  }
}
