/**
 * Many mail calls on one connection, as lines of JSON each way. The caller is identified anew for
 * each of them, so having opened the connection grants nothing.
 */
import * as z from "zod";
import { explain, TincanError } from "../../protocol/errors.ts";
import { jsonLine, LineReader } from "../../protocol/lines.ts";
import {
  type AnswerLine,
  type CallLine,
  type CancelLine,
  type Greeting,
  MAX_CALL_LINE,
  MAX_MULTIPLEXED_CALLS,
  MULTIPLEX_PATH,
  routeOf,
} from "../../protocol/multiplex.ts";
import { refuse } from "../../protocol/refusals.ts";
import { AGENT_HEADER, JSON_LINES_TYPE } from "../../protocol/wire.ts";
import { onAbort } from "../../host/async.ts";
import { errorFields } from "../../host/log.ts";
import {
  agentOnly,
  type Call,
  type CallEnv,
  callingAgent,
  newsForCaller,
  type Routes,
  validate,
} from "./call.ts";
import { errorAnswer } from "./error_response.ts";
import { MAIL_ROUTES, type MailAnswer } from "./mail_routes.ts";

const callSchema = z.object({
  call: z.int(),
  method: z.string(),
  path: z.string(),
  query: z.record(z.string(), z.union([z.string(), z.number()])).optional(),
  headers: z.record(z.string(), z.string()).optional(),
  body: z.unknown().optional(),
});
const cancelSchema = z.object({ cancel: z.int() });

/** A proxy holds back an answer until the request's body has ended. */
export function canMultiplex({ env, req }: Call): boolean {
  return env.identifyAgain !== undefined && !req.header("Via") && !req.header("X-Forwarded-For");
}

export function addMultiplexRoute(routes: Routes): void {
  routes.post(MULTIPLEX_PATH, agentOnly, (c) => {
    if (!canMultiplex(c)) throw refuse.cannotMultiplex();
    const { answers } = new MultiplexedCalls(c.env, c.req.raw.body ?? ReadableStream.from([]));
    return c.body(answers, 200, { "Content-Type": JSON_LINES_TYPE });
  });
}

/** An `AbortController` that is made on first use, which a call that does not wait never makes. */
class Leaving {
  #controller: AbortController | undefined;

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  abort(): void {
    (this.#controller ??= new AbortController()).abort();
  }
}

class MultiplexedCalls {
  /** Ends after the last answer, once the calls have ended or the relay stops. */
  readonly answers: ReadableStream<Uint8Array>;
  /** Undefined once the caller has left. */
  #answers: ReadableStreamDefaultController<Uint8Array> | undefined;
  readonly #lines: LineReader;
  readonly #inProgress = new Map<number, { leaving: Leaving; answered: Promise<void> }>();

  constructor(private readonly env: CallEnv["Bindings"], calls: ReadableStream<Uint8Array>) {
    this.#lines = new LineReader(calls.getReader(), MAX_CALL_LINE);
    this.answers = new ReadableStream({
      start: (controller) => this.#answers = controller,
      cancel: () => {
        this.#answers = undefined;
        this.#hangUp();
      },
    }, { highWaterMark: 2 * MAX_MULTIPLEXED_CALLS });
    this.#write({ routes: [...MAIL_ROUTES.keys()] } satisfies Greeting);
    this.#serve();
  }

  async #serve(): Promise<void> {
    const { stopping, log } = this.env.engine;
    const stopWatching = onAbort(stopping, () => this.#lines.cancel());
    let refusal: TincanError | undefined;
    try {
      while (!stopping.aborted) {
        const text = await this.#lines.next();
        if (text === undefined) break;
        if (text.trim() !== "") this.#take(parse(text));
      }
    } catch (error) {
      this.#hangUp();
      // Anything but a refusal is a failed read: the caller has gone.
      if (error instanceof TincanError) refusal = error;
    }
    stopWatching();
    await Promise.all([...this.#inProgress.values()].map(({ answered }) => answered));
    if (refusal) this.#write(errorAnswer(refusal, log));
    this.#answers?.close();
  }

  #take(line: CallLine | CancelLine): void {
    if ("cancel" in line) return this.#inProgress.get(line.cancel)?.leaving.abort();
    if (this.#inProgress.has(line.call)) {
      throw refuse.malformed(`call ${line.call} is still in progress`);
    }
    // A caller that never reads its answers must not fill our memory with them.
    const isBackedUp = (this.#answers?.desiredSize ?? 0) < 0;
    if (isBackedUp || this.#inProgress.size >= MAX_MULTIPLEXED_CALLS) {
      throw refuse.tooManyCalls(MAX_MULTIPLEXED_CALLS);
    }
    const leaving = new Leaving();
    const answered = this.#answer(line, leaving).catch((error) => {
      this.env.engine.log("failed", errorFields(error));
      this.#hangUp();
    });
    this.#inProgress.set(line.call, { leaving, answered });
  }

  async #answer(line: CallLine, leaving: Leaving): Promise<void> {
    const { engine, limits, identifyAgain } = this.env;
    const { route: name, id } = routeOf(line.method, line.path);
    const env = { engine, limits, caller: await identifyAgain!() };
    const call: Call = { env, req: requestOf(line, id, leaving) };
    const calledAs = call.req.header(AGENT_HEADER);
    const write = (answer: Omit<AnswerLine, "call">): void =>
      this.#write({ call: line.call, ...answer, ...newsForCaller(env, calledAs, answer.status) });
    try {
      const agent = await callingAgent(call);
      limits?.keepOpen();
      const route = MAIL_ROUTES.get(name);
      if (!route) throw refuse.malformed(`${name} is not among the routes of this connection`);
      const body = route.body && validate(route.body.schema, line.body, "body");
      const { status = 200, answer, thenPoll }: MailAnswer = await route.serve(call, agent, body);
      write({ status, answer, more: thenPoll && true });
      if (thenPoll) write({ status: 200, answer: await thenPoll(leaving.signal) });
    } catch (error) {
      write(errorAnswer(error, engine.log));
      // Only an agent may keep a connection open.
      if (!call.env.agent) this.#hangUp();
    } finally {
      this.#inProgress.delete(line.call);
    }
  }

  #write(line: object): void {
    this.#answers?.enqueue(jsonLine(line));
  }

  /** Takes no more calls, and ends the long polls. */
  #hangUp(): void {
    this.#lines.cancel();
    for (const { leaving } of this.#inProgress.values()) leaving.abort();
  }
}

function parse(text: string): CallLine | CancelLine {
  let json;
  try {
    json = JSON.parse(text);
  } catch (error) {
    throw refuse.malformed(`a line is not JSON: ${explain(error)}`);
  }
  if (json?.cancel !== undefined) return validate(cancelSchema, json, "a line");
  return validate(callSchema, json, "a line");
}

function requestOf({ query, headers }: CallLine, id: string, leaving: Leaving): Call["req"] {
  const byName = new Map(Object.entries(headers ?? {}).map(([k, v]) => [k.toLowerCase(), v]));
  return {
    header: (name) => byName.get(name.toLowerCase()),
    query: (name) => query?.[name]?.toString(),
    param: () => id,
    raw: leaving,
  };
}
