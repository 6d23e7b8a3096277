// Fictional people and matters on the server that clients/with-server starts.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";

import { Ringfence, RingfenceError } from "ringfence";

const { RINGFENCE_URL: url, RINGFENCE_BINARY: binary } = process.env;
assert.ok(url && binary, "run the tests under clients/with-server");

const as = (id) => new Ringfence(url, execFileSync(binary, ["token", "--person", id], { encoding: "utf8" }));
const admin = as("admin");

async function person(roles = []) {
  const id = `${randomUUID()}@chambers.example`;
  await admin.request("PUT", "/v1/people/{}", { ids: [id], body: { name: "Fictional", classification: "privileged", roles } });
  return Object.assign(as(id), { id });
}

async function matter() {
  const [id, ann] = [randomUUID(), await person()];
  await admin.request("PUT", "/v1/compartments/{}", { ids: [id], body: { name: "Fictional", sensitivity: 1 } });
  await admin.request("PUT", "/v1/compartments/{}/clearances/{}", { ids: [id, ann.id] });
  const item = await ann.addItem({ title: "Advice", text: "The settlement figure is quince.", label: { compartment: id } });
  return { id, ann, item: item.id };
}

async function all(entries) {
  const list = [];
  for await (const entry of entries) list.push(entry);
  return list;
}

const ids = (entries) => entries.map((entry) => entry.id).toSorted();

test("a turn is read only while its sources can be", async () => {
  const { id, ann, item } = await matter();
  const { id: conversation_id } = await ann.openConversation();
  const { results } = await ann.retrieve({ query: "settlement", conversation_id });
  assert.deepEqual(results.map((result) => result.item_id), [item]);
  const turn = await ann.addTurn(conversation_id, { question: "How much?", answer: "Quince.", cited: [item] });
  assert.equal((await ann.turn(turn.id)).label.compartment, id);
  assert.ok((await ann.shareConversation(conversation_id, true)).shared);
  assert.deepEqual(ids(await all(ann.conversations())), [conversation_id]);
  assert.deepEqual([await ann.checkTurns([turn.id]), await admin.checkTurns([turn.id])], [[turn.id], []]);

  await admin.request("PUT", "/v1/compartments/{}/screens/{}", { ids: [id, ann.id], body: { reason: "Moved" } });
  assert.deepEqual((await all(ann.turns(conversation_id))).map((stub) => stub.status), ["withheld"]);
  await assert.rejects(ann.retrieve({ query: "settlement", conversation_id }), { status: 409, code: "conversation_sealed" });
});

test("batches, pages and withdrawal", async () => {
  const { id, ann, item } = await matter();
  const [refused, ...added] = await ann.addItems({ items: ["", "One", "Two", "Three"].map((text) => ({ text })) });
  assert.equal(refused.error.status, 422);
  assert.deepEqual(ids(await all(ann.items({ limit: 2 }))), ids([{ id: item }, ...added]));
  assert.equal(await ann.withdrawItem(item, { keep_derived: true }), undefined);
  assert.deepEqual(await all(ann.items({ compartment: id })), []);
});

test("a file comes back as it went", async () => {
  const { id, ann } = await matter();
  const [name, data] = ["R & D #1 + café.txt", new TextEncoder().encode("Clause 4: £20.\n")];
  const owner = [`person:${ann.id}`, "person:admin"].toSorted();
  for (const body of [data, data.buffer, new Blob([data])]) {
    const added = await ann.addFile(body, { name, compartment: id, owner });
    assert.deepEqual([added.label.owners, (await ann.item(added.id)).title, await ann.file(added.id)], [owner, name, data]);
  }
});

test("a repeated key writes once", async () => {
  const ann = await person();
  for (const idempotencyKey of "aab") await ann.addItem({ text: "Once." }, { idempotencyKey });
  assert.equal((await all(ann.items())).length, 2);
});

test("a problem names its field", async () => {
  const error = await admin.retrieve({ query: "anything", limit: 201 }).catch((thrown) => thrown);
  assert.ok(error instanceof RingfenceError);
  assert.deepEqual([error.status, error.field], [422, "limit"]);
});

test("an id cannot name another route", async () => {
  const { ann, item } = await matter();
  for (const suffix of ["/label", "?", "#"]) await assert.rejects(ann.item(item + suffix), { status: 404 });
  for (const dots of ["", ".", "..", undefined]) await assert.rejects(ann.item(dots), /an id cannot/);
  await assert.rejects(ann.request("GET", "0/v1/me"), /must begin with \//);
});

test("a streamed answer is the stored one", async () => {
  const { id, ann } = await matter();
  const [first, ...deltas] = await all(ann.askStream({ question: "settlement" }));
  const { turn } = deltas.pop();
  assert.deepEqual([first.event, first.label.compartment], ["label", id]);
  assert.equal(deltas.map((delta) => delta.text).join(""), turn.answer);
  assert.match((await ann.ask({ question: "figure", conversation_id: first.conversation_id })).answer, /quince/);
  await assert.rejects(ann.askStream({ question: "" }).next(), { status: 422 });
});

test("uses, acts and brokers", async () => {
  const { id, ann, item } = await matter();
  const { decisions } = await ann.decideUse({ items: [item], use: { mode: "quote_attributed", consequence: "low" } });
  assert.equal(decisions[0].mode, "quote_attributed");
  assert.equal((await ann.act({ action: "file" })).decision, "deny");
  const broker = await person(["broker"]);
  assert.deepEqual((await (await broker.onBehalfOf({ person: ann.id })).me()).compartments, [id]);
});

async function behindProxy(t, handler) {
  const proxy = createServer(handler).listen(0, "127.0.0.1");
  t.after(() => proxy.close().closeAllConnections());
  await once(proxy, "listening");
  return new Ringfence(`http://127.0.0.1:${proxy.address().port}`, "token");
}

test("a redirect is not followed", async (t) => {
  const client = await behindProxy(t, (_, reply) => reply.writeHead(307, { Location: "/login" }).end());
  await assert.rejects(client.me(), { status: 307, code: "unexpected_reply" });
});

const delta = ': ping\n\nevent: delta\ndata: {"text":"£\u2028"}\n\n';

test("a stream that is cut short throws", async () => {
  const endings = { incomplete_stream: "", slow: 'event: error\ndata: {"status":504,"code":"slow","detail":""}\n\n' };
  for (const [code, ending] of Object.entries(endings)) {
    const bytes = [...Buffer.from(delta + ending)].map((byte) => Uint8Array.of(byte));
    const client = new Ringfence(url, "token", { fetch: async () => new Response(ReadableStream.from(bytes)) });
    const events = client.askStream({ question: "?" });
    assert.deepEqual((await events.next()).value, { event: "delta", text: "£\u2028" });
    await assert.rejects(events.next(), { code });
  }
});

test("leaving a stream closes its connection", { timeout: 60_000 }, async (t) => {
  let closed;
  const client = await behindProxy(t, (_, reply) => {
    closed = once(reply, "close");
    reply.write(delta);
  });
  const events = client.askStream({ question: "?" });
  assert.equal((await events.next()).value.event, "delta");
  await events.return();
  await closed;
});
