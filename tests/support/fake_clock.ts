/** Lets everything that is ready run, commits included. */
export async function settle() {
  for (let turn = 0; turn < 6; turn++) await new Promise((resume) => setImmediate(resume));
}

/** A clock that moves only when told to. */
export class FakeClock {
  #now = Date.UTC(2026, 0, 1);
  #timers = new Set();

  now = () => this.#now;

  after = (ms, fire) => {
    const timer = { at: this.#now + ms, fire };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  };

  /** Jumps ahead and fires what is then due, as when a machine wakes from sleep. */
  async jump(ms) {
    await settle();
    this.#now += ms;
    for (const timer of [...this.#timers].sort((a, b) => a.at - b.at)) {
      if (timer.at <= this.#now && this.#timers.delete(timer)) timer.fire();
    }
    await settle();
  }

  /** Moves ahead in steps, so that timers which are set on the way fire too. */
  async pass(ms, step = 1000) {
    for (let left = ms; left > 0; left -= step) await this.jump(Math.min(step, left));
  }
}
