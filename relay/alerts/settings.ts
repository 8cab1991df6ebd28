/** alerts.json, which says where alerts go. Its values are secrets: never show or log them. */
import * as z from "zod";
import { suggest, TincanError } from "../../protocol/errors.ts";
import { PrivateSettings, readJsonObject, withPlainKeys } from "../../host/json_file.ts";
import { exists } from "../../host/files.ts";
import { parseSetting, textSetting, tokenSetting, urlSetting } from "../wakes/push_method.ts";

const METHODS = ["ntfy", "url", "exec"] as const;

const schema = z.object({
  ntfy: urlSetting.pipe(
    z.string().refine(
      (url) => /\/[\w-]{1,64}\/*$/.test(new URL(url).pathname),
      "must end in a topic of up to 64 letters, digits, - and _, as in https://ntfy.sh/TOPIC",
    ),
  ).optional(),
  url: urlSetting.optional(),
  exec: textSetting.refine((command) => !command.includes("\0"), "has a NUL").optional(),
  bearer_token: tokenSetting.optional(),
  with_text: z.boolean("must be true or false").default(false),
});

export type AlertSettings = z.infer<typeof schema> & { method: typeof METHODS[number] };

/** Undefined if alerts are off. Throws if the file is invalid, or others can read or change it. */
export function readAlertSettings(path: string): AlertSettings | undefined {
  if (!exists(path)) return undefined;
  const read = (): AlertSettings =>
    parseAlertSettings(readJsonObject(path, "run `tincan alerts set` again"), path);
  return new PrivateSettings(path, read).value;
}

export function parseAlertSettings(typed: Record<string, unknown>, where: string): AlertSettings {
  const file = withPlainKeys(typed, where);
  const keys = Object.keys(schema.shape);
  const unknown = Object.keys(file).find((key) => !keys.includes(key));
  if (unknown !== undefined) {
    throw new TincanError(`${where}: "${unknown}" is not a key`, {
      hint: suggest(unknown, keys, "Keys"),
    });
  }
  const settings = parseSetting(schema, file, where);
  const [method, another] = METHODS.filter((one) => settings[one] !== undefined);
  if (method && !another) return { ...settings, method };
  throw new TincanError(`${where} must have exactly one of ${METHODS.join(", ")}`);
}
