/** What `--app` adds to a server: its session is a member of home for as long as it runs. */
import { HOUR, MINUTE, SECOND } from "../protocol/duration.ts";
import { explain } from "../protocol/errors.ts";
import { supervise } from "../host/async.ts";
import type { App } from "../client/apps/app.ts";
import type { OwnSession, SessionStatus } from "../client/apps/live_session.ts";
import { homeNameOf } from "../client/apps/lookup.ts";
import { mainConfigPath } from "../client/config.ts";
import type { AgentContext } from "../client/context.ts";
import { Membership, type SessionRecord, worktreeOf } from "../client/home/sessions.ts";
import { HttpClient } from "../client/http/http_client.ts";
import { type Connecting, openAgent, openAtHome } from "../client/open_agent.ts";
import { peekMail } from "../client/operations/take_mail.ts";
import { appResultLimit } from "../client/text/fit.ts";
import type { Watching } from "./keep_watching.ts";
import { Pusher } from "./push.ts";
import { abandon, ownClaims } from "./unanswered.ts";

const RETRY_MS = SECOND;
const GREET_EVERY_MS = 5 * MINUTE;

export interface HomeOptions {
  app: App;
  /** The `_meta` fields of the tool calls so far. */
  meta: Record<string, unknown>;
  connecting: Connecting & { sessionId: string };
}

export class HomeMember {
  readonly #membership: Membership;
  #hasLeft = false;
  #reported = { json: "", at: 0 };
  /** Aborts when the session gets another workspace. */
  #moved = new AbortController();

  private constructor(
    private readonly options: HomeOptions,
    /** Missing for an app that cannot be pushed to. */
    readonly session: OwnSession | undefined,
    status: SessionStatus,
  ) {
    const { app, connecting: { flags, sessionId } } = options;
    this.#membership = new Membership({
      app: app.id,
      agent: homeNameOf(app),
      dir: worktreeOf(Deno.cwd()),
      session: sessionId,
      joinedAt: Date.now(),
      config: flags.agent ? undefined : mainConfigPath(),
      status,
    });
  }

  static async join(options: HomeOptions): Promise<HomeMember> {
    const session = await options.app.push?.follow(options.meta);
    // The tools work even if the app cannot be asked, and the pusher will ask again.
    const unknown = (error: unknown): SessionStatus => ({ state: "open", reason: explain(error) });
    return new HomeMember(
      options,
      session,
      await session?.status().catch(unknown) ?? { state: "open" },
    );
  }

  get record(): SessionRecord {
    return this.#membership.record;
  }

  /** Answers pings, and pushes mail if the app allows it, until `signal` aborts. */
  async serve(watching: Watching): Promise<void> {
    while (!watching.signal.aborted) {
      this.#moved = new AbortController();
      const signal = AbortSignal.any([watching.signal, this.#moved.signal]);
      await this.#serveAddress({ ...watching, signal });
    }
  }

  async #serveAddress({ signal, clock, warn, quiet }: Watching): Promise<void> {
    const { app, connecting } = this.options;
    const home = await openAtHome(connecting.openRoom, this.record);
    const pusher = this.session && new Pusher({
      home,
      session: this.session,
      limit: appResultLimit(app),
      report: (status) => this.#report(status),
      // A room is left out, since its listeners answer across turns.
      mailboxes: async () => [home, await this.#team()].filter((one) => one !== undefined),
      quiet,
    });
    const onFailure = (error: unknown): void => warn(`home's mail is delayed: ${explain(error)}`);
    const repeating = { clock, signal, onFailure, pauseMs: RETRY_MS };

    const watchMail = async (): Promise<void> => {
      let after: number | undefined;
      while (!signal.aborted) {
        this.#report(this.record.status);
        const mail = await peekMail(home, { until: Infinity, signal, after, wake: "session" });
        after = mail?.cursor;
        if (mail) pusher?.nudge();
      }
    };
    const push = async (): Promise<void> => {
      while (pusher && !signal.aborted) await pusher.step();
    };
    // Any call puts this workspace on the team's roster.
    const greetTeam = async (): Promise<void> => {
      await (await this.#team())?.client.roster();
    };
    await Promise.all([
      supervise(watchMail, repeating),
      pusher && supervise(push, repeating),
      supervise(greetTeam, {
        ...repeating,
        pauseMs: GREET_EVERY_MS,
        onFailure: (error) => warn(`the team does not list this workspace yet: ${explain(error)}`),
      }),
    ]);
  }

  /** Tells a team of the asks that go unanswered. Home sees for itself that the session has gone. */
  async leave(): Promise<void> {
    // The next session in this folder may inherit the address for a day from now.
    this.#membership.report(this.record.status);
    this.#membership[Symbol.dispose]();
    this.#hasLeft = true;
    await this.session?.[Symbol.asyncDispose]();
    const team = await this.#team();
    if (!team) return;
    for (const { id } of await ownClaims(team)) await abandon(team, id, "exited without answering");
  }

  async #team(): Promise<AgentContext | undefined> {
    const context = await openAgent(this.options.connecting);
    return context.client instanceof HttpClient ? context : undefined;
  }

  #report(status: SessionStatus): void {
    const json = JSON.stringify(status);
    const isKnown = json === this.#reported.json && Date.now() - this.#reported.at < HOUR;
    if (this.#hasLeft || (isKnown && this.#membership.hasLock)) return;
    const { workspace } = this.record;
    this.#membership.report(status);
    if (this.record.workspace !== workspace) this.#moved.abort();
    this.#reported = { json, at: Date.now() };
  }
}
