import type { Dial, RelayAddress } from "../../protocol/transport.ts";
import { AgentClient } from "../agent_client.ts";
import { connect } from "../session.ts";
import { uploadFiles } from "./upload_files.ts";

/** Uploads files for a caller that has no session of its own. */
export function uploadAs(
  dial: Dial,
  address: RelayAddress,
  agent: string,
  paths: string[],
): Promise<{ id: string }[]> {
  return uploadFiles(new AgentClient(connect(dial, address, agent)), paths, {});
}
