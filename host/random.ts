/** Gives that many unpredictable bytes. Passed in so that tests can seed it. */
export type Random = (count: number) => Uint8Array;

export const systemRandom: Random = (count) => crypto.getRandomValues(new Uint8Array(count));
