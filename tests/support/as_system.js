// Loaded first, it makes a process take itself to be on the system that TEST_SYSTEM names.
const os = Deno.env.get("TEST_SYSTEM");
Object.defineProperty(Deno, "build", { value: { ...Deno.build, os } });

// Linux has macOS's lsof too, in another folder.
if (Deno.build.target.includes("linux")) {
  const value = class extends Deno.Command {
    constructor(program, options) {
      super(program === "/usr/sbin/lsof" ? "/usr/bin/lsof" : program, options);
    }
  };
  Object.defineProperty(Deno, "Command", { value });
}
