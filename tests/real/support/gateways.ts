/** Hermes Agent and OpenClaw, set up to use a scripted model and to accept wakes on loopback. */
import { eventually, writeFile } from "../../support/scratch.ts";

const SECRET = "dummy-wake-secret";

export const GATEWAYS = {
  hermes: {
    configure({ home }, model, mcp_servers = undefined) {
      const route = { secret: SECRET, prompt: "{message}", deliver: "log" };
      const routes = { tincan: route, picky: { ...route, events: ["push"] } };
      // JSON is YAML too.
      writeFile(`${home}/.hermes/config.yaml`, {
        model: { provider: "custom", default: "m", base_url: `${model.url}/v1`, api_key: "dummy" },
        platforms: { webhook: { enabled: true, extra: { host: "127.0.0.1", port: 8644, routes } } },
        mcp_servers,
      });
    },
    ready: "http://127.0.0.1:8644/health",
    wake: { method: "webhook", url: "http://127.0.0.1:8644/webhooks/tincan", hmac_secret: SECRET },
  },

  openclaw: {
    configure({ home }, model, servers = undefined) {
      const models = [{ id: "m", name: "m", contextWindow: 200000 }];
      const mock = {
        baseUrl: `${model.url}/v1`,
        apiKey: "dummy",
        api: "openai-completions",
        models,
      };
      writeFile(`${home}/.openclaw/openclaw.json`, {
        gateway: {
          mode: "local",
          bind: "loopback",
          port: 18789,
          auth: { mode: "token", token: "dummy" },
        },
        discovery: { mdns: { mode: "off" } },
        update: { checkOnStart: false },
        hooks: { enabled: true, token: SECRET, allowedAgentIds: ["main"] },
        agents: { defaults: { model: { primary: "mock/m" } } },
        models: { providers: { mock } },
        mcp: servers && { servers },
      });
    },
    ready: "http://127.0.0.1:18789/readyz",
    wake: {
      method: "webhook",
      format: "openclaw",
      url: "http://127.0.0.1:18789/hooks/agent",
      bearer_token: SECRET,
    },
  },
};

export async function startGateway(user, name) {
  // Into a file: its children would otherwise keep our pipes open after it is killed.
  user.spawn(["sh", "-c", `exec ${name} gateway run >"$HOME/gateway.log" 2>&1`]);
  const isUp = () =>
    fetch(GATEWAYS[name].ready).then((r) => r.text().then(() => r.ok), () => false);
  await eventually(isUp).catch(() => eventually(isUp)).catch(() => {
    throw new Error(Deno.readTextFileSync(`${user.home}/gateway.log`));
  });
}
