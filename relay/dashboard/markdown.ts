/** Other people's Markdown as HTML that runs nothing and fetches nothing. */
import MarkdownIt from "markdown-it";
import { hljs } from "./highlighter.ts";
import { KIB, MIB } from "../../protocol/limits.ts";
import { visibleText } from "../../host/cli/terminal.ts";

/** The relay does this between its calls, which a longer text could keep waiting. */
export const MAX_MARKDOWN = 64 * KIB;
const MAX_COLOURED = 8 * KIB;
const MAX_REMEMBERED = 4 * MIB;

let colouredSoFar = 0;

function highlight(code: string, language: string): string {
  colouredSoFar += code.length;
  if (colouredSoFar > MAX_COLOURED || !hljs.getLanguage(language)) return "";
  return hljs.highlight(code, { language }).value;
}

const markdown = new MarkdownIt({ html: false, breaks: true, linkify: true, highlight })
  // An entity could spell an invisible character, and a link's definition is not drawn at all.
  .disable(["entity", "reference"]);
markdown.validateLink = (url) => /^(https?:\/\/|mailto:)/i.test(url);
markdown.normalizeLinkText = (url) => url;
// Or `main.py` and `README.md` would be taken for sites.
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false });

const { rules } = markdown.renderer;
const { escapeHtml } = markdown.utils;
const linkTo = (url: unknown): string =>
  `<a href="${escapeHtml(String(url))}" title="${escapeHtml(String(url))}" ` +
  'target="_blank" rel="noopener noreferrer">';

rules.link_open = (tokens, at) => linkTo(tokens[at]!.attrGet("href"));
rules.image = (tokens, at) =>
  `${linkTo(tokens[at]!.attrGet("src"))}[image: ${escapeHtml(tokens[at]!.content)}]</a>`;

markdown.core.ruler.push("fit_into_page", ({ tokens }) => {
  for (const token of tokens) {
    // The page has the first two levels of heading.
    if (/^h\d$/.test(token.tag)) token.tag = `h${Math.min(6, Number(token.tag[1]) + 2)}`;
    // The page's policy forbids a style attribute, which is how a column is aligned.
    const style = token.attrGet("style");
    if (style) token.attrs = [["class", String(style).replace("text-align:", "")]];
  }
});

/** An open page asks for the same messages again every second or two. */
const rendered = new Map<string, string>();
let remembered = 0;

export function renderMarkdown(text: string): string {
  if (remembered > MAX_REMEMBERED) {
    rendered.clear();
    remembered = 0;
  }
  return rendered.getOrInsertComputed(text, () => {
    colouredSoFar = 0;
    const drawn = markdown.render(
      visibleText(text.replace(/^\ufeff/, "").replaceAll("\r\n", "\n")),
    );
    remembered += text.length + drawn.length;
    return drawn;
  });
}
