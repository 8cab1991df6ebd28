import type { OpenRoom } from "../../protocol/client.ts";
import { table } from "./terminal.ts";

interface Option {
  help: string;
  /** What the option's value is called in help. Without it the option is a switch. */
  value?: string;
  /** Its value may be left out, and is then empty. */
  mayBeBare?: true;
  repeats?: true;
  short?: string;
}

export type Options = Record<string, Option>;

type Flag<O extends Option> = O extends { repeats: true } ? string[]
  : O extends { value: string } ? string | undefined
  : boolean;

export type Flags<O extends Options> = { [Name in keyof O]: Flag<O[Name]> };

export const COMMON_OPTIONS = {
  agent: { value: "NAME", help: "act as this agent, when the account has several" },
  json: { help: "print JSON (the same as --format json)" },
  help: { short: "h", help: "show this help" },
} as const satisfies Options;

export interface Invocation<O extends Options = Record<never, Option>> {
  /** As many as the command's `usage` allows. */
  args: string[];
  flags: Flags<O & typeof COMMON_OPTIONS>;
  openRoom: OpenRoom;
  digestFile: DigestFile;
}

/** Sums up the session at that address in a temporary file. */
export type DigestFile = (who: string) => Promise<Disposable & { path: string }>;

export interface Command<O extends Options = Options> {
  /** The arguments, such as `<agent> <message...>` or `[id]`. The parser enforces their number. */
  usage: string;
  description: string;
  options: O;
  /** Options that it does not know are left among its arguments, for another command. */
  passesOptionsOn?: true;
  /** The room's commands have conventions of their own: a usage error exits 2. */
  isRoomForm?: true;
  examples: string[];
  /** May return an exit code; the default is 0. */
  run(invocation: Invocation<O>): Promise<number | void>;
}

/** Types a command's flags from its options. */
export function defineCommand<const O extends Options>(command: Command<O>): Command {
  return command as unknown as Command;
}

export function commandHelp(name: string, command: Command): string {
  const options: [string, Option][] = Object.entries({ ...command.options, ...COMMON_OPTIONS });
  const rows = options.map(([option, { short, value, help }]) => [
    `${short ? `-${short}, ` : ""}--${option}${value ? ` ${value}` : ""}`,
    help,
  ]);
  return [
    ["Usage: tincan", name, command.usage, "[options]"].filter(Boolean).join(" "),
    command.description,
    `Options:\n${table(rows, "  ")}`,
    `Examples:\n  ${command.examples.join("\n  ")}`,
  ].join("\n\n");
}
