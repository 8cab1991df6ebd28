import {
  type JSONRPCMessage,
  parseJSONRPCMessage,
  PROTOCOL_VERSION_META_KEY,
  ProtocolErrorCode as ErrorCode,
  type RequestId,
  SUBSCRIPTION_ID_META_KEY,
  type Transport,
} from "@modelcontextprotocol/server";
import { concatBytes } from "../../protocol/bytes.ts";
import { isObject } from "../../host/json_file.ts";
import type { Receipt } from "../receipts.ts";
import type { Exchange } from "../server.ts";
import { clientNameIn } from "../tool_server.ts";
import { encodeFrame, type Frame, FrameDecoder } from "./frame_decoder.ts";

interface OpenCall {
  cancel: AbortController;
  mayPing: boolean;
  /** Resolves once the answer has been written, or never will be. */
  ended: PromiseWithResolvers<void>;
  /** Set if the server needs to know whether the app reads the answer. */
  receipt?: PromiseWithResolvers<Receipt>;
}

interface UnconfirmedAnswer {
  id: RequestId;
  settle(receipt: Receipt): void;
}

const PING_PREFIX = "tincan-read-";

/**
 * MCP on stdin and stdout. Beyond the SDK's own transport, it speaks both framings, answers a
 * malformed message, notices the end of input, and learns whether the app has read an answer.
 *
 * For that, a ping follows the answer. The app reads in order, so its reply to the ping, even an
 * error, shows that it got that far; and a cancellation that crossed the answer arrives first.
 * Revision 2026-07-28 lets a server send no request, so there only the app's next call shows it.
 */
export class StdioTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  /** Sees each message first. */
  onreceive?: (message: JSONRPCMessage) => void;
  /** Whether to turn down this app's offer of revision 2026-07-28, so that it initializes. */
  needsHandshake?: (clientName: string | undefined) => boolean;
  readonly decoder = new FrameDecoder();
  readonly #calls = new Map<RequestId, OpenCall>();
  /** By the id of the ping that followed each, or would have. */
  readonly #unconfirmed = new Map<string, UnconfirmedAnswer>();
  #pings = 0;
  #answersPings = false;
  readonly #gone = Promise.withResolvers<void>();
  #writing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly input: AsyncIterable<Uint8Array>,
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
    if (!call) return { signal: AbortSignal.abort(), receipt: () => Promise.resolve("unread") };
    const { signal } = call.cancel;
    return {
      signal,
      receipt: () =>
        signal.aborted
          ? Promise.resolve("unread")
          : (call.receipt = Promise.withResolvers()).promise,
    };
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if ("method" in message && message.method === "notifications/subscriptions/acknowledged") {
      // The tools never change, so this is all that a subscription gets. Nothing waits for its end.
      this.#cancel(message.params?._meta?.[SUBSCRIPTION_ID_META_KEY] as RequestId);
    }
    if ("method" in message || message.id === undefined) return void await this.#emit(message);
    // A call that is no longer listed was cancelled, and must get no answer.
    const call = this.#calls.get(message.id);
    if (!call) return;
    this.#calls.delete(message.id);
    const { receipt, cancel, ended, mayPing } = call;
    if (receipt && !cancel.signal.aborted) {
      const ping = { jsonrpc: "2.0", id: `${PING_PREFIX}${++this.#pings}`, method: "ping" };
      const written = mayPing ? this.#emit(message, ping) : this.#emit(message);
      this.#unconfirmed.set(ping.id, {
        id: message.id,
        settle: (sign) =>
          receipt.resolve(sign === "read" ? written.then((ok) => ok ? "read" : "unread") : sign),
      });
      if (!await written) receipt.resolve("unread");
    } else {
      receipt?.resolve("unread");
      await this.#emit(message);
    }
    ended.resolve();
  }

  /** Ends what is waiting, and resolves when every call has been answered. */
  async close(): Promise<void> {
    const calls = [...this.#calls.values()];
    for (const { cancel } of calls) cancel.abort();
    this.#settle(this.#withoutSign);
    await Promise.all([this.#writing, ...calls.map(({ ended }) => ended.promise)]);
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
    if (isObject(json) && !("method" in json) && String(json.id).startsWith(PING_PREFIX)) {
      const pingId = json.id;
      this.#answersPings = true;
      return this.#settle("read", (_, ping) => ping === pingId);
    }
    let message: JSONRPCMessage;
    try {
      message = parseJSONRPCMessage(json);
    } catch {
      const id = isObject(json) && ["string", "number"].includes(typeof json.id) ? json.id : null;
      return this.#refuse(id, ErrorCode.InvalidRequest, "a frame is not one JSON-RPC 2.0 message");
    }

    this.onreceive?.(message);
    if ("method" in message && message.method === "notifications/cancelled") {
      // A call may be cancelled after its answer, when the SDK has forgotten it.
      return this.#cancel(message.params?.requestId as RequestId);
    }
    if ("method" in message && "id" in message) {
      const meta = message.params?._meta;
      if (message.method === "server/discover" && this.needsHandshake?.(clientNameIn(meta))) {
        return this.#refuse(message.id, ErrorCode.MethodNotFound, "send initialize instead");
      }
      // An app that ignores pings has read its answers when it calls again, unless it sends ahead.
      const callsInTurn = message.method === "tools/call" && this.#calls.size === 0;
      if (callsInTurn && !this.#answersPings) this.#settle("read");
      this.#calls.set(message.id, {
        cancel: new AbortController(),
        mayPing: meta?.[PROTOCOL_VERSION_META_KEY] === undefined,
        ended: Promise.withResolvers(),
      });
    }
    this.onmessage?.(message);
  }

  #cancel(id: RequestId): void {
    const call = this.#calls.get(id);
    this.#calls.delete(id);
    call?.cancel.abort();
    call?.receipt?.resolve("unread");
    call?.ended.resolve();
    this.#settle(this.#withoutSign, (answer) => answer.id === id);
  }

  /** What it means that an app cancelled or left without confirming an answer. */
  get #withoutSign(): Receipt {
    return this.#answersPings ? "unread" : "unknown";
  }

  #settle(
    receipt: Receipt,
    applies: (answer: UnconfirmedAnswer, ping: string) => boolean = () => true,
  ): void {
    for (const [ping, answer] of this.#unconfirmed) {
      if (!applies(answer, ping)) continue;
      this.#unconfirmed.delete(ping);
      answer.settle(receipt);
    }
  }

  #refuse(id: unknown, code: ErrorCode, message: string): void {
    this.#emit({ jsonrpc: "2.0", id, error: { code, message } });
  }

  /** Writes frames, in one piece, after those before them. Gives false if the app has stopped reading. */
  #emit(...messages: unknown[]): Promise<boolean> {
    const framing = this.decoder.framing ?? "newline";
    const bytes = concatBytes(messages.map((one) => encodeFrame(framing, JSON.stringify(one))));
    return this.#writing = this.#writing.then(() => this.write(bytes)).then(() => true, () => {
      this.#gone.resolve();
      return false;
    });
  }
}
