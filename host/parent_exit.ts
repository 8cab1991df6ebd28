import { sleep, systemClock } from "./clock.ts";

const CHECK_MS = 500;

/** Resolves when the process that started this one has ended. */
export async function parentExit(): Promise<void> {
  const parent = Deno.ppid;
  while (Deno.ppid === parent) await sleep(systemClock, CHECK_MS);
}
