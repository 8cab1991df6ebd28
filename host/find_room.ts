import { basename, dirname, join, resolve } from "node:path";
import { TincanError } from "../protocol/tincan_error.ts";
import { exists, ifPresent, readTextIfPresent } from "./files.ts";
import { env, expandPath } from "./paths.ts";

export const ROOM_DIR = ".tincan";
export const ROOM_DATABASE = "room.db";

/**
 * The `.tincan` folder to use, which need not exist yet: that of the project `named`, else of the
 * git repository around here, else the nearest that is in use, else one in this folder.
 */
export function findRoom(named: string | undefined): string {
  if (named) {
    const project = ifPresent(() => Deno.realPathSync(expandPath(named)));
    if (project && Deno.statSync(project).isDirectory) {
      return basename(project) === ROOM_DIR ? project : join(project, ROOM_DIR);
    }
    throw new TincanError(`--room ${named} is not a folder`, { hint: "name the project's folder" });
  }
  const folders = upFrom(Deno.cwd());
  const checkout = folders.find((dir) => exists(join(dir, ".git")));
  const inUse = (dir: string): boolean => exists(join(dir, ROOM_DIR, ROOM_DATABASE));
  return join(checkout ? mainWorktreeOf(checkout) : folders.find(inUse) ?? Deno.cwd(), ROOM_DIR);
}

/** Stops short of the home folder: a repository of dotfiles there is not every project's room. */
function upFrom(start: string): string[] {
  const home = ifPresent(() => Deno.realPathSync(env("HOME") ?? "/")) ?? "/";
  const folders = [];
  for (let dir = start; !`${home}/`.startsWith(join(dir, "/")); dir = dirname(dir)) {
    folders.push(dir);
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
