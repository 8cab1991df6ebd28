import assert from "node:assert/strict";
import * as node from "node:path";
import * as fc from "fast-check";
import * as ours from "../../host/pathname.ts";
import { runs } from "./inputs.ts";

const path = fc.array(fc.constantFrom("/", "/", ".", "..", "a", "b.json", " ", "\\", "é"))
  .map((pieces) => pieces.join(""));

Deno.test("paths are joined and split as node:path does it", () => {
  const property = fc.property(fc.array(path, { maxLength: 4 }), path, (parts, one) => {
    assert.equal(ours.join(...parts), node.join(...parts));
    assert.equal(ours.resolve(...parts), node.resolve(...parts));
    assert.equal(ours.isAbsolute(one), node.isAbsolute(one));
    assert.equal(ours.basename(one), node.basename(one));
    // Node keeps a root of two slashes, which means the same as one.
    assert.equal(
      ours.dirname(one).replace(/^\/\/$/, "/"),
      node.dirname(one).replace(/^\/\/$/, "/"),
    );
    const file = `${one}/x${parts.length % 2 ? ".json" : ""}`;
    assert.equal(ours.basename(file, ".json"), node.basename(file, ".json"));
  });
  fc.assert(property, runs(5000));
});
