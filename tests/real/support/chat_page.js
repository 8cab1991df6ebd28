/** The stand-in sites' page: a real ProseMirror editor, and a button that posts what it holds. */
import { Schema } from "prosemirror-model";
import { EditorState } from "prosemirror-state";
import { EditorView } from "prosemirror-view";

const setup = JSON.parse(document.querySelector("#setup").textContent);
const { chatPath, draft, placeholder } = setup;
const schema = new Schema({
  nodes: {
    doc: { content: "paragraph+" },
    paragraph: { content: "text*", toDOM: () => ["p", 0], parseDOM: [{ tag: "p" }] },
    text: {},
  },
});
const form = document.querySelector("form");
const button = document.querySelector("button");
const view = new EditorView(document.querySelector("fieldset"), {
  state: EditorState.create({ schema }),
  attributes: { role: "textbox", "data-testid": "chat-input", style: "white-space: pre-wrap" },
});
const typedText = () => view.state.doc.content.content.map((line) => line.textContent).join("\n");

function restore({ text, file }) {
  if (text) view.dispatch(view.state.tr.insertText(text, 1));
  if (file) document.querySelector("fieldset").insertAdjacentHTML("afterbegin", file);
}
if (draft.afterMs) setTimeout(() => restore(draft), draft.afterMs);
else restore(draft);

const post = (path, body) => fetch(path, { method: "POST", body: JSON.stringify(body) });
let unanswered = 0;
const chatId = () => location.pathname.split(chatPath)[1];

// The button waits for the server, so that a test can act between the typing and the click.
form.addEventListener("input", async () => {
  button.disabled = true;
  unanswered++;
  // The editor takes in the change after this event. Like the sites, the page then saves a draft.
  await new Promise((resolve) => setTimeout(resolve));
  const typed = { path: location.href, text: typedText() };
  restore(await (await post("/page/typed", typed)).json());
  button.disabled = --unanswered > 0;
});
button.addEventListener("click", async (event) => {
  event.preventDefault();
  const message = { text: typedText(), id: chatId(), visibility: document.visibilityState };
  if (!message.id && placeholder) history.pushState(null, "", `/c/WEB:${crypto.randomUUID()}`);
  const { id } = await (await post("/page/send", message)).json();
  setTimeout(() => history.replaceState(null, "", chatPath + id), 500);
});
