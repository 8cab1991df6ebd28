import { DAY } from "../../protocol/duration.ts";
import { TincanError } from "../../protocol/errors.ts";
import { normalizeName } from "../../protocol/names.ts";
import { integerFlag } from "../../host/cli/arguments.ts";
import { defineCommand, type Flags, type Options } from "../../host/cli/command.ts";
import { escapedJson, print, warn } from "../../host/cli/terminal.ts";
import { writePrivateFile } from "../../host/files.ts";
import { join } from "../../host/pathname.ts";
import { expandPath } from "../../host/paths.ts";
import { sha256 } from "../../host/sha256.ts";
import { mainConfigPath } from "../../client/config.ts";
import { type Image, loadImages } from "../../client/service/images.ts";
import { ServiceFiles } from "../../client/service/service_files.ts";
import { findingsText } from "../findings_text.ts";
import { conversationOf, isAddress } from "../handover.ts";
import { lookUp, type Scope } from "../query/look_up.ts";
import { conversationIdIn, type Query, readWindow, WIDEST_WINDOW } from "../query/query.ts";
import type { Found } from "../query/ranking.ts";
import { SOURCE_NAMES, sourceNamed } from "../sources.ts";
import { Bridge } from "../../web/browser/bridge.ts";

const ANSWER_EXCERPT = 600;
const RECENT_TURNS = 10;

const OPTIONS = {
  latest: { help: "the newest prompt and its answer (the default)" },
  list: { value: "N", help: "the N newest conversations" },
  search: { value: "WORDS", help: 'turns with every word or "whole phrase", else the closest' },
  id: { value: "ID", help: "every turn of one conversation, however old" },
  count: { value: "N", help: "how many turns to show" },
  "with-images": { help: "only turns that have images" },
  all: { help: "count unattended runs too, such as codex exec and claude -p" },
  "images-dir": { value: "DIR", help: "save the images of the turns shown there" },
  days: { value: "N", help: "look back this many days (default: 30)" },
  max: { value: "N", help: "look at this many conversations (default: 50)" },
} as const satisfies Options;

export const historyCommand = defineCommand({
  usage: "[what...]",
  description:
    "Shows past chats. WHAT is a question, an address from `tincan who`, or a source:\n" +
    `${SOURCE_NAMES.join(", ")}. The default is every source.\n` +
    "See also `tincan history serve` and `tincan history install`.",
  options: OPTIONS,
  examples: [
    "tincan history claude/billing",
    'tincan history "Which session touched docker-compose.yml last week?"',
    "tincan history chatgpt --latest --images-dir .",
    "tincan history codex --search 'lease renewal' --days 90",
  ],
  async run({ args, flags }) {
    const now = Date.now();
    const { query, address, note } = await understand(args.join(" "), flags, now);
    const bridge = new Bridge();
    const scope = { ...scopeOf(query, flags, now), withMail: address !== undefined };
    const findings = await lookUp((name) => sourceNamed(name).open(bridge), query, scope);
    const { found, sources, remarks } = findings;
    const notes = [...note ? [note] : [], ...findings.notes];

    const files = flags["images-dir"] === undefined
      ? new Map<Image, string>()
      : await saveImages(found, expandPath(flags["images-dir"]), (text) => notes.push(text));
    if (flags.json) {
      await print(escapedJson({
        source: sources.length === 1 ? sources[0] : undefined,
        address,
        conversations: found.map((one) => asJson(one, query, files)),
        partial: notes.length + remarks.length > 0,
        notes: [...remarks, ...notes],
      }));
    } else {
      const answer = query.mode === "conversation" ? Infinity : ANSWER_EXCERPT;
      const layout = { files, lengths: { prompt: Infinity, answer } };
      for (const piece of findingsText(findings, layout)) await print(piece);
    }
    if (notes.length === 0) return;
    const widen = notes.some((note) => /^(The window|Unattended)/.test(note));
    warn(`this may be partial. ${notes.join(" ")}${widen ? " See --days, --max and --all." : ""}`);
  },
});

/** What the argument and the options ask for together. */
async function understand(
  typed: string,
  flags: Flags<typeof OPTIONS>,
  now: number,
): Promise<{ query: Query; address?: string; note?: string }> {
  const modes = (["latest", "list", "search", "id"] as const)
    .filter((name) => flags[name] !== undefined && flags[name] !== false);
  const query = queryOf(modes, flags);
  const name = normalizeName(typed);
  if (!name) return { query };
  if (SOURCE_NAMES.includes(name)) return { query: { ...query, sources: [name] } };

  if (isAddress(name)) {
    const { source, id, address, note } = await conversationOf(name);
    if (query.mode === "list" || query.conversation_id) {
      throw new TincanError(`--${modes[0]} takes a source, and ${address} is one session`, {
        hint: `use \`tincan history ${source} --${modes[0]} …\``,
      });
    }
    const count = query.count ?? (flags.latest ? 1 : RECENT_TURNS);
    const own = { sources: [source], mode: "conversation" as const, conversation_id: id, count };
    return { query: { ...query, ...own }, address, note };
  }
  if (modes.length > 0) {
    throw new TincanError(`a question does not go with --${modes[0]}`, {
      hint: "give one or the other, and put several words after --search in quotes",
    });
  }
  const asked = (await import("../query/parse_question.ts")).parseQuestion(typed, now);
  const with_images = asked.with_images || query.with_images;
  return { query: { ...asked, count: query.count ?? asked.count, with_images } };
}

function queryOf(
  modes: ("latest" | "list" | "search" | "id")[],
  flags: Flags<typeof OPTIONS>,
): Query {
  if (modes.length > 1) {
    throw new TincanError(`--${modes.join(" and --")} do not go together`, { hint: "give one" });
  }
  if (modes[0] === "list" && (flags.count ?? flags["images-dir"]) !== undefined) {
    throw new TincanError("--list shows no turns, so it takes neither --count nor --images-dir");
  }
  const words = [...flags.search?.matchAll(/"([^"]+)"|[^\s"]+/g) ?? []];
  const isOr = ([word]: string[], index: number): boolean =>
    word!.toLowerCase() === "or" && index > 0 && index < words.length - 1;
  const terms = words.filter((word, index) => !isOr(word, index))
    .map(([word, phrase]) => phrase ?? word);
  if (flags.search !== undefined && terms.length === 0) {
    throw new TincanError("--search has no words", { hint: "for example: --search lease" });
  }
  const upToMax = { min: 1, max: WIDEST_WINDOW.max };
  return {
    sources: [],
    mode: modes[0] === "id" ? "conversation" : modes[0] ?? "latest",
    terms,
    match: words.some(isOr) ? "any" : "best",
    conversation_id: flags.id === undefined ? undefined : conversationIdIn(flags.id),
    count: integerFlag(flags, "list", upToMax) ?? integerFlag(flags, "count", upToMax),
    want_images: flags["images-dir"] !== undefined,
    with_images: flags["with-images"],
  };
}

/** The owner's own question reaches back as far as the time that it names. */
function scopeOf({ period }: Query, flags: Flags<typeof OPTIONS>, now: number): Scope {
  const saved = readWindow(
    ServiceFiles.beside(mainConfigPath(), "history").written("window.json")[0],
  );
  const { days, max } = period
    ? { days: Math.max(saved.days, Math.ceil((now - period.from) / DAY)), max: WIDEST_WINDOW.max }
    : saved;
  return {
    days: integerFlag(flags, "days", { min: 1, max: WIDEST_WINDOW.days }) ?? days,
    max: integerFlag(flags, "max", { min: 1, max: WIDEST_WINDOW.max }) ?? max,
    all: flags.all,
    now,
  };
}

/** A file is named for its bytes, so saving again overwrites nothing else. */
async function saveImages(
  found: Found[],
  dir: string,
  note: (text: string) => void,
): Promise<Map<Image, string>> {
  const files = new Map<Image, string>();
  const images = found.flatMap(({ turns }) => turns).flatMap(({ images }) => images);
  for await (const { image, name, bytes } of loadImages(images, { note })) {
    const hash = sha256(bytes);
    const path = join(dir, name.replace(/\d+/, hash.slice(0, 12)));
    writePrivateFile(path, bytes);
    files.set(image, path);
  }
  return files;
}

function asJson(found: Found, { mode }: Query, saved: Map<Image, string>): unknown {
  const { source, id, title, cwd, branch, updatedAt } = found;
  const turns = found.turns.map((turn) => ({
    at: new Date(turn.at),
    prompt: turn.prompt,
    answer: turn.answer,
    unattended: turn.unattended || undefined,
    sender: turn.sender,
    files: turn.files,
    matched: turn.matched,
    images: turn.images.map((image) => ({ by: image.by, path: saved.get(image) })),
  }));
  const updated_at = new Date(updatedAt);
  return { source, id, title, cwd, branch, updated_at, ...mode !== "list" && { turns } };
}
