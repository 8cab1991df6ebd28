/** How soon an agent that is not looking is told of its mail, and what that costs the sender. */
import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { builtDesk } from "./home.ts";
import { body, medianSteps, oncePerRun, succeed } from "./measuring.ts";
import { builtTeam } from "./start_up.ts";
import { connectMcp } from "../support/mcp_client.ts";

/** The senders' calls to two busy stand-ins for Claude Code, one with tincan's tools and one without. */
const pushes = oncePerRun(async () => {
  await using user = await builtDesk();
  await user.claude("billing", { status: "busy" });
  user.standIn.claude("bare").update({ status: "busy" });
  await user.shows("claude/billing", "busy");
  const sender = await user.server("some-app");
  const sendPeer = async (peer) => {
    const result = await sender.send(peer, body());
    assert.ok(result.delivered, JSON.stringify(result));
  };
  const send = [...user.tincan, "send", "claude/billing", "--urgent"];
  // Few, since send_peer limits how often one peer is written to.
  return await medianSteps(3, async (step) => {
    await step("send --urgent", () => succeed(user, [...send, body()]));
    await step("send_peer", () => sendPeer("billing"));
    await step("send_peer to one without tincan", () => sendPeer("bare"));
  });
});

const BURST = 5;

const webhook = oncePerRun(async () => {
  const arrivals = [];
  await using receiver = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, () => {
    arrivals.push(performance.now());
    return new Response();
  });
  await using user = await builtTeam(["ada", "bo"]);
  await user.ok([
    "wake",
    "set",
    "bo",
    "--method",
    "webhook",
    "--url",
    `http://127.0.0.1:${receiver.addr.port}`,
  ]);
  await using ada = await connectMcp(user);
  await ada.text("list_agents", {});
  const began = performance.now();
  for (let n = 0; n < BURST; n++) await ada.text("send", { to: "bo", message: body() });
  await pause(4000);
  return { firstMs: arrivals[0] - began, wakes: arrivals.length };
});

export const wakeFigures = [
  ...["send --urgent", "send_peer", "send_peer to one without tincan"].map((step) => ({
    name: `A push to a busy Claude Code returns: ${step}`,
    unit: "ms",
    target: 200,
    measure: async (run) => (await pushes(run))[step],
  })),
  {
    name: "From calling send to the first webhook's arrival",
    unit: "ms",
    target: 100,
    measure: async (run) => (await webhook(run)).firstMs,
  },
  {
    name: `Webhooks for a burst of ${BURST} messages`,
    unit: "wake",
    target: 1,
    measure: async (run) => (await webhook(run)).wakes,
  },
];
