/** A message with its files, and the forms with which the owner acts on one. */
import { html, raw } from "hono/html";
import { formatSize } from "../../protocol/bytes.ts";
import { KIB } from "../../protocol/limits.ts";
import { OWNER_NAME } from "../../protocol/names.ts";
import { isRunSession } from "../../protocol/runs.ts";
import {
  type AgentRequest,
  type Attachment,
  type Exchange,
  isWithTarget,
} from "../../protocol/wire.ts";
import { escapeLine, visibleText } from "../../host/cli/terminal.ts";
import { hasLiveRun } from "../mailbox/follow.ts";
import { targetAddress } from "../mailbox/views.ts";
import type { RequestRow } from "../store/request_row.ts";
import type { Store } from "../store/store.ts";
import { MAX_MARKDOWN, renderMarkdown } from "./markdown.ts";
import type { Html } from "./parts.ts";

/** The formats that cannot carry a script. SVG can. */
export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

const MAX_READABLE_BYTES = 256 * KIB;

/** Whether the page offers to show it as text. A `.ts` file's type is that of a video. */
export function isReadable(
  { mime = "", size = 0, name = "" }: Omit<Attachment, "deleted">,
): boolean {
  const isText = /^text\/|json|xml|yaml|toml|script|sql|x-sh/.test(mime) || name.endsWith(".ts");
  return isText && size <= MAX_READABLE_BYTES;
}

/**
 * Whether it is held, or may be a run asking for a permission. Those are shown plain, since
 * Markdown can hide text, as in a link.
 */
export function awaitsConsent({ status, target, asker_session }: RequestRow): boolean {
  return status === "held" || (target === OWNER_NAME && isRunSession(asker_session));
}

/** A whole message. Nothing is cut or folded. */
export function message(
  { body, attachments = [] }: { body: string; attachments?: Attachment[] },
  { isPlain = false } = {},
): Html {
  const text = isPlain || body.length > MAX_MARKDOWN
    ? html`<pre class="body plain">${visibleText(body)}</pre>`
    : html`<div class="body markdown">${raw(renderMarkdown(body))}</div>`;
  return html`${body && text}${attachments.map(file)}`;
}

export function exchange({ from, to }: AgentRequest, { question, answer }: Exchange): Html {
  return html`
    <p class="muted small">${to} asked:</p>
    ${message({ body: question }, { isPlain: true })}
    ${answer && html`<p class="muted small">${from} answered:</p>`}
    ${answer && message({ body: answer }, { isPlain: true })}
  `;
}

function file(attachment: Attachment): Html {
  const { id, name, mime = "", size = 0, deleted } = attachment;
  const label = escapeLine(name ?? id);
  if (deleted) return html`<p class="file muted">${label} (deleted)</p>`;
  const path = `ui/files/${id}`;
  const caption = html`
    <span class="name">${label}</span>
    <span class="muted">${formatSize(size)}</span>
    <a href="${path}" download="${label}" aria-label="Download ${label}">Download</a>
  `;
  if (isReadable(attachment)) {
    return html`
      <details class="file" id="file-${id}" data-keep data-text="${path}?text">
        <summary>${caption}</summary>
        <pre tabindex="0">Loading…</pre>
      </details>
    `;
  }
  const preview = IMAGE_TYPES.includes(mime) && html`
    <button type="button" class="enlarge" title="Enlarge">
      <img src="${path}" alt="Attached image ${label}">
    </button>
  `;
  return html`<div class="file" id="file-${id}">${preview} <p>${caption}</p></div>`;
}

/** `data-keep` stops the page's refresh from touching it, and so what has been typed into it. */
function form({ id }: RequestRow, action: string, done: string, fields: Html, confirm = ""): Html {
  return html`
    <form id="${action}-${id}" action="ui/requests/${id}/${action}" data-keep
      data-done="${done}"
      data-confirm="${confirm}">
      ${fields}
    </form>
  `;
}

export const ASK_OR_TELL = html`
  <button class="primary" name="kind" value="ask">Ask</button>
  <button name="kind" value="notify" title="Expect no reply">Tell</button>
`;

/** The fields of a form that sends a message. */
export function editor(label: string, buttons: Html, { takesFiles = true } = {}): Html {
  return html`
    <div class="editor">
      <textarea name="body" rows="2" aria-label="${label}" placeholder="${label}"></textarea>
      <div class="tools">
        ${takesFiles && html`<input type="file" name="files" multiple aria-label="Attach files">`}
        <span class="buttons">${buttons}</span>
      </div>
    </div>
  `;
}

/** What the owner can do with a request. Each has a form, so Enter in a reason only denies. */
export function actions(store: Store, row: RequestRow): Html | undefined {
  const { status, kind, sender, due_at } = row;
  const target = targetAddress(row);
  const which = `the request from ${sender} to ${target}`;
  const button = (verb: string, look = ""): Html =>
    html`<button class="${look}" aria-label="${verb} ${which}">${verb}</button>`;
  // It names the reply that is shown, so that a newer one stays unread.
  const generation = row.questions + 1 + row.later_replies;
  const markRead = html`
    <form id="read-${row.id}-${generation}" action="ui/requests/${row.id}/read">
      <button name="generation" value="${generation}">Mark as read</button>
    </form>
  `;
  const cancel = form(row, "cancel", `Cancelled ${which}.`, button("Cancel"));
  const question = `Stop ${target}'s work on this request? What it has done so far stays done.`;
  const stop = form(row, "stop", `Stopped ${which}.`, button("Stop"), question);
  const all = (...forms: Html[]): Html => html`<div class="actions">${forms}</div>`;

  if (status === "held") {
    const reason = html`
      <input id="reason-${row.id}" name="reason" aria-label="Reason"
        placeholder="Reason" autocomplete="off">
    `;
    return all(
      form(row, "approve", `Approved ${which}.`, button("Approve", "primary")),
      form(row, "deny", `Denied ${which}.`, html`${button("Deny")} ${reason}`),
    );
  }
  if (status === "needs_input" && sender === OWNER_NAME) {
    const send = html`<button class="primary">Answer</button>`;
    const fields = editor(`Answer ${target}`, send, { takesFiles: false });
    return all(form(row, "answer", `Answered ${target}.`, fields), cancel);
  }
  if (due_at === null) {
    const isUnread = sender === OWNER_NAME && row.unseen !== null;
    const forms = [...isUnread ? [markRead] : [], ...hasLiveRun(store, row) ? [stop] : []];
    return forms.length > 0 ? all(...forms) : undefined;
  }
  if (row.target === OWNER_NAME && isWithTarget(status)) {
    if (kind !== "ask") return all(markRead);
    const buttons = html`
      <button class="primary" name="status" value="answered">Reply</button>
      <button name="status" value="declined">Decline</button>
    `;
    return all(form(row, "reply", `Replied to ${sender}.`, editor(`Reply to ${sender}`, buttons)));
  }
  return all(status === "claimed" ? stop : cancel);
}

/** For a thread that the owner is a party to. */
export function followUp(first: RequestRow): Html | undefined {
  const { sender, target, kind, about_id } = first;
  if (![sender, target].includes(OWNER_NAME) || kind === "ping" || about_id) return undefined;
  const label = `Continue with ${sender === OWNER_NAME ? target : sender}`;
  return form(first, "continue", "Sent.", editor(label, ASK_OR_TELL));
}
