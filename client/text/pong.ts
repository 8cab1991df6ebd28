import { VERSION } from "../../host/build.ts";

export function pongText(surface: string): string {
  return `pong (answered by ${surface}, tincan ${VERSION})`;
}
