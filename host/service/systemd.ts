import { TincanError } from "../../protocol/errors.ts";
import { join } from "../pathname.ts";
import { userConfigDir } from "../paths.ts";
import { type Service, SERVICE_VARIABLE, type ServiceManager } from "./service.ts";

const ACCOUNT = { user: "tincan", home: "/var/lib/tincan-relay" };

export function systemd({ system }: { system: boolean }): ServiceManager {
  const scope = system ? [] : ["--user"];
  const systemctl = system ? "sudo systemctl" : "systemctl --user";
  const unit = (name: string): string => `tincan-${name}.service`;
  return {
    account: ACCOUNT,
    pathOf: (name) =>
      join(system ? "/etc/systemd/system" : join(userConfigDir(), "systemd/user"), unit(name)),
    fileName: /^tincan-(.+)\.service$/,
    render,
    editCommand: (text, change) =>
      text.replace(
        /(?<=^ExecStart=).*/gm,
        (line) =>
          line.replace(/"([^"]*)"|\S+/g, (word, inner: string | undefined) =>
            change((inner ?? word).replaceAll("%%", "%"))?.map(quoted).join(" ") ?? word),
      ),
    startSteps: ({ name }) => [
      ...system ? [`id ${ACCOUNT.user} || sudo useradd --system ${ACCOUNT.user}`] : [],
      `${systemctl} daemon-reload`,
      `${systemctl} enable --now ${unit(name)}`,
      ...system ? [] : ['loginctl enable-linger "$USER"   # keeps it running after you log out'],
    ],
    stopSteps: (name) => [`${systemctl} stop ${unit(name)}`, `${systemctl} daemon-reload`],
    statusCommand: (name) => ["systemctl", ...scope, "is-active", unit(name)],
    runningText: /^active/,
    logHint: (name) => ["journalctl", ...scope, "-u", unit(name)].join(" "),
  };
}

function render({ description, command: [program, ...args], env, cwd, account }: Service): string {
  if (/["'\\\p{Cc}]/u.test(program!) || /[\\\p{Cc}]/u.test(cwd ?? "")) {
    const problem = "systemd cannot use a path with a quote, backslash or control character";
    throw new TincanError(problem, { hint: "move tincan, or run this from another folder" });
  }
  // Variables are expanded in arguments only.
  const words = [quoted(program!), ...args.map((arg) => quoted(arg.replaceAll("$", "$$$$")))];
  return [
    "[Unit]",
    `Description=${description}`,
    ...account ? ["After=network-online.target tailscaled.service"] : [],
    "StartLimitIntervalSec=0",
    "",
    "[Service]",
    `ExecStart=${words.join(" ")}`,
    ...Object.entries({ ...env, [SERVICE_VARIABLE]: "1" }).map(([name, value]) =>
      `Environment=${quoted(`${name}=${value}`)}`
    ),
    ...cwd ? [`WorkingDirectory=${cwd.replaceAll("%", "%%")}`] : [],
    "Restart=on-failure",
    "RestartSec=5",
    // Unlike `deno run`, a compiled file does not raise its own limit.
    "LimitNOFILE=65536",
    ...account
      ? [
        `User=${account.user}`,
        "StateDirectory=tincan-relay",
        "StateDirectoryMode=0700",
        "NoNewPrivileges=yes",
        "ProtectSystem=strict",
        "PrivateTmp=yes",
      ]
      : [],
    "",
    "[Install]",
    `WantedBy=${account ? "multi-user" : "default"}.target`,
    "",
  ].join("\n");
}

/** systemd reads C escapes inside double quotes, as JSON writes them, and expands `%` everywhere. */
function quoted(word: string): string {
  return word === ";" ? "\\;" : JSON.stringify(word).replaceAll("%", "%%");
}
