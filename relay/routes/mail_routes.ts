import type * as z from "zod";
import {
  BATCH_BYTES,
  FRESH_POLL_MS,
  MAX_HTTP_BODY_BYTES,
  MAX_POLL_SECONDS,
} from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import * as schemas from "../../protocol/schemas.ts";
import { type Delivery, type Peek, type Result, SELF_WAKES } from "../../protocol/wire.ts";
import { ack, cancel, get } from "../mailbox/follow.ts";
import { abandon, claim, reply } from "../mailbox/handle.ts";
import type { LongPoll } from "../mailbox/long_poll.ts";
import { peek, poll, release, renew } from "../mailbox/poll.ts";
import { send } from "../mailbox/send.ts";
import type { Agent } from "../store/agent_table.ts";
import {
  agentOnly,
  type BodyOptions,
  type Call,
  hasFeature,
  readJson,
  type Routes,
  validate,
  wholeNumber,
} from "./call.ts";
import { fitted } from "./response_size.ts";
import { twoAnswers } from "./two_answers.ts";

export interface MailAnswer {
  status?: 200 | 201 | 204;
  answer?: object;
  /** A long poll to make once the write has been answered. Its result is a second answer. */
  thenPoll?(callerLeft: AbortSignal): Promise<object | undefined>;
}

interface MailRoute<Body = unknown> {
  body?: BodyOptions & { schema: z.ZodType<Body> };
  serve(call: Call, agent: Agent, body: Body): Promise<MailAnswer>;
}

function withBody<Body>(
  schema: z.ZodType<Body>,
  serve: MailRoute<Body>["serve"],
  options?: BodyOptions,
): MailRoute<Body> {
  return { body: { schema, ...options }, serve };
}

const MESSAGE = { maxBytes: MAX_HTTP_BODY_BYTES, tooLargeStatus: 413 } as const;
const NO_CONTENT = { status: 204 } as const;

/** How agents exchange requests and replies, in HTTP calls or on a multiplexed connection. */
export const MAIL_ROUTES = new Map(Object.entries<MailRoute>({
  "POST /v1/send": withBody(schemas.sendSchema, async (call, agent, draft) => {
    const { sent, isRepeat } = await send(call.env.engine, agent, draft);
    const status = isRepeat ? 200 : 201;
    if (wholeNumber(call, "wait") === undefined) return { status, answer: sent };
    const seconds = secondsToHold(call, "wait", 0);
    return {
      status,
      answer: sent,
      thenPoll: (signal) =>
        awaitResult(call, agent, sent.id, { seconds, signal, keepUnseen: true }),
    };
  }, MESSAGE),

  "GET /v1/poll": {
    async serve(call, agent) {
      const answer = await pollIn(call, agent)(call.req.raw.signal);
      return answer ? { answer } : NO_CONTENT;
    },
  },

  "POST /v1/poll/release": withBody(schemas.takerBodySchema, async ({ env }, agent, { taker }) => {
    return { answer: { released: await release(env.engine, agent, taker) } };
  }),

  "POST /v1/poll/renew": withBody(schemas.takerBodySchema, async ({ env }, agent, { taker }) => {
    return { answer: { ids: await renew(env.engine, agent, taker) } };
  }),

  "POST /v1/replies/ack": withBody(schemas.ackSchema, async ({ env }, agent, acks) => {
    await ack(env.engine, agent, acks);
    return NO_CONTENT;
  }),

  "GET /v1/requests/:id": {
    async serve(call, agent) {
      const options = {
        ...longPollOf(call, "wait", 0),
        keepUnseen: call.req.query("keep") === "1",
      };
      return { answer: await awaitResult(call, agent, idIn(call), options) };
    },
  },

  "POST /v1/requests/:id/claim": {
    async serve(call, agent) {
      const claimant = { taker: takerIn(call, "taker"), as: takerIn(call, "as") };
      return { answer: await claim(call.env.engine, agent, idIn(call), claimant) };
    },
  },

  "POST /v1/requests/:id/reply": withBody(schemas.replySchema, async (call, agent, draft) => {
    const thenPoll = call.req.query("hold") === undefined ? undefined : pollIn(call, agent);
    return { answer: await reply(call.env.engine, agent, idIn(call), draft), thenPoll };
  }, MESSAGE),

  "POST /v1/requests/:id/abandon": withBody(schemas.reasonSchema, async (call, agent, body) => {
    await abandon(call.env.engine, agent, idIn(call), body.reason);
    return NO_CONTENT;
  }),

  "POST /v1/requests/:id/cancel": {
    async serve(call, agent) {
      const id = await cancel(call.env.engine, agent, idIn(call), call.req.query("force") === "1");
      return { answer: { id, status: "cancelled" } };
    },
  },
}));

export function addMailRoutes(routes: Routes): void {
  for (const [name, route] of MAIL_ROUTES) {
    const [method, path] = name.split(" ") as [string, string];
    routes.on(method, path, agentOnly, async (c) => {
      const body = route.body && await readJson(c, route.body.schema, route.body);
      const { status = 200, answer, thenPoll } = await route.serve(c, c.get("agent"), body);
      if (thenPoll) return twoAnswers(c, status, answer!, thenPoll);
      return status === 204 ? c.body(null, status) : c.json(answer, status);
    });
  }
}

const idIn = ({ req }: Call): string => req.param("id")!;

async function awaitResult(
  call: Call,
  agent: Agent,
  id: string,
  options: LongPoll & { keepUnseen: boolean },
): Promise<Result> {
  const { engine } = call.env;
  using _place = engine.longPolls.enter(agent.id, options);
  const result = await get(engine, agent, id, options);
  return fitted(call, result, [result]);
}

/** Checks the poll that a call's query describes, and gives the function that makes it. */
function pollIn(
  call: Call,
  agent: Agent,
): (signal: AbortSignal) => Promise<Delivery | Peek | undefined> {
  const { env: { engine }, req } = call;
  const replies = req.query("replies") || "none";
  if (!["take", "keep", "none"].includes(replies)) {
    throw refuse.malformed("replies must be take, keep or none");
  }
  const asked = {
    seconds: secondsToHold(call, "hold", MAX_POLL_SECONDS),
    withReplies: replies !== "none",
    budget: Math.min(wholeNumber(call, "budget") ?? BATCH_BYTES, BATCH_BYTES),
    taker: takerIn(call, "taker"),
    urgentOnly: req.query("urgent") === "1",
    after: wholeNumber(call, "after") ?? 0,
    claimBefore: req.query("claim") === "1" ? engine.clock.now() + FRESH_POLL_MS : 0,
  };
  const wake = SELF_WAKES.find((method) => method === req.query("wake"));
  return async (signal) => {
    engine.presence.polled(agent, wake, hasFeature(call, "ping"));
    using _place = engine.longPolls.enter(agent.id, asked);
    const mail = await (req.query("peek") === "1" ? peek : poll)(engine, agent, {
      signal,
      ...asked,
    });
    if (wake === "wait" && signal.aborted) engine.presence.left(agent);
    return mail && fitted(call, mail, mail.replies);
  };
}

export function longPollOf(call: Call, name: string, defaultSeconds: number): LongPoll {
  return { seconds: secondsToHold(call, name, defaultSeconds), signal: call.req.raw.signal };
}

function secondsToHold(call: Call, name: string, defaultSeconds: number): number {
  return Math.min(wholeNumber(call, name) ?? defaultSeconds, MAX_POLL_SECONDS);
}

function takerIn(call: Call, name: string): string | undefined {
  const taker = call.req.query(name);
  return taker === undefined ? undefined : validate(schemas.takerSchema, taker, name);
}
