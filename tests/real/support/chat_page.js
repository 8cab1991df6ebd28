/** The stand-in sites' page: a real ProseMirror editor, and a button that posts what it holds. */
import { Schema } from "prosemirror-model";
import { EditorState } from "prosemirror-state";
import { EditorView } from "prosemirror-view";

const { chatPath, draft, placeholder } = JSON.parse(document.querySelector("#setup").textContent);
const schema = new Schema({
  nodes: {
    doc: { content: "paragraph+" },
    paragraph: { content: "text*", toDOM: () => ["p", 0], parseDOM: [{ tag: "p" }] },
    text: {},
  },
});
const form = document.querySelector("form");
const button = document.querySelector("button");
const restored = schema.node("paragraph", null, draft ? schema.text(draft) : []);
const view = new EditorView(document.querySelector("fieldset"), {
  state: EditorState.create({ doc: schema.node("doc", null, restored) }),
  attributes: { role: "textbox", "data-testid": "chat-input", style: "white-space: pre-wrap" },
});

const post = (path, body) => fetch(path, { method: "POST", body: JSON.stringify(body) });
let unanswered = 0;
const chatId = () => location.pathname.split(chatPath)[1];

// The button waits for the server, so that a test can act between the typing and the click.
form.addEventListener("input", async () => {
  button.disabled = true;
  unanswered++;
  await post("/page/typed", { path: location.href });
  button.disabled = --unanswered > 0;
});
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const text = view.state.doc.content.content.map((line) => line.textContent).join("\n");
  const message = { text, id: chatId(), visibility: document.visibilityState };
  if (!message.id && placeholder) history.pushState(null, "", `/c/WEB:${crypto.randomUUID()}`);
  const { id } = await (await post("/page/send", message)).json();
  setTimeout(() => history.replaceState(null, "", chatPath + id), 500);
});
