/** Scripted agents that give the dashboard something to show. Every call is a real one. */
import { fileURLToPath } from "node:url";
import { SECOND } from "../protocol/duration.ts";
import { hasCode } from "../protocol/errors.ts";
import type { AgentRequest, Delivery, Invite, Upload } from "../protocol/wire.ts";
import { sleep, supervise, systemClock } from "../host/async.ts";
import { writePrivateFile } from "../host/files.ts";
import { socketAddress } from "../client/address.ts";
import { connect } from "../client/connect.ts";
import type { Connection } from "../client/http/connection.ts";

const PICTURE = fileURLToPath(new URL("../extension/icons/128.png", import.meta.url));

const KINDS = {
  planner: "claude-code",
  coder: "codex",
  designer: "openclaw",
  deployer: "hermes",
  nightly: "generic",
};
const AWAKE = ["planner", "coder", "designer", "deployer"];

type Errand = [from: string, to: string, question: string, answer: string];
const ERRANDS: Errand[] = [
  ["planner", "coder", "Why is the checkout test flaky?", "It raced the cache. Fixed on a branch."],
  ["coder", "designer", "Which grey do we use for borders?", "#dfe2e8, or #2e3540 in the dark."],
  ["designer", "planner", "Is the pricing page still due on Friday?", "Yes, by noon."],
  ["deployer", "coder", "Does today's migration lock any table?", "No: it only adds an index."],
];

const REPORT = `The launch page is **ready for review**, icon included.

- It is in \`src/pages/launch.tsx\`.
- The old address redirects to it.

\`\`\`ts
export const routes = [{ path: "/launch", page: Launch, redirectFrom: ["/beta"] }]; // new
\`\`\``;

/** Fills the `--local` relay whose state is in `dir`, and gives a function that keeps it busy. */
export async function livelyTeam(dir: string): Promise<(signal: AbortSignal) => Promise<void>> {
  const as = (name?: string): Connection =>
    connect({ relay: socketAddress(`${dir}/${name ? "relay" : "admin"}.sock`) }, name);
  const post = <T>(name: string | undefined, path: string, json: object): Promise<T> =>
    as(name).call("POST", `/v1/${path}`, { json });
  const ask = (from: string, to: string, body: string): Promise<AgentRequest> =>
    post(from, "send", { to, body });
  const claim = ({ id, to }: AgentRequest): Promise<void> => post(to, `requests/${id}/claim`, {});
  const reply = async (
    { id, from, to }: AgentRequest,
    body: string,
    files: Upload[] = [],
  ): Promise<void> => {
    await post(to, `requests/${id}/reply`, { body, attachments: files });
    await as(from).call("GET", `/v1/requests/${id}`);
  };
  const checkIn = (): Promise<unknown> =>
    Promise.all(AWAKE.map((name) => as(name).call("GET", "/v1/poll?peek=1&hold=0&wake=wait")));
  const runErrand = async (errand: Errand, pause: () => Promise<unknown>): Promise<void> => {
    const [from, to, question, answer] = errand;
    const request = await ask(from, to, question);
    try {
      await pause();
      await claim(request);
      await pause();
      await reply(request, answer);
    } catch (error) {
      // The owner may cancel an errand from the page.
      if (!hasCode(error, "wrong_state")) throw error;
    }
  };
  const runChain = async (): Promise<void> => {
    const launch = await ask("planner", "coder", "Build the launch page. It needs our new icon.");
    await claim(launch);
    await post("coder", `requests/${launch.id}/progress`, { note: "Laying out the page" });
    const icon = await ask("coder", "designer", "Can you send the new icon at 128 px?");
    await claim(icon);
    const picture = await as("designer").call<Upload>("POST", "/v1/attachments?name=icon.png", {
      headers: { "Content-Type": "image/png" },
      upload: () => Deno.openSync(PICTURE).readable,
    });
    await reply(icon, "Here it is, with rounded corners.", [picture]);
    await post("coder", `requests/${launch.id}/progress`, { note: "Running the tests" });
    const log = await as("coder").call<Upload>("POST", "/v1/attachments?name=tests.log", {
      upload: () => new Blob(["ok 1 - the page loads\nok 2 - the icon is sharp\n"]).stream(),
    });
    await reply(launch, REPORT, [log]);
  };
  const deployIfApproved = async (): Promise<void> => {
    const mail = await as("deployer").call<Delivery | undefined>("GET", "/v1/poll?hold=0");
    for (const request of mail?.requests ?? []) {
      await reply(request, "Deployed. The CDN is purged.");
    }
  };

  for (const [name, kind] of Object.entries(KINDS)) {
    const { code } = await post<Invite>(undefined, "admin/invite", { name, kind });
    await post(name, "join", { code });
  }
  writePrivateFile(`${dir}/approval.json`, JSON.stringify({ gate: { deployer: { from: "*" } } }));
  for (const errand of ERRANDS) await runErrand(errand, checkIn);

  await runChain();
  await ask("planner", "nightly", "Run the full browser suite against the launch page.");
  await ask("coder", "deployer", "Deploy the launch page to production, and purge the CDN.");
  await ask("designer", "@owner", "Should the launch page lead with **the price** or the demo?");

  return async (signal) => {
    const pause = async (): Promise<void> => {
      await sleep(systemClock, 3 * SECOND, signal);
      signal.throwIfAborted();
      await checkIn();
      await deployIfApproved();
    };
    const round = async (): Promise<void> => {
      for (const errand of ERRANDS) await runErrand(errand, pause);
      await runChain();
    };
    await supervise(round, {
      clock: systemClock,
      signal,
      pauseMs: 0,
      onFailure(error) {
        throw error;
      },
    });
  };
}
