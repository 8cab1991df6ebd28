import assert from "node:assert/strict";
import * as fc from "fast-check";
import { toBytes } from "../../protocol/bytes.ts";
import { linesOf } from "../../client/apps/sockets.ts";
import { chained, verify } from "../../client/home/message_log.ts";
import { FrameDecoder } from "../../mcp/stdio/frame_decoder.ts";
import { readSession } from "../../history/local/claude_code.ts";
import { readThread } from "../../history/local/codex.ts";
import { ExtensionPort } from "../../web/browser/native_host.ts";
import { claude, codex, writeRows } from "../history/support/history_files.ts";
import { FakeClock } from "../support/fake_clock.ts";
import { png } from "../support/images.ts";
import { scratchDir } from "../support/scratch.ts";
import {
  anyValue,
  cuts,
  cutUp,
  damaged,
  nativeMessage,
  runs,
  textFrom,
  unlessRefused,
} from "./inputs.ts";

Deno.test("any bytes on stdin give the same frames, however they are cut", async () => {
  const words = ["Content-Length: ", "Content-Length: 2\r\n\r\n", "2", "\r\n", "\n", "{}", " "];
  const decode = (chunks) => {
    const decoder = new FrameDecoder();
    return [...chunks.flatMap((chunk) => [...decoder.push(chunk)]), ...decoder.end()];
  };
  const bytes = fc.oneof(textFrom(words).map(toBytes), fc.uint8Array());
  const property = fc.property(bytes, cuts, (bytes, places) => {
    assert.deepEqual(decode(cutUp(bytes, places)), decode([bytes]));
  });
  await fc.assert(property, runs(1000));
});

Deno.test("whatever the browser sends, a call to it ends with a result or a failure", async () => {
  const valid = damaged(
    { hello: { version: "1" } },
    { id: 1, chunk: "aGk=" },
    { id: 1, result: { ok: true } },
    { id: 1, failure: { code: "too_large" } },
  );
  const frame = fc.oneof(
    { weight: 6, arbitrary: fc.oneof(valid, anyValue).map(JSON.stringify).map(nativeMessage) },
    textFrom().map(nativeMessage),
    fc.uint8Array(),
  );
  const property = fc.asyncProperty(fc.array(frame), cuts, async (frames, places) => {
    const port = new ExtensionPort(new WritableStream(), new FakeClock());
    const call = port.call({ op: "list" });
    await unlessRefused(() =>
      port.listen(ReadableStream.from(cutUp(Buffer.concat(frames), places)))
    );
    const outcome = await call;
    assert.ok("result" in outcome || typeof outcome.failure.code === "string");
  });
  await fc.assert(property, runs(400));
});

const at = { parentUuid: "p" };
const HISTORIES = {
  Codex: {
    read: (path, reading) =>
      readThread({
        id: "t",
        path,
        changedAt: 1,
        rollouts: new Map([["base", { path: `${path}.base`, thread: "t" }]]),
      }, reading),
    rows: [
      codex.meta({ history_base: { thread_id: "base", end_byte_offset: 400 } }),
      ...codex.turn("Why?", "Because.", { images: [png()] }),
      codex.event("thread_rolled_back", { num_turns: 1 }),
      codex.event("user_message", { message: "Hi", images: ["data:image/png;base64,AAAA"] }),
      codex.event("image_generation_end", { call_id: "c", result: "AAAA" }),
    ],
  },
  "Claude Code": {
    read: (path, reading) => readSession({ id: "s", path, changedAt: 1 }, reading),
    rows: [
      claude.user("Why?", at),
      claude.user([{ type: "text", text: "See" }, claude.image(png())], at),
      claude.user("<command-name>/go</command-name>", at),
      claude.said("Because.", "m", at),
      { ...claude.queued("And?", "human"), ...at },
      { type: "custom-title", customTitle: "Kiln" },
    ],
  },
};

for (const [app, { read, rows }] of Object.entries(HISTORIES)) {
  Deno.test(`a ${app} history with damaged lines still reads as well-formed turns`, async () => {
    using dir = scratchDir();
    const path = `${dir.path}/history.jsonl`;
    writeRows(`${path}.base`, rows);
    const line = fc.oneof({ weight: 8, arbitrary: damaged(...rows) }, textFrom(["{", "\n"]));
    const property = fc.asyncProperty(fc.array(line, { maxLength: 12 }), async (lines) => {
      writeRows(path, lines, 0);
      const { turns } = await read(path, { isWanted: () => true, note() {} });
      for (const { at, prompt, answer, images } of turns) {
        assert.deepEqual([typeof prompt, typeof answer], ["string", "string"]);
        assert.ok(Number.isFinite(new Date(at).getTime()));
        for (const image of images) await unlessRefused(image.load);
      }
    });
    await fc.assert(property, runs(300));
  });
}

Deno.test("the message log's chain accepts any record, and counts any line that is none", async () => {
  const property = fc.property(anyValue, textFrom(), (text, noise) => {
    const first = JSON.stringify(chained({ text }, noise));
    const second = JSON.stringify(chained({ text }, first));
    assert.equal(verify([first, second]).integrity, undefined);
    assert.equal(verify([first, `}${noise}`, second]).integrity.unparseable, 1);
  });
  await fc.assert(property, runs(200));
});

Deno.test("a session's socket gives the lines that were written, however they are cut", async () => {
  const property = fc.asyncProperty(textFrom(["\n", "\ufeff", "é"]), cuts, async (text, places) => {
    const lines = linesOf(ReadableStream.from(cutUp(toBytes(text), places)));
    assert.deepEqual(await Array.fromAsync(lines), text.toWellFormed().split("\n").slice(0, -1));
  });
  await fc.assert(property, runs(300));
});
