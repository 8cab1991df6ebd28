import { toBytes } from "./bytes.ts";
import { MAX_BODY_BYTES } from "./limits.ts";
import { refuse } from "./refusals.ts";

export function checkBodySize(body: string): void {
  if (toBytes(body).length > MAX_BODY_BYTES) throw refuse.bodyTooLarge();
}
