/** Command lines on Windows, where every shell quotes in its own way. */
import { TincanError } from "../../protocol/errors.ts";
import { basename, dirname, join } from "../pathname.ts";

export function powerShellText(text: string): string {
  // It takes curly quotes for quotes too.
  return `'${text.replace(/['\u2018-\u201b]/g, "$&$&")}'`;
}

/** One word for PowerShell. Where it can be, it is the same word in cmd and Git Bash too. */
export function windowsWord(word: string): string {
  if (/^[\w+=:./-]+$/.test(word)) return word;
  return /[$`"%!\u201c-\u201e\n]|\\$|\\\\/.test(word) ? powerShellText(word) : `"${word}"`;
}

/** One argument, as Windows programs split their command line. */
export function programArgument(word: string): string {
  if (/^[\w-]+$/.test(word)) return word;
  return `"${word.replace(/(\\*)"/g, '$1$1\\"').replace(/\\+$/, "$&$&")}"`;
}

/** The end of a launcher that npm, pnpm or Yarn has written: a file near it, and its arguments. */
const LAUNCHED = /"%(?:~dp0|dp0%)\\([^"%]+)"\s+%\*/;

/**
 * The command to start in place of one whose program is a batch file. cmd reads such a file's
 * arguments as commands, and they may hold other people's text, so a launcher is bypassed.
 */
export function withoutBatchFile(
  [file, ...args]: string[],
  find: (program: string) => string | undefined,
): string[] {
  const text = Deno.readTextFileSync(file!);
  const launched = text.match(LAUNCHED)?.[1];
  const target = launched && join(dirname(file!), launched);
  if (target && /\.exe$/i.test(target)) return [target, ...args];
  if (target && /\bnode\.exe"/i.test(text)) {
    const node = find(join(dirname(file!), "node.exe")) ?? find("node.exe");
    if (node) return [node, target, ...args];
  }
  if (!args.some((arg) => /["%!^&|<>\r\n]/.test(arg))) return [file!, ...args];
  throw new TincanError(`${basename(file!)} is a batch file, which could run its arguments`, {
    hint: "install that program as an .exe, or with npm and with node on PATH",
  });
}
