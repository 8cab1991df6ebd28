import type { AgentClient } from "../agent_client.ts";
import type { TransferOptions } from "./upload_files.ts";

/** A draft's `attachments`. Hashing is slow to load, so a message without files does without it. */
export async function attach(
  client: AgentClient,
  paths: string[],
  options: TransferOptions,
): Promise<{ id: string }[] | undefined> {
  if (paths.length === 0) return undefined;
  const { uploadFiles } = await import("./upload_files.ts");
  return await uploadFiles(client, paths, options);
}
