import * as http from "node:http";
import { Readable } from "node:stream";

/**
 * One HTTP exchange over the socket or proxy that `options` names. Deno's own `fetch` looks up a
 * URL's host even when a socket or proxy will carry the call, and stalls for as long as DNS does.
 */
export function fetchWithoutLookup(
  options: http.RequestOptions,
  init: RequestInit,
): Promise<Response> {
  const { method, body, signal } = init;
  const headers = { ...Object.fromEntries(new Headers(init.headers)), ...options.headers };
  return new Promise((resolve, reject) => {
    const request = http.request(
      { ...options, method, headers, signal: signal ?? undefined },
      (response) => {
        const status = response.statusCode!;
        const isEmpty = [204, 205, 304].includes(status);
        if (isEmpty) response.resume();
        const content = isEmpty ? null : Readable.toWeb(response) as ReadableStream<Uint8Array>;
        resolve(
          new Response(content, { status, headers: response.headers as Record<string, string> }),
        );
      },
    ).on("error", reject);
    if (body instanceof ReadableStream) {
      Readable.from(body).on("error", (error) => request.destroy(error)).pipe(request);
    } else request.end(body ?? undefined);
  });
}
