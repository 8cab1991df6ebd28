/** Puts alerts into one notification, and makes one try at getting it to the owner. */
import { toBytes } from "../../protocol/bytes.ts";
import { SECOND } from "../../protocol/duration.ts";
import { idleTimeout, onAbort, systemClock, within } from "../../host/async.ts";
import { exists } from "../../host/files.ts";
import { env } from "../../host/paths.ts";
import { endTree, spawnOwned } from "../../host/process_tree.ts";
import { whenAborted } from "../../host/signals.ts";
import { count, excerpt } from "../../client/text/phrases.ts";
import { chainLink, DASHBOARD_PATH } from "../dashboard/paths.ts";
import type { Engine } from "../engine.ts";
import { post, type Posted, secretsIn, SHOWN_ANSWER_LENGTH } from "../post.ts";
import type { Alert } from "./describe.ts";
import type { AlertSettings } from "./settings.ts";

/** Discord takes 2,000 characters, and ntfy 4,096 bytes. This leaves room for the last two lines. */
const MAX_LINES_BYTES = 1700;
const SAID_CHARACTERS = 200;
const COMMAND_TIME_LIMIT_MS = 25 * SECOND;
/** One that is cut off may have arrived, and would be repeated after the restart. */
const FINISH_WHILE_STOPPING_MS = 2 * SECOND;

const SET_AGAIN = "and run `tincan alerts set` again";
const HINTS = {
  unauthorized: `check the token, ${SET_AGAIN} with --bearer-token`,
  refused: `check the URL, ${SET_AGAIN}`,
  redirected: `redirects are not followed; find the final URL, ${SET_AGAIN}`,
  ignored: "the receiver did nothing with it; check its settings",
};

export type Item = Omit<Alert, "key" | "kind"> & { kind: Alert["kind"] | "test" };

/** What `--url` posts and `--exec` reads. docs/owner.md lists the fields. */
interface Notification {
  source: "agent-tincan";
  id: string;
  title: string;
  text: string;
  /** The same as `text`, for receivers that look for it under these names. */
  message: string;
  content: string;
  link?: string;
  alerts: (Omit<Item, "request_id"> & { request_id?: string; page: string; link?: string })[];
}

/** The dashboard's address for an admin's phone. The IP works even where MagicDNS does not. */
export function dashboardUrl({ network }: Engine): string | undefined {
  const origin = network.urls().findLast((url) => url.startsWith("http"));
  return origin && origin + DASHBOARD_PATH;
}

export async function deliver(
  engine: Engine,
  settings: AlertSettings,
  { id, items }: { id: string; items: Item[] },
): Promise<Posted> {
  const { clock, stopping, network: { fetch } } = engine;
  const notification = compose(id, items, dashboardUrl(engine), settings.with_text);
  const cutOff = new AbortController();
  using cleanup = new DisposableStack();
  cleanup.defer(onAbort(stopping, () => {
    cleanup.defer(systemClock.after(FINISH_WHILE_STOPPING_MS, () => cutOff.abort()));
  }));
  const { signal } = cutOff;
  if (settings.exec) return await runCommand(settings.exec, notification, signal);

  const { ntfy, bearer_token } = settings;
  const { url, json } = ntfy
    ? forNtfy(ntfy, notification)
    : { url: settings.url!, json: notification };
  const request = {
    id,
    url,
    headers: bearer_token ? { Authorization: `Bearer ${bearer_token}` } : undefined,
    body: JSON.stringify(json),
    secrets: [bearer_token, ...secretsIn(ntfy ?? url), "topic" in json ? json.topic : undefined],
  };
  return await post(request, HINTS, { clock, signal, fetch });
}

function compose(
  id: string,
  items: Item[],
  dashboard: string | undefined,
  withText: boolean,
): Notification {
  const alerts = items.map(({ kind, summary, next, from, to, request_id, said }) => {
    const query = request_id ? chainLink(request_id) : "";
    return {
      ...{ kind, summary, next, from, to, request_id: request_id ?? undefined },
      said: withText && said ? excerpt(said, SAID_CHARACTERS) : undefined,
      page: DASHBOARD_PATH + query,
      link: dashboard && dashboard + query,
    };
  });
  const only = alerts.length === 1 ? alerts[0] : undefined;
  let bytes = 0;
  const lines = alerts.map(({ summary, said }) => said ? `${summary}: ${said}` : `${summary}.`)
    .filter((line, at) => (bytes += toBytes(line).length + 1) <= MAX_LINES_BYTES || at === 0);
  if (lines.length < alerts.length) lines.push(`And ${alerts.length - lines.length} more.`);
  const link = only?.link ?? dashboard;
  const next = only ? only.next : !link && "See `tincan dashboard`.";
  const text = [...lines, next, link].filter(Boolean).join("\n");
  const title = `tincan: ${only ? TITLES[only.kind] : count(alerts.length, "alert")}`;
  return { source: "agent-tincan", id, title, text, message: text, content: text, link, alerts };
}

const TITLES: Record<Item["kind"], string> = {
  held: "approval needed",
  ask: "an agent asks you",
  message: "a message for you",
  reply: "a reply for you",
  late_reply: "a late reply",
  failed: "a request failed",
  expired: "a request expired",
  stuck: "a request is stuck",
  failing_listener: "runs are failing",
  key_expiry: "a Tailscale key needs renewing",
  test: "test",
};

/** ntfy takes JSON at its root. A repeated `sequence_id` replaces the earlier notification. */
function forNtfy(topicUrl: string, { id, title, text, link, alerts }: Notification) {
  const url = new URL(topicUrl);
  const [, root, topic] = url.pathname.match(/^(.*\/)([^/]+)\/*$/)!;
  url.pathname = root!;
  const priority = alerts.some(({ kind }) => kind === "held" || kind === "ask") ? 4 : 3;
  const json = { topic, title, message: text, click: link, priority, sequence_id: id };
  return { url: url.href, json };
}

/** The command is the owner's own. The notification reaches it only as data. */
async function runCommand(
  command: string,
  notification: Notification,
  signal: AbortSignal,
): Promise<Posted> {
  const { id, title, text, link = "" } = notification;
  const home = env("HOME");
  const child = spawnOwned(["/bin/sh", "-c", command], {
    env: {
      TINCAN_ALERT_ID: id,
      TINCAN_ALERT_TITLE: title,
      TINCAN_ALERT_TEXT: text,
      TINCAN_ALERT_LINK: link,
    },
    cwd: home && exists(home) ? home : undefined,
    stdin: "piped",
    stdout: "null",
    stderr: "piped",
  });
  // It need not read its input. Its exit code says how it went.
  const feeding = new Blob([`${JSON.stringify(notification)}\n`]).stream().pipeTo(child.stdin);
  const complaint = startOfStream(child.stderr);
  const finished = Promise.allSettled([feeding, complaint]);
  using timeout = idleTimeout(systemClock, COMMAND_TIME_LIMIT_MS, signal);
  const status = await Promise.race([child.status, whenAborted(timeout.signal)]);
  if (!status) await endTree(child.pid, SECOND);
  // What it left running in the background may keep its pipes open.
  const answer = await within(SECOND, finished) && await complaint;
  const result = status ? `exit code ${status.code}` : "no exit in time";
  if (status?.success) return { ok: true, isRetryable: false, result };
  return { ok: false, isRetryable: true, result, answer, hint: `check the command, ${SET_AGAIN}` };
}

/** Reads to the end, so that the writer is never held up. */
async function startOfStream(stream: ReadableStream<Uint8Array>): Promise<string> {
  let start = "";
  for await (const text of stream.pipeThrough(new TextDecoderStream())) {
    start = (start + text).slice(0, SHOWN_ANSWER_LENGTH);
  }
  return start.trim();
}
