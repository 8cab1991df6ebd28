/** One word of a POSIX shell command, quoted only if it has to be. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

export function shellLine(words: string[]): string {
  return words.map(shellWord).join(" ");
}
