import { jsonLine } from "../../protocol/lines.ts";
import { JSON_LINES_TYPE, type SecondAnswer } from "../../protocol/wire.ts";
import { openClaims } from "../mailbox/sessions.ts";
import type { Call } from "./call.ts";
import { errorAnswer } from "./error_response.ts";

/**
 * Answers a write at once, and then the long poll that follows it, as two lines of JSON. The caller
 * thus knows that its write is safe, however the wait ends.
 */
export function twoAnswers(
  { env: { engine, agent } }: Call,
  status: number,
  first: object,
  longPoll: (callerLeft: AbortSignal) => Promise<object | undefined>,
): Response {
  const leaving = new AbortController();
  async function second(): Promise<SecondAnswer<object>> {
    try {
      const answer = await longPoll(leaving.signal);
      return { answer, held: openClaims(engine.store, agent!) };
    } catch (error) {
      return errorAnswer(error, engine.log).answer;
    }
  }
  const lines = new ReadableStream({
    async start(stream) {
      stream.enqueue(jsonLine(first));
      const last = await second();
      if (leaving.signal.aborted) return;
      stream.enqueue(jsonLine(last));
      stream.close();
    },
    cancel: () => leaving.abort(),
  });
  return new Response(lines, { status, headers: { "Content-Type": JSON_LINES_TYPE } });
}
