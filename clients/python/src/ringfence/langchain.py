"""LangChain on Ringfence: what a chain retrieves and what it answers go to one conversation.

The retriever holds no token and no conversation, so one chain can serve everyone. It works only while
`Chat.answer` runs it, and that call stores the answer in the conversation that the retrievals went to.
"""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, Unpack

from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableConfig
from pydantic import ConfigDict

from .client import Ringfence
from .schema import NewConversation, Turn, Use

type Chain = Runnable[Any, str] | Runnable[Any, BaseMessage]

# LangChain carries context variables into the threads and tasks that it starts.
_answering: ContextVar[Chat | None] = ContextVar("ringfence_chat", default=None)


@dataclass(frozen=True)
class Chat:
    """One person's conversation. Keep `conversation_id` with your own chat to continue it later."""

    client: Ringfence
    conversation_id: str

    def __post_init__(self) -> None:
        if not self.conversation_id:  # each retrieval would open a conversation of its own
            raise ValueError("a chat needs a conversation's id; Chat.open starts a new one")

    @classmethod
    def open(cls, client: Ringfence, **conversation: Unpack[NewConversation]) -> Chat:
        return cls(client, client.open_conversation(**conversation)["id"])

    def answer(self, chain: Chain, question: str, *, inputs: Any = None, config: RunnableConfig | None = None) -> Turn:
        """Runs the chain on `inputs`, or else on the question, and stores its answer.

        The answer is returned only as part of the stored turn, so one that is `withheld` cannot be shown.
        """
        with self._current():
            output = chain.invoke(question if inputs is None else inputs, config)
        return self._store(question, output)

    async def aanswer(
        self, chain: Chain, question: str, *, inputs: Any = None, config: RunnableConfig | None = None
    ) -> Turn:
        with self._current():
            output = await chain.ainvoke(question if inputs is None else inputs, config)
        return await asyncio.to_thread(self._store, question, output)

    def history(self, last: int = 10, use: Use | None = None) -> list[BaseMessage]:
        """Returns the latest turns as messages, less those that can no longer be read or that the gate denies."""
        if _answering.get() not in (None, self):
            raise RuntimeError("one chat's history cannot go into another chat's answer")
        turns = deque((t for t in self.client.turns(self.conversation_id) if t["status"] == "stored"), last)
        if not turns:
            return []
        decisions = self.client.decide_use(items=[t["id"] for t in turns], use=use or {})["decisions"]
        allowed = {d["item_id"] for d in decisions if d["mode"] != "deny"}
        return [m for t in turns if t["id"] in allowed for m in (HumanMessage(t["question"]), AIMessage(t["answer"]))]

    @contextmanager
    def _current(self) -> Iterator[None]:
        if _answering.get() not in (None, self):
            raise RuntimeError("one chat cannot answer inside another: the outer answer would lack its sources")
        with _answering.set(self):
            yield

    def _store(self, question: str, output: object) -> Turn:
        answer = output.text if isinstance(output, BaseMessage) else output
        if not isinstance(answer, str):
            raise TypeError(f"the chain must return a string or a message, not {type(output).__name__}")
        return self.client.add_turn(self.conversation_id, question=question, answer=answer)


class RingfenceRetriever(BaseRetriever):
    """Retrieves as the person whose chat is being answered. A matter or audience is set in `Chat.open`.

    A document's metadata is the rest of its result: `item_id`, `title`, `page`, `label`, `use` and so on.
    """

    model_config = ConfigDict(extra="forbid")

    limit: int | None = None
    mode: Literal["hybrid", "keyword", "vector"] | None = None
    kinds: list[Literal["document", "note", "turn"]] | None = None
    use: Use | None = None

    def _get_relevant_documents(self, query: str, *, run_manager: CallbackManagerForRetrieverRun) -> list[Document]:
        chat = _answering.get()
        if chat is None:
            raise RuntimeError("run the chain with Chat.answer, which stores the answer with what was retrieved")
        options = self.model_dump(include={"limit", "mode", "kinds", "use"}, exclude_none=True)
        found = chat.client.retrieve(query=query, conversation_id=chat.conversation_id, **options)
        return [
            Document(r["text"], id=r["passage_id"], metadata={key: value for key, value in r.items() if key != "text"})
            for r in found["results"]
        ]
