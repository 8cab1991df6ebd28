import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import { shellLine } from "../../host/programs.ts";
import { eventually, scratchDir } from "./scratch.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** The program under test, as the start of a command line. */
export const TINCAN = Deno.env.get("TINCAN_BIN")
  ? [Deno.realPathSync(Deno.env.get("TINCAN_BIN"))]
  : [Deno.execPath(), "run", "-A", `${ROOT}main.ts`];

const TINCAN_LINE = shellLine(TINCAN);

const info = new Deno.Command(Deno.execPath(), { args: ["info", "--json"] }).outputSync();
export const DENO_DIR = JSON.parse(new TextDecoder().decode(info.stdout)).denoDir;

/** The variables with which tincan, run from source, takes itself to be on that system. */
export const onSystem = (os) => ({
  TEST_SYSTEM: os,
  NODE_OPTIONS: `--require "${ROOT}tests/support/as_system.js"`,
});

/** A command line that runs tincan on a pseudo-terminal. */
export function inTerminal(args) {
  const command = [...TINCAN, ...args];
  if (Deno.build.target.includes("darwin")) return ["script", "-q", "/dev/null", ...command];
  return ["script", "-qec", shellLine(command), "/dev/null"];
}

function collect(stream, into, name) {
  return stream.pipeThrough(new TextDecoderStream())
    .pipeTo(new WritableStream({ write: (text) => void (into[name] += text) }));
}

/**
 * A user account that starts with an empty HOME and environment. Its processes end with it.
 * They are all started through `wrapper`, such as a command that enters a namespace.
 */
export function account(extraEnv = {}, wrapper = []) {
  const scratch = scratchDir();
  const home = scratch.path;
  const env = {
    HOME: home,
    PATH: `${home}/bin:/usr/bin:/bin`,
    DENO_DIR,
    DENO_NO_UPDATE_CHECK: "1",
    // So that nothing ever looks for this machine's own tailscaled.
    TINCAN_TAILSCALE_SOCKET: `${home}/ts.sock`,
    ...Deno.env.has("TEST_SYSTEM") && onSystem(Deno.build.os),
    ...extraEnv,
  };
  const running = new Set();

  /** Starts any program. `stdout` and `stderr` grow as it runs. */
  function spawn(command, options = {}) {
    const [program, ...args] = [...wrapper, ...command];
    const child = new Deno.Command(program, {
      args,
      cwd: options.cwd ?? home,
      clearEnv: true,
      env: { ...env, ...options.env },
      stdin: options.stdin === undefined ? "null" : "piped",
      stdout: "piped",
      stderr: "piped",
    }).spawn();
    const process = { child, stdout: "", stderr: "" };
    const streams = [
      collect(child.stdout, process, "stdout"),
      collect(child.stderr, process, "stderr"),
    ];
    if (options.stdin !== undefined && options.stdin !== "open") {
      // The program may refuse its input, and exit, before it has read all of it.
      const closedEarly = (error) => assert.ok(error instanceof Deno.errors.BrokenPipe, error);
      streams.push(new Blob([options.stdin]).stream().pipeTo(child.stdin).catch(closedEarly));
    }
    process.done = Promise.all([child.status, ...streams]).then(([{ code }]) => {
      running.delete(process);
      return { code, stdout: process.stdout, stderr: process.stderr };
    });
    process.stop = (signal = "SIGTERM") => {
      try {
        child.kill(signal);
      } catch (error) {
        assert.match(error.message, /already terminated/);
      }
      return process.done;
    };
    process.says = (pattern) =>
      eventually(() => {
        const found = (process.stdout + process.stderr).match(pattern);
        assert.ok(found || running.has(process), `it ended: ${process.stdout}${process.stderr}`);
        return found;
      }, () => `output matching ${pattern}, in:\n${process.stdout}${process.stderr}`);
    running.add(process);
    return process;
  }

  /** Makes each name a program that runs this shell script. */
  function putOnPath(names, script) {
    Deno.mkdirSync(`${home}/bin`, { recursive: true });
    for (const name of names) {
      Deno.writeTextFileSync(`${home}/bin/${name}`, `#!/bin/sh\n${script}\n`, { mode: 0o700 });
    }
  }

  const start = (args, options) => spawn([...TINCAN, ...args], options);
  const run = (args, options) => start(args, options).done;
  const ok = async (args, options) => {
    const { code, stdout, stderr } = await run(args, options);
    assert.equal(code, 0, `tincan ${args.join(" ")}\n${stdout}${stderr}`);
    return stdout;
  };
  const json = async (args, options) => JSON.parse(await ok([...args, "--json"], options));
  const configHome = (env.TEST_SYSTEM ?? Deno.build.os) === "darwin"
    ? "Library/Application Support"
    : ".config";

  return {
    home,
    env,
    wrapper,
    configDir: `${home}/${configHome}/tincan`,
    stateDir: `${home}/${configHome}/tincan-relay`,
    spawn,
    start,
    run,
    ok,
    json,
    putOnPath,
    putTincanOnPath: () => putOnPath(["tincan"], `DENO_DIR='${DENO_DIR}' exec ${TINCAN_LINE} "$@"`),
    /** Runs a shell script in which `tincan` is the program under test. */
    shell(script, options) {
      return spawn(["/bin/sh", "-c", `tincan() { ${TINCAN_LINE} "$@"; }\n${script}`], options).done;
    },
    /** Expects exit 1 with nothing on stdout, and a message that matches. */
    async fails(args, pattern, options) {
      const { code, stdout, stderr } = await run(args, options);
      assert.match(stderr, pattern);
      assert.deepEqual({ code, stdout }, { code: 1, stdout: "" });
      return stderr;
    },
    async startRelay(args = ["--local"], options = undefined) {
      const relay = start(["relay", ...args], options);
      relay.url = (await relay.says(/ready at (.+)\n/))[1];
      return relay;
    },
    async join(name, relay, options) {
      const { code } = await json(["invite", name]);
      return await ok(["join", code, "--relay", relay.url], options);
    },
    async [Symbol.asyncDispose]() {
      using _ = scratch;
      await Promise.all([...running].map((process) => process.stop("SIGKILL")));
    },
  };
}

/** A real `--local` relay, with agents that have joined from one account. The first is its default. */
export async function localTeam(names = ["ada", "bo"], relayArgs = [], extraEnv = {}) {
  const user = account(extraEnv);
  user.relay = await user.startRelay(["--local", ...relayArgs]);
  for (const name of names) await user.join(name, user.relay);
  return user;
}
