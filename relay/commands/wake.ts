/** The owner's commands for the wakes that the relay sends. */
import { TincanError } from "../../protocol/errors.ts";
import { normalizeName } from "../../protocol/names.ts";
import { integerFlag } from "../../host/cli/arguments.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { readSecrets } from "../../host/cli/secrets.ts";
import { escapeLine, report } from "../../host/cli/terminal.ts";
import { ADMIN_OPTIONS, adminConnection } from "../../client/admin_connection.ts";
import { AdminClient } from "../../client/http/admin_client.ts";

export const wakeSetCommand = defineCommand({
  usage: "<agent>",
  description:
    "Has the relay wake an agent by webhook or email, in place of its earlier wake. Admins only.\n" +
    "It prompts for each secret, or reads them from stdin, a line each, in the order below.",
  options: {
    url: { value: "URL", help: "the webhook to call; - if the URL is itself a secret" },
    "bearer-token": { help: "send a secret token as Authorization: Bearer" },
    "hmac-secret": { help: "sign each call with a secret" },
    openclaw: { help: "the receiver is OpenClaw; implies --bearer-token" },
    "openclaw-agent": { value: "ID", help: "the agent in OpenClaw; implies --openclaw" },
    email: { value: "ADDRESS", help: "email it instead; the secret is your AgentMail key" },
    "agentmail-inbox": { value: "ADDRESS", help: "the inbox to send that from" },
    "agentmail-url": { value: "URL", help: "AgentMail's API (https://api.agentmail.to)" },
    "max-per-hour": { value: "N", help: "postpone wakes beyond this many (12)" },
    method: { value: "METHOD", help: "send nothing, and only show this method in the roster" },
    ...ADMIN_OPTIONS,
  },
  examples: [
    "tincan wake set hermes --url http://100.64.0.7:8644/webhooks/tincan --hmac-secret",
    "tincan wake set muse --email muse@example.com --agentmail-inbox relay@example.com <key.txt",
  ],
  async run(invocation) {
    const { args, flags } = invocation;
    const name = normalizeName(args[0]!);
    const method = flags.method ?? (flags.email ? "email" : flags.url && "webhook");
    if (!method) {
      const hint = "add --url URL for a webhook, or --email ADDRESS";
      throw new TincanError(`no way to wake ${name} was given`, { code: "usage", hint });
    }
    const isOpenClaw = flags.openclaw || flags["openclaw-agent"] !== undefined;
    const wake: Record<string, unknown> = {
      method,
      url: flags.url,
      format: isOpenClaw ? "openclaw" : undefined,
      openclaw_agent: flags["openclaw-agent"],
      email_to: flags.email,
      agentmail_inbox: flags["agentmail-inbox"],
      agentmail_url: flags["agentmail-url"],
      max_per_hour: integerFlag(flags, "max-per-hour", { min: 1, max: 3600 }),
    };
    const connection = adminConnection(invocation);
    const secrets = [
      { key: "url", label: "the URL", isWanted: flags.url === "-" },
      { key: "bearer_token", label: "the token", isWanted: flags["bearer-token"] || isOpenClaw },
      { key: "hmac_secret", label: "the HMAC secret", isWanted: flags["hmac-secret"] },
      { key: "agentmail_key", label: "the AgentMail key", isWanted: flags.email },
    ].filter(({ isWanted }) => isWanted);
    const values = await readSecrets(secrets.map(({ label }) => label));
    secrets.forEach(({ key }, at) => wake[key] = values[at]);

    const json = { name, wake };
    const set = await connection.call<{ method: string }>("POST", "/v1/admin/wakes/set", { json });
    const next = flags.url ?? flags.email ? ` To try it: tincan wake test ${name}` : "";
    await report(flags, set, escapeLine(`${name}'s wake is now ${set.method}.${next}`));
  },
});

export const wakeRemoveCommand = defineCommand({
  usage: "<agent>",
  description: "Stops the relay waking an agent, and deletes that wake's secrets. Admins only.",
  options: ADMIN_OPTIONS,
  examples: ["tincan wake remove hermes"],
  async run(invocation) {
    const name = normalizeName(invocation.args[0]!);
    const result = await adminConnection(invocation).call("POST", "/v1/admin/wakes/remove", {
      json: { name },
      mayRepeat: () => false,
      ifUnsure: "it may have gone through; `tincan agents` will show",
    });
    await report(invocation.flags, result, escapeLine(`The relay no longer wakes ${name}.`));
  },
});

export const wakeTestCommand = defineCommand({
  usage: "<agent>",
  description:
    "Sends an agent its webhook or email wake now, and shows what the receiver answered.\n" +
    "Exits 1 if the wake failed. Admins only.",
  options: ADMIN_OPTIONS,
  examples: ["tincan wake test hermes"],
  async run(invocation) {
    const name = normalizeName(invocation.args[0]!);
    const outcome = await new AdminClient(adminConnection(invocation)).testWake(name);
    const { ok, result, answer, hint } = outcome;
    const lines = [
      `The wake for ${name} ${ok ? "was accepted" : "failed"}: ${result}`,
      answer && `The receiver said: ${answer}`,
      ok
        ? `It has worked once \`tincan agents\` shows that ${name} has polled since.`
        : `Next: ${hint}`,
    ];
    const text = lines.flatMap((line) => line ? escapeLine(line) : []).join("\n");
    await report(invocation.flags, outcome, text);
    return ok ? 0 : 1;
  },
});
