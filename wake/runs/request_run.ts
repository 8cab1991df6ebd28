/** A workspace's run: one request, taken turn by turn until it is answered, and settled whatever happens. */
import { oneLine } from "../../client/text/one_line.ts";
import { formatDuration, SECOND } from "../../protocol/duration.ts";
import { explain } from "../../protocol/errors.ts";
import { MAX_NOTE_BYTES } from "../../protocol/limits.ts";
import { joinAddress } from "../../protocol/names.ts";
import { MAX_REFUSALS_LISTED } from "../../protocol/runs.ts";
import { type AgentRequest, senderOf, type Status, threadOf } from "../../protocol/wire.ts";
import { supervise, systemClock, within } from "../../host/async.ts";
import { makePrivateDir } from "../../host/files.ts";
import { newKey } from "../../host/random.ts";
import { selfEnv } from "../../host/self.ts";
import { whenAborted } from "../../host/signals.ts";
import type { RunSupport, TurnEnd } from "../../client/apps/run_support.ts";
import type { AgentContext } from "../../client/context.ts";
import { withoutIdentity } from "../../host/background_process.ts";
import { type Workspace, workspaceFile } from "../../client/home/workspaces.ts";
import { ignoreConflict, throughOutage } from "../../client/operations/show.ts";
import { mcpEntry } from "../../client/setup/mcp_entry.ts";
import { askOwner, cancelOwnAsks, mailboxesOf, nextMail } from "./own_asks.ts";
import { noteOutcome, OwnedRun, type RunContext } from "./owned_run.ts";
import { briefing, mailPrompt, reminder, requestPrompt } from "./prompts.ts";
import {
  type Conversation,
  conversationOf,
  folderFor,
  gitDirsOf,
  saveConversation,
} from "./threads.ts";
import { resumeLine, runEnvironment, takeTurn } from "./turn.ts";

export interface RequestRunOptions {
  workspace: Workspace;
  support: RunSupport;
  request: AgentRequest;
  /** The run, in the mailbox that has its request. */
  context: RunContext;
  /** The same workspace, outside the request's chain, all of which its asker may read. */
  openOutside(): Promise<AgentContext>;
  /** Gives the run's programs its identity. */
  identity: Record<string, string>;
  /** Aborts when the listener is stopped. */
  signal: AbortSignal;
  /** Aborts when another request is waiting for this one's place. */
  wanted: AbortSignal;
}

/** Runs a request that has been claimed for it. */
export async function runRequest(options: RequestRunOptions): Promise<void> {
  const { workspace, request } = options;
  const folder = await folderFor(workspace, threadOf(request));
  using run = new RequestRun(options, folder);
  await run.finish(await run.work());
}

class RequestRun implements Disposable {
  readonly #run: OwnedRun;
  readonly #cancelTimeLimit: () => void;
  #request: AgentRequest;
  #conversation: Conversation | undefined;
  /** Urgent mail that was taken in mid-turn, and that the app did not accept. */
  #undelivered: string[] = [];
  #notes = Promise.resolve();
  #refused: string[] = [];

  constructor(
    private readonly options: RequestRunOptions,
    private readonly folder: { dir: string; branch?: string },
  ) {
    const { workspace, support, request, context, identity, signal } = options;
    this.#request = request;
    this.#conversation = conversationOf(workspace, threadOf(request), folder.dir);
    const inherited = withoutIdentity(runEnvironment(support));
    this.#run = new OwnedRun(context, {
      app: workspace.app,
      dir: folder.dir,
      requests: [request.id],
      env: { ...inherited, ...workspace.env, ...identity, TINCAN_FOLDER: folder.dir },
      signal,
      outages: { until: Infinity, signal },
      onClaims: (ids) => ids.includes(request.id) ? Promise.resolve() : this.#claimAfterLapse(),
    });
    const text = `was stopped at its time limit of ${formatDuration(workspace.time_limit_ms)}`;
    this.#cancelTimeLimit = systemClock.after(
      workspace.time_limit_ms,
      () => this.#run.stop({ why: "time limit", text }),
    );
  }

  /** Takes turns until there is nothing more to say to the app, and gives how the last one ended. */
  async work(): Promise<TurnEnd | undefined> {
    const { signal } = this.#run;
    let last: TurnEnd | undefined;
    let wasReminded = false;
    try {
      await this.#run.begin();
      last = await this.#turn();
      while (!signal.aborted && !last.problem) {
        const { status, isNew } = await this.#lookAtRequest();
        const isOwed = status === "claimed";
        const mail = isNew || status === "needs_input" ? undefined : await this.#nextMail(isOwed);
        if (isNew || mail) {
          last = await this.#turn(mail);
        } else if (isOwed && !wasReminded) {
          wasReminded = true;
          const next = await this.#turn(reminder(this.#request.id), last.exitCode !== 0);
          last = { ...next, lastWords: next.lastWords || last.lastWords };
        } else break;
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
    return last;
  }

  /** Gives the app `text`, after the request itself unless its conversation has had that. */
  async #turn(text?: string, hasCrashed = false): Promise<TurnEnd> {
    const { workspace, support, context, identity } = this.options;
    const request = this.#request;
    // An app that crashed may not have saved its last prompt.
    const conversation = hasCrashed ? undefined : this.#conversation;
    const known = conversation?.requests ?? [];
    const remembers = request.earlier?.every(({ id }) => known.includes(id)) ?? false;
    const address = joinAddress(context.agent, workspace.name);
    const prompt = [
      !conversation &&
      briefing({
        address,
        allows: support.allows(workspace.access),
        branch: this.folder.branch,
        isForGuest: Boolean(request.guests),
      }),
      (!text || !known.includes(request.id)) && await requestPrompt(context, request, remembers),
      text,
    ].filter(Boolean).join("\n\n");

    // A server's settings can end up on a command line, so it inherits the proxy's password instead.
    const { TINCAN_PROXY: _, ...shown } = identity;
    const env = { ...selfEnv(), ...shown, TINCAN_FOLDER: this.folder.dir };
    const turnOver = new AbortController();
    let steering: Promise<void> | undefined;
    const ended = await takeTurn(this.#run, support, {
      dir: this.folder.dir,
      access: workspace.access,
      args: workspace.args,
      prompt,
      conversation: this.#conversation?.id,
      server: { ...mcpEntry(context.profile.path), env },
      readable: await this.#attachmentDirs(),
      gitDirs: workspace.access === "commit" ? await gitDirsOf(workspace, this.folder.dir) : [],
      asksOwner: workspace.asks_owner,
      onConversation: (id) => this.#remember(id),
      onStep: (step) => this.#note(step),
      onRefused: (step) => this.#refuse(step),
      permit: (step, command) => this.#permit(step, command),
      onSteerable: (steer) => {
        steering ??= this.#steer(steer, turnOver.signal);
      },
    });
    turnOver.abort();
    await steering;
    if (!ended.cannotResume || !this.#conversation || this.#run.signal.aborted) return ended;
    this.#run.output.write("The earlier conversation could not be resumed, so a new one begins.");
    this.#conversation = undefined;
    return await this.#turn(text);
  }

  #remember(id: string): void {
    const { workspace, support } = this.options;
    const request = this.#request;
    const shown = [...request.earlier?.map((round) => round.id) ?? [], request.id];
    this.#conversation = { id, app: workspace.app, dir: this.folder.dir, requests: shown };
    saveConversation(workspace, threadOf(request), this.#conversation);
    const resume = support.resumeCommand?.(id);
    if (resume) this.#run.note({ resume: resumeLine(this.folder.dir, resume) });
  }

  async #attachmentDirs(): Promise<string[]> {
    const dirs = (await mailboxesOf(this.options.context)).flatMap(({ filesDir }) =>
      filesDir ?? []
    );
    dirs.forEach(makePrivateDir);
    return dirs;
  }

  /** Notes go out in order, and never delay the app. */
  #note(step: string): void {
    const { client, warn } = this.options.context;
    const note = oneLine(this.#run.output.withoutSecrets(step));
    if (note === "") return;
    this.#run.output.write(note);
    this.#notes = this.#notes.then(() => client.progress(this.#request.id, note, true))
      // Once it has replied there is nobody to tell.
      .catch(ignoreConflict)
      .catch((error) => warn(`a progress note was not sent: ${explain(error)}`));
  }

  #refuse(step: string): void {
    this.#refused.push(oneLine(this.#run.output.withoutSecrets(step)));
    this.#run.note({ refused: this.#refused.slice(0, MAX_REFUSALS_LISTED) });
    this.#note(`Refused, as beyond ${this.options.workspace.access} access: ${step}`);
  }

  async #permit(step: string, command?: string): Promise<boolean> {
    const isAllowed = this.options.workspace.asks_owner && await this.#askOwner(step, command);
    if (isAllowed) this.#note(`Allowed by the owner: ${step}`);
    else this.#refuse(step);
    await within(SECOND, this.#notes);
    return isAllowed;
  }

  async #askOwner(step: string, command = step): Promise<boolean> {
    const { workspace, openOutside } = this.options;
    const request = this.#request;
    this.#note(`Waiting for the owner's permission: ${step}`);
    const run = `A run in ${this.folder.dir}, for request ${request.id} from ${senderOf(request)}`;
    const question = `${run}, wants to go beyond its ${workspace.access} access:\n${command}`;
    return await askOwner(
      await openOutside(),
      this.#run.output.withoutSecrets(question),
      this.#run.signal,
    );
  }

  /** Puts urgent mail into the running turn. */
  async #steer(steer: (text: string) => Promise<boolean>, signal: AbortSignal): Promise<void> {
    const { context } = this.options;
    const { client, clock, warn } = context;
    const deliver = async (): Promise<void> => {
      const taker = newKey();
      const taking = { taker, until: Infinity, signal, leaseOnly: true, urgentOnly: true };
      const requests = (await client.poll(taking))?.requests ?? [];
      if (requests.length === 0) return;
      const text = await mailPrompt(context, { requests });
      this.#undelivered.push(text);
      for (const { id } of requests) await client.claim(id, { taker });
      const isTaken = await Promise.race([steer(text), whenAborted(signal)]);
      if (isTaken) this.#undelivered = this.#undelivered.filter((other) => other !== text);
    };
    const onFailure = (error: unknown): void => warn(`urgent mail is delayed: ${explain(error)}`);
    await supervise(deliver, { clock, signal, pauseMs: SECOND / 4, onFailure });
  }

  #throughOutage<T>(call: () => Promise<T>): Promise<T> {
    return throughOutage(this.options.context, { until: Infinity, signal: this.#run.signal }, call);
  }

  /** `isNew` if it has come back with the answer to the run's question. */
  async #lookAtRequest(): Promise<{ status: Status; isNew?: boolean }> {
    const { client, outbox } = this.options.context;
    const { id } = this.#request;
    // Its reply may have been made during an outage.
    await this.#throughOutage(async () => await outbox?.flush({ signal: this.#run.signal }));
    const { status } = await this.#throughOutage(() => client.get(id, { until: 0 }));
    if (status !== "queued") return { status };
    const before = this.#request;
    this.#request = await this.#throughOutage(() => client.runs.claim(id));
    return { status: "claimed", isNew: questionsIn(this.#request) > questionsIn(before) };
  }

  /** After its machine has slept, or has been cut off, the run is still at work. */
  async #claimAfterLapse(): Promise<void> {
    const { client } = this.options.context;
    const { request, status } = await client.get(this.#request.id, { until: 0 });
    if (status === "queued" && questionsIn(request) === questionsIn(this.#request)) {
      await client.runs.claim(request.id);
    } else if (status === "cancelled") {
      this.#run.stop({ why: "cancelled", text: "was cancelled" });
    }
  }

  /** Once the request has had a reply, it waits only until another needs the workspace. */
  async #nextMail(isOwed: boolean): Promise<string | undefined> {
    if (this.#undelivered.length > 0) return this.#undelivered.splice(0).join("\n\n");
    const { signal } = this.#run;
    return await nextMail(this.options.context, {
      signal,
      enough: isOwed ? signal : this.options.wanted,
      onWait: (addresses) => this.#note(`Waiting for ${addresses.join(", ")}`),
    });
  }

  /** Records the run's end, and fails the request if it is still unanswered. */
  async finish(last: TurnEnd | undefined): Promise<void> {
    const { workspace, context, signal } = this.options;
    const { stopped } = this.#run;
    this.#cancelTimeLimit();
    await within(5 * SECOND, this.#notes);
    await this.#run.recordEnd();
    if (stopped?.why === "shutdown") {
      await this.#run.settle({ ending: "stopped", reason: stopped.text });
      return;
    }
    const retrying = <T>(call: () => Promise<T>): Promise<T> =>
      throughOutage(context, { until: Infinity, signal }, call);
    const { id } = this.#request;
    const { status } = await retrying(() => context.client.get(id, { until: 0 }));
    const isUnanswered = status === "claimed";
    if (isUnanswered) {
      const what = stopped?.text ?? `ended with exit code ${last?.exitCode} and no reply`;
      const reason = last?.problem ?? `its last run ${what}`;
      noteOutcome(workspaceFile(workspace, "failures"), {
        reason,
        isCertain: Boolean(last?.problem),
      });
      const words = last?.lastWords && !last.problem?.includes(last.lastWords.trim()) &&
        `Its last words, which are not an answer: "${endOf(last.lastWords)}"`;
      const address = joinAddress(context.agent, workspace.name);
      const why = [
        `the run of ${address} ${what}`,
        last?.problem && oneLine(last.problem).replace(/\.$/, ""),
        words,
      ];
      await retrying(() => failRequest(context, id, why.filter(Boolean).join(". ")));
    } else if (!stopped) noteOutcome(workspaceFile(workspace, "failures"));
    if (stopped) await cancelOwnAsks(context);
    await this.#run.settle({ ending: "finished", reason: "ended" });
    // Replies that still come are then for whoever else is in the workspace.
    if (status !== "needs_input") await retrying(() => context.client.endSession());
  }

  [Symbol.dispose](): void {
    this.#cancelTimeLimit();
    this.#run[Symbol.dispose]();
  }
}

const questionsIn = ({ exchanges = [] }: AgentRequest): number => exchanges.length;

/** A program says why it failed at the end of what it prints. */
function endOf(text: string): string {
  const line = oneLine(text, Infinity);
  return line.length > 400 ? `…${line.slice(-400).toWellFormed()}` : line;
}

/** Fails a claimed request in tincan's own words, cut to what a reason may hold. */
export function failRequest({ client }: AgentContext, id: string, why: string): Promise<void> {
  const { read } = new TextEncoder().encodeInto(why, new Uint8Array(MAX_NOTE_BYTES));
  return client.abandon(id, why.slice(0, read)).catch(ignoreConflict);
}
