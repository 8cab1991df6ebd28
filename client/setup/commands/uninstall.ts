import { TincanError } from "../../../protocol/errors.ts";
import { type Command, defineCommand } from "../../../host/cli/command.ts";
import { escapeText, print, report } from "../../../host/cli/terminal.ts";
import { exists, ifPresent, lockIfFree, namesInDir, removeEmptyDir } from "../../../host/files.ts";
import { packedCacheDir } from "../../../host/packed_cache.ts";
import { basename, join } from "../../../host/pathname.ts";
import { defaultStateDir, shortPath, userConfigDir } from "../../../host/paths.ts";
import { selfCommand, selfPath } from "../../../host/self.ts";
import { installedServices, serviceManager } from "../../../host/service/manage.ts";
import { APPS } from "../../apps/lookup.ts";
import { tincanHome } from "../../apps/records.ts";
import {
  planRemoval,
  type Removal,
  type RemovalPlan,
  removeAll,
  serviceRemoval,
} from "../remove_app.ts";
import { accountConfigs } from "../../config.ts";
import { removeExecutable } from "../../../host/executable_file.ts";

/** TINCAN_HOME may name a folder that holds other things too. These are tincan's in it. */
const IN_HOME =
  /^(home|sessions|peers|turns|hooks|dashboard|runs|worktrees|workspaces|credentials\.env|messages\..*)$/;

/** `others` find what the features that this folder cannot import have installed. */
export function uninstallCommand(others: (() => Removal[])[]): Command {
  return defineCommand({
    usage: "",
    description: "Takes tincan out of your apps, removes its services, and deletes the program.\n" +
      "It lists all that and asks first. Mail, configs and a relay's state stay unless you --purge.",
    options: {
      purge: { help: "delete that data too, except git worktrees" },
      yes: { short: "y", help: "do not ask" },
      print: { help: "only list" },
    },
    examples: ["tincan uninstall", "tincan uninstall --purge --yes"],
    async run({ flags }) {
      const apps = await Promise.all(APPS.map((app) => planRemoval(app)));
      const first = [
        ...installedServices(serviceManager({ system: false })).map(serviceRemoval),
        ...apps.flatMap(({ removals }) => removals),
        ...others.flatMap((find) => find()),
      ];
      const data = planData(flags.purge);
      const last = [...data.removals, ...programRemovals()];
      const kept = [...[...apps, data].flatMap(({ kept }) => kept), ...keptElsewhere()];

      const planned = [...first, ...last].map(({ what }) => what);
      const text = [listText("This removes:", planned), listText("It keeps:", kept)].join("") ||
        "There is nothing to remove.\n";
      if (flags.print || planned.length === 0) {
        return await report(flags, { planned, kept }, `${text}Nothing was changed.`);
      }
      if (!flags.json) await print(text);
      if (!flags.yes && !(Deno.stdin.isTerminal() && !flags.json && confirm("Go on?"))) {
        throw new TincanError("nothing was removed", {
          hint: "to go on without asking, add --yes",
        });
      }

      const outcomes = [await removeAll(first)];
      // An app that still needs the program, as Codex does to start at all, must find it.
      if (outcomes[0]!.failed.length === 0) outcomes.push(await removeAll(last));
      const removed = outcomes.flatMap((one) => one.removed);
      const failed = outcomes.flatMap((one) => one.failed);
      const closing = failed.length > 0
        ? "Some of it is left. Correct what is named above, then run this again."
        : "tincan is uninstalled. Restart any app that is open.";
      await report(flags, { removed, failed, kept }, closing);
      return failed.length > 0 ? 1 : 0;
    },
  });
}

function listText(title: string, items: string[]): string {
  return items.length > 0 ? escapeText(`${[title, ...items].join("\n  ")}\n`) : "";
}

function keptElsewhere(): string[] {
  return [
    ...accountConfigs().map(({ config: { agent } }) =>
      `${agent}'s place on its team; to give that up, first run: tincan leave --agent ${agent}`
    ),
    ...installedServices(serviceManager({ system: true })).map((name) =>
      `a system service; to remove it, first run: sudo tincan service uninstall ${name} --system`
    ),
  ];
}

function programRemovals(): Removal[] {
  const [program, cache] = [selfPath(), packedCacheDir()];
  const linkAndFile = new Set(program ? [...selfCommand(), program] : []);
  return [
    ...[...linkAndFile].map((path) => ({
      what: shortPath(path),
      remove: () => removeExecutable(path),
    })),
    ...exists(cache)
      ? [{ what: shortPath(cache), remove: () => Deno.removeSync(cache, { recursive: true }) }]
      : [],
  ];
}

function planData(purge: boolean): RemovalPlan {
  const folders = [
    { dir: defaultStateDir(), holds: "the relay's state" },
    { dir: join(userConfigDir(), "tincan"), holds: "agents' configs and files" },
    { dir: tincanHome(), holds: "this machine's mail" },
  ].filter(({ dir }) => exists(dir));
  const describe = ({ dir, holds }: typeof folders[0]): string => `${shortPath(dir)} (${holds})`;
  if (!purge) return { removals: [], kept: folders.map((one) => `${describe(one)}; see --purge`) };
  return {
    removals: folders.map((one) => ({ what: describe(one), remove: () => purgeFolder(one.dir) })),
    kept: folders.flatMap(({ dir }) => ownPaths(dir).flatMap(worktreesIn))
      .map((path) => `${shortPath(path)}, a git worktree, which may hold unmerged work`),
  };
}

function ownPaths(dir: string): string[] {
  const real = ifPresent(() => Deno.realPathSync(dir)) ?? dir;
  const isAllOurs = /^\.?tincan(-relay)?$/.test(basename(real)) && !exists(join(dir, ".git"));
  return namesInDir(dir).filter((name) => isAllOurs || IN_HOME.test(name))
    .map((name) => join(dir, name));
}

function worktreesIn(path: string): string[] {
  if (!ifPresent(() => Deno.lstatSync(path))?.isDirectory) return [];
  if (exists(join(path, ".git"))) return [path];
  return namesInDir(path).flatMap((name) => worktreesIn(join(path, name)));
}

function purgeFolder(dir: string): void {
  const lockPath = join(dir, "relay.lock");
  using lock = lockIfFree(lockPath);
  if (!lock && exists(lockPath)) {
    throw new TincanError("a relay is using it", { hint: "stop that relay first" });
  }
  ownPaths(dir).forEach(removeExceptWorktrees);
  removeEmptyDir(dir);
}

function removeExceptWorktrees(path: string): void {
  const [worktree] = worktreesIn(path);
  if (!worktree) ifPresent(() => Deno.removeSync(path, { recursive: true }));
  else if (worktree !== path) {
    for (const name of namesInDir(path)) removeExceptWorktrees(join(path, name));
  }
}
