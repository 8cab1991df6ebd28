import { MINUTE } from "../protocol/duration.ts";
import { type Site, UUID } from "../extension/site.ts";
import type { Bridge } from "./bridge/bridge.ts";
import type { ChatTurn } from "./bridge/operations.ts";
import type { Candidate, Image, Source } from "./conversation.ts";

/** The longest list that the sites give. */
const READ_LIMIT = 100;
/** An older turn with no end mark was abandoned, and is not still being written. */
const STILL_FRESH_MS = 10 * MINUTE;

/** ChatGPT or claude.ai, read through the owner's browser. */
export function siteSource(site: Site, bridge: Bridge): Source {
  const reader = (id: string, updatedAt?: number): Candidate["read"] => async ({ note }) => {
    const { title, turns, partial } = await bridge.call(site, "detail", { id }, updatedAt);
    if (partial) note(`The oldest turns of conversation ${id} could not be read.`);
    if (turns.at(-1)?.end === undefined && Date.now() - (turns.at(-1)?.at ?? 0) < STILL_FRESH_MS) {
      note("The newest answer may not be finished.");
    }
    return {
      id,
      title,
      turns: turns.map((turn) => ({
        at: turn.at ?? updatedAt ?? 0,
        prompt: turn.prompt,
        answer: turn.answer,
        images: imagesOf(turn, { site, bridge, id }),
      })),
    };
  };

  return {
    readLimit: READ_LIMIT,
    async candidates(count) {
      const listed = await bridge.call(site, "list", { limit: Math.min(count + 1, READ_LIMIT) });
      return listed.sort((a, b) => b.updatedAt - a.updatedAt).map(({ id, title, updatedAt }) => (
        { id, title, changedAt: updatedAt, read: reader(id, updatedAt) }
      ));
    },
    withId: (id) => Promise.resolve(UUID.test(id) ? [{ read: reader(id) }] : []),
  };
}

export function imagesOf(
  { images }: ChatTurn,
  { site, bridge, id }: { site: Site; bridge: Bridge; id: string },
): Image[] {
  return images.map(({ file, by }) => ({
    by,
    load: () => bridge.call(site, "file", { id, file }),
  }));
}
