import { RELAY_NAME } from "../../protocol/names.ts";
import type { Engine } from "../engine.ts";
import { end, requeue } from "./transitions.ts";

/** Keeps each transaction short when a backlog falls due at once, as it does after an outage. */
const PER_COMMIT = 500;

/** Requeues requests whose lease has lapsed, and expires those past their lifetime. */
export async function applyDeadlines(engine: Engine): Promise<void> {
  const { store, clock } = engine;
  const now = clock.now();
  while (store.requests.overdue(now, 1).length > 0) {
    await store.db.write(() => {
      for (const request of store.requests.overdue(now, PER_COMMIT)) {
        const cause = { actor: RELAY_NAME, detail: { was: request.status } };
        if (request.expires_at <= now) end(engine, request, "expired", cause);
        else requeue(engine, request, cause);
      }
    });
  }
}
