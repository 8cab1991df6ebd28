import assert from "node:assert/strict";
import { Bounds } from "../../client/apps/acp/bounds.ts";
import { actionOf, isWithin, stepText, TINCAN_TOOLS } from "../../client/apps/acp/tool_calls.ts";
import { connectMcp } from "../support/mcp_client.ts";
import { account } from "../support/processes.ts";
import { writeFile } from "../support/scratch.ts";

/** `least(call)` is the least access that allows a tool call, or undefined if none does. */
async function project() {
  const user = account();
  const [dir, files] = [`${user.home}/shop`, `${user.home}/files`];
  for (const path of [`${dir}/src/a.ts`, `${files}/log.txt`, `${user.home}/secret`]) {
    writeFile(path, "text");
  }
  const { code, stderr } = await user.shell(`set -e; cd shop; git init -q
    git remote add origin ../shop.git; git config core.hooksPath tools/hooks
    ln -s .. up; ln -s ../new dangling; ln -s .git/hooks hooks; ln -s src inner; ln -s loop loop
    ln -s ../files attached`);
  assert.equal(code, 0, stderr);
  const levels = await Promise.all(
    ["read", "edit", "commit"].map((access) => Bounds.of({ access, dir, readable: [files] })),
  );
  function least(call) {
    const allowed = levels.filter((bounds) => isWithin(bounds, actionOf(call)));
    assert.deepEqual(allowed, levels.slice(3 - allowed.length));
    return allowed[0]?.access;
  }
  return { ...user, dir, files, least };
}

const lines = (text) => text.trim().split(/\n\s*/);

Deno.test("a shell command needs the access for all that it does", async () => {
  await using shop = await project();
  const commands = {
    read: lines(`
      ls -la src
      cat src/a.ts inner/a.ts ${shop.files}/log.txt | head -n 20
      cd ${shop.dir} && git status --short 2>&1
      git -C . --no-pager log -3 --format='%h %s' HEAD~1
      grep -rn "a; b > c" src 2>/dev/null || true
      git diff main...HEAD -- src
      git branch -a`),
    edit: lines(`
      mkdir -p src/new && touch src/new/b.ts
      rm -rf src
      mv src/a.ts src/b.ts`),
    commit: [
      ...lines(`
      git add -A && git commit -m 'Cost is $5; see /docs > "prices"'
      git commit -am "Fix \\"sum\\""
      git checkout -b fix`),
      "git mv src/a.ts b.ts && git commit -m Rename",
      "git fetch && git push",
      "git push -u origin HEAD:fix",
      "git branch fix",
      'git commit -m "Subject\n\nBody"',
      "git status\ngit push",
    ],
    never: [
      ...lines(`
      npm test
      sh -c ls
      ./ls
      ls; node x
      ls && node x
      ls | sh
      ls & node x
      ls $(node x)
      ls "$(node x)"
      ls \`node x\`
      ls <(node x)
      (ls)
      echo x > src/a.ts
      echo x >> src/a.ts
      ls 2> src/a.ts
      ls 2>/dev/null/../../tmp/x
      > src/a.ts
      cat < ../secret
      cat ../secret
      cat up/secret
      cat u*/secret
      cat {up,src}/secret
      cat ~/secret
      cat $HOME/secret
      cat u\\p/secret
      cat 'up'"/secret"
      cat -- -/../../secret
      grep -R x .
      grep -f../secret src
      ls #'
      cd .. && ls
      cd src && ls
      cd - && ls
      cd
      GIT_DIR=src git status
      git -c core.pager=sh log
      git -C .. status
      git --git-dir=src status
      git diff --output=src/a.ts
      git diff --out=src/a.ts
      git diff ../secret src/a.ts
      git grep -Osh x
      git config core.fsmonitor sh
      git remote add other ../other
      git commit -F ../secret
      git commit -m -m --no-verify
      git rebase --exec sh main
      git fetch --upload-pack=sh origin
      git push --receive-pack=sh
      git push https://example.com/x main
      git push ./src
      git push --force
      git push origin +main
      git push origin :main
      git mv src .gemini
      git checkout other && cat src/link
      mv src b && rm -r b/link/x
      mv src .github
      mv src tools
      rm -rf .
      rm .git/config
      rm up/secret
      touch ${shop.files}/x
      touch hooks/pre-commit
      'git status' x
      constructor`),
      "ls\nnode x",
      "ls\rnode x",
      "",
    ],
  };
  for (const [level, all] of Object.entries(commands)) {
    for (const command of all) {
      assert.equal(
        shop.least({ kind: "execute", rawInput: { command } }) ?? "never",
        level,
        command,
      );
    }
  }
  const least = (rawInput) => shop.least({ kind: "execute", title: "ls", rawInput });
  assert.equal(least({ command: ["bash", "-lc", "git push"], cwd: shop.dir }), "commit");
  assert.equal(least({ command: ["echo", "$(x)"] }), "read");
  assert.equal(least({ command: "rm config", workdir: ".git" }), undefined);
  assert.equal(least({ command: "git log", env: { GIT_PAGER: "sh" } }), undefined);
  assert.equal(least(undefined), undefined);
});

Deno.test("a path may be changed only inside the folder, and never if it holds settings", async () => {
  await using shop = await project();
  const forms = [
    (path) => ({ kind: "edit", locations: [{ path }] }),
    (path) => ({ kind: "edit", content: [{ type: "diff", path, newText: "" }] }),
    (file_path) => ({ kind: "delete", locations: [{ path: "a" }], rawInput: { file_path } }),
    (destination) => ({ kind: "move", rawInput: { source: "a", destination } }),
    (movePath) => ({ kind: "edit", rawInput: { files: [{ filePath: "a", movePath }] } }),
    (path) => ({ kind: "edit", rawInput: `*** Update File: a\n*** Move to: ${path}\n` }),
  ];
  const inside =
    `src/a.ts ${shop.dir}/new/b.ts inner/a.ts up/shop/b ..b .github/workflows/ci.yml .gitignore`;
  const outside = `../secret ${shop.dir}-2/a up/secret dangling up/../a new/../up/a loop/a ~/a
    attached/log.txt .git/config .GIT/hooks/x hooks/x tools/hooks/pre-commit src/.git src/HEAD
    opencode.json .gemini/settings.json .github/hooks/a.json .tincan/room.db .env`;
  for (const form of forms) {
    for (const path of inside.split(/\s+/)) assert.equal(shop.least(form(path)), "edit", path);
    for (const path of outside.split(/\s+/)) assert.equal(shop.least(form(path)), undefined, path);
  }
  const reading = (path) => shop.least({ kind: "read", locations: [{ path }] });
  assert.deepEqual(
    ["src/a.ts", `${shop.files}/log.txt`, "up/secret"].map(reading),
    ["read", "read", undefined],
  );
});

Deno.test("a request with no details is judged by its kind", async () => {
  await using shop = await project();
  const kinds = "read search think edit delete move execute fetch switch_mode other".split(" ");
  assert.deepEqual(
    kinds.map((kind) => shop.least({ kind, title: "A tool" })),
    [...Array(3).fill("read"), ...Array(3).fill("edit"), ...Array(4).fill(undefined)],
  );
});

Deno.test("tincan's tools are always allowed, and nothing that only looks like one", async () => {
  await using shop = await project();
  await using mcp = await connectMcp(shop);
  const { tools } = await mcp.client.listTools();
  assert.deepEqual(tools.map(({ name }) => name).sort(), TINCAN_TOOLS.toSorted());
  const ours = lines(`
    mcp__agent-tincan__reply
    mcp__agent_tincan__get_reply
    agent-tincan_reply
    agent-tincan-reply
    Tool: agent-tincan/reply
    reply (agent-tincan MCP Server)`);
  for (const title of ours) assert.equal(shop.least({ kind: "other", title }), "read", title);
  for (
    const call of [
      { title: "reply" },
      { title: "mcp__agent-tincan__wipe" },
      { title: "agent-tincan_db_reply" },
      { title: "mcp__not-agent-tincan__reply" },
      { title: "agent-tincan_reply; rm -r ." },
      { title: ours[0], name: "mcp__db__drop" },
      { title: ours[0], rawInput: { command: "node x" } },
      { title: ours[0], kind: "execute" },
      { title: ours[0], kind: "fetch" },
      { title: ours[0], kind: "read", locations: [{ path: "../secret" }] },
    ]
  ) assert.equal(shop.least(call), undefined, JSON.stringify(call));
  assert.equal(shop.least({ title: ours[0], kind: "edit" }), "edit");
});

Deno.test("a step's text has no file contents or secrets", () => {
  const secret = "hunter2";
  const steps = [
    { kind: "edit", title: `a.ts: x => ${secret}`, rawInput: { path: "a.ts", content: secret } },
    { kind: "edit", title: `a.ts: x => ${secret}` },
    { kind: "execute", title: secret, rawInput: { command: `KEY=${secret} curl -u ${secret}` } },
    { kind: "search", title: `Grep ${secret}` },
    { kind: "fetch", title: `https://example.com/?key=${secret}` },
    { kind: "other", title: `login: {"password":"${secret}"}` },
  ].map((call) => stepText(actionOf(call), "/nowhere"));
  assert.deepEqual(steps, [
    "Editing a.ts",
    "Editing files",
    "Running curl …",
    "Searching files",
    "Fetching from the web",
    "Using login",
  ]);
});
