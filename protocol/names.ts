export const AGENT_NAME = /^[a-z0-9][a-z0-9-]{0,31}$/;

/** The actor of events that no agent caused, so no agent may go by it. */
export const RELAY_NAME = "relay";

/** Names are lower case on the wire; people and models type `Codex`. */
export function normalizeName(typed: string): string {
  return typed.trim().toLowerCase();
}

/** For sorting. The first `localeCompare` loads Unicode's tables, which slows a command by a fifth. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

/** The distinct names in a typed list such as `ada, Bo`. */
export function namesIn(list: string): string[] {
  return [...new Set(list.split(",").map(normalizeName).filter(Boolean))];
}

/** The person, who is in every mailbox without an invite. */
export const OWNER_NAME = "@owner";

/** An agent's name, or the owner's. */
export const MEMBER_NAME = new RegExp(`${AGENT_NAME.source}|^${OWNER_NAME}$`);

/** At home, the second session in one folder is in `billing:2`. */
export const WORKSPACE_NAME = /^[a-z0-9][a-z0-9._-]{0,63}(:[1-9]\d{0,3})?$/;

export const withoutNumber = (workspace: string): string => workspace.replace(/:\d+$/, "");

/** `codex` or `codex/billing`, in its parts. */
export interface Address {
  agent: string;
  workspace?: string;
}

export function splitAddress(address: string): Address {
  const slash = address.indexOf("/");
  if (slash < 0) return { agent: address };
  return { agent: address.slice(0, slash), workspace: address.slice(slash + 1) };
}

export function joinAddress(agent: string, workspace?: string | null): string {
  return workspace ? `${agent}/${workspace}` : agent;
}

/** The workspace that a folder of this name is. */
export function workspaceName(folderName: string): string {
  // Most need no change, and compiling the patterns below takes a millisecond.
  if (/^[a-z0-9]([a-z0-9._-]{0,62}[a-z0-9])?$/.test(folderName)) return folderName;
  const plain = folderName.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  // Dropping the letters of other scripts would give different folders one name.
  const spelled = plain.replace(
    /[\p{L}--[a-z]]/gv,
    (letter) => letter.codePointAt(0)!.toString(36),
  );
  const name = spelled.replace(/[^a-z0-9._-]+/g, "-").replace(/^[._-]+|-+$/g, "").slice(0, 64);
  return name || "workspace";
}
