/** A program: keeps an agent busy on a relay, and prints how its last calls travelled. */
import { setTimeout as pause } from "node:timers/promises";
import { connect } from "../../../client/connect.ts";
import { HttpClient } from "../../../client/http/http_client.ts";

const [relay, agent] = Deno.args;
const connection = connect({ relay }, agent);
const { transport } = connection.options;
let httpCalls = 0;
connection.options.transport = (path, init) => (httpCalls++, transport(path, init));
for (let n = 0; n < 40; n++) {
  if (n === 35) httpCalls = 0;
  await new HttpClient(connection).renew("any-taker");
  await pause(n < 10 ? 0 : 50);
}
console.log(httpCalls === 0 ? "multiplexed" : `${httpCalls} by HTTP`);
Deno.exit();
