import { createHmac } from "node:crypto";
import * as z from "zod";
import { secretsIn } from "../../post.ts";
import { type PushMethod, textSetting, tokenSetting, urlSetting } from "../push_method.ts";

const schema = z.object({
  url: urlSetting,
  bearer_token: tokenSetting.optional(),
  hmac_secret: textSetting.optional(),
  format: textSetting.toLowerCase().pipe(z.literal("openclaw", 'can only be "openclaw"'))
    .optional(),
  openclaw_agent: textSetting.optional(),
}).refine((entry) => !entry.format || entry.bearer_token, {
  path: ["bearer_token"],
  error: "is missing: OpenClaw needs its hook token",
});

/** Posts JSON to the owner's URL. */
export const webhook: PushMethod<z.infer<typeof schema>> = {
  schema,
  request({ url, bearer_token, hmac_secret, format, openclaw_agent }, text) {
    // Unless told otherwise, OpenClaw announces each run in the owner's main chat.
    const openclaw = format
      ? { name: "Agent Tincan", deliver: false, agentId: openclaw_agent }
      : {};
    const body = JSON.stringify({ source: "agent-tincan", message: text, text, ...openclaw });
    const headers: Record<string, string> = {};
    if (bearer_token) headers.Authorization = `Bearer ${bearer_token}`;
    if (hmac_secret) {
      const signature = createHmac("sha256", hmac_secret).update(body).digest("hex");
      headers["X-Hub-Signature-256"] = `sha256=${signature}`;
    }
    return { url, headers, body };
  },
  secrets: ({ url, bearer_token, hmac_secret }) => [bearer_token, hmac_secret, ...secretsIn(url)],
};
