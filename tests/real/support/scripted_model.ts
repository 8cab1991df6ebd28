/**
 * A model that speaks the Anthropic, Gemini, OpenAI Responses and Chat Completions APIs.
 * `script({ prompt, results, tools })` gives its next move: `{ tool, args }` or `{ say }`.
 * `results` are the tool results so far, each `{ text, images }`.
 */
export function scriptedModel(script, hostname = "127.0.0.1") {
  const turns = [];
  const server = Deno.serve({ hostname, port: 0, onListen() {} }, async (request) => {
    const path = new URL(request.url).pathname.replace(/\/models\/[^:]+/, "");
    // Gemini CLI asks for a summary this way, not as a stream.
    const isWhole = path === "/v1beta:generateContent";
    const api = APIS[isWhole ? "/v1beta:streamGenerateContent" : path];
    if (!api || request.method !== "POST") return new Response("no such path", { status: 404 });
    const body = await request.json();
    const turn = { prompt: JSON.stringify(body), ...api.read(body) };
    // A request with no tools only wants a title for the conversation.
    if (turn.tools.length > 0) turns.push(turn);
    const move = turn.tools.length > 0 ? await script(turn) : { say: '{"title":"Test"}' };
    const id = `call_${turns.length}`;
    const events = api.write({ ...move, id, json: JSON.stringify(move.args ?? {}) }, turn, body);
    if (isWhole) return Response.json(events[0]);
    const text = events.map((event) =>
      `${event.type ? `event: ${event.type}\n` : ""}data: ${event.raw ?? JSON.stringify(event)}\n\n`
    ).join("");
    return new Response(text, { headers: { "Content-Type": "text/event-stream" } });
  });
  return {
    url: `http://${hostname}:${server.addr.port}`,
    turns,
    [Symbol.asyncDispose]: () => server.shutdown(),
  };
}

/** The texts that a request has after the model's own last words: what it is now to act on. */
export function newsIn({ prompt }) {
  const { messages, input } = JSON.parse(prompt);
  const items = messages ?? input;
  const isOwn = ({ role, type }) => role === "assistant" || type === "function_call";
  const textsIn = (part) =>
    typeof part === "string"
      ? [part]
      : [part.text ?? part.content ?? part.output ?? []].flat().flatMap(textsIn);
  return items.slice(items.findLastIndex(isOwn) + 1).flatMap(textsIn).join("\n");
}

/** Apps put their own prefix on an MCP tool's name. */
const offered = ({ tools }, tool) =>
  tools.find((name) => name === tool || new RegExp(`tincan[-_]+${tool}$`).test(name)) ?? tool;

function resultOf(content) {
  const parts = typeof content === "string" ? [{ text: content }] : content;
  return {
    text: parts.map(({ text }) => text ?? "").join("\n"),
    images: parts.filter(({ type }) => type?.includes("image")),
  };
}

const APIS = {
  "/v1/messages": {
    read: ({ messages, tools = [] }) => ({
      tools: tools.map(({ name }) => name),
      results: messages.flatMap(({ content }) => content)
        .filter(({ type }) => type === "tool_result").map(({ content }) => resultOf(content)),
    }),
    write({ tool, json, say, id }, turn, { model }) {
      const usage = { input_tokens: 1, output_tokens: 1 };
      const message = {
        id: `msg_${id}`,
        type: "message",
        role: "assistant",
        model,
        content: [],
        usage,
      };
      const [content_block, delta] = tool
        ? [
          { type: "tool_use", id, name: offered(turn, tool), input: {} },
          { type: "input_json_delta", partial_json: json },
        ]
        : [{ type: "text", text: "" }, { type: "text_delta", text: say }];
      return [
        { type: "message_start", message },
        { type: "content_block_start", index: 0, content_block },
        { type: "content_block_delta", index: 0, delta },
        { type: "content_block_stop", index: 0 },
        { type: "message_delta", delta: { stop_reason: tool ? "tool_use" : "end_turn" }, usage },
        { type: "message_stop" },
      ];
    },
  },

  "/v1beta:streamGenerateContent": {
    read: ({ contents, tools = [] }) => ({
      tools: tools.flatMap((group) => group.functionDeclarations ?? []).map(({ name }) => name),
      results: contents.flatMap(({ parts }) => parts).filter((part) => part.functionResponse)
        .map((part) => resultOf(JSON.stringify(part.functionResponse.response))),
    }),
    write({ tool, args = {}, say, tokens }, turn) {
      const part = tool ? { functionCall: { name: offered(turn, tool), args } } : { text: say };
      return [{
        candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }],
        usageMetadata: tokens && { promptTokenCount: tokens },
      }];
    },
  },

  "/v1/responses": {
    read: ({ input, tools = [] }) => ({
      tools: tools.flatMap((tool) => tool.tools ?? tool).map(({ name }) => name ?? ""),
      results: input.filter(({ type }) => type === "function_call_output")
        .map(({ output }) => resultOf(output)),
    }),
    write({ tool, json, say, id }, _, { tools }) {
      const namespace = tools.find((group) => group.tools?.some(({ name }) => name === tool))?.name;
      const item = tool
        ? { type: "function_call", call_id: id, namespace, name: tool, arguments: json }
        : { type: "message", role: "assistant", id, content: [{ type: "output_text", text: say }] };
      return [
        { type: "response.output_item.done", item },
        { type: "response.completed", response: { id: `resp_${id}` } },
      ];
    },
  },

  "/v1/chat/completions": {
    read: ({ messages, tools = [] }) => ({
      tools: tools.map((tool) => tool.function.name),
      results: messages.filter(({ role }) => role === "tool").map(({ content }) =>
        resultOf(content)
      ),
    }),
    write({ tool, json, say, id }, turn) {
      const call = {
        index: 0,
        id,
        type: "function",
        function: { name: offered(turn, tool), arguments: json },
      };
      const delta = { role: "assistant", ...tool ? { tool_calls: [call] } : { content: say } };
      return [
        { choices: [{ index: 0, delta, finish_reason: null }] },
        { choices: [{ index: 0, delta: {}, finish_reason: tool ? "tool_calls" : "stop" }] },
        { raw: "[DONE]" },
      ];
    },
  },
};

/** A script that takes one request from the inbox and answers it. */
export function answerOneRequest(replyArgs) {
  return ({ results }) => {
    const request_id = results[0]?.text.match(/Request (\w+) from/)?.[1];
    if (results.length === 0) return { tool: "check_inbox" };
    if (results.length > 1 || !request_id) return { say: "done" };
    return { tool: "reply", args: { request_id, ...replyArgs } };
  };
}
