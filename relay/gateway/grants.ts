import { DAY, HOUR, MINUTE, SECOND } from "../../protocol/duration.ts";
import { INVITE_LIFETIME_MS } from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import type { Connect } from "../../protocol/wire.ts";
import { VERSION } from "../../host/build.ts";
import { sha256 } from "../../host/sha256.ts";
import type { AgentContext } from "../../client/context.ts";
import type { Machine } from "../caller.ts";
import { type Engine, record } from "../engine.ts";
import { LocalClient } from "../local_client.ts";
import { identify } from "../team/identify.ts";
import { checkName, CODE_LIFETIME_TEXT, newCode } from "../team/join.ts";
import { CONNECTOR_MACHINE } from "../team/standing.ts";
import { RateLimiter } from "../throttle.ts";

/** What an authorization code is tied to. */
export interface Authorization {
  clientId: string;
  redirectUri: string;
  codeChallenge: string;
}

interface Tokens {
  access_token: string;
  refresh_token: string;
  token_type: "Bearer";
  expires_in: number;
}

const LIFETIMES_MS = { code: 5 * MINUTE, access: HOUR, refresh: 90 * DAY };
/** Apps refresh in parallel with one token, so a rotated one stays good this long. */
const ROTATION_GRACE_MS = 2 * MINUTE;
const WRONG_CODES = { most: 5, windowMs: 10 * MINUTE };

/** Each connector is a machine of its own, so one's token can never select another agent. */
const machineOf = (name: string): Machine => ({
  id: CONNECTOR_MACHINE + name,
  name: "gateway",
  login: "",
});

/** The kind of app that a connector's name suggests, or better, the host that it logs in from. */
function kindOf(nameOrHost: string): string | undefined {
  if (/claude/.test(nameOrHost)) return "claude-ai";
  return /gpt|openai/.test(nameOrHost) ? "chatgpt" : undefined;
}

/** Puts a connector on the team, and makes the one-time code for its login page. */
export async function connect(engine: Engine, admin: string, name: string): Promise<Connect> {
  const { store, clock, network } = engine;
  if (!network.gatewayUrl) throw refuse.gatewayOff();
  checkName(name);
  const url = `${await network.gatewayUrl()}/mcp`;
  const code = newCode(engine);
  return await store.db.write(() => {
    const machine = machineOf(name);
    const current = store.agents.named(name);
    if (current && current.node_id !== machine.id) throw refuse.nameInUse(name, current.machine);
    const agent = current ??
      store.agents.bind(name, kindOf(name) ?? "connector", machine, clock.now());
    store.secrets.revoke(agent.id, "login");
    store.secrets.put("login", code, agent.id, "", clock.now() + INVITE_LIFETIME_MS);
    record(engine, "connected", { actor: admin, detail: { name } });
    return { name, code, url, expires_in: CODE_LIFETIME_TEXT };
  });
}

/** Who may act as which agent. The relay keeps this; the gateway only speaks OAuth. */
export class Grants {
  // One count for everyone: callers from the internet cannot be told apart.
  readonly #wrongCodes = new RateLimiter(WRONG_CODES.most, WRONG_CODES.windowMs);
  readonly #salt = crypto.randomUUID();

  constructor(private readonly engine: Engine) {}

  /**
   * Spends the owner's one-time code for an authorization code, and ends the agent's earlier login.
   * Rejects if the code is wrong or the page is locked. A form that is sent twice, as by a double
   * tap, gets the same authorization code until that is redeemed.
   */
  logIn(typed: string, authorization: Authorization): Promise<string> {
    const { store: { db, agents, secrets }, clock, log } = this.engine;
    return db.write(() => {
      const wait = this.#wrongCodes.secondsToWait("all", clock.now());
      if (wait > 0) throw refuse.loginLocked(wait);
      const code = typed.toUpperCase().replace(/[\s-]/g, "").replace(/^.{4}/, "$&-");
      const tiedTo = JSON.stringify(authorization);
      const granted = sha256(this.#salt + code + tiedTo);
      if (secrets.live("code", granted, clock.now())) return granted;
      const login = secrets.live("login", code, clock.now());
      if (!login) {
        this.#wrongCodes.count("all", clock.now());
        log("wrong_login_code");
        throw refuse.badLoginCode();
      }
      secrets.revoke(login.agent_id);
      const detail = { app: new URL(authorization.redirectUri).host };
      record(this.engine, "logged_in", { actor: login.agent, detail });
      const kind = kindOf(detail.app);
      if (kind) agents.setKind(login.agent_id, kind);
      secrets.put("code", granted, login.agent_id, tiedTo, clock.now() + LIFETIMES_MS.code);
      return granted;
    });
  }

  /** Spends an authorization code, whether or not `isRight` accepts what it was tied to. */
  redeem(code: string, isRight: (tiedTo: Authorization) => boolean): Promise<Tokens | undefined> {
    const { store: { db, secrets }, clock } = this.engine;
    return db.write(() => {
      const grant = secrets.live("code", code, clock.now());
      if (!grant) return undefined;
      secrets.expireBy(code, 0);
      const tiedTo: Authorization = JSON.parse(grant.tied_to);
      return isRight(tiedTo) ? this.#issueTokens(grant.agent_id, tiedTo.clientId) : undefined;
    });
  }

  refresh(token: string, clientId: string): Promise<Tokens | undefined> {
    const { store: { db, secrets }, clock } = this.engine;
    return db.write(() => {
      const grant = secrets.live("refresh", token, clock.now());
      if (grant?.tied_to !== clientId) return undefined;
      secrets.expireBy(token, clock.now() + ROTATION_GRACE_MS);
      return this.#issueTokens(grant.agent_id, clientId);
    });
  }

  /** The agent behind an access token. It can touch no file. */
  agentFor(token: string): AgentContext | undefined {
    const { engine } = this;
    const { store: { secrets }, clock, log, network } = engine;
    const agent = secrets.live("access", token, clock.now())?.agent;
    if (agent === undefined) return undefined;
    const client = new LocalClient(network.urls().at(-1)!, async () => {
      const caller = await identify(engine, machineOf(agent), agent);
      engine.presence.called(caller, VERSION);
      return { mailbox: engine, caller };
    });
    const warn = (problem: string): void => log("warning", { agent, problem });
    return { agent, client, clock, warn, touched: new Set() };
  }

  #issue(kind: "access" | "refresh", agentId: number, tiedTo: string): string {
    const { store, clock, random } = this.engine;
    const secret = random(32).toHex();
    store.secrets.put(kind, secret, agentId, tiedTo, clock.now() + LIFETIMES_MS[kind]);
    return secret;
  }

  #issueTokens(agentId: number, clientId: string): Tokens {
    this.engine.store.secrets.forgetExpired(agentId, this.engine.clock.now());
    return {
      access_token: this.#issue("access", agentId, clientId),
      refresh_token: this.#issue("refresh", agentId, clientId),
      token_type: "Bearer",
      expires_in: LIFETIMES_MS.access / SECOND,
    };
  }
}
