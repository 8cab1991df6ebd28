import { explain } from "../protocol/tincan_error.ts";
import { sleep } from "../host/clock.ts";
import { errorFields } from "../host/log.ts";
import type { Engine } from "./engine.ts";

/** Work that the relay repeats in the background. */
export interface Duty {
  name: string;
  everyMs: number;
  run(): void | Promise<void>;
}

/** Runs a duty now and then until the relay stops. A lasting failure is logged once. */
export async function keepDoing(
  { clock, log, stopping }: Pick<Engine, "clock" | "log" | "stopping">,
  duty: Duty,
): Promise<void> {
  let lastFailure: string | undefined;
  while (!stopping.aborted) {
    try {
      await duty.run();
      if (lastFailure) log("recovered", { duty: duty.name });
      lastFailure = undefined;
    } catch (error) {
      if (stopping.aborted) return;
      if (explain(error) !== lastFailure) log("failed", { duty: duty.name, ...errorFields(error) });
      lastFailure = explain(error);
    }
    await sleep(clock, duty.everyMs, stopping);
  }
}
