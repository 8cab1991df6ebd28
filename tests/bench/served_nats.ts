/** NATS JetStream doing a relay's job, through its official client. */
import assert from "node:assert/strict";
import { newKey } from "../../host/random.ts";
import "../real/support/isolated.ts";
import { jetstream, jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { toolPath } from "../real/support/tools.ts";
import { account } from "../support/processes.ts";
import { body } from "./measuring.ts";

export async function servedNats(dir, { syncsAlways, streamPerAgent }) {
  const stack = new AsyncDisposableStack();
  const user = stack.use(account());
  Deno.writeTextFileSync(
    `${user.home}/nats.conf`,
    `listen: "127.0.0.1:4222"
     jetstream { store_dir: "${dir}" ${syncsAlways ? ", sync_interval: always" : ""} }`,
  );
  const server = user.spawn([toolPath("nats"), "-c", "nats.conf"]);
  await server.says(/Server is ready/);

  /** Each agent has its own connection, and a durable consumer that always has a pull open. */
  async function join(name, onMail) {
    const connection = await connect({ servers: "127.0.0.1:4222" });
    stack.defer(() => connection.close());
    const [manager, client] = [await jetstreamManager(connection), jetstream(connection)];
    const [stream, subject] = [streamPerAgent ? name : "mail", `mail.${name}`];
    const subjects = [streamPerAgent ? subject : "mail.*"];
    await manager.streams.add({ name: stream, subjects, storage: "file" });
    await manager.consumers.add(stream, {
      durable_name: name,
      filter_subject: subject,
      ack_policy: "explicit",
    });
    const mail = await (await client.consumers.get(stream, name)).consume({
      callback(message) {
        // Unconfirmed, which is the client's usual ack and its fastest.
        message.ack();
        onMail(message.string());
      },
    });
    stack.defer(() => mail.close());
    return (to, text) => client.publish(`mail.${to}`, text, { msgID: newKey() });
  }

  async function pair(n) {
    let reply, stored;
    const ask = await join(`asker-${n}`, (text) => reply.resolve(text));
    const answer = await join(`worker-${n}`, (text) => stored = answer(`asker-${n}`, text));
    return async () => {
      const text = body();
      reply = Promise.withResolvers();
      await ask(`worker-${n}`, text);
      assert.equal(await reply.promise, text);
      await stored;
    };
  }

  return Object.assign(stack, { pid: server.child.pid, pair });
}
