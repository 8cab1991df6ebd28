import { env, expandPath } from "../../../host/paths.ts";

export const codexHome = (named = env("CODEX_HOME")): string => expandPath(named || "~/.codex");

/** The MCP capability in which tincan's server gives its process id. */
export const PROCESS_CAPABILITY = "agent-tincan/process";
