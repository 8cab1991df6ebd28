/** Tells a long poll that what it waits for may have changed. A needless ring is harmless. */
export interface Bell {
  ring(topic: string): void;
  /** Calls `hear` on each ring until the returned function is called. */
  listen(topic: string, hear: () => void): () => void;
}

export const mailTopic = (agentId: number): string => `agent:${agentId}`;
export const outcomeTopic = (requestId: string): string => `request:${requestId}`;
/** Rung for every event about any request. */
export const LOG_TOPIC = "log";

/** The bell of a relay, where every caller is in one process. `hearAll` is told of every ring. */
export function memoryBell(hearAll?: (topic: string) => void): Bell {
  const listeners = new Map<string, Set<() => void>>();
  return {
    ring(topic) {
      for (const hear of listeners.get(topic) ?? []) hear();
      hearAll?.(topic);
    },
    listen(topic, hear) {
      const hearing = listeners.getOrInsertComputed(topic, () => new Set());
      hearing.add(hear);
      return () => {
        if (hearing.delete(hear) && hearing.size === 0) listeners.delete(topic);
      };
    },
  };
}
