/** A listener's work for its agent's workspaces, and what it tells the relay of its runs. */
import { explain, hasCode } from "../../protocol/errors.ts";
import { joinAddress } from "../../protocol/names.ts";
import type { Waiter } from "../../protocol/runs.ts";
import { makePrivateDir } from "../../host/files.ts";
import type { Log } from "../../host/log.ts";
import { whenAborted } from "../../host/signals.ts";
import { failingIn, failingOf, workspacesDir, workspacesOf } from "../../client/home/workspaces.ts";
import { TOO_OLD } from "../../client/http/failures.ts";
import { type Connecting, openAgent, type ProfileContext } from "../../client/open_agent.ts";
import { peekMail } from "../../client/operations/take_mail.ts";
import { Dispatcher, removed, type Routed } from "../runs/dispatcher.ts";
import { hasLiveSession, turnsDir } from "../turns.ts";

export interface ServingOptions {
  connecting: Connecting;
  /** The variables that make a program this agent. */
  identity: Record<string, string>;
  /** Where the failures of the runs that read the inbox are counted. Missing if there are none such. */
  failuresPath: string | undefined;
  log: Log;
  signal: AbortSignal;
  onRunEnd(): void;
}

export class WorkspaceListener {
  readonly #dispatcher: Dispatcher;
  #reported: string | undefined;

  constructor(private readonly context: ProfileContext, private readonly options: ServingOptions) {
    this.#dispatcher = new Dispatcher({
      ...options,
      context,
      openAs: (member) => openAgent({ ...options.connecting, member }),
      teamVariables: () => options.identity,
      route: (waiter) => this.#route(waiter),
      beforeLook: async () => {
        await this.#report();
        // With no other poll, the roster would show the agent as offline.
        if (this.#takesAllMail) await peekMail(context, { until: 0, wake: "command" });
      },
    });
  }

  get #takesAllMail(): boolean {
    return this.options.failuresPath === undefined;
  }

  /** Goes on until the signal aborts. A workspace that is added meanwhile is served at once. */
  async serve(): Promise<void> {
    const { warn, profile } = this.context;
    makePrivateDir(workspacesDir());
    using changes = Deno.watchFs(workspacesDir(), { recursive: false });
    const follow = async (): Promise<void> => {
      for await (const { kind, paths } of changes) {
        const isChange = kind !== "access" && paths.some((path) => path.endsWith(".json"));
        if (isChange) this.#dispatcher.nudge();
      }
    };
    follow().catch((error) => warn(`new workspaces are noticed late: ${explain(error)}`));
    try {
      await this.#dispatcher.serve();
    } catch (error) {
      if (!hasCode(error, TOO_OLD) || this.#takesAllMail) throw error;
      if (workspacesOf(profile).length > 0) warn("the relay is too old for workspaces; upgrade it");
      await whenAborted(this.options.signal);
    }
  }

  /** Tells the relay at once how the runs are going. If that fails, the next look for work does. */
  async report(): Promise<void> {
    await this.#report().catch(() => this.#dispatcher.nudge());
  }

  async #report(): Promise<void> {
    const { failuresPath } = this.options;
    const served = workspacesOf(this.context.profile);
    const failing = [failuresPath && failingIn(failuresPath), ...served.map(failingOf)];
    const report = {
      workspaces: served.map(({ name }) => name),
      failing: failing.flatMap((one) => one || []),
    };
    if (JSON.stringify(report) !== this.#reported) await this.context.client.runs.report(report);
    this.#reported = JSON.stringify(report);
  }

  #route({ workspace, for_run }: Waiter): Routed {
    const { agent, profile } = this.context;
    if (!workspace && !this.#takesAllMail) return undefined;
    const served = workspacesOf(profile);
    if (workspace) {
      return served.find(({ name }) => name === workspace) ??
        (for_run && removed(joinAddress(agent, workspace)));
    }
    if (served.length === 0 || hasLiveSession(turnsDir(), this.context)) return undefined;
    if (served.length === 1) return served[0];
    const choices = served.map(({ name }) => joinAddress(agent, name)).join(", ");
    return { refusal: `${agent} works only in its workspaces. Ask one of: ${choices}.` };
  }
}
