/** What the routes use of the dashboard, and which view an address shows. */
import { html } from "hono/html";
import type { Engine } from "../engine.ts";
import { search } from "../search/search.ts";
import { chainView } from "./chain.ts";
import type { View } from "./frame.ts";
import { historyView } from "./history.ts";
import { overview } from "./overview.ts";
import { HITS_SHOWN, searchView } from "./search_view.ts";
import { writeView } from "./write.ts";

export { errorPage, FILE_HEADERS, respond } from "./frame.ts";
export { IMAGE_TYPES, isReadable } from "./message.ts";
export { submit } from "./write.ts";

export async function viewFor(
  engine: Engine,
  query: Record<string, string | undefined>,
  { isScript, adminFlags }: { isScript: boolean; adminFlags: string[] },
): Promise<View> {
  const { chain, q, to } = query;
  if (chain) return chainView(engine, chain, { isPlain: "plain" in query, adminFlags });
  if ("write" in query) return writeView(engine, to);
  if (["history", "agent", "status"].some((name) => name in query)) {
    return await historyView(engine, query);
  }
  if (!q?.trim()) return await overview(engine, adminFlags);
  // Only the page's script may search: another site could time a plain GET to guess at words.
  if (!isScript) return { title: "Searching…", content: html`` };
  return searchView(await search(engine, "admin", q, HITS_SHOWN), q, engine.clock.now());
}
