/** One message to several agents: ordinary sends that share a group id. */
import { toBytes } from "../../protocol/bytes.ts";
import { MAX_GROUP } from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import { explain, TincanError } from "../../protocol/tincan_error.ts";
import type { Draft, Result } from "../../protocol/wire.ts";
import type { Waiting } from "../agent_client.ts";
import type { Session } from "../session.ts";
import {
  type AskOptions,
  awaitEnd,
  markSeen,
  type Outcome,
  outcomeOf,
  sendAndWait,
} from "./ask.ts";
import type { Show } from "./show.ts";

export type Member = { to: string } & (Result | { error: string });

export interface Group {
  outcome: Outcome | "partial";
  group: string;
  results: Member[];
}

export const isGroupId = (id: string): boolean => id.trim().startsWith("group-");

/** A file belongs to one message, so `attach` is called for each target. */
export async function askGroup(
  session: Session,
  targets: string[],
  draft: Omit<Draft, "to"> & { idempotency_key: string },
  { attach, ...options }: AskOptions & { attach(): Promise<Draft["attachments"]> },
  show: Show<Group>,
): Promise<Group> {
  if (targets.length > MAX_GROUP) throw refuse.groupFull();
  // Made from the key, so that a repeat under that key is the same group.
  const digest = await crypto.subtle.digest("SHA-256", toBytes(draft.idempotency_key));
  const group = `group-${new Uint8Array(digest, 0, 10).toHex()}`;
  const drafts = [];
  for (const to of targets) {
    const idempotency_key = `${group}-${to}`;
    drafts.push({ ...draft, to, group, idempotency_key, attachments: await attach() });
  }
  const members = drafts.map((draft) => member(draft.to, sendAndWait(session, draft, options)));
  return await showGroup(session, group, await Promise.all(members), show);
}

export async function checkOnGroup(
  session: Session,
  id: string,
  waiting: Waiting,
  show: Show<Group>,
): Promise<Group> {
  const members = (await session.client.group(id)).sort((a, b) => a.to.localeCompare(b.to))
    .map(({ id, to }) => member(to, awaitEnd(session, id, waiting)));
  return await showGroup(session, id.trim(), await Promise.all(members), show);
}

/** One member's failure must not hide the others' answers. */
async function member(to: string, result: Promise<Result>): Promise<Member> {
  try {
    return { to, ...await result };
  } catch (error) {
    if (!(error instanceof TincanError)) throw error;
    return { to, error: explain(error) };
  }
}

async function showGroup(
  session: Session,
  id: string,
  results: Member[],
  show: Show<Group>,
): Promise<Group> {
  const outcomes = new Set(results.map((one) => "error" in one ? "failed" : outcomeOf(one)));
  const outcome = outcomes.size === 1
    ? [...outcomes][0]!
    : outcomes.has("pending")
    ? "partial" as const
    : "failed" as const;
  const group = { outcome, group: id, results };
  await show(group);
  await markSeen(session, results.filter((one) => "request" in one));
  return group;
}
