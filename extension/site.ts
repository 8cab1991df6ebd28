/** What describes a site, and what the sites' readers share. */
import type { Chat, ChatSummary, Failure, FailureCode } from "../web/browser/operations.ts";
import { type Fields, listOf, textOf, timeOf } from "./loose_json.ts";

/** GET requests to one site, with the owner's cookies. Each throws a `SiteError` that says why. */
export interface SiteHttp {
  json(path: string, headers?: Record<string, string>): Promise<unknown>;
  /** `headers` are sent to the site itself, and never to a file host. */
  bytes(url: string, headers?: Record<string, string>): Promise<Uint8Array>;
  /** Waits between the requests of one long read. */
  pause(): Promise<void>;
}

/** A signed-in account. Its token, if it has one, is never exposed. */
export interface Account {
  list(limit: number): Promise<ChatSummary[]>;
  detail(id: string, newestOnly: boolean): Promise<Chat>;
  file(conversation: string, file: string): Promise<Uint8Array>;
}

/**
 * Where things are on the page. Of several selectors, the first that matches is used. Labels are
 * translated, so one is only ever a second way to find something.
 */
export interface PageMap {
  newChatPath: string;
  /** A conversation's path is this and its id, perhaps after a project's prefix. */
  chatPath: string;
  signedOutPaths: string[];
  composer: string[];
  /** Any of these, in the form around the composer, is a file that the owner has attached. */
  attached: string[];
  send: string[];
  busy: string[];
  signedOut: string[];
}

/** All that differs from one site to another. */
export interface Site {
  /** As typed after `--site`. */
  name: string;
  /** The first half of its operations' names. */
  prefix: string;
  label: string;
  /** The name and kind of its web agent. */
  agent: string;
  origin: string;
  /** A domain under which it serves files, besides its own. */
  fileDomain?: string;
  page: PageMap;
  /** For a site that may never mark a turn's end: an answer unchanged for this long is finished. */
  steadyAnswer?: { reads: number; ms: number };
  signIn(http: SiteHttp): Promise<Account>;
}

export const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
/** The id of a file or an organization, which can stand in a path as it is. */
export const PLAIN_ID = /^[\w-]{1,128}$/;
/** Wider than a UUID, so that one chat with an odd id does not spoil a whole list. */
const LISTED_ID = /^[\w:-]{1,128}$/;

/** Reads a site's list of chats. `partsOf` picks out an item's fields. */
export function summariesIn(
  items: unknown,
  partsOf: (item: Fields) => Record<"id" | "title" | "updated" | "created", unknown>,
): ChatSummary[] {
  if (!Array.isArray(items)) throw new SiteError("changed_shape", "the list has no items");
  return listOf(items).map(partsOf).map(({ id, title, updated, created }) => {
    const updatedAt = timeOf(updated) ?? timeOf(created);
    if (!LISTED_ID.test(textOf(id)) || !updatedAt) {
      throw new SiteError("changed_shape", "a listed chat has no id or time");
    }
    return { id: textOf(id), title: textOf(title), updatedAt };
  });
}

/** The id of the conversation at a URL. A placeholder such as `WEB:<uuid>` does not count. */
export function conversationAt({ origin, page }: Site, address: string): string | undefined {
  const url = URL.parse(address);
  if (url?.origin !== origin) return undefined;
  const id = url.pathname.replace(/\/$/, "").split(page.chatPath)[1]?.toLowerCase();
  return id && UUID.test(id) ? id : undefined;
}

/** The nodes from the root down to `leaf`. Other nodes are abandoned edits. */
export function branchTo<Node>(
  leaf: unknown,
  nodes: Map<unknown, Node>,
  parentOf: (node: Node) => unknown,
): Node[] {
  const branch = new Set<Node>();
  for (let node = nodes.get(leaf); node && !branch.has(node); node = nodes.get(parentOf(node))) {
    branch.add(node);
  }
  return [...branch].reverse();
}

/** A failure that the asker can be told about. */
export class SiteError extends Error {
  readonly failure: Failure;
  /** The HTTP status, if the site answered. */
  readonly status: number | undefined;

  constructor(
    code: FailureCode,
    detail?: string,
    more: { status?: number; retryAfterSeconds?: number } = {},
  ) {
    super(`${code}: ${detail}`);
    this.failure = { code, detail, retryAfterSeconds: more.retryAfterSeconds };
    this.status = more.status;
  }
}

export function failedWith(error: unknown, ...codes: FailureCode[]): error is SiteError {
  return error instanceof SiteError && codes.includes(error.failure.code);
}
