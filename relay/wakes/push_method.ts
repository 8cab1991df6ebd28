/** What a file in methods/ provides, and the kinds of setting that it can use. */
import * as z from "zod";
import { TincanError } from "../../protocol/errors.ts";

interface WakeRequest {
  url: string;
  headers: Record<string, string>;
  body: string;
}

/** One way for the relay to wake an agent. To add one, list it in wake_settings.ts. */
export interface PushMethod<Settings = unknown> {
  /** Its keys in wake.json, besides `method` and `max_per_hour`. */
  schema: z.ZodObject & z.ZodType<Settings>;
  /** The POST that carries `text`. A retry must give the same bytes. */
  request(settings: Settings, text: string): WakeRequest;
  /** What to blank out if the receiver's answer repeats it. */
  secrets(settings: Settings): (string | undefined)[];
}

export const textSetting = z.string({
  error: ({ input }) => input === undefined ? "is missing" : "must be a string",
}).trim().min(1, "is blank");

export const tokenSetting = textSetting.regex(
  /^[\x20-\x7e]*$/,
  "must be printable ASCII, as it goes in a header",
);

export const urlSetting = textSetting.refine(
  (typed) => /^https?:$/.test(URL.parse(typed)?.protocol ?? ""),
  "must be an http:// or https:// URL",
);

/** An error names the key, and never its value. */
export function parseSetting<T>(schema: z.ZodType<T>, entry: unknown, where: string): T {
  const { data, error } = schema.safeParse(entry);
  if (!error) return data;
  const { path, message } = error.issues[0]!;
  throw new TincanError(`${where}: "${path.join(".")}" ${message}`);
}
