/** What the room's commands read and print alike. */
import { isWholeChannel, requestIdIn, roomName } from "../../../protocol/checks.ts";
import type { Waiting } from "../../../protocol/client.ts";
import { SECOND } from "../../../protocol/duration.ts";
import { explain, isExpected, TincanError } from "../../../protocol/errors.ts";
import { normalizeName, OWNER_NAME } from "../../../protocol/names.ts";
import { isWithTarget } from "../../../protocol/wire.ts";
import { systemClock } from "../../../host/async.ts";
import { choiceFlag, durationFlag, readMessage } from "../../../host/cli/arguments.ts";
import type { Flags, Options } from "../../../host/cli/command.ts";
import { escapedJson, escapeText, print, warn } from "../../../host/cli/terminal.ts";
import { exists } from "../../../host/files.ts";
import { join } from "../../../host/pathname.ts";
import { expandPath, findRoom, ROOM_DATABASE } from "../../../host/paths.ts";
import { newKey } from "../../../host/random.ts";
import type { Starter } from "../../../host/starter.ts";
import { roomOf } from "../../../client/address.ts";
import { messageOf } from "../../../client/commands/shared.ts";
import { type AgentContext, UnreadClaims } from "../../../client/context.ts";
import { findAtHome } from "../../../client/home/addresses.ts";
import { hasHome, homeMailboxDir } from "../../../client/home/sessions.ts";
import { checkOn, copiesOf, resultsIn } from "../../../client/operations/ask.ts";
import type { AgentRequest } from "../../../protocol/wire.ts";
import { fullRequestId } from "../../mailbox/short_ids.ts";
import { currentRoom, type Room, roomClient } from "../room.ts";
import { replyMessage, type RoomMessage } from "../room_message.ts";
import type { Message } from "../../../client/operations/ask.ts";
import type { RequestRow } from "../../store/request_row.ts";

export const TIMEOUT_EXIT_CODE = 3;
/** Just under the ten minutes that Claude Code allows a command. */
const DEFAULT_TIMEOUT_MS = 570 * SECOND;

export const ROOM_OPTION = {
  room: {
    value: "DIR",
    mayBeBare: true,
    help: "the project whose room to use (default: this one)",
  },
} as const satisfies Options;

export const PARTIES = {
  to: { value: "NAME", help: "who gets it" },
  from: { value: "NAME", help: "who you are" },
} as const satisfies Options;

export const BODY_OPTIONS = {
  body: { value: "TEXT", help: "the message; - for stdin" },
  "body-file": { value: "PATH", help: "or a file that holds it; - for stdin" },
  artifact: { value: "PATH", repeats: true, help: "a file to point at; nothing is copied" },
  attach: { value: "PATH", repeats: true, help: "a file to copy into the room and send along" },
} as const satisfies Options;

export const KEY_OPTION = {
  key: { value: "KEY", help: "send at most once, however often this command is repeated" },
} as const satisfies Options;

export const WAIT_OPTIONS = {
  timeout: { value: "D", help: "then exit 3, cancelling nothing (default 570s; 0: never)" },
  format: { value: "FORMAT", help: "json (the default), or body for the text alone" },
} as const satisfies Options;

const usage = (problem: string): TincanError =>
  new TincanError(problem, { code: "usage", hint: "see --help" });

export function required<Name extends string>(
  flags: Record<NoInfer<Name>, string | undefined>,
  name: Name,
): string {
  if (!flags[name]) throw usage(`--${name} is required`);
  return normalizeName(flags[name]);
}

type RoomFlags = { room: string | undefined; agent: string | undefined };

export function roomDir(flags: RoomFlags): string {
  if (flags.agent) throw usage("--agent is for a team; in a room use --from or --as");
  return findRoom(flags.room);
}

export function actingAs(flags: RoomFlags, name: string): AgentContext {
  return actingIn(roomDir(flags), name);
}

export function actingIn(dir: string, name: string, workspace?: string | null): AgentContext {
  const agent = roomName(name);
  const identity = { agent, workspace: workspace || undefined };
  const unreadClaims = new UnreadClaims(join(dir, `${agent}.json`));
  return { ...identity, client: roomClient(dir, identity), clock: systemClock, unreadClaims, warn };
}

const isHome = (dir: string): boolean => hasHome() && dir === homeMailboxDir();

/** "the room DIR", or "home". */
export function placeOf({ client }: AgentContext): string {
  const dir = roomOf(client.address)!;
  return isHome(dir) ? "home" : `the room ${dir}`;
}

/** The options with which `get` and `answer` act as this agent. */
function optionsFor({ agent, client }: AgentContext): string {
  return isHome(roomOf(client.address)!) ? `--here --agent ${agent}` : `--as ${agent}`;
}

/** The room in `dir`, without making it. */
async function roomIfPresent(dir: string): Promise<Room | undefined> {
  return exists(join(dir, ROOM_DATABASE)) ? await currentRoom(dir) : undefined;
}

/** The address at home of an open session that goes by a name which this room has never seen. */
async function sessionInstead(
  flags: RoomFlags,
  from: string,
  to: string,
): Promise<string | undefined> {
  if (flags.room !== undefined || to === OWNER_NAME || !hasHome()) return undefined;
  const room = await roomIfPresent(roomDir(flags));
  if (room?.mailbox.store.agents.named(to)?.last_active) return undefined;
  const found = findAtHome(to, from);
  if (!found?.isOpen) return undefined;
  try {
    await currentRoom(homeMailboxDir());
    return found.to;
  } catch (error) {
    // A sandbox may allow the room and not home.
    if (!isExpected(error)) throw error;
    warn(`${found.to} is open at home, but this goes to the room: ${explain(error)}`);
    return undefined;
  }
}

/**
 * The request behind a reply channel, or undefined if the text is a name. A shortened channel is a
 * name if an agent goes by it, or if no request matches and the name `mayBeNew`.
 */
export async function requestOn(
  flags: RoomFlags,
  channel: string,
  { mayBeNew = false } = {},
): Promise<(RequestRow & { dir: string }) | undefined> {
  const id = requestIdIn(channel);
  if (!id) return undefined;
  const dir = roomDir(flags);
  const mayBeHome = flags.room === undefined && !isWholeChannel(channel) && hasHome();
  for (const place of mayBeHome ? [dir, homeMailboxDir()] : [dir]) {
    const mailbox = (await roomIfPresent(place))?.mailbox;
    if (mailbox?.store.agents.named(channel)) return undefined;
    const request = mailbox?.store.requests.withId(fullRequestId(mailbox, id, () => true));
    if (request) return { ...request, dir: place };
  }
  if (mayBeNew && !isWholeChannel(channel)) {
    warn(`there is no channel ${channel} in the room ${dir}, so it is taken as a name`);
    return undefined;
  }
  throw new TincanError(`there is no channel ${channel} in the room ${dir}`, {
    hint:
      "check it, and that this is the same project (--room); a finished one is erased after a day",
  });
}

type Content = Pick<Message, "body" | "extras"> & { paths: string[] };

export async function contentOf(flags: Flags<typeof BODY_OPTIONS>): Promise<Content> {
  const { body, "body-file": file, artifact, attach: paths } = flags;
  if (Boolean(body) === Boolean(file)) throw usage("give exactly one of --body and --body-file");
  const extras = { artifacts: artifact.length > 0 ? artifact : undefined };
  if (!file || file === "-") return { body: await messageOf([body || "-"], flags), extras, paths };
  using source = await Deno.open(expandPath(file));
  return { body: await readMessage(source.readable, file), extras, paths };
}

type Outgoing = Omit<Message, "key"> & { key?: string };

/** One target's copy of a message, and its sender in the mailbox where it goes. */
export interface Sending {
  to: string;
  context: AgentContext;
  send(): Promise<AgentRequest>;
}

/** Goes to the room, except to a name that only an open session at home has. */
export async function sendsFrom(
  flags: RoomFlags,
  from: string,
  message: Outgoing,
): Promise<Sending[]> {
  const inRoom = actingAs(flags, from);
  const names: string[] = [];
  const addresses: string[] = [];
  for (const name of message.to) {
    const address = await sessionInstead(flags, from, name);
    if (address) {
      warn(`"${name}" is unknown in ${placeOf(inRoom)}, so this goes to ${address} at home`);
      addresses.push(address);
    } else names.push(roomName(name));
  }
  if (addresses.length === 0) return await sendsOf(inRoom, { ...message, to: names });
  const atHome = await sendsOf(actingIn(homeMailboxDir(), from), { ...message, to: addresses });
  if (names.length === 0) return atHome;
  return [...await sendsOf(inRoom, { ...message, to: names }), ...atHome];
}

async function sendsOf(context: AgentContext, message: Outgoing): Promise<Sending[]> {
  const copies = await copiesOf(context, { ...message, key: message.key || newKey() });
  return copies.map(({ draft }) => ({
    to: draft.to,
    context,
    async send() {
      const sent = await context.client.send(draft);
      if (sent.warning) warn(sent.warning);
      return sent;
    },
  }));
}

/** Always in the context's own room. */
export async function notify(
  context: AgentContext,
  to: string,
  content: Omit<Outgoing, "to">,
): Promise<AgentRequest> {
  const [only] = await sendsOf(context, { ...content, to: [roomName(to)], kind: "notify" });
  return await only!.send();
}

type WaitFlags = Flags<typeof WAIT_OPTIONS>;

export interface Receiving extends Waiting {
  isJson: boolean;
  show(message: RoomMessage): Promise<void>;
}

/** Checks the waiting flags, and gives what ends the wait and the way to print what comes. */
export function waitingOf(flags: WaitFlags, { signal, guard }: Starter): Receiving {
  const isForever = flags.timeout?.startsWith("-") && Number(flags.timeout) < 0;
  const timeout = isForever ? 0 : durationFlag(flags, "timeout") ?? DEFAULT_TIMEOUT_MS;
  const isJson = choiceFlag(flags, "format", ["json", "body"]) !== "body";
  // Another program gets the exact text, but a terminal must not be driven by it.
  const text = (body: string): string => Deno.stdout.isTerminal() ? escapeText(body) : body;
  return {
    until: Date.now() + (timeout || Infinity),
    signal,
    isJson,
    show: guard((message) => print(isJson ? escapedJson(message) : text(message.body))),
  };
}

/** Waits for a request to end, prints its reply, and gives the exit code, or undefined on a timeout. */
export async function collect(
  context: AgentContext,
  id: string,
  receiving: Receiving,
  heading = "",
): Promise<number | undefined> {
  const found = await checkOn(context, id, receiving, async (shown) => {
    const result = resultsIn(shown)[0]!;
    const { status, reply, other_replies } = result;
    if (isWithTarget(status)) return;
    if (status === "needs_input") {
      warn(
        `this is a question; answer with: tincan answer ${id} "<answer>" ${optionsFor(context)}`,
      );
    } else if (status !== "answered") warn(`the request ended as ${status}`);
    if (reply?.late) warn("this reply is late: the request had lapsed or ended");
    if (other_replies) warn(`it has more replies: tincan get ${id} ${optionsFor(context)}`);
    const message = replyMessage(result);
    await receiving.show({ ...message, body: heading + message.body });
  });
  const { status } = resultsIn(found)[0]!;
  if (isWithTarget(status)) return undefined;
  return status === "needs_input" ? TIMEOUT_EXIT_CODE : Number(status !== "answered");
}
