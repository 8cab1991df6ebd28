import { DEFAULT_SEARCH_HITS, MAX_SEARCH_HITS } from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import { aboutSchema, answerSchema, progressSchema } from "../../protocol/schemas.ts";
import { answerQuestion } from "../mailbox/follow.ts";
import { progress } from "../mailbox/handle.ts";
import { endSession } from "../mailbox/sessions.ts";
import { search } from "../search/search.ts";
import { writeAs } from "../team/identify.ts";
import { asAgent, asAgentOrAdmin, readJson, type Routes, wholeNumber } from "./call.ts";

/** The routes for what goes on around a request: notes, questions, groups, sessions and search. */
export function addConversationRoutes(routes: Routes): void {
  routes.post("/v1/requests/:id/progress", async (c) => {
    const agent = await asAgent(c);
    const { note } = await readJson(c, progressSchema, 413);
    await progress(c.env.engine, agent, c.req.param("id"), note);
    return c.json({ ok: true });
  });

  routes.post("/v1/requests/:id/answer", async (c) => {
    const agent = await asAgent(c);
    const answer = await readJson(c, answerSchema);
    return c.json(await answerQuestion(c.env.engine, agent, c.req.param("id"), answer));
  });

  routes.get("/v1/groups/:id", async (c) => {
    const members = c.env.engine.store.requests.inGroup((await asAgent(c)).id, c.req.param("id"));
    if (members.length === 0) throw refuse.noSuchRequest();
    return c.json(members.map(({ id, target }) => ({ id, to: target })));
  });

  routes.get("/v1/search", async (c) => {
    const viewer = await asAgentOrAdmin(c);
    const limit = c.req.query("limit") ? wholeNumber(c, "limit") ?? 0 : DEFAULT_SEARCH_HITS;
    if (limit < 1 || limit > MAX_SEARCH_HITS) {
      throw refuse.malformed(`limit must be 1 to ${MAX_SEARCH_HITS}`);
    }
    return c.json({ results: await search(c.env.engine, viewer, c.req.query("q") ?? "", limit) });
  });

  routes.put("/v1/about", async (c) => {
    const [{ engine }, agent] = [c.env, await asAgent(c)];
    const { about } = await readJson(c, aboutSchema);
    await writeAs(engine, agent, () => engine.store.agents.setAbout(agent.id, about));
    return c.json({ name: agent.name, about });
  });

  routes.post("/v1/session/end", async (c) => {
    await endSession(c.env.engine, await asAgent(c));
    return c.body(null, 204);
  });
}
