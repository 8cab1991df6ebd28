/** What `tincan setup --remove` does: the reverse of setup_app.ts. */
import { explain, isExpected, TincanError } from "../../protocol/errors.ts";
import { warn } from "../../host/cli/terminal.ts";
import { exists, readTextIfPresent, removeEmptyDir, removeIfPresent } from "../../host/files.ts";
import { isObject } from "../../host/json_file.ts";
import { dirname } from "../../host/pathname.ts";
import { shortPath } from "../../host/paths.ts";
import { installedServices, removeService, serviceManager } from "../../host/service/manage.ts";
import type { App, Edit, Step } from "../apps/app.ts";
import { defaultConfigPath, namesOf, readConfig } from "../config.ts";
import { readSetting } from "./config_file.ts";
import { configOf, type Entry, findEntries, serverPlace } from "./entries.ts";
import type { KeyPath } from "./key_path.ts";
import { MCP_SERVER_NAME as NAME, mcpEntry } from "./mcp_entry.ts";
import { attachmentDirs } from "./setup_app.ts";
import { takeBack } from "./take_back.ts";

/** One thing to take away. */
export interface Removal {
  what: string;
  remove(): unknown;
}

export interface RemovalPlan {
  removals: Removal[];
  /** What is left alone, and why. */
  kept: string[];
}

/**
 * With `configPath`, the entries that `setup` wrote or would repair for that agent, and its
 * listener. Without, every entry in the user's own files, and no listener.
 */
export async function planRemoval(app: App, configPath?: string): Promise<RemovalPlan> {
  const { entries, unreadable } = findEntries([app]);
  if (unreadable[0]) return failing(`tincan from ${app.label}`, new TincanError(unreadable[0]));
  // A project's own files may be shared with other people.
  const isOurs = (entry: Entry): boolean =>
    app.config.userFiles().includes(entry.file) && (!configPath ||
      (!entry.project && (entry.name === NAME || configOf(entry) === configPath)));
  const describe = ({ name, file }: Entry): string => `the entry "${name}" in ${shortPath(file)}`;
  const ours = entries.filter(isOurs);
  try {
    const steps = await everyStep(app);
    const configs = configPath ? [configPath, ...ours.flatMap((one) => configOf(one) ?? [])] : [];
    return {
      removals: [
        ...listenerRemovals(app, steps, configs),
        ...steps.flatMap((step) => "edit" in step ? settingRemoval(step) : []),
        ...steps.flatMap((step) => "write" in step ? fileRemoval(step.write) : []),
        ...configPath ? [] : folderRemoval(app.leftByRuns?.()),
        ...ours.map((entry) => ({ what: describe(entry), remove: () => takeBack(entry) })),
      ],
      kept: entries.filter((entry) => !isOurs(entry))
        .map((entry) => `${describe(entry)}, which setup did not write`),
    };
  } catch (error) {
    if (!isExpected(error)) throw error;
    return failing(`tincan from ${app.label}`, error);
  }
}

function folderRemoval(dir: string | undefined): Removal[] {
  if (!dir || !exists(dir)) return [];
  return [{ what: shortPath(dir), remove: () => Deno.removeSync(dir, { recursive: true }) }];
}

function failing(what: string, error: Error): RemovalPlan {
  return { removals: [{ what, remove: () => Promise.reject(error) }], kept: [] };
}

/** All that `setup` can do for the app. */
function everyStep(app: App): Step[] | Promise<Step[]> {
  const [server, place] = [mcpEntry(defaultConfigPath()), serverPlace(app)];
  const options = { agent: "", server, place, allowTools: true, joined: true };
  return app.setup({ ...options, attachmentDirs: attachmentDirs() }, () => undefined);
}

function settingRemoval({ edit: { file, keyPath }, shown }: Edit): Removal[] {
  const find = (): KeyPath[] => ourItems(readSetting({ file, keyPath }), shown, keyPath);
  const remove = (): void => {
    // Later items of a list go first, so that the earlier ones keep their places.
    for (const keyPath of find().reverse()) takeBack({ file, keyPath });
  };
  const what = `tincan's part of "${keyPath.join(".")}" in ${shortPath(file)}`;
  return find().length > 0 ? [{ what, remove }] : [];
}

/** The items of the lists in `value` that are ours: one of `shown`, a hook, or a group of only those. */
function ourItems(value: unknown, shown: unknown, keyPath: KeyPath): KeyPath[] {
  const isOurs = (item: unknown): boolean =>
    !isObject(item) ? Array.isArray(shown) && shown.includes(item) : item.name === NAME ||
      Array.isArray(item.hooks) && item.hooks.length > 0 && item.hooks.every(isOurs);
  if (Array.isArray(value)) {
    return value.flatMap((item, at) =>
      isOurs(item) ? [[...keyPath, at]] : ourItems(item, shown, [...keyPath, at])
    );
  }
  return Object.entries(isObject(value) ? value : {})
    .flatMap(([key, inner]) => ourItems(inner, shown, [...keyPath, key]));
}

/** Of a file that tincan wrote, and of its folder if that is then empty. */
export function fileRemoval(path: string): Removal[] {
  const remove = (): void => {
    removeIfPresent(path);
    removeEmptyDir(dirname(path));
  };
  return exists(path) ? [{ what: shortPath(path), remove }] : [];
}

export function serviceRemoval(name: string): Removal {
  const manager = serviceManager({ system: false });
  const what = `the service ${shortPath(manager.pathOf(name))}`;
  return { what, remove: () => removeService(manager, name) };
}

/** Those listeners of these configs' agents that start this app. */
function listenerRemovals(app: App, steps: Step[], configs: string[]): Removal[] {
  const manager = serviceManager({ system: false });
  const names = configs.flatMap((path) => namesOf(readConfig(path))).map((name) =>
    `listen-${name}`
  );
  const starts = steps.flatMap((step) => "listener" in step ? step.listener[1] : [])
    .concat(Object.keys(app.presets ?? {}));
  const startsApp = (name: string): boolean => {
    const words: string[] = [];
    manager.editCommand(
      readTextIfPresent(manager.pathOf(name)) ?? "",
      (word) => void words.push(word),
    );
    return words.some((word, at) => /^--(run|exec)$/.test(word) && starts.includes(words[at + 1]!));
  };
  return installedServices(manager).filter((name) => names.includes(name) && startsApp(name))
    .map(serviceRemoval);
}

/** Tries each, whatever becomes of the others. */
export async function removeAll(
  removals: Removal[],
): Promise<{ removed: string[]; failed: string[] }> {
  const outcome = { removed: [] as string[], failed: [] as string[] };
  for (const { what, remove } of removals) {
    try {
      await remove();
      outcome.removed.push(what);
    } catch (error) {
      if (!isExpected(error)) throw error;
      outcome.failed.push(what);
      warn(`could not remove ${what}: ${explain(error)}`);
    }
  }
  return outcome;
}
