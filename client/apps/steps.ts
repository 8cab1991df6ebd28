/** Set-up steps and advice that several apps share. */
import { readTextIfPresent } from "../../host/files.ts";
import { shellArguments, shellLine } from "../../host/programs.ts";
import type { KindGuide, Step, WrittenFile } from "./app.ts";
import { IS_WINDOWS } from "../../host/build.ts";
import { unixOnly } from "../../host/unix_only.ts";
import { ancestors } from "../../host/processes.ts";
import { TincanError } from "../../protocol/errors.ts";
import type { PushSupport } from "./live_session.ts";

export const FRESH_SESSION = "Each wake is a new session, so empty the inbox every time.";

export const WAKE_PROMPT =
  "Call check_inbox, do each request and reply to it. Repeat until there is no mail.";

/** A listener that runs this command, followed by a prompt to read the mail. */
export function listenerRunning(...command: string[]): Step {
  return { listener: ["--exec", shellLine([...command, WAKE_PROMPT])] };
}

export function fileState({ write, text }: WrittenFile): "current" | "outdated" | "missing" {
  const installed = readTextIfPresent(write);
  if (installed === undefined) return "missing";
  return installed === text ? "current" : "outdated";
}

export function suggestAllowTools(remark: string): Step {
  return {
    tell: "So that a prompt does not stall it while you are away, " +
      `run this again with --allow-tools (${remark}).`,
  };
}

/** For an app with live sessions. `headless` wakes it when none is open. */
export function sessionWakeSteps(joined: boolean, headless: Step): Step[] {
  const tell = NO_PUSH ? `${NO_PUSH}.` : "An open session is told of its mail by itself.";
  return joined ? [{ tell }, headless] : [];
}

/** What to type to have a listener with these options. Windows has no services of tincan's. */
export function listenerLine(options: string[]): string {
  return `tincan ${IS_WINDOWS ? "" : "service install "}listen ${shellArguments(options)}`;
}

const NO_PUSH = unixOnly("Putting mail into an open session");

/** For an app that takes mail through a socket. On Windows its sessions call check_inbox. */
export function throughSocket(push: PushSupport): PushSupport {
  if (!NO_PUSH) return push;
  return {
    isInside: ({ pid }) => ancestors().some((one) => one.pid === pid),
    async follow() {
      const pid = (await import("../hooks/folder.ts")).appProcess();
      return {
        status: () => Promise.resolve({ state: "open", reason: NO_PUSH, pid }),
        push: () => Promise.reject(new TincanError(NO_PUSH, { code: "push_refused" })),
        hasRead: () => Promise.resolve(false),
        [Symbol.asyncDispose]: () => Promise.resolve(),
      };
    },
  };
}

export function cannotBeWoken(): Step[] {
  return [{ tell: "Nothing can wake this app: have it call check_inbox when a chat starts." }];
}

/** How the owner has the relay wake this agent. */
export function relayWakeSteps(name: string, options: string): string[] {
  return [
    `Owner: tincan wake set ${name} ${options}`,
    `Owner: tincan wake test ${name}`,
  ];
}

/** The steps of a kind's guide that only the owner can do. */
export function ownerSteps(kind: KindGuide, agent: string): Step[] {
  const steps = kind.setup(agent, "tincan").filter((step) => step.startsWith("Owner"));
  return steps.map((tell) => ({ tell }));
}
