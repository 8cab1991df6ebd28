import * as z from "zod";
import { parseDuration } from "../../protocol/duration.ts";
import { TincanError } from "../../protocol/errors.ts";
import { DEFAULT_HOLD_MS } from "../../protocol/limits.ts";
import { MEMBER_NAME } from "../../protocol/names.ts";
import {
  isObject,
  PrivateSettings,
  readRestrictions,
  withPlainKeys,
} from "../../host/json_file.ts";

const name = z.string().trim().toLowerCase().regex(MEMBER_NAME, "is not an agent's name");
const anyone = z.string().trim().pipe(z.literal("*"));
const rule = z.strictObject({
  from: z.union([anyone, z.array(z.union([anyone, name]))], 'must be "*" or a list of names')
    .optional(),
  unless: z.array(name).optional(),
}).refine(({ from, unless }) => !from !== !unless, 'needs exactly one of "from" and "unless"');

const schema = z.strictObject({
  gate: z.record(name, rule).default({}),
  notify: name.optional(),
  hold_ttl: z.string().transform(parseDuration).pipe(
    z.number("is not a duration, such as 2h").min(1),
  ).default(DEFAULT_HOLD_MS),
});
export type Rules = z.infer<typeof schema>;

/** `undecided` means that only a fault in the file keeps the request from its target. */
type Verdict = "pass" | "hold" | "undecided";

export function readRules(path: string): Rules {
  return parseRules(readRestrictions(path, "correct it, or for no gates delete it"), path);
}

export function parseRules(file: Record<string, unknown>, path: string): Rules {
  const plain = (value: unknown): unknown =>
    isObject(value)
      ? Object.fromEntries(
        Object.entries(withPlainKeys(value, path)).map(([k, v]) => [k, plain(v)]),
      )
      : value;
  const { data, error } = schema.safeParse(plain(file));
  if (data) return data;
  throw new TincanError(`${path}: ${error.issues[0]!.path.join(".")} ${error.issues[0]!.message}`);
}

/** The gates of approval.json, which is looked at again for every commit. */
export class Gates {
  #settings: PrivateSettings<Rules> | undefined;
  #fault: unknown;
  #isFresh = false;

  constructor(readonly path: string, private readonly isAgent: (name: string) => boolean) {}

  /** What the file says now. Throws for as long as it is broken. */
  rules(): Rules {
    this.#refresh();
    if (this.#fault) throw this.#fault;
    return this.#settings!.value;
  }

  /** The last good copy, if there has been one. */
  get lastRules(): Rules | undefined {
    return this.#settings?.value;
  }

  /** Whether a request to `target` must wait for the owner, given everyone who is behind it. */
  judge(target: string, behind: string[]): Verdict {
    this.#refresh();
    // The broken file may add a gate that the last good copy lacks.
    if (this.#fault) return "undecided";
    const { gate } = this.#settings!.value;
    if (!Object.hasOwn(gate, target)) return "pass";
    const { from, unless } = gate[target]!;
    if (unless) return behind.every((agent) => unless.includes(agent)) ? "pass" : "hold";
    const senders = [from!].flat();
    if (senders.some((sender) => sender === "*" || behind.includes(sender))) return "hold";
    // An unknown name may be a misspelling of this sender's.
    return senders.every(this.isAgent) ? "pass" : "undecided";
  }

  /** Checks the file once for all the writes of one commit, which run without yielding. */
  #refresh(): void {
    if (this.#isFresh) return;
    this.#isFresh = true;
    queueMicrotask(() => {
      this.#isFresh = false;
    });
    try {
      this.#settings ??= new PrivateSettings(this.path, readRules);
      this.#settings.refresh();
      this.#fault = undefined;
    } catch (error) {
      this.#fault = error;
    }
  }
}
