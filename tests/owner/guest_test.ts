import assert from "node:assert/strict";
import { a2aCaller, stateOf, wordsOf } from "../support/a2a.ts";
import { gatewayTeam } from "../support/connector.ts";
import { eventually, writeFile } from "../support/scratch.ts";

Deno.test("a guest, through the commands and the real gateway", async (t) => {
  await using user = await gatewayTeam(["ada", "history"]);
  await user.fails(["connect", "acme", "--may-ask", "ada"], /add --a2a/);
  const connect = ["connect", "acme", "--a2a", "--may-ask", "Ada, history", "--no-approval"];
  const { token, cards } = await user.json([...connect, "--expires", "1h"]);
  const [ada, history] = [cards.ada, cards.history].map((card) => a2aCaller(card, token));
  const { id } = await ada.send("hello");
  assert.match(
    await user.ok(["guests"]),
    /^acme: can ask ada, history, with no approval, for .+ more\n/,
  );

  await t.step(
    "its token is no login for MCP, and a stream that is dropped frees its place",
    async () => {
      const mcp = await a2aCaller(new URL("/mcp", cards.ada).href, token).post({ method: "ping" });
      assert.equal(mcp.status, 401, await mcp.text());
      for (let n = 0; n < 20; n++) {
        const { status, body } = await ada.post({ method: "SubscribeToTask", params: { id } });
        assert.equal(status, 200);
        await body.cancel();
      }
    },
  );

  await t.step("history declines it, and names no file, until the allowlist has it", async () => {
    user.start(["history", "serve"]);
    const ask = async () =>
      (await history.ok("SendMessage", { message: history.message("list my codex chats") })).task;
    const declined = await ask();
    assert.deepEqual([stateOf(declined), wordsOf(declined)], [
      "REJECTED",
      "You may not ask this agent.",
    ]);
    await user.ok(["inbox"]);
    assert.match(
      (await user.run(["ask", "history", "list my codex chats", "--wait", "30s"])).stdout,
      /a guest, acme, is behind/,
    );
    writeFile(`${user.configDir}/history-allow.txt`, "acme");
    await eventually(async () => stateOf(await ask()) !== "REJECTED");
  });

  await t.step("work for it cannot go to the home mailbox", async () => {
    user.putOnPath(["codex"], "exit 1");
    await user.ok(["workspace", "add", "private", `${user.home}/bin`, "--app", "codex"]);
    const [{ address }] = (await user.json(["workspace", "list"])).workspaces;
    const send = ["send", address, "hello"];
    await user.fails(send, /home is not available during work for a guest/);
    const env = {
      TINCAN_GUESTS: "acme",
      TINCAN_SESSION: `run-${id}`,
      TINCAN_ADDRESS: "ada/billing",
    };
    for (const args of [[...send, "--here"], [...send, "--agent", "history"], ["history"]]) {
      await user.fails(args, /not available during work for a guest/, { env });
    }
    await user.ok(["reply", id, "done"]);
    await user.ok(send);
  });
});
