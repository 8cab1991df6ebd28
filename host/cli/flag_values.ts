import { formatDuration, parseDuration } from "../../protocol/duration.ts";
import { suggest } from "../../protocol/suggest.ts";
import { TincanError } from "../../protocol/tincan_error.ts";

/** Each reader takes the parsed flags and one name, and gives undefined if it was left out. */
type Given<Name extends string> = Record<NoInfer<Name>, string | undefined>;

export function durationFlag<Name extends string>(
  flags: Given<Name>,
  name: Name,
  { min = 0 } = {},
): number | undefined {
  const typed = flags[name];
  if (typed === undefined) return undefined;
  const ms = parseDuration(typed);
  if (ms !== undefined && ms >= min) return ms;
  const problem = ms === undefined ? "is not a duration" : `is under ${formatDuration(min)}`;
  throw new TincanError(`--${name} "${typed}" ${problem}`, {
    code: "usage",
    hint: "write it like 20s, 1m30s or 24h",
  });
}

export function integerFlag<Name extends string>(
  flags: Given<Name>,
  name: Name,
  { min = 0, max }: { min?: number; max: number },
): number | undefined {
  const typed = flags[name];
  if (typed === undefined) return undefined;
  const value = /^\d+$/.test(typed.trim()) ? Number(typed) : NaN;
  if (value >= min && value <= max) return value;
  throw new TincanError(`--${name} "${typed}" is not a whole number from ${min} to ${max}`);
}

export function choiceFlag<Name extends string, Choice extends string>(
  flags: Given<Name>,
  name: Name,
  choices: readonly Choice[],
  label = `--${name}`,
): Choice | undefined {
  const typed = flags[name];
  if (typed === undefined) return undefined;
  const choice = choices.find((choice) => choice === typed.trim().toLowerCase());
  if (choice) return choice;
  throw new TincanError(`unknown ${label} "${typed}"`, {
    code: "usage",
    hint: suggest(typed, choices, "Choices"),
  });
}

/** The values of a repeatable flag whose each use may be a comma list. */
export function commaList(uses: string[]): string[] {
  return uses.flatMap((use) => use.split(",")).map((item) => item.trim()).filter(Boolean);
}
