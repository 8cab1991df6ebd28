import { TincanError } from "../../protocol/tincan_error.ts";
import type { SourceName } from "../conversation.ts";
import { MAX_COUNT, MAX_TERMS, type Query } from "./query.ts";
import { ASKING, FILLER, NUMBERS, WORDS } from "./question_words.ts";

export function unclear(why: string): TincanError {
  return new TincanError(
    `Please ask a clearer question naming ChatGPT, claude.ai, Codex or Claude Code: ${why}`,
    {
      hint: 'for example "What did I last ask ChatGPT? Send the image", "List my 5 latest Codex ' +
        'chats", "Search Claude Code for lease" or "Show claude.ai conversation <id>"',
    },
  );
}

const anyOf = (...choices: string[]): string => `(?:${choices.join("|")})`;
const word = (pattern: string, flags = "i"): RegExp =>
  new RegExp(`(?<![\\p{L}\\d_])${pattern}(?![\\p{L}\\d_])`, `u${flags}`);

const { image, chat, prompt, newest } = WORDS;
const NUMBER = anyOf("\\d+", ...NUMBERS.keys());
const SOURCES: [SourceName, string][] = [
  ["claude-code", "claude[ _-]?(?:code|cli)"],
  ["claude-ai", "claude[ ._-]?ai|claude[ -](?:on the )?(?:web(?:site)?|app)"],
  ["chatgpt", "chat[ -]?gpt(?:\\.com)?|gpt"],
  ["codex", "codex(?: cli)?"],
];
const SOURCE = anyOf(...SOURCES.map(([, pattern]) => pattern), "claude");
const QUOTED = /["“`]([^"“”`]+)["”`]|(?<![\p{L}\d])['‘]([^'‘’]+)['’](?![\p{L}\d])/gu;
const ID =
  /(?:https:\/\/\S+\/)?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})|(?<=\b(?:id|conversation|session|thread|chat):? )((?=[a-f]*\d)[0-9a-f][0-9a-f-]{7,79})\b/i;
/** What follows one of these is the topic, where "image" or "list" is only a word to look for. */
const TOPIC = word(anyOf(
  WORDS.about,
  `(?<=(?:search|look|grep)[^?!]*)for(?! (?:the|an?|my|any) ${anyOf(chat, prompt)}\\b)`,
  `on(?! (?:my |the )?${anyOf(SOURCE, "web", "in", "with")}\\b)`,
));
const SENTENCE_END = new RegExp(
  `[?!;\\n]|\\.(?:\\s|$)|, (?=wh|how)|(?:,|\\s)(?=(?:and |then |please )*${WORDS.send} )`,
  "i",
);

/** Turns a plain English question into a query by fixed rules, or says how to ask. */
export function parseQuestion(question: string): Query {
  const quoted: string[] = [];
  let text = question.normalize("NFC").replace(QUOTED, (_, double, single) => {
    const inner: string = (double ?? single).trim();
    if (ID.exec(inner)?.[0] === inner) return inner;
    quoted.push(inner);
    return " ";
  });
  const source = sourceIn(text);
  const [idText, uuid, shortId] = text.match(ID) ?? [];
  const conversation_id = (uuid ?? shortId)?.toLowerCase();
  text = text.replace(idText ?? "", " ").replace(word(WORDS.time, "gi"), " ");

  const { request, topic } = splitTopic(text);
  if (word(WORDS.change).test(request)) throw unclear("history can only be read");
  const has = (pattern: string): boolean => word(pattern).test(request);
  if (has(WORDS.ordinal)) throw unclear("ask for the last few prompts, or search by topic");
  const refusesImages = has(`(?:no|without|skip|don['’]?t \\w+)(?: the| any)? ${image}`);
  const want_images = has(anyOf(image, WORDS.drew)) && !refusesImages;
  const with_images = want_images && !conversation_id && has(anyOf(
    `${newest}(?: \\S+){0,2} ${image}`,
    `(?:had|has|have|having|containing|included|with an?)(?: an?| some)? ${image}`,
    `${anyOf(chat, prompt)} with ${image}`,
    `${image}(?: that| which)?(?: did| have)? (?:i|it|\\S+ (?:made|generated|drew|created))`,
    `(?:which|what) ${image}`,
    WORDS.drew,
  ));

  const named = [...quoted.filter(Boolean), ...termsIn(topic, { isTopic: true })];
  // With no "about", a lookup's own leftover words are its topic: "my Codex lease chat".
  const isLookup = has(anyOf(WORDS.lookup, newest, chat, prompt, image, WORDS.drew));
  // Beside "last" they are mostly chatter, unless they say which: "the last recipe".
  const afterLast = request.match(word(`${WORDS.recent}((?: \\S+){1,3} ${chat}| \\S+)`))?.[1] ?? "";
  const isAboutLast = has(WORDS.recent) && !has(WORDS.search);
  const implied = isAboutLast ? termsIn(afterLast) : termsIn(request);
  const terms = conversation_id ? [] : named.length > 0 ? named : implied;
  if (!conversation_id && !isLookup && named.length === 0) {
    throw unclear("this does not say what to look up");
  }
  if (terms.length > MAX_TERMS) throw unclear("put the words to look for in quotes");
  if (has(WORDS.search) && terms.length === 0 && !conversation_id && !has(anyOf(newest, image))) {
    throw unclear("this does not say what to search for");
  }

  const counted = request.match(word(`(?:${newest}|list|top) (${NUMBER})`)) ??
    request.match(word(`(${NUMBER}) (?:\\S+ ){0,4}?${anyOf(WORDS.chats, WORDS.prompts)}`));
  const number = counted?.[1]?.toLowerCase();
  const wantsList = has(anyOf("list", WORDS.chats, "titles")) && !has(WORDS.prompts);
  const mode = conversation_id
    ? "conversation"
    : terms.length > 0
    ? "search"
    : wantsList && !with_images
    ? "list"
    : "latest";
  const impliedCount = mode === "search" && has(newest) && !has(anyOf(WORDS.chats, WORDS.prompts))
    ? 1
    : mode === "latest" && has(anyOf(WORDS.prompts, "lately", "(?<!most )recently"))
    ? 5
    : undefined;
  const count = number ? NUMBERS.get(number) ?? Number(number) : impliedCount;
  if (count === 0 || count! > MAX_COUNT) throw unclear(`ask for 1 to ${MAX_COUNT} at a time`);
  return { source, mode, terms, conversation_id, count, want_images, with_images };
}

export function namesATime(question: string): boolean {
  return word(WORDS.time).test(question.replace(QUOTED, " "));
}

/** The first source that is named. A later one is a topic, or is who the answer is for. */
function sourceIn(text: string): SourceName {
  if (word(`${SOURCE},? (?:or|and) (?:in |from |on )?${SOURCE}`).test(text)) {
    throw unclear("ask about one source at a time");
  }
  const named = text.match(word(`(?<!(?:about|have|tell|for) )${SOURCE}`)) ??
    text.match(word(SOURCE));
  if (!named) throw unclear("this names none of them");
  const source = SOURCES.find(([, pattern]) => word(`^${anyOf(pattern)}$`).test(named[0]));
  if (!source) throw unclear('"Claude" could be claude.ai or Claude Code');
  return source[0];
}

function splitTopic(text: string): { request: string; topic: string } {
  const marker = TOPIC.exec(text);
  if (!marker) return { request: text, topic: "" };
  const after = text.slice(marker.index + marker[0].length);
  const end = SENTENCE_END.exec(after)?.index ?? after.length;
  // "… about the lease in my Codex history": the place is not part of the topic.
  const place = new RegExp(`\\s(?:in|on|from|with|to) (?:my |the )?${SOURCE}.*`, "is");
  const topic = after.slice(0, end).replace(place, "");
  return { request: `${text.slice(0, marker.index)} ${after.slice(topic.length)}`, topic };
}

const REQUEST_WORDS = word(
  anyOf(SOURCE, ...Object.values(WORDS), NUMBER),
  "gi",
);

function termsIn(text: string, { isTopic = false } = {}): string[] {
  const words =
    (isTopic ? text : text.replace(REQUEST_WORDS, " ")).replace(/['’]\p{L}{1,2}\b/gu, "")
      .match(/[\p{L}\d](?:[\p{L}\p{M}\d_./#+-]*[\p{L}\p{M}\d#+])?/gu) ?? [];
  const isTerm = (word: string): boolean => !FILLER.has(word) && (isTopic || !ASKING.has(word));
  return [...new Set(words.filter((found) => isTerm(found.toLowerCase())))];
}
