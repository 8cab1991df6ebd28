import assert from "node:assert/strict";
import { account, ROOT } from "../support/processes.ts";

Deno.test("a timer keeps a process alive unless it is cancelled, however many came before", async () => {
  await using user = account();
  const script = `
    import { sleep, systemClock } from "${ROOT}host/async.ts";
    for (let n = 0; n < 40; n++) {
      systemClock.after(1, () => console.log("cancelled, and yet it fired"))();
      systemClock.after(Infinity, () => console.log("too soon"))();
      await sleep(systemClock, [-1, 0, 2.5, NaN][n % 4]);
    }
    console.log("all fired");`;
  const ended = await user.spawn([Deno.execPath(), "eval", script]).done;
  assert.deepEqual(ended, { code: 0, stdout: "all fired\n", stderr: "" });
});

Deno.test("finished work leaves nothing behind on a signal that lasts, and the rest still hears it", async () => {
  await using user = account();
  const script = `
    import { idleTimeout, onAbort, sleep, systemClock } from "${ROOT}host/async.ts";
    const lasting = new AbortController();
    async function work() {
      const signal = AbortSignal.any([lasting.signal]);
      onAbort(signal, () => console.log("forgotten, and yet it fired"))();
      idleTimeout(systemClock, 60_000, signal)[Symbol.dispose]();
      await sleep(systemClock, 1, signal);
      return new WeakRef(signal);
    }
    const finished = [];
    for (let n = 0; n < 20; n++) finished.push(await work());
    await sleep(systemClock, 1);
    gc();
    console.log("kept", finished.filter((signal) => signal.deref()).length);
    onAbort(lasting.signal, () => {})();
    const forget = onAbort(lasting.signal, () => {});
    onAbort(lasting.signal, () => console.log("fired"));
    forget();
    lasting.abort();`;
  const ended = await user.spawn([Deno.execPath(), "eval", "--v8-flags=--expose-gc", script]).done;
  assert.equal(ended.stdout, "kept 0\nfired\n", ended.stderr);
});
