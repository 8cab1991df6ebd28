/**
 * Stand-ins for the private APIs of chatgpt.com and claude.ai. A chat is `{ title, updatedAt,
 * turns }`, and a turn `{ id, at, prompt, answer, uploads, generated, finished }`.
 */
export const TOKEN = "stand-in-access-token";
const ORGANIZATION = "personal";

export const CHALLENGE = () =>
  new Response("<title>Just a moment...</title>", {
    status: 403,
    headers: { "Content-Type": "text/html", "cf-mitigated": "challenge" },
  });

export const tooManyRequests = (seconds) =>
  Response.json({}, { status: 429, headers: seconds ? { "Retry-After": seconds } : {} });

const missing = () =>
  Response.json({ detail: { code: "conversation_not_found" } }, { status: 404 });

export function standIn(name, now = Date.now) {
  const site = {
    chats: new Map(),
    files: new Map(),
    /** The path of each API request so far. */
    requests: [],
    signedIn: true,
    /** What ChatGPT's session holds. */
    session: { accessToken: TOKEN },
    /** May give a response in place of the site's own. */
    fault: () => undefined,
    /** Adds a turn, to a new chat if `id` is not given. Gives the chat's id. */
    say(prompt, { id = crypto.randomUUID(), title = "A chat", at = now(), ...turn } = {}) {
      const chat = site.chats.getOrInsert(id, { title, turns: [] });
      const store = (images = []) =>
        images.map((bytes) => {
          const file = `file_${site.files.size}`;
          site.files.set(file, bytes);
          return file;
        });
      chat.updatedAt = at;
      chat.turns.push({
        id: `${id}-turn-${chat.turns.length}`,
        at,
        prompt,
        answer: `Re: ${prompt}`,
        finished: true,
        ...turn,
        uploads: store(turn.uploads),
        generated: store(turn.generated),
      });
      return id;
    },
    prompts: () =>
      [...site.chats.values()].flatMap(({ turns }) => turns).map(({ prompt }) => prompt),
    newest: (url) =>
      [...site.chats].sort(([, a], [, b]) => b.updatedAt - a.updatedAt)
        .slice(0, Number(url.searchParams.get("limit"))),
    async handle(request) {
      const url = new URL(request.url);
      site.requests.push(url.pathname);
      const answer = await site.fault(url, request) ?? APIS[name](site, url, request);
      return answer instanceof Response ? answer : Response.json(answer);
    },
  };
  return site;
}

const iso = (ms) => new Date(ms).toISOString();

const APIS = {
  chatgpt(site, url, request) {
    const [, first, kind, id, last] = url.pathname.split("/");
    const hasBearer = request.headers.get("Authorization") === `Bearer ${site.session.accessToken}`;
    if (url.hostname.endsWith(".oaiusercontent.com")) {
      return hasBearer ? new Response(null, { status: 400 }) : new Response(site.files.get(first));
    }
    if (first === "api") return site.signedIn ? site.session : {};
    if (!site.signedIn) return Response.json({}, { status: 401 });
    if (!hasBearer) return missing();
    if (kind === "files") {
      return { status: "success", download_url: `https://files.oaiusercontent.com/${last}?sig=1` };
    }
    if (!id) {
      const items = site.newest(url)
        .map(([id, { title, updatedAt }]) => ({ id, title, update_time: iso(updatedAt) }));
      return { items };
    }
    const chat = site.chats.get(id);
    if (!chat) return missing();
    if (kind === "conversation") {
      return { title: chat.title, ...tree(chat.turns.flatMap(chatGptMessages)) };
    }
    const end = Number(url.searchParams.get("before") ?? chat.turns.length);
    const start = Math.max(0, end - Number(url.searchParams.get("num_turns")));
    // Pages overlap by a turn.
    const messages = chat.turns.slice(start, end + 1).flatMap(chatGptMessages);
    const page_info = { has_previous_page: start > 0, start_cursor: String(start) };
    return { title: chat.title, messages, page_info };
  },

  "claude-ai"(site, url) {
    const refused = Response.json({ error: { type: "permission_error" } }, { status: 403 });
    if (!site.signedIn) return refused;
    if (url.pathname === "/api/organizations") {
      return [["console", "api"], ["former", "chat"], [ORGANIZATION, "chat"]]
        .map(([uuid, capability]) => ({ uuid, capabilities: [capability] }));
    }
    if (!url.pathname.includes(`/${ORGANIZATION}/`)) return refused;
    const [, , , kind, file, id] = url.pathname.split("/");
    if (kind === "files") return new Response(site.files.get(file));
    if (!id) {
      return site.newest(url)
        .map(([uuid, { title, updatedAt }]) => ({ uuid, name: title, updated_at: iso(updatedAt) }));
    }
    const chat = site.chats.get(id);
    if (!chat) return missing();
    const branch = chat.turns.flatMap(claudeMessages)
      .map((message, index, all) => ({
        ...message,
        index,
        parent_message_uuid: all[index - 1]?.uuid,
      }));
    const abandoned = { uuid: "abandoned", sender: "human", index: 0, text: "An abandoned edit" };
    const chat_messages = [...branch, abandoned];
    return { name: chat.title, current_leaf_message_uuid: branch.at(-1).uuid, chat_messages };
  },
};

function tree(messages) {
  const abandoned = chatGptMessages({
    id: "x",
    prompt: "An abandoned edit",
    uploads: [],
    generated: [],
  });
  const nodes = messages.map((message, index) => {
    const parent = messages[index - 1]?.id ?? "root";
    return [message.id, { message, parent }];
  });
  const mapping = {
    root: { message: null, parent: null },
    ...Object.fromEntries(nodes),
    abandoned: { message: abandoned[1], parent: "root" },
  };
  return { current_node: messages.at(-1).id, mapping };
}

function chatGptMessages({ id, at, prompt, answer, uploads, generated, finished }) {
  const pointers = (files) =>
    files.map((file) => ({
      content_type: "image_asset_pointer",
      asset_pointer: `sediment://${file}`,
    }));
  const message = (role, parts, more) => ({
    author: { role },
    recipient: "all",
    status: "finished_successfully",
    content: { content_type: "multimodal_text", parts },
    ...more,
  });
  const hidden = { metadata: { is_visually_hidden_from_conversation: true } };
  const attachments = uploads.map((id) => ({ id, mime_type: "image/png" }));
  return [
    message("user", ["Custom instructions"], hidden),
    message("user", [...pointers(uploads), prompt], {
      id,
      create_time: at / 1000,
      metadata: { attachments },
    }),
    message("assistant", ["Thinking it over"], { channel: "commentary" }),
    message("assistant", undefined, { content: { content_type: "thoughts" } }),
    ...generated.length > 0
      ? [
        message("tool", pointers(generated)),
        message("tool", pointers(generated), hidden),
        message("assistant", [""], { ...hidden, end_turn: finished }),
      ]
      : [message("assistant", [answer], { channel: "final", end_turn: finished })],
  ].map((message, index) => ({ id: `${id}-${index}`, ...message }));
}

function claudeMessages({ id, at, prompt, answer, uploads, generated, finished }) {
  const files = (ids) => ids.map((file_uuid) => ({ file_kind: "image", file_uuid }));
  const human = {
    uuid: id,
    sender: "human",
    created_at: iso(at),
    content: [{ type: "text", text: prompt }],
  };
  return [{ ...human, files: files(uploads), files_v2: files(uploads) }, {
    uuid: `${id}-answer`,
    sender: "assistant",
    text: `Thinking it over ${answer}`,
    content: [{ type: "thinking", thinking: "Thinking it over" }, { type: "text", text: answer }],
    files: files(generated),
    stop_reason: finished ? "end_turn" : undefined,
  }];
}
