/** The services' end of the bridge to the browser. */
import type { Transport } from "../../protocol/client.ts";
import { formatDuration, MINUTE, SECOND } from "../../protocol/duration.ts";
import { networkCause, TincanError } from "../../protocol/errors.ts";
import { join } from "../../host/pathname.ts";
import { userConfigDir } from "../../host/paths.ts";
import { dial } from "../../client/http/dial.ts";
import { isConnectFailure } from "../../client/http/failures.ts";
import type { Image } from "../../client/service/images.ts";
import { PLAIN_ID, type Site } from "../../extension/site.ts";
import type {
  ChatTurn,
  Failure,
  FailureCode,
  Hello,
  Outcome,
  SiteOperations,
  Verb,
} from "./operations.ts";
import { refuseOnWindows } from "../../host/unix_only.ts";

/** The host gives up on the extension sooner. This is for a host that has itself hung. */
const CALL_MS = 5 * MINUTE;
const HELLO_MS = 5 * SECOND;

/** A service's way to the owner's browser, through the native host's socket. */
export class Bridge {
  constructor(private transport?: Transport) {}

  /** Throws a `TincanError` whose code is the `FailureCode`. */
  async call<V extends Verb>(
    site: Site,
    verb: V,
    args: SiteOperations[V]["args"],
    version?: number,
  ): Promise<SiteOperations[V]["result"]> {
    const body = JSON.stringify({ op: `${site.prefix}.${verb}`, args, version });
    const outcome = await this.#ask("/call", { method: "POST", body }, CALL_MS);
    if ("failure" in outcome) throw explained(outcome.failure, site.label);
    return outcome.result as SiteOperations[V]["result"];
  }

  async hello(): Promise<Hello> {
    const outcome = await this.#ask("/hello", { method: "GET" }, HELLO_MS);
    if ("failure" in outcome) throw explained(outcome.failure, "the browser");
    return outcome.result as Hello;
  }

  async #ask(path: string, init: RequestInit, ms: number): Promise<Outcome> {
    refuseOnWindows("the browser bridge");
    this.transport ??= dial({ relay: `unix://${browserPaths().socket}` });
    try {
      const response = await this.transport(path, { ...init, signal: AbortSignal.timeout(ms) });
      if (!response.ok) {
        return { failure: { code: "browser_lost", detail: await response.text() } };
      }
      const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
      return isJson ? await response.json() : { result: await response.bytes() };
    } catch (error) {
      const code = isConnectFailure(error) ? "no_browser" : "browser_lost";
      return { failure: { code, detail: networkCause(error) } };
    }
  }
}

/** One site, in the owner's browser. */
export interface Link {
  site: Site;
  bridge: Bridge;
}

/** The images of a turn in the conversation `id`. */
export function imagesOf(
  { images }: ChatTurn,
  { site, bridge, id }: Link & { id: string },
): Image[] {
  return images.map(({ file, by }) => ({
    by,
    async load() {
      if (PLAIN_ID.test(file)) return await bridge.call(site, "file", { id, file });
      throw new TincanError(`${site.label} names it in a way that tincan does not know`);
    },
  }));
}

function explained({ code, detail, retryAfterSeconds }: Failure, site: string): TincanError {
  const later = `try again later, in ${formatDuration((retryAfterSeconds ?? 60) * SECOND)}`;
  const upgrade = "the owner should run `tincan upgrade`, and report it if that does not help";
  const texts: Record<FailureCode, [message: string, hint: string]> = {
    no_browser: [
      `${site} is unavailable: no browser with the tincan extension is connected`,
      "the owner must open it, or run `tincan doctor` on that machine",
    ],
    browser_lost: [`the browser failed during a call to ${site} (${detail})`, "try again"],
    signed_out: [`the browser is signed out of ${site}`, "the owner must sign in there"],
    challenge: [
      `${site} is showing a bot challenge`,
      "the owner must open the site in the browser and pass it",
    ],
    rate_limited: [`${site} is rate-limiting this account right now`, later],
    paced: [`tincan has paused its reading of ${site}, so that the owner is not locked out`, later],
    changed_shape: [`${site} answered in a shape that tincan does not know (${detail})`, upgrade],
    not_found: [`${site} has no such conversation or file`, "it may have been deleted"],
    site_error: [`${site} could not be read (${detail})`, "check the network, and try again"],
    too_large: ["it is over 10 MB", `open it on ${site}`],
    bad_operation: [`the extension refused a call (${detail})`, "run `tincan doctor`"],
    draft: [
      `the owner has an unsent draft in that ${site} chat, which tincan will not replace or send`,
      "ask again once the owner has sent or cleared it, or choose another chat with a first " +
      "line of `new chat` or `conversation: <id>`",
    ],
    page: [
      `${site}'s page failed at the step of ${detail}`,
      `try again. If it repeats, ${upgrade}`,
    ],
  };
  // After an upgrade the extension is reloaded, while a service may still be the old build.
  const [message, hint] = Object.hasOwn(texts, code)
    ? texts[code]
    : [`the extension reported "${code}", which this build does not know`, "restart the service"];
  return new TincanError(message, { code, hint, retryAfterSeconds });
}

/** The files of the account's one bridge, which all its agents share. The folder is private. */
export interface BrowserPaths {
  dir: string;
  socket: string;
  lock: string;
  launcher: string;
  /** The folders that `history install` used. */
  record: string;
  lastReload: string;
}

export function browserPaths(dir = join(userConfigDir(), "tincan", "browser")): BrowserPaths {
  return {
    dir,
    socket: join(dir, "bridge.sock"),
    lock: join(dir, "bridge.lock"),
    launcher: join(dir, "native-host"),
    record: join(dir, "install.json"),
    lastReload: join(dir, "last-reload"),
  };
}
