/** Changing a settings file in the state folder, as the owner could by hand. */
import { explain, TincanError } from "../protocol/errors.ts";
import { refuse } from "../protocol/refusals.ts";
import { ifPresent } from "../host/files.ts";
import { PrivateSettings, readJsonObject, withPlainKeys } from "../host/json_file.ts";
import { rewriteFile } from "../host/rewrite_file.ts";

export type Settings = Record<string, unknown>;

/**
 * Lets `change` edit the file's object, and saves it if `parse` accepts the result. A file that
 * the relay would not accept now is refused, so that nothing which the owner wrote is lost.
 */
export function editSettings(
  path: string,
  parse: (file: Settings, path: string) => unknown,
  change: (file: Settings) => void,
): void {
  const read = (): Settings => {
    const file = readJsonObject(path, "correct it on the relay's host");
    parse(file, path);
    return withPlainKeys(file, path);
  };
  const file = refusingAs(refuse.brokenSettings, () => new PrivateSettings(path, read).value);
  const before = JSON.stringify(file);
  change(file);
  if (JSON.stringify(file) === before) return;
  refusingAs(refuse.malformed, () => parse(file, path));
  const isEmpty = Object.keys(file).length === 0;
  if (isEmpty && ifPresent(() => Deno.lstatSync(path))?.isFile) return Deno.removeSync(path);
  refusingAs(refuse.brokenSettings, () => rewriteFile(path, `${JSON.stringify(file, null, 2)}\n`));
}

export function refusingAs<T>(refusal: (problem: string) => TincanError, attempt: () => T): T {
  try {
    return attempt();
  } catch (error) {
    throw error instanceof TincanError ? refusal(explain(error)) : error;
  }
}
