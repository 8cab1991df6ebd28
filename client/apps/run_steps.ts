/** A run's tool steps in words. The asker reads them, so they hold no file contents or secrets. */
import { basename, relative, resolve } from "node:path";

const LONGEST_STEP = 200;

/** Programs whose first plain argument says what they do. */
const HAS_SUBCOMMANDS = /^(git|gh|npm|npx|pnpm|yarn|bun|deno|cargo|go|make|just|uv|docker|tincan)$/;

/** A here-document's start, a comment, a separator, or a word with its quotes. */
const TOKEN =
  /<<|\B#.*|[;&|\n()]+|(?:\d?[<>]&|[^\s;&|()'"\\<]|\\[^]|'[^']*'?|"(?:\\[^]|[^"\\])*"?)+/g;

export function fileStep(verb: string, paths: string[], dir: string): string {
  const names = paths.map((path) => relative(dir, resolve(dir, path)) || ".");
  return `${verb} ${names.join(", ")}`.slice(0, LONGEST_STEP);
}

/** Gives the programs, their subcommands and the files that exist. Any other word may be a secret. */
export function commandStep(line: string, dir: string): string {
  const commands = commandsIn(line).map(([program = "", ...args]) => {
    if (!/^[\w./+-]+$/.test(program)) return "…";
    const shown = args.map((word, index) => {
      const isSubcommand = index === 0 && HAS_SUBCOMMANDS.test(program) &&
        /^[a-z][a-z-]*$/.test(word);
      return isSubcommand || isFile(word, dir) ? word : "…";
    });
    return [program, ...shown].join(" ").replace(/…( …)+/g, "…");
  });
  return `Running ${commands.join("; ") || "a command"}`.slice(0, LONGEST_STEP);
}

/** The words of each command, as far as the first here-document. */
function commandsIn(line: string): string[][] {
  const commands: string[][] = [[]];
  for (const [token] of line.matchAll(TOKEN)) {
    if (token === "<<") break;
    if (token.startsWith("#")) continue;
    const words = commands.at(-1)!;
    if (token.includes("(") && /^[;&|\n()]+$/.test(token)) break;
    if (/^[;&|\n)]+$/.test(token)) commands.push([]);
    else if (words.length > 0 || !/^\w+=/.test(token)) words.push(unquoted(token));
  }
  return commands.filter((words) => words.length > 0).flatMap((words) => {
    const [shell, flag = "", script = ""] = words;
    return /^(ba|z)?sh$/.test(basename(shell!)) && /^-l?c$/.test(flag)
      ? commandsIn(script)
      : [words];
  });
}

function unquoted(word: string): string {
  return word.replace(
    /\\([^])|'([^']*)'?|"((?:\\[^]|[^"\\])*)"?/g,
    (_, escaped, single, double) => escaped ?? single ?? double.replace(/\\([$`"\\])/g, "$1"),
  );
}

function isFile(word: string, dir: string): boolean {
  try {
    return word !== "" && Boolean(Deno.lstatSync(resolve(dir, word)));
  } catch {
    // Whatever the reason, it is not known to be a file's name.
    return false;
  }
}
