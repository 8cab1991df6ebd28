/** One JSON-RPC call by a guest: which method it names, and how a failure is worded. */
import * as a2a from "@a2a-js/sdk";
import * as errors from "@a2a-js/sdk/errors";
import {
  type A2ARequestHandler,
  JsonRpcTransportHandler,
  ServerCallContext,
} from "@a2a-js/sdk/server";
import { hasStatus, TincanError } from "../../../protocol/errors.ts";
import { errorFields } from "../../../host/log.ts";
import { jsonIn } from "../../../client/http/failures.ts";
import { refusalForGuest } from "../../team/guests.ts";
import { type GuestCall, Tasks } from "./tasks.ts";

/** Gives a JSON-RPC response, or a generator of them. */
export async function answerCall(
  body: string,
  version: string | null,
  call: GuestCall,
): Promise<object> {
  const rpc = jsonIn<Record<string, unknown>>(body);
  const id = rpc?.id ?? null;
  const failure = (error: object): object => ({ jsonrpc: "2.0", id, error });
  if (rpc === undefined) return failure({ code: -32700, message: "the call is not a JSON object" });
  if (rpc.jsonrpc !== "2.0" || typeof rpc.method !== "string") {
    return failure({ code: -32600, message: "send one JSON-RPC 2.0 request" });
  }
  if (version && !/^1\.0(\.\d+)?$/.test(version)) {
    return failure(errors.toJsonRpcError(new errors.VersionNotSupportedError("use A2A 1.0")));
  }

  const tasks = new Tasks(call);
  /** Nothing that is thrown reaches the guest in its own words. */
  const rethrow = (error: unknown): never => {
    if (error instanceof errors.A2AError) throw error;
    if (!(error instanceof TincanError)) call.engine.log("failed", errorFields(error));
    const isCallers = hasStatus(error, 400) || hasStatus(error, 413);
    throw new (isCallers ? errors.RequestMalformedError : errors.A2AError)(refusalForGuest(error));
  };
  async function* stream(events: AsyncGenerator<object>): AsyncGenerator<a2a.StreamResponse> {
    try {
      for await (const event of events) yield a2a.StreamResponse.fromJSON(event);
    } catch (error) {
      rethrow(error);
    }
  }
  const noPush = (): Promise<never> =>
    Promise.reject(new errors.PushNotificationNotSupportedError());
  const noCard = (): Promise<never> =>
    Promise.reject(new errors.UnsupportedOperationError("there is no extended card"));
  const handler: A2ARequestHandler = {
    sendMessage: (params) => tasks.send(params).then(a2a.Task.fromJSON, rethrow),
    getTask: (params) => tasks.get(params).then(a2a.Task.fromJSON, rethrow),
    cancelTask: (params) => tasks.cancel(params).then(a2a.Task.fromJSON, rethrow),
    listTasks: (params) => tasks.list(params).then(a2a.ListTasksResponse.fromJSON, rethrow),
    sendMessageStream: (params) => stream(tasks.sendAndFollow(params)),
    resubscribe: (params) => stream(tasks.subscribe(params)),
    getAgentCard: noCard,
    getAuthenticatedExtendedAgentCard: noCard,
    createTaskPushNotificationConfig: noPush,
    getTaskPushNotificationConfig: noPush,
    listTaskPushNotificationConfigs: noPush,
    deleteTaskPushNotificationConfig: noPush,
  };
  const answer = await new JsonRpcTransportHandler(handler)
    .handle({ params: {}, ...rpc }, new ServerCallContext());
  if (!(Symbol.asyncIterator in answer)) return answer;

  // The first event is taken now, so that a refusal goes out as plain JSON.
  try {
    const first = await answer.next();
    return (async function* (): AsyncGenerator<object> {
      yield first.value!;
      try {
        yield* answer;
      } catch (error) {
        yield failure(errors.toJsonRpcError(error));
      }
    })();
  } catch (error) {
    return failure(errors.toJsonRpcError(error));
  }
}
