import { hasStatus } from "../../protocol/tincan_error.ts";
import { join } from "node:path";
import { exists } from "../../host/files.ts";
import { ADMIN_SOCKET, defaultStateDir } from "../../host/paths.ts";
import { socketPathOf } from "../address.ts";
import { AdminClient } from "../admin_client.ts";
import type { AgentClient } from "../agent_client.ts";
import type { Check } from "./check.ts";

/** A gate cannot bind an agent whose shell can run `tincan approve`. */
export async function gateCheck(client: AgentClient): Promise<Check[]> {
  if (!(await client.capabilities()).approval_gates) return [];
  const name = "approval gates";
  const access = await adminAccess(client);
  if (!access) return [{ name, status: "ok", detail: "this agent has no admin access" }];
  return [{
    name,
    status: "warn",
    detail: `${access}, so an agent with a shell here may be able to approve its own requests`,
    fix:
      "# Run agents that a gate must bind on a machine that is neither the relay's nor an admin's.",
  }];
}

async function adminAccess(client: AgentClient): Promise<string | undefined> {
  const { connection } = client;
  const { relay } = connection.options.address;
  if (socketPathOf(relay) || exists(join(defaultStateDir(), ADMIN_SOCKET))) {
    return "this account runs the relay";
  }
  const hosts = ((await client.whoami()).relay_urls ?? []).map((url) => URL.parse(url)?.hostname);
  if (Deno.networkInterfaces().some(({ address }) => hosts.includes(address))) {
    return "the relay runs on this machine";
  }
  try {
    await new AdminClient(connection).held();
    return "this is an admin device";
  } catch (error) {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
}
