/**
 * Compiling zod's parsers costs more than it saves on a session's few messages. A schema reads this
 * setting when it is made, so import this before the SDK.
 */
import * as z from "zod";

z.config({ jitless: true });
