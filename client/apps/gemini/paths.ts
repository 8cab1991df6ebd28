import { join } from "../../../host/pathname.ts";
import { env, homeDir } from "../../../host/paths.ts";

export const geminiDir = (home = env("GEMINI_CLI_HOME")): string =>
  join(home ?? homeDir(), ".gemini");
