/** The peer tools, and telling a session of its team's mail. Loaded only if one is wanted. */
import type { HomeMember } from "./home_member.ts";
import { explain, TincanError } from "../protocol/errors.ts";
import { warn } from "../host/cli/terminal.ts";
import { env } from "../host/paths.ts";
import { discover, type Host, hostOf } from "../client/apps/discover.ts";
import type { LiveSession, OwnSession, SessionApp } from "../client/apps/live_session.ts";
import { APPS, homeNameOf, sessionApps } from "../client/apps/lookup.ts";
import type { Connecting } from "../client/open_agent.ts";
import { type Tellable, tellSession } from "../wake/tell_session.ts";
import { turnsDir } from "../wake/turns.ts";
import { keepWatching, type Watching } from "./keep_watching.ts";
import type { MessengerOptions } from "./peers/messenger.ts";
import { routeThroughHome } from "./peers/through_home.ts";
import { addPeerTools } from "./peers/tools.ts";
import { ToolServer } from "./tool_server.ts";

export { PEER_INSTRUCTIONS } from "./peers/tools.ts";

/** What a server does once the app has initialized. */
interface LiveParts {
  /** Tells peers that this session can answer them. */
  advertise(): void;
  wake(watching: Watching, home: HomeMember | undefined): void;
}

/** With `peers`, call this before connecting. */
export function joinLiveSessions(
  mcp: ToolServer,
  meta: Record<string, unknown>,
  peers: boolean,
  { openRoom }: Connecting,
  joinHome: () => Promise<HomeMember | undefined>,
): LiveParts {
  const host = (): Host | undefined => hostOf(mcp.clientName, meta);
  const throughHome: MessengerOptions["throughHome"] = async (from, peer) => {
    const sender = (await joinHome())?.record ?? { agent: from.name.slice(0, 64) };
    return routeThroughHome(openRoom, sender, peer);
  };
  if (peers) addPeerTools(mcp, host, throughHome);

  return {
    advertise: () => advertise(host()),
    wake: (watching, home) => wakeOwnSession(host, home, watching),
  };
}

async function advertise(host: Host | undefined): Promise<void> {
  try {
    const adapter = await host?.app.sessions.load();
    adapter?.advertise?.();
  } catch (error) {
    warn(`peers will be told that this session cannot reply: ${explain(error)}`);
  }
}

/** Tells the session that this server runs in of waiting mail, until `signal` aborts. */
async function wakeOwnSession(
  host: () => Host | undefined,
  home: HomeMember | undefined,
  watching: Watching,
): Promise<void> {
  const { signal, quiet, warn } = watching;
  // A run that a listener started is already reading its mail, and will exit when that is done.
  if (env("TINCAN_WAITING")) return;
  const app = host()?.app;
  const own = home?.session;
  if (!app && !own) {
    return warn(`--wake works in ${sessionApps("and")}; here, use \`tincan listen\``);
  }

  const find = (): Promise<Tellable> => own ? tellable(own) : findOwn(app!, host()?.callerId);
  await keepWatching(
    "the wake",
    // Home needs no team, so having none is nothing to complain of.
    { ...watching, isTeamOptional: home !== undefined },
    async (context) => {
      if (home && isAnotherApp(context.agent, home.record.app)) return;
      await tellSession(context, { signal, quiet, find, turnsDir: turnsDir() });
    },
  );
}

/**
 * An app with no agent of its own has the account's default one. If that is called `codex`, though,
 * whoever asks it means Codex, and a Claude Code in the same folder must not be set to work.
 */
function isAnotherApp(agent: string, appId: string): boolean {
  return APPS.some((app) => app.id !== appId && [app.id, homeNameOf(app)].includes(agent));
}

async function tellable(session: OwnSession): Promise<Tellable> {
  const { state, reason, isHidden, cannotWake } = await session.status();
  const whyNot = isHidden
    ? "no terminal shows it"
    : ["open", "unreachable"].includes(state)
    ? reason
    : undefined;
  return {
    state: state === "idle" && !cannotWake ? "idle" : "busy",
    reason: whyNot,
    async deliver({ id, from, text }) {
      const marker = id.slice(-6);
      await session.push({ marker, from, text: `[tincan ${marker}] ${text}` });
      return { delivered: state !== "waiting" && !(cannotWake && state === "idle") };
    },
  };
}

async function findOwn(app: SessionApp, callerId: string | undefined): Promise<LiveSession> {
  const { sessions, problems } = await discover({ only: app });
  const own = (await app.sessions.load()).own(sessions, callerId);
  if (own) return own;
  throw new TincanError(problems[0] ?? `${app.id} has no session yet; send it one prompt`);
}
