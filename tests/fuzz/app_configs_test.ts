/** Other programs' config files, which people edit by hand and tincan must never spoil. */
import assert from "node:assert/strict";
import * as fc from "fast-check";
import JSON5 from "json5";
import { parse as parseToml } from "smol-toml";
import { parse as parseYaml } from "yaml";
import { toBytes } from "../../protocol/bytes.ts";
import { editConfigFile, readConfigFile } from "../../client/setup/config_file.ts";
import { account } from "../support/processes.ts";
import { scratchDir, writeFile } from "../support/scratch.ts";
import { damaged, runs, textFrom, unlessRefused } from "./inputs.ts";
import { takeBack } from "../../client/setup/take_back.ts";

const q = JSON.stringify;

/** Each writes servers by name, with a remark above and beside each, and a setting of the user's. */
const FORMATS = {
  jsonc: {
    parse: JSON5.parse,
    write: (servers, hasLastComma) => [
      '// about the file\n{\n  "big": 12345678901234567891,\n  "servers": {',
      ...servers.flatMap(([name, command], n) => [
        `    // above ${n}`,
        `    ${q(name)}: { "command": ${q(command)} }${
          hasLastComma || n < servers.length - 1 ? "," : ""
        } // beside ${n}`,
      ]),
      "  }\n}",
    ],
  },
  toml: {
    parse: (text) => parseToml(text, { integersAsBigInt: true }),
    write: (servers) => [
      "# about the file\nbig = 1234567890123456789",
      ...servers.flatMap(([name, command], n) => [
        `\n# above ${n}\n\n[servers.${q(name)}] # beside ${n}`,
        `command = ${q(command)}`,
      ]),
    ],
  },
  yaml: {
    parse: (text) => parseYaml(text, { logLevel: "error" }),
    write: (servers) => [
      "# about the file\nbig: 12345678901234567891\nservers:",
      ...servers.flatMap(([name, command], n) => [
        `  # above ${n}`,
        `  ${q(name)}:\n    command: ${q(command)} # beside ${n}`,
      ]),
    ],
  },
};

const word = textFrom(["tincan", "a.b", "[x]", "#", "//", ",", "}"]).filter((text) =>
  text.isWellFormed() && !/[\x7f-\x9f\u2028\u2029]/.test(text) && text !== "__proto__"
);
const layouts = fc.record({
  servers: fc.uniqueArray(fc.tuple(word, word), {
    selector: ([name]) => name,
    minLength: 1,
    maxLength: 4,
  }),
  pick: fc.nat(),
  value: fc.constantFrom(undefined, "approve", true),
  hasLastComma: fc.boolean(),
  newline: fc.constantFrom("\n", "\r\n"),
  end: fc.constantFrom("", "\n"),
});

/** A file's text, and one edit: the removal of a server, or a new field in it. */
function caseOf(format, { servers, pick, value, hasLastComma, newline, end }) {
  const at = pick % servers.length;
  const text = (format.write(servers, hasLastComma).join("\n") + end).replaceAll("\n", newline);
  const keyPath = ["servers", servers[at][0], ...value === undefined ? [] : ["mode"]];
  return { text, at, keyPath, value };
}

for (const [extension, format] of Object.entries(FORMATS)) {
  Deno.test(`an edit of a ${extension} file keeps every other value and remark`, async () => {
    using dir = scratchDir();
    const file = `${dir.path}/config.${extension}`;
    const property = fc.property(layouts, (layout) => {
      const { text, at, keyPath, value } = caseOf(format, layout);
      Deno.writeTextFileSync(file, text);
      editConfigFile({ file, keyPath }, value);

      const edited = Deno.readTextFileSync(file);
      const expected = layout.servers.flatMap(([name, command], n) => {
        if (n !== at) return [[name, { command }]];
        return value === undefined ? [] : [[name, { command, mode: value }]];
      });
      assert.deepEqual(
        JSON.parse(q(format.parse(edited).servers ?? {})),
        Object.fromEntries(expected),
      );
      const kept = text.match(/about the file|1234567890123456\d+|(above|beside) \d/g)
        .filter((words) => value !== undefined || !words.endsWith(` ${at}`));
      assert.deepEqual(kept.filter((words) => !edited.includes(words)), [], edited);
    });
    await fc.assert(property, runs(100));
  });

  Deno.test(`a damaged ${extension} file is edited as asked, or refused and left alone`, async () => {
    using dir = scratchDir();
    const file = `${dir.path}/config.${extension}`;
    const noise = fc.oneof(
      textFrom(["{", "]", "[", ":", "=", ",", "\n", "  ", "&a ", "*a", "---", '"""', "/*"]).map(
        toBytes,
      ),
      fc.uint8Array({ maxLength: 2 }),
    );
    const outcomes = new Set();
    const property = fc.asyncProperty(
      layouts,
      fc.nat(),
      fc.nat(40),
      noise,
      async (layout, place, length, noise) => {
        const { text, keyPath, value } = caseOf(format, layout);
        const whole = toBytes(text);
        const start = place % whole.length;
        const bytes = Buffer.concat([
          whole.subarray(0, start),
          noise,
          whole.subarray(start + length),
        ]);
        Deno.writeFileSync(file, bytes);
        const isEdited = await unlessRefused(
          () => (editConfigFile({ file, keyPath }, value), true),
        );
        outcomes.add(isEdited);

        const after = Deno.readFileSync(file);
        if (!isEdited) return assert.ok(bytes.equals(after));
        const content = format.parse(new TextDecoder().decode(after) || "{}");
        assert.equal(
          keyPath.reduce(
            (inner, key) => inner && Object.hasOwn(inner, key) ? inner[key] : undefined,
            content,
          ),
          value,
        );
        assert.ok(bytes.includes("\ufffd") || !Buffer.from(after).includes("\ufffd"));
      },
    );
    await fc.assert(property, runs(200));
    assert.equal(outcomes.size, 2);
  });
}

/**
 * Ways to lay out a list of servers: the text before it, one server, what parts two, and the text
 * after it. A tab stands for one level of indentation.
 */
const STYLES = {
  "lines.json": [
    '// top\n{\n\t"big": 1.50e30,\n\t"servers": {\n\t\t',
    (name, command) => `${q(name)}: {\n\t\t\t"command": ${q(command)} /* }, */\n\t\t}`,
    ", // beside, it\n\n\t\t",
    ' // last\n\t},\n\t"z": [ 1,2 ]\n}',
  ],
  "compact.json": [
    '{"servers":{',
    (name, c) => `${q(name)}:{"command":${q(c)}}`,
    ",",
    '},"z":"\\u00e9"}',
  ],
  "json5.json": [
    "{z: 0x10, servers: {\n\t",
    (name, command) => `${q(name)} : {command: ${q(command)}, }`,
    ",\n\t",
    ",\n}, y: 'it\\'s', }",
  ],
  "sections.toml": [
    'z = """\n[servers.ours]\n"""\n\n',
    (name, command) => `[ servers.${q(name)} ]\n\tcommand=${q(command)} # beside`,
    "\n\n# above\n",
    "\n\n[[y]]\nday = 2020-01-01",
  ],
  "pairs.toml": [
    "[servers]\n",
    (name, c) => `${q(name)} = {command = ${q(c)}}`,
    " # beside\n",
    "\n[z]",
  ],
  "dotted.toml": [
    "",
    (name, c) => `servers.${q(name)}.command = ${q(c)}`,
    "\n# above\n",
    "\nz = 1_0",
  ],
  "inline.toml": ["servers = { ", (name, c) => `${q(name)}.command = ${q(c)}`, ", ", " } # last"],
  "block.yaml": [
    "---\nmode: 0644\nservers:   # mine\n\t",
    (name, command) => `${q(name)}:\n\t\tcommand:   ${q(command)} # beside`,
    "\n\n\t# above\n\t",
    "\n# next\nz: >\n\tfolded\n\ttext\ny:\n- yes",
  ],
  "flow.yaml": ["servers: {", (name, c) => `${q(name)}: {command: ${q(c)}}`, ", ", "} # last"],
  "flow-lines.yaml": [
    "servers: {\n\t",
    (name, c) => `${q(name)}: {command: ${q(c)}}`,
    ", # a, b\n\t",
    "\n\t}",
  ],
};

const styled = fc.record({
  others: fc.uniqueArray(fc.tuple(word, word), {
    selector: ([name]) => name,
    minLength: 1,
    maxLength: 3,
  }),
  pick: fc.nat(),
  argument: word,
  indent: fc.constantFrom("\t", "  ", "    "),
  newline: fc.constantFrom("\n", "\r\n"),
  bom: fc.constantFrom("", "\ufeff"),
  end: fc.constantFrom("", "\n", "\n\n"),
});

/** Whether `after` is `before` with one stretch of text added. */
function hasOneInsertion(before, after) {
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  return after.length > before.length && after.endsWith(before.slice(same));
}

for (const [name, [head, server, between, tail]] of Object.entries(STYLES)) {
  Deno.test(`adding or repairing our entry in ${name} changes no byte outside it`, async () => {
    using dir = scratchDir();
    const file = `${dir.path}/${name}`;
    const property = fc.property(
      styled,
      ({ others, pick, argument, indent, newline, bom, end }) => {
        const unit = name.endsWith(".yaml") ? indent.replace("\t", " ") : indent;
        const saved = (text) => text.replaceAll("\t", unit).replaceAll("\n", newline);
        const entry = { command: "/new/tincan", args: ["mcp", argument], env: { K: argument } };
        const edited = (text, key, newName) => {
          Deno.writeTextFileSync(file, text);
          editConfigFile({ file, keyPath: ["servers", key] }, entry, newName);
          assert.deepEqual(JSON.parse(q(readConfigFile(file).servers.ours)), entry);
          const result = Buffer.from(Deno.readFileSync(file)).toString();
          assert.doesNotMatch(
            result,
            newline === "\n" ? /\r/ : text.includes("\n") ? /(?<!\r)\n/ : /\r/,
          );
          return result;
        };
        const servers = others.map((other) => server(...other));

        const without = bom + saved(head + servers.join(between) + tail + end);
        const added = edited(without, "ours");
        const lessAComma = [...added.matchAll(/,/g)]
          .map(({ index }) => added.slice(0, index) + added.slice(index + 1));
        assert.ok([added, ...lessAComma].some((text) => hasOneInsertion(without, text)), added);
        takeBack({ file, keyPath: ["servers", "ours"] });
        assert.equal(Buffer.from(Deno.readFileSync(file)).toString(), without);

        const at = pick % (servers.length + 1);
        const [before, after] =
          (bom + saved(head + servers.toSpliced(at, 0, "\0").join(between) + tail + end)).split(
            "\0",
          );
        const repaired = edited(
          before + saved(server("old", "/old/tincan")) + after,
          "old",
          "ours",
        );
        // New lines go below a comment that ends the entry's line.
        const rest = after.replace(/^ # beside/, "");
        assert.ok(repaired.startsWith(before) && repaired.endsWith(rest), repaired);
        assert.ok(repaired.split("# beside").length >= (before + after).split("# beside").length);
      },
    );
    await fc.assert(property, runs(40));
  });
}

Deno.test("the doctor judges any entry, and setup keeps or removes it", async () => {
  await using user = account();
  const env = { TINCAN_CONFIG: "client.json", TINCAN_AGENT: "bo" };
  const entries = damaged(
    { command: "/bin/sh", args: ["mcp", "--agent", "bo"], env, enabled: true },
    { command: ["/bin/sh/tincan", "mcp"], environment: env, disabled: false },
  );
  const servers = Object.fromEntries(
    (await fc.sample(entries, runs(60))).map((entry, n) => [`tincan-${n}`, entry]),
  );
  const file = `${user.home}/.cursor/mcp.json`;
  writeFile(file, { mcpServers: { ...servers, mine: { command: "x" } } });

  const { stdout, stderr } = await user.run(["doctor", "--json"]);
  assert.equal(stderr, "");
  assert.ok(JSON.parse(stdout).mcp_configs.length > 10);
  await user.ok(["setup", "cursor"], { env: { TINCAN_RELAY: `${user.home}/relay.sock` } });
  const { mine, "agent-tincan": added } = JSON.parse(Deno.readTextFileSync(file)).mcpServers;
  assert.deepEqual([mine, added.args.slice(-3)], [{ command: "x" }, ["mcp", "--app", "cursor"]]);
});
