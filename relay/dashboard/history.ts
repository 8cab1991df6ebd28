/** Every stored request, newest first, in pages. */
import { html } from "hono/html";
import { normalizeName } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import { senderOf, targetOf } from "../../protocol/wire.ts";
import type { Engine } from "../engine.ts";
import { requestView } from "../mailbox/views.ts";
import { Slices } from "../slices.ts";
import type { RequestRow } from "../store/request_row.ts";
import type { View } from "./frame.ts";
import { excerpt, type Html, linkedRow, rows, statusBadge, TONES, when } from "./parts.ts";
import { chainLink } from "./paths.ts";

const PAGE_SIZE = 50;
/** How many requests are looked through before other calls get a turn. */
const WINDOW = 5000;

const STATUSES = ["open", ...Object.keys(TONES)];

export function requestRow({ store, clock }: Engine, row: RequestRow, more?: Html | false): Html {
  const request = requestView(store, row);
  const { id, body, attachments = [], created_at } = request;
  return linkedRow(
    { id: `chain-${id}`, href: chainLink(id), from: senderOf(request), to: targetOf(request) },
    html`${more} ${statusBadge(row)} ${when(created_at, clock.now())}`,
    excerpt(body || attachments.map(({ name }) => name).join(", ")),
  );
}

export async function historyView(
  engine: Engine,
  query: Record<string, string | undefined>,
): Promise<View> {
  const { overview } = engine.store;
  const agent = normalizeName(query.agent ?? "");
  const status = normalizeName(query.status ?? "").replace(" ", "_");
  if (status && !STATUSES.includes(status)) {
    throw refuse.malformed(`the status must be one of ${STATUSES.join(", ")}`);
  }
  const newest = overview.lastSeq();
  const before = Math.min(Number(query.before) || Infinity, newest + 1);
  const found: RequestRow[] = [];
  const slices = new Slices();
  for (let end = before; end > 1 && found.length <= PAGE_SIZE; end -= WINDOW) {
    found.push(...overview.between(end - WINDOW, end, { agent, status }, PAGE_SIZE + 1));
    await slices.step();
  }

  const shown = found.slice(0, PAGE_SIZE);
  const link = (text: string, more: Record<string, string> = {}): Html =>
    html`<a class="button" href="?history&${new URLSearchParams({
      agent,
      status,
      ...more,
    })}">${text}</a>`;
  const agents = [...new Set([...overview.allNames(), agent])].filter(Boolean);
  const ifNone = agent || status ? "No request matches." : "There are no requests here.";
  const content = html`
    <form id="filters" class="filters" action="ui" data-keep>
      <input type="hidden" name="history">
      ${choice("agent", "Agent", agents, agent)}
      ${choice("status", "Status", STATUSES, status)}
    </form>
    <section id="history" aria-label="Requests">
      ${rows(shown.map((row) => requestRow(engine, row)), ifNone)}
    </section>
    <nav class="pages" aria-label="More requests">
      ${query.before && link("Newest")}
      ${found.length > PAGE_SIZE && link("Older", { before: String(shown.at(-1)!.seq) })}
    </nav>
  `;
  return { title: "History", section: "history", content };
}

function choice(name: string, label: string, values: string[], chosen: string): Html {
  const options = values.map((value) =>
    html`<option value="${value}" ${value === chosen && "selected"}>${
      value.replace("_", " ")
    }</option>`
  );
  return html`<label>${label} <select name="${name}"><option value="">any</option>${options}</select></label>`;
}
