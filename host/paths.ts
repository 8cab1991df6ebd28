import { TincanError } from "../protocol/errors.ts";
import { exists, ifPresent, readTextIfPresent } from "./files.ts";
import { IS_WINDOWS } from "./build.ts";
import { basename, dirname, join, resolve, sep } from "./pathname.ts";

/** An environment variable, where blank counts as unset. */
export function env(name: string): string | undefined {
  return Deno.env.get(name)?.trim() || undefined;
}

/** On Windows, apps ignore the HOME that Git Bash sets. */
const HOME_VARIABLE = IS_WINDOWS ? "USERPROFILE" : "HOME";

export const homeDirIfSet = (): string | undefined => env(HOME_VARIABLE);

export function homeDir(): string {
  const home = homeDirIfSet();
  if (home) return home;
  throw new TincanError(`${HOME_VARIABLE} is not set`, {
    hint: "set it to this account's home folder",
  });
}

/** An absolute path for one that a person typed where no shell expands `~/`. */
export function expandPath(path: string): string {
  const isInHome = path.startsWith("~/") || path.startsWith(`~${sep}`);
  return isInHome ? join(homeDir(), path.slice(2)) : resolve(path);
}

/** Whether a word names a file by its place, and not only by its name. */
export const isPath = (word: string): boolean => word.includes("/") || word.includes(sep);

/** Whether `path` is somewhere below the folder `dir`. */
export function isBelow(path: string, dir: string): boolean {
  if (!IS_WINDOWS) return path.startsWith(`${dir}/`);
  return join(path).toLowerCase().startsWith(join(dir, sep).toLowerCase());
}

/** On Windows one folder has many spellings, and each program may be started with another. */
export function usualSpelling(dir: string): string {
  return IS_WINDOWS ? ifPresent(() => Deno.realPathSync(dir)) ?? dir : dir;
}

/** A path as people write it, with `~` for the home folder. */
export function shortPath(path: string): string {
  return isBelow(path, homeDir()) ? `~${path.slice(homeDir().length)}` : path;
}

export function userConfigDir(): string {
  if (Deno.build.os === "darwin") return join(homeDir(), "Library", "Application Support");
  if (IS_WINDOWS) return env("APPDATA") ?? join(homeDir(), "AppData", "Roaming");
  return env("XDG_CONFIG_HOME") ?? join(homeDir(), ".config");
}

export function defaultStateDir(): string {
  return join(userConfigDir(), "tincan-relay");
}

export const ADMIN_SOCKET = "admin.sock";
export const AGENT_SOCKET = "relay.sock";
export const DIST_DIR = "dist";

export const ROOM_DIR = ".tincan";
export const ROOM_DATABASE = "room.db";

/**
 * The `.tincan` folder to use, which need not exist yet. It is in the first of: the folder `named`,
 * the enclosing git repository, the nearest folder above that has a room, the working folder.
 */
export function findRoom(named: string | undefined): string {
  if (named) {
    const project = ifPresent(() => Deno.realPathSync(expandPath(named)));
    if (project && Deno.statSync(project).isDirectory) {
      return basename(project) === ROOM_DIR ? project : join(project, ROOM_DIR);
    }
    throw new TincanError(`--room ${named} is not a folder`, { hint: "name the project's folder" });
  }
  const start = usualSpelling(Deno.cwd());
  const folders = upFrom(start);
  const checkout = folders.find((dir) => exists(join(dir, ".git")));
  const inUse = (dir: string): boolean => exists(join(dir, ROOM_DIR, ROOM_DATABASE));
  return join(checkout ? mainWorktreeOf(checkout) : folders.find(inUse) ?? start, ROOM_DIR);
}

/** A folder and its parents, up to but without the home folder, which may be a dotfiles repo. */
function upFrom(start: string): string[] {
  const home = ifPresent(() => Deno.realPathSync(homeDirIfSet() ?? "/")) ?? "/";
  const folders = [];
  for (let dir = start; !join(home, sep).startsWith(join(dir, sep)); dir = dirname(dir)) {
    folders.push(dir);
    // The top of a drive that the home folder is not on.
    if (dir === dirname(dir)) break;
  }
  return folders;
}

/** A linked worktree's `.git` is a file that leads to the repository which they all share. */
function mainWorktreeOf(checkout: string): string {
  const dotGit = join(checkout, ".git");
  if (!Deno.statSync(dotGit).isFile) return checkout;
  const gitDir = resolve(checkout, Deno.readTextFileSync(dotGit).replace(/^gitdir:/, "").trim());
  const common = readTextIfPresent(join(gitDir, "commondir"))?.trim();
  if (!common) return checkout;
  const repository = Deno.realPathSync(resolve(gitDir, common));
  return basename(repository) === ".git" ? dirname(repository) : repository;
}
