/** The page around every view, and the headers that keep everything else out of it. */
import { html, raw } from "hono/html";
import IDIOMORPH from "idiomorph/dist/idiomorph.min.js" with { type: "text" };
import type { TincanError } from "../../protocol/errors.ts";
import type { MailboxName } from "../../protocol/wire.ts";
import { sha256, sha256Bytes } from "../../host/sha256.ts";
import OWN_SCRIPT from "./page.js" with { type: "text" };
import STYLE from "./page.css" with { type: "text" };
import { advice, type Html, sentence } from "./parts.ts";

export interface View {
  title: string;
  subtitle?: Html | string;
  content: Html;
  /** The entry of the menu that it belongs to. */
  section?: "overview" | "history" | "write";
  isError?: true;
}

/** Where a page is: in which mailbox, among which others, and after which search. */
export interface Place {
  mailbox?: MailboxName;
  mailboxes?: string;
  query?: string;
}

const SCRIPT = `${IDIOMORPH};\n${OWN_SCRIPT}`;
/** An open page loads itself anew when this changes, as it does with an upgrade. */
const EDITION = sha256(SCRIPT + STYLE).slice(0, 12);

const hashOf = (text: string): string => `'sha256-${sha256Bytes(text).toBase64()}'`;

const PRIVATE_HEADERS = {
  "Cache-Control": "no-store",
  "Cross-Origin-Resource-Policy": "same-origin",
  "Referrer-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
  "X-DNS-Prefetch-Control": "off",
  "X-Frame-Options": "DENY",
};

/** By hash rather than 'self', since the same origin serves files that agents uploaded. */
const PAGE_HEADERS = {
  ...PRIVATE_HEADERS,
  "Content-Type": "text/html; charset=utf-8",
  "Content-Security-Policy": `default-src 'none'; script-src ${hashOf(SCRIPT)}; ` +
    `style-src ${hashOf(STYLE)}; img-src 'self' data:; connect-src 'self'; form-action 'self'; ` +
    "base-uri 'none'; frame-ancestors 'none'",
};

export const FILE_HEADERS = {
  ...PRIVATE_HEADERS,
  "Content-Security-Policy": "default-src 'none'; sandbox; frame-ancestors 'none'",
  "Content-Disposition": "attachment",
};

const ICON = "data:image/svg+xml," + encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">' +
    '<path d="M3 3c0-3 10-3 10 0v10c0 3-10 3-10 0z" fill="#3b72d9"/>' +
    '<ellipse cx="8" cy="3.2" rx="3.8" ry="1.3" fill="#dce8ff"/></svg>',
);

const SECTIONS = { overview: "", history: "?history", write: "?write" };

/** The part of the page that its script keeps fresh. */
function main({ title, subtitle, content, isError }: View): Html {
  return html`
    <main id="main" tabindex="-1" data-title="${title} · tincan"
      data-edition="${isError ? "error" : EDITION}">
      <div class="headline">
        <h1>${title}</h1>
        <p class="muted">${subtitle}</p>
      </div>
      ${content}
    </main>
  `;
}

/**
 * Every address in it is relative, so that it also works under `tincan dashboard`'s secret path.
 * `up` leads from the page's own path to the folder of `ui`.
 */
function page(view: View, { mailbox, mailboxes = "", query }: Place, up = ""): Html {
  const link = (href: string, name: string, isCurrent: boolean): Html =>
    html`<a href="${up}${href}" aria-current="${String(isCurrent)}">${sentence(name, "")}</a>`;
  const sections = Object.entries(SECTIONS)
    .map(([name, search]) => link(`ui${search}`, name, name === view.section));
  const others = (mailboxes.match(/team|home|room/g) ?? [])
    .map((name) => link(`../${name}/ui`, name, name === mailbox));
  return html`
    <!DOCTYPE html>
    <html lang="en">
      <head>
        <meta charset="utf-8">
        <meta name="viewport" content="width=device-width, initial-scale=1">
        <title>${view.title} · tincan</title>
        <link rel="icon" href="${ICON}">
        ${raw(`<style>${STYLE}</style>`)}
        ${raw(`<script type="module">${SCRIPT}</script>`)}
      </head>
      <body>
        <header>
          <a class="brand" href="${up}ui"><img src="${ICON}" alt="">tincan</a>
          ${others.length > 1 && html`<nav class="mailboxes" aria-label="Mailbox">${others}</nav>`}
          <nav class="sections" aria-label="Pages">${sections}</nav>
          <span id="link" role="status" class="state ${view.isError ? "bad" : "good"}">
            ${view.isError ? "not live" : "live"}
          </span>
          <form role="search" action="${up}ui">
            <input type="search" name="q" value="${query}" required aria-keyshortcuts="/"
              aria-label="Search messages" placeholder="Search">
          </form>
        </header>
        <p id="trouble" role="alert"></p>
        ${main(view)}
        <p id="notice" role="status"></p>
        <p id="news" role="status"></p>
        <dialog id="enlarged" aria-label="Enlarged image"></dialog>
        <dialog id="confirm" aria-labelledby="question">
          <p id="question"></p>
          <form method="dialog" class="actions">
            <button value="">Leave it running</button>
            <button value="yes" class="danger">Yes, stop it</button>
          </form>
        </dialog>
      </body>
    </html>
  `;
}

/** With no `place`, only the part that the script asks for. */
export async function respond(view: View, place?: Place): Promise<Response> {
  return new Response(String(await (place ? page(view, place) : main(view))), {
    headers: PAGE_HEADERS,
  });
}

/** Refusals whose usual words are for a program: a title, and what to do next. */
const FOR_A_PERSON: Record<string, [string, string]> = {
  not_admin: [
    "This device is not an admin",
    "Open this on an untagged machine that the relay's `--admin` lists, " +
    "or run `tincan dashboard` on the relay's host.",
  ],
  no_such_trace: ["There is no such chain", "Check the id, or look for it under History."],
  browser: ["This page cannot be opened that way", "Choose Overview, above."],
};

/** The page's script keeps trying, so it turns into the page that was meant once that works. */
export async function errorPage(
  { message, details }: Pick<TincanError, "message" | "details">,
  { url }: Request,
  place: Place = {},
): Promise<Response> {
  const { status = 503, code = "", hint = "" } = details;
  const [title, next] = FOR_A_PERSON[code] ??
    [status >= 500 ? "The dashboard cannot be shown just now" : sentence(message, ""), hint];
  const content = html`
    <section class="problem">
      ${status >= 500 && html`<p>${advice(sentence(message))}</p>`}
      <p>${advice(sentence(next))}</p>
      ${status >= 500 && html`<p class="muted">This page will come back by itself.</p>`}
    </section>
  `;
  const depth = new URL(url).pathname.match(/\/ui(\/.*)/)?.[1]?.split("/").length ?? 1;
  const text = await page({ title, content, isError: true }, place, "../".repeat(depth - 1));
  return new Response(String(text), { status, headers: PAGE_HEADERS });
}
