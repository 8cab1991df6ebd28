/** The first page's side: who is here, how much they say, and inviting another. */
import { html } from "hono/html";
import { HOUR } from "../../protocol/duration.ts";
import { OWNER_NAME } from "../../protocol/names.ts";
import { isOlder } from "../../protocol/releases.ts";
import type { RosterEntry } from "../../protocol/wire.ts";
import { VERSION } from "../../host/build.ts";
import { escapeLine } from "../../host/cli/terminal.ts";
import { type Reachable, whoIsAtHome } from "../../client/operations/who.ts";
import { AGENT_KINDS, KIND_GUIDES } from "../../client/setup/onboarding/kinds.ts";
import { guestTermsText } from "../../client/text/listings.ts";
import { ago, count } from "../../client/text/phrases.ts";
import type { Engine } from "../engine.ts";
import { listGuests } from "../team/guests.ts";
import { roster } from "../team/roster.ts";
import { failingStanding } from "../team/standing.ts";
import {
  advice,
  avatar,
  badge,
  causeAndFix,
  excerpt,
  type Html,
  panel,
  rows,
  type Tone,
} from "./parts.ts";

export interface Member {
  address: string;
  isOnline: boolean;
  /** Its row in the list. */
  row: Html;
  /** Further addresses that reach it. */
  aliases: string[];
}

/** The agents of a team or a room, or the sessions and workspaces at home. */
export function members(engine: Engine): Member[] {
  if (engine.home) return whoIsAtHome().map(session);
  return roster(engine).filter(({ name }) => name !== OWNER_NAME)
    .map((agent) => teammate(agent, engine));
}

function memberRow(
  address: string,
  [tone, state]: [Tone, string],
  badges: unknown,
  text: Html,
): Html {
  const agent = encodeURIComponent(address.split("/")[0]!);
  return html`
    <li id="agent-${address}" class="row">
      ${avatar(address)}
      <p class="line">
        <a href="?history&agent=${agent}"><b>${address}</b></a>
        <span class="state ${tone}">${state}</span>
        ${badges}
        <a class="end small" href="?write&to=${encodeURIComponent(address)}"
          aria-label="Write to ${address}">Write</a>
      </p>
      <div class="text">${text}</div>
    </li>
  `;
}

function facts(...all: unknown[]): Html {
  return html`<p class="muted small">${escapeLine(all.filter(Boolean).join(" · "))}</p>`;
}

const SESSION_TONES: Record<string, Tone> = {
  idle: "good",
  ready: "good",
  busy: "busy",
  waiting: "warn",
  unreachable: "bad",
  failing: "bad",
};

function session({ address, state, name, activity, app, branch, reason }: Reachable): Member {
  const text = html`${activity && excerpt(activity)} ${facts(name, app, branch, reason)}`;
  const row = memberRow(address, [SESSION_TONES[state] ?? "quiet", state], "", text);
  return { address, isOnline: SESSION_TONES[state] !== "bad", row, aliases: name ? [name] : [] };
}

function teammate(agent: RosterEntry, { clock, roomDir }: Engine): Member {
  const { name, online, kind, about, version, waiting, oldest_request, last_active } = agent;
  const { reach, why, workspaces = [], failing = [] } = agent;
  const now = clock.now();
  const isOutdated = version !== undefined && isOlder(version, VERSION);
  const upgrade = `Runs ${version}, and the relay ${VERSION}. Have it run \`tincan upgrade\`.`;
  const badges = html`
    ${waiting !== undefined && badge("busy", `${waiting} waiting`)}
    ${reach === "wake_failed" && badge("bad", "wake failed")}
    ${failing.length > 0 && badge("bad", "runs failing")}
    ${isOutdated && badge("warn", "outdated")}
  `;
  const seen = !online && (last_active ? `seen ${ago(last_active, now)}` : "never seen");
  const oldest = oldest_request && `oldest sent ${ago(oldest_request, now)}`;
  const text = html`
    ${about && excerpt(about)}
    ${why && reach !== "failing"
      ? facts(kind, why, oldest)
      : facts(kind, !roomDir && wakeHealth(agent, now), seen, oldest)}
    ${failing.map((one) => causeAndFix(failingStanding(agent, one)))}
    ${isOutdated && html`<p class="small">${advice(upgrade)}</p>`}
  `;
  const state: [Tone, string] = online
    ? ["good", "online"]
    : reach === "busy"
    ? ["busy", "busy"]
    : ["quiet", "offline"];
  const aliases = workspaces.map((workspace) => `${name}/${workspace.name}`);
  return { address: name, isOnline: online, row: memberRow(name, state, badges, text), aliases };
}

function wakeHealth({ wake, last_wake: last }: RosterEntry, now: number): string {
  if (!last) return wake === "none" ? "no wake" : `wake: ${wake}`;
  const outcome = !last.ok ? last.result : last.polled ? "it polled" : "no poll since";
  return `${wake} wake ${ago(last.at, now)}: ${outcome}`;
}

export function guestsPanel(engine: Engine): Html | false {
  const items = listGuests(engine).map((guest) =>
    html`
      <li id="guest-${guest.name}">
        <a href="?history&agent=${encodeURIComponent(guest.name)}"><b>${guest.name}</b></a>
        <p class="muted small">${advice(guestTermsText(guest, engine.clock.now()))}</p>
      </li>
    `
  );
  return items.length > 0 && panel("guests", "Guests", rows(items));
}

/** The script hides an invite once it is missing from `data-live`. */
export function invitePanel({ store, clock }: Engine): Html {
  const kinds = AGENT_KINDS.filter((kind) => !KIND_GUIDES[kind]!.isConnector)
    .map((kind) => html`<option>${kind}</option>`);
  const content = html`
    <form id="invite-form" action="ui/invite" class="filters" data-keep>
      <label>
        Name
        <input name="name" required maxlength="32" autocomplete="off" autocapitalize="none">
      </label>
      <label>
        Kind
        <select name="kind">
          <option value="">not set</option>
          ${kinds}
        </select>
      </label>
      <button>Invite</button>
    </form>
    <div id="invites" data-live="${store.overview.liveInvites(clock.now()).join(" ")}">
      <div id="invited" hidden data-keep>
        <label>
          Paste this into the agent
          <textarea readonly rows="7"></textarea>
        </label>
        <button type="button" id="copy">Copy</button>
      </div>
    </div>
  `;
  return panel("invite", "Invite an agent", content);
}

const HOURS = 24;
const BAR_STEP = 10;
const BAR_WIDTH = 8;
const HEIGHT = 50;

/** Requests per hour, counted back from now, so that no time zone comes into it. */
export function trafficPanel({ store, clock }: Engine): Html {
  const now = clock.now();
  const marks = Array.from(
    { length: HOURS + 1 },
    (_, at) => store.overview.lastSeqUpTo(now - (HOURS - at) * HOUR),
  );
  // A clock that was set back can put a later request in an earlier hour.
  const hours = marks.slice(1).map((seq, at) => Math.max(0, seq - marks[at]!));
  const peak = Math.max(...hours);
  const total = hours.reduce((sum, n) => sum + n);
  const last = hours.at(-1);
  const summary = `${count(total, "request")}; ${peak} in the busiest hour, ${last} in the last`;

  const bars = hours.map((n, at) => {
    const height = n === 0 ? 1 : Math.max(2, Math.round(n / peak * HEIGHT));
    const x = at * BAR_STEP + 1;
    const y = HEIGHT - height;
    const look = n === 0 ? "empty" : "bar";
    return html`
      <rect class="${look}" x="${x}" y="${y}" width="${BAR_WIDTH}" height="${height}">
        <title>${HOURS - at}h ago: ${n}</title>
      </rect>
    `;
  });
  const label = `Requests per hour, oldest first: ${hours.join(", ")}`;
  const box = `0 0 ${HOURS * BAR_STEP} ${HEIGHT}`;
  const content = html`
    <p class="small">${summary}</p>
    <svg class="chart" viewBox="${box}" preserveAspectRatio="none" role="img"
      aria-label="${label}">
      ${bars}
    </svg>
    <p class="axis muted small" aria-hidden="true">
      <span>24h ago</span>
      <span>12h</span>
      <span>now</span>
    </p>
  `;
  return panel("traffic", "Last 24 hours", content);
}
