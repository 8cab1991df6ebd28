import type { HeldWork } from "../../protocol/wire.ts";
import { inertLine } from "../../host/cli/inert.ts";
import { ago } from "./phrases.ts";

/** It comes with every result, so it must stay short. */
const MOST_NAMED = 5;

/** Keeps a model from forgetting the requests that it has taken. */
export function reminderText(held: HeldWork[], now: number): string | undefined {
  if (held.length === 0) return undefined;
  const named = held.slice(0, MOST_NAMED).map(({ id, from, urgent, claimed_at }) =>
    `${id} (${urgent ? "URGENT, " : ""}from ${from}, taken ${ago(claimed_at, now)})`
  );
  const more = held.length > MOST_NAMED ? " and more" : "";
  return inertLine(`Reminder: you still owe a reply to ${named.join(", ")}${more}.`);
}
