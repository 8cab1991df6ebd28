import { DAY } from "./duration.ts";
import { type ErrorDetails, suggest, TincanError } from "./errors.ts";
import {
  MAX_ATTACHMENT_BYTES,
  MAX_BODY_BYTES,
  MAX_FURTHER_REPLIES,
  MAX_GROUP,
  MAX_HOPS,
  MAX_QUESTIONS,
  MAX_TTL_MS,
  MIN_ID_PREFIX,
  URGENT_PER_HOUR,
} from "./limits.ts";
import { isOpen, type Status } from "./wire.ts";

function refusal(
  status: number,
  code: string,
  message: string,
  hint: string,
  more?: ErrorDetails,
): TincanError {
  return new TincanError(message, { status, code, hint, ...more });
}

/** Keeps a caller's own input from bloating the answer or the log. */
const clip = (input: string): string => input.length > 64 ? `${input.slice(0, 64)}…` : input;

/** The codes for an id that may belong to another mailbox. */
export const UNKNOWN_ID = /^no_such_(request|trace|attachment)$/;

/** What a guest is told in place of a failure's cause. */
export const NO_ANSWER_FOR_GUEST =
  "The agent could not finish this, though some of it may be done. Its owner can see why.";

const GET_INVITED = "ask the owner to run `tincan invite <name>`, then run `tincan join <code>`";
const CHECK_THE_ID = `check the id (${MIN_ID_PREFIX} characters or more)`;
const UPLOAD_AGAIN = "upload the file again";
const SEND_A_LINK = "send a link instead; files are deleted 7 days after their request ends";

/**
 * Every way a relay says no. Go clients match on some of the messages, so advice goes in the hint.
 */
// deno-fmt-ignore
export const refuse = {
  malformed: (problem: string) =>
    refusal(400, "malformed", problem, "correct the call and repeat it"),
  httpBodyTooLarge: (status: 400 | 413, maxBytes: number) =>
    refusal(status, "http_body_too_large", `the HTTP body is over ${maxBytes} bytes`,
      "send large content as an attachment"),
  bodyTooLarge: () =>
    refusal(400, "body_too_large", `the message body is too large: over ${MAX_BODY_BYTES} bytes`,
      "shorten it, or send it as an attachment"),
  textTooLong: (status: 400 | 413, maxBytes: number) =>
    refusal(status, "text_too_long", `the text is over ${maxBytes} bytes`, "shorten it"),
  groupFull: () =>
    refusal(400, "group_full", `a group takes ${MAX_GROUP} requests at most`, "ask fewer at once"),
  badPing: () =>
    refusal(400, "bad_ping", "a ping has no text, attachments or parent",
      "if you have claimed a request, answer that first"),
  emptyBody: () =>
    refusal(400, "empty_body", "the message body is empty", "say what you need"),
  toSelf: (name: string) =>
    refusal(400, "to_self", `${name} cannot send a request to itself`, "name a teammate"),
  badParent: () =>
    refusal(400, "bad_parent", "parent request is not one this agent is handling",
      "name a request that you took and have not answered, or leave the parent out"),
  noThread: (about: string | null) =>
    refusal(400, "no_thread", "a ping or a notice from the relay cannot be part of a thread",
      about ? `continue request ${about}, which it is about` : "send a new request"),
  otherParty: (party: string, typed: string) =>
    refusal(400, "other_party", `that thread is with ${party}, not "${clip(typed)}"`,
      "leave out the name and put the message in quotes, or send a new request"),
  badTtl: () =>
    refusal(400, "bad_ttl", `a request's lifetime is from 1s to ${MAX_TTL_MS / DAY} days`,
      "choose one in that range"),
  badName: (name: string) =>
    refusal(400, "bad_name", `"${clip(name)}" cannot be an agent's name`,
      'use up to 32 of a-z, 0-9 and "-", starting with a letter or digit; "relay" is reserved'),
  badRoomName: (name: string) =>
    refusal(400, "bad_name", `"${clip(name)}" cannot be a name in a room`,
      "use up to 64 of a-z, 0-9 and ._-, starting with a letter or digit"),
  badWorkspace: (name: string) =>
    refusal(400, "bad_workspace", `"${clip(name)}" cannot be a workspace's name`,
      "use up to 64 of a-z, 0-9 and ._-, starting with a letter or digit"),
  badKind: (kind: string, known: readonly string[]) =>
    refusal(400, "bad_kind", `unknown kind "${clip(kind)}"`, suggest(kind, known, "Kinds")),
  badInvite: () =>
    refusal(400, "bad_invite", "invite code is invalid, used, or expired",
      "a code looks like ABCD-EFGH and lasts 10 minutes; `tincan invite <name>` makes a new one"),
  badLoginCode: () =>
    refusal(400, "bad_login_code", "That code is wrong, used or expired", "check it, or make a new one"),
  unknownAttachment: (id: string) =>
    refusal(400, "unknown_attachment", `unknown attachment: ${clip(id)}`, UPLOAD_AGAIN),
  brokenUpload: (how: string) =>
    refusal(400, "broken_upload", `the upload broke off: ${how}`, UPLOAD_AGAIN),

  stranger: (address: string) =>
    refusal(403, "stranger", `${address} is not a machine on this tailnet`,
      "call the relay through Tailscale"),
  notJoined: (machine: string) =>
    refusal(403, "not_joined", `${machine}: not a joined agent`, GET_INVITED),
  notThatAgent: (machine: string, name: string) =>
    refusal(403, "not_joined", `${machine} is not "${clip(name)}": not a joined agent`, GET_INVITED),
  stillOnline: (machine: string, name: string, old: string) =>
    refusal(403, "still_online",
      `${machine}: "${name}" is still bound to ${old}, which is online: not a joined agent`,
      `shut ${old} down, wait until Tailscale shows it offline, and try again`),
  severalAgents: (names: string[]) =>
    refusal(403, "several_agents", `several agents share this machine: ${names.join(", ")}`,
      "choose one with --agent NAME, or the X-Tincan-Agent header"),
  notOwner: () =>
    refusal(403, "not_admin", "on the team, only the relay's host and admin devices can be @owner",
      "add this machine to the relay's --admin, or act as an agent with --agent"),
  notForOwner: () =>
    refusal(400, "not_for_owner", "that is for agents, and @owner is the person",
      "to be told of mail, see `tincan alerts set`"),
  notAdmin: () =>
    refusal(403, "not_admin", "admin commands must come from an admin device",
      "run this on the relay's host with --socket <state-dir>/admin.sock, " +
      "or on an untagged machine that the relay's --admin lists"),
  wrongHost: (hosts: string[]) =>
    refusal(403, "wrong_host", "the Host header does not name this relay",
      `call it as one of: ${hosts.join(", ")}; or have the owner start it with --alias NAME`),
  browser: (sign: string) =>
    refusal(403, "browser", `web pages may not call the relay (${sign})`,
      "use tincan, or a program that sends X-Tincan-Version and no browser headers"),
  notAllowed: (rule: string) =>
    refusal(403, "not_allowed", "not allowed for this agent", rule),
  otherWorkspace: (address: string) =>
    refusal(403, "other_workspace", `this request is for ${address}`,
      "leave it to the session in that workspace"),
  foreignAttachment: (id: string) =>
    refusal(403, "foreign_attachment", `attachment ${id} is another agent's`, UPLOAD_AGAIN),

  noSuchAgent: (name: string, joined: string[], newName?: string) =>
    refusal(404, "no_such_agent", `no such agent: ${clip(name)}`,
      newName ? `it has been renamed to ${newName}` : suggest(name, joined, "Joined")),
  partyLeft: (name: string) =>
    refusal(404, "party_left", `that thread's ${name} has left the team`, "send a new request"),
  noSuchWorkspace: (agent: string, workspace: string, seen: string[]) =>
    refusal(404, "no_such_workspace", `${agent} has not been seen in ${workspace} within a day`,
      `send to one of: ${[agent, ...seen.map((name) => `${agent}/${name}`)].join(", ")}`),
  noSuchRequest: () =>
    refusal(404, "no_such_request", "request not found",
      `${CHECK_THE_ID}, and that you are acting as its sender or its target`),
  noSuchTrace: () =>
    refusal(404, "no_such_trace", "no such trace",
      `${CHECK_THE_ID}; an agent sees only the chains that it took part in`),
  noSuchAttachment: () =>
    refusal(404, "no_such_attachment", "no such attachment",
      `${CHECK_THE_ID}; only the two parties to a request can fetch its files`),
  noSuchSetting: (what: string, name: string, known: string[]) =>
    refusal(404, "no_such_setting", `there is no ${what} ${clip(name)}`, suggest(name, known, "Set for")),
  noSuchBuild: (command: string) =>
    refusal(404, "no_such_build", "the relay has no such build",
      `ask the owner to run on its host: ${command}`),
  gatewayOff: () =>
    refusal(404, "gateway_off", "the relay has no gateway",
      "start it with --chatgpt-gateway, or with --gateway-listen and --gateway-url"),
  agentRoute: () =>
    refusal(404, "agent_route", "the admin socket does not act as an agent",
      "use the relay address that `tincan invite` prints"),

  loop: (chain: string[], to: string) =>
    refusal(409, "loop",
      `request would loop back to an agent already in this chain: ${[...chain, to].join(" → ")}`,
      `${to} is waiting on the request that you claimed; reply to that request instead`),
  ambiguousId: (typed: string, matches: string[]) =>
    refusal(409, "ambiguous_id", `${matches.length} ids start with ${clip(typed)}`,
      `use one of: ${matches.slice(0, 20).join(", ")}`),
  chainTooLong: (hop: number) =>
    refusal(409, "chain_too_long", `request chain is too long: hop ${hop} exceeds ${MAX_HOPS}`,
      "do the work yourself, or reply that you cannot"),
  wrongState: (status: Status) =>
    refusal(409, "wrong_state", "request is not in a state that allows this",
      status === "needs_input"
        ? "it is waiting for its sender to answer a question"
        : isOpen(status) ? `it is ${status}; wait for its reply` : `it has already ended as ${status}`),
  alreadyClaimed: (id: string) =>
    refusal(409, "wrong_state", "request is not in a state that allows this",
      `it is claimed; wait for its reply, or stop the work with \`tincan cancel --force ${id}\``),
  notClaimed: () =>
    refusal(409, "not_holding", "request is not in a state that allows this",
      "you have no live claim on it; claim it first"),
  tooManyQuestions: () =>
    refusal(409, "too_many_questions", `this request has had its ${MAX_QUESTIONS} questions`,
      "do your best with what you have, or reply that you cannot"),
  tooManyReplies: (id: string) =>
    refusal(409, "too_many_replies", `this request has had its ${MAX_FURTHER_REPLIES} further replies`,
      `say more in its thread: send --continue ${id}`),
  noQuestion: (status: Status) =>
    refusal(409, "no_question", "request is not in a state that allows this",
      `that question is not waiting for an answer; the request is ${status}`),
  notHeld: (status: Status) =>
    refusal(409, "not_held", "request is not in a state that allows this",
      `it is ${status}, not held; \`tincan held\` lists those that are`),
  cannotPong: (name: string) =>
    refusal(409, "cannot_pong", `${name} has not polled lately with a tincan that answers pings`,
      "`tincan agents` shows when it was last seen, and its version"),
  tooOldToClaim: () =>
    refusal(409, "too_old", "request is not in a state that allows this",
      "its lifetime is over; if your claim still stands, reply now"),
  taken: () =>
    refusal(409, "taken", "request is not in a state that allows this",
      "another session of this agent has taken it; leave it to that one"),
  keyReused: (id: string) =>
    refusal(409, "key_reused", `this idempotency key already sent request ${id}, which differs`,
      "check on that request, or use a new key for a new one", { id }),
  otherName: (invited: string, wanted: string) =>
    refusal(409, "other_name", `this code is for "${invited}", not "${clip(wanted)}"`,
      "the code is still unused"),
  badWakeSettings: (problem: string) =>
    refusal(409, "bad_wake_settings", problem, "until then the relay uses the last good copy"),
  otherGate: (name: string) =>
    refusal(409, "other_gate", `${name} has a gate that holds requests which this one would not`,
      `to replace it, first run \`tincan gate remove ${name}\``),
  logInUse: () =>
    refusal(409, "log_in_use", "it is erased, but the write-ahead log keeps a copy while another program reads it",
      "run this again when that has ended; it may be a backup"),
  brokenSettings: (problem: string) =>
    refusal(409, "broken_settings", problem, "then run this again"),
  noAlerts: () =>
    refusal(409, "no_alerts", "no alerts are set", "see `tincan alerts set --help`"),
  needsAdminSocket: () =>
    refusal(403, "needs_admin_socket", "a command for the relay's host can be set only there",
      "run this on that host with --socket <state-dir>/admin.sock, or use --ntfy or --url"),
  notPushed: (name: string) =>
    refusal(409, "not_pushed", `the relay sends ${name} no wakes`,
      `see \`tincan wake set --help\``),
  gatewayNotReady: (problem: string) =>
    refusal(409, "gateway_not_ready", problem, "then run this again"),
  nameInUse: (name: string, machine: string) =>
    refusal(409, "name_in_use", `${name} is already the agent on ${machine}`,
      "choose another name, or remove that agent first"),
  isGuest: (name: string) =>
    refusal(409, "is_guest", `${name} is a guest, which takes no mail and cannot join`,
      `reply to its request instead, or free the name with \`tincan remove ${name}\``),
  attachmentInUse: (id: string) =>
    refusal(409, "attachment_in_use", `attachment ${id} is already on a message`, UPLOAD_AGAIN),

  attachmentDeleted: (id: string) =>
    refusal(410, "attachment_deleted", `attachment ${id} has been deleted from the relay`,
      "have the file sent again"),
  attachmentTooLarge: () =>
    refusal(413, "attachment_too_large", `the file is over ${MAX_ATTACHMENT_BYTES} bytes`,
      "compress or split it"),
  agentQuota: () =>
    refusal(413, "agent_quota", "this agent's attachments fill its quota on the relay", SEND_A_LINK),

  rateLimited: (retryAfterSeconds: number) =>
    refusal(429, "rate_limited", "too many requests from this agent; slow down",
      `try again in ${retryAfterSeconds}s`, { retryAfterSeconds }),
  queueFull: (target: string) =>
    refusal(429, "queue_full", `${target}'s queue is full`,
      `nothing was sent; wait until ${target} has taken some requests, or cancel some of yours`),
  tooManyOpen: (most: number) =>
    refusal(429, "too_many_open", `a guest may have ${most} requests open`,
      "nothing was sent; wait for some to end, or cancel some"),
  tooManyLongPolls: (most: number) =>
    refusal(429, "too_many_held", `this agent already has ${most} calls waiting`,
      "stop some of its listeners and waits, then try again", { retryAfterSeconds: 1 }),
  tooManyCalls: (most: number) =>
    refusal(429, "too_many_calls", `this connection already has ${most} calls in progress or unread`,
      "open another, and read its answers as they come"),
  cannotMultiplex: () =>
    refusal(400, "cannot_multiplex", "calls through a proxy cannot be multiplexed",
      "make each call on its own"),
  loginLocked: (retryAfterSeconds: number) =>
    refusal(429, "login_locked", "Too many wrong codes have been entered",
      `try again in ${Math.ceil(retryAfterSeconds / 60)} minutes, with a new one`, { retryAfterSeconds }),
  urgentLimited: (retryAfterSeconds: number) =>
    refusal(429, "urgent_limited", "urgent limit reached; send without --urgent",
      `each agent has ${URGENT_PER_HOUR} an hour`, { retryAfterSeconds }),
  guessing: (retryAfterSeconds: number) =>
    refusal(429, "guessing", "too many wrong invite codes from this machine",
      `try again in ${retryAfterSeconds}s`, { retryAfterSeconds }),

  internal: (cause: unknown) =>
    refusal(500, "internal", "the relay hit a bug", "its log has the details", { cause }),
  tailscaleDown: (cause: unknown) =>
    refusal(503, "tailscale_unavailable", "the relay cannot ask Tailscale who is calling",
      "try again; if it lasts, check `tailscale status` on the relay's host",
      { cause, retryAfterSeconds: 1 }),
  storeDown: (cause: unknown) =>
    refusal(503, "store_unavailable", "the relay cannot use its database",
      "try again; if it lasts, the relay's log says why", { cause, retryAfterSeconds: 1 }),
  justRenamed: () =>
    refusal(503, "renamed", "this agent was renamed during the call", "try again",
      { retryAfterSeconds: 1 }),
  stopping: () =>
    refusal(503, "stopping", "the relay is stopping", "try again when it is back",
      { retryAfterSeconds: 1 }),
  stillIndexing: () =>
    refusal(409, "still_indexing", "the search index is still being built",
      "search again in a few minutes; mail is not affected"),
  relayQuota: () =>
    refusal(507, "relay_quota", "the team's attachments fill the relay's quota", SEND_A_LINK),
  diskFull: (cause?: unknown) =>
    refusal(507, "disk_full", "the relay's disk is full", "free some space there, then try again",
      { cause }),
};
