import assert from "node:assert/strict";
import { editConfigFile, readConfigFile } from "../../client/apps/config_file.ts";
import { scratchDir, writeFile } from "../support/scratch.ts";

function afterRemoving(keyPath, name, text) {
  using dir = scratchDir();
  const file = `${dir.path}/${name}`;
  writeFile(file, text);
  editConfigFile({ file, keyPath }, undefined);
  return Deno.readTextFileSync(file);
}

Deno.test("a removal from JSON takes one comma and the emptied line, and no comment", () => {
  const text = '{\n  "a": 1, // one\n  // two\n  "b": [1,2],\n  "c": 3\n}\n';
  assert.deepEqual([["b"], ["c"], ["b", 1]].map((path) => afterRemoving(path, "a.json", text)), [
    '{\n  "a": 1, // one\n  // two\n  "c": 3\n}\n',
    '{\n  "a": 1, // one\n  // two\n  "b": [1,2]\n}\n',
    '{\n  "a": 1, // one\n  // two\n  "b": [1],\n  "c": 3\n}\n',
  ]);
});

Deno.test("a removal from YAML leaves long ids, octal modes and switches as they were written", () => {
  const rest = "channel: 1234567890123456789\nmode: 0644\nquiet: yes\nnothing:\n";
  assert.equal(afterRemoving(["old"], "a.yaml", `${rest}old: 1\n`), rest);
});

Deno.test("a TOML table's removal keeps the comments above the next, and takes those inside it", () => {
  const next = "# about b\n\n# more\n[b]\n";
  assert.equal(afterRemoving(["a"], "a.toml", `[a]\n${"# ".repeat(60)}\nk = 1\n${next}`), next);
});

Deno.test("a file that cannot be read, or is not UTF-8, is refused with the cause", () => {
  using dir = scratchDir();
  assert.throws(() => readConfigFile(dir.path), /cannot read .*Is a directory/);
  const [file, latin1] = [`${dir.path}/a.json`, Buffer.from('{"name": "José"}', "latin1")];
  Deno.writeFileSync(file, latin1);
  assert.throws(() => editConfigFile({ file, keyPath: ["a"] }, 1), /is not UTF-8 text/);
  assert.ok(latin1.equals(Deno.readFileSync(file)));
});

Deno.test("a TOML edit keeps comments and neighbours, or is refused whole", () => {
  using dir = scratchDir();
  const file = `${dir.path}/config.toml`;
  const [start, end] = ['model = "m" # mine\n', '# about b\n[mcp_servers.b]\ncommand = "b"\n'];
  writeFile(
    file,
    `${start}[mcp_servers."a a"]\nargs = [\n"mcp",\n]\n[mcp_servers."a a".env]\nK = "v"\n${end}`,
  );
  editConfigFile({ file, keyPath: ["mcp_servers", "a a"] }, undefined);
  assert.equal(Deno.readTextFileSync(file), start + end);
  editConfigFile({ file, keyPath: ["mcp_servers", "b", "mode"] }, "x");
  assert.equal(Deno.readTextFileSync(file), start + end.replace("]\n", ']\nmode = "x"\n'));

  const inline = 'mcp_servers = { a = { command = "x" } }\n';
  writeFile(file, inline);
  assert.throws(
    () => editConfigFile({ file, keyPath: ["mcp_servers", "a"] }, undefined),
    /cannot safely edit/,
  );
  assert.equal(Deno.readTextFileSync(file), inline);
});
