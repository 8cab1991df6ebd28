import type { Transport } from "@modelcontextprotocol/sdk/shared/transport";
// @ts-types="@modelcontextprotocol/sdk/types"
import {
  ErrorCode,
  type JSONRPCMessage,
  JSONRPCMessageSchema,
  type RequestId,
} from "@modelcontextprotocol/sdk/types.js";
import { isObject } from "../../host/json_file.ts";
import type { Exchange } from "../server.ts";
import { encodeFrame, type Frame, FrameDecoder } from "./frame_decoder.ts";

interface OpenCall {
  cancel: AbortController;
  /** Settles as true once the answer has been written, and as false if it never will be. */
  answered: PromiseWithResolvers<boolean>;
}

/**
 * MCP on stdin and stdout. Beyond the SDK's own transport, it speaks both framings, answers a
 * malformed message, notices the end of input, and knows whether each answer was really written.
 */
export class StdioTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  /** Sees each message first. */
  onreceive?: (message: JSONRPCMessage) => void;
  readonly decoder = new FrameDecoder();
  readonly #calls = new Map<RequestId, OpenCall>();
  readonly #gone = Promise.withResolvers<void>();
  #writing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly input: ReadableStream<Uint8Array>,
    private readonly write: (bytes: Uint8Array) => Promise<void>,
  ) {}

  /** Resolves when the app has closed either pipe. */
  get gone(): Promise<void> {
    return this.#gone.promise;
  }

  start(): Promise<void> {
    this.#read().then(this.#gone.resolve, this.#gone.reject);
    return Promise.resolve();
  }

  exchange(id: RequestId): Exchange {
    const call = this.#calls.get(id);
    if (!call) return { signal: AbortSignal.abort(), answered: Promise.resolve(false) };
    return { signal: call.cancel.signal, answered: call.answered.promise };
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if ("method" in message || message.id === undefined) return void await this.#emit(message);
    // A call that is no longer listed was cancelled, and must get no answer.
    const call = this.#calls.get(message.id);
    if (!call) return;
    call.answered.resolve(await this.#emit(message));
    this.#calls.delete(message.id);
  }

  /** Ends what is waiting, and resolves when every call has been answered. */
  async close(): Promise<void> {
    const calls = [...this.#calls.values()];
    for (const { cancel } of calls) cancel.abort();
    await Promise.all([this.#writing, ...calls.map(({ answered }) => answered.promise)]);
    this.onclose?.();
  }

  async #read(): Promise<void> {
    for await (const chunk of this.input) {
      for (const frame of this.decoder.push(chunk)) this.#receive(frame);
    }
    for (const frame of this.decoder.end()) this.#receive(frame);
  }

  #receive(frame: Frame): void {
    if ("problem" in frame) return this.#refuse(null, ErrorCode.InvalidRequest, frame.problem);
    let json: unknown;
    try {
      json = JSON.parse(frame.text);
    } catch {
      return this.#refuse(null, ErrorCode.ParseError, "a frame is not JSON");
    }
    const { data: message } = JSONRPCMessageSchema.safeParse(json);
    if (!message) {
      const id = isObject(json) && ["string", "number"].includes(typeof json.id) ? json.id : null;
      return this.#refuse(id, ErrorCode.InvalidRequest, "a frame is not one JSON-RPC 2.0 message");
    }

    this.onreceive?.(message);
    if ("method" in message && message.method === "notifications/cancelled") {
      // The SDK ignores a cancellation of request 0, so it is not given any.
      return this.#cancel(message.params?.requestId as RequestId);
    }
    if ("method" in message && "id" in message) {
      this.#calls.set(message.id, {
        cancel: new AbortController(),
        answered: Promise.withResolvers(),
      });
    }
    this.onmessage?.(message);
  }

  #cancel(id: RequestId): void {
    const call = this.#calls.get(id);
    this.#calls.delete(id);
    call?.cancel.abort();
    call?.answered.resolve(false);
  }

  #refuse(id: unknown, code: ErrorCode, message: string): void {
    this.#emit({ jsonrpc: "2.0", id, error: { code, message } });
  }

  /** Writes one frame after those before it. Gives false if the app has stopped reading. */
  #emit(message: unknown): Promise<boolean> {
    const bytes = encodeFrame(this.decoder.framing ?? "newline", JSON.stringify(message));
    return this.#writing = this.#writing.then(() => this.write(bytes)).then(() => true, () => {
      this.#gone.resolve();
      return false;
    });
  }
}
