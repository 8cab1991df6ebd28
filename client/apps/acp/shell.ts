/**
 * Which shell commands a run may use. No sandbox stands behind this, so it lists what is harmless,
 * option by option. A build or a test is not: it runs files that the run could have written.
 */
import { parse } from "shell-quote";
import { ACCESS_LEVELS } from "../run_support.ts";
import type { Bounds } from "./bounds.ts";

/** Text in which a shell expands nothing, so that the words which we check are the words it runs. */
const LITERAL =
  /^(?:[\p{L}\p{N}_ ./:,@%+^;&|-]|(?<=[\w^])[~=]|'[^']*(?<!\\)'|"(?:[^"$`\\]|\\[^\n`])*")*$/u;
const QUOTED_OR_JOINT = /'[^']*'|"(?:[^"\\]|\\.)*"|(\n)| 2>(?:&1| ?\/dev\/null)(?=$|[ ;|&\n])/gs;
const JOINTS = ["&&", "||", ";", "|"];

const MAKES_LINKS = /^(mv|checkout|switch|restore|merge|rebase|pull)$/;

const HISTORY =
  "-[pswuUnM\\d]+|--(stat|shortstat|numstat|name-only|name-status|oneline|graph|all|" +
  "decorate|cached|staged|check|patch|no-patch|no-color|no-merges|reverse|follow|" +
  "(format|pretty|since|until|author|grep|max-count|unified|date)=.*)";
const UNDER_WAY = "--(abort|continue|no-edit)";

/** The options of each command, under the least access that allows it. */
const COMMANDS: Record<Bounds["access"], Record<string, string>> = {
  read: {
    "true": "",
    "pwd": "",
    "echo": "-n",
    "ls": "-[1aAdFhlrRSt]+",
    "cat": "-n",
    "head": "-[nc]?\\d*",
    "tail": "-[nc]?\\d*",
    "wc": "-[clmw]+",
    "grep": "-[ABCcEFHhiIlnoqrsvw\\d]+|--(include|exclude|exclude-dir)=.*",
    "git status": "-[sb]+|-u(all|no)?|--(short|branch|porcelain)",
    "git diff": HISTORY,
    "git log": HISTORY,
    "git show": HISTORY,
    "git blame": "-w|-L[\\d,]*",
    "git grep": "-[ABCcEFiIlnvw\\d]+",
    "git ls-files": "-[cmo]+|--(others|modified|exclude-standard)",
    "git rev-parse": "--(short|abbrev-ref|verify|show-toplevel)",
    "git branch": "-[arv]+|--(all|list|show-current)",
    "git remote": "-v",
  },
  edit: { "mkdir": "-p", "touch": "", "rm": "-[rf]+", "mv": "" },
  commit: {
    "git add": "-[Auv]+|--(all|update)",
    "git rm": "-[rfq]+|--cached",
    "git mv": "",
    "git commit": "-[aqs]+|--(all|quiet|signoff|amend|no-edit|allow-empty|message=.*)",
    "git branch": "-[adrv]+|--(all|list|show-current)",
    "git switch": "-[cq]+|--create",
    "git checkout": "-[bq]+",
    "git restore": "--staged",
    "git merge": `-q|--(ff-only|no-ff)|${UNDER_WAY}`,
    "git rebase": `-q|${UNDER_WAY}`,
    "git fetch": "-[pqv]+|--(all|prune|tags|quiet)",
    "git pull": "-q|--(ff-only|rebase|no-rebase|no-edit|quiet)",
    "git push": "-[uqv]+|--(set-upstream|quiet)",
  },
};

/** The words of each command in a line, or undefined if the shell would do more than run them. */
function commandsIn(line: string): string[][] | undefined {
  const plain = line.trim().replace(
    QUOTED_OR_JOINT,
    (text, newline) => newline ? " ; " : text.startsWith(" ") ? "" : text,
  );
  if (!LITERAL.test(plain)) return undefined;
  const commands: string[][] = [[]];
  for (const entry of parse(plain)) {
    if (typeof entry === "string") commands.at(-1)!.push(entry);
    else if ("op" in entry && JOINTS.includes(entry.op)) commands.push([]);
    else return undefined;
  }
  return commands.filter((words) => words.length > 0);
}

/** Whether it may run at the top of the workspace. */
export function mayRun(line: string, bounds: Bounds): boolean {
  // Windows' shells quote differently.
  if (Deno.build.os === "windows") return false;
  const commands = commandsIn(line) ?? [];
  // Paths are checked before any of it runs, and a move or a checkout can put a link in one.
  const linksAt = commands.findIndex((words) => words.some((word) => MAKES_LINKS.test(word)));
  const isPathUsedAfter = linksAt >= 0 &&
    commands.slice(linksAt + 1).some((words) => words[0] !== "git" || words.includes("mv"));
  return commands.length > 0 && !isPathUsedAfter &&
    commands.every((words) => isHarmless(words, bounds));
}

function isHarmless([program = "", ...args]: string[], bounds: Bounds): boolean {
  const staysPut = (dir = "~"): boolean => !dir.startsWith("-") && bounds.isTop(dir);
  if (program === "cd") return args.length === 1 && staysPut(args[0]);
  if (/\s/.test(program)) return false;
  if (program === "git") {
    if (args[0] === "--no-pager") args.shift();
    if (args[0] === "-C" && staysPut(args[1])) args.splice(0, 2);
    if (args[0] === "--no-pager") args.shift();
    program = `git ${args.shift()}`;
  }
  const level = ACCESS_LEVELS.slice(0, ACCESS_LEVELS.indexOf(bounds.access) + 1)
    .findLast((access) => Object.hasOwn(COMMANDS[access], program));
  if (!level) return false;
  const operands = operandsOf(program, args, new RegExp(`^(${COMMANDS[level][program]})$`, "s"));
  if (!operands) return false;

  if (/^git (fetch|pull|push)$/.test(program)) {
    // Only the owner's remotes, and no branch there is forced or deleted.
    const [remote, ...refs] = operands;
    return (remote === undefined || bounds.remotes.includes(remote)) &&
      refs.every((ref) => /^\w/.test(ref));
  }
  if (level === "read" && /^git (branch|remote)$/.test(program)) return operands.length === 0;
  const changes = level === "edit" || /^git (rm|mv)$/.test(program);
  return operands.every((path) => changes ? bounds.mayChange(path) : bounds.mayRead(path));
}

/** The arguments that may be paths, or undefined if there is an unknown option. */
function operandsOf(program: string, args: string[], option: RegExp): string[] | undefined {
  const operands = [];
  for (let at = 0; at < args.length; at++) {
    const arg = args[at]!;
    if (/^git (commit|merge)$/.test(program) && /^(-[aqs]*m|--message)$/.test(arg)) at++;
    else if (arg !== "--" && arg.startsWith("-") && !option.test(arg)) return undefined;
    // After `--`, what looks like an option is a path.
    else if (!arg.startsWith("-") || args.slice(0, at).includes("--")) operands.push(arg);
  }
  return operands;
}
