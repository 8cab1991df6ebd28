import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "./support/processes.ts";

const LAYERS = ["protocol", "host", "client", "wake", "mcp", "relay", "web", "history"];

const sources = [...LAYERS, "extension", "scripts"].flatMap((folder) =>
  readdirSync(join(ROOT, folder), { recursive: true }).map((file) => join(folder, file))
).filter((file) => file.endsWith(".ts")).concat("main.ts");

const STATIC_IMPORT = /^(?:import|export) (type )?(?:[^;]*?from )?"([^"]+)"/gm;
const DYNAMIC_IMPORT = /\bimport\(\s*"([^"]+)"/g;

const read = (file) => Deno.readTextFileSync(join(ROOT, file));
const resolve = (file, target) => target.startsWith(".") ? join(dirname(file), target) : target;

/** What a file loads when it is loaded: paths from the root, and packages. */
function importsOf(file) {
  return [...read(file).matchAll(STATIC_IMPORT)]
    .filter(([, typeOnly]) => !typeOnly)
    .map(([, , target]) => resolve(file, target));
}

/** All that a file's text imports, including types and what it loads later. */
function dependenciesIn(file, text) {
  return [...text.matchAll(STATIC_IMPORT), ...text.matchAll(DYNAMIC_IMPORT)]
    .map((match) => resolve(file, match.at(-1)));
}

/** From [file, text] pairs, a map of each file to its dependencies. */
const graphOf = (files) => new Map(files.map(([file, text]) => [file, dependenciesIn(file, text)]));

function upwardImportsIn(graph) {
  const layerOf = (file) => LAYERS.indexOf(file.split("/")[0]);
  return [...graph].filter(([file]) => layerOf(file) >= 0).flatMap(([file, targets]) =>
    targets.filter((to) => layerOf(to) > layerOf(file)).map((to) => `${file} > ${to}`)
  );
}

/** At least one circle of every group of files that import each other. */
function circlesIn(graph) {
  const circles = [];
  const visited = new Set();
  const visit = (file, path) => {
    if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file].join(" > "));
    if (visited.has(file)) return;
    visited.add(file);
    for (const target of new Set(graph.get(file))) visit(target, [...path, file]);
  };
  for (const file of graph.keys()) visit(file, []);
  return circles;
}

const graph = graphOf(sources.map((file) => [file, read(file)]));

function outsideImportsOf(files) {
  const loaded = new Set(files);
  for (const file of loaded) {
    if (file.endsWith(".ts")) importsOf(file).forEach((target) => loaded.add(target));
  }
  return [...loaded].filter((file) => !file.endsWith(".ts")).sort();
}

Deno.test("a folder imports only from the folders above it", () => {
  assert.ok([...graph.values()].flat().length > 100);
  assert.deepEqual(upwardImportsIn(graph), []);
});

Deno.test("no files import each other in a circle", () => {
  assert.deepEqual(circlesIn(graph), []);
});

Deno.test("those two checks see every form of import", () => {
  const forms = [
    'import { a } from "../host/a.ts";',
    'import type {\n  A,\n} from "../host/a.ts";',
    'export * from "../host/a.ts";',
    'import "../host/a.ts";',
    'const { a } = await import(\n  "../host/a.ts"\n);',
    'type A = typeof import("../host/a.ts");',
  ];
  for (const form of forms) {
    const faulty = graphOf([
      ["host/a.ts", 'import { b } from "./b.ts";\nimport { c } from "../protocol/c.ts";'],
      ["host/b.ts", 'import { c } from "../protocol/c.ts";'],
      ["protocol/c.ts", form],
    ]);
    assert.deepEqual(upwardImportsIn(faulty), ["protocol/c.ts > host/a.ts"], form);
    assert.deepEqual(
      circlesIn(faulty),
      ["host/a.ts > host/b.ts > protocol/c.ts > host/a.ts"],
      form,
    );
  }
});

Deno.test("the everyday commands load no package and no built-in", () => {
  const commands = ["asking", "answering", "looking"].map((name) => `client/commands/${name}.ts`);
  const outside = outsideImportsOf(["main.ts", "wake/commands/wait.ts", ...commands]);
  assert.deepEqual(outside, []);
});

Deno.test("a room's commands load only SQLite and one small package besides", () => {
  const commands = ["relay/room/commands/messages.ts"];
  assert.deepEqual(outsideImportsOf(commands), ["@noble/hashes/sha2.js", "node:sqlite"]);
});

Deno.test("tincan mcp loads the live sessions' code only when a flag asks for it", () => {
  const loaded = new Set(["mcp/commands/mcp.ts"]);
  for (const file of loaded) {
    if (file.endsWith(".ts")) importsOf(file).forEach((target) => loaded.add(target));
  }
  assert.ok(loaded.has("mcp/server.ts"));
  assert.deepEqual(
    [...loaded].filter((file) => /^mcp\/peers\/|^client\/apps\/.*sessions?\.ts$/.test(file)),
    [],
  );
});

Deno.test("the registry of apps loads each app's description, and none of its machinery", () => {
  const loaded = new Set(["client/apps/lookup.ts"]);
  for (const file of loaded) {
    if (file.endsWith(".ts")) importsOf(file).forEach((target) => loaded.add(target));
  }
  assert.ok(loaded.has("client/apps/codex/app.ts"));
  const isDescription = /^client\/apps\/(lookup|registry|steps|\w+\/app|\w+\/paths)\.ts$/;
  assert.deepEqual(
    [...loaded].filter((file) => /^client/.test(file) && !isDescription.test(file)),
    [],
  );
  assert.deepEqual(outsideImportsOf([...loaded]), []);
});
