import { OWNER_NAME } from "../../protocol/names.ts";
import type { Machine } from "../caller.ts";
import type { Database } from "./database.ts";

export interface Agent extends Activity {
  id: number;
  name: string;
  kind: string;
  node_id: string;
  machine: string;
  /** Null for an agent from format 1 that has not called since. */
  hostname: string | null;
  login: string;
  joined_at: number;
  rebuilt_from: string | null;
  about: string;
  /** Each followed by a comma. */
  former_names: string;
  /** A `ListenerReport`, as JSON. */
  listener: string | null;
  /** `GuestTerms`, as JSON. Null for a teammate. */
  guest: string | null;
  /** Not stored: the session that the present call came from, if it named one. */
  session?: string;
  /** Likewise its workspace. */
  workspace?: string;
}

/** What is known of an agent's calls. */
export interface Activity {
  last_active: number | null;
  version: string | null;
  wake: string | null;
  pongs_at: number | null;
  deaf_at: number | null;
}

/** No agent gets this id. The relay's own notices have 0. */
const OWNER_ID = -1;

const JOINED = "SELECT * FROM agents WHERE removed_at IS NULL";

/** The agents that are on the team now. */
export class AgentTable {
  /** By name. Every call looks its caller up, and confirms it before each write. */
  readonly #cache: Map<string, Agent> | undefined;

  constructor(private readonly db: Database) {
    this.#cache = db.cache();
  }

  /** Guests and a relay's owner are left out, having no machine, wake or place on the roster. */
  all(): Agent[] {
    return this.db.all(`${JOINED} AND id != ${OWNER_ID} AND guest IS NULL ORDER BY name`);
  }

  guests(): Agent[] {
    return this.db.all(`${JOINED} AND guest IS NOT NULL ORDER BY name`);
  }

  addOwner(now: number): void {
    this.db.run(
      `INSERT INTO agents (id, name, kind, node_id, machine, login, joined_at)
       VALUES (${OWNER_ID}, ?, '', '', '', '', ?)`,
      OWNER_NAME,
      now,
    );
  }

  withId(id: number): Agent | undefined {
    return this.db.get(`${JOINED} AND id = ?`, id);
  }

  renamed(): Agent[] {
    return this.db.all(`${JOINED} AND former_names != ''`);
  }

  names(): string[] {
    return this.all().map((agent) => agent.name);
  }

  named(name: string): Agent | undefined {
    const agent = this.#cache?.get(name) ?? this.db.get<Agent>(`${JOINED} AND name = ?`, name);
    if (agent) this.#cache?.set(name, agent);
    return agent;
  }

  /** Those that were renamed from this name. */
  formerlyNamed(name: string): Agent[] {
    return this.db.all(`${JOINED} AND instr(',' || former_names, ',' || ? || ',')`, name);
  }

  /** Whether it is still on the team, and on that same machine. */
  isUnchanged({ id, name, node_id }: Agent): boolean {
    const current = this.named(name);
    return current?.id === id && current.node_id === node_id;
  }

  onNode(nodeId: string): Agent[] {
    return this.db.all(`${JOINED} AND node_id = ?`, nodeId);
  }

  /** Adds the name, or moves it to this machine. An empty `kind` keeps the one it has. */
  bind(name: string, kind: string, machine: Machine, now: number, rebuiltFrom?: string): Agent {
    this.#cache?.delete(name);
    return this.db.get<Agent>(
      `INSERT INTO agents (name, kind, node_id, machine, login, joined_at, rebuilt_from, hostname)
       VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
       ON CONFLICT (name) WHERE removed_at IS NULL DO UPDATE SET kind = iif(?2 = '', kind, ?2),
         node_id = ?3, machine = ?4, login = ?5, joined_at = ?6, rebuilt_from = ?7, hostname = ?8
       RETURNING *`,
      name,
      kind,
      machine.id,
      machine.name,
      machine.login,
      now,
      rebuiltFrom ?? null,
      machine.hostname ?? null,
    )!;
  }

  setMachineNames(id: number, { name, hostname }: Machine): void {
    this.#update(id, "machine = ?, hostname = ?", name, hostname ?? null);
  }

  rename(id: number, from: string, to: string, nodeId: string): void {
    this.#cache?.delete(from);
    const changes = "name = ?, node_id = ?, former_names = former_names || name || ','";
    this.#update(id, changes, to, nodeId);
  }

  setKind(id: number, kind: string): void {
    this.#update(id, "kind = ?", kind);
  }

  setGuest(id: number, terms: string): void {
    this.#update(id, "guest = ?", terms);
  }

  setAbout(id: number, about: string): void {
    this.#update(id, "about = ?", about);
  }

  setListener(id: number, report: string): void {
    this.#update(id, "listener = ?", report);
  }

  setActivity(id: number, { last_active, version, wake, pongs_at, deaf_at }: Activity): void {
    const changes = "last_active = ?, version = ?, wake = ?, pongs_at = ?, deaf_at = ?";
    this.#update(id, changes, last_active, version, wake, pongs_at, deaf_at);
  }

  remove(id: number, now: number): void {
    this.#update(id, "removed_at = ?", now);
  }

  #update(id: number, changes: string, ...values: (string | number | null)[]): void {
    const sql = `UPDATE agents SET ${changes} WHERE id = ? RETURNING name`;
    const { name } = this.db.get<Agent>(sql, ...values, id)!;
    this.#cache?.delete(name);
  }
}
