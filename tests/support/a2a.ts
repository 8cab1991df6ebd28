import assert from "node:assert/strict";

/** Calls one card's endpoint in plain JSON-RPC. `send` is `fetch`, or a relay in this process. */
export function a2aCaller(card, token, send = fetch) {
  const url = card.replace(/\/\.well-known\/.*/, "");
  const post = (body, headers = {}) =>
    send(
      new Request(url, {
        method: "POST",
        headers: { Authorization: `Bearer ${token}`, "A2A-Version": "1.0", ...headers },
        body: typeof body === "string" ? body : JSON.stringify({ jsonrpc: "2.0", id: 1, ...body }),
      }),
    );
  const call = async (method, params) => await (await post({ method, params })).json();
  const ok = async (method, params) => {
    const { result, error } = await call(method, params);
    assert.equal(error, undefined);
    return result;
  };
  const message = (parts, more) => ({
    messageId: crypto.randomUUID(),
    role: "ROLE_USER",
    parts: typeof parts === "string" ? [{ text: parts }] : parts,
    ...more,
  });
  const sending = (...args) => ({
    message: message(...args),
    configuration: { returnImmediately: true },
  });
  return {
    post,
    call,
    ok,
    message,
    trySend: (...args) => call("SendMessage", sending(...args)),
    send: async (...args) => (await ok("SendMessage", sending(...args))).task,
    get: (id) => ok("GetTask", { id }),
    async *stream(method, params) {
      let text = "";
      for await (
        const chunk of (await post({ method, params })).body.pipeThrough(new TextDecoderStream())
      ) {
        const events = (text + chunk).split("\n\n");
        text = events.pop();
        for (const event of events) {
          if (event.startsWith("data: ")) yield JSON.parse(event.slice(6));
        }
      }
    },
  };
}

export const stateOf = ({ status }) => status.state.replace("TASK_STATE_", "");
export const wordsOf = ({ status }) => status.message?.parts[0].text;
