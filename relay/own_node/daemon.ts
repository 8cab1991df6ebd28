import { SECOND } from "../../protocol/duration.ts";
import { explain, TincanError } from "../../protocol/errors.ts";
import { retry, sleep, systemClock as clock } from "../../host/async.ts";
import { makePrivateDir, removeIfPresent, writePrivateFile } from "../../host/files.ts";
import type { Log } from "../../host/log.ts";
import { join } from "../../host/pathname.ts";
import { env } from "../../host/paths.ts";
import { findProgram, isExecutable, runProgram } from "../../host/programs.ts";
import {
  changeServeConfig,
  jsonOf,
  LocalApi,
  type TailscaleStatus,
} from "../../host/tailscale/local_api.ts";
import { checkSocketPath } from "../serve/listener.ts";
import { boundLog } from "../../host/service/run_service.ts";

const CHECK_MS = 200;
const START_TIME_LIMIT_MS = 30 * SECOND;
/** Asking again would cancel a link that is on its way. */
const LINK_TIME_LIMIT_MS = 30 * SECOND;

export interface DaemonOptions {
  hostname: string;
  loginServer: string | undefined;
  log: Log;
}

/** A private, unprivileged tailscaled. Its folder's mode is all that guards its socket. */
export class Daemon {
  readonly socket: string;
  readonly api: LocalApi;
  #child: Deno.ChildProcess | undefined;
  #toldStep: string | undefined;
  #linkAskedAt = -Infinity;

  constructor(private readonly dir: string, private readonly options: DaemonOptions) {
    this.socket = join(dir, "ts.sock");
    this.api = LocalApi.at(this.socket);
  }

  get isAlive(): boolean {
    return this.#child !== undefined;
  }

  /** Starts it and logs it in, with shields up and nothing served. */
  async start(signal: AbortSignal): Promise<void> {
    if (Deno.uid() === 0) {
      const problem =
        "--own-node must not run as root, or its tailscaled could undo this machine's DNS";
      const hint =
        "run it as an ordinary user, or with `tincan service install relay --system --own-node`";
      throw new TincanError(problem, { hint });
    }
    checkSocketPath(this.socket);
    makePrivateDir(this.dir);
    this.#spawn();
    try {
      const { BackendState, HaveNodeKey } = await this.#statusWhen(
        (s) => !/NoState|Starting/.test(s.BackendState),
        signal,
      );
      // What a killed run left behind is still served, and Funnel would keep the shields down.
      if (BackendState === "Running") await this.clearServeConfig();
      const key = env("TS_AUTHKEY");
      await this.#logIn(key, signal).catch((error) => {
        // An auth key runs out sooner than the node's own key, and then a link is what is left.
        if (!key || !HaveNodeKey || signal.aborted) throw error;
        this.options.log("warning", { problem: explain(error) });
        return this.#logIn(undefined, signal);
      });
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  /** For a running node that has been logged out, as when its key expires. Repeat it until it is back. */
  async askForLogin(status: TailscaleStatus): Promise<void> {
    this.#tellLoginStep(status);
    const needsLink = status.BackendState === "NeedsLogin" && !status.AuthURL;
    if (!needsLink || performance.now() - this.#linkAskedAt < LINK_TIME_LIMIT_MS) return;
    this.#linkAskedAt = performance.now();
    jsonOf(await this.api.call("login-interactive", { method: "POST" }));
  }

  #tellLoginStep({ AuthURL, BackendState }: TailscaleStatus): void {
    const { hostname, log } = this.options;
    const step = BackendState === "NeedsMachineAuth"
      ? "have a tailnet admin approve the new device"
      : AuthURL && `open ${AuthURL} to add ${hostname} to your tailnet`;
    if (step && step !== this.#toldStep) log("login_needed", { next: step });
    this.#toldStep = step || this.#toldStep;
  }

  clearServeConfig(): Promise<void> {
    return changeServeConfig(this.api, (config) => {
      delete config.TCP;
      delete config.Web;
      delete config.AllowFunnel;
    });
  }

  async stop(): Promise<void> {
    const child = this.#child;
    child?.kill();
    await child?.status;
  }

  #spawn(): void {
    const { dir, socket } = this;
    const flags = [
      "--tun=userspace-networking",
      `--statedir=${dir}`,
      `--socket=${socket}`,
      "--port=0",
      "--no-logs-no-support",
    ];
    // It exits when descriptor 3 closes, so it cannot outlive us even if we are killed.
    const script = 'exec "$@" 3<&0 >>"$TS_LOGS_DIR/tailscaled.log" 2>&1';
    const bound = boundLog(`${dir}/tailscaled.log`);
    const child = new Deno.Command("/bin/sh", {
      args: ["-c", script, "sh", program("tailscaled"), ...flags],
      env: { TS_LOGS_DIR: dir, TS_PARENT_DEATH_FD: "3" },
      stdin: "piped",
      // Out of our process group, so that Ctrl-C leaves us the time to raise its shields.
      detached: true,
    }).spawn();
    this.#child = child;
    child.status.then(() => {
      bound[Symbol.dispose]();
      this.#child = undefined;
      return child.stdin.close();
    });
  }

  async #logIn(key: string | undefined, signal: AbortSignal): Promise<void> {
    const { hostname, loginServer } = this.options;
    const keyFile = join(this.dir, "authkey");
    // In a file, since anyone on the machine can read a command line.
    if (key) writePrivateFile(keyFile, key);
    const ended = new AbortController();
    const command = [program("tailscale"), `--socket=${this.socket}`, "up", "--reset"];
    command.push(`--hostname=${hostname}`, "--accept-dns=false", "--shields-up");
    if (loginServer) command.push(`--login-server=${loginServer}`);
    if (key) command.push(`--auth-key=file:${keyFile}`);
    const up = runProgram(command, { signal }).finally(() => ended.abort());

    try {
      await this.#statusWhen((status) => {
        this.#tellLoginStep(status);
        return ended.signal.aborted;
      }, signal);
      const { success, stderr } = await up;
      if (!success) {
        const reason = key ? stderr.replaceAll(key, "…") : stderr;
        throw new TincanError(`tailscale up failed: ${reason.trim()}`);
      }
    } finally {
      removeIfPresent(keyFile);
    }
  }

  async #statusWhen(
    isDone: (status: TailscaleStatus) => boolean,
    signal: AbortSignal,
  ): Promise<TailscaleStatus> {
    while (true) {
      signal.throwIfAborted();
      const status = await this.#status(signal);
      if (isDone(status)) return status;
      await sleep(clock, CHECK_MS, signal);
    }
  }

  async #status(signal: AbortSignal): Promise<TailscaleStatus> {
    try {
      return await retry(() => this.api.status(), {
        clock,
        signal,
        maxPauseMs: CHECK_MS,
        shouldRetry: (_, failingForMs) => this.isAlive && failingForMs <= START_TIME_LIMIT_MS,
      });
    } catch (cause) {
      signal.throwIfAborted();
      const hint = `see ${this.dir}/tailscaled.log`;
      throw new TincanError("the relay's tailscaled did not start", { hint, cause });
    }
  }
}

function program(name: string): string {
  const path = findProgram(name) ?? [`/usr/sbin/${name}`].find(isExecutable);
  if (path) return path;
  throw new TincanError(`--own-node needs ${name}, which is not on PATH`, {
    hint: "install Tailscale's command-line package (on macOS: brew install tailscale)",
  });
}
