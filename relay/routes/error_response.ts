import { TincanError } from "../../protocol/errors.ts";
import { refuse } from "../../protocol/refusals.ts";
import { errorFields, type Log } from "../../host/log.ts";

/** The one place where an exception becomes an answer. The relay's own failures are logged. */
export function errorResponse(thrown: unknown, log: Log): Response {
  const error = thrown instanceof TincanError && thrown.details.status
    ? thrown
    : refuse.internal(thrown);
  const { status = 500, code, hint, id, retryAfterSeconds } = error.details;
  if (status >= 500 && code !== "renamed") log("failed", errorFields(error));
  const headers = new Headers();
  if (retryAfterSeconds) headers.set("Retry-After", String(retryAfterSeconds));
  return Response.json({ error: error.message, code, hint, id }, { status, headers });
}
