/** What a command does differently when a service manager has started it. */
import { MINUTE } from "../../protocol/duration.ts";
import { explain, hasCode } from "../../protocol/errors.ts";
import { MIB } from "../../protocol/limits.ts";
import { warn } from "../cli/terminal.ts";
import { ifPresent } from "../files.ts";
import { env } from "../paths.ts";
import { LOG_VARIABLE, SERVICE_VARIABLE } from "./service.ts";

const MAX_LOG_BYTES = 5 * MIB;

export async function runService(run: () => Promise<number | void>): Promise<number | void> {
  const isManaged = env(SERVICE_VARIABLE) ?? env("SYSTEMD_EXEC_PID") === String(Deno.pid);
  const log = env(LOG_VARIABLE);
  // The programs that it starts are not services.
  for (const name of [SERVICE_VARIABLE, LOG_VARIABLE]) Deno.env.delete(name);
  using _ = log ? boundLog(log) : undefined;
  try {
    return await run();
  } catch (error) {
    const isOffTeam = hasCode(error, "not_joined") || hasCode(error, "not_joined_here");
    if (!isManaged || !isOffTeam) throw error;
    warn(`${explain(error)}. This service has stopped, so start it again after that.`);
    // launchd restarts a job after any other code.
    return 0;
  }
}

/** Keeps a log that others append to short, by moving its end to `PATH.1` whenever it is too long. */
export function boundLog(path: string): Disposable {
  const trim = (): void => {
    try {
      using file = ifPresent(() => Deno.openSync(path, { read: true, write: true }));
      if (!file || file.statSync().size <= MAX_LOG_BYTES) return;
      const end = new Uint8Array(MAX_LOG_BYTES);
      file.seekSync(-MAX_LOG_BYTES, Deno.SeekMode.End);
      const length = file.readSync(end) ?? 0;
      // Its writers keep it open, so it cannot be renamed.
      file.truncateSync(0);
      Deno.writeFileSync(`${path}.1`, end.subarray(0, length), { mode: 0o600 });
    } catch (error) {
      warn(`cannot shorten ${path}: ${explain(error)}`);
    }
  };
  trim();
  const timer = setInterval(trim, MINUTE);
  return { [Symbol.dispose]: () => clearInterval(timer) };
}
