/** Which paths a run may read and change. */
import { dirname, isAbsolute, join, parse, relative, resolve, sep } from "node:path";
import { gitLines } from "../git.ts";
import type { Access, Turn } from "../run_support.ts";

/**
 * Whoever changes one of these chooses what git or an app runs next. A file named HEAD makes git
 * take its folder for a repository, and obey the `config` beside it.
 */
const SETTINGS_NAME =
  /^(\.(git|tincan|claude|codex|copilot|cursor|gemini|hermes|opencode|qwen|env|mcp\.json)|opencode\.jsonc?|head)$/i;
const SETTINGS_PATHS = [".github/hooks", ".github/mcp.json", ".github/copilot", ".vscode/mcp.json"];

export class Bounds {
  private constructor(
    readonly access: Access,
    readonly dir: string,
    /** The names of the repository's remotes. */
    readonly remotes: string[],
    private readonly readable: string[],
    private readonly settings: string[],
  ) {}

  static async of(turn: Pick<Turn, "access" | "dir" | "readable">): Promise<Bounds> {
    const dir = followLinks(turn.dir);
    const gitPaths = await gitLines(dir, "rev-parse", "--git-common-dir", "--git-path", "hooks");
    const settings = [...gitPaths, ...SETTINGS_PATHS].map((path) => followLinks(resolve(dir, path)))
      .filter((path) => holds(dir, path));
    const readable = [dir, ...turn.readable.map((path) => followLinks(path))];
    return new Bounds(turn.access, dir, await gitLines(dir, "remote"), readable, settings);
  }

  mayRead(path: string): boolean {
    return meaningsOf(path, this.dir).every((real) =>
      this.readable.some((dir) => holds(dir, real))
    );
  }

  mayChange(path: string): boolean {
    const isSettings = (real: string): boolean =>
      relative(this.dir, real).split(sep).some((name) => SETTINGS_NAME.test(name)) ||
      // In lower case for disks that ignore case. Moving a folder moves the settings in it.
      this.settings.some((one) => overlap(one.toLowerCase(), real.toLowerCase()));
    return this.access !== "read" &&
      meaningsOf(path, this.dir).every((real) => holds(this.dir, real) && !isSettings(real));
  }

  isTop(path: string): boolean {
    return meaningsOf(path, this.dir).every((real) => real === this.dir);
  }
}

export function holds(dir: string, path: string): boolean {
  const way = relative(dir, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}

const overlap = (a: string, b: string): boolean => holds(a, b) || holds(b, a);

/** Programs differ on whether `link/..` is beside the link or its target, and some expand a path. */
function meaningsOf(path: string, from: string): string[] {
  if (/^(~|file:)/.test(path)) return [sep];
  const whole = isAbsolute(path) ? path : from + sep + path;
  return [followLinks(whole), followLinks(resolve(whole))];
}

const MOST_LINKS = 40;

/** Like `realpath`, but the path, or what a link in it leads to, need not exist yet. */
function followLinks(path: string): string {
  const namesIn = (text: string): string[] => text.split(sep === "/" ? sep : /[\\/]/);
  let real = parse(path).root;
  const names = namesIn(path.slice(real.length));
  for (let links = 0; names.length > 0 && links < MOST_LINKS;) {
    real = join(real, names.shift()!);
    const target = linkTarget(real);
    if (target === undefined) continue;
    links++;
    const { root } = parse(target);
    real = root || dirname(real);
    names.unshift(...namesIn(target.slice(root.length)));
  }
  return names.length > 0 ? sep : real;
}

function linkTarget(path: string): string | undefined {
  try {
    return Deno.readLinkSync(path);
  } catch {
    // It is no link, or is not there, or no program could open it either.
    return undefined;
  }
}
