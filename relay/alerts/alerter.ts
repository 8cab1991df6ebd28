import { DAY, HOUR, MINUTE, SECOND } from "../../protocol/duration.ts";
import { wireTime } from "../../protocol/wire.ts";
import { sha256 } from "../../host/sha256.ts";
import type { Engine } from "../engine.ts";
import type { Posted } from "../post.ts";
import { Slices } from "../slices.ts";
import { deliver } from "./deliver.ts";
import { aboutMachines, type Alert, describe, findAlerts } from "./describe.ts";
import { hasAlerts } from "./queue.ts";
import { readAlertSettings } from "./settings.ts";

/** The first of a burst leaves at once, and the rest together, after this much quiet. */
export const BURST_QUIET_MS = 3 * SECOND;
const BURST_LONGEST_MS = 30 * SECOND;
/** Past this many notifications in an hour, they are at least `SLOW_GAP_MS` apart. */
const PROMPT_PER_HOUR = 30;
const SLOW_GAP_MS = 2 * MINUTE;
const RETRY_PAUSE_MS = { min: 2 * SECOND, max: 2 * MINUTE };
const SCAN_EVERY_MS = 5 * SECOND;
const MOST_MERGED = 500;
const REMEMBERED_MS = 90 * DAY;

/** Sends the queued alerts. One stays queued until it has got through, or no longer matters. */
export class Alerter {
  #scannedAt = -Infinity;
  #sentAt: number[] = [];
  #outage: { since: number; retryAt: number; settings: string } | undefined;

  constructor(private readonly engine: Engine) {}

  /** Queues the alerts that no event announces. Call it every second. */
  async scan(): Promise<void> {
    const { store: { db, alerts }, runningTime } = this.engine;
    if (!hasAlerts(this.engine)) return;
    const isFull = runningTime.now() - this.#scannedAt >= SCAN_EVERY_MS;
    if (isFull) this.#scannedAt = runningTime.now();
    const found = isFull ? await findAlerts(this.engine) : aboutMachines(this.engine);
    const news = found.filter(({ key }) => !alerts.has(key));
    if (news.length === 0) return;
    await db.write(() => news.forEach((row) => alerts.add(row, runningTime.now())));
  }

  /** Call it every second. It throws for as long as alerts.json is wrong. */
  async sendDue(): Promise<void> {
    const { store: { db, alerts }, runningTime, log } = this.engine;
    const settings = readAlertSettings(this.engine.alerts!.path);
    const version = JSON.stringify(settings);
    // The owner may just have fixed what made it fail.
    if (this.#outage?.settings !== version) this.#outage = undefined;
    if (!settings || !this.#isDue()) return;
    const items = await this.#stillNeeded();
    if (items.length === 0) return;

    // A receiver can tell a repeat by this.
    const id = sha256(items.map(({ key }) => key).join()).slice(0, 32);
    const posted = await deliver(this.engine, settings, { id, items });
    const { ok, result, hint, retryAfterMs = 0 } = posted;
    const now = runningTime.now();
    const since = this.#outage?.since ?? now;
    const pause = Math.min(Math.max((now - since) / 4, RETRY_PAUSE_MS.min), RETRY_PAUSE_MS.max);
    if (ok || !this.#outage) {
      log(ok ? "alerted" : "alert_failed", { alerts: items.length, result, next: hint });
    }
    // Set even after a success, so that it is not repeated at once if that cannot be stored.
    this.#outage = {
      since,
      retryAt: now + (ok ? RETRY_PAUSE_MS.max : Math.max(pause, retryAfterMs)),
      settings: version,
    };
    await db.write(() => {
      saveTry(this.engine, posted);
      for (const { key } of ok ? items : []) alerts.markSent(key, now);
      alerts.forgetSentBefore(now - REMEMBERED_MS);
    });
    if (!ok) return;
    this.#outage = undefined;
    this.#sentAt = [...this.#sentAt.filter((time) => now - time < HOUR), now];
  }

  #isDue(): boolean {
    const now = this.engine.runningTime.now();
    const due = this.engine.store.alerts.dueSpan(now);
    if (!due) return false;
    if (this.#outage) return now >= this.#outage.retryAt;
    const lastSent = this.#sentAt.at(-1) ?? -Infinity;
    if (this.#sentAt.length >= PROMPT_PER_HOUR) return now - lastSent >= SLOW_GAP_MS;
    return due.first - lastSent >= BURST_QUIET_MS || now - due.last >= BURST_QUIET_MS ||
      now - due.first >= BURST_LONGEST_MS;
  }

  /** Drops the rest. One about a state of things is queued again if that state returns. */
  async #stillNeeded(): Promise<Alert[]> {
    const { store: { db, alerts }, runningTime } = this.engine;
    const slices = new Slices();
    const needed: Alert[] = [];
    const stale: string[] = [];
    for (const row of alerts.due(runningTime.now(), MOST_MERGED)) {
      const alert = describe(this.engine, row);
      if (alert) needed.push(alert);
      else stale.push(row.key);
      await slices.step();
    }
    if (stale.length > 0) await db.write(() => stale.forEach((key) => alerts.drop(key)));
    // A merged notification may have room for only the first few.
    const waitsForOwner = ({ kind }: Alert): number => Number(kind === "held" || kind === "ask");
    return needed.sort((a, b) => waitsForOwner(b) - waitsForOwner(a));
  }
}

/** Inside a write. */
export function saveTry({ store, clock }: Engine, { ok, result, hint }: Posted): void {
  store.alerts.setLastTry({ at: wireTime(clock.now()), ok, result, hint });
}
