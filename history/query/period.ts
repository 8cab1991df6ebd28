/** The time that a question names, such as "on March 3rd" or "last week", in this machine's zone. */
import { parse, type ParsedResult } from "chrono-node/en";
import { DAY, HOUR } from "../../protocol/duration.ts";
import type { Period } from "./query.ts";

const LEAD =
  /\b(on|in|from|during|over|within|between|and|around|since|after|before|until|till|last|this|early|earlier|mid|late)( the)? $/i;
/** "On the 3rd", which the library does not read. */
const DAY_ALONE = /\bon the (\d\d?)(?:st|nd|rd|th)(?=\s*(?:$|[,.?!]|about|in |and ))/gi;
/** Nor does it read these. */
const YEAR_ALONE = /\b(?:in|during|from) (20\d\d)(?![\w./-]\w)\b/gi;
const FORTNIGHT = /\b(?:a )?fortnight\b/gi;
const AT_THE_WEEKEND = /\bat the weekend\b/gi;
const VAGUE = /\b(?:the other (?:day|night)|a while (?:ago|back)|ages ago)\b/gi;

/** Gives the period, and the question without the words that named it. */
export function takePeriod(typed: string, now: number): { period?: Period; rest: string } {
  const question = typed.replace(DAY_ALONE, (_, day) => `on ${day} ${monthOfLast(+day, now)}`)
    .replace(YEAR_ALONE, "from Jan 1 $1 to Dec 31 $1").replace(FORTNIGHT, "2 weeks")
    .replace(AT_THE_WEEKEND, "on the weekend");
  let rest = question;
  const periods: Period[] = [];
  for (const result of parse(question, new Date(now)).toReversed()) {
    const before = question.slice(0, result.index);
    const after = rest.slice(result.index + result.text.length);
    const [leadText = "", lead = ""] = before.match(LEAD) ?? [];
    const isPartOfName = /[\w/.-]$/.test(before) || /^[/._-]\w/.test(after);
    if (isPartOfName || !namesADay(result, lead !== "" || /^['’]s\b/.test(after))) continue;
    const period = periodOf(result, leadText.toLowerCase(), now);
    if (period.from > now) continue;
    periods.push(period);
    rest = `${before.slice(0, before.length - leadText.length)} ${after.replace(/^['’]s\b/, "")}`;
  }
  rest = rest.replace(VAGUE, " ");
  if (periods.length === 0) return { rest };
  const from = Math.min(...periods.map(({ from }) => from));
  return { period: { from, to: Math.max(...periods.map(({ to }) => to)) }, rest };
}

function monthOfLast(day: number, now: number): string {
  const date = new Date(now);
  // Twice at most, since no two short months are neighbours.
  for (let back = 0; back < 2 && day > date.getDate(); back++) date.setDate(0);
  return date.toLocaleString("en", { month: "long" });
}

/** Not "at 5" or "now", and "March" or "Friday" only after a word such as "in". */
function namesADay({ text, start }: ParsedResult, isLedInto: boolean): boolean {
  if (/\b(?:ago|last|past|this|today|tonight|yesterday)\b/i.test(text)) return true;
  if (!/\p{L}|\d{4}/u.test(text) && !isLedInto) return false;
  if (start.isCertain("day")) return /\d/.test(text);
  const isNamed = start.isCertain("weekday") || start.isCertain("month");
  return isNamed && (isLedInto || /^on |\d{4}/i.test(text));
}

function periodOf(result: ParsedResult, lead: string, now: number): Period {
  const { from, to } = spanOf(result, lead, now);
  if (/^(since|after)/.test(lead)) return { from, to: now };
  if (/^(until|till)/.test(lead)) return { from: 0, to };
  return lead.startsWith("before") ? { from: 0, to: from } : { from, to };
}

function spanOf({ text, start, end }: ParsedResult, lead: string, now: number): Period {
  const says = (pattern: RegExp): boolean => pattern.test(text.toLowerCase());
  const date = inThePast(start, now);
  const [at, year, month] = [date.getTime(), date.getFullYear(), date.getMonth()];
  const midnight = (days: number): number => new Date(year, month, date.getDate() + days).getTime();
  const days = (first: number, last: number): Period => (
    { from: midnight(first), to: midnight(last + 1) }
  );
  if (end) return days(0, Math.round((end.date().getTime() - start.date().getTime()) / DAY));
  if (says(/weekend/)) return date.getDay() === 0 ? days(-1, 0) : days(0, 1);
  if (says(/^past|^last \S+ (?:of )?\w+s$/) || (says(/^last/) && lead.endsWith("the "))) {
    return { from: start.isCertain("hour") ? at : midnight(0), to: now };
  }
  if (says(/(?:hour|min(?:ute)?)s? ago/)) return { from: at - Math.max(now - at, HOUR), to: now };
  if (says(/weeks? ago/)) return days(-4, 4);
  if (says(/(?:few|couple|several).* ago/) && says(/day/)) return days(-3, 1);
  // A week begins on Sunday for some and on Monday for others, so both Sundays count.
  if (says(/week/) && !says(/day/)) {
    const sinceSunday = date.getDay() || (says(/this/) && midnight(1) <= now ? 0 : 7);
    return days(-sinceSunday, 7 - sinceSunday);
  }
  if (says(/last night/)) return lastNight(now);
  if (says(/tonight|this evening/) && isStillNight(now)) {
    return { from: hourOf(-1, 16, now), to: now };
  }
  if (says(/year/)) return { from: +new Date(year, 0), to: +new Date(year + 1, 0) };
  if (says(/month/) || (start.isCertain("month") && !start.isCertain("day"))) {
    return { from: +new Date(year, month), to: +new Date(year, month + 1) };
  }
  return days(0, 0);
}

/** A night goes on after midnight, until this hour. */
const DAWN = 6;

const isStillNight = (now: number): boolean => new Date(now).getHours() < DAWN;

function hourOf(daysFromNow: number, hour: number, now: number): number {
  return new Date(now).setHours(24 * daysFromNow + hour, 0, 0, 0);
}

/** Before dawn, some mean the night that they are in, and others the one before it. */
function lastNight(now: number): Period {
  return { from: hourOf(isStillNight(now) ? -2 : -1, 16, now), to: hourOf(0, DAWN, now) };
}

/** The library picks the nearest Tuesday or March, and a question means one that has been. */
function inThePast(parts: ParsedResult["start"], now: number): Date {
  const date = parts.date();
  if (new Date(date).setHours(0, 0, 0, 0) <= now || parts.isCertain("year")) return date;
  if (parts.isCertain("month")) date.setFullYear(date.getFullYear() - 1);
  else date.setDate(date.getDate() - 7);
  return date;
}
