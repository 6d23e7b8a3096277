// Times the call on each line of standard input. Every method of the client but askStream is one call of request.
import { createInterface } from "node:readline";
import { Ringfence } from "./dist/index.js";

for await (const line of createInterface({ input: process.stdin })) {
  const call = JSON.parse(line);
  const client = new Ringfence(call.url, call.token);
  const body = call.file ? Buffer.from(call.file, "base64") : call.json;
  const began = performance.now();
  try {
    if (body?.stream) for await (const _ of client.askStream(body));
    else await client.request(call.method, call.path, { query: Object.fromEntries(new URLSearchParams(call.query)), body });
    console.log(JSON.stringify({ seconds: (performance.now() - began) / 1000 }));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
