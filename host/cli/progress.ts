import { formatSize, toBytes } from "../../protocol/bytes.ts";
import { inertLine } from "./inert.ts";

/** Told of each step of a transfer. `total` is undefined when the other side did not say. */
export type Progress = (label: string, done: number, total: number | undefined) => void;

const BAR_WIDTH = 24;
const LABEL_WIDTH = 24;
const CLEAR_LINE = "\r\x1b[K";

/** A bar on stderr when that is a terminal, and nothing otherwise. Disposing of it erases it. */
export function progressBar(): Progress & Disposable {
  const isWatched = Deno.stderr.isTerminal();
  let shown = "";
  const show = (line: string): void => {
    if (isWatched && line !== shown) Deno.stderr.writeSync(toBytes(CLEAR_LINE + line));
    shown = line;
  };
  const update: Progress = (label, done, total) => {
    const name = inertLine(label).slice(0, LABEL_WIDTH);
    if (!total) return show(`${name} ${formatSize(done)}`);
    const share = Math.min(1, done / total);
    const bar = "#".repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, "-");
    show(`${name} [${bar}] ${Math.floor(share * 100)}% of ${formatSize(total)}`);
  };
  return Object.assign(update, { [Symbol.dispose]: () => show("") });
}
