/** Why mail is where it is. The asker's text, the roster, the dashboard and alerts all read this. */
import { formatDuration, MINUTE } from "../../protocol/duration.ts";
import { joinAddress, OWNER_NAME } from "../../protocol/names.ts";
import type { Failing } from "../../protocol/runs.ts";
import { isOpen, isPushWake, type Progress, type Reach } from "../../protocol/wire.ts";
import { shellLine } from "../../host/programs.ts";
import { count } from "../../client/text/phrases.ts";
import { hasAlerts } from "../alerts/queue.ts";
import type { Mailbox } from "../engine.ts";
import { itemsIn, targetAddress } from "../mailbox/views.ts";
import type { Agent } from "../store/agent_table.ts";
import type { RequestRow } from "../store/request_row.ts";

export interface Standing {
  /** A clause that any agent may read. It quotes no message. */
  cause: string;
  /** Set only if waiting will not help. Commands are in backticks, and work as they are. */
  fix?: string;
  /** Set if `cause` quotes what a run printed: the same without that. */
  plainCause?: string;
  /** Set if a wake or listener that should work does not. */
  isBroken?: true;
}

export type Problem = "held" | "unreachable" | "lapsed" | "untaken" | "silent" | "unanswered";

export interface RequestStanding extends Standing {
  /** Set with `fix`. */
  problem?: Problem;
}

/** As long as an agent that is being woken, or is at work, may reasonably be silent. */
const LATE_AFTER_MS = 10 * MINUTE;
const URGENT_LATE_AFTER_MS = 2 * MINUTE;

/** The start of the made-up machine id that each connector has. */
export const CONNECTOR_MACHINE = "gateway:";

const command = (...words: string[]): string => `\`${shellLine(["tincan", ...words])}\``;

const agoIn = ({ clock }: Mailbox) => (time: number): string =>
  `${formatDuration(Math.max(0, clock.now() - time))} ago`;

/**
 * Whether an agent will come for mail that has waited since `since`.
 *
 * @param adminFlags What the reader's admin commands need in order to reach this relay.
 */
export function agentStanding(
  mailbox: Mailbox,
  agent: Agent,
  { since = Infinity, adminFlags = [] }: { since?: number; adminFlags?: string[] } = {},
): Standing & { reach: Reach } {
  const { store, clock, presence, wakeMethodOf, isListening, roomDir } = mailbox;
  const { name } = agent;
  const ago = agoIn(mailbox);
  const { last_active: lastActive, lastPoll = -Infinity, hasLeft, wake: own } = presence.of(agent);
  const method = wakeMethodOf?.(name) ?? own ?? "none";
  const isOnline = presence.isOnline(agent) || isListening?.(name);
  const seen = lastActive ? `was last seen ${ago(lastActive)}` : "has never been seen";
  const wakes = method === "none"
    ? "has no wake, so it must look for itself"
    : `wakes by ${method}`;
  const failing = presence.failing(agent).find(({ workspace }) => !workspace);
  if (failing) return { reach: "failing", ...failingStanding(agent, failing) };
  if (isOnline) return { reach: "online", cause: `${name} is online and ${wakes}` };

  const wake = isPushWake(method) ? store.wakes.latest(agent.id, { withTests: true }) : undefined;
  const hasPolled = wake && (wake.polled === 1 || lastPoll >= wake.created_at);
  if (wake?.tries === 0) return { reach: "waking", cause: `${name} is being woken by ${method}` };
  if (wake && !wake.ok && (!hasPolled || wake.tried_at >= since)) {
    return {
      reach: "wake_failed",
      isBroken: true,
      cause: `waking ${name} by ${method} failed ${ago(wake.tried_at)} (${wake.result})`,
      fix: `Correct its receiver, or set its wake again. ` +
        `${command("wake", "test", name, ...adminFlags)} shows the receiver's answer.`,
    };
  }
  const cap = mailbox.wakeCapOf?.(name);
  const cappedUntil = cap && store.wakes.cappedUntil(agent.id, cap, clock.now());
  const lastSent = store.wakes.latest(agent.id, { withTests: false });
  if (cappedUntil && since !== Infinity && lastSent!.tried_at < since) {
    return {
      reach: "offline",
      cause: `${name}'s wake is put off for ${formatDuration(cappedUntil - clock.now())}, ` +
        `since it has reached its cap of ${count(cap, "wake")} an hour (max_per_hour)`,
    };
  }
  if (store.requests.hasClaim(agent.id)) {
    return {
      reach: "busy",
      cause: `${name} is busy with another request, and ${seen}`,
    };
  }
  if (wake?.ok && wake.tried_at >= since) {
    const silence = hasPolled ? "" : `, and ${name} has not looked yet`;
    return { reach: "offline", cause: `woken by ${method} ${ago(wake.tried_at)}${silence}` };
  }
  if (agent.node_id.startsWith(CONNECTOR_MACHINE)) {
    return {
      reach: "offline",
      cause: `${name} ${seen}, and as a connector reads mail only during a chat`,
      fix: "Open a chat in that app, and tell it to check its tincan inbox.",
    };
  }
  const cause = `${name} ${seen} and ${wakes}`;
  if (roomDir) {
    const fix = `Have it run ${command("recv", "--as", name, "--room", roomDir)}.`;
    return { reach: "offline", cause: `${name} ${seen}, and is not listening`, fix };
  }
  if (method === "none") {
    const guide = command("onboard", "--section", "agents", ...adminFlags);
    const fix = `Tell it to check its inbox. To set up a wake, see ${guide}.`;
    return { reach: "offline", cause, fix };
  }
  // `tincan wait` ends when mail comes, so an agent that has called since then is at work on it.
  const isAtWork = !hasLeft && lastActive !== null && lastActive > lastPoll &&
    clock.now() - lastActive < LATE_AFTER_MS;
  if (isPushWake(method) || isAtWork) return { reach: "offline", cause };
  return {
    reach: "stopped",
    isBroken: true,
    cause: `${cause}, but has stopped listening`,
    fix: `Start it again on its machine, where ${command("doctor", "--agent", name)} says how.`,
  };
}

export function failingStanding(
  { name }: Pick<Agent, "name">,
  { workspace, reason }: Failing,
): Standing & { plainCause: string } {
  const plainCause = `the runs of ${joinAddress(name, workspace)} are failing`;
  return {
    plainCause,
    cause: `${plainCause} (${reason})`,
    fix: `Correct that on its machine, where ${command("log", name)} shows each run's output.`,
  };
}

function waitsItsTurn({ store }: Mailbox, { target_id, target_workspace }: RequestRow): boolean {
  return target_workspace !== null && store.runs.isBusy(target_id, target_workspace);
}

/** Whether a queued request's target will come for it. */
export function targetStanding(
  mailbox: Mailbox,
  request: RequestRow,
  adminFlags?: string[],
): Standing {
  const { store, presence, home } = mailbox;
  if (waitsItsTurn(mailbox, request)) {
    return { cause: `${targetAddress(request)} is busy with a run, and this waits its turn` };
  }
  if (request.target === OWNER_NAME) return { cause: "it waits for the owner to read it" };
  if (home) return home.describeTarget(request);
  const agent = store.agents.withId(request.target_id);
  if (!agent) return { cause: `${request.target} has left the team` };
  if (!request.target_workspace) {
    return agentStanding(mailbox, agent, { since: request.created_at, adminFlags });
  }
  // No wake is sent for a workspace's mail.
  const seen = presence.workspaces(agent).find(({ name }) => name === request.target_workspace);
  const address = targetAddress(request);
  const failing = presence.failing(agent).find(({ workspace }) => workspace === seen?.name);
  if (seen && failing) return failingStanding(agent, failing);
  if (seen?.online) return { cause: `${address} is online` };
  const lastSeen = seen ? `, which was last seen ${agoIn(mailbox)(seen.seen_at)}` : "";
  return { cause: `it waits for ${address}${lastSeen}` };
}

/** Where an open request stands. It has a `problem` and a `fix` if it needs the owner. */
export function requestStanding(
  mailbox: Mailbox,
  request: RequestRow,
  adminFlags: string[] = [],
): RequestStanding {
  const { store, presence, home } = mailbox;
  const { id, status, sender, taken_at, lapses } = request;
  const target = targetAddress(request);
  const ago = agoIn(mailbox);
  const place = placeFlags(mailbox);
  const isLate = (time: number): boolean => isLateFor(mailbox, request, time);
  const history = command("log", id, ...place ?? adminFlags);

  if (status === "held") {
    const offer = hasAlerts(mailbox)
      ? ""
      : " To be alerted to holds, see `tincan alerts set --help`.";
    const fix = holdAdvice(mailbox, request) + offer;
    return { problem: "held", cause: "held until the owner approves it", fix };
  }
  if (status === "needs_input") {
    const cause = `paused until ${target}'s question is answered`;
    if (!isLate(store.overview.waitingSince(request.seq))) return { cause };
    const identity = [place && !home ? "--as" : "--agent", sender, ...place ?? []];
    const fix = `Have ${joinAddress(sender, request.sender_workspace)} answer it, or do so` +
      `${place ? "" : " on its machine"}: ${command("answer", id, ...identity, "your answer")}`;
    return { problem: "unanswered", cause, fix };
  }
  if (request.target === OWNER_NAME) {
    const cause = status === "queued"
      ? targetStanding(mailbox, request).cause
      : `read ${ago(taken_at!)}`;
    return { cause };
  }
  if (status === "claimed") {
    // At home a claim is made for the model, once it has the text, and ends with its session.
    const cause = `${home ? "read" : "claimed"} ${ago(taken_at!)}`;
    const agent = store.agents.withId(request.target_id);
    if (home || !agent || request.kind === "notify") return { cause };
    const heardAt = Math.max(presence.of(agent).last_active ?? 0, taken_at!);
    if (!isLate(heardAt)) return { cause };
    return {
      problem: "silent",
      cause: `${cause}, and ${target} was last heard from ${ago(heardAt)}`,
      fix: `See whether ${target} is still working, or is waiting at a prompt.`,
    };
  }

  const { cause: reach, fix, plainCause, isBroken }: Standing = status === "queued"
    ? targetStanding(mailbox, request, adminFlags)
    : {
      cause: `handed ${home ? "over " : ""}to ${target} ${ago(taken_at!)}, ` +
        `and not yet ${home ? "read" : "claimed"}`,
    };
  const cause = lapses > 0 ? `${reach}; it let its claim lapse ${count(lapses, "time")}` : reach;
  if (fix) return { problem: "unreachable", cause, fix, plainCause, isBroken };
  if (waitsItsTurn(mailbox, request)) return { cause };
  if (lapses > 0) {
    const fix = `See whether ${target} crashes on it: ${history} shows what it said. ` +
      "During long work it should send progress notes.";
    return { problem: "lapsed", cause, fix };
  }
  if (!isLate(store.overview.waitingSince(request.seq))) return { cause };
  const doctor = place ? "" : ` ${command("doctor", "--agent", request.target)} on its machine ` +
    "checks its setup.";
  return { problem: "untaken", cause, fix: `Tell ${target} to check its inbox.${doctor}` };
}

export function isLateFor({ clock }: Mailbox, { urgent }: RequestRow, since: number): boolean {
  return clock.now() - since >= (urgent ? URGENT_LATE_AFTER_MS : LATE_AFTER_MS);
}

/** The options that name home or this room. Undefined on a team. */
function placeFlags({ home, roomDir }: Mailbox): string[] | undefined {
  if (home) return ["--here"];
  return roomDir ? ["--room", roomDir] : undefined;
}

function holdAdvice({ runningTime }: Mailbox, request: RequestRow): string {
  if (request.undecided) {
    return "approval.json has a fault, so the relay cannot tell whether a gate holds it. " +
      "Correct the file, and it is judged again. Or approve or deny it now.";
  }
  const behind = [...new Set(itemsIn(`${request.chain},${request.involved}`))].join(", ");
  const why = request.guests
    ? `It serves a guest, ${request.guests}`
    : `approval.json gates ${request.target}`;
  return `Approve or deny it within ${formatDuration(request.due_at! - runningTime.now())}. ` +
    `${why}; behind this request: ${behind}.`;
}

/** Where an open request stands, in words for its sender. Undefined once it has ended. */
export function describeStatus(mailbox: Mailbox, request: RequestRow): string | undefined {
  const { status, progress } = request;
  if (!isOpen(status)) return undefined;
  const { cause } = requestStanding(mailbox, request);
  if (status === "queued") return `${mailbox.home ? "stored" : "queued"}; ${cause}`;
  return progress ? `${cause}: ${(JSON.parse(progress) as Progress).note}` : cause;
}
