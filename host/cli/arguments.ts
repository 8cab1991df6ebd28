/** Reading a command line. */
import { readAtMost } from "../../protocol/bytes.ts";
import { formatDuration, parseDuration } from "../../protocol/duration.ts";
import { suggest, TincanError } from "../../protocol/errors.ts";
import { MAX_BODY_BYTES } from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import { expandPath } from "../paths.ts";
import { type Command, COMMON_OPTIONS, type Invocation, type Options } from "./command.ts";

/** Any other word is text, even one that starts with a dash, such as "- buy milk" or "-3". */
const OPTION = /^(?:(-[a-z])|(--[a-z][a-z0-9-]*)(?:=(.*))?)$/is;

/** Splits a command line into arguments and flags, or throws a usage error. */
export function parseArguments(
  name: string,
  command: Command,
  argv: string[],
): Pick<Invocation<Options>, "args" | "flags"> {
  const options: Options = {
    format: { value: "FORMAT", help: "" },
    ...command.options,
    ...COMMON_OPTIONS,
  };
  const wrong = (problem: string, hint = `see \`tincan ${name} --help\``): TincanError =>
    new TincanError(problem, { code: "usage", hint });

  const args: string[] = [];
  const flags: Record<string, boolean | string | string[]> = {};
  for (const [option, { value, repeats }] of Object.entries(options)) {
    if (repeats || !value) flags[option] = repeats ? [] : false;
  }
  const optionsEnd = argv.includes("--") ? argv.indexOf("--") : argv.length;
  const words = argv.slice(0, optionsEnd);
  while (words.length > 0) {
    const word = words.shift()!;
    const [, short, long, inlineValue] = word.match(OPTION) ?? [];
    const typed = short ?? long;
    const found = Object.entries(options)
      .find(([key, option]) => short ? short[1] === option.short : long === `--${key}`);
    if (!found && typed && !command.passesOptionsOn) {
      const hint = suggest(typed, Object.keys(options).map((key) => `--${key}`), "Options");
      throw wrong(`unknown option ${typed}`, `${hint}. Put -- before text like this`);
    }
    if (!found) {
      args.push(word);
      continue;
    }
    const [key, option] = found;
    if (!option.value) {
      if (inlineValue !== undefined) throw wrong(`${typed} takes no value`);
      flags[key] = true;
      continue;
    }
    const value = inlineValue ?? (OPTION.test(words[0] ?? "") ? undefined : words.shift());
    if (value === undefined && !option.mayBeBare) throw wrong(`${typed} needs a value`);
    const earlier = flags[key];
    flags[key] = Array.isArray(earlier) ? [...earlier, value ?? ""] : value ?? "";
  }
  args.push(...argv.slice(optionsEnd + 1));

  if (flags.format === "json") flags.json = true;
  else if (flags.format !== undefined && flags.format !== "text" && !command.options.format) {
    throw wrong(`--format is json or text, not "${flags.format}"`);
  }
  const problem = flags.help ? undefined : countProblem(command.usage, args);
  if (problem) {
    const mixture = command.isRoomForm
      ? ": that is the team's form, and the options are a room's"
      : "";
    throw wrong(problem + mixture, `for example: ${command.examples[0]}`);
  }
  return { args, flags } as Pick<Invocation<Options>, "args" | "flags">;
}

/** The reverse of `parseArguments`: the command line for these flags, with paths made absolute. */
export function argumentsFor(
  { options }: Command,
  flags: Record<string, string | string[] | boolean | undefined>,
): string[] {
  return Object.entries(options).flatMap(([name, { value: kind }]) =>
    [flags[name] ?? []].flat().flatMap((value) => {
      if (typeof value === "boolean") return value ? [`--${name}`] : [];
      return [`--${name}`, kind === "DIR" || kind === "PATH" ? expandPath(value) : value];
    })
  );
}

function countProblem(usage: string, args: string[]): string | undefined {
  const expected = usage.split(" ").filter(Boolean);
  const missing = expected.slice(args.length).find((word) => word.startsWith("<"));
  if (missing) return `missing ${missing}`;
  const tooMany = args.length > expected.length && !usage.includes("...");
  return tooMany ? `unexpected argument "${args[expected.length]}"` : undefined;
}

/** The functions below each read one flag, and give undefined if it was left out. */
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

/** The values of a repeatable flag, where each use may be a comma-separated list. */
export function commaList(uses: string[]): string[] {
  return uses.flatMap((use) => use.split(",")).map((item) => item.trim()).filter(Boolean);
}

/** Reads a message's text from a stream, unchanged. `source` names the stream in errors. */
export async function readMessage(
  stream: ReadableStream<Uint8Array>,
  source: string,
): Promise<string> {
  const bytes = await readAtMost(stream, MAX_BODY_BYTES);
  if (!bytes) throw refuse.bodyTooLarge();
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch (cause) {
    const hint = "convert it, or send it as an attachment";
    throw new TincanError(`the message in ${source} is not UTF-8 text`, { hint, cause });
  }
}
