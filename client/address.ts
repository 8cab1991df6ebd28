import { TincanError } from "../protocol/errors.ts";
import { expandPath } from "../host/paths.ts";
import { refuseOnWindows } from "../host/unix_only.ts";

const UNIX = "unix://";
const ROOM = "room:";

export function socketAddress(path: string): string {
  refuseOnWindows("reaching a relay on this machine");
  return UNIX + expandPath(path);
}

/** The socket that a relay address names, if it names one. */
export function socketPathOf(relay: string): string | undefined {
  return relay.startsWith(UNIX) ? relay.slice(UNIX.length) : undefined;
}

/** A relay address as a person typed it, in the form that is saved and dialled. */
export function normalizeRelay(typed: string): string {
  const text = typed.trim();
  if (text.toLowerCase().startsWith(UNIX)) return savableSocket(text.slice(UNIX.length));
  if (text.startsWith("/")) return savableSocket(text);
  const url = parseUrl(text);
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.search) {
    return url.origin + url.pathname.replace(/\/+$/, "");
  }
  throw new TincanError(`"${withoutPassword(text)}" is not a relay address`, {
    hint: "write it like http://100.64.0.1:8787 or unix:///path/to/relay.sock",
  });
}

/** An address is trimmed whenever it is read, so such a path would come back as another. */
function savableSocket(path: string): string {
  const address = socketAddress(path);
  if (address === address.trimEnd()) return address;
  throw new TincanError(`the socket's name in "${address}" ends in white space`, {
    hint: "give the path of the relay's relay.sock",
  });
}

export function normalizeProxy(typed: string): string {
  const url = parseUrl(typed.trim());
  if (url && /^(https?|socks5h?):$/.test(url.protocol)) return url.href;
  throw new TincanError(`"${withoutPassword(typed)}" is not a proxy address`, {
    hint: "write it like http://user:password@host:3128, with the password percent-encoded",
  });
}

/** An address that is safe to show, even if it does not parse. */
export function withoutPassword(address: string): string {
  return address.replace(/^(\w+:\/\/)?.*@/s, "$1").replace(/\/$/, "");
}

function parseUrl(text: string): URL | null {
  return URL.parse(text.includes("://") ? text : `http://${text}`);
}

export function roomAddress(dir: string): string {
  return ROOM + dir;
}

/** The folder of the room that a relay address names, if it names one. */
export function roomOf(relay: string): string | undefined {
  return relay.startsWith(ROOM) ? relay.slice(ROOM.length) : undefined;
}
