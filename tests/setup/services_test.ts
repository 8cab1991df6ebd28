import assert from "node:assert/strict";
import { account, localTeam } from "../support/processes.ts";

Deno.test("a service finds tailscaled where the shell that installed it did", async () => {
  await using user = await localTeam(["ada"]);
  for (const service of [["relay"], ["relay", "--system"], ["listen", "--exec", "true"]]) {
    const file = await user.ok(["service", "install", ...service, "--print"]);
    assert.ok(file.includes(user.env.TINCAN_TAILSCALE_SOCKET), file);
  }
});

Deno.test("a service whose gateway has no possible port is refused", async () => {
  await using user = account();
  const gateway = ["--gateway-listen", ":87900", "--gateway-url", "https://gw.example"];
  await user.fails(["service", "install", "relay", ...gateway], /"87900" is not .* to 65535/);
});
