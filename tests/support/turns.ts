import { TINCAN } from "./processes.ts";

/** Takes one turn of an app as a run would, in the account `user`, and records what it reports. */
export function startTurn(support, user, settings) {
  const seen = { steps: [], refused: [], conversation: undefined, steer: undefined, stderr: "" };
  const stop = new AbortController();
  const children = [];
  const [command, ...args] = [...TINCAN, "mcp"];
  const turn = {
    access: "read",
    args: [],
    prompt: "Do it.",
    server: { command, args, env: { DENO_DIR: user.env.DENO_DIR } },
    readable: [],
    gitDirs: [],
    signal: stop.signal,
    env: user.env,
    spawn([program, ...args], env) {
      const child = new Deno.Command(program, {
        args,
        cwd: turn.dir,
        clearEnv: true,
        env: { ...user.env, PWD: turn.dir, ...env },
        stdin: "piped",
        stdout: "piped",
        stderr: "piped",
      }).spawn();
      children.push(child);
      child.stderr.pipeThrough(new TextDecoderStream())
        .pipeTo(new WritableStream({ write: (text) => void (seen.stderr += text) }));
      const { stdin, stdout } = child;
      const exitCode = child.status.then(({ code }) => code);
      return { stdin, stdout, exitCode, lastErrors: () => seen.stderr };
    },
    onConversation: (id) => seen.conversation = id,
    onStep: (step) => seen.steps.push(step),
    onRefused: (step) => seen.refused.push(step),
    permit: (step) => Promise.resolve(!seen.refused.push(step)),
    asksOwner: false,
    onSteerable: (steer) => seen.steer = steer,
    ...settings,
  };
  const ended = support.turn(turn).finally(() =>
    Promise.all(children.map((child) => child[Symbol.asyncDispose]()))
  );
  return { seen, stop: () => stop.abort(), ended };
}

export async function takeTurn(support, user, settings) {
  const { seen, ended } = startTurn(support, user, settings);
  return { ...await ended, ...seen };
}
