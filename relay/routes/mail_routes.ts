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
  type Call,
  hasFeature,
  jsonBody,
  type Routes,
  validate,
  wholeNumber,
} from "./call.ts";
import { fitted } from "./response_size.ts";
import { twoAnswers } from "./two_answers.ts";

const MESSAGE = { maxBytes: MAX_HTTP_BODY_BYTES, tooLargeStatus: 413 } as const;
const sendBody = jsonBody(schemas.sendSchema, MESSAGE);
const replyBody = jsonBody(schemas.replySchema, MESSAGE);

/** The routes by which agents exchange requests and replies. */
export function addMailRoutes(routes: Routes): void {
  routes.post("/v1/send", agentOnly, sendBody, async (c) => {
    const agent = c.get("agent");
    const { sent, isRepeat } = await send(c.env.engine, agent, c.get("body"));
    const status = isRepeat ? 200 : 201;
    if (wholeNumber(c, "wait") === undefined) return c.json(sent, status);
    const seconds = secondsToHold(c, "wait", 0);
    return twoAnswers(
      c,
      status,
      sent,
      (signal) => awaitResult(c, agent, sent.id, { seconds, signal, keepUnseen: true }),
    );
  });

  routes.get("/v1/poll", agentOnly, async (c) => {
    const mail = await pollIn(c, c.get("agent"))(c.req.raw.signal);
    return mail ? c.json(mail) : c.body(null, 204);
  });

  routes.post("/v1/poll/release", agentOnly, jsonBody(schemas.takerBodySchema), async (c) => {
    const agent = c.get("agent");
    const { taker } = c.get("body");
    return c.json({ released: await release(c.env.engine, agent, taker) });
  });

  routes.post("/v1/poll/renew", agentOnly, jsonBody(schemas.takerBodySchema), async (c) => {
    return c.json({ ids: await renew(c.env.engine, c.get("agent"), c.get("body").taker) });
  });

  routes.post("/v1/replies/ack", agentOnly, jsonBody(schemas.ackSchema), async (c) => {
    const agent = c.get("agent");
    await ack(c.env.engine, agent, c.get("body"));
    return c.body(null, 204);
  });

  routes.get("/v1/requests/:id", agentOnly, async (c) => {
    const options = { ...longPollOf(c, "wait", 0), keepUnseen: c.req.query("keep") === "1" };
    return c.json(await awaitResult(c, c.get("agent"), c.req.param("id"), options));
  });

  routes.post("/v1/requests/:id/claim", agentOnly, async (c) => {
    const agent = c.get("agent");
    const claimant = { taker: takerIn(c, "taker"), as: takerIn(c, "as") };
    return c.json(await claim(c.env.engine, agent, c.req.param("id"), claimant));
  });

  routes.post("/v1/requests/:id/reply", agentOnly, replyBody, async (c) => {
    const agent = c.get("agent");
    const nextPoll = c.req.query("hold") === undefined ? undefined : pollIn(c, agent);
    const stored = await reply(c.env.engine, agent, c.req.param("id"), c.get("body"));
    return nextPoll ? twoAnswers(c, 200, stored, nextPoll) : c.json(stored);
  });

  routes.post("/v1/requests/:id/abandon", agentOnly, jsonBody(schemas.reasonSchema), async (c) => {
    await abandon(c.env.engine, c.get("agent"), c.req.param("id"), c.get("body").reason);
    return c.body(null, 204);
  });

  routes.post("/v1/requests/:id/cancel", agentOnly, async (c) => {
    const force = c.req.query("force") === "1";
    const id = await cancel(c.env.engine, c.get("agent"), c.req.param("id"), force);
    return c.json({ id, status: "cancelled" });
  });
}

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
  const query = req.query();
  const replies = query.replies || "none";
  if (!["take", "keep", "none"].includes(replies)) {
    throw refuse.malformed("replies must be take, keep or none");
  }
  const asked = {
    seconds: secondsToHold(call, "hold", MAX_POLL_SECONDS),
    withReplies: replies !== "none",
    budget: Math.min(wholeNumber(call, "budget") ?? BATCH_BYTES, BATCH_BYTES),
    taker: takerIn(call, "taker"),
    urgentOnly: query.urgent === "1",
    after: wholeNumber(call, "after") ?? 0,
    claimBefore: query.claim === "1" ? engine.clock.now() + FRESH_POLL_MS : 0,
  };
  const wake = SELF_WAKES.find((method) => method === query.wake);
  return async (signal) => {
    engine.presence.polled(agent, wake, hasFeature(call, "ping"));
    using _place = engine.longPolls.enter(agent.id, asked);
    const mail = await (query.peek === "1" ? peek : poll)(engine, agent, { signal, ...asked });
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
