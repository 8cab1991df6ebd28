/** A2A over HTTP: cards, tokens and limits. Only a call with a good token has its body read. */
import { formatSize, readAtMost, toBytes, toText } from "../../../protocol/bytes.ts";
import { SECOND } from "../../../protocol/duration.ts";
import { explain } from "../../../protocol/errors.ts";
import { MIB } from "../../../protocol/limits.ts";
import { onAbort, within } from "../../../host/async.ts";
import type { CallLimits } from "../../caller.ts";
import type { Engine } from "../../engine.ts";
import type { Agent } from "../../store/agent_table.ts";
import { termsOf } from "../../team/guests.ts";
import { RateLimiter } from "../../throttle.ts";

/** Clients add the card's path to whatever URL they are given, so any such ending is ignored. */
const PATH = /^\/a2a\/(\w+)\/(.+?)(\/\.well-known\/.*|\/)?$/;
/** Room for one file of the largest size, in base64. */
const MAX_CALL_BYTES = 16 * MIB;
const CALLS_PER_MINUTE = 600;
const CALLS_AT_ONCE = 16;
const KEEP_ALIVE_MS = 15 * SECOND;

export type A2aEndpoint = (
  request: Request,
  origin: string,
  limits?: CallLimits,
) => Promise<Response>;

export function a2aEndpoint(engine: Engine): A2aEndpoint {
  const { store, clock } = engine;
  const rate = new RateLimiter(CALLS_PER_MINUTE);
  const openCalls = new Map<number, number>();

  function guestWith(kind: "guest" | "card", secret: string): Agent | undefined {
    const found = store.secrets.live(kind, secret, clock.now());
    return found && store.agents.withId(found.agent_id);
  }

  return async (request, origin, limits) => {
    const [, key = "", address] = new URL(request.url).pathname.match(PATH) ?? [];
    const token = request.headers.get("Authorization")?.match(/^Bearer +(\S+)$/i)?.[1] ?? "";
    const isCall = request.method === "POST";
    const guest = isCall ? guestWith("guest", token) : guestWith("card", key);
    if (isCall && !guest) {
      return refusal(401, "the token is missing, wrong or expired; ask the owner for a new one", {
        "WWW-Authenticate": "Bearer",
      });
    }
    const terms = termsOf(guest);
    const permit = terms?.card_key === key && terms.may_ask.find((one) => one.address === address);
    if (!guest || !permit) return refusal(404, "no such agent; use a URL that you were given");
    if (!isCall) return json(cardOf(permit.address, `${origin}/a2a/${key}/${address}`));

    const open = openCalls.get(guest.id) ?? 0;
    const wait = rate.secondsToWait(String(guest.id), clock.now()) || Number(open >= CALLS_AT_ONCE);
    if (wait > 0) {
      const most = `${CALLS_PER_MINUTE} calls a minute and ${CALLS_AT_ONCE} at once`;
      return refusal(429, `a guest has ${most}; try again later`, { "Retry-After": String(wait) });
    }
    rate.count(String(guest.id), clock.now());
    limits?.recognise(guest.name);
    using call = new DisposableStack();
    openCalls.set(guest.id, open + 1);
    call.defer(() => openCalls.set(guest.id, openCalls.get(guest.id)! - 1));
    const ended = call.adopt(new AbortController(), (controller) => controller.abort());

    const read = (): Promise<Uint8Array | undefined> =>
      readAtMost(request.body ?? ReadableStream.from([]), MAX_CALL_BYTES);
    let bytes: Uint8Array | undefined;
    try {
      bytes = await (limits?.readInTurn(read) ?? read());
    } catch (error) {
      return refusal(400, `the call was cut off: ${explain(error)}`);
    }
    if (!bytes) return refusal(413, `the call is over ${formatSize(MAX_CALL_BYTES)}; send less`);

    const { answerCall } = await import("./rpc.ts");
    const answering = answerCall(toText(bytes), request.headers.get("A2A-Version"), {
      engine,
      permit,
      guest: () => guestWith("guest", token),
      signal: AbortSignal.any([request.signal, ended.signal]),
    });
    while (!await within(KEEP_ALIVE_MS, answering)) limits?.keepOpen();
    const answer = await answering;
    if (!(Symbol.asyncIterator in answer)) return json(answer);
    if (request.signal.aborted) return refusal(400, "the caller has left");
    const streaming = call.move();
    streaming.defer(onAbort(request.signal, () => streaming.dispose()));
    return eventStream(answer as AsyncGenerator<object>, streaming, limits);
  };
}

/** Disposes of `call` when the stream ends. A caller that stops reading is dropped as idle. */
function eventStream(
  events: AsyncGenerator<object>,
  call: DisposableStack,
  limits?: CallLimits,
): Response {
  let next: Promise<IteratorResult<object>> | undefined;
  const body = new ReadableStream<Uint8Array>({
    async pull(stream) {
      limits?.keepOpen();
      const event = await within(KEEP_ALIVE_MS, next ??= events.next());
      if (call.disposed) return;
      if (!event) return stream.enqueue(toBytes(": waiting\n\n"));
      next = undefined;
      if (!event.done) return stream.enqueue(toBytes(`data: ${JSON.stringify(event.value)}\n\n`));
      call.dispose();
      stream.close();
    },
    cancel: () => call.dispose(),
  });
  return new Response(body, { headers: { ...HEADERS, "Content-Type": "text/event-stream" } });
}

/** It says nothing that the guest was not told, not even what the agent is good at. */
function cardOf(name: string, url: string): object {
  const description = `Ask ${name}, an AI agent. Its owner may have to approve a request first.`;
  return {
    name,
    description,
    version: "1",
    supportedInterfaces: [{ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    capabilities: { streaming: true, pushNotifications: false },
    securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: "Bearer" } } },
    securityRequirements: [{ schemes: { bearer: { list: [] } } }],
    defaultInputModes: ["text/plain", "application/json", "*/*"],
    defaultOutputModes: ["text/plain", "*/*"],
    skills: [{ id: "ask", name: "Ask", description, tags: ["general"] }],
  };
}

const HEADERS = { "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff" };

const json = (value: object): Response => Response.json(value, { headers: HEADERS });

function refusal(status: number, message: string, headers?: Record<string, string>): Response {
  const body = { jsonrpc: "2.0", id: null, error: { code: -32000, message } };
  return Response.json(body, { status, headers: { ...HEADERS, ...headers } });
}
