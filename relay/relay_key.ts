import type { KeyObject } from "node:crypto";
import { TincanError } from "../protocol/errors.ts";
import {
  addressProof,
  addressSignature,
  helloProof,
  publicKeyOf,
  signingKeyFrom,
} from "../protocol/hello_proof.ts";
import type { Hello } from "../protocol/wire.ts";
import { readTextIfPresent, writePrivateFile } from "../host/files.ts";
import { errorFields, type Log } from "../host/log.ts";
import { join } from "../host/pathname.ts";
import type { Random } from "../host/random.ts";
import { GATEWAY_KEY, SHARED_KEY, SIGNING_KEY } from "./backup/state_files.ts";
import type { Store } from "./store/store.ts";

interface Dependencies {
  store: Store;
  random: Random;
  log: Log;
}

/** The relay's keys, each a file in its state folder that is made on first use. */
export class RelayKeys {
  /** Signs OAuth client ids and marks our Funnel entry, so it never changes. */
  readonly gateway: string;
  /** Lets an agent check the relay's signature. */
  readonly publicKey: string;
  readonly #signing: KeyObject;
  readonly #sharedPath: string;
  #shared: string;

  constructor(dir: string, private readonly dependencies: Dependencies) {
    this.#sharedPath = join(dir, SHARED_KEY);
    this.#shared = loadKey(this.#sharedPath, () => this.#newKey());
    // Format 1 used the shared key for this, and its connectors must stay logged in.
    this.gateway = loadKey(join(dir, GATEWAY_KEY), () => this.#shared);
    this.#signing = signingKeyFrom(loadKey(join(dir, SIGNING_KEY), () => this.#newKey()));
    this.publicKey = publicKeyOf(this.#signing);
    // A crash, a full disk or a backup came between retiring the key and saving the next.
    if (dependencies.store.retiredKeys.has(this.#shared)) this.#replaceShared();
  }

  /** Given to every agent, because Go clients can recognise their relay by no other key. */
  get shared(): string {
    return this.#shared;
  }

  /** The answer to a nonce. `origin` must be one of the relay's own. */
  proofs(nonce: string, origin: string | undefined): Omit<Hello, "service"> {
    return {
      proof: helloProof(this.#shared, nonce),
      address_proof: origin && addressProof(this.#shared, nonce, origin),
      signature: origin && addressSignature(this.#signing, nonce, origin),
    };
  }

  /** Call it inside any write that takes an agent off a machine, since that machine has the key. */
  rotateShared(): void {
    const { store } = this.dependencies;
    store.retiredKeys.add(this.#shared);
    store.db.afterCommit(() => this.#replaceShared());
  }

  #replaceShared(): void {
    this.#shared = this.#newKey();
    try {
      writePrivateFile(this.#sharedPath, `${this.#shared}\n`);
    } catch (error) {
      // The new key is in use all the same, and the next start finds the saved one retired.
      this.dependencies.log("failed", errorFields(error));
    }
  }

  #newKey(): string {
    return this.dependencies.random(32).toHex();
  }
}

/** A damaged key is never replaced silently. */
function loadKey(path: string, firstKey: () => string): string {
  const saved = readTextIfPresent(path)?.trim();
  if (saved === undefined) {
    const key = firstKey();
    writePrivateFile(path, `${key}\n`, { createNew: true });
    return key;
  }
  if (/^[0-9a-f]{64}$/.test(saved)) return saved;
  throw new TincanError(`${path} does not hold 64 hex characters`, {
    hint: "restore it from a backup, or delete it to make a new key",
  });
}
