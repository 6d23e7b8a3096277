import { errorOf } from "./errors.js";
import { readEvents, type AskEvent } from "./events.js";
import type * as s from "./schema.js";

export type CallOptions = {
  /** A write that is repeated with the same key is done once. */
  idempotencyKey?: string;
  signal?: AbortSignal;
};

export type RequestOptions = CallOptions & {
  /** Each replaces one `{}` of the path, escaped. */
  ids?: string[];
  query?: Record<string, string | number | boolean | string[] | null | undefined>;
  /** Bytes and blobs go as they are, and anything else as JSON. */
  body?: object;
};

/** Outside a batch, an item that was not stored is an error, so the reply always has these. */
export type Stored<T> = T & { id: string; label: s.Label };

/** Calls a server as one person. It follows no redirect and repeats no request. */
export class Ringfence {
  readonly #url: string;
  readonly #token: string;
  readonly #fetch: typeof fetch;

  /** Pass `fetch` for your own certificates, proxy or timeouts. */
  constructor(url: string, token: string, options: { fetch?: typeof fetch } = {}) {
    this.#url = url.replace(/\/$/, "");
    this.#token = token.trim();
    this.#fetch = options.fetch ?? fetch.bind(globalThis);
  }

  me(options?: CallOptions): Promise<s.Me> {
    return this.request("GET", "/v1/me", options);
  }

  /** As a broker, returns a short-lived client for a person. */
  async onBehalfOf(who: s.TokenRequest, options?: CallOptions): Promise<Ringfence> {
    const { token } = await this.request<s.BrokeredToken>("POST", "/v1/tokens", { ...options, body: who });
    return new Ringfence(this.#url, token, { fetch: this.#fetch });
  }

  addItem(item: s.NewItem, options?: CallOptions): Promise<Stored<s.Added>> {
    return this.request("POST", "/v1/items", { ...options, body: item });
  }

  /** Returns a result for each item, in order. One that was refused has an `error`, and nothing is thrown. */
  async addItems(batch: s.Batch, options?: CallOptions): Promise<s.BatchResult[]> {
    return (await this.request<s.BatchResults>("POST", "/v1/items/batch", { ...options, body: batch })).items;
  }

  item(id: string, options?: CallOptions): Promise<s.Item> {
    return this.request("GET", "/v1/items/{}", { ...options, ids: [id] });
  }

  /** Yields every readable document and note. `limit` is the size of a page. */
  items(query: s.ItemFilter = {}, options?: CallOptions): AsyncGenerator<s.Item, void> {
    return this.pages("/v1/items", { ...options, query });
  }

  withdrawItem(id: string, query: s.Withdrawal = {}, options?: CallOptions): Promise<void> {
    return this.request("DELETE", "/v1/items/{}", { ...options, ids: [id], query });
  }

  addFile(data: Uint8Array | ArrayBuffer | Blob, file: s.NewFile, options?: CallOptions): Promise<Stored<s.AddedFile>> {
    return this.request("POST", "/v1/files", { ...options, query: file, body: data });
  }

  file(id: string, options?: CallOptions): Promise<Uint8Array> {
    return this.request("GET", "/v1/items/{}/file", { ...options, ids: [id] });
  }

  /** Finds passages. Make every retrieval for an answer in the conversation that it will be stored in. */
  retrieve(query: s.Query, options?: CallOptions): Promise<s.Results> {
    return this.request("POST", "/v1/retrieve", { ...options, body: query });
  }

  openConversation(conversation: s.NewConversation = {}, options?: CallOptions): Promise<s.Conversation> {
    return this.request("POST", "/v1/conversations", { ...options, body: conversation });
  }

  shareConversation(id: string, shared: boolean, options?: CallOptions): Promise<s.Conversation> {
    return this.request("PATCH", "/v1/conversations/{}", { ...options, ids: [id], body: { shared } satisfies s.Sharing });
  }

  conversations(options?: CallOptions): AsyncGenerator<s.Conversation, void> {
    return this.pages("/v1/conversations", options);
  }

  /** Reloads a conversation under today's permissions, oldest turn first. */
  turns(conversationId: string, options?: CallOptions): AsyncGenerator<s.Turn, void> {
    return this.pages("/v1/conversations/{}", { ...options, ids: [conversationId] }, "turns");
  }

  /** Stores an answer. If the turn comes back `withheld`, the asker has lost access: do not show the answer. */
  addTurn(conversationId: string, turn: s.NewTurn, options?: CallOptions): Promise<s.Turn> {
    return this.request("POST", "/v1/conversations/{}/turns", { ...options, ids: [conversationId], body: turn });
  }

  turn(id: string, options?: CallOptions): Promise<s.Turn> {
    return this.request("GET", "/v1/turns/{}", { ...options, ids: [id] });
  }

  /** Returns those of the ids that are still readable. */
  async checkTurns(ids: string[], options?: CallOptions): Promise<string[]> {
    return (await this.request<s.TurnIDs>("POST", "/v1/turns/check", { ...options, body: { ids } })).ids;
  }

  ask(question: s.Ask, options?: CallOptions): Promise<s.Turn> {
    return this.request("POST", "/v1/ask", { ...options, body: question });
  }

  /** Yields the label, the text in pieces, and the stored turn. Nothing is sent until the first is asked for. */
  async *askStream(question: s.Ask, options?: CallOptions): AsyncGenerator<AskEvent, void> {
    yield* readEvents(await this.#send("POST", "/v1/ask", { ...options, body: { ...question, stream: true } }));
  }

  decideUse(uses: s.Uses, options?: CallOptions): Promise<s.Decisions> {
    return this.request("POST", "/v1/uses", { ...options, body: uses });
  }

  /** Asks the ledger. A denial is a reply, not an error: go ahead only if `decision` is `allow`. */
  act(act: s.GrantsRequest, options?: CallOptions): Promise<s.GrantsAct> {
    return this.request("POST", "/v1/acts", { ...options, body: act });
  }

  /** Calls any route. Returns JSON, a Uint8Array or undefined. */
  async request<T = unknown>(method: string, path: string, options: RequestOptions = {}): Promise<T> {
    const reply = await this.#send(method, path, options);
    if (reply.headers.get("Content-Type") === "application/json") return reply.json();
    return (reply.status === 204 ? undefined : new Uint8Array(await reply.arrayBuffer())) as T;
  }

  /** Yields the entries of any list, fetching a page at a time. */
  async *pages<T = unknown>(path: string, options: RequestOptions = {}, field = "items"): AsyncGenerator<T, void> {
    let query = options.query;
    for (;;) {
      const page = await this.request<Record<string, T[]> & { next_cursor: string | null }>("GET", path, { ...options, query });
      yield* page[field]!;
      if (!page.next_cursor) return;
      query = { ...query, cursor: page.next_cursor };
    }
  }

  async #send(method: string, path: string, options: RequestOptions): Promise<Response> {
    const { ids = [], query = {}, body, idempotencyKey, signal } = options;
    const url = new URL(this.#url + fill(path, ids));
    for (const [name, values] of Object.entries(query)) {
      for (const value of [values ?? []].flat()) url.searchParams.append(name, String(value));
    }
    const headers = new Headers({ Authorization: `Bearer ${this.#token}` });
    if (idempotencyKey !== undefined) headers.set("Idempotency-Key", idempotencyKey);
    const raw = body === undefined || ArrayBuffer.isView(body) || body instanceof ArrayBuffer || body instanceof Blob;
    if (!raw) headers.set("Content-Type", "application/json");
    const content = raw ? (body as BodyInit | undefined) : JSON.stringify(body);
    const reply = await this.#fetch(url, { method, headers, body: content, redirect: "manual", signal });
    if (!reply.ok) throw await errorOf(reply);
    return reply;
  }
}

function fill(path: string, ids: string[]): string {
  const parts = path.split("{}");
  if (!path.startsWith("/") || parts.length !== ids.length + 1) {
    throw new TypeError("a path must begin with / and have one {} for each id");
  }
  // Escaped or not, these would name another route.
  if (ids.some((id) => !id || id === "." || id === "..")) throw new TypeError('an id cannot be empty, "." or ".."');
  return String.raw({ raw: parts }, ...ids.map(encodeURIComponent));
}
