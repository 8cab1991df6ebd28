/** The vocabulary of the built-in parser. */

const group = (choices: string): string => `(?:${choices.trim().split(/,\s+/).join("|")})`;

const DAYS = "(?:mon|tues|wednes|thurs|fri|satur|sun)day";

/** Each is a regular expression for one or more whole words. */
export const WORDS = {
  image: group(`images?, screen ?shots?, pictures?, photos?, pics?, drawings?, attachments?`),
  drew: group(`drew, draw, painted`),
  ordinal: group(`first, oldest, earliest, second[ -](?:to[ -])?last, before last`),
  chats: group(`chats, conversations, sessions, threads, convos`),
  chat: group(`chats?, conversations?, sessions?, threads?, convos?, history`),
  prompts: group(`prompts, questions, messages, things, turns, requests, exchanges`),
  prompt: group(`prompts?, questions?, messages?, things?, turns?, requests?, exchanges?`),
  newest: group(`most recent(?:ly)?, last, latest, newest, recent(?:ly)?, previous, lately, just`),
  recent: group(`most recent(?:ly)?, last, latest, newest, previous, just`),
  search: group(`search, find, look up, look through, grep, dig up, locate`),
  lookup: group(`
    search, find, list, grep, look, locate, dig, asked, said, told, typed, discussed, talked,
    (?:did|have|was|were|am|do)(?: \\S+){1,3} (?:ask|say|tell|type|send|discuss|talk|work|writ|answer|suggest|recommend)\\p{L}*`),
  about: group(`
    about, regarding, concerning, mention(?:s|ed|ing)?, related to, on the (?:topic|subject) of,
    involving, titled, called, named, re:, discuss(?:ed)?`),
  send: group(`send, attach, include, show, give, return, forward, have, with the, with any`),
  change: `^\\s*(?:please )?${group(`delete, erase, remove, clear, rename, archive, ask, write`)}`,
  time: group(`
    (?:earlier )?today, yesterday(?: morning| afternoon| evening)?, tonight, the other day,
    (?:in |over |from )?(?:the )?(?:last|past|this) (?:\\S+ )?(?:night|morning|afternoon|evening|weekend|hours?|days?|weeks?|months?|years?),
    (?:on|last) ${DAYS}, \\S+ (?:minutes?|hours?|days?|weeks?|months?) ago`),
};

export const NUMBERS = new Map([
  ..."one two three four five six seven eight nine ten eleven twelve".split(" ")
    .map((name, index): [string, number] => [name, index + 1]),
  ["fifteen", 15],
  ["twenty", 20],
  ["couple", 2],
  ["few", 3],
]);

const wordSet = (words: string): Set<string> => new Set(words.split(/\s+/));

/** Words that are never worth searching for. */
export const FILLER = wordSet(
  `a about again all also am an and any anything are as at be been but by can could did do does
  earlier ever for from had has have he her his how i if in into is it its me mine my no not of on
  one or our out please she so some something that the their them then there these they this those
  through to too up us was we were what whatever when where whether which who why with without
  would you your`,
);

/** Words of the asking itself. After "about" they are a topic, as in "about the tax return". */
export const ASKING = wordSet(
  `answer answered ask asked asking attach attached back created display fetch generate
  generated get give gave got grab hey hi include kindly know let lookup made make need open owner
  paste pasted pull read recall remember remind reply response retrieve return say see sent share
  shared show summarise summarize take talk talking tell telling thanks time titles typing upload
  uploaded use used user view want work worked working write wrote`,
);
