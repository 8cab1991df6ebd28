import {
  type CallToolResult,
  CLIENT_INFO_META_KEY,
  type Notification,
  ProtocolError,
  ProtocolErrorCode,
  type RequestId,
  Server,
  type ServerCapabilities,
  type ServerContext,
  type Tool as Listing,
} from "@modelcontextprotocol/server";
import * as z from "zod";
import { explain } from "../protocol/errors.ts";
import { isObject } from "../host/json_file.ts";

type Description<Input> = Omit<Listing, "name" | "inputSchema"> & { inputSchema: Input };
type Handler<Args> = (args: Args, call: { requestId: RequestId }) => Promise<CallToolResult>;

/**
 * The SDK's server with a list of tools. Its own list declares a JSON Schema draft, which some
 * apps refuse, and turns down a number, flag or list that a model has sent as a string.
 */
export class ToolServer {
  /** The experimental capabilities to declare. Add to them before serving. */
  readonly experimental: NonNullable<ServerCapabilities["experimental"]> = {};
  readonly #tools = new Map<string, Description<z.ZodObject> & { run: Handler<never> }>();
  readonly #started = Promise.withResolvers<void>();
  #server?: Server;
  #nameInRequest?: string;

  constructor(
    private readonly info: { name: string; version: string },
    private readonly instructions: string,
  ) {}

  /** Resolves when the app has initialized or, with no handshake, first turns to the tools. */
  get started(): Promise<void> {
    return this.#started.promise;
  }

  get clientName(): string | undefined {
    return this.#nameInRequest ?? this.#server?.getClientVersion()?.name;
  }

  /** Each serves one revision, so an app that probes and then initializes goes through two. */
  newServer(): Server {
    const { info, instructions, experimental } = this;
    const capabilities = { tools: {}, ...Object.keys(experimental).length > 0 && { experimental } };
    const server = this.#server = new Server(info, { instructions, capabilities });
    server.oninitialized = this.#started.resolve;
    server.setRequestHandler("tools/list", (_, context) => {
      this.#meet(context);
      return {
        tools: [...this.#tools].map(([name, { run: _, inputSchema, ...about }]) => (
          { name, ...about, inputSchema: jsonSchemaOf(inputSchema) }
        )),
      };
    });
    server.setRequestHandler("tools/call", async ({ params }, context) => {
      this.#meet(context);
      const tool = this.#tools.get(params.name);
      if (!tool) {
        throw new ProtocolError(ProtocolErrorCode.InvalidParams, `Tool ${params.name} not found`);
      }
      try {
        const args = argumentsFor(tool.inputSchema, params.arguments ?? {});
        return await tool.run(args as never, { requestId: context.mcpReq.id });
      } catch (error) {
        return { content: [{ type: "text", text: explain(error) }], isError: true };
      }
    });
    return server;
  }

  /** Only once `started`. */
  notify(notification: Notification): Promise<void> {
    return this.#server!.notification(notification);
  }

  /** From revision 2026-07-28, each request's envelope says what the handshake used to. */
  #meet({ mcpReq: { envelope } }: ServerContext): void {
    if (!envelope) return;
    this.#nameInRequest = clientNameIn(envelope) ?? this.#nameInRequest;
    this.#started.resolve();
  }

  registerTool<Input extends z.ZodObject>(
    name: string,
    description: Description<Input>,
    run: Handler<z.infer<Input>>,
  ): void {
    this.#tools.set(name, { ...description, run });
  }
}

/** The name that an app gives in a request's `_meta`, from revision 2026-07-28. */
export function clientNameIn(meta: unknown): string | undefined {
  const client = isObject(meta) && meta[CLIENT_INFO_META_KEY];
  return isObject(client) && typeof client.name === "string" ? client.name : undefined;
}

function jsonSchemaOf(schema: z.ZodObject): Listing["inputSchema"] {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io: "input" });
  return rest as Listing["inputSchema"];
}

function argumentsFor(schema: z.ZodObject, given: Record<string, unknown>): unknown {
  const entries = Object.entries(given).map(([name, value]) => {
    const field: z.ZodType | undefined = Object.hasOwn(schema.shape, name)
      ? schema.shape[name]
      : undefined;
    const readings = [value, ...otherReadings(value)];
    const index = readings.findIndex((reading) => field?.safeParse(reading).success);
    return [name, readings[Math.max(0, index)]];
  });
  const { data, error } = schema.safeParse(Object.fromEntries(entries));
  if (error) throw new Error(`Invalid arguments: ${z.prettifyError(error)}`);
  return data;
}

/** What a model may have meant by a value of the wrong type. */
function otherReadings(value: unknown): unknown[] {
  if (value === null || value === "") return [undefined];
  if (typeof value !== "string") return [];
  const text = /^\s*(true|false)\s*$/i.test(value) ? value.toLowerCase() : value;
  try {
    return [JSON.parse(text) ?? undefined, [value]];
  } catch {
    // Not JSON, so at most a list of one.
    return [[value]];
  }
}
