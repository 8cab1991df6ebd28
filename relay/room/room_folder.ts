import { explain, TincanError } from "../../protocol/errors.ts";
import {
  accessOf,
  closeDirToOthers,
  exists,
  makePrivateDir,
  readTextIfPresent,
  writePrivateFile,
} from "../../host/files.ts";
import { dirname, join } from "../../host/pathname.ts";
import { ROOM_DATABASE, ROOM_DIR } from "../../host/paths.ts";
import { runProgram, shellWord } from "../../host/programs.ts";

/**
 * Makes the room's folder, or checks that the one there was made on this machine. Whoever can put a
 * message in a room commands its agents, so one that came with a clone or a download is refused.
 */
export async function prepareRoomFolder(dir: string): Promise<void> {
  try {
    if (!exists(dir)) makePrivateDir(dir);
    const info = Deno.lstatSync(dir);
    const { isDirectory, ino, birthtime } = info;
    if (!isDirectory) throw foreign(dir, "is a link or a file");
    const { isOwn, isShared, inherits } = accessOf(dir, info);
    if (!isOwn) throw foreign(dir, "belongs to another user");
    // Nobody elsewhere can know these, so the slower checks are needed only once.
    const [stampPath, stamp] = [join(dir, "checked"), `${ino} ${birthtime?.getTime()}\n`];
    if (
      exists(stampPath) && Deno.lstatSync(stampPath).isFile &&
      readTextIfPresent(stampPath) === stamp
    ) {
      return touchBell(dir);
    }

    if (await isTracked(dir)) throw foreign(dir, "is tracked by git, so it came with the clone");
    const isLinked = [...Deno.readDirSync(dir)].some(({ isSymlink }) => isSymlink);
    if (isLinked || ((isShared || inherits) && exists(join(dir, ROOM_DATABASE)))) {
      throw foreign(dir, "is not private, so it was not made here");
    }
    closeDirToOthers(dir);
    writePrivateFile(join(dir, ".gitignore"), "*\n");
    Deno.writeTextFileSync(join(dir, "bell"), "", { mode: 0o600 });
    writePrivateFile(stampPath, stamp);
  } catch (error) {
    throw sandboxFailure(error, "the room", dir);
  }
}

/** Home's place is the user's own choice, so it may be a link, or among their dotfiles. */
export function prepareHomeFolder(dir: string): void {
  try {
    if (!exists(dir)) makePrivateDir(dir);
    const { isOwn, isShared } = accessOf(dir, Deno.statSync(dir));
    if (!isOwn) {
      throw new TincanError(`refusing the home mailbox ${dir}, which belongs to another user`, {
        hint: "run this as that user, or set TINCAN_HOME to a folder of your own",
      });
    }
    if (isShared) closeDirToOthers(dir);
    touchBell(dir);
    if (!exists(join(dir, ".gitignore"))) writePrivateFile(join(dir, ".gitignore"), "*\n");
  } catch (error) {
    throw sandboxFailure(error, "the home mailbox", dir);
  }
}

/** Fails at once in a folder that cannot be written. */
function touchBell(dir: string): void {
  Deno.openSync(join(dir, "bell"), { create: true, write: true, mode: 0o600 }).close();
}

/** Any other error is given back as it is. */
function sandboxFailure(error: unknown, what: string, dir: string): unknown {
  if (
    !/Read-only file system|Permission denied|Access (is )?denied|not permitted/.test(
      explain(error),
    )
  ) return error;
  const folder = shellWord(dir);
  return new TincanError(`cannot write in ${what} ${dir}, probably because of a sandbox`, {
    hint: `have the user run \`mkdir -p ${folder}\` and restart this app with --add-dir ${folder}`,
    cause: error,
  });
}

function foreign(dir: string, why: string): TincanError {
  return new TincanError(`refusing the room ${dir}, which ${why}`, {
    hint:
      "its messages could be anyone's; delete it (git rm -r, if tracked), or choose another --room",
  });
}

async function isTracked(dir: string): Promise<boolean> {
  const command = ["git", "-c", "core.fsmonitor=", "ls-files", "--", `:(icase)${ROOM_DIR}`];
  try {
    return (await runProgram(command, { cwd: dirname(dir) })).stdout !== "";
  } catch (error) {
    // With no git on this machine, nothing was cloned on it.
    if (error instanceof Deno.errors.NotFound) return false;
    throw error;
  }
}
