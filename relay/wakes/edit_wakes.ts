/** The owner's changes to wake.json. */
import { refuse } from "../../protocol/refusals.ts";
import { editSettings, type Settings } from "../edit_settings.ts";
import { type Engine, record } from "../engine.ts";
import { joinedAgent } from "../team/members.ts";
import { parseWakeSettings } from "./wake_settings.ts";

/** Replaces the agent's entry. */
export async function setWake(
  engine: Engine,
  admin: string,
  name: string,
  entry: Settings,
): Promise<void> {
  joinedAgent(engine, name);
  editWakes(engine, (file) => file[name] = entry);
  const detail = { name, method: engine.wakeSettings.value.get(name)!.method };
  await engine.store.db.write(() => record(engine, "wake_set", { actor: admin, detail }));
}

/** The name need not be on the team any more. */
export async function removeWake(engine: Engine, admin: string, name: string): Promise<void> {
  editWakes(engine, (file) => {
    if (!Object.hasOwn(file, name)) throw refuse.noSuchSetting("wake for", name, Object.keys(file));
    delete file[name];
  });
  const detail = { name };
  await engine.store.db.write(() => record(engine, "wake_removed", { actor: admin, detail }));
}

/** Gives the entry of `name`, if it has one, to `names` instead. */
export function replaceInWakes(engine: Engine, name: string, names: string[]): void {
  editWakes(engine, (file) => {
    if (!Object.hasOwn(file, name)) return;
    for (const one of names) file[one] = file[name];
    if (!names.includes(name)) delete file[name];
  });
}

function editWakes({ wakeSettings }: Engine, change: (file: Settings) => void): void {
  editSettings(wakeSettings.path, parseWakeSettings, change);
  wakeSettings.refresh();
}
