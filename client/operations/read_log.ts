/** Reading a mailbox's log, page by page. */
import type { MailboxClient } from "../../protocol/client.ts";
import { SECOND } from "../../protocol/duration.ts";
import { hasCode, isExpected, TincanError } from "../../protocol/errors.ts";
import { DEFAULT_LOG_ENTRIES, type LogEntry, type LogPage } from "../../protocol/log.ts";
import { normalizeName } from "../../protocol/names.ts";
import type { MailboxName } from "../../protocol/wire.ts";
import { within } from "../../host/async.ts";
import { escapeLine } from "../../host/cli/terminal.ts";
import type { AgentContext, Mailboxes } from "../context.ts";
import { sessionsCalled } from "../home/addresses.ts";
import { memberships, unreachableText } from "../mailboxes.ts";

export const MAX_LAST = 100_000;

export function looksLikeId(about = ""): boolean {
  return /^(group-|msg_|r-)?[\da-f]{4,}$/i.test(about.trim());
}

/** The last so many entries, however many pages that takes. */
export async function latestEntries(
  client: MailboxClient,
  about: string | undefined,
  last: number,
): Promise<LogPage> {
  const first = await client.log({ about, last });
  let { entries, earlier } = first;
  while (earlier !== undefined && entries.length < last) {
    const page = await client.log({ about, last: last - entries.length, before: earlier });
    entries = [...page.entries, ...entries];
    earlier = page.earlier;
  }
  return { ...first, entries, earlier };
}

/** The last so many of several lists' entries, oldest first. */
export function mergeByTime<Entry extends LogEntry>(lists: Entry[][], last: number): Entry[] {
  return lists.flat().sort((a, b) => Date.parse(a.at) - Date.parse(b.at)).slice(-last);
}

/** The address of the session that has this name or title. Anything else stays as it is. */
export function subjectAtHome(about: string | undefined): string | undefined {
  if (!about) return undefined;
  const name = normalizeName(about);
  const sessions = sessionsCalled(name);
  const [first] = sessions;
  if (!first) return about;
  if (first.agent === name || first.app === name) return first.agent;
  const isExact = sessions.some(({ address }) => address === name);
  return isExact ? name : (sessions.find(({ isOpen }) => isOpen) ?? first).address;
}

/** How long the other mailboxes wait for a sign of life from the relay. */
const RELAY_TIME_LIMIT_MS = 2 * SECOND;

/** The client of a relay that answers at once. Its log may then take as long as it needs. */
export async function answeringClient(
  open: () => Promise<{ client: MailboxClient }>,
): Promise<MailboxClient> {
  const probe = async (): Promise<MailboxClient> => {
    const { client } = await open();
    await client.log({ last: 0 });
    return client;
  };
  const client = await within(RELAY_TIME_LIMIT_MS, probe());
  if (client) return client;
  throw new TincanError("its relay does not answer", { hint: "run `tincan doctor`" });
}

export interface AgentLog {
  entries: LogEntry[];
  /** Whether any mailbox knows the name or id that was asked about. */
  isKnown: boolean;
  /** It is all of a thread, as against the latest of many. */
  isThread: boolean;
  /** For each mailbox that could not be looked in, why not. */
  troubles: string[];
}

/** The log of all an agent's mailboxes, as it may see it. A thread is whole, unless `last` is given. */
export async function logOf(
  context: AgentContext,
  about: string | undefined,
  last?: number,
): Promise<AgentLog> {
  const isThread = last === undefined && looksLikeId(about);
  const most = last ?? (isThread ? MAX_LAST : DEFAULT_LOG_ENTRIES);
  const read = (client: MailboxClient, about: string | undefined): Promise<LogPage> =>
    isThread ? latestEntries(client, about, most) : client.log({ about, last: most });
  const all = context.several?.all;
  const troubles: string[] = [];
  const pageIn = async (mailbox: MailboxName, all: Mailboxes): Promise<LogPage[]> => {
    try {
      const open = (): Promise<AgentContext> => all.open(mailbox);
      const client = mailbox === "team" ? await answeringClient(open) : (await open()).client;
      const page = await read(client, mailbox === "home" ? subjectAtHome(about) : about);
      return [{ ...page, entries: page.entries.map((entry) => ({ ...entry, mailbox })) }];
    } catch (error) {
      if (!isExpected(error) || hasCode(error, "ambiguous_id")) throw error;
      troubles.push(escapeLine(unreachableText(mailbox, error)));
      return [];
    }
  };
  const pages = all
    ? (await Promise.all((await memberships(all)).map((name) => pageIn(name, all)))).flat()
    : [await read(context.client, about)];
  const isKnown = !about || pages.some(({ subject }) => subject !== undefined);
  return {
    entries: mergeByTime(pages.map(({ entries }) => entries), most),
    isKnown,
    isThread,
    troubles,
  };
}
