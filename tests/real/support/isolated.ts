/** Real programs must never see the real machine, so a suite that imports this loads nowhere else. */
import assert from "node:assert/strict";

assert.deepEqual(
  [...new Set(Deno.networkInterfaces().map(({ name }) => name))],
  ["lo"],
  "run this through `deno task test:real`",
);
