import { join } from "node:path";
import { env, homeDir } from "../../../host/paths.ts";

export const hermesDir = (dir = env("HERMES_HOME")): string => dir ?? join(homeDir(), ".hermes");
