import { localTeam } from "../support/processes.ts";
import { eventually } from "../support/scratch.ts";

export const mcpExit = {
  name: "tincan mcp, from its stdin closing during a wait to its exit",
  unit: "ms",
  target: 2000,
  async measure() {
    await using user = await localTeam(["ada"]);
    const server = user.start(["mcp"], { stdin: "open" });
    const input = server.child.stdin.getWriter();
    const params = { name: "check_inbox", arguments: { wait_seconds: 20 } };
    const call = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
    await input.write(Buffer.from(`${call}\n`));
    await eventually(async () => /ada +online/.test(await user.ok(["agents"])));
    const closed = performance.now();
    await input.close();
    await server.done;
    return performance.now() - closed;
  },
};
