// How long the SDK waits, and how much it reads. toolpen's own limits are meant to be met first.

/** For a server to start, or to accept a connection. */
export const START_MS = 120_000;
/** For a call or a command. Either may compile for minutes, and a call may wait 10 minutes for a person. */
export const WORK_MS = 3_600_000;
/** For a server to answer a ping, to end a session, or to be gone once it is killed. */
export const REPLY_MS = 10_000;
/** A result of 8 MiB comes as text and as structure, and JSON's escapes can make each several times as long. */
export const MESSAGE_BYTES = 256 * 1024 * 1024;
/** toolpen drops a message of over 64 MiB unread, and so cannot answer it. This leaves room for the envelope. */
export const REQUEST_BYTES = 63 * 1024 * 1024;
/** toolpen reads a message of 128 levels. */
export const REQUEST_DEPTH = 120;
/** How much of a failed process's stderr an error quotes. */
export const STDERR_CHARACTERS = 2_000;
