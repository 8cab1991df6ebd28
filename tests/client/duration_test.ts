import assert from "node:assert/strict";
import { parseDuration } from "../../protocol/duration.ts";

Deno.test("durations are Go's, or a bare number of seconds", () => {
  const cases = { "0": 0, "20": 20e3, "0.5": 500, "1m30s": 90e3, "1.5h": 54e5, " 250MS ": 250 };
  for (const [text, ms] of Object.entries(cases)) assert.equal(parseDuration(text), ms, text);
});

Deno.test("anything else is not a duration", () => {
  for (
    const text of ["", "s", "-1s", "1m30", "1 m", "1.2.3s", "1e3", "2w", "1constructor", "9999999h"]
  ) {
    assert.equal(parseDuration(text), undefined, text);
  }
});
