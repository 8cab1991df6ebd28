/** The small tables about access: invites, sessions, workspaces, retired keys and the gateway's secrets. */
import { SESSION_SILENCE_MS } from "../../protocol/limits.ts";
import { sha256 } from "../../host/sha256.ts";
import type { Database } from "./database.ts";

export interface StoredInvite {
  name: string;
  kind: string;
  expires_at: number;
  spent_by_node: string | null;
}

/** The latest invite for each name. Codes are kept only as hashes. */
export class InviteTable {
  constructor(private readonly db: Database) {}

  /** Retires any earlier code for the name. */
  put(code: string, name: string, kind: string, expiresAt: number): void {
    this.db.run(
      "INSERT OR REPLACE INTO invites (name, code_hash, kind, expires_at) VALUES (?, ?, ?, ?)",
      name,
      sha256(code),
      kind,
      expiresAt,
    );
  }

  withCode(code: string): StoredInvite | undefined {
    return this.db.get("SELECT * FROM invites WHERE code_hash = ?", sha256(code));
  }

  spend(name: string, nodeId: string): void {
    this.db.run("UPDATE invites SET spent_by_node = ? WHERE name = ?", nodeId, name);
  }

  retire(name: string): void {
    this.db.run("DELETE FROM invites WHERE name = ?", name);
  }
}

/** The sessions that have asked or taken something, and when each last called. */
export class SessionTable {
  /** By agent. Every call of a session looks itself up. */
  readonly #cache: Map<number, { id: string; seen_at: number }[]> | undefined;

  constructor(private readonly db: Database) {
    this.#cache = db.cache();
  }

  seenAt(agentId: number, id: string): number | undefined {
    const sessions = this.#cache?.get(agentId) ??
      this.db.all("SELECT id, seen_at FROM sessions WHERE agent_id = ?", agentId);
    this.#cache?.set(agentId, sessions);
    return sessions.find((session) => session.id === id)?.seen_at;
  }

  touch(agentId: number, id: string, now: number): void {
    this.#cache?.delete(agentId);
    this.db.run(
      "DELETE FROM sessions WHERE agent_id = ? AND seen_at < ?",
      agentId,
      now - SESSION_SILENCE_MS,
    );
    this.db.run("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?)", agentId, id, now);
  }

  end(agentId: number, id: string): void {
    this.#cache?.delete(agentId);
    this.db.run("DELETE FROM sessions WHERE agent_id = ? AND id = ?", agentId, id);
  }
}

/** The workspaces that each agent of a team has called from, and when it last did. */
export class WorkspaceTable {
  constructor(private readonly db: Database) {}

  of(agentId: number): { name: string; seen_at: number }[] {
    return this.db.all("SELECT name, seen_at FROM workspaces WHERE agent_id = ?", agentId);
  }

  replace(agentId: number, workspaces: { name: string; seen_at: number }[]): void {
    this.db.run("DELETE FROM workspaces WHERE agent_id = ?", agentId);
    for (const { name, seen_at } of workspaces) {
      this.db.run("INSERT INTO workspaces VALUES (?, ?, ?)", agentId, name, seen_at);
    }
  }
}

/** Shared keys that a machine outside the team still has, kept only as hashes. */
export class RetiredKeyTable {
  constructor(private readonly db: Database) {}

  add(key: string): void {
    this.db.run("INSERT OR IGNORE INTO retired_keys VALUES (?)", sha256(key));
  }

  has(key: string): boolean {
    return this.db.get("SELECT hash FROM retired_keys WHERE hash = ?", sha256(key)) !== undefined;
  }
}

export type SecretKind = "login" | "code" | "access" | "refresh" | "guest" | "card";

export interface Secret {
  agent_id: number;
  agent: string;
  /** What it may be used with: a client's id, or for a code the whole authorization as JSON. */
  tied_to: string;
}

/** The gateway's codes and tokens, kept only as hashes. */
export class SecretTable {
  constructor(private readonly db: Database) {}

  put(kind: SecretKind, secret: string, agentId: number, tiedTo: string, expiresAt: number): void {
    this.db.run(
      "INSERT INTO secrets VALUES (?, ?, ?, ?, ?)",
      sha256(secret),
      kind,
      agentId,
      tiedTo,
      expiresAt,
    );
  }

  live(kind: SecretKind, secret: string, now: number): Secret | undefined {
    return this.db.get(
      `SELECT agent_id, name AS agent, tied_to FROM secrets JOIN agents ON agents.id = agent_id
       WHERE hash = ? AND secrets.kind = ? AND expires_at > ?`,
      sha256(secret),
      kind,
      now,
    );
  }

  /** When the agent's last secret of that kind ends, or 0 if it has none. */
  expiryOf(kind: SecretKind, agentId: number): number {
    const sql =
      "SELECT coalesce(max(expires_at), 0) AS at FROM secrets WHERE agent_id = ? AND kind = ?";
    return this.db.get<{ at: number }>(sql, agentId, kind)!.at;
  }

  expireBy(secret: string, time: number): void {
    this.db.run(
      "UPDATE secrets SET expires_at = min(expires_at, ?) WHERE hash = ?",
      time,
      sha256(secret),
    );
  }

  /** All of an agent's, or only those of one kind. */
  revoke(agentId: number, kind?: SecretKind): void {
    this.db.run(
      "DELETE FROM secrets WHERE agent_id = ? AND kind = coalesce(?, kind)",
      agentId,
      kind ?? null,
    );
  }

  forgetExpired(agentId: number, now: number): void {
    this.db.run("DELETE FROM secrets WHERE agent_id = ? AND expires_at <= ?", agentId, now);
  }
}
