import { count } from "../../client/text/phrases.ts";
import type { Contents } from "../store/backup_table.ts";

export function contentsText({ agents, requests, attachments }: Contents): string {
  return `${count(agents, "agent")}, ${count(requests, "request")} and ` +
    count(attachments, "attachment");
}
