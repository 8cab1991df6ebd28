/** `codex exec` prints no event for a step that its sandbox stops. Only the thread's file has it. */
import { toText } from "../../../protocol/bytes.ts";
import { filesUnder } from "../../../host/files.ts";
import { join } from "../../../host/pathname.ts";
import { jsonIn } from "../../http/failures.ts";
import { showsRefusal } from "../headless.ts";
import { commandStep, fileStep } from "../run_steps.ts";
import type { Turn } from "../run_support.ts";
import { codexHome } from "./paths.ts";

/** A tool call, or its output. */
interface Call {
  call_id?: string;
  name?: string;
  arguments?: string;
  input?: string;
  output?: unknown;
}

const REJECTED = /patch rejected: |approval policy is Never; reject/;

/** Gives a function that reports the refusals which this turn has had since its last call. */
export function followRefusals(threadId: string, turn: Turn): () => void {
  const find = (): string | undefined =>
    filesUnder(join(codexHome(turn.env.CODEX_HOME), "sessions"), 3).find((path) =>
      path.endsWith(`${threadId}.jsonl`)
    );
  let path = find();
  let offset = path && turn.conversation ? Deno.statSync(path).size : 0;
  const calls = new Map<string, Call>();

  return () => {
    path ??= find();
    if (!path) return;
    using file = Deno.openSync(path);
    const bytes = new Uint8Array(Math.max(0, file.statSync().size - offset));
    file.seekSync(offset, Deno.SeekMode.Start);
    file.readSync(bytes);
    const wholeLines = bytes.subarray(0, bytes.lastIndexOf(0x0a) + 1);
    offset += wholeLines.length;
    for (const line of toText(wholeLines).split("\n")) {
      const { call_id, output, ...rest } = jsonIn<{ payload?: Call }>(line)?.payload ?? {};
      if (call_id && rest.name) calls.set(call_id, rest);
      const call = call_id && output !== undefined && calls.get(call_id);
      if (!call) continue;
      calls.delete(call_id);
      const text = JSON.stringify(output);
      const step = (REJECTED.test(text) || showsRefusal(text, turn.access)) && stepOf(call, turn);
      if (step) turn.onRefused(step);
    }
  };
}

/** Undefined for a tool that has no sandbox. Some models call the others from a script, `exec`. */
function stepOf(
  { name = "", arguments: args = "", input = "" }: Call,
  { dir }: Turn,
): string | undefined {
  if (!/^(exec|exec_command|write_stdin|apply_patch)$/.test(name)) return undefined;
  const command = jsonIn<{ cmd?: string }>(args)?.cmd ?? "";
  const patched = [...(command + input).matchAll(/^\*\*\* \w+ File: (.+)/gm)].map(([, path]) =>
    path!
  );
  return patched.length > 0 ? fileStep("Editing", patched, dir) : commandStep(command, dir);
}
