/** What both kinds of executable give Deno. */
export const RUNTIME_FLAGS = [
  // Makes `request.signal` mean that the caller has left.
  "--unstable-no-legacy-abort",
  // In MiB. Left alone, V8 grows this space for short-lived objects to about 100 MB in all.
  "--v8-flags=--max-semi-space-size=4",
];
