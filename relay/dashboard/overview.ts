/** The dashboard's first page. */
import { html } from "hono/html";
import { HOUR } from "../../protocol/duration.ts";
import { isOlder } from "../../protocol/releases.ts";
import type { RosterEntry } from "../../protocol/wire.ts";
import { VERSION } from "../../host/build.ts";
import { AGENT_KINDS, KIND_GUIDES } from "../../client/setup/onboarding/kinds.ts";
import { ago, count } from "../../client/text/phrases.ts";
import type { Engine } from "../engine.ts";
import { requestView } from "../mailbox/views.ts";
import { faultText, settingsFaults } from "../settings_faults.ts";
import type { RequestRow } from "../store/request_table.ts";
import { roster } from "../team/roster.ts";
import { requestStanding, type Standing } from "../team/standing.ts";
import type { View } from "./frame.ts";
import {
  actions,
  advice,
  badge,
  excerpt,
  exchange,
  type Html,
  message,
  panel,
  route,
  rows,
  statusBadge,
  when,
} from "./parts.ts";

const OPEN_EXAMINED = 2000;
const STUCK_SHOWN = 20;
const CHAINS_EXAMINED = 60;
const CHAINS_SHOWN = 12;

type Stuck = Required<Standing> & { row: RequestRow };

/** The first page: what needs the owner, then the team and what it has been doing. */
export function overview(engine: Engine): View {
  const now = engine.clock.now();
  const isRoom = engine.admit !== undefined;
  const team = roster(engine);
  const open = engine.store.overview.openRequests(OPEN_EXAMINED);
  const stuck = open.flatMap((row) => {
    const { cause, fix } = requestStanding(engine, row);
    return fix ? { row, cause, fix } : [];
  });
  const orMore = open.length === OPEN_EXAMINED ? "+" : "";
  const found = settingsFaults(engine);
  const faults = found.map((fault) => html`<li>${faultText(fault)}</li>`);
  let title = headline(team, stuck, orMore);
  if (found.length > 0 && stuck.length === 0) title = "A settings file names an unknown agent";
  if (found.some(({ broken }) => broken)) title = "A settings file is broken";
  const online = team.filter((agent) => agent.online).length;
  const tally = `${online} of ${count(team.length, "agent")} online, ` +
    `${open.length}${orMore} open ${open.length === 1 ? "request" : "requests"}`;

  const hasTeam = team.length > 0;
  const content = html`
    <div class="columns" id="overview">
      <div>
        ${faults.length > 0 && panel("faults", "Settings", rows(faults))}
        ${!hasTeam && firstSteps(isRoom)}
        ${stuck.length > 0 && stuckPanel(engine, stuck)}
        ${chainsPanel(engine)}
      </div>
      <div>
        ${hasTeam && [teamPanel(team, now), trafficPanel(engine)]}
        ${!isRoom && invitePanel()}
      </div>
    </div>
  `;
  return { title, subtitle: hasTeam ? tally : undefined, content };
}

function headline(team: RosterEntry[], stuck: Stuck[], orMore: string): string {
  if (team.length === 0) return "Nobody has joined yet";
  if (stuck.length === 0) return "Nothing is stuck";
  return `${stuck.length}${orMore} ${stuck.length === 1 ? "request needs" : "requests need"} you`;
}

function stuckPanel({ store, clock }: Engine, stuck: Stuck[]): Html {
  const items = stuck.slice(0, STUCK_SHOWN).map(({ row, cause, fix }) => {
    const request = requestView(store, row);
    return html`
      <li id="stuck-${row.id}">
        <p class="line">
          <a href="?chain=${row.trace_id}">${route(row.sender, row.target)}</a>
          ${statusBadge(row.status)}
          ${when(request.created_at, clock.now())}
        </p>
        ${row.status === "held" ? message(request) : excerpt(request.body)}
        ${row.status === "held" && request.exchanges?.map((said) => exchange(request, said))}
        <dl>
          <dt>Cause</dt>
          <dd>${advice(cause)}</dd>
          <dt>Fix</dt>
          <dd>${advice(fix)}</dd>
        </dl>
        ${actions(request, row.status)}
      </li>
    `;
  });
  const more = stuck.length - items.length;
  const rest = more > 0 &&
    html`<p class="muted">${more} more will show as these are dealt with.</p>`;
  return panel("stuck", "Needs you", html`${rows(items)}${rest}`);
}

function chainsPanel({ store, clock }: Engine): Html {
  const starts = store.requests.latestChainStarts(CHAINS_EXAMINED)
    .filter(({ kind }) => kind !== "ping");
  const items = starts.slice(0, CHAINS_SHOWN).map((row) => {
    const { body, created_at } = requestView(store, row);
    const later = new Set(store.requests.inTrace(row.trace_id).map(({ target }) => target));
    later.delete(row.target);
    return html`
      <li id="chain-${row.id}">
        <a class="row" href="?chain=${row.trace_id}">
          <span class="line">
            ${route(row.sender, row.target)}
            ${later.size > 0 && html`<span class="muted">then ${[...later].join(", ")}</span>`}
            ${statusBadge(row.status)}
            ${when(created_at, clock.now())}
          </span>
          ${excerpt(body)}
        </a>
      </li>
    `;
  });
  return panel("chains", "Recent chains", rows(items, "No requests have been sent yet."));
}

function teamPanel(team: RosterEntry[], now: number): Html {
  return panel("team", "Team", rows(team.map((agent) => member(agent, now))));
}

function member(agent: RosterEntry, now: number): Html {
  const { name, online, kind, about, version, waiting, oldest_request, last_active } = agent;
  const facts = [
    kind,
    agent.why,
    wakeHealth(agent, now),
    !online && (last_active ? `seen ${ago(last_active, now)}` : "never seen"),
    oldest_request && `oldest sent ${ago(oldest_request, now)}`,
  ];
  const isOutdated = version !== undefined && isOlder(version, VERSION);
  const upgrade = `Runs ${version}, and the relay ${VERSION}. Have it run \`tincan upgrade\`.`;
  return html`
    <li id="agent-${name}">
      <p class="line">
        <b>${name}</b>
        ${online ? badge("good", "online") : badge("quiet", "offline")}
        ${waiting !== undefined && badge("busy", `${waiting} waiting`)}
        ${agent.last_wake?.ok === false && badge("bad", "wake failed")}
        ${isOutdated && badge("warn", "outdated")}
      </p>
      ${about && excerpt(about)}
      <p class="muted small">${facts.filter(Boolean).join(" · ")}</p>
      ${isOutdated && html`<p class="small">${advice(upgrade)}</p>`}
    </li>
  `;
}

function wakeHealth({ wake, last_wake: last }: RosterEntry, now: number): string {
  if (!last) return wake === "none" ? "no wake" : `wake: ${wake}`;
  const outcome = !last.ok ? last.result : last.polled ? "it polled" : "no poll since";
  return `${wake} wake ${ago(last.at, now)}: ${outcome}`;
}

/** `data-keep` stops the page's refresh from replacing what the owner has typed. */
function invitePanel(): Html {
  const kinds = AGENT_KINDS.filter((kind) => !KIND_GUIDES[kind]!.isConnector).map((kind) =>
    html`<option>${kind}</option>`
  );
  const content = html`
    <div data-keep>
      <form action="ui/invite" class="invite">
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
        <button class="primary">Invite</button>
      </form>
      <div id="invited" hidden>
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

const TEAM_STEPS = [
  "Invite an agent on this page, or with `tincan invite <name>`.",
  "Paste the message into that agent. It joins by itself, and shows up here.",
  'Invite a second, then have one run `tincan ask <the other> "hello"`.',
];
const ROOM_STEPS = [
  "Teach your agents about rooms with `tincan skills install`.",
  "Have one run `tincan recv --as reviewer`.",
  'Have another run `tincan ask --to reviewer --from author --body "hello"`.',
];

function firstSteps(isRoom: boolean): Html {
  const steps = (isRoom ? ROOM_STEPS : TEAM_STEPS).map((step) => html`<li>${advice(step)}</li>`);
  return panel("first-steps", "First steps", html`<ol class="steps">${steps}</ol>`);
}

const HOURS = 24;
const BAR_STEP = 10;
const BAR_WIDTH = 8;
const HEIGHT = 50;

/** Requests per hour, counted back from now, so that no time zone comes into it. */
function trafficPanel({ store, clock }: Engine): Html {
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
