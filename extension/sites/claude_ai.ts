import type { Chat, ChatSummary, ChatTurn } from "../../web/browser/operations.ts";
import { type Fields, fieldsOf, listOf, numberOf, textOf, timeOf } from "../loose_json.ts";
import { branchTo, failedWith, PLAIN_ID, type Site, SiteError, summariesIn } from "../site.ts";

const DETAIL_QUERY = "tree=True&rendering_mode=messages&render_all_tools=true";

export const claudeAi: Site = {
  name: "claude-ai",
  prefix: "claudeai",
  label: "claude.ai",
  agent: "claude-web",
  origin: "https://claude.ai",
  page: {
    newChatPath: "/new",
    chatPath: "/chat/",
    signedOutPaths: ["/login", "/logout"],
    composer: ['[data-testid="chat-input"].ProseMirror', 'div.ProseMirror[contenteditable="true"]'],
    attached: [
      '[data-testid="file-thumbnail"]',
      '[class*="group/thumbnail"]',
      'button[aria-label^="Remove" i]',
      'img[src^="blob:"]',
      'img[src*="/files/"]',
    ],
    send: [
      '[data-testid="chat-input-send"]',
      'button[aria-label="Send message"]',
      'fieldset button[type="submit"]',
    ],
    busy: ['[data-is-streaming="true"]'],
    signedOut: [],
  },
  steadyAnswer: { reads: 4, ms: 10_000 },

  async signIn(http) {
    const listed = await http.json("/api/organizations");
    const organizations = listOf(listed)
      .filter(({ capabilities }) => Array.isArray(capabilities) && capabilities.includes("chat"))
      .map(({ uuid }) => textOf(uuid)).filter((id) => PLAIN_ID.test(id));
    if (organizations.length === 0) {
      throw new SiteError("changed_shape", "no organization has chat");
    }

    /** Tries each organization, since the active one is named in a cookie that we cannot read. */
    async function* fromEach<T>(read: (organization: string) => Promise<T>): AsyncGenerator<T> {
      const refusals: SiteError[] = [];
      for (const organization of organizations) {
        try {
          yield await read(organization);
        } catch (error) {
          if (!failedWith(error, "signed_out", "not_found")) throw error;
          refusals.push(error);
        }
      }
      if (refusals.length < organizations.length) return;
      throw refusals.find(({ status }) => status === 404) ?? refusals[0];
    }
    const fromAny = async <T>(read: (organization: string) => Promise<T>): Promise<T> =>
      (await fromEach(read).next()).value;

    async function listIn(organization: string, limit: number): Promise<ChatSummary[]> {
      const path = `/api/organizations/${organization}/chat_conversations`;
      const answer = await http.json(`${path}?limit=${limit}`).catch((error) => {
        if (!failedWith(error, "not_found")) throw error;
        return http.json(`${path}_v2?limit=${limit}&offset=0`);
      });
      return summariesIn(fieldsOf(answer).data ?? answer, (item) => (
        { id: item.uuid, title: item.name, updated: item.updated_at, created: item.created_at }
      ));
    }

    return {
      list: async (limit) => (await Array.fromAsync(fromEach((one) => listIn(one, limit)))).flat(),
      async detail(id) {
        const path = `chat_conversations/${id}?${DETAIL_QUERY}`;
        const chat = await fromAny((one) => http.json(`/api/organizations/${one}/${path}`));
        return chatOf(fieldsOf(chat));
      },
      file: (_, file) => fromAny((one) => http.bytes(`/api/${one}/files/${file}/preview`)),
    };
  },
};

function chatOf({ name, chat_messages, current_leaf_message_uuid: leaf }: Fields): Chat {
  if (!Array.isArray(chat_messages)) throw new SiteError("changed_shape", "a chat has no messages");
  const all = listOf(chat_messages);
  const byId = new Map(all.map((message) => [message.uuid, message]));
  const branch = leaf && byId.has(leaf)
    ? branchTo(leaf, byId, (message) => message.parent_message_uuid)
    : all.sort((a, b) => (numberOf(a.index) ?? 0) - (numberOf(b.index) ?? 0));

  const turns: ChatTurn[] = [];
  for (const message of branch) {
    const { uuid, sender, created_at, stop_reason } = message;
    if (!sender) throw new SiteError("changed_shape", "a message has no sender");
    const text = wordsOf(message);
    if (sender === "human") {
      const at = timeOf(created_at);
      turns.push({ id: textOf(uuid), at, prompt: text, answer: "", images: [] });
    }
    const turn = turns.at(-1);
    if (!turn) continue;
    const by = sender === "human" ? "owner" : "assistant";
    for (const file of filesOf(message)) turn.images.push({ file, by });
    if (sender !== "assistant") continue;
    turn.answer = [turn.answer, text].filter(Boolean).join("\n\n");
    if (stop_reason) turn.end = stop_reason === "user_canceled" ? "stopped" : "finished";
  }
  return { title: textOf(name), turns };
}

/** The flat `text` mixes in the model's thinking, so it is used only when there are no blocks. */
function wordsOf({ content, text }: Fields): string {
  const blocks = listOf(content);
  if (blocks.length === 0) return textOf(text);
  return blocks.filter(({ type }) => type === "text").map(({ text }) => textOf(text)).join("\n\n");
}

function filesOf({ files, files_v2 }: Fields): Set<string> {
  const images = [...listOf(files), ...listOf(files_v2)].filter((one) => one.file_kind === "image");
  return new Set(images.map(({ file_uuid }) => textOf(file_uuid)));
}
