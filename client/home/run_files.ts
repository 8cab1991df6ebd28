/** What runs keep on this machine, and the credentials that they are given. */
import { readTextIfPresent } from "../../host/files.ts";
import { PrivateSettings } from "../../host/json_file.ts";
import { join } from "../../host/pathname.ts";
import { env } from "../../host/paths.ts";
import { shellWord } from "../../host/programs.ts";
import { tincanHome } from "../apps/records.ts";
import { IS_WINDOWS } from "../../host/build.ts";

export const runsDir = (): string => tincanHome("runs");
export const outputPathOf = (runId: string): string => join(runsDir(), `${runId}.log`);
export const credentialsPath = (): string => tincanHome("credentials.env");

/** The names of variables that hold secrets. */
export const SECRET_NAME = /(^|_)(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_|$)/i;

/** What the owner has put there for runs, which start with no shell to give them anything. */
export function savedCredentials(): Record<string, string> {
  const { parseEnv } = process.getBuiltinModule("node:util");
  const read = (path: string) => parseEnv(readTextIfPresent(path) ?? "") as Record<string, string>;
  return new PrivateSettings(credentialsPath(), read).value;
}

const MODEL_VENDOR =
  /^(ANTHROPIC|CLAUDE_CODE_OAUTH|OPENAI|CODEX|GEMINI|GOOGLE|COPILOT|GH|GITHUB|OPENROUTER|DASHSCOPE|AWS|AZURE)_/;

/** Says which of this shell's credentials others will lack, and how to give them. */
export function missingCredentialsText(who: string): string | undefined {
  const saved = savedCredentials();
  const isCredential = (name: string): boolean =>
    name === "SSH_AUTH_SOCK" || /_API_KEY$/.test(name) ||
    (MODEL_VENDOR.test(name) && (SECRET_NAME.test(name) || name.endsWith("_BASE_URL")));
  const missing = Object.keys(Deno.env.toObject())
    .filter((name) => env(name) && isCredential(name) && !(name in saved)).sort();
  if (missing.length === 0) return undefined;
  const lack = `${who} lack this shell's ${missing.join(", ")}. To give them to every run:\n`;
  if (IS_WINDOWS) {
    const lines = missing.map((name) => `"${name}='$env:${name}'"`).join(", ");
    return `${lack}  ${lines} | Add-Content -Encoding UTF8 ${shellWord(credentialsPath())}`;
  }
  const lines = missing.map((name) => `"${name}='$${name}'"`).join(" ");
  return `${lack}  (umask 077; mkdir -p ${shellWord(tincanHome())}; ` +
    `printf '%s\\n' ${lines} >> ${shellWord(credentialsPath())})`;
}
