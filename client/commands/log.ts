/** `tincan log`: what was said in every mailbox within reach, as one list. */
import { pathPart } from "../../protocol/checks.ts";
import type { MailboxClient } from "../../protocol/client.ts";
import { MINUTE, SECOND } from "../../protocol/duration.ts";
import { explain, hasCode, suggest, TincanError } from "../../protocol/errors.ts";
import { DEFAULT_LOG_ENTRIES } from "../../protocol/log.ts";
import { normalizeName, OWNER_NAME, splitAddress } from "../../protocol/names.ts";
import type { MailboxName } from "../../protocol/wire.ts";
import { sleep, supervise, systemClock } from "../../host/async.ts";
import { integerFlag } from "../../host/cli/arguments.ts";
import { defineCommand, type Invocation, type Options } from "../../host/cli/command.ts";
import { print, stdoutPaint, warn } from "../../host/cli/terminal.ts";
import { exists, ifPresent, readTextIfPresent } from "../../host/files.ts";
import { join } from "../../host/pathname.ts";
import { env, findRoom, homeDirIfSet, ROOM_DATABASE } from "../../host/paths.ts";
import { ADMIN_OPTIONS, openViews } from "../admin_connection.ts";
import { tincanHome } from "../apps/records.ts";
import { outputPathOf } from "../home/run_files.ts";
import { homeMailboxDir, homeSessions } from "../home/sessions.ts";
import { MAILBOX_LABEL } from "../mailboxes.ts";
import {
  answeringClient,
  latestEntries,
  looksLikeId,
  MAX_LAST,
  mergeByTime,
  subjectAtHome,
} from "../operations/read_log.ts";
import type { View } from "../operations/views.ts";
import { logEntryJson, logEntryText, noEntriesText, type ShownEntry } from "../text/log.ts";

const OUTPUT_SHOWN = { lines: 20, characters: 8000 };

const OPTIONS = {
  follow: { short: "f", help: "go on, and show each new message and change of state" },
  last: { value: "N", help: "how many entries to show (default 20, or all of a thread)" },
  here: { help: "only this machine's sessions" },
  room: { value: "DIR", mayBeBare: true, help: "only a project's room (default: this one)" },
  ...ADMIN_OPTIONS,
} as const satisfies Options;

/** One place where things are said. It remembers how far it has been read. */
interface Source {
  name: string;
  /** The latest entries, and what the place takes WHO or ID to mean. */
  latest(last: number): Promise<{ entries: ShownEntry[]; subject?: string }>;
  /** Waits a while for what has happened since. */
  next(): Promise<ShownEntry[]>;
  agents(): Promise<string[]>;
}

export const logCommand = defineCommand({
  usage: "[who|id]",
  description: "Shows what was said, oldest first, and where each request stands.\n" +
    "Give an agent, an address or a session's name, or an id for its whole thread.\n" +
    "It marks nothing read. With --json it prints one object a line.",
  options: OPTIONS,
  examples: ["tincan log -f", "tincan log codex/billing --last 5", "tincan log 3f2a9c0d"],
  async run(invocation) {
    const { args: [about], flags } = invocation;
    const isId = looksLikeId(about);
    const last = integerFlag(flags, "last", { min: 0, max: MAX_LAST }) ??
      (isId ? MAX_LAST : DEFAULT_LOG_ENTRIES);
    const paint = stdoutPaint();
    const show = async (entries: ShownEntry[]): Promise<void> => {
      const lines = entries.map((one) => flags.json ? logEntryJson(one) : logEntryText(one, paint));
      if (lines.length > 0) await print(lines.join("\n"));
    };

    const sources = sourcesOf(invocation, about);
    const answers = await Promise.all(sources.map(async (source) => {
      try {
        return [{ source, ...await source.latest(last) }];
      } catch (error) {
        if (hasCode(error, "ambiguous_id") || (sources.length === 1 && !flags.follow)) throw error;
        warn(`${source.name} is left out: ${explain(error)}`);
        return [];
      }
    }));
    const reached = answers.flat();
    const subjects = new Set(reached.flatMap(({ subject }) => subject ?? []));
    if (isId && subjects.size > 1) {
      throw new TincanError(`more than one id starts with ${about}`, {
        hint: `use one of ${[...subjects].join(", ")}`,
      });
    }
    if (about && subjects.size === 0) {
      const agents = await Promise.all(reached.map(({ source }) => source.agents()));
      checkKnown(about, isId, agents.flat(), flags.follow);
    }

    const entries = last > 0 ? mergeByTime(reached.map(({ entries }) => entries), last) : [];
    await show(about ? withRunOutput(entries) : entries);
    if (flags.follow) {
      const missed = sources.filter((one) => !reached.some(({ source }) => source === one));
      return await follow(sources, missed, show);
    }
    const isComplete = reached.length === sources.length;
    if (entries.length > 0 || last === 0) return 0;
    if (isComplete && !flags.json) await print(noEntriesText(about));
    return isComplete ? 0 : 1;
  },
});

/** Adds the end of each run's output, where this machine has it, to that run's latest entry. */
function withRunOutput(entries: ShownEntry[]): ShownEntry[] {
  const latest = new Map(entries.map((entry) => [entry.run?.id, entry]));
  return entries.map((entry) => {
    if (!entry.run || latest.get(entry.run.id) !== entry) return entry;
    const output_file = outputPathOf(pathPart(entry.run.id));
    const lines = readTextIfPresent(output_file)?.slice(-OUTPUT_SHOWN.characters).trimEnd().split(
      "\n",
    );
    return lines
      ? { ...entry, output: lines.slice(-OUTPUT_SHOWN.lines).join("\n"), output_file }
      : entry;
  });
}

/** Throws for a name or id that no mailbox knows, unless it is a name that `-f` can wait for. */
function checkKnown(about: string, isId: boolean, agents: string[], isFollowing: boolean): void {
  const { agent } = splitAddress(normalizeName(about));
  const sessions = homeSessions().flatMap((one) => [one.agent, one.address, one.name ?? []].flat());
  const known = [...new Set([...agents, ...sessions, OWNER_NAME])];
  if (known.includes(agent)) return;
  if (isId) {
    throw new TincanError(`no request or group has an id that starts with ${about}`, {
      hint: "`tincan log` alone shows the latest ids",
    });
  }
  const error = new TincanError(`nobody here is called "${about}"`, {
    hint: suggest(agent, known, "Known"),
  });
  if (!isFollowing) throw error;
  warn(explain(error));
}

/** Goes on until stdout fails. Each source waits by itself, so one that is down delays no other. */
function follow(
  sources: Source[],
  alreadyReported: Source[],
  show: (entries: ShownEntry[]) => Promise<void>,
): Promise<never> {
  const failure = Promise.withResolvers<never>();
  let printing = Promise.resolve();
  for (const source of sources) {
    let isDown = alreadyReported.includes(source);
    const work = async (): Promise<void> => {
      while (true) {
        const entries = await source.next();
        if (isDown) warn(`${source.name} can be reached again`);
        isDown = false;
        printing = printing.then(() => show(entries)).catch(failure.reject);
        await printing;
      }
    };
    supervise(work, {
      clock: systemClock,
      signal: new AbortController().signal,
      pauseMs: SECOND,
      onFailure(error) {
        if (!isDown) warn(`${source.name} is left out until it answers: ${explain(error)}`);
        isDown = true;
      },
    });
  }
  return failure.promise;
}

function sourcesOf(invocation: Invocation<typeof OPTIONS>, about: string | undefined): Source[] {
  const { flags, openRoom } = invocation;
  const team = openViews(invocation).find(({ name }) => name === "team");
  const isEverywhere = !flags.here && flags.room === undefined && !flags.socket && !flags.relay;
  // Opening a room makes it, so one that is not there yet is only looked for.
  const roomIn = (dir: string) => async (): Promise<MailboxClient | undefined> =>
    exists(join(dir, ROOM_DATABASE)) ? await openRoom(dir) : undefined;
  const sources: Source[] = [];
  if (flags.here || (isEverywhere && (homeDirIfSet() ?? env("TINCAN_HOME")))) {
    const atHome = subjectAtHome(about);
    const home = mailboxSource("home", atHome, roomIn(homeMailboxDir()));
    sources.push(home, peerSource(atHome, roomIn(homeMailboxDir())));
  }
  if (flags.room !== undefined || isEverywhere) {
    sources.push(mailboxSource("room", about, roomIn(findRoom(flags.room))));
  }
  const openTeam = async ({ open }: View): Promise<MailboxClient> =>
    isEverywhere ? await answeringClient(open) : (await open()).client;
  return team ? [...sources, mailboxSource("team", about, () => openTeam(team))] : sources;
}

function mailboxSource(
  mailbox: MailboxName,
  about: string | undefined,
  open: () => Promise<MailboxClient | undefined>,
): Source {
  let client: MailboxClient | undefined;
  let cursor: number | undefined;
  let wanted = DEFAULT_LOG_ENTRIES;

  const latest: Source["latest"] = async (last) => {
    wanted = last;
    client ??= await open();
    // All that a mailbox has is new, if it is made from now on.
    const page = client ? await latestEntries(client, about, last) : { entries: [], cursor: 0 };
    cursor = page.cursor;
    return { ...page, entries: page.entries.map((entry) => ({ ...entry, mailbox })) };
  };
  return {
    name: MAILBOX_LABEL[mailbox],
    latest,
    async next() {
      if (cursor === undefined) return (await latest(wanted)).entries;
      client ??= await open();
      if (!client) return await sleep(systemClock, SECOND).then(() => []);
      const page = await client.log({ about, after: cursor }, { until: Date.now() + MINUTE });
      cursor = page.cursor;
      return page.entries.map((entry) => ({ ...entry, mailbox }));
    },
    agents: async () => (await client?.roster())?.agents.map(({ name }) => name) ?? [],
  };
}

function peerSource(
  about: string | undefined,
  openHome: () => Promise<MailboxClient | undefined>,
): Source {
  const path = tincanHome("messages.jsonl");
  const sizeNow = (): number | undefined => ifPresent(() => Deno.statSync(path).size);
  let sizeRead: number | undefined;
  let states = new Map<string, string | undefined>();

  const read = async (): ReturnType<Source["latest"]> => {
    const size = sizeNow();
    if (size === undefined) return { entries: [] };
    const found = await (await import("../home/peer_entries.ts")).peerEntries(about, openHome);
    sizeRead = size;
    states = new Map(found.entries.map(({ id, state }) => [id, state]));
    return found;
  };
  return {
    name: path,
    latest: read,
    async next() {
      await sleep(systemClock, SECOND);
      if (sizeNow() === sizeRead) return [];
      const before = states;
      return (await read()).entries.flatMap((entry): ShownEntry[] => {
        if (!before.has(entry.id)) return [entry];
        if (before.get(entry.id) === entry.state) return [];
        return [{ ...entry, kind: "state", body: undefined, at: new Date().toISOString() }];
      });
    },
    agents: () => Promise.resolve([]),
  };
}
