/** Telling the owner's words from an app's, and from other agents', in what a model was given. */
import { MAIL_PROMPT } from "../../client/apps/preset.ts";
import { WAKE_PROMPT } from "../../client/apps/steps.ts";
import { listOf, textOf } from "../../extension/loose_json.ts";

/** Notices that apps write as a message, or as a block of one. */
const NOTICE = new RegExp(
  `^(?:${
    [
      /Operation stopped by hook\b/,
      /(?:Stop|Notification|[A-Z][a-z]+[A-Z]\w+)(?::\S+)? (?:operation blocked by hook|hook [a-z -]{2,30}):/,
      /\[(?:Request interrupted|Image: (?:source:|original )|SYSTEM NOTIFICATION)/,
      /Caveat: The messages below/,
      /This session is being continued from a previous/,
      /Base directory for this skill:/,
      /Unknown (?:skill|slash command): \S+$/,
      /Tool loaded\.$/,
      /# AGENTS\.md instructions/,
    ].map(({ source }) => source).join("|")
  })`,
);

/** Code that the owner quotes, or an opening tag. */
const CODE_OR_TAG = /```[^]*?```|`[^`\n]+`|<([a-z][\w:-]{0,60})(\s[^<>]{0,2000})?>/gi;
/** Apps name their tags with several words, and one of them is usually among these. */
const APP_WORD =
  /(?:^|[-_:])(?:system|reminder|ide|editor|context|hook|notification|instructions?|caveat|bash|command|aborted|scheduled|environment)(?:$|[-_:])/;
const ONE_WORD_TAGS = new Set(["skill", "tick", "reminder", "notification"]);
/** Markup that people paste has these, and an app's context does not. */
const MARKUP = /\s(?:class|style|xmlns|v-[\w-]+|[:@[(*][\w.()\]-]+)[=:]/;
const PASTED = /<pasted_content(?:\s[^<>]*)?>\n?([^]*?)\n?<\/pasted_content(?:\s[^<>]*)?>/;

/** Each costs a search to the end of the text. */
const MAX_UNCLOSED = 100;
const ONE_ELEMENT = /^(?:<([a-z][\w:-]*)(?:\s[^<>]*)?>[^]*<\/\1>|<[a-z][^<>]*\/>)$/i;

/**
 * The owner's part of a message's text blocks. `from` is given if the app vouches that the text
 * came from its own prompt line or from a script, so that tags of unknown kinds are the owner's.
 */
export function ownersWords(blocks: string[], from?: "keyboard" | "script"): string {
  const texts = blocks.map((block) => {
    // What was pasted is at the odd places, and is the owner's whatever it holds.
    const pieces = block.includes("</pasted_content") ? block.split(PASTED) : [block];
    const text = pieces.map((piece, at) => at % 2 ? piece : withoutContext(piece, Boolean(from)))
      .join("").trim();
    const isVouchedFor = pieces.length > 1 || (from === "keyboard" && blocks.length === 1);
    return !isVouchedFor && NOTICE.test(text) ? "" : text;
  }).filter(Boolean);
  // The owner's words are one block, so an element in a block beside them is an app's.
  const plain = texts.length > 1 ? texts.filter((text) => !ONE_ELEMENT.test(text)) : [];
  return (plain.length > 0 ? plain : texts).join("\n");
}

function withoutContext(text: string, isVouchedFor: boolean): string {
  if (!text.includes("<")) return text;
  const pattern = new RegExp(CODE_OR_TAG);
  const unclosed = new Set<string>();
  const { length } = text.trimEnd();
  let kept = "";
  let from = 0;
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    const [tag, name, attributes = ""] = match;
    if (!name || !(/[-_:]/.test(name) || ONE_WORD_TAGS.has(name))) continue;
    const isKnown = APP_WORD.test(name);
    if ((!isKnown && isVouchedFor) || MARKUP.test(attributes) || unclosed.has(name)) continue;
    const before = text.slice(from, match.index);
    const isFirst = !kept && !before.trim();
    const closing = text.indexOf(`</${name}>`, pattern.lastIndex);
    if (closing < 0 && !tag.endsWith("/>")) {
      // An app may cut its context short, but a tag with words after it is being talked about.
      if (isKnown && isFirst && /^\r?\n/.test(text.slice(pattern.lastIndex))) return "";
      if (unclosed.add(name).size > MAX_UNCLOSED) break;
      continue;
    }
    const end = tag.endsWith("/>") ? pattern.lastIndex : closing + name.length + 3;
    const standsApart = isFirst || (/(?:^|\n)[ \t]*$/.test(before.slice(-80)) &&
      /^[ \t]*(?:\r?\n|<|$)/.test(text.slice(end, end + 80)));
    // Words lead up to markup that is talked about. An app adds its own after they have ended.
    const isAppended = /[.?!]\s*$|[\p{L}\d]$/u.test(before.slice(-80)) && end >= length;
    // After a colon, it is what the owner wants to show.
    const isContext = isKnown ? standsApart || !tag.endsWith("/>") : (standsApart || isAppended) &&
      !before.trimEnd().endsWith(":") && !before.includes(name);
    pattern.lastIndex = end;
    if (!isContext) continue;
    if (!isFirst) kept += before.replace(/\r?\n$| $/, "");
    from = end;
  }
  return kept + text.slice(from);
}

/** What the owner wrote in answer to a model's questions, without the choices that it offered. */
export function typedAnswers(questions: unknown, answers: unknown[]): string {
  const labels = listOf(questions).flatMap(({ options }) => listOf(options))
    .map(({ label }) => textOf(label)).filter(Boolean).sort((a, b) => b.length - a.length);
  return answers.flat().map((answer) => {
    // Several choices are joined by commas, with any typed words last.
    let rest = `${textOf(answer)}, `;
    for (let label; (label = labels.find((one) => rest.startsWith(`${one}, `)));) {
      rest = rest.slice(label.length + 2);
    }
    return rest.slice(0, -2).trim();
  }).filter(Boolean).join("\n");
}

/** A prompt that another agent gave. */
export interface Mail {
  sender: string;
  prompt: string;
  /** Present if the prompt shows that this is a run. */
  unattended?: true;
  /** The prompt only says to check the inbox. */
  isWake?: boolean;
}

export const UNNAMED = "another agent";

/** Between a heading and its text: a thread's earlier rounds, or remarks. */
const PREAMBLE = /It follows up .* So far:\n[^]*?\nThe new message:\n|(?:[^>\n].*\n){1,2}/;
/** A heading and the quoted text under it, as client/text/mail.ts writes them. */
const RENDERED = new RegExp(
  `^(?:\\[tincan[ \\w]*\\] )?(?:URGENT: )?(?:${
    [
      /(?:Request|Notice) \w+ from ([^\s,]+),.*/,
      /(\S+) (?:asks \(id \w+\)|says)(?: \(.*\))?:/,
      /(\S+) [a-z ]+ \S+'s request \w+, which asked .*/,
    ].map(({ source }) => source).join("|")
  })\\n(?:${PREAMBLE.source})?((?:>.*(?:\\n|$))+)`,
  "gm",
);

function renderedMail(text: string): Mail | undefined {
  const found = [...text.matchAll(RENDERED)];
  if (!found[0]) return undefined;
  const [, ...names] = found[0];
  const bodies = found.map((match) => match[4]!.replace(/^> ?/gm, "").trim());
  return { sender: names.find(Boolean)!, prompt: bodies.join("\n\n") };
}

/** The mail in a tool's result, if that is an inbox. A shell or an app may add a few lines first. */
export function inboxMail(text: string): Mail | undefined {
  return /^\S+ has \d+ (?:repl|request)/m.test(text) ? renderedMail(text) : undefined;
}

const WRAPPER =
  /^(?:Another Claude session sent a message:\s*)?<(peer_message|cross-session-message|teammate-message|channel)(\s[^<>]*)?>/;
const MARKER = /^(?:Another Claude session sent a message:\s*)?\[tincan \w+\] /;
const FOOTER = /\n\n<peer_message(\s[^<>]*)\/>\nThe text above is another agent's/;
const nameIn = (attributes = ""): string | undefined =>
  attributes.match(/\s(?:from|from-name|teammate_id)="([^"]+)"/)?.[1];

/** How tincan's prompts to a run begin, as wake/runs/prompts.ts writes them. */
const TO_RUN =
  /^(?:\[tincan\] |tincan has started you as |You have not answered request \w+, |(?:URGENT: )?Request \w+ from [^]*\nAnswer with: reply\()/;

/**
 * The mail that a prompt is, if it is any. The owner may paste a request among words of their own,
 * so one is looked for there only if a script gave the prompt.
 */
export function mailIn(text: string, isScripted = false): Mail | undefined {
  const [opening, tag, attributes] = text.match(WRAPPER) ?? [];
  if (opening && (attributes || tag !== "channel")) {
    const prompt = text.slice(opening.length).split(`</${tag}>`)[0]!.trim();
    const inner = mailIn(prompt);
    const sender = inner && inner.sender !== UNNAMED ? inner.sender : nameIn(attributes) ?? UNNAMED;
    return { prompt, ...inner, sender };
  }
  const marker = text.match(MARKER)?.[0] ?? "";
  const isToRun = TO_RUN.test(text);
  const rendered = marker || isToRun || isScripted ? renderedMail(text) : undefined;
  if (rendered && marker) return rendered;
  if (rendered || isToRun) return { sender: "tincan", prompt: text, ...rendered, unattended: true };
  const prompt = text.slice(marker.length);
  const footer = FOOTER.exec(prompt);
  if (footer) {
    return { sender: nameIn(footer[1]) ?? UNNAMED, prompt: prompt.slice(0, footer.index) };
  }
  if (text.startsWith(MAIL_PROMPT.slice(0, 50)) || text.startsWith(WAKE_PROMPT)) {
    return { sender: UNNAMED, prompt, isWake: true, unattended: true };
  }
  const isWake = /^Agent Tincan: \d+ .* waiting\. /.test(prompt);
  return isWake || marker ? { sender: UNNAMED, prompt, isWake } : undefined;
}
