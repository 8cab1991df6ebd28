import { requestIdIn } from "../protocol/room_names.ts";
import { TincanError } from "../protocol/tincan_error.ts";

/** A typed id as one segment of a URL's path. Anything that could leave the segment is refused. */
export function pathPart(id: string): string {
  const part = requestIdIn(id) ?? id.trim();
  if (/^[\w-]{1,64}$/.test(part)) return part;
  throw new TincanError(`"${part.slice(0, 64)}" is not an id`, {
    hint: "copy it exactly as tincan printed it",
  });
}
