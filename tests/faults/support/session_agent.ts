/** A ledger's agent as a session at home: a model that has only a real `tincan mcp --app`'s tools. */
import assert from "node:assert/strict";
import { connectMcp } from "../../support/mcp_client.ts";
import { writeFile } from "../../support/scratch.ts";
import { live } from "./agent_life.ts";

/** It cannot be pushed to, so its mail waits for `check_inbox`. */
export const APP = "cursor";

const quotedIn = (text) => [...text.matchAll(/^> (.*)/gm)].map(([, line]) => line);

/** The last ask in a text for a model, if it has one. */
export function askIn(text) {
  const [heading, id] = [...text.matchAll(/^Request (\w+) from .*/gm)].at(-1) ?? [];
  return id && { id, redelivered: heading.includes("you may have seen it before") };
}

/** What the `reply` tool's result says has become of the reply. */
export function fateIn({ text, isError }) {
  if (isError) return "refused";
  if (/is not delivered yet.* It is kept in/.test(text)) return "kept";
  assert.match(text, /replied (again )?to request/);
  return "replied";
}

function mailboxOf(server, note, { showAsk, showReplies }) {
  let sends = 0;
  return {
    async takeMail() {
      const mail = await server.text("check_inbox", { wait_seconds: 20 });
      for (const part of mail.split("\n\n")) {
        const [, id, body] = part.match(/'s request (\w+), which asked "(.*)"/) ?? [];
        if (id) showReplies({ id, body }, quotedIn(part));
        else if (askIn(part)) showAsk(askIn(part));
      }
    },
    async send({ to, body }) {
      // So that some replies come in the result, and others as mail.
      const wait_seconds = sends++ % 2 ? 0.2 : 0.001;
      const text = await server.text("ask", { to, message: body, wait_seconds }).catch((error) => {
        // A new server cannot tell a repeat from a new ask, so this one is owed nothing.
        note({ what: "unsure", body });
        throw error;
      });
      const [, id] = text.match(/'s request (\w+)/);
      if (quotedIn(text).length > 0) showReplies({ id, body }, quotedIn(text));
      return id;
    },
    async reply(request_id, message) {
      const { content: [{ text }], isError } = await server.call("reply", { request_id, message });
      return fateIn({ text, isError });
    },
  };
}

/** Opens a session in the folder named for the agent. `kill` is a SIGKILL for its server. */
export async function startSession(user, job, { note, crash }) {
  const cwd = `${user.home}/${job.name}`;
  writeFile(`${cwd}/.git/HEAD`, "ref: refs/heads/main\n");
  const server = await connectMcp({ ...user, cwd }, ["--app", APP]);
  const closed = new Promise((resolve) => server.client.onclose = resolve);
  // A call is answered only once the server has joined, and so can be asked.
  await server.text("list_agents", {});

  let isKilled = false;
  // The replies to an earlier life's asks come as mail.
  const unfinished = job.targets ? [] : job.unfinished;
  live({ ...job, unfinished }, note, (reader) => mailboxOf(server, note, reader))
    .catch((error) => isKilled || crash(error.stack));
  return {
    async kill() {
      isKilled = true;
      if (server.client.transport) server.kill();
      await closed;
      // Lets the calls that were cut off make their notes.
      await new Promise((resume) => setTimeout(resume));
    },
  };
}
