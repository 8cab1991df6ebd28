import assert from "node:assert/strict";
import { readRecord } from "../../client/apps/records.ts";
import { scratchDir, writeFile } from "../support/scratch.ts";

Deno.test("a record that its app is in the middle of rewriting is read whole", () => {
  using dir = scratchDir();
  const path = `${dir.path}/1.json`;
  writeFile(path, "");
  // The app makes some progress after each of our reads.
  const steps = ['{"name":"bil', '{"name":"billing"}'];
  const { readFileSync } = Deno;
  using restore = new DisposableStack();
  restore.defer(() => Deno.readFileSync = readFileSync);
  Deno.readFileSync = (file) => {
    const bytes = readFileSync(file);
    if (steps.length > 0) writeFile(path, steps.shift());
    return bytes;
  };
  assert.deepEqual(readRecord(path), { name: "billing" });
});

Deno.test("a record that is missing, or stays damaged, has no fields", () => {
  using dir = scratchDir();
  assert.deepEqual(readRecord(`${dir.path}/1.json`), {});
  writeFile(`${dir.path}/1.json`, '{"name":');
  assert.deepEqual(readRecord(`${dir.path}/1.json`), {});
});
