export const UNKNOWN_TYPE = "application/octet-stream";
export const SNIFF_BYTES = 512;

/** How each format begins, in hex. */
const SIGNATURES: [RegExp, string][] = [
  [/^89504e470d0a1a0a/, "image/png"],
  [/^ffd8ff/, "image/jpeg"],
  [/^474946383[79]61/, "image/gif"],
  [/^52494646.{8}57454250/, "image/webp"],
  [/^255044462d/, "application/pdf"],
  [/^504b0304/, "application/zip"],
  [/^1f8b08/, "application/gzip"],
];

const TEXT_CONTROLS = [0x09, 0x0a, 0x0c, 0x0d, 0x1b];

/** A file's type by its first bytes. The only images it names are those that models accept. */
export function sniffType(bytes: Uint8Array): string {
  const start = bytes.slice(0, 12).toHex();
  const known = SIGNATURES.find(([signature]) => signature.test(start));
  if (known) return known[1];
  const isText = bytes.subarray(0, SNIFF_BYTES).every((b) =>
    b >= 0x20 || TEXT_CONTROLS.includes(b)
  );
  return isText ? "text/plain" : UNKNOWN_TYPE;
}

/** The type in a Content-Type header without its parameters, if it says anything. */
export function declaredType(header: string | null | undefined): string | undefined {
  const type = header?.split(";")[0]?.trim().toLowerCase() ?? "";
  const isValid = /^[\w.+-]{1,64}\/[\w.+-]{1,128}$/.test(type);
  return isValid && type !== UNKNOWN_TYPE ? type : undefined;
}
