import { RingfenceError } from "./errors.js";
import type { Label, Notice, Turn } from "./schema.js";

/** The label comes first and the turn last. If the turn is `withheld`, take down the text shown so far. */
export type AskEvent =
  | { event: "label"; conversation_id: string; label: Label; notice: Notice | null }
  | { event: "delta"; text: string }
  | { event: "turn"; turn: Turn };

export async function* readEvents(reply: Response): AsyncGenerator<AskEvent, void> {
  let rest = "";
  let stored = false;
  // Leaving this loop early cancels the body, which interrupts the answer.
  for await (const chunk of reply.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const blocks = (rest + chunk).split("\n\n");
    rest = blocks.pop() ?? "";
    for (const block of blocks) {
      // Not a regular expression, whose lines also end at U+2028, which JSON leaves unescaped.
      const lines = block.split("\n");
      const field = (prefix: string) => lines.find((line) => line.startsWith(prefix))?.slice(prefix.length) ?? "";
      const event = field("event: ");
      if (event === "error") throw new RingfenceError(JSON.parse(field("data: ")));
      if (event === "label" || event === "delta" || event === "turn") {
        const data = JSON.parse(field("data: "));
        stored = event === "turn";
        yield stored ? { event, turn: data } : { event, ...data };
      }
    }
  }
  if (!stored) {
    const detail = "the stream ended before its turn; reload the conversation";
    throw new RingfenceError({ status: 502, code: "incomplete_stream", detail });
  }
}
