"""One method for each route that retrieval code calls, and `request` for the rest."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, Self, Unpack, cast
from urllib.parse import quote

import httpx

from . import schema as s
from .errors import raise_unless_done
from .events import AskEvent, read_events


class Ringfence:
    """Calls a server as one person. Threads may share it. It follows no redirect and repeats no request.

    A write that is repeated with the same `idempotency_key` is done once.
    Pass `http` for your own certificates, proxy or timeouts; it is then yours to close.
    """

    def __init__(self, url: str, token: str, *, http: httpx.Client | None = None) -> None:
        self._url, self._token = url.rstrip("/"), token.strip()
        # By default the server waits two minutes for a silent model.
        self._http = http or httpx.Client(timeout=httpx.Timeout(300, connect=10))
        self._owns_http = http is None

    def close(self) -> None:
        if self._owns_http:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def me(self) -> s.Me:
        return cast(s.Me, self.request("GET", "/v1/me"))

    def on_behalf_of(self, **who: Unpack[s.TokenRequest]) -> Ringfence:
        """As a broker, returns a short-lived client for a person. It shares this client's connections."""
        return Ringfence(self._url, self.request("POST", "/v1/tokens", body=who)["token"], http=self._http)

    def add_item(self, *, idempotency_key: str | None = None, **item: Unpack[s.NewItem]) -> s.Added:
        return cast(s.Added, self.request("POST", "/v1/items", body=item, idempotency_key=idempotency_key))

    def add_items(self, *, idempotency_key: str | None = None, **batch: Unpack[s.Batch]) -> list[s.BatchResult]:
        """Returns a result for each item, in order. One that was refused has an `error`, and nothing is raised."""
        return list(self.request("POST", "/v1/items/batch", body=batch, idempotency_key=idempotency_key)["items"])

    def item(self, item_id: str) -> s.Item:
        return cast(s.Item, self.request("GET", "/v1/items/{}", item_id))

    def items(self, **query: Unpack[s.ItemFilter]) -> Iterator[s.Item]:
        """Yields every readable document and note. `limit` is the size of a page."""
        return self.pages("/v1/items", query=query)

    def withdraw_item(self, item_id: str, *, idempotency_key: str | None = None, **how: Unpack[s.Withdrawal]) -> None:
        self.request("DELETE", "/v1/items/{}", item_id, query=how, idempotency_key=idempotency_key)

    def add_file(self, data: bytes, *, idempotency_key: str | None = None, **file: Unpack[s.NewFile]) -> s.AddedFile:
        reply = self.request("POST", "/v1/files", query=file, body=data, idempotency_key=idempotency_key)
        return cast(s.AddedFile, reply)

    def file(self, item_id: str) -> bytes:
        return cast(bytes, self.request("GET", "/v1/items/{}/file", item_id))

    def retrieve(self, *, idempotency_key: str | None = None, **query: Unpack[s.Query]) -> s.Results:
        """Finds passages. Make every retrieval for an answer in the conversation that it will be stored in."""
        return cast(s.Results, self.request("POST", "/v1/retrieve", body=query, idempotency_key=idempotency_key))

    def open_conversation(
        self, *, idempotency_key: str | None = None, **conversation: Unpack[s.NewConversation]
    ) -> s.Conversation:
        reply = self.request("POST", "/v1/conversations", body=conversation, idempotency_key=idempotency_key)
        return cast(s.Conversation, reply)

    def share_conversation(self, conversation_id: str, shared: bool) -> s.Conversation:
        reply = self.request("PATCH", "/v1/conversations/{}", conversation_id, body=s.Sharing(shared=shared))
        return cast(s.Conversation, reply)

    def conversations(self) -> Iterator[s.Conversation]:
        return self.pages("/v1/conversations")

    def turns(self, conversation_id: str) -> Iterator[s.Turn]:
        """Reloads a conversation under today's permissions, oldest turn first."""
        return self.pages("/v1/conversations/{}", conversation_id, field="turns")

    def add_turn(
        self, conversation_id: str, *, idempotency_key: str | None = None, **turn: Unpack[s.NewTurn]
    ) -> s.Turn:
        """Stores an answer. If the turn comes back `withheld`, the asker has lost access: do not show the answer."""
        path = "/v1/conversations/{}/turns"
        return cast(s.Turn, self.request("POST", path, conversation_id, body=turn, idempotency_key=idempotency_key))

    def turn(self, turn_id: str) -> s.Turn:
        return cast(s.Turn, self.request("GET", "/v1/turns/{}", turn_id))

    def check_turns(self, ids: Sequence[str]) -> list[str]:
        """Returns those of the ids that are still readable."""
        return list(self.request("POST", "/v1/turns/check", body=s.TurnIDs(ids=list(ids)))["ids"])

    def ask(self, *, idempotency_key: str | None = None, **question: Unpack[s.Ask]) -> s.Turn:
        return cast(s.Turn, self.request("POST", "/v1/ask", body=question, idempotency_key=idempotency_key))

    def ask_stream(self, *, idempotency_key: str | None = None, **question: Unpack[s.Ask]) -> Iterator[AskEvent]:
        """Yields the label, the text in pieces, and the stored turn. Nothing is sent until the first is asked for."""
        with closing(self._send("POST", "/v1/ask", (), None, {**question, "stream": True}, idempotency_key)) as reply:
            raise_unless_done(reply)
            yield from read_events(reply.iter_bytes())

    def decide_use(self, *, idempotency_key: str | None = None, **uses: Unpack[s.Uses]) -> s.Decisions:
        return cast(s.Decisions, self.request("POST", "/v1/uses", body=uses, idempotency_key=idempotency_key))

    def act(self, *, idempotency_key: str | None = None, **act: Unpack[s.GrantsRequest]) -> s.GrantsAct:
        """Asks the ledger. A denial is a reply, not an error: go ahead only if `decision` is `allow`."""
        return cast(s.GrantsAct, self.request("POST", "/v1/acts", body=act, idempotency_key=idempotency_key))

    def request(
        self,
        method: str,
        path: str,
        *ids: str,
        query: Mapping[str, Any] | None = None,
        body: Mapping[str, Any] | bytes | None = None,
        idempotency_key: str | None = None,
    ) -> Any:
        """Calls any route, with each `{}` in `path` replaced by an escaped id. Returns JSON, bytes or None."""
        with closing(self._send(method, path, ids, query, body, idempotency_key)) as reply:
            raise_unless_done(reply)
            content = reply.read()
        if reply.status_code == httpx.codes.NO_CONTENT:
            return None
        return reply.json() if reply.headers.get("Content-Type") == "application/json" else content

    def pages(
        self, path: str, *ids: str, query: Mapping[str, Any] | None = None, field: str = "items"
    ) -> Iterator[Any]:
        """Yields the entries of any list, fetching a page at a time."""
        query = dict(query or {})
        while True:
            page = self.request("GET", path, *ids, query=query)
            yield from page[field]
            if not page["next_cursor"]:
                return
            query["cursor"] = page["next_cursor"]

    def _send(
        self,
        method: str,
        path: str,
        ids: Sequence[str],
        query: Mapping[str, Any] | None,
        body: Mapping[str, Any] | bytes | None,
        idempotency_key: str | None,
    ) -> httpx.Response:
        if not path.startswith("/") or path.count("{}") != len(ids):
            raise ValueError("a path must begin with / and have one {} for each id")
        if any(one in ("", ".", "..") for one in ids):  # escaped or not, these would name another route
            raise ValueError('an id cannot be empty, "." or ".."')
        headers = {"Authorization": f"Bearer {self._token}"}
        if idempotency_key is not None:
            headers["Idempotency-Key"] = idempotency_key
        request = self._http.build_request(
            method,
            self._url + path.format(*(quote(one, safe="") for one in ids)),
            params={name: value for name, value in (query or {}).items() if value is not None},
            headers=headers,
            content=body if isinstance(body, bytes) else None,
            json=None if isinstance(body, bytes) else body,
        )
        return self._http.send(request, stream=True, follow_redirects=False)
