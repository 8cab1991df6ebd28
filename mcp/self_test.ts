import { toBytes, toText } from "../protocol/bytes.ts";
import { SECOND } from "../protocol/duration.ts";
import { join } from "../host/pathname.ts";
import { runProgram } from "../host/programs.ts";
import { selfAsTyped, selfCommand, selfPath } from "../host/self.ts";
import { jsonIn } from "../client/http/failures.ts";
import type { Check } from "../client/setup/doctor/check.ts";
import { encodeFrame, FrameDecoder, type Framing } from "./stdio/frame_decoder.ts";

const GREETING = [
  {
    id: 1,
    method: "initialize",
    params: {
      protocolVersion: "2025-06-18",
      capabilities: {},
      clientInfo: { name: "doctor", version: "1" },
    },
  },
  { method: "notifications/initialized" },
  { id: 2, method: "tools/list" },
];

/** Starts `tincan mcp` as an app would, in each framing, and has it list its tools. */
export async function mcpSelfTest(): Promise<Check[]> {
  // With a config and a home of their own, these runs reach no mail and count as no launch.
  const scratch = Deno.makeTempDirSync({ prefix: "tincan-doctor-" });
  try {
    const env = {
      TINCAN_CONFIG: join(scratch, "client.json"),
      TINCAN_HOME: join(scratch, "home"),
      TINCAN_AGENT: "",
      TINCAN_RELAY: "",
    };
    return await Promise.all([listTools("newline", env), listTools("content-length", env)]);
  } finally {
    Deno.removeSync(scratch, { recursive: true });
  }
}

async function listTools(framing: Framing, env: Record<string, string>): Promise<Check> {
  const name = `mcp self-test (${framing})`;
  const input = GREETING
    .map((message) => toText(encodeFrame(framing, JSON.stringify({ jsonrpc: "2.0", ...message }))))
    .join("");
  const { stdout, stderr } = await runProgram([...selfCommand(), "mcp"], {
    input,
    env,
    timeoutMs: 30 * SECOND,
  });

  const decoder = new FrameDecoder();
  const tools = [...decoder.push(toBytes(stdout))].flatMap((frame) => {
    const answer = "text" in frame ? jsonIn<{ result?: { tools?: unknown[] } }>(frame.text) : {};
    return answer?.result?.tools ?? [];
  });
  if (tools.length > 0 && decoder.framing === framing) {
    return { name, status: "ok", detail: `${tools.length} tools` };
  }
  const detail = `tincan mcp listed no tools: ${stderr.trim().slice(0, 300) || "it said nothing"}`;
  const fix = selfPath() ? `${selfAsTyped()} upgrade --force` : "# Update the checkout with git.";
  return { name, status: "fail", detail, fix };
}
