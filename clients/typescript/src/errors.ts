import type { Problem } from "./schema.js";

/**
 * A problem that the server reported. `code` is stable, and `field` is the part of the request at fault.
 * The client adds two codes: `unexpected_reply` for a redirect or a proxy's page, and `incomplete_stream`.
 */
export class RingfenceError extends Error {
  override readonly name = "RingfenceError";
  readonly status: number;
  readonly code: string;
  readonly detail: string;
  readonly field: string | undefined;

  constructor({ status, code, detail, field }: Omit<Problem, "type" | "title">) {
    super(`${code}: ${detail}`);
    this.status = status;
    this.code = code;
    this.detail = detail;
    this.field = field;
  }
}

export async function errorOf(reply: Response): Promise<RingfenceError> {
  if (reply.headers.get("Content-Type") === "application/problem+json") {
    return new RingfenceError(await reply.json());
  }
  await reply.body?.cancel();
  const { status } = reply;
  return new RingfenceError({ status, code: "unexpected_reply", detail: `HTTP ${status} is not Ringfence's reply` });
}
