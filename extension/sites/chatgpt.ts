import type { Chat, ChatTurn } from "../../web/browser/operations.ts";
import { type Fields, fieldsOf, listOf, textOf, timeOf } from "../loose_json.ts";
import {
  branchTo,
  failedWith,
  PLAIN_ID,
  type Site,
  SiteError,
  type SiteHttp,
  summariesIn,
} from "../site.ts";

/** The site answers 500 to much larger pages of a long chat. */
const TURNS_PER_PAGE = 20;
const MAX_PAGES = 50;

export const chatgpt: Site = {
  name: "chatgpt",
  prefix: "chatgpt",
  label: "ChatGPT",
  agent: "chatgpt-web",
  origin: "https://chatgpt.com",
  fileDomain: "oaiusercontent.com",
  page: {
    newChatPath: "/",
    chatPath: "/c/",
    signedOutPaths: ["/auth/login", "/log-in"],
    composer: ['form div[contenteditable="true"][role="textbox"]', "#prompt-textarea"],
    attached: [
      '[data-testid="file-thumbnail"]',
      '[data-testid="attachment-pill"]',
      '[data-testid="attachment-preview"]',
      '[class*="file-tile"]',
      "[data-file-id]",
      'button[aria-label^="Remove file" i]',
      'button[aria-label^="Remove attachment" i]',
      'img[src^="blob:"]',
      'img[src*="/backend-api/"]',
      '[style*="blob:"]',
    ],
    send: ['[data-testid="send-button"]', "#composer-submit-button", 'form button[type="submit"]'],
    busy: ['[data-testid="stop-button"]'],
    signedOut: ['[data-testid="login-button"]'],
  },

  async signIn(http) {
    const headers = headersFor(fieldsOf(await http.json("/api/auth/session")));
    const get: Get = async (path) => fieldsOf(await http.json(`/backend-api/${path}`, headers));
    return {
      async list(limit) {
        const { items } = await get(`conversations?offset=0&limit=${limit}&order=updated`);
        return summariesIn(items, ({ id, title, update_time, create_time }) => (
          { id, title, updated: update_time, created: create_time }
        ));
      },
      detail: (id, newestOnly) => readChat({ get, http }, id, newestOnly ? 1 : MAX_PAGES),
      async file(conversation, file) {
        const { status, download_url } = await get(
          file.startsWith("file-")
            ? `files/${file}/download`
            : `files/download/${file}?conversation_id=${conversation}&inline=false`,
        );
        if (status === "error") throw new SiteError("not_found");
        if (!textOf(download_url)) throw new SiteError("changed_shape", "a file has no address");
        return await http.bytes(textOf(download_url), headers);
      },
    };
  },
};

/**
 * Without an account's id, the site answers for the personal one, even while the page shows a
 * Business or Team workspace. The session names the one that the page shows, and so does its token.
 */
function headersFor({ accessToken, account }: Fields): Record<string, string> {
  const token = textOf(accessToken);
  if (!token) throw new SiteError("signed_out");
  const { id, structure } = fieldsOf(account);
  const accountId = textOf(id) || accountIn(token);
  const isWorkspace = structure !== "personal" && PLAIN_ID.test(accountId);
  return {
    Authorization: `Bearer ${token}`,
    ...isWorkspace && { "Chatgpt-Account-Id": accountId },
  };
}

function accountIn(token: string): string {
  const claims = token.match(/^[\w-]+\.((?:[\w-]{4})*(?:[\w-]{2,3})?)\./)?.[1] ?? "";
  const json = new TextDecoder().decode(Uint8Array.fromBase64(claims, { alphabet: "base64url" }));
  return json.match(/"chatgpt_account_id":\s*"([^"]+)"/)?.[1] ?? "";
}

type Get = (path: string) => Promise<Fields>;

/** The tree is one request for a whole chat. The paged form is for when that fails. */
async function readChat(
  { get, http }: { get: Get; http: SiteHttp },
  id: string,
  maxPages: number,
): Promise<Chat> {
  const first = await get(`conversation/${id}`).catch((error) => {
    if (!failedWith(error, "not_found", "site_error") || !error.status) throw error;
    return get(`conversations/${id}?num_turns=${TURNS_PER_PAGE}&include_has_versions=true`);
  });
  const title = textOf(first.title);
  const { messages, partial } = first.mapping
    ? shownBranch(first)
    : await readPages(first, maxPages, async (before) => {
      await http.pause();
      const query = new URLSearchParams({ before, num_turns: `${TURNS_PER_PAGE}` });
      return await get(`conversations/${id}/messages?${query}`);
    });
  return { title, turns: turnsOf(messages), partial };
}

interface Messages {
  messages: Fields[];
  partial: boolean;
}

function shownBranch({ mapping, current_node }: Fields): Messages {
  const nodes = Object.entries(fieldsOf(mapping));
  const tree = new Map<unknown, Fields>(nodes.map(([key, node]) => [key, fieldsOf(node)]));
  const branch = branchTo(current_node, tree, ({ parent }) => parent);
  if (branch.length === 0) throw new SiteError("changed_shape", "a chat has no current node");
  const messages = branch.flatMap(({ message }) => message ? [fieldsOf(message)] : []);
  return { messages, partial: Boolean(branch[0]!.parent) };
}

async function readPages(
  newest: Fields,
  maxPages: number,
  pageBefore: (cursor: string) => Promise<Fields>,
): Promise<Messages> {
  let messages: Fields[] = [];
  let page = newest;
  for (let pages = 1;; pages++) {
    if (!Array.isArray(page.messages)) {
      throw new SiteError("changed_shape", "a chat has no messages");
    }
    const known = new Set(messages.map(({ id }) => id));
    const older = listOf(page.messages).filter(({ id }) => !known.has(id));
    messages = [...older, ...messages];
    const { has_previous_page, start_cursor } = fieldsOf(page.page_info);
    // A site that has ignored the cursor would give the same page again and again.
    const canGoOn = older.length > 0 && textOf(start_cursor) && pages < maxPages;
    if (!has_previous_page || !canGoOn) return { messages, partial: Boolean(has_previous_page) };
    page = await pageBefore(textOf(start_cursor));
  }
}

function turnsOf(messages: Fields[]): ChatTurn[] {
  const turns: ChatTurn[] = [];
  for (const message of messages) {
    const { role } = fieldsOf(message.author);
    if (!role) throw new SiteError("changed_shape", "a message has no author");
    const metadata = fieldsOf(message.metadata);
    const text = shownText(message);
    if (role === "user" && text !== undefined) {
      const at = timeOf(message.create_time);
      turns.push({ id: textOf(message.id), at, prompt: text, answer: "", images: [] });
    }
    const turn = turns.at(-1);
    if (!turn) continue;

    const isNote = message.channel === "commentary" || metadata.is_thinking_preamble_message;
    if (role === "assistant" && text && !isNote) turn.answer += turn.answer ? `\n\n${text}` : text;
    const by = role === "user" ? "owner" : "assistant";
    for (const file of filesOf(message)) {
      if (!turn.images.some((image) => image.file === file)) turn.images.push({ file, by });
    }
    // Any message may carry the mark: an image turn's is on a hidden, empty one.
    if (fieldsOf(metadata.finish_details).type === "interrupted") turn.end = "stopped";
    else if (message.end_turn === true && role !== "user") turn.end ??= "finished";
  }
  return turns;
}

/** Undefined for a message that the page does not show as words. */
function shownText({ content, recipient, metadata }: Fields): string | undefined {
  const { content_type, parts } = fieldsOf(content);
  const { is_visually_hidden_from_conversation: isHidden, content_references } = fieldsOf(metadata);
  const isText = content_type === "text" || content_type === "multimodal_text";
  if (isHidden || !isText || (recipient ?? "all") !== "all") return undefined;
  if (!Array.isArray(parts)) throw new SiteError("changed_shape", "a message has no parts");
  const links = new Map(listOf(content_references).map((one) => [one.matched_text, one.alt]));
  return parts.map((part) => textOf(part) || textOf(fieldsOf(part).text)).filter(Boolean).join("\n")
    .replace(/\ue200[^\ue200\ue201]*\ue201/g, (citation) => textOf(links.get(citation)));
}

function filesOf({ content, metadata }: Fields): string[] {
  const inline = listOf(fieldsOf(content).parts)
    .filter(({ content_type }) => content_type === "image_asset_pointer")
    .map(({ asset_pointer }) => textOf(asset_pointer).replace(/^[\w-]+:\/\//, ""));
  const attached = listOf(fieldsOf(metadata).attachments)
    .filter(({ mime_type }) => textOf(mime_type).startsWith("image/")).map(({ id }) => textOf(id));
  return [...inline, ...attached].filter(Boolean);
}
