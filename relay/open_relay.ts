import { HOUR, MINUTE, SECOND } from "../protocol/duration.ts";
import { DEFAULT_POLICY, type Policy } from "../protocol/limits.ts";
import { OWNER_NAME } from "../protocol/names.ts";
import { type Clock, systemClock } from "../host/async.ts";
import { errorFields, type Log } from "../host/log.ts";
import { join } from "../host/pathname.ts";
import { type Random, systemRandom } from "../host/random.ts";
import { Alerter } from "./alerts/alerter.ts";
import { alertSettingsPath, queueAlertFor } from "./alerts/queue.ts";
import { Gates } from "./approval/gates.ts";
import { judgeUndecided } from "./approval/holds.ts";
import { AttachmentStore } from "./attachments/attachment_store.ts";
import { applyRetention } from "./attachments/lifetime.ts";
import { ATTACHMENTS, CHECKPOINT, DATABASE } from "./backup/state_files.ts";
import { memoryBell } from "./bell.ts";
import type { Handler } from "./caller.ts";
import { createEngine } from "./create_engine.ts";
import type { Engine } from "./engine.ts";
import { type A2aEndpoint, a2aEndpoint } from "./gateway/a2a/endpoint.ts";
import { Grants } from "./gateway/grants.ts";
import { type BackgroundJob, runInBackground } from "./job.ts";
import { applyDeadlines } from "./mailbox/deadlines.ts";
import { LongPollCounter } from "./mailbox/long_poll.ts";
import type { Network } from "./network.ts";
import { RelayKeys } from "./relay_key.ts";
import { createHandler } from "./routes/router.ts";
import { RunningTime } from "./running_time.ts";
import { indexWhileQuiet } from "./search/indexing.ts";
import { logUnknownNames } from "./settings_faults.ts";
import { Database } from "./store/database.ts";
import { createStore } from "./store/store.ts";
import { logExpiringKeys } from "./team/key_expiry.ts";
import { Presence } from "./team/presence.ts";
import { targetStanding } from "./team/standing.ts";
import { RateLimiter } from "./throttle.ts";
import { Waker } from "./wakes/waker.ts";
import { forgetOld } from "./forget.ts";

export interface RelayOptions {
  log: Log;
  network: Network;
  policy?: Partial<Policy>;
  /** The folder of executables to offer. */
  dist?: string;
  clock?: Clock;
  random?: Random;
}

/** The relay without a socket. Disposing of it closes the database, so let calls finish first. */
export interface Relay extends AsyncDisposable {
  handle: Handler;
  keys: RelayKeys;
  grants: Grants;
  a2a: A2aEndpoint;
  /** Ends every long poll, and starts no more. */
  beginStopping(): void;
}

const LOGGED_REJECTIONS_PER_MINUTE = 30;

/** Opens the relay whose state is in `dir`, and starts its background jobs. */
export async function openRelay(dir: string, options: RelayOptions): Promise<Relay> {
  const { log, network, clock = systemClock, random = systemRandom } = options;
  const markerFile = join(dir, CHECKPOINT);
  const db = await Database.open(join(dir, DATABASE), { markerFile });
  const store = createStore(db, damageReporter(log));
  using ifStartFails = new DisposableStack();
  ifStartFails.use(db);
  const keys = new RelayKeys(dir, { store, random, log });
  if (!store.agents.named(OWNER_NAME)) await db.write(() => store.agents.addOwner(clock.now()));
  ifStartFails.move();
  const policy = { ...DEFAULT_POLICY, ...options.policy };
  const runningTime = new RunningTime(store, clock, policy.sleepGapMs);
  const stop = new AbortController();
  const engine: Engine = createEngine({
    store,
    attachmentStore: new AttachmentStore(join(dir, ATTACHMENTS)),
    clock,
    random,
    bell: memoryBell((topic) => waker.startDue(topic)),
    log,
    policy,
    runningTime,
    loggedRejections: new RateLimiter(LOGGED_REJECTIONS_PER_MINUTE),
    presence: new Presence(store, clock),
    longPolls: new LongPollCounter(),
    stopping: stop.signal,
    gates: new Gates(join(dir, "approval.json"), (name) => Boolean(store.agents.named(name))),
    alerts: { path: alertSettingsPath(dir), queueFor: queueAlertFor },
    answersPings: (agent): boolean => engine.presence.answersPings(agent),
  }, { dir, keys, network, dist: options.dist });
  const waker: Waker = new Waker(engine);
  const running = backgroundJobs(engine, waker, runningTime).map((job) =>
    runInBackground(engine, job)
  );

  const handle = createHandler(engine);
  return {
    handle,
    keys,
    grants: new Grants(engine),
    a2a: a2aEndpoint(engine),
    beginStopping: () => stop.abort(),
    async [Symbol.asyncDispose]() {
      using _ = store.db;
      stop.abort();
      await Promise.all([...running, waker.settled()]);
      try {
        await Promise.all([engine.presence.save({ all: true }), runningTime.save()]);
        engine.checkpoint.advance();
      } catch (error) {
        log("failed", errorFields(error));
      }
    },
  };
}

/** Logs each damaged request once. */
function damageReporter(log: Log): (request: string | undefined) => void {
  const reported = new Set<string | undefined>();
  return (request) => {
    if (reported.has(request)) return;
    reported.add(request);
    log("failed", { request, error: "a stored text is damaged; run `tincan audit-verify`" });
  };
}

function backgroundJobs(engine: Engine, waker: Waker, runningTime: RunningTime): BackgroundJob[] {
  const { retainMs } = engine.policy;
  const alerter = new Alerter(engine);
  return [
    { name: "running time", everyMs: SECOND, run: () => runningTime.saveIfDue() },
    {
      name: "deadlines",
      everyMs: SECOND,
      run: () => applyDeadlines(engine, (request) => targetStanding(engine, request).cause),
    },
    {
      name: "search index",
      everyMs: 5 * SECOND,
      run: () => indexWhileQuiet(engine),
    },
    { name: "approval.json", everyMs: SECOND, run: judgeUndecided(engine, engine.gates!) },
    { name: "unknown names", everyMs: SECOND, run: logUnknownNames(engine) },
    { name: "wake.json", everyMs: SECOND, run: () => waker.reloadSettings() },
    { name: "wakes", everyMs: SECOND, run: () => waker.startDue() },
    { name: "key expiry", everyMs: 5 * SECOND, run: logExpiringKeys(engine) },
    { name: "alerts", everyMs: SECOND, run: () => alerter.scan().then(() => alerter.sendDue()) },
    { name: "presence", everyMs: SECOND, run: () => engine.presence.save() },
    { name: "checkpoint", everyMs: 5 * SECOND, run: () => engine.checkpoint.advance() },
    { name: "retention", everyMs: HOUR, run: () => applyRetention(engine) },
    ...retainMs
      ? [{
        name: "retain",
        everyMs: Math.max(SECOND, Math.min(retainMs / 10, MINUTE)),
        run: forgetOld(engine, retainMs),
      }]
      : [],
  ];
}
