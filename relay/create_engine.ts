import { WRONG_CODES_PER_MINUTE } from "../protocol/limits.ts";
import { PrivateSettings } from "../host/json_file.ts";
import { join } from "../host/pathname.ts";
import { DIST_DIR } from "../host/paths.ts";
import { Checkpoint } from "./audit.ts";
import { Offer } from "./dist/offer.ts";
import type { Engine, Mailbox } from "./engine.ts";
import type { Network } from "./network.ts";
import type { RelayKeys } from "./relay_key.ts";
import { RateLimiter } from "./throttle.ts";
import { isPushTarget, readWakeSettings } from "./wakes/wake_settings.ts";

/** Adds to a mailbox what the routes need besides. */
export function createEngine(
  mailbox: Mailbox,
  { dir, keys, network, dist }: { dir: string; keys?: RelayKeys; network: Network; dist?: string },
): Engine {
  const wakeSettings = new PrivateSettings(join(dir, "wake.json"), readWakeSettings);
  return {
    ...mailbox,
    wakeMethodOf: (name) => wakeSettings.value.get(name)?.method,
    wakeCapOf(name) {
      const target = wakeSettings.value.get(name);
      return isPushTarget(target) ? target.maxPerHour : undefined;
    },
    keys,
    dir,
    network,
    offer: new Offer(dist ?? join(dir, DIST_DIR)),
    wakeSettings,
    allowlistFaults: new Map(),
    checkpoint: new Checkpoint(join(dir, "audit.checkpoint"), mailbox.store.audit),
    wrongCodes: new RateLimiter(WRONG_CODES_PER_MINUTE),
  };
}
