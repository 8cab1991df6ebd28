import type { Session } from "../../client/session.ts";

/** What an authorization code is tied to. */
export interface Authorization {
  clientId: string;
  redirectUri: string;
  codeChallenge: string;
}

export interface Tokens {
  access_token: string;
  refresh_token: string;
  token_type: "Bearer";
  expires_in: number;
}

/** Who may act as which agent. The relay keeps this; the gateway only speaks OAuth. */
export interface Grants {
  /**
   * Spends the owner's one-time code for an authorization code, and ends the agent's earlier login.
   * Rejects if the code is wrong or the page is locked.
   */
  logIn(loginCode: string, authorization: Authorization): Promise<string>;
  /** Spends an authorization code, whether or not `isRight` accepts what it was tied to. */
  redeem(
    code: string,
    isRight: (authorization: Authorization) => boolean,
  ): Promise<Tokens | undefined>;
  refresh(refreshToken: string, clientId: string): Promise<Tokens | undefined>;
  /** The agent behind an access token. Its session can touch no file. */
  sessionFor(accessToken: string): Session | undefined;
}
