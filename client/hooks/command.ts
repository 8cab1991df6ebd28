/** What `tincan setup` writes into an app's hooks. */
import { shellLine, shellVariables } from "../../host/programs.ts";
import { selfCommand, selfEnv } from "../../host/self.ts";
import type { ReadSetting, SetupOptions } from "../apps/app.ts";
import { IS_WINDOWS } from "../../host/build.ts";

/** A hook that takes longer than this is ended by its app. */
export const HOOK_TIME_LIMIT_SECONDS = 10;

/** The shell command that the app runs at this event. On Windows that shell is PowerShell. */
export function hookCommand(
  app: string,
  event: string,
  { server, place: { file, keyPath } }: SetupOptions,
  read: ReadSetting,
): string {
  const variables = selfEnv();
  // The hook must look where the server does.
  const home = server.env.TINCAN_HOME ??
    read({ file, keyPath: [...keyPath, "env", "TINCAN_HOME"] });
  if (typeof home === "string") variables.TINCAN_HOME = home;
  if (IS_WINDOWS) {
    const line = shellLine([...selfCommand(), "hook", app, event]);
    return `${shellVariables(variables)}try { ${line} } catch {}; exit 0`;
  }
  const settings = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
  const prefix = settings.length > 0 ? ["env", ...settings] : [];
  // Gemini CLI refuses every prompt if a hook cannot be run, as when tincan has been removed.
  return `${shellLine([...prefix, ...selfCommand(), "hook", app, event])} || true`;
}
