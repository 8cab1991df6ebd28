/**
 * Notices that the program which started this command has been killed, so that nobody will read
 * its output. That program is the nearest ancestor which is not a shell or a launcher.
 */
import { TincanError } from "../protocol/errors.ts";
import { systemClock } from "./async.ts";
import { ifPresent } from "./files.ts";
import { basename } from "./pathname.ts";
import { awaitedChildren, isAlive, type ProcessInfo, processInfo } from "./processes.ts";

const CHECK_MS = 250;
const SHELL = /^(-?(a|ba|da|k|mk|z|c|tc|fi|pw)?sh|cmd|powershell)$/;
/** An `&` that is not part of `&&` or a redirection, or a program that detaches another. */
const MAY_DETACH = /(?<![&<>|])&(?![&>])|\b(nohup|setsid)\b/;

export interface Starter extends Disposable {
  /** Aborts soon after the starter has been killed. */
  signal: AbortSignal;
  /** Wraps `show` so that it first checks the starter, and rejects if that has been killed. */
  guard<T>(show: (shown: T) => Promise<void>): (shown: T) => Promise<void>;
}

interface Ancestor {
  pid: number;
  /** A shell that may have put us in the background, and is then free to exit. */
  mayLeave: boolean;
  /** The children that such a shell was last seen waiting for. */
  awaited?: number[];
}

/** Call it early: a starter that has already gone looks the same as a deliberate detachment. */
export function watchStarter(): Starter {
  const killed = new AbortController();
  const ancestors = attachedAncestors();

  function check(): void {
    for (const ancestor of ancestors) {
      const awaited = ancestor.mayLeave ? awaitedChildren(ancestor.pid) : undefined;
      if (isAlive(ancestor.pid)) {
        ancestor.awaited = awaited;
        continue;
      }
      // A shell that ended while all the children it waited for still run must have been killed.
      if (!ancestor.mayLeave || ancestor.awaited?.every(isAlive)) killed.abort(starterGone());
      ancestors.length = 0;
    }
  }

  let cancel: () => void;
  function keepChecking(): void {
    check();
    cancel = systemClock.after(CHECK_MS, keepChecking);
  }

  keepChecking();
  return {
    signal: killed.signal,
    guard: (show) => async (shown) => {
      check();
      killed.signal.throwIfAborted();
      await show(shown);
    },
    [Symbol.dispose]: () => cancel(),
  };
}

function starterGone(): TincanError {
  return new TincanError("the program that started this command has ended, so no mail was taken", {
    hint: "`tincan inbox` reads it; to wait beyond that program's end, use nohup or setsid",
  });
}

/** From the parent up to the starter, or up to where we were deliberately detached. */
function attachedAncestors(): Ancestor[] {
  const ancestors: Ancestor[] = [];
  let child = processInfo(Deno.pid);
  while (child && child.parent > 1) {
    const parent = processInfo(child.parent);
    if (!parent || wasDetached(child, parent)) break;
    ancestors.push({ pid: parent.pid, mayLeave: isShell(parent) && !runsInForeground(parent) });
    child = isShell(parent) || isLauncher(parent) ? parent : undefined;
  }
  return ancestors;
}

function wasDetached(child: ProcessInfo, parent: ProcessInfo): boolean {
  if (child.ignoresHangup && !parent.ignoresHangup) return true;
  if (!child.leadsSession) return false;
  // Coding apps also start commands with setsid, but through a shell or with a pipe for output.
  return isShell(parent) || (!isShell(child) && !printsToReader());
}

function printsToReader(): boolean {
  const output = ifPresent(() => Deno.statSync("/dev/stdout"));
  return Boolean(output?.isFifo || output?.isSocket) || Deno.stdout.isTerminal();
}

export function isShell({ words: [program = ""] }: ProcessInfo): boolean {
  return SHELL.test(basename(program));
}

/** Whether a shell was given its commands with -c, and runs each to its end. */
function runsInForeground({ words }: ProcessInfo): boolean {
  const firstOperand = words.findIndex((word, at) => at > 0 && !word.startsWith("-"));
  return words.slice(1, firstOperand).some((option) => /^-[a-z]*c/.test(option)) &&
    !MAY_DETACH.test(words.join(" "));
}

/** Such as `timeout` or `npx`, whose command line ends with ours. */
function isLauncher({ words }: ProcessInfo): boolean {
  return words.join(" ").endsWith(` ${Deno.args.join(" ").trim().split(/\s+/).join(" ")}`);
}
