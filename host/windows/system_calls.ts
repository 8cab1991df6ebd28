/** The calls of Windows' own libraries that Deno does not offer. Each library is opened on use. */
import { TincanError } from "../../protocol/errors.ts";

function library<const Calls extends Deno.ForeignLibraryInterface>(
  name: string,
  calls: Calls,
): () => Deno.DynamicLibrary<Calls>["symbols"] {
  let opened: Deno.DynamicLibrary<Calls> | undefined;
  return () => (opened ??= Deno.dlopen(name, calls)).symbols;
}

// deno-fmt-ignore
export const kernel = library("kernel32.dll", {
  AssignProcessToJobObject: { parameters: ["pointer", "pointer"], result: "i32" },
  CloseHandle: { parameters: ["pointer"], result: "i32" },
  CreateDirectoryW: { parameters: ["buffer", "buffer"], result: "i32" },
  CreateFileW: { parameters: ["buffer", "u32", "u32", "buffer", "u32", "u32", "pointer"], result: "usize" },
  CreateJobObjectW: { parameters: ["pointer", "pointer"], result: "pointer" },
  CreateProcessW: { parameters: ["buffer", "buffer", "pointer", "pointer", "i32", "u32", "buffer", "buffer", "buffer", "buffer"], result: "i32" },
  CreateToolhelp32Snapshot: { parameters: ["u32", "u32"], result: "pointer" },
  GetCurrentProcess: { parameters: [], result: "pointer" },
  GetProcessTimes: { parameters: ["pointer", "buffer", "buffer", "buffer", "buffer"], result: "i32" },
  LocalFree: { parameters: ["pointer"], result: "pointer" },
  OpenProcess: { parameters: ["u32", "i32", "u32"], result: "pointer" },
  Process32FirstW: { parameters: ["pointer", "buffer"], result: "i32" },
  Process32NextW: { parameters: ["pointer", "buffer"], result: "i32" },
  SetInformationJobObject: { parameters: ["pointer", "u32", "buffer", "u32"], result: "i32" },
  TerminateJobObject: { parameters: ["pointer", "u32"], result: "i32" },
});

// deno-fmt-ignore
export const security = library("advapi32.dll", {
  ConvertSidToStringSidA: { parameters: ["pointer", "buffer"], result: "i32" },
  ConvertStringSecurityDescriptorToSecurityDescriptorW: { parameters: ["buffer", "u32", "buffer", "pointer"], result: "i32" },
  GetAce: { parameters: ["pointer", "u32", "buffer"], result: "i32" },
  GetNamedSecurityInfoW: { parameters: ["buffer", "u32", "u32", "buffer", "pointer", "buffer", "pointer", "buffer"], result: "u32" },
  GetTokenInformation: { parameters: ["pointer", "u32", "buffer", "u32", "buffer"], result: "i32" },
  OpenProcessToken: { parameters: ["pointer", "u32", "buffer"], result: "i32" },
  SetFileSecurityW: { parameters: ["buffer", "u32", "pointer"], result: "i32" },
});

/** A text as those calls take it. */
export function wide(text: string): Uint16Array<ArrayBuffer> {
  return Uint16Array.from({ length: text.length + 1 }, (_, at) => text.charCodeAt(at));
}

/** Room for a call to put pointers in. */
export const slots = (count = 1): BigUint64Array<ArrayBuffer> => new BigUint64Array(count);

export function pointerIn(filled: BigUint64Array, at = 0): Deno.PointerValue {
  return Deno.UnsafePointer.create(filled[at]!);
}

export function closing(handle: Deno.PointerValue): Disposable & { handle: Deno.PointerValue } {
  return { handle, [Symbol.dispose]: () => void (handle && kernel().CloseHandle(handle)) };
}

export function freeing(memory: Deno.PointerValue): Disposable & { memory: Deno.PointerValue } {
  return { memory, [Symbol.dispose]: () => void kernel().LocalFree(memory) };
}

/** Throws unless a call has succeeded. `what` follows "would not". */
export function must(result: unknown, what: string): void {
  if (!result) throw new TincanError(`Windows would not ${what}`);
}
