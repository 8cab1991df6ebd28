import { TincanError } from "../../protocol/errors.ts";
import { refuse } from "../../protocol/refusals.ts";
import { errorFields, type Log } from "../../host/log.ts";

/** The one place where an exception becomes an answer. The relay's own failures are logged. */
export function errorAnswer(
  thrown: unknown,
  log: Log,
): { status: number; answer: object; retry_after?: number } {
  const error = thrown instanceof TincanError && thrown.details.status
    ? thrown
    : refuse.internal(thrown);
  const { status = 500, code, hint, id, retryAfterSeconds: retry_after } = error.details;
  if (status >= 500 && code !== "renamed") log("failed", errorFields(error));
  return { status, answer: { error: error.message, code, hint, id }, retry_after };
}

export function errorResponse(thrown: unknown, log: Log): Response {
  const { status, answer, retry_after } = errorAnswer(thrown, log);
  const headers = retry_after ? { "Retry-After": String(retry_after) } : undefined;
  return Response.json(answer, { status, headers });
}
