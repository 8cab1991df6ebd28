/** Who may use a file. Windows has a list for each, where Unix has a mode. */
import {
  closing,
  freeing,
  kernel,
  must,
  pointerIn,
  security,
  slots,
  wide,
} from "./system_calls.ts";

/** The system and administrators, who are like root, and the stand-ins for a file's owner. */
const TRUSTED = ["S-1-5-18", "S-1-5-32-544", "S-1-3-0", "S-1-3-4"];
const [OWNER, ACCESS_LIST, NOT_INHERITING] = [1, 4, 0x80000000];
const [ALLOWS, INHERITED] = [0, 0x10];

// Every system loads this file, and only Windows should pay for node:path.
const named = (path: string): Uint16Array<ArrayBuffer> =>
  wide(process.getBuiltinModule("node:path").toNamespacedPath(path));

function idText(id: Deno.PointerValue): string {
  const out = slots();
  must(security().ConvertSidToStringSidA(id, out), "name an account");
  using text = freeing(pointerIn(out));
  return Deno.UnsafePointerView.getCString(text.memory!);
}

let ids: string[] | undefined;

/** This account's id, and then that of the owner of the files that it makes. */
function ownIds(): string[] {
  const [QUERY, USER, DEFAULT_OWNER] = [8, 1, 4];
  return ids ??= [USER, DEFAULT_OWNER].map((kind) => {
    const [out, answer] = [slots(), slots(16)];
    security().OpenProcessToken(kernel().GetCurrentProcess(), QUERY, out);
    using token = closing(pointerIn(out));
    const told = security().GetTokenInformation(token.handle, kind, answer, answer.byteLength, out);
    must(told, "say which account this is");
    return idText(pointerIn(answer));
  });
}

const isTrusted = (id: string): boolean => TRUSTED.includes(id) || ownIds().includes(id);

/** An access list for this account and the system alone, which what is inside inherits. */
function privateList(): ReturnType<typeof freeing> {
  const [text, out] = [`D:P(A;OICI;FA;;;${ownIds()[0]})(A;OICI;FA;;;SY)`, slots()];
  const made = security()
    .ConvertStringSecurityDescriptorToSecurityDescriptorW(wide(text), 1, out, null);
  must(made, "make an access list");
  return freeing(pointerIn(out));
}

/** Creates a folder that is private from its first moment. False if it could not. */
export function createPrivateDir(path: string): boolean {
  using list = privateList();
  const attributes = BigUint64Array.of(24n, Deno.UnsafePointer.value(list.memory), 0n);
  return kernel().CreateDirectoryW(named(path), attributes) !== 0;
}

export function setPrivate(path: string): void {
  using list = privateList();
  const set = security().SetFileSecurityW(named(path), ACCESS_LIST + NOT_INHERITING, list.memory);
  must(set, `make ${path} private, which needs an NTFS drive and a file of this account's`);
}

/** A file's owner and access list, which last until they are disposed of. */
function securityOf(
  path: string,
): ReturnType<typeof freeing> & Record<"owner" | "list", Deno.PointerValue> {
  const [owner, list, whole] = [slots(), slots(), slots()];
  const failure = security()
    .GetNamedSecurityInfoW(named(path), 1, OWNER + ACCESS_LIST, owner, null, list, null, whole);
  must(failure === 0, `say who may use ${path} (error ${failure})`);
  return { ...freeing(pointerIn(whole)), owner: pointerIn(owner), list: pointerIn(list) };
}

export function copyAccessList(from: string, to: string): void {
  using found = securityOf(from);
  must(security().SetFileSecurityW(named(to), ACCESS_LIST, found.memory), `set who may use ${to}`);
}

export function accessTo(path: string): { isOwn: boolean; isShared: boolean; inherits: boolean } {
  using found = securityOf(path);
  // With no list at all, as on a FAT drive, everyone may do everything.
  let [isShared, inherits] = [!found.list, false];
  const out = slots();
  for (let at = 0; found.list && security().GetAce(found.list, at, out); at++) {
    const entry = new Deno.UnsafePointerView(pointerIn(out)!);
    inherits ||= (entry.getUint8(1) & INHERITED) !== 0;
    if (entry.getUint8(0) !== ALLOWS) continue;
    const id = idText(Deno.UnsafePointer.offset(entry.pointer, 8));
    // An entry for a sandboxed app lets in no account that is not listed too.
    isShared ||= !isTrusted(id) && !id.startsWith("S-1-15-");
  }
  return { isOwn: found.owner !== null && isTrusted(idText(found.owner)), isShared, inherits };
}
