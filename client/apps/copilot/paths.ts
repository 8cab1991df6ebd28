import { join } from "node:path";
import { env, homeDir } from "../../../host/paths.ts";

export const copilotDir = (dir = env("COPILOT_HOME")): string => dir ?? join(homeDir(), ".copilot");
