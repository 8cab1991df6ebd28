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
