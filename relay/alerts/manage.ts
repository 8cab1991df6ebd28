/** What the owner's `alerts` commands do. */
import { explain, TincanError } from "../../protocol/errors.ts";
import { refuse } from "../../protocol/refusals.ts";
import type { WakeReport } from "../../protocol/wire.ts";
import { removeIfPresent, writePrivateFile } from "../../host/files.ts";
import { newKey } from "../../host/random.ts";
import type { Caller } from "../caller.ts";
import { refusingAs, type Settings } from "../edit_settings.ts";
import { type Engine, record } from "../engine.ts";
import type { AlertTry } from "../store/alert_table.ts";
import { saveTry } from "./alerter.ts";
import { dashboardUrl, deliver } from "./deliver.ts";
import { type AlertSettings, parseAlertSettings, readAlertSettings } from "./settings.ts";

/** It has no secret: of a URL only the host, and nothing of a command. */
export interface AlertStatus {
  /** Missing if alerts are off, or their file is broken. */
  method?: AlertSettings["method"];
  host?: string;
  with_text?: boolean;
  /** Why alerts.json cannot be used. */
  problem?: string;
  last?: AlertTry;
  unsent: number;
  /** Where their links lead, if they have any. */
  dashboard?: string;
}

export function alertStatus(engine: Engine): AlertStatus {
  const { alerts } = engine.store;
  const facts = { last: alerts.lastTry(), unsent: alerts.countUnsent() };
  try {
    const { method, ntfy, url, with_text } = readAlertSettings(engine.alerts!.path) ?? {};
    const host = URL.parse(ntfy ?? url ?? "")?.host;
    return { method, host, with_text, ...facts, dashboard: dashboardUrl(engine) };
  } catch (error) {
    if (!(error instanceof TincanError)) throw error;
    return { problem: explain(error), ...facts };
  }
}

/** Replaces the settings, even broken ones. What is still unsent goes to the new receiver. */
export async function setAlerts(
  engine: Engine,
  { admin, caller }: { admin: string; caller: Caller },
  typed: Settings,
): Promise<void> {
  const { method, ...file } = refusingAs(
    refuse.malformed,
    () => parseAlertSettings(typed, "alerts"),
  );
  if (method === "exec" && caller.via !== "admin-socket") throw refuse.needsAdminSocket();
  writePrivateFile(engine.alerts!.path, `${JSON.stringify(file, null, 2)}\n`);
  await engine.store.db.write(() => {
    engine.store.alerts.setLastTry(undefined);
    record(engine, "alerts_set", { actor: admin, detail: { method, with_text: file.with_text } });
  });
}

export async function turnAlertsOff(engine: Engine, admin: string): Promise<void> {
  removeIfPresent(engine.alerts!.path);
  await engine.store.db.write(() => {
    engine.store.alerts.dropUnsent();
    engine.store.alerts.setLastTry(undefined);
    record(engine, "alerts_off", { actor: admin });
  });
}

export async function testAlerts(engine: Engine): Promise<WakeReport> {
  const settings = refusingAs(refuse.brokenSettings, () => readAlertSettings(engine.alerts!.path));
  if (!settings) throw refuse.noAlerts();
  const summary = "This is a test of tincan's alerts";
  const items = [{ kind: "test" as const, summary, request_id: null }];
  const posted = await deliver(engine, settings, { id: newKey(), items });
  await engine.store.db.write(() => saveTry(engine, posted));
  const { ok, result, hint, answer } = posted;
  return ok ? { ok, result } : { ok, result, hint, answer };
}
