import { join } from "../../../host/pathname.ts";
import { env, homeDir } from "../../../host/paths.ts";

export const copilotDir = (dir = env("COPILOT_HOME")): string => dir ?? join(homeDir(), ".copilot");
