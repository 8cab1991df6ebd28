import { connect, createServer } from "node:net";

/**
 * Copies bytes between two Unix sockets. At `rate` per chunk it ends the connection instead, having
 * passed on none or part of that chunk. `rewrite` may change a `request` or an `answer`.
 */
export function faultyProxy({ from, to, random, rate, rewrite = {} }) {
  const faults = { "request dropped": 0, "request cut": 0, "answer dropped": 0, "answer cut": 0 };
  const sockets = new Set();

  function copy(source, sink, what) {
    const change = rewrite[what] ?? ((bytes) => bytes);
    sockets.add(source);
    // Either end may be killed at any moment, which the other must see as a closed connection.
    source.on("error", () => sink.destroy());
    source.on("close", () => (sockets.delete(source), sink.destroySoon()));
    source.on("data", (bytes) => {
      if (random() >= rate) return void sink.write(change(bytes));
      const kept = random() < 0.5 ? 0 : Math.floor(random() * bytes.length);
      faults[`${what} ${kept > 0 ? "cut" : "dropped"}`]++;
      sink.write(bytes.subarray(0, kept));
      source.destroy();
    });
  }

  const server = createServer((caller) => {
    const relay = connect(to);
    copy(caller, relay, "request");
    copy(relay, caller, "answer");
  }).listen(from);

  return {
    faults,
    heal: () => void (rate = 0),
    [Symbol.asyncDispose]() {
      for (const socket of sockets) socket.destroy();
      return new Promise((closed) => server.close(closed));
    },
  };
}
