import { join } from "../pathname.ts";
import { homeDir } from "../paths.ts";
import { shellLine } from "../programs.ts";
import { LOG_VARIABLE, type Service, SERVICE_VARIABLE, type ServiceManager } from "./service.ts";

const ACCOUNT = { user: "_tincan", home: "/Library/Application Support/tincan-relay" };

/** The default is 256, and unlike `deno run`, a compiled file does not raise it. */
const OPEN_FILES = 10_240;
/** By launchd.plist(5), a daemon's limit also becomes the whole system's, so it must not be low. */
const DAEMON_OPEN_FILES = 1_048_576;

type Value = string | number | boolean | string[] | { [key: string]: Value | undefined };

export function launchd({ system }: { system: boolean }): ServiceManager {
  const label = (name: string): string => `tincan.${name}`;
  const domain = system ? "system" : `gui/${Deno.uid()}`;
  const asOwner = (...words: string[]): string => shellLine(system ? ["sudo", ...words] : words);
  const pathOf = (name: string): string =>
    join(
      system ? "/Library/LaunchDaemons" : `${homeDir()}/Library/LaunchAgents`,
      `${label(name)}.plist`,
    );
  const logOf = (name: string): string =>
    join(system ? ACCOUNT.home : `${homeDir()}/Library/Logs`, `tincan-${name}.log`);
  return {
    account: ACCOUNT,
    pathOf,
    fileName: /^tincan\.(.+)\.plist$/,
    render: (service) => plist(label(service.name), service, logOf(service.name)),
    editCommand: (text, change) =>
      text.replace(/<key>ProgramArguments<[^]*?<\/array>/, (list) => editWords(list, change)),
    startSteps: ({ name }) => [
      ...system
        ? [
          `id ${ACCOUNT.user} || sudo sysadminctl -addUser ${ACCOUNT.user} -roleAccount -UID 470`,
          asOwner("install", "-d", "-m", "700", "-o", ACCOUNT.user, ACCOUNT.home),
        ]
        : [],
      asOwner("launchctl", "bootstrap", domain, pathOf(name)),
    ],
    stopSteps: (name) => [asOwner("launchctl", "bootout", `${domain}/${label(name)}`)],
    statusCommand: (name) => ["launchctl", "print", `${domain}/${label(name)}`],
    runningText: /^\s*state = running/m,
    logHint: (name) => asOwner("tail", logOf(name)),
  };
}

function plist(label: string, { command, env, cwd, account }: Service, log: string): string {
  const job = xml({
    Label: label,
    ProgramArguments: command,
    EnvironmentVariables: { ...env, [SERVICE_VARIABLE]: "1", [LOG_VARIABLE]: log },
    WorkingDirectory: cwd,
    UserName: account?.user,
    RunAtLoad: true,
    KeepAlive: { SuccessfulExit: false },
    ThrottleInterval: 5,
    SoftResourceLimits: { NumberOfFiles: account ? DAEMON_OPEN_FILES : OPEN_FILES },
    StandardOutPath: log,
    StandardErrorPath: log,
  });
  return `<?xml version="1.0" encoding="UTF-8"?>\n<plist version="1.0">\n${job}\n</plist>\n`;
}

function editWords(list: string, change: (word: string) => string[] | undefined): string {
  return list.replace(/<string>(.*?)<\/string>/g, (element, escaped: string) => {
    const word = escaped.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));
    return change(word)?.map(xml).join("\n") ?? element;
  });
}

function xml(value: Value): string {
  if (typeof value === "boolean") return `<${value}/>`;
  if (typeof value === "number") return `<integer>${value}</integer>`;
  if (typeof value === "string") {
    return `<string>${value.replace(/[&<>\r]/g, (mark) => `&#${mark.charCodeAt(0)};`)}</string>`;
  }
  if (Array.isArray(value)) return `<array>\n${value.map(xml).join("\n")}\n</array>`;
  const pairs = Object.entries(value)
    .flatMap(([key, item]) => item === undefined ? [] : `<key>${key}</key>${xml(item)}`);
  return `<dict>\n${pairs.join("\n")}\n</dict>`;
}
