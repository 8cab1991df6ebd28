/** The right outcome for each kind of input that fuzzing has caught a parser on. */
import assert from "node:assert/strict";
import { composed, toBytes } from "../../protocol/bytes.ts";
import { parseDuration } from "../../protocol/duration.ts";
import { parseArguments } from "../../host/cli/arguments.ts";
import { normalizeRelay } from "../../client/address.ts";
import { readRecord } from "../../client/apps/records.ts";
import { answerCommand as answer } from "../../client/commands/asking.ts";
import { FrameDecoder } from "../../mcp/stdio/frame_decoder.ts";
import { serveTools } from "../../relay/gateway/gateway.ts";
import { readThread } from "../../history/local/codex.ts";
import { parseQuestion } from "../../history/query/parse_question.ts";
import { checkQuery } from "../../history/query/query.ts";
import { ExtensionPort } from "../../web/browser/native_host.ts";
import { codex, writeRows } from "../history/support/history_files.ts";
import { FakeClock } from "../support/fake_clock.ts";
import { scratchDir, writeFile } from "../support/scratch.ts";
import { nativeMessage } from "./inputs.ts";

const UNPRINTABLE = { toString: 0 };

Deno.test("the gateway refuses a batch, which could cancel its own call and never end", async () => {
  const body = JSON.stringify([
    { jsonrpc: "2.0", id: 1, method: "ping" },
    { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } },
  ]);
  const request = new Request("https://gw.example/mcp", { method: "POST", body });
  const response = await serveTools(request, body, { agent: "gpt" }, Promise.resolve(true));
  assert.deepEqual([response.status, (await response.json()).error.code], [400, -32600]);
});

Deno.test("control bytes before the first frame are skipped", () => {
  assert.deepEqual([...new FrameDecoder().push(toBytes("\0\n\x01{}\n"))], [{ text: "{}\n" }]);
});

Deno.test("a malformed native message closes the port with a reason, and fails its calls", async () => {
  for (const text of ["", "7", '{"hello":null}', '{"id":1,"chunk":"!"}', '{"id":1,"failure":0}']) {
    const port = new ExtensionPort(new WritableStream(), new FakeClock());
    const call = port.call({ op: "list" });
    await assert.rejects(
      port.listen(ReadableStream.from([nativeMessage(text)])),
      /native messages/,
    );
    assert.equal((await call).failure.code, "browser_lost");
  }
});

Deno.test("a rollback by anything but a count of turns undoes nothing", async () => {
  using dir = scratchDir();
  const path = `${dir.path}/rollout.jsonl`;
  const rollbacks = [UNPRINTABLE, 0.5, true]
    .map((num_turns) => codex.event("thread_rolled_back", { num_turns }));
  writeRows(path, [...codex.turn("Why?", "Because."), ...rollbacks]);
  const { turns } = await readThread({ path, changedAt: 1 }, { isWanted: () => true });
  assert.deepEqual(turns.map(({ prompt }) => prompt), ["Why?"]);
});

Deno.test("an object where a query or a session's record should have text is not taken for text", () => {
  assert.throws(() => checkQuery({ source: UNPRINTABLE }), /"source" must be one of/);
  assert.throws(
    () => checkQuery({ source: "codex", conversation_id: UNPRINTABLE }),
    /not a conversation's id/,
  );
  using dir = scratchDir();
  writeFile(`${dir.path}/1.json`, { pid: UNPRINTABLE, name: "api" });
  assert.deepEqual(readRecord(`${dir.path}/1.json`), { name: "api" });
});

Deno.test("a U+FEFF inside a frame survives a read that starts with it", () => {
  const decoder = new FrameDecoder();
  const frames = ['"a', '\ufeff"\n'].flatMap((text) => [...decoder.push(toBytes(text))]);
  assert.deepEqual(frames, [{ text: '"a\ufeff"\n' }]);
});

Deno.test("a decimal duration is exact, and only a real fraction rounds up", () => {
  assert.deepEqual(["16.001s", "1.1h", "1ns"].map(parseDuration), [16_001, 3_960_000, 1]);
});

Deno.test("a run of digits too long for an id is a word to search for", () => {
  const { mode, conversation_id } = parseQuestion(
    `Codex conversation ${"9a".repeat(50)}`,
    Date.now(),
  );
  assert.deepEqual([mode, conversation_id], ["search", undefined]);
});

Deno.test("a socket's name may hold white space, but not end in it", () => {
  assert.equal(normalizeRelay(" /my state /relay.sock\n"), "unix:///my state /relay.sock");
  for (const typed of ["/run/relay.sock /", "unix:///run/a\t/b/.."]) {
    assert.throws(() => normalizeRelay(typed), /ends in white space/);
  }
});

Deno.test("after --, an option's name is text as it was typed", () => {
  const { args, flags } = parseArguments("answer", answer, ["1", "--room", "--", "-3", "--room"]);
  assert.deepEqual([args, flags.room], [["1", "-3", "--room"], ""]);
});

Deno.test("a long run of combining marks is cut, wherever in a text it starts", () => {
  for (const mark of ["\u0316", "\u{1d167}"]) {
    for (let length = 0; length < 60; length++) {
      const start = "1".repeat(length);
      assert.equal(composed(`${start}${mark.repeat(31)}e\u0301`), `${start}${mark.repeat(30)}é`);
    }
  }
});

Deno.test("a question's long run of combining marks is cut before it is searched for", () => {
  const { terms } = parseQuestion(`Search Codex for "1${"\u0316".repeat(100)}"`, Date.now());
  assert.deepEqual(terms, [`1${"\u0316".repeat(30)}`]);
});
