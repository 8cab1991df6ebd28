import { refuse } from "../../protocol/refusals.ts";
import { CHECKSUMS_FILE } from "../../protocol/releases.ts";
import { INVITE_HEADER } from "../../protocol/wire.ts";
import { addBuildsCommand } from "../../host/releases.ts";
import { agentsGuide } from "../../client/setup/onboarding/agents_guide.ts";
import { installScript, windowsInstallScript } from "../dist/install_script.ts";
import { adminName, callingMachine } from "../team/identify.ts";
import { liveInvite } from "../team/join.ts";
import { rebuiltFrom } from "../team/rebind.ts";
import { accessRule, anyMachine, type Call, type Routes } from "./call.ts";

/** They contain no secret and change nothing, so a browser, or a tool that poses as one, may read them. */
export const PUBLIC_PATHS = ["/install.sh", "/install.ps1", "/agents.txt"];

const mayDownload = accessRule("download", async (call) => {
  await admit(call);
  call.env.limits?.recognise("downloads of tincan");
});

/** The routes by which a machine gets tincan itself. */
export function addDistRoutes(routes: Routes): void {
  routes.get("/install.sh", anyMachine, (c) => c.text(installScript({ relay_url: ownUrl(c) })));

  routes.get(
    "/install.ps1",
    anyMachine,
    (c) => c.text(windowsInstallScript({ relay_url: ownUrl(c) })),
  );

  routes.get("/agents.txt", anyMachine, (c) => c.text(agentsGuide(ownUrl(c))));

  routes.get("/v1/dist", mayDownload, async (c) => {
    const manifest = await c.env.engine.offer.manifest();
    if (manifest.files.length === 0) throw refuse.noSuchBuild(addBuildsCommand());
    return c.json(manifest);
  });

  routes.get("/v1/dist/:name", mayDownload, async (c) => {
    const { offer } = c.env.engine;
    const name = c.req.param("name");
    const checksums = name === CHECKSUMS_FILE && await offer.checksums();
    if (checksums) return c.text(checksums);
    const path = offer.pathOf(name);
    if (!path) throw refuse.noSuchBuild(addBuildsCommand());
    const file = await Deno.open(path);
    return c.body(file.readable, 200, {
      "Content-Type": "application/octet-stream",
      "Content-Length": String(file.statSync().size),
    });
  });
}

/** The address at which the caller has just reached the relay. */
function ownUrl({ env: { engine }, req }: Call): string {
  const advertised = engine.network.urls().at(-1)!;
  const host = req.header("Host");
  return advertised.startsWith("http") && host ? `http://${host}` : advertised;
}

/** Downloads are for admins, machines that have or had an agent, and whoever has a live invite. */
async function admit({ env: { engine, caller }, req }: Call): Promise<void> {
  if (adminName(caller)) return;
  const machine = callingMachine(caller);
  if (engine.store.agents.onNode(machine.id).length > 0) return;
  if ((await rebuiltFrom(engine, machine)).length > 0) return;
  const code = req.header(INVITE_HEADER);
  if (!code) throw refuse.notJoined(machine.name);
  liveInvite(engine, machine, code);
}
