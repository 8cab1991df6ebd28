import type { Machine } from "../caller.ts";
import type { Database } from "./database.ts";

export interface Agent {
  id: number;
  name: string;
  kind: string;
  node_id: string;
  machine: string;
  login: string;
  last_active: number | null;
  version: string | null;
  wake: string | null;
}

const JOINED = "SELECT * FROM agents WHERE removed_at IS NULL";

/** The agents that are on the team now. */
export class AgentTable {
  constructor(private readonly db: Database) {}

  all(): Agent[] {
    return this.db.all(`${JOINED} ORDER BY name`);
  }

  names(): string[] {
    return this.all().map((agent) => agent.name);
  }

  named(name: string): Agent | undefined {
    return this.db.get(`${JOINED} AND name = ?`, name);
  }

  onNode(nodeId: string): Agent[] {
    return this.db.all(`${JOINED} AND node_id = ?`, nodeId);
  }

  /** Adds the name, or moves it to this machine. An empty `kind` keeps the one it has. */
  bind(name: string, kind: string, machine: Machine, now: number): Agent {
    return this.db.get<Agent>(
      `INSERT INTO agents (name, kind, node_id, machine, login, joined_at) VALUES (?, ?, ?, ?, ?, ?)
       ON CONFLICT (name) WHERE removed_at IS NULL DO UPDATE SET
         kind = iif(excluded.kind = '', kind, excluded.kind),
         node_id = excluded.node_id, machine = excluded.machine, login = excluded.login
       RETURNING *`,
      ...[name, kind, machine.id, machine.name, machine.login, now],
    )!;
  }

  setKind(id: number, kind: string): void {
    this.db.run("UPDATE agents SET kind = ? WHERE id = ?", kind, id);
  }

  setActivity(id: number, at: number, version: string | null, wake: string | null): void {
    this.db.run("UPDATE agents SET last_active = ?, version = ?, wake = ? WHERE id = ?", ...[
      at,
      version,
      wake,
      id,
    ]);
  }

  remove(id: number, now: number): void {
    this.db.run("UPDATE agents SET removed_at = ? WHERE id = ?", now, id);
  }
}
