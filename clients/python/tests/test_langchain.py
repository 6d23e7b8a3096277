import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda, RunnableParallel

from ringfence import RingfenceError
from ringfence.langchain import Chat, RingfenceRetriever


def quote(documents):
    return " ".join(d.page_content for d in documents)


CHAIN = RingfenceRetriever(limit=5, use={"consequence": "low"}) | quote


def sources(turn):
    return {s["id"] for s in turn["sources"]}


def test_every_retrieval_of_a_chain_is_a_source(ashdown):
    other = ashdown.add("The deadline is Friday.")
    both = RunnableParallel(used=CHAIN, ignored=(lambda _: "deadline") | CHAIN) | (lambda r: AIMessage(r["used"]))
    turn = Chat.open(ashdown.counsel).answer(both, "settlement")
    assert turn["answer"] == "The settlement figure is quince."
    assert sources(turn) == {ashdown.item, other}


@pytest.mark.parametrize("threads", [True, False])
def test_one_chain_keeps_people_and_chats_apart(ashdown, birch, threads):
    deadline = ashdown.add("The deadline is Friday.")
    asked = [(Chat.open(m.counsel), q) for m, q in [(ashdown, "figure"), (birch, "figure"), (ashdown, "deadline")]]
    together = threading.Barrier(len(asked), timeout=60)
    chain = RunnableLambda(lambda question: (together.wait(), question)[1]) | CHAIN

    async def gather():
        return await asyncio.gather(*(chat.aanswer(chain, question) for chat, question in asked))

    with ThreadPoolExecutor(len(asked)) as pool:
        turns = list(pool.map(lambda a: a[0].answer(chain, a[1]), asked)) if threads else asyncio.run(gather())
    assert list(map(sources, turns)) == [{ashdown.item}, {birch.item}, {deadline}]
    assert [t["conversation_id"] for t in turns] == [chat.conversation_id for chat, _ in asked]


def test_nothing_is_retrieved_outside_one_chats_answer(ashdown, birch):
    ann, bob = Chat.open(ashdown.counsel), Chat.open(birch.counsel)
    ann.answer(CHAIN, "settlement")
    with pytest.raises(RuntimeError, match=r"Chat\.answer"):
        CHAIN.invoke("settlement")
    with pytest.raises(RuntimeError, match="inside another"):
        bob.answer(RunnableLambda(lambda q: ann.answer(CHAIN, q)["answer"]), "settlement")
    with pytest.raises(RuntimeError, match="history"):
        bob.answer(RunnableLambda(lambda _: ann.history()[-1]), "settlement")
    with pytest.raises(RingfenceError) as refused:
        Chat(birch.counsel, ann.conversation_id).answer(CHAIN, "settlement")
    assert refused.value.status == 404
    with pytest.raises(ValueError, match=r"Chat\.open"):
        Chat(birch.counsel, "")
    with pytest.raises(ValueError, match="compartment"):
        RingfenceRetriever(compartment=ashdown.id)


def test_a_screen_during_an_answer_withholds_it_and_the_history(ashdown):
    chat = Chat.open(ashdown.counsel, label={"compartment": ashdown.id})
    chat.answer(RunnableLambda(lambda inputs: inputs["input"]) | CHAIN, "How much?", inputs={"input": "settlement"})
    assert [m.text for m in chat.history()] == ["How much?", "The settlement figure is quince."]
    turn = chat.answer(CHAIN | (lambda text: ashdown.screen() or text), "settlement")
    assert turn["status"] == "withheld"
    assert "answer" not in turn
    assert chat.history() == []


def test_history_leaves_out_what_the_gate_denies(ashdown):
    ashdown.add("Prefers mornings.", claim={"kind": "preference", "subject": "dana", "purposes": ["diary"]})
    chat, use = Chat.open(ashdown.counsel), {"subject": "dana", "purpose": "diary"}
    chat.answer(RingfenceRetriever(use=use) | quote, "mornings")
    assert [m.text for m in chat.history(use=use)] == ["mornings", "Prefers mornings."]
    assert chat.history(use=use | {"purpose": "marketing"}) == []
