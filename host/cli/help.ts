import { type Command, COMMON_OPTIONS, type Option } from "./command.ts";
import { table } from "./table.ts";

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
