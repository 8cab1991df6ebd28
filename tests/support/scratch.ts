import { dirname } from "node:path";

/** A folder that is deleted afterwards. Under /tmp, to leave room in socket paths on macOS. */
export function scratchDir() {
  const path = Deno.realPathSync(Deno.makeTempDirSync({ dir: "/tmp", prefix: "tincan-" }));
  return { path, [Symbol.dispose]: () => Deno.removeSync(path, { recursive: true }) };
}

export const modeOf = (path) => (Deno.statSync(path).mode & 0o777).toString(8);

/** Waits for something outside this process that gives no signal, and returns it. */
export async function eventually(look, what = () => String(look)) {
  for (const giveUpAt = performance.now() + 60_000; performance.now() < giveUpAt;) {
    const found = await look();
    if (found) return found;
    await new Promise((resume) => setTimeout(resume, 40));
  }
  throw new Error(`it never happened: ${typeof what === "string" ? what : what()}`);
}

/** Writes text, or any other value as JSON, making the folder if need be. */
export function writeFile(path, content) {
  Deno.mkdirSync(dirname(path), { recursive: true });
  Deno.writeTextFileSync(path, typeof content === "string" ? content : JSON.stringify(content), {
    mode: 0o600,
  });
}
