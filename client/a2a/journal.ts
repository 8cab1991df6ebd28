/** What has been sent to an outside agent, on disk, so that a restart repeats nothing. */
import { DAY } from "../../protocol/duration.ts";
import {
  modifiedAt,
  namesInDir,
  readTextIfPresent,
  removeIfPresent,
  writePrivateFile,
} from "../../host/files.ts";
import { join } from "../../host/pathname.ts";

const CONTEXT_KEPT_MS = 90 * DAY;

/** What is known of one request. Its text is round 0, and each answer to a question is the next. */
export interface Entry {
  /** The last round that may have been sent, and the last that is known to have arrived. */
  sent: number;
  arrived: number;
  sentAt?: number;
  taskId?: string;
  /** By round: the status that asked a question, which an agent may show again after the answer. */
  questions: string[];
  /** An answer that came with no task, in A2A's JSON, so that it cannot be fetched again. */
  message?: unknown;
  /** There is nothing left to cancel. */
  hasEnded?: true;
}

export class Journal {
  constructor(private readonly dir: string) {}

  ids(): string[] {
    return namesInDir(this.dir).flatMap((name) => name.match(/^(\w+)\.json$/)?.[1] ?? []);
  }

  read(id: string): Entry {
    const text = readTextIfPresent(join(this.dir, `${id}.json`));
    return text === undefined ? { sent: -1, arrived: -1, questions: [] } : JSON.parse(text);
  }

  write(id: string, entry: Entry): void {
    writePrivateFile(join(this.dir, `${id}.json`), JSON.stringify(entry));
  }

  remove(id: string): void {
    removeIfPresent(join(this.dir, `${id}.json`));
  }

  contextOf(thread: string): string | undefined {
    return readTextIfPresent(join(this.dir, `${thread}.context`));
  }

  keepContext(thread: string, contextId: string): void {
    if (contextId) writePrivateFile(join(this.dir, `${thread}.context`), contextId);
  }

  removeOldContexts(): void {
    for (const name of namesInDir(this.dir).filter((name) => name.endsWith(".context"))) {
      const path = join(this.dir, name);
      if (Date.now() - modifiedAt(path) > CONTEXT_KEPT_MS) removeIfPresent(path);
    }
  }
}
