/** Where history is read from: the chat sites, and the apps that keep theirs on disk. */
import { MINUTE } from "../protocol/duration.ts";
import { suggest, TincanError } from "../protocol/errors.ts";
import { claudeCodeHomes } from "../client/apps/claude_code/paths.ts";
import { codexHome } from "../client/apps/codex/paths.ts";
import { geminiDir } from "../client/apps/gemini/paths.ts";
import { opencodeDatabases } from "../client/apps/opencode/paths.ts";
import { appsWith, type AppWith } from "../client/apps/lookup.ts";
import { type Bridge, imagesOf } from "../web/browser/bridge.ts";
import { type Site, UUID } from "../extension/site.ts";
import { SITES } from "../extension/sites.ts";
import type { Candidate, Source } from "./conversation.ts";
import { claudeCodeSource } from "./local/claude_code.ts";
import { codexSource } from "./local/codex.ts";
import { geminiSource } from "./local/gemini.ts";
import { opencodeSource } from "./local/opencode.ts";

interface KnownSource {
  name: string;
  label: string;
  /** This account's own history there. */
  open(bridge: Bridge): Source;
}

/** An app whose description has `history` does not compile without a reader here. */
const READERS: Record<AppWith<"history">["id"], () => Source> = {
  "claude-code": () => claudeCodeSource(claudeCodeHomes()),
  codex: () => codexSource(codexHome()),
  opencode: () => opencodeSource(opencodeDatabases()),
  gemini: () => geminiSource(geminiDir()),
};

const SOURCES: KnownSource[] = [
  ...SITES.map((site) => ({
    name: site.name,
    label: site.label,
    open: (bridge: Bridge) => siteSource(site, bridge),
  })),
  ...appsWith("history").map(({ id, label }) => ({ name: id, label, open: READERS[id] })),
];

export const SOURCE_NAMES = SOURCES.map(({ name }) => name);

export function sourceNamed(name: string): KnownSource {
  const source = SOURCES.find((source) => source.name === name);
  if (source) return source;
  const hint = suggest(name, SOURCE_NAMES, "Sources");
  throw new TincanError(`tincan cannot read the history of "${name}"`, { hint });
}

/** The longest list that the sites give. */
const READ_LIMIT = 100;
/** An older turn with no end mark was abandoned, and is not still being written. */
const STILL_FRESH_MS = 10 * MINUTE;

/** ChatGPT or claude.ai, read through the owner's browser. */
export function siteSource(site: Site, bridge: Bridge): Source {
  const reader = (id: string, updatedAt?: number): Candidate["read"] => async ({ note }) => {
    if (!UUID.test(id)) throw new TincanError(`${id} cannot be read`, { code: "not_found" });
    const { title, turns, partial } = await bridge.call(site, "detail", { id }, updatedAt);
    if (partial) note(`The oldest turns of conversation ${id} could not be read.`);
    const { end, at = 0 } = turns.at(-1) ?? {};
    if (!end && Date.now() - at < STILL_FRESH_MS) note("The newest answer may not be finished.");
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
      return listed.map(({ id, title, updatedAt }) => (
        { id, title, changedAt: updatedAt, read: reader(id, updatedAt) }
      ));
    },
    withId: (id) => Promise.resolve(UUID.test(id) ? [{ id, read: reader(id) }] : []),
  };
}
