import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readTextIfPresent } from "../../host/files.ts";
import { account, ROOT } from "../support/processes.ts";

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export async function timed(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

export function memoryMb(pid, field) {
  const status = Deno.readTextFileSync(`/proc/${pid}/status`);
  return Number(status.match(new RegExp(`${field}:\\s+(\\d+)`))[1]) / 1024;
}

/** The percentage of one core that a process uses over the next `ms`. */
export async function shareOfCore(pid, ms) {
  const busyMsByThread = () =>
    new Map([...Deno.readDirSync(`/proc/${pid}/task`)].map(({ name }) => [
      name,
      // A thread can end between the listing and this.
      parseInt(readTextIfPresent(`/proc/${pid}/task/${name}/schedstat`) ?? "0") / 1e6,
    ]));
  const before = busyMsByThread();
  const elapsed = await timed(() => new Promise((resume) => setTimeout(resume, ms)));
  // A thread that has ended meanwhile must not count as negative.
  const used = [...busyMsByThread()].map(([thread, busy]) =>
    Math.max(0, busy - (before.get(thread) ?? 0))
  );
  return used.reduce((sum, ms) => sum + ms) / elapsed * 100;
}

/** Lets several figures read the same trial: each asks for it by the number of the run. */
export function oncePerRun(trial) {
  const runs = [];
  return (run) => runs[run] ??= trial();
}

/** Times Deno's own floor, as the step `empty`. */
export function stepEmptyScript(user, step) {
  Deno.writeTextFileSync(`${user.home}/empty.js`, "");
  return step("empty", () => succeed(user, [Deno.execPath(), "run", "-A", "empty.js"]));
}

/** The figure for one step of a `trial`, which gives the steps' medians for each run. */
export const againstEmptyScript = (name, target, trial, step) => ({
  name: `${name}, against an empty script`,
  unit: "times",
  target,
  async measure(run) {
    const { [step]: ms, empty } = await trial(run);
    console.error(`${name}: ${ms.toFixed(1)} ms, empty ${empty.toFixed(1)} ms`);
    return ms / empty;
  },
});

/** Runs a command that must succeed, and gives what it printed. */
export async function succeed(user, command, options) {
  const { code, stdout, stderr } = await user.spawn(command, options).done;
  assert.equal(code, 0, `${command.join(" ")}\n${stdout}${stderr}`);
  return stdout;
}

/**
 * Repeats `round`, which times its steps with `step(name, work)`, and gives each name's median in
 * milliseconds. The first round only warms up.
 */
export async function medianSteps(rounds, round) {
  const samples = new Map();
  async function step(name, work) {
    let result;
    const ms = await timed(async () => result = await work());
    samples.getOrInsert(name, []).push(ms);
    return result;
  }
  await round((_, work) => work());
  for (let n = 0; n < rounds; n++) await round(step);
  return Object.fromEntries([...samples].map(([name, times]) => [name, median(times)]));
}

let bodies = 0;

/** 500 bytes of prose, never the same twice. */
export const body = () =>
  `${bodies++} `.padEnd(500, "Review the change to the nightly build, and say what could fail. ");

/** A folder on the project's disk. /tmp may be memory, where a sync costs nothing. */
export function diskDir() {
  Deno.mkdirSync(`${ROOT}dist`, { recursive: true });
  const path = Deno.makeTempDirSync({ dir: `${ROOT}dist` });
  return { path, [Symbol.dispose]: () => Deno.removeSync(path, { recursive: true }) };
}

/** For a process in namespaces of its own, where /tmp is memory: an account whose home is in `dir`. */
export function accountOnDisk(cleanup, dir) {
  const user = cleanup.use(account());
  execFileSync("mount", ["--bind", Deno.makeTempDirSync({ dir }), user.home]);
  cleanup.defer(() => execFileSync("umount", ["--lazy", user.home]));
  return user;
}
