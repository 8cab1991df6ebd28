/** Reading secrets, which must stay out of command lines: anyone on the machine can see those. */
import { readAtMost, toBytes } from "../../protocol/bytes.ts";
import { TincanError } from "../../protocol/errors.ts";

const MAX_INPUT_BYTES = 16 * 1024;

/** One secret for each label: from a prompt that shows nothing, or else a line each from stdin. */
export async function readSecrets(labels: string[]): Promise<string[]> {
  if (labels.length === 0) return [];
  const lines = Deno.stdin.isTerminal() ? promptFor(labels) : await linesOfStdin();
  const secrets = lines.map((line) => line.trim()).filter(Boolean);
  if (secrets.length === labels.length) return secrets;
  const problem = secrets.length < labels.length ? "too few lines" : "too many lines";
  throw new TincanError(`the input has ${problem}`, {
    hint: `give on stdin, a line each: ${labels.join(", ")}`,
  });
}

async function linesOfStdin(): Promise<string[]> {
  const bytes = await readAtMost(Deno.stdin.readable, MAX_INPUT_BYTES);
  if (bytes) return new TextDecoder().decode(bytes).split(/[\r\n]/);
  throw new TincanError("stdin is too long to be a secret", { hint: "give only the secret" });
}

function promptFor(labels: string[]): string[] {
  Deno.stdin.setRaw(true);
  try {
    return labels.map((label) => {
      Deno.stderr.writeSync(toBytes(`Enter ${label} (it is not shown): `));
      const line = readRawLine();
      Deno.stderr.writeSync(toBytes("\r\n"));
      return line;
    });
  } finally {
    Deno.stdin.setRaw(false);
  }
}

function readRawLine(): string {
  const decoder = new TextDecoder();
  const typed: string[] = [];
  for (const byte = new Uint8Array(1); Deno.stdin.readSync(byte);) {
    const key = decoder.decode(byte, { stream: true });
    if (key === "\x03") throw new TincanError("interrupted; nothing was changed");
    if (/[\r\n]/.test(key) || key === "\x04") break;
    if (key === "\x7f" || key === "\b") typed.pop();
    else if (key) typed.push(key);
  }
  return typed.join("");
}
