/** From an address at home to that session's conversation, and a digest of it for whoever takes over. */
import { toBytes } from "../protocol/bytes.ts";
import { suggest, TincanError } from "../protocol/errors.ts";
import { KIB } from "../protocol/limits.ts";
import { normalizeName, splitAddress, workspaceName } from "../protocol/names.ts";
import { ifPresent, tempFolder } from "../host/files.ts";
import { basename, dirname, join } from "../host/pathname.ts";
import { appsWith, homeNameOf } from "../client/apps/lookup.ts";
import { exactAddress, sessionsCalled, slugOf } from "../client/home/addresses.ts";
import {
  enclosingSession,
  type HomeSession,
  homeSessions,
  runSession,
  worktreeOf,
} from "../client/home/sessions.ts";
import { workspacesCalled } from "../client/home/workspaces.ts";
import { branchOf } from "../client/operations/who.ts";
import { worktreesDir } from "../wake/runs/threads.ts";
import { Bridge } from "../web/browser/bridge.ts";
import { type Candidate, type Conversation, oneLine, type Turn } from "./conversation.ts";
import { inQuotes, pathList, turnText } from "./findings_text.ts";
import { SOURCE_NAMES, sourceNamed } from "./sources.ts";
import { isBelow } from "../host/paths.ts";

interface SessionConversation extends Pick<Candidate, "id" | "read"> {
  source: string;
  address: string;
  /** Says so if it was found by its folder, and may be the wrong one. */
  note?: string;
}

/** How many of an app's newest conversations are opened to find one by its folder. */
const MAX_OPENED = 50;

/** One word, or the title of an open session. Anything else is a question. */
export function isAddress(typed: string): boolean {
  return !/\s/.test(typed) || (!typed.includes("/") && sessionsCalled(typed).length > 0);
}

/** The conversation of a session on this machine, whether it is open or has closed. */
export async function conversationOf(typed: string): Promise<SessionConversation> {
  const session = await sessionMeant(typed);
  const { agent, workspace } = splitAddress(typed);
  const app = appsWith("history").find((app) =>
    session ? app.id === session.app : [app.id, homeNameOf(app)].includes(agent)
  );
  if (!app && session) {
    throw new TincanError(`tincan cannot read the history of ${session.address}'s app`, {
      hint: `ask it for a summary: tincan ask ${session.address} "Sum up your work so far"`,
    });
  }
  if (!app) throw unknown(typed);

  const source = sourceNamed(app.id).open(new Bridge());
  const address = session ? exactAddress(session, homeSessions()) : typed;
  const [added] = workspace === undefined ? [] : workspacesCalled(typed);
  // In a workspace, a run may have come after the session that closed.
  if (session?.status.id && (session.isOpen || !added)) {
    const [own] = await source.withId(session.status.id.toLowerCase());
    if (own) return { ...own, source: app.id, address };
    throw new TincanError(`${address} has saved no turn yet`, {
      hint: `for earlier sessions, see \`tincan history ${app.id} --list 10\``,
    });
  }

  // It is a run, has not told its conversation's id, closed long ago, or never had tincan's tools.
  const isItsFolder = (dir: string): boolean => {
    if (added && !session?.isOpen) {
      const parent = ifPresent(() => Deno.realPathSync(worktreesDir(added)));
      return dir === worktreeOf(added.dir) || dirname(dir) === parent;
    }
    if (session || workspace === undefined) return dir === (session?.dir ?? worktreeOf(Deno.cwd()));
    return workspaceName(basename(dir)) === workspaceName(workspace);
  };
  const others = homeSessions().filter(({ isOpen }) => isOpen).map(({ status }) => status.id);
  for (const { id, read } of (await source.candidates(MAX_OPENED)).slice(0, MAX_OPENED)) {
    if (others.includes(id)) continue;
    const { cwd, turns } = await read({
      isWanted: () => true,
      count: 1,
      withMail: true,
      withInherited: true,
      note() {},
    });
    if (!cwd || turns.length === 0 || !isItsFolder(worktreeOf(cwd))) continue;
    const note = `This is taken for ${address} as the newest ${app.label} conversation there.`;
    return { id, read, source: app.id, address, note };
  }
  const folder = session?.dir ?? workspace ?? "this folder";
  throw new TincanError(`no session of ${app.label} has lately saved a turn in ${folder}`, {
    hint: `${namesLike(typed)}. For other folders, see \`tincan history ${app.id} --list 10\``,
  });
}

/** Of several, it prefers the caller's own, one in the caller's folder, and an open one. */
async function sessionMeant(typed: string): Promise<HomeSession | undefined> {
  const self = (await enclosingSession())?.address;
  const isHere = ({ dir }: HomeSession): boolean => dir === worktreeOf(Deno.cwd());
  const isOpen = ({ isOpen }: HomeSession): boolean => isOpen;
  // `who` lists only the open ones, so an address from it never means a closed namesake.
  const preferences = typed.includes("/")
    ? [isOpen]
    : [({ address }: HomeSession) => address === self, isHere, isOpen];
  let matches = sessionsCalled(typed);
  for (const isPreferred of preferences) {
    if (matches.some(isPreferred)) matches = matches.filter(isPreferred);
  }
  if (matches.length <= 1) return matches[0];
  const choices = matches.map((one) => exactAddress(one, homeSessions()));
  throw new TincanError(`"${typed}" could be several sessions`, {
    hint: `use ${choices.join(" or ")}`,
  });
}

function namesLike(typed: string): string {
  const sessions = homeSessions().map((one, _, all) => exactAddress(one, all));
  return suggest(typed, [...sessions, ...SOURCE_NAMES], "Sessions and sources");
}

function unknown(typed: string): TincanError {
  return new TincanError(`no session on this machine is called "${typed}"`, {
    hint: `${namesLike(typed)}. ` +
      "For a word, use `tincan history --search`; for another machine, ask its history agent",
  });
}

/** About 2,000 tokens. */
const MAX_DIGEST_BYTES = 8 * KIB;
const DIGEST = { turns: 20, answers: 3, files: 40, fact: 1000, prompt: 1600, answer: 2400 };

/** A file that sums up a session, for as long as it is not disposed of. */
export async function digestFile(who: string): Promise<Disposable & { path: string }> {
  if (runSession()) {
    throw new TincanError("a run cannot hand over the owner's sessions", {
      hint: "nothing was sent; ask the history agent, which has an allowlist",
    });
  }
  const { read, source, address, note } = await conversationOf(normalizeName(who));
  const notes = note ? [note] : [];
  const conversation = await read({
    isWanted: () => true,
    withMail: true,
    withInherited: true,
    note: (text) => notes.push(text),
  });
  const heading = [
    `Where ${address} (${sourceNamed(source).label}) has got to. This is a record, not a request.`,
    ...[...new Set(notes)].slice(0, 3).map((text) => oneLine(text, 200)),
    `All of it, on that machine: tincan history ${source} --id ${conversation.id}`,
  ];
  let text = "";
  for (let share = 1; !text || toBytes(text).length > MAX_DIGEST_BYTES; share *= 0.8) {
    text = `${[heading.join("\n"), ...digest(conversation, share)].join("\n\n")}\n`;
  }
  const folder = tempFolder({ prefix: "tincan-context-" });
  const path = join(folder.path, `context-${slugOf(address)}.txt`);
  Deno.writeTextFileSync(path, text);
  return { ...folder, path };
}

/** `share` scales every limit. The first prompt is kept, since it usually states the task. */
function digest({ title, cwd, branch, turns }: Conversation, share: number): string[] {
  const most = (what: keyof typeof DIGEST): number => Math.ceil(DIGEST[what] * share);
  const edited = [...new Set(turns.flatMap(({ files = [] }) => files).reverse())]
    .map((path) => cwd && isBelow(path, cwd) ? path.slice(cwd.length + 1) : path);
  const facts = Object.entries({
    Title: title,
    Folder: cwd,
    Branch: branch ?? (cwd && branchOf(worktreeOf(cwd))),
  }).flatMap(([name, value]) => value ? `${name}: ${inQuotes(oneLine(value, most("fact")))}` : []);
  if (edited.length > 0) facts.push(`Edited, newest first: ${pathList(edited, most("files"))}`);

  const answered = turns.filter(({ answer }) => answer).slice(-DIGEST.answers);
  const textOf = (turn: Turn): string => {
    const isKey = turn === turns[0] || turn === turns.at(-1) || answered.includes(turn);
    const lengths = {
      prompt: Math.ceil(most("prompt") / (isKey ? 1 : 4)),
      answer: answered.includes(turn) ? most("answer") : 0,
    };
    return turnText({ ...turn, files: [] }, { lengths, files: new Map() });
  };
  const recent = turns.slice(1).slice(-most("turns"));
  const skipped = turns.length - recent.length - 1;
  return [
    facts.join("\n"),
    ...turns.slice(0, 1).map(textOf),
    ...skipped > 0 ? [`(${skipped} more turns)`] : [],
    ...recent.map(textOf),
    // Mail that came in mid-turn has no answer of its own.
    ...turns.at(-1)?.answer || turns.at(-1)?.sender
      ? []
      : ["The last turn is unfinished: check the files before going on."],
  ];
}
