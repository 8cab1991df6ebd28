/** The dashboard's first page. */
import { html } from "hono/html";
import { DAY } from "../../protocol/duration.ts";
import { OWNER_NAME } from "../../protocol/names.ts";
import { type MailboxName, senderOf, targetOf, wireTime } from "../../protocol/wire.ts";
import { count } from "../../client/text/phrases.ts";
import type { Engine } from "../engine.ts";
import { resultView } from "../mailbox/views.ts";
import { faultText, settingsFaults } from "../settings_faults.ts";
import { Slices } from "../slices.ts";
import type { RequestRow } from "../store/request_row.ts";
import { expiringKeys } from "../team/key_expiry.ts";
import { requestStanding } from "../team/standing.ts";
import type { View } from "./frame.ts";
import { requestRow } from "./history.ts";
import { actions, awaitsConsent, exchange, message } from "./message.ts";
import {
  advice,
  avatar,
  badge,
  causeAndFix,
  excerpt,
  type Html,
  linkedRow,
  panel,
  route,
  rows,
  statusBadge,
  when,
} from "./parts.ts";
import { chainLink, mailboxName } from "./paths.ts";
import { guestsPanel, invitePanel, members, trafficPanel } from "./team_panels.ts";

const OPEN_EXAMINED = 2000;
const CARDS_SHOWN = 20;
const LOST_EXAMINED = 200;
const LOST_SHOWN = 5;
const CHAINS_SHOWN = 12;

/** The first page: what needs the owner, then the team and what it has been doing. */
export async function overview(engine: Engine, adminFlags: string[]): Promise<View> {
  const { store, clock } = engine;
  const place = mailboxName(engine);
  const slices = new Slices();
  const team = members(engine);
  await slices.step();
  const open = store.overview.openRequests(OPEN_EXAMINED);
  const mail = ownersMail(engine);
  const inInbox = new Set(mail.map(({ id }) => id));
  const stuck = [];
  for (const seq of open) {
    await slices.step();
    const row = store.requests.withSeq(seq);
    if (!row?.due_at || inInbox.has(row.id)) continue;
    const { cause, fix } = requestStanding(engine, row, adminFlags);
    if (fix) stuck.push({ row, cause, fix });
  }
  const lost = store.overview.failedOrExpired(clock.now() - DAY, LOST_EXAMINED);
  const faults = settingsFaults(engine);
  const keys = expiringKeys(engine);

  const orMore = open.length === OPEN_EXAMINED ? "+" : "";
  const needing = stuck.length + mail.filter(({ kind, due_at }) => kind === "ask" && due_at).length;
  const isEmpty = team.length === 0 && (place === "team" || store.overview.lastSeq() === 0);
  const title = [
    faults.some(({ broken }) => broken) && "A settings file is broken",
    needing > 0 && `${needing}${orMore} ${needing === 1 ? "request needs" : "requests need"} you`,
    keys.length > 0 && "A Tailscale key needs renewing",
    faults.length > 0 && "A settings file names an unknown agent",
    mail.length > 0 && `${count(mail.length, "message")} for you`,
    lost.length > 0 && `Nothing is stuck, but ${count(lost.length, "request")} failed or expired`,
    isEmpty && "Nobody has joined yet",
  ].find(Boolean) || "Nothing is stuck";
  const online = team.filter(({ isOnline }) => isOnline).length;
  const tally = place === "home"
    ? `${online} within reach`
    : `${online} of ${count(team.length, "agent")} online`;
  const subtitle = `${tally}, ${open.length}${orMore} open request${open.length === 1 ? "" : "s"}`;

  const content = html`
    <div class="columns" id="overview">
      <div id="work">
        ${faults.length > 0 &&
          panel("faults", "Settings", rows(faults.map((one) => html`<li>${faultText(one)}</li>`)))}
        ${keys.length > 0 &&
          panel(
            "keys",
            "Tailscale",
            rows(keys.map((one) => html`<li>${one.problem}. ${one.fix}</li>`)),
          )}
        ${isEmpty && firstSteps(place)}
        ${mail.length > 0 &&
          panel("inbox", "Your inbox", firstOf(mail, (row) => mailCard(engine, row)))}
        ${stuck.length + lost.length > 0 && panel(
          "stuck",
          "Needs you",
          html`
            ${stuck.length > 0 && firstOf(stuck, (one) => stuckCard(engine, one))}
            ${lost.length > 0 && lostList(engine, lost)}
          `,
        )}
        ${chainsPanel(engine)}
      </div>
      <div id="side">
        ${!isEmpty && panel(
          "team",
          place === "home" ? "Sessions and workspaces" : "Team",
          rows(team.map(({ row }) => row), "No session is open."),
        )}
        ${guestsPanel(engine)}
        ${!isEmpty && trafficPanel(engine)}
        ${place === "team" && invitePanel(engine)}
      </div>
    </div>
  `;
  return { title, subtitle: isEmpty ? undefined : subtitle, content, section: "overview" };
}

function firstOf<T>(all: T[], cardOf: (one: T) => Html): Html {
  const more = all.length - CARDS_SHOWN;
  return html`
    ${rows(all.slice(0, CARDS_SHOWN).map(cardOf))}
    ${more > 0 && html`<p class="muted none">${more} more will show as these are dealt with.</p>`}
  `;
}

/** A request with all that the owner needs in order to act on it. */
function card(id: string, row: RequestRow, [from, to]: string[], label: Html, content: Html): Html {
  return html`
    <li id="${id}-${row.id}" class="row card">
      ${avatar(from!)}
      <p class="line">
        <a href="${chainLink(row.about_id ?? row.id)}">${route(from!, to!)}</a>
        ${row.urgent === 1 && badge("warn", "urgent")} ${label}
      </p>
      <div class="text">${content}</div>
    </li>
  `;
}

/** What waits for the owner: requests, and the replies and questions to their own. */
function ownersMail({ store }: Engine): RequestRow[] {
  const owner = store.agents.named(OWNER_NAME);
  return owner ? store.overview.mailFor(owner.id, OPEN_EXAMINED) : [];
}

function mailCard({ store, clock }: Engine, row: RequestRow): Html {
  const { request, reply } = resultView(store, row);
  const parties = [senderOf(request), targetOf(request)];
  if (!reply || row.sender !== OWNER_NAME) {
    const label = html`${row.kind === "ask" && badge("warn", "asks you")}
      ${when(request.created_at, clock.now())}`;
    const text = message(request, { isPlain: awaitsConsent(row) });
    return card("mail", row, parties, label, html`${text} ${actions(store, row)}`);
  }
  const label = html`${statusBadge(row)} ${when(reply.created_at, clock.now())}`;
  const content = html`<div class="muted">${excerpt(`Re: ${request.body}`)}</div> ${
    message(reply)
  } ${actions(store, row)}`;
  return card(
    "mail",
    row,
    row.abandoned && !reply.late ? parties : parties.reverse(),
    label,
    content,
  );
}

function stuckCard(
  { store, clock }: Engine,
  { row, cause, fix }: { row: RequestRow; cause: string; fix: string },
): Html {
  const { request, exchanges = [] } = resultView(store, row);
  const text = row.status === "held"
    ? [message(request, { isPlain: true }), exchanges.map((said) => exchange(request, said))]
    : excerpt(request.body);
  const label = html`${statusBadge(row)} ${when(request.created_at, clock.now())}`;
  const parties = [senderOf(request), targetOf(request)];
  return card(
    "stuck",
    row,
    parties,
    label,
    html`${text} ${causeAndFix({ cause, fix })} ${actions(store, row)}`,
  );
}

function lostList({ store, clock }: Engine, lost: (RequestRow & { ended_at: number })[]): Html {
  const items = lost.slice(0, LOST_SHOWN).map((row) => {
    const { request, reply } = resultView(store, row);
    const why = reply?.body ??
      (row.withheld
        ? "It was not approved in time."
        : `${row.target} did not deal with it in time.`);
    return linkedRow(
      {
        id: `lost-${row.id}`,
        href: chainLink(row.id),
        from: senderOf(request),
        to: targetOf(request),
      },
      html`${statusBadge(row)} ${when(wireTime(row.ended_at), clock.now())}`,
      html`${excerpt(request.body)} <span class="muted small">${excerpt(why)}</span>`,
    );
  });
  return html`
    <div class="title">
      <h3>Failed or expired in the last day</h3>
      <span>
        <a href="?history&status=failed">All failed</a> ·
        <a href="?history&status=expired">All expired</a>
      </span>
    </div>
    ${rows(items)}
  `;
}

function chainsPanel(engine: Engine): Html {
  const { overview, requests } = engine.store;
  const items = overview.latestChainStarts(CHAINS_SHOWN).map((row) => {
    const later = new Set(requests.inTrace(row.trace_id).map(({ target }) => target));
    later.delete(row.target);
    const more = later.size > 0 && html`<span class="muted">then ${[...later].join(", ")}</span>`;
    return requestRow(engine, row, more);
  });
  const ifNone = overview.lastSeq() > 0 && !engine.admit
    ? "Only pings have been sent."
    : "No requests have been sent yet.";
  return panel(
    "chains",
    "Recent chains",
    rows(items, ifNone),
    html`<a href="?history">All history</a>`,
  );
}

const FIRST_STEPS = {
  team: [
    "Invite an agent on this page, or with `tincan invite NAME`.",
    "Paste the message into that agent. It joins by itself, and shows up here.",
    "Then write to it from here, or invite a second for it to ask.",
  ],
  room: [
    "Teach your agents about rooms with `tincan skills install`.",
    "Have one run `tincan recv --as reviewer`.",
    'Have another run `tincan ask --to reviewer --from author --body "hello"`.',
  ],
  home: [
    "Give your coding apps tincan's tools with `tincan setup`.",
    "Start one of them. Its session shows up here.",
    "Then write to it from here, or start a second for it to ask.",
  ],
};

function firstSteps(place: MailboxName): Html {
  const steps = FIRST_STEPS[place].map((step) => html`<li>${advice(step)}</li>`);
  return panel("first-steps", "First steps", html`<ol class="steps">${steps}</ol>`);
}
