import { writeFile } from "../../support/scratch.ts";

/** A real proxy that wants a password. Its output lists what it carries. */
export async function startTinyproxy(user) {
  writeFile(`${user.home}/proxy.conf`, "Port 3130\nListen 127.0.0.1\nBasicAuth muse hunter2\n");
  const proxy = user.spawn(["stdbuf", "-oL", "tinyproxy", "-d", "-c", "proxy.conf"]);
  await proxy.says(/Accepting connections/);
  return Object.assign(proxy, { url: "http://muse:hunter2@127.0.0.1:3130" });
}
