import { formatDuration } from "../../protocol/duration.ts";
import { normalizeName } from "../../protocol/names.ts";
import { hasStatus } from "../../protocol/tincan_error.ts";
import { isOpen, type Result } from "../../protocol/wire.ts";
import { inertLine } from "../../host/cli/inert.ts";
import { newKey, type Waiting } from "../agent_client.ts";
import type { Session } from "../session.ts";
import { awaitEnd } from "./ask.ts";

export interface Ping {
  result: Result;
  round_trip_ms: number;
}

/** A ping that goes unanswered is withdrawn, since a late pong would tell nobody anything. */
export async function ping(session: Session, to: string, waiting: Waiting): Promise<Ping> {
  const { client, clock } = session;
  const started = clock.now();
  const draft = { to: normalizeName(to), body: "", idempotency_key: newKey() };
  const { id } = await client.send({ ...draft, kind: "ping" }, { signal: waiting.signal });
  const result = await awaitEnd(session, id, waiting);
  const round_trip_ms = clock.now() - started;
  if (isOpen(result.status)) {
    await client.cancel(id).catch((error) => hasStatus(error, 409) || Promise.reject(error));
  }
  return { result, round_trip_ms };
}

export function pingText({ result: { request, reply, why }, round_trip_ms }: Ping): string {
  return inertLine(
    reply
      ? `${request.to}: ${reply.body.slice(0, 200)} in ${round_trip_ms} ms`
      : `${request.to} did not answer in ${formatDuration(round_trip_ms)}${
        why ? ` (${why})` : ""
      }. ` +
        "A request would still wait for it.",
  );
}
