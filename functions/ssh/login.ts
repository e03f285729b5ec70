export interface Login {
  address: string;
  port: number;
  user: string;
  /** Tried in order, then the agent, then the password. */
  privateKeys: readonly { label: string; text: string; passphrase?: string }[];
  agentSocket?: string;
  /** Also answers sudo's prompt. */
  password?: string;
  sudo: boolean;
  sudoUser?: string;
  tty: boolean;
  /** For connecting, logging in and starting the shell, together. */
  timeoutSeconds: number;
  /** The pinned key, as `TYPE BASE64`. Any other key is refused. */
  hostKey?: string;
  /** With no pinned key, the host is refused unless this is set. */
  acceptUnknownKey: boolean;
}
