import { join } from "node:path";
import { env, homeDir } from "../../../host/paths.ts";

export const geminiDir = (): string => join(env("GEMINI_CLI_HOME") ?? homeDir(), ".gemini");
