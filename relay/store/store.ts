import { AgentTable } from "./agent_table.ts";
import { AlertTable } from "./alert_table.ts";
import { AttachmentTable } from "./attachment_table.ts";
import { AuditTable } from "./audit_table.ts";
import type { Database } from "./database.ts";
import { HistoryIndex } from "./history_index.ts";
import { HistoryTable } from "./history_table.ts";
import { InboxTable, ReadTable } from "./inbox_table.ts";
import { LogTable } from "./log_table.ts";
import { MessageTable } from "./message_table.ts";
import { OverviewTable } from "./overview_table.ts";
import { RequestCache } from "./request_cache.ts";
import { RequestTable } from "./request_table.ts";
import { RunTable } from "./run_table.ts";
import { SearchTable } from "./search_table.ts";
import { StateTable } from "./state_table.ts";
import {
  InviteTable,
  RetiredKeyTable,
  SecretTable,
  SessionTable,
  WorkspaceTable,
} from "./team_tables.ts";
import { WakeTable } from "./wake_table.ts";

/** All of the relay's SQL. Methods that change a table must be called inside `db.write`. */
export interface Store {
  db: Database;
  agents: AgentTable;
  invites: InviteTable;
  requests: RequestTable;
  messages: MessageTable;
  attachments: AttachmentTable;
  wakes: WakeTable;
  alerts: AlertTable;
  secrets: SecretTable;
  retiredKeys: RetiredKeyTable;
  history: HistoryTable;
  historyIndex: HistoryIndex;
  log: LogTable;
  overview: OverviewTable;
  inbox: InboxTable;
  sessions: SessionTable;
  workspaces: WorkspaceTable;
  search: SearchTable;
  audit: AuditTable;
  reads: ReadTable;
  runs: RunTable;
  state: StateTable;
}

/** `onDamage` is told each time that a message is read and does not match its digest. */
export function createStore(
  db: Database,
  onDamage: (requestId: string | undefined) => void = () => {},
): Store {
  const requestCache = new RequestCache(db);
  return {
    db,
    agents: new AgentTable(db),
    invites: new InviteTable(db),
    requests: new RequestTable(db, requestCache),
    messages: new MessageTable(db, onDamage),
    attachments: new AttachmentTable(db),
    wakes: new WakeTable(db),
    alerts: new AlertTable(db),
    secrets: new SecretTable(db),
    retiredKeys: new RetiredKeyTable(db),
    history: new HistoryTable(db),
    historyIndex: new HistoryIndex(db),
    log: new LogTable(db),
    overview: new OverviewTable(db),
    inbox: new InboxTable(db, requestCache),
    sessions: new SessionTable(db),
    workspaces: new WorkspaceTable(db),
    search: new SearchTable(db),
    audit: new AuditTable(db),
    reads: new ReadTable(db),
    runs: new RunTable(db),
    state: new StateTable(db),
  };
}
