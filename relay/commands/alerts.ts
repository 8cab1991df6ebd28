/** The owner's commands for alerts, and the doctor's checks of them. */
import { HOUR, MINUTE, SECOND } from "../../protocol/duration.ts";
import { hasCode, isExpected, TincanError } from "../../protocol/errors.ts";
import type { Capabilities, WakeReport } from "../../protocol/wire.ts";
import { sleep, systemClock } from "../../host/async.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { readSecrets } from "../../host/cli/secrets.ts";
import { escapeLine, escapeText, report } from "../../host/cli/terminal.ts";
import { exists } from "../../host/files.ts";
import { takeBackgroundLock } from "../../host/background_process.ts";
import { stderrLog } from "../../host/log.ts";
import { join } from "../../host/pathname.ts";
import { defaultStateDir } from "../../host/paths.ts";
import { shellWord } from "../../host/programs.ts";
import { selfAsTyped } from "../../host/self.ts";
import { stopSignal } from "../../host/signals.ts";
import { roomAddress } from "../../client/address.ts";
import { ADMIN_OPTIONS, adminConnection, type AdminFlags } from "../../client/admin_connection.ts";
import { chosenAgent } from "../../client/config.ts";
import { homeMailboxDir } from "../../client/home/sessions.ts";
import { checkOnePlace, type Connecting } from "../../client/open_agent.ts";
import type { Check } from "../../client/setup/doctor/check.ts";
import { ago } from "../../client/text/phrases.ts";
import { Alerter, BURST_QUIET_MS } from "../alerts/alerter.ts";
import type { AlertStatus } from "../alerts/manage.ts";
import { alertSettingsPath, hasAlerts } from "../alerts/queue.ts";
import { DATABASE } from "../backup/state_files.ts";
import { createEngine } from "../create_engine.ts";
import { alertSenderLockPath } from "../room/home.ts";
import { currentRoom } from "../room/room.ts";
import { roomTransport } from "../room/room_transport.ts";
import { Connection } from "../../client/http/connection.ts";

const OPTIONS = {
  here: { help: "the alerts of home, which is the default if there is no team" },
  ...ADMIN_OPTIONS,
} as const;

/** It may have a worse network than the process that would take its place. */
const SENDER_LIFETIME_MS = HOUR;

interface Place {
  connection: Connection;
  isHome: boolean;
}

export const alertsCommand = defineCommand({
  usage: "",
  description: "Says where your alerts go, and whether the last one got through. Admins only.\n" +
    "See also --help of: tincan alerts set, tincan alerts test, tincan alerts off",
  options: OPTIONS,
  examples: ["tincan alerts"],
  async run({ flags }) {
    const place = placeFor(flags);
    const status = await call<AlertStatus>(place, "GET", "");
    await report(flags, status, escapeText(statusLines(status, place).join("\n")));
  },
});

export const alertsSetCommand = defineCommand({
  usage: "",
  description:
    "Alerts you to held requests, mail for @owner, late replies, failing listeners, stuck or\n" +
    "failed work, and Tailscale keys near expiry. It replaces the earlier setting. Admins only.\n" +
    "It prompts for each secret, or reads them from stdin, a line each: the URL, then the token.",
  options: {
    ntfy: { value: "URL", help: "an ntfy topic; - keeps this secret off the command line" },
    url: { value: "URL", help: "a webhook to post JSON to; - likewise" },
    exec: {
      value: "CMD",
      help: "a shell command for the relay's host; it gets JSON on stdin, and $TINCAN_ALERT_TEXT",
    },
    "bearer-token": { help: "send a secret token as Authorization: Bearer" },
    "with-text": { help: "include the start of each message, which the receiver can then read" },
    ...OPTIONS,
  },
  examples: [
    "tincan alerts set --ntfy https://ntfy.sh/a-long-random-topic",
    "tincan alerts set --url https://example.com/hook --bearer-token <token.txt",
    `tincan alerts set --exec 'notify-send "$TINCAN_ALERT_TITLE" "$TINCAN_ALERT_TEXT"'`,
  ],
  async run({ flags }) {
    const [method, another] = (["ntfy", "url", "exec"] as const)
      .filter((one) => flags[one] !== undefined);
    if (!method || another) {
      const hint = "for example: tincan alerts set --ntfy https://ntfy.sh/a-long-random-topic";
      throw new TincanError("give exactly one of --ntfy, --url and --exec", { hint });
    }
    if (method === "exec" && flags["bearer-token"]) {
      throw new TincanError("--bearer-token is for --ntfy and --url", { hint: "leave it out" });
    }
    const place = placeFor(flags);
    const isSecret = flags[method] === "-";
    const secrets = await readSecrets([
      ...isSecret ? [method === "exec" ? "the command" : "the URL"] : [],
      ...flags["bearer-token"] ? ["the token"] : [],
    ]);
    const json = {
      [method]: isSecret ? secrets.shift() : flags[method],
      bearer_token: secrets.shift(),
      with_text: flags["with-text"],
    };
    const status = await call<AlertStatus>(place, "POST", "/set", json);
    // For what was waiting already.
    if (place.isHome) (await currentRoom(homeMailboxDir())).mailbox.alerts!.startSender?.();
    const lines = [
      statusLines(status, place)[0],
      status.dashboard &&
      `They link to ${status.dashboard}, which a phone can open if the relay's --admin lists it.`,
      `To try it: tincan alerts test${flagsFor(flags)}`,
    ];
    await report(flags, status, escapeText(lines.filter(Boolean).join("\n")));
  },
});

export const alertsTestCommand = defineCommand({
  usage: "",
  description: "Sends an alert now. Exits 1 if it did not get through. Admins only.",
  options: OPTIONS,
  examples: ["tincan alerts test"],
  async run({ flags }) {
    const outcome = await call<WakeReport>(placeFor(flags), "POST", "/test");
    const { ok, result, answer, hint } = outcome;
    const lines = [
      `The test alert ${ok ? "was accepted" : "failed"}: ${result}`,
      answer && `The receiver said: ${answer}`,
      hint && `Next: ${hint}`,
    ];
    await report(flags, outcome, lines.flatMap((line) => line ? escapeLine(line) : []).join("\n"));
    return ok ? 0 : 1;
  },
});

export const alertsOffCommand = defineCommand({
  usage: "",
  description: "Stops alerts, and deletes their URL and token. Admins only.",
  options: OPTIONS,
  examples: ["tincan alerts off"],
  async run({ flags }) {
    const place = placeFor(flags);
    const status = await call<AlertStatus>(place, "POST", "/off");
    await report(flags, status, `${subject(place)} are off.`);
  },
});

export const alertsSendCommand = defineCommand({
  usage: "",
  description: "Sends the alerts that wait at home, and exits. tincan starts this by itself.",
  options: {},
  examples: ["tincan alerts send"],
  async run({ flags }) {
    const dir = homeMailboxDir();
    const stopping = stopSignal();
    {
      using lock = await takeBackgroundLock(alertSenderLockPath(dir));
      if (!lock) return;
      const room = await currentRoom(dir);
      const mailbox = { ...room.mailbox, stopping, log: stderrLog(flags) };
      const alerter = new Alerter(createEngine(mailbox, { dir, network: { urls: () => [] } }));
      const endsAt = Date.now() + SENDER_LIFETIME_MS;
      // It stays for a moment, to merge the rest of a burst.
      let busyAt = Date.now();
      while (Date.now() < Math.min(busyAt + BURST_QUIET_MS, endsAt)) {
        if (stopping.aborted || room.isDeleted || !hasAlerts(mailbox)) return;
        await alerter.scan();
        const hasWork = mailbox.store.alerts.countUnsent() > 0;
        await alerter.sendDue();
        if (hasWork) busyAt = Date.now();
        await sleep(systemClock, SECOND / 4, stopping);
      }
    }
    // An alert that came just now found the lock taken. Any use of home starts a sender for it.
    await currentRoom(dir);
  },
});

/** The team, unless this account has none. */
function placeFor(flags: AdminFlags): Place {
  checkOnePlace(flags);
  let connection: Connection | undefined;
  try {
    if (!flags.here) connection = adminConnection({ flags });
  } catch (error) {
    // A relay that has stopped leaves no socket.
    if (!hasCode(error, "no_relay") || exists(join(defaultStateDir(), DATABASE))) throw error;
  }
  const place = connection ? { connection, isHome: false } : home();
  // That an agent has joined from the owner's account does not make the owner that agent.
  place.connection.options.agent = chosenAgent(flags);
  return place;
}

function home(): Place {
  const dir = homeMailboxDir();
  const address = { relay: roomAddress(dir) };
  const connection = new Connection({ address, transport: roomTransport(dir), clock: systemClock });
  return { connection, isHome: true };
}

async function call<T>(
  { connection }: Place,
  method: "GET" | "POST",
  path: string,
  json?: unknown,
): Promise<T> {
  const once = path === "/test" ? { mayRepeat: () => false, idleMs: MINUTE } : {};
  try {
    return await connection.call(method, `/v1/admin/alerts${path}`, { json, ...once });
  } catch (error) {
    if (hasCode(error, "not_admin")) error.details.hint += ". For home's alerts, add --here";
    throw error;
  }
}

const subject = ({ isHome }: Place): string => isHome ? "Home's alerts" : "The team's alerts";

function flagsFor({ here, socket, relay }: AdminFlags): string {
  if (socket) return ` --socket ${shellWord(socket)}`;
  return relay ? ` --relay ${shellWord(relay)}` : here ? " --here" : "";
}

function statusLines(status: AlertStatus, place: Place): string[] {
  const { method, host, with_text, problem, last, unsent } = status;
  const waiting = unsent > 0 ? [`Waiting to be sent: ${unsent}.`] : [];
  if (problem) return [`${subject(place)} cannot be sent: ${problem}.`, ...waiting];
  if (!method) return [`${subject(place)} are off. To get them: tincan alerts set --help`];
  const receiver = { ntfy: `ntfy at ${host}`, url: `a webhook at ${host}`, exec: "a command" };
  const outcome = last?.ok ? "got through." : `failed (${last?.result}): ${last?.hint}.`;
  return [
    `${subject(place)} go to ${receiver[method]}, with${with_text ? "" : "out"} message text.`,
    last ? `The last, ${ago(last.at, Date.now())}, ${outcome}` : "None has been sent yet.",
    ...waiting,
  ];
}

/** The alerts that this account may see, and the Tailscale keys that it should know of. */
export async function alertChecks({ flags }: Connecting): Promise<Check[]> {
  const checks: Check[] = [];
  const attempt = async (check: () => Promise<Check[]>): Promise<void> => {
    try {
      checks.push(...await check());
    } catch (error) {
      // The doctor's other checks say why a mailbox cannot be reached, and only admins see alerts.
      if (!isExpected(error)) throw error;
    }
  };
  const team = (): Connection => adminConnection({ flags: flags as AdminFlags });
  await attempt(async () => {
    const found = await team().call<Capabilities>("GET", "/v1/capabilities", { timeLimitMs: 0 });
    return (found.expiring_keys ?? []).map(({ problem, fix, expired }) => (
      { name: "tailscale key", status: expired ? "fail" : "warn", detail: problem, fix: `# ${fix}` }
    ));
  });
  await attempt(() => alertCheck({ connection: team(), isHome: false }));
  await attempt(async () =>
    exists(alertSettingsPath(homeMailboxDir())) ? await alertCheck(home()) : []
  );
  return checks;
}

async function alertCheck(place: Place): Promise<Check[]> {
  const status = await place.connection.call<AlertStatus>("GET", "/v1/admin/alerts", {
    timeLimitMs: 0,
  });
  const check = { name: "alerts", detail: statusLines(status, place).join(" ") };
  if (!status.problem && status.last?.ok !== false) return [{ ...check, status: "ok" }];
  const fix = `${selfAsTyped()} alerts test${place.isHome ? " --here" : ""}`;
  return [{ ...check, status: status.problem ? "fail" : "warn", fix }];
}
