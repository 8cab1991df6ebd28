/** What there is to alert the owner to, and the words for it. */
import { formatDuration, SECOND } from "../../protocol/duration.ts";
import { joinAddress, OWNER_NAME } from "../../protocol/names.ts";
import type { Engine } from "../engine.ts";
import { repliesTo, requestView, targetAddress } from "../mailbox/views.ts";
import { Slices } from "../slices.ts";
import type { AlertKind, AlertRow } from "../store/alert_table.ts";
import type { RequestRow } from "../store/request_row.ts";
import { expiringKeys } from "../team/key_expiry.ts";
import {
  failingStanding,
  isLateFor,
  type RequestStanding,
  requestStanding,
} from "../team/standing.ts";
import { alertAbout } from "./queue.ts";

const OPEN_EXAMINED = 2000;
/** Time for a failed wake's first retry. */
const BROKEN_FOR_MS = 10 * SECOND;

export interface Alert extends AlertRow {
  /** What happened, and to whom. It has nothing that an agent or a run wrote. */
  summary: string;
  next?: string;
  from?: string;
  to?: string;
  /** What an agent or a run wrote, which is sent only if the owner has asked for that. */
  said?: string;
}

/** The alerts that no event announces, since they are a state of things. Some were sent already. */
export async function findAlerts(engine: Engine): Promise<AlertRow[]> {
  const { overview, requests } = engine.store;
  const found: AlertRow[] = aboutMachines(engine);
  const slices = new Slices();
  for (const seq of overview.openRequests(OPEN_EXAMINED)) {
    await slices.step();
    const request = requests.withSeq(seq);
    if (!request?.due_at || request.kind === "ping") continue;
    // These two are new only if they came before alerts were set.
    if (request.status === "held") found.push(alertAbout("held", request));
    else if (asksOwner(request)) found.push(alertAbout("ask", request));
    else if (whyStuck(engine, request)) found.push(alertAbout("stuck", request));
  }
  return found;
}

export function aboutMachines(engine: Engine): Alert[] {
  const failing = engine.store.agents.all().flatMap((agent) =>
    engine.presence.failing(agent).map((runs): Alert => {
      const { plainCause, fix } = failingStanding(agent, runs);
      return {
        key: `failing_listener ${agent.id} ${runs.workspace} ${runs.since}`,
        kind: "failing_listener",
        request_id: null,
        summary: plainCause.replace(/^t/, "T"),
        next: fix,
        said: runs.reason,
      };
    })
  );
  const keys = expiringKeys(engine).map(({ key, problem, fix }): Alert => ({
    key: `key_expiry ${key}`,
    kind: "key_expiry",
    request_id: null,
    summary: problem,
    next: fix,
  }));
  return [...failing, ...keys];
}

/** The alert as it stands now. Undefined if it no longer needs the owner. */
export function describe(engine: Engine, row: AlertRow): Alert | undefined {
  if (row.request_id === null) return aboutMachines(engine).find(({ key }) => key === row.key);
  const request = engine.store.requests.withId(row.request_id);
  if (!request) return undefined;
  const from = joinAddress(request.sender, request.sender_workspace);
  const to = targetAddress(request);
  const words = wordsFor(engine, row.kind, request, { from, to });
  return words ? { ...row, from, to, ...words } : undefined;
}

function wordsFor(
  engine: Engine,
  kind: AlertKind,
  request: RequestRow,
  { from, to }: { from: string; to: string },
): Pick<Alert, "summary" | "next" | "said"> | undefined {
  const { store, runningTime, home } = engine;
  const { id, status, due_at } = request;
  const its = `${request.sender === OWNER_NAME ? "your" : `${from}'s`} request ${id}`;
  const Its = its.replace(/^your /, "Your ");
  const here = home ? " --here" : "";
  const inbox = `\`tincan inbox --agent ${OWNER_NAME}${here}\``;
  const log = `\`tincan log ${id}${here}\``;
  const left = formatDuration((due_at ?? 0) - runningTime.now());
  const asked = requestView(store, request).body;
  const reply = repliesTo(store, request).at(-1);

  if (kind === "held" && status === "held") {
    const next = `It expires in ${left}. See \`tincan held\`.`;
    return { summary: `${Its} to ${to} is held for your approval`, next, said: asked };
  }
  if (kind === "ask" && asksOwner(request)) {
    const next = `It expires in ${left}. See ${inbox}.`;
    return { summary: `${from} asks you something (request ${id})`, next, said: asked };
  }
  if (kind === "message" && due_at && status !== "held") {
    return { summary: `${from} has sent you message ${id}`, next: `See ${inbox}.`, said: asked };
  }
  if (kind === "reply" && request.unseen !== null) {
    const did = status === "needs_input" ? "has a question about" : "has replied to";
    return { summary: `${to} ${did} ${its}`, next: `See ${inbox}.`, said: reply?.body };
  }
  if (kind === "late_reply") {
    return { summary: `${to} has replied late to ${its}`, next: `See ${log}.`, said: reply?.body };
  }
  if (kind === "failed" || kind === "expired") {
    const said = reply?.body ?? asked;
    return { summary: `${Its} to ${to} has ${kind}`, next: `See ${log}.`, said };
  }
  const stuck = kind === "stuck" && whyStuck(engine, request);
  if (!stuck) return undefined;
  const summary = `${Its} to ${to} is stuck: ${stuck.plainCause ?? stuck.cause}`;
  return { summary, next: stuck.fix, said: asked };
}

function asksOwner({ target, kind, status, due_at }: RequestRow): boolean {
  return target === OWNER_NAME && kind === "ask" && due_at !== null &&
    status !== "needs_input" && status !== "held";
}

/** Stricter than the dashboard: an agent that has no wake is given time to look for itself. */
function whyStuck(engine: Engine, request: RequestRow): RequestStanding | undefined {
  if (request.kind !== "ask" || !request.due_at || request.status === "held") return undefined;
  const standing = requestStanding(engine, request);
  if (standing.problem !== "unreachable") return standing.problem && standing;
  const since = engine.store.overview.waitingSince(request.seq);
  const isDue = request.lapses > 0 || isLateFor(engine, request, since) ||
    (standing.isBroken && engine.clock.now() - since >= BROKEN_FOR_MS);
  return isDue ? standing : undefined;
}
