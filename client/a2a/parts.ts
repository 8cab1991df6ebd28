/** A2A's parts as a tincan message, and the reverse. Nothing is ever fetched. */
import type { Part } from "@a2a-js/sdk";

export interface PartFile {
  name: string;
  mime?: string;
  bytes: Uint8Array;
}

/** `between` joins neighbouring text parts. Data becomes JSON text, and a URL stays text. */
export function readParts(parts: Part[], between = "\n"): { text: string; files: PartFile[] } {
  const files: PartFile[] = [];
  let text = "";
  let followsText = false;
  for (const { content, filename, mediaType } of parts) {
    if (!content) continue;
    if (content.$case === "raw") {
      files.push({ name: filename, mime: mediaType || undefined, bytes: content.value });
      continue;
    }
    const isText = content.$case === "text";
    if (text) text += isText && followsText ? between : "\n";
    text += content.$case === "data" ? JSON.stringify(content.value) : content.value;
    followsText = isText;
  }
  return { text: text.toWellFormed(), files };
}

/** In A2A's JSON form. */
export function partsOf(text: string, files: PartFile[] = []): object[] {
  return [
    ...text || files.length === 0 ? [{ text }] : [],
    ...files.map(({ name, mime, bytes }) => ({
      raw: bytes.toBase64(),
      filename: name,
      mediaType: mime,
    })),
  ];
}
