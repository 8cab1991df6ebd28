import { join } from "node:path";
import { explain } from "../../protocol/tincan_error.ts";
import { PrivateSettings } from "../../host/private_settings.ts";
import { parseRules } from "../approval/gates.ts";
import type { Engine } from "../engine.ts";

/** What is wrong with the files that the owner edits. Otherwise only the relay's log would say. */
export function settingsFaults({ dir, wakeSettings }: Engine): string[] {
  return [
    ...faultOf(
      () => new PrivateSettings(join(dir, "approval.json"), parseRules),
      "requests are held or refused",
    ),
    ...faultOf(() => wakeSettings.readAfresh(), "the last good copy is in use"),
  ];
}

function faultOf(read: () => unknown, meanwhile: string): string[] {
  try {
    read();
    return [];
  } catch (error) {
    return [`${explain(error)}. Until it is corrected, ${meanwhile}.`];
  }
}
