import { BATCH_BYTES, MAX_HTTP_BODY_BYTES, MAX_POLL_SECONDS } from "../../protocol/limits.ts";
import {
  aboutSchema,
  answerSchema,
  logQuerySchema,
  progressSchema,
} from "../../protocol/schemas.ts";
import { answerQuestion, groupMembers, openAsks } from "../mailbox/follow.ts";
import { progress } from "../mailbox/handle.ts";
import { readLog } from "../mailbox/log.ts";
import { recentMail } from "../mailbox/poll.ts";
import { endSession } from "../mailbox/sessions.ts";
import { search } from "../search/search.ts";
import { setAbout } from "../team/roster.ts";
import { agentOnly, agentOrAdmin, jsonBody, type Routes, validate, wholeNumber } from "./call.ts";
import { longPollOf } from "./mail_routes.ts";
import { fitted } from "./response_size.ts";

/** The routes for what goes on around a request: notes, questions, groups, sessions, search and the log. */
export function addConversationRoutes(routes: Routes): void {
  routes.post(
    "/v1/requests/:id/progress",
    agentOnly,
    jsonBody(progressSchema, { tooLargeStatus: 413 }),
    async (c) => {
      const agent = c.get("agent");
      const { note, step } = c.get("body");
      await progress(c.env.engine, agent, c.req.param("id"), note, step);
      return c.json({ ok: true });
    },
  );

  routes.post(
    "/v1/requests/:id/answer",
    agentOnly,
    jsonBody(answerSchema, { maxBytes: MAX_HTTP_BODY_BYTES }),
    async (c) => {
      const agent = c.get("agent");
      const answer = c.get("body");
      return c.json(await answerQuestion(c.env.engine, agent, c.req.param("id"), answer));
    },
  );

  routes.get("/v1/inbox/recent", agentOnly, (c) => {
    const budget = Math.min(wholeNumber(c, "budget") ?? BATCH_BYTES, BATCH_BYTES);
    const mail = recentMail(c.env.engine, c.get("agent"), budget);
    return c.json(fitted(c, mail, mail.replies));
  });

  routes.get("/v1/asks", agentOnly, (c) => {
    return c.json({ asks: openAsks(c.env.engine, c.get("agent")) });
  });

  routes.get("/v1/groups/:id", agentOnly, (c) => {
    return c.json(groupMembers(c.env.engine, c.get("agent"), c.req.param("id")));
  });

  routes.get("/v1/search", agentOrAdmin, async (c) => {
    const viewer = c.get("viewer");
    const limit = c.req.query("limit") ? wholeNumber(c, "limit") ?? 0 : undefined;
    return c.json({ results: await search(c.env.engine, viewer, c.req.query("q") ?? "", limit) });
  });

  routes.get("/v1/log", agentOrAdmin, async (c) => {
    const { engine } = c.env;
    const viewer = c.get("viewer");
    const query = validate(logQuerySchema, c.req.query(), "the query");
    const waiting = longPollOf(c, "wait", MAX_POLL_SECONDS);
    // No agent has the id 0, so the admins share it.
    using _place = engine.longPolls.enter(viewer === "admin" ? 0 : viewer.id, waiting);
    return c.json(await readLog(engine, viewer, query, waiting));
  });

  routes.put("/v1/about", agentOnly, jsonBody(aboutSchema), async (c) => {
    return c.json(await setAbout(c.env.engine, c.get("agent"), c.get("body").about));
  });

  routes.post("/v1/session/end", agentOnly, async (c) => {
    await endSession(c.env.engine, c.get("agent"));
    return c.body(null, 204);
  });
}
