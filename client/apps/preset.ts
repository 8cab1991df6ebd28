/** What the apps' presets for `listen --run` share. */
import { makePrivateDir } from "../../host/files.ts";
import { join } from "../../host/pathname.ts";
import { env, expandPath, homeDir } from "../../host/paths.ts";

export const MAIL_PROMPT = "You have been sent mail through tincan. Call check_inbox. " +
  "First finish any work that was waiting on a reply it shows. Then do each request and answer it " +
  "with the reply tool, using status failed or declined if you cannot do it. " +
  "Call check_inbox again until there is no mail: the next run will remember none of this.";

/** The folder that a run starts in, which is made if it is missing. */
export function workDir(variable: string, nameInHome: string): string {
  const dir = expandPath(env(variable) ?? join(homeDir(), nameInHome));
  makePrivateDir(dir);
  return dir;
}
