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
    detail: `${access}, so an agent with a shell here can approve its own requests`,
    fix:
      "# Run agents that a gate must bind on a machine that is neither the relay's nor an admin's.",
  }];
}

async function adminAccess({ connection }: AgentClient): Promise<string | undefined> {
  const isLocal = socketPathOf(connection.options.address.relay);
  if (isLocal || exists(join(defaultStateDir(), ADMIN_SOCKET))) {
    return "this account runs the relay";
  }
  try {
    await new AdminClient(connection).held();
    return "this is an admin device";
  } catch (error) {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
}
