import type { Taking } from "../../protocol/client.ts";
import { SECOND } from "../../protocol/duration.ts";
import { explain, isExpected, TincanError } from "../../protocol/errors.ts";
import { MAX_POLL_SECONDS } from "../../protocol/limits.ts";
import { NO_ANSWER_FOR_GUEST } from "../../protocol/refusals.ts";
import type { AgentRequest, Reply } from "../../protocol/wire.ts";
import { heartbeat, sleep } from "../../host/async.ts";
import { ifPresent, openLockFile, readTextIfPresent, writePrivateFile } from "../../host/files.ts";
import { errorFields, type Log } from "../../host/log.ts";
import { join } from "../../host/pathname.ts";
import { newKey } from "../../host/random.ts";
import type { AgentContext } from "../context.ts";
import { HttpClient } from "../http/http_client.ts";
import { stayOnline } from "../long_running.ts";
import { ignoreConflict, throughOutage } from "../operations/show.ts";
import { type Mail, takeMail } from "../operations/take_mail.ts";
import { Outbox } from "../outbox.ts";
import { allowlistWatch, checkAllowed, checkGuestsNamed } from "./allowlist.ts";
import type { ImageFile } from "./images.ts";
import type { ServiceFiles } from "./service_files.ts";

/** A request that has taken the process down this often is failed, so that others get a turn. */
const MAX_STARTS = 5;

/** What one kind of service does with the requests that it may answer. */
export interface Responder {
  /**
   * A `TincanError` becomes a failed reply. After a crash, it is given the request again.
   * Undefined means that nobody is waiting for a reply.
   */
  answer(request: AgentRequest, signal: AbortSignal): Promise<Answer | undefined>;
  /** Called every second or so, even while a request is being answered. */
  tend?(signal: AbortSignal): Promise<void>;
  /** With no allowlist, guests may ask too. */
  servesGuests?: boolean;
  maxStarts?: number;
  /** Says that this request is done with: its reply goes out before another is taken. */
  settled?(id: string): void;
}

/** Answers requests one at a time, through any outage, until `signal` aborts. */
export async function serveRequests(
  context: AgentContext & { client: HttpClient },
  responder: Responder,
  { files, log, signal }: { files: ServiceFiles; log: Log; signal: AbortSignal },
): Promise<void> {
  const { client, clock } = context;
  const retrying = <T>(call: () => Promise<T>): Promise<T> =>
    throughOutage(context, { until: Infinity, signal }, call);
  const outbox = context.outbox ?? new Outbox(context, files.own("config.json"));
  const refused = new Set<string>();
  // The relay gives a poll what the same taker has already claimed, so a restart resumes at once.
  const [taker = newKey(), ...starts] = readTextIfPresent(files.own("progress"))?.split(" ") ?? [];
  const recordStarts = (): void =>
    writePrivateFile(files.own("progress"), [taker, ...starts].join(" "));

  /** Causes name files and agents, so a guest is not told them. */
  function causeFor({ id, from, guests }: AgentRequest, error: unknown, forGuest: string): string {
    if (!guests?.includes(from)) return explain(error);
    log("warning", { request: id, problem: explain(error) });
    return forGuest;
  }

  async function answer(request: AgentRequest): Promise<Answer | undefined> {
    const { maxStarts = MAX_STARTS } = responder;
    try {
      checkAllowed(files.written("allow.txt"), request);
      if (!responder.servesGuests) checkGuestsNamed(files, request);
    } catch (error) {
      return { status: "declined", body: causeFor(request, error, "You may not ask this agent.") };
    }
    if (refused.delete(request.id)) {
      const body = `the relay refused the answer of ${files.role}; its log says where that is kept`;
      return { status: "failed", body };
    }
    if (starts.filter((id) => id === request.id).length >= maxStarts) {
      const body = `${files.role} stopped ${maxStarts} times while on this request, which may be ` +
        "partly done; the owner should look at its log";
      return { status: "failed", body };
    }
    starts.push(request.id);
    recordStarts();
    const renew = request.kind === "ask" ? () => client.claim(request.id) : undefined;
    await using _ = stayOnline(context, "wait", { renew });
    try {
      return await responder.answer(request, signal);
    } catch (error) {
      signal.throwIfAborted();
      if (isExpected(error)) {
        return { status: "failed", body: causeFor(request, error, NO_ANSWER_FOR_GUEST) };
      }
      log("error", { request: request.id, ...errorFields(error) });
      const body = `${files.role} met an error; the owner can see it in its log`;
      return { status: "failed", body };
    }
  }

  async function handle(request: AgentRequest): Promise<void> {
    const { id, from, kind } = request;
    const given = await answer(request);
    // A notify gets no reply, so only the log can say why nothing came of it.
    const reason = kind !== "ask" && given?.status !== "answered" ? given?.body : undefined;
    log(given?.status ?? "dropped", {
      request: id,
      from,
      kind,
      images: given?.images?.length,
      reason,
    });
    if (given?.status === "needs_input") {
      // Not through the outbox: sent again after its answer, it would count as refused.
      await retrying(() => client.reply(id, { status: given.status, body: given.body })).catch(
        ignoreConflict,
      );
    } else if (given && kind === "ask") {
      keepAnswer(outbox, id, given);
      settle(id);
    }
    starts.length = 0;
    recordStarts();
  }

  async function handleClaimed({ requests }: Mail): Promise<void> {
    for (const request of requests) if (request.claimed) await handle(request);
  }

  function settle(id: string): void {
    try {
      responder.settled?.(id);
    } catch (error) {
      log("error", { request: id, ...errorFields(error) });
    }
  }

  function nextPoll(): Taking {
    const until = clock.now() + MAX_POLL_SECONDS * SECOND;
    return { until, signal, taker, budget: 1, wake: "wait" };
  }

  async function sendReplies(): Promise<void> {
    // Until the relay has the reply, a poll would be given the same request again.
    while (!await retrying(() => outbox.flush({ signal, thenPoll: nextPoll() }))) {
      await sleep(clock, SECOND, signal);
      signal.throwIfAborted();
    }
    for (const { id, text } of outbox.takeRefusals()) {
      refused.add(id);
      log("reply_refused", { request: id, reason: text });
    }
  }

  try {
    await retrying(() => confirmRole(client, files.role));
    using _ = lockService(files);
    importOldOutbox(files.own("outbox"), outbox).forEach(settle);
    recordStarts();
    log("serving", { agent: context.agent });
    await using _tending = responder.tend && heartbeat(responder.tend.bind(responder), {
      clock,
      pauseMs: SECOND,
      onFailure: (error) => log("warning", { problem: explain(error) }),
    });
    const checkAllowlist = allowlistWatch(client, files, log);
    while (!signal.aborted) {
      await sendReplies();
      await retrying(checkAllowlist);
      const { requests } = await retrying(() => takeMail(context, nextPoll(), handleClaimed));
      // Otherwise the next poll would be given the same unclaimable request again.
      if (requests.some(({ claimed }) => !claimed)) await retrying(() => client.release(taker));
      for (const { id, kind } of requests) if (kind !== "ask") settle(id);
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}

/** A config for another agent must never be able to claim that agent's requests. */
async function confirmRole(client: HttpClient, role: string): Promise<void> {
  const { name, kind } = await client.whoami();
  if (name === role || kind === role) return;
  throw new TincanError(`the relay says that this config is ${name}'s, not the ${role} agent's`, {
    hint:
      `run \`tincan invite ${role} --kind ${role}\`, join with its code, and pass --agent ${role}`,
  });
}

function lockService(files: ServiceFiles): Disposable {
  const lock = openLockFile(files.own("serve.lock"));
  if (lock.tryLockSync(true)) return lock;
  lock.close();
  throw new TincanError(`the ${files.role} service is already running`, {
    hint: "stop that first",
  });
}

export interface Answer {
  status: Reply["status"];
  body: string;
  images?: ImageFile[];
}

function keepAnswer(outbox: Outbox, id: string, { images = [], ...reply }: Answer): void {
  using _ = outbox.keep({ id, ...reply, files: images, filesAreOptional: true });
}

/** Moves replies over from the folder that each service once had, and gives their requests' ids. */
function importOldOutbox(dir: string, outbox: Outbox): string[] {
  const ids = [];
  for (const { name: id, isDirectory } of ifPresent(() => [...Deno.readDirSync(dir)]) ?? []) {
    const text = isDirectory && readTextIfPresent(join(dir, id, "reply.json"));
    if (!text) continue;
    const { status, body, files }: Answer & { files: string[] } = JSON.parse(text);
    const images = files.map((name) => ({ name, bytes: Deno.readFileSync(join(dir, id, name)) }));
    keepAnswer(outbox, id, { status, body, images });
    Deno.removeSync(join(dir, id, "reply.json"));
    Deno.removeSync(join(dir, id), { recursive: true });
    ids.push(id);
  }
  return ids;
}
