import { PLATFORM } from "../../host/build.ts";
import { ROOT } from "../support/processes.ts";

let built;

/** The executable in TINCAN_BIN, or else a packed one that is built once for this run. */
export async function executable() {
  if (Deno.env.get("TINCAN_BIN")) return Deno.realPathSync(Deno.env.get("TINCAN_BIN"));
  const out = `${ROOT}dist/bench`;
  const options = ["--packed", "--target", PLATFORM, "--out", out];
  const args = ["run", "-A", `${ROOT}scripts/dist.ts`, ...options];
  const { success, stderr } =
    await (built ??= new Deno.Command(Deno.execPath(), { args }).output());
  if (!success) throw new Error(new TextDecoder().decode(stderr));
  return `${out}/tincan_${PLATFORM}`;
}
