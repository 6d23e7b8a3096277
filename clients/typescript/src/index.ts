// A typed client for Ringfence. It decides nothing: labels, lineage and access are the server's.
export { Ringfence, type CallOptions, type RequestOptions, type Stored } from "./client.js";
export { RingfenceError } from "./errors.js";
export type { AskEvent } from "./events.js";
export type * from "./schema.js";
