import assert from "node:assert/strict";
import * as fc from "fast-check";
import { roomName } from "../../protocol/checks.ts";
import { parseDuration } from "../../protocol/duration.ts";
import { declaredType } from "../../protocol/media_type.ts";
import { isOlder, parseChecksums } from "../../protocol/releases.ts";
import { parseArguments } from "../../host/cli/arguments.ts";
import { normalizeProxy, normalizeRelay } from "../../client/address.ts";
import { resolvePeer, withAddresses } from "../../client/apps/names.ts";
import { answerCommand as answer, askCommand as ask } from "../../client/commands/asking.ts";
import { readRules } from "../../relay/approval/gates.ts";
import { snippetOf, wordsIn } from "../../relay/search/words.ts";
import { Slices } from "../../relay/slices.ts";
import { parseWakeSettings } from "../../relay/wakes/wake_settings.ts";
import { parseQuestion } from "../../history/query/parse_question.ts";
import { checkQuery } from "../../history/query/query.ts";
import { readMessage } from "../../web/messages.ts";
import { SITES } from "../../extension/sites.ts";
import { uuid } from "../history/support/history_files.ts";
import { scratchDir } from "../support/scratch.ts";
import { damaged, runs, textFrom, unlessRefused } from "./inputs.ts";

/** Each input is refused in plain words, or gives a value that passes `check`. Some must. */
function fuzz(name, inputs, parse, check, count = 400) {
  Deno.test(name, async () => {
    let accepted = 0;
    const property = fc.asyncProperty(inputs, async (input) => {
      const value = await unlessRefused(() => parse(input));
      if (value === undefined) return;
      accepted++;
      check(value, input);
    });
    await fc.assert(property, runs(count));
    assert.ok(accepted > 0, "no input got past the first check");
  });
}

fuzz(
  "a duration is a whole number of milliseconds that a date can hold",
  textFrom(["1", "20s", ".", "0.5", "ms", "m", "h", "µs"]),
  parseDuration,
  (ms) => assert.ok(Number.isInteger(ms) && ms >= 0 && new Date(ms).getUTCFullYear() < 9999),
);

Deno.test("a duration's parts add up exactly", async () => {
  const property = fc.property(fc.nat(99), fc.nat(99_999), (minutes, ms) => {
    assert.equal(parseDuration(`${minutes}m${ms / 1000}s`), minutes * 60_000 + ms);
  });
  await fc.assert(property, runs(1000));
});

const QUESTION_WORDS = [
  ..."last list search about for on my chats prompt image with five 3 99 id send and".split(" "),
  ...["What did I", '"lease"', "'", "?", ".", "yesterday", "conversation", uuid(1), "abc12345"],
];
/** A query in the form that an agent would send. */
function asWritten({ sources, mode, terms, conversation_id, count, want_images, with_images }) {
  return { source: sources[0], mode, terms, conversation_id, count, want_images, with_images };
}

fuzz(
  "a question becomes a query that the checker accepts",
  fc.tuple(
    fc.constantFrom("Codex", "claude.ai", "Claude"),
    textFrom(QUESTION_WORDS, " "),
    fc.boolean(),
  )
    .map(([source, rest, isFirst]) => isFirst ? `${source} ${rest}` : `${rest} ${source}`),
  (question) => parseQuestion(question, Date.now()),
  (query) => assert.equal(checkQuery(asWritten(query)).mode, query.mode),
  200,
);

fuzz(
  "a checked query passes the check again unchanged",
  damaged(
    { source: "codex", mode: "search", terms: ["a"], count: 2, want_images: true },
    { source: "chatgpt", conversation_id: uuid(1), with_images: false },
  ),
  checkQuery,
  (query) => assert.deepEqual(checkQuery(asWritten(query)), query),
);

fuzz(
  "a web agent types only what the request holds",
  textFrom(["new chat", "conversation:", ":", " ", "\n", uuid(1), "https://chatgpt.com/c/"]),
  (body) => readMessage({ body }, SITES[0]),
  ({ text }, body) => assert.ok(body.replace(/\r\n?/g, "\n").includes(text)),
);

const title = textFrom(["api", "thread", " ", "."]);
fuzz(
  "each peer's name means that peer, and any other text means a listed peer or none",
  fc.tuple(fc.array(title, { minLength: 1, maxLength: 4 }), title),
  ([titles]) =>
    withAddresses(
      titles.map((title, n) => ({ app: { id: "codex" }, id: uuid(n * 1000), key: `k${n}`, title })),
    ),
  (peers, [, typed]) => {
    for (const peer of peers) assert.equal(resolvePeer(peer.name, peers), peer);
    const meant = resolvePeer(typed, peers);
    assert.ok(meant.refusal || peers.includes(meant));
  },
);

fuzz(
  "a room's name is safe as a file's",
  textFrom(["ada", "B", ".", "_"]),
  roomName,
  (name) => assert.match(name, /^[^./\0][^/\0]*$/),
);

const address = textFrom([
  ..."http:// socks5:// unix:// hub :8787 [::1] u:p@ / ? #".split(" "),
  " ",
]);
for (const normalize of [normalizeRelay, normalizeProxy]) {
  fuzz(
    `${normalize.name} leaves its own output alone`,
    address,
    normalize,
    (saved) => assert.equal(normalize(saved), saved),
  );
}

const commandLine = fc.array(
  fc.oneof(
    fc.constantFrom(
      "bo",
      "hi",
      "--wait",
      "--json",
      "--",
      "-",
      "--attach",
      "--room",
      "--constructor",
    ),
    textFrom(["--", "-", "=", "wait", "json"]).map((word) => word.replaceAll("\0", "")),
  ),
  { maxLength: 5 },
);
for (const [name, command] of Object.entries({ ask, answer })) {
  fuzz(
    `the arguments of ${name} are words that were typed`,
    commandLine,
    (argv) => parseArguments(name, command, argv),
    ({ args }, argv) => assert.ok(args.every((word) => argv.includes(word))),
  );
}

fuzz(
  "wake.json gives only addresses that can be called",
  damaged({
    ada: { method: "webhook", url: "http://a/", bearer_token: "t", format: "openclaw" },
    bo: { method: "email", email_to: "a@b", agentmail_inbox: "i", agentmail_key: "k" },
    cy: { method: "wait" },
  }),
  (file) => parseWakeSettings(file, "wake.json"),
  (entries) => entries.forEach(({ url }) => assert.ok(url === undefined || URL.canParse(url))),
);

fuzz(
  "approval.json gives rules that each say whom they hold",
  damaged({
    gate: { ada: { from: ["bo"] }, bo: { unless: ["cy"] } },
    notify: "cy",
    hold_ttl: "1h",
  }),
  (file) => {
    using dir = scratchDir();
    Deno.writeTextFileSync(`${dir.path}/approval.json`, JSON.stringify(file));
    return readRules(`${dir.path}/approval.json`);
  },
  ({ gate }) => assert.ok(Object.values(gate).every(({ from, unless }) => !from !== !unless)),
);

fuzz(
  "every word of a text can be found in it, and holds none of FTS5's syntax",
  textFrom(["lease", " ", "NEAR", ":", "^"]),
  wordsIn,
  async (words, text) => {
    for (const word of words) {
      assert.doesNotMatch(word, /["*():^\0]/);
      assert.ok(await snippetOf(text, [word], new Slices()));
    }
  },
);

fuzz(
  "a declared type is safe in a header",
  textFrom(["text/plain", ";", "a=b", "+xml"]),
  declaredType,
  (type) => assert.equal(new Headers({ type }).get("type"), type),
);

fuzz(
  "a checksum is 64 hex digits",
  textFrom([`${"A".repeat(64)}  tincan`, "\n", "*", "f"]),
  parseChecksums,
  (sums) => sums.forEach((sum) => assert.match(sum, /^[0-9a-f]{64}$/)),
);

const version = textFrom(["1.2.0", "1.10.0", "-rc1", "+5", ".g1a"]);
fuzz(
  "no two versions are each older than the other",
  fc.tuple(version, version),
  ([a, b]) => isOlder(a, b) && isOlder(b, a),
  (both) => assert.equal(both, false),
);
