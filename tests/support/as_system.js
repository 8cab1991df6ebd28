// Loaded first, it makes a process take itself to be on the system that TEST_SYSTEM names.
const os = Deno.env.get("TEST_SYSTEM");
Object.defineProperty(Deno, "build", { value: { ...Deno.build, os } });
