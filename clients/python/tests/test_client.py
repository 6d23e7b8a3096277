import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from conftest import Person
from ringfence import Ringfence, RingfenceError


def test_both_clients_types_are_up_to_date():
    subprocess.run([sys.executable, Path(__file__).parents[2] / "generate.py", "--check"], check=True)


def test_a_turn_is_read_only_while_its_sources_can_be(ashdown, birch):
    ann, bob = ashdown.counsel, birch.counsel
    conversation = ann.open_conversation()["id"]
    found = ann.retrieve(query="settlement", conversation_id=conversation)
    assert [r["item_id"] for r in found["results"]] == [ashdown.item]
    turn = ann.add_turn(conversation, question="How much?", answer="Quince.", cited=[ashdown.item])
    assert turn["label"]["compartment"] == ashdown.id
    assert ann.share_conversation(conversation, True)["shared"]
    assert [c["id"] for c in ann.conversations()] == [conversation]
    assert ann.turn(turn["id"])["answer"] == "Quince."
    assert (ann.check_turns([turn["id"]]), bob.check_turns([turn["id"]])) == ([turn["id"]], [])

    ashdown.screen()
    assert [t["status"] for t in ann.turns(conversation)] == ["withheld"]
    with pytest.raises(RingfenceError) as refused:
        ann.retrieve(query="settlement", conversation_id=conversation)
    assert (refused.value.status, refused.value.code) == (409, "conversation_sealed")


def test_batches_pages_and_withdrawal(ashdown):
    ann = ashdown.counsel
    *added, refused = ann.add_items(items=[*({"text": f"Note {n}"} for n in range(4)), {"text": ""}])
    assert refused["error"]["status"] == 422
    assert sorted(i["id"] for i in ann.items(limit=2)) == sorted([ashdown.item, *(a["id"] for a in added)])
    ann.withdraw_item(ashdown.item, keep_derived=True)
    assert list(ann.items(compartment=ashdown.id)) == []


def test_a_file_comes_back_as_it_went(ashdown):
    ann, name, data = ashdown.counsel, "R & D #1 + café.txt", "Clause 4: £20.\n".encode()
    owners = sorted([f"person:{ann.id}", "person:admin"])
    added = ann.add_file(data, name=name, compartment=ashdown.id, owner=owners)
    assert added["label"]["owners"] == owners
    assert (ann.item(added["id"])["title"], ann.file(added["id"])) == (name, data)


def test_a_repeated_key_writes_once(ashdown):
    first, again, other = (ashdown.add("Once.", idempotency_key=key) for key in "aab")
    assert first == again != other


def test_a_problem_names_its_field(admin):
    with pytest.raises(RingfenceError) as refused:
        admin.retrieve(query="anything", limit=201)
    assert (refused.value.status, refused.value.field) == (422, "limit")


def test_an_id_cannot_name_another_route(ashdown):
    for suffix in ("/label", "?", "#"):
        with pytest.raises(RingfenceError) as refused:
            ashdown.counsel.item(ashdown.item + suffix)
        assert refused.value.status == 404
    for dots in ("", ".", ".."):
        with pytest.raises(ValueError, match="an id cannot"):
            ashdown.counsel.item(dots)
    with pytest.raises(ValueError, match="must begin with /"):
        ashdown.counsel.request("GET", "0/v1/me")


def test_a_streamed_answer_is_the_stored_one(ashdown):
    ashdown.add("The deadline\u2028is Friday\u0085noon.")
    label, *deltas, last = ashdown.counsel.ask_stream(question="deadline")
    assert (label["event"], label["label"]["compartment"]) == ("label", ashdown.id)
    assert "".join(d["text"] for d in deltas) == last["turn"]["answer"]
    assert "Friday" in last["turn"]["answer"]
    assert "quince" in ashdown.counsel.ask(question="settlement", conversation_id=label["conversation_id"])["answer"]
    with pytest.raises(RingfenceError) as refused:
        next(ashdown.counsel.ask_stream(question=""))
    assert refused.value.status == 422


def test_uses_and_acts(admin, ashdown):
    ann = ashdown.counsel
    decided = ann.decide_use(items=[ashdown.item], use={"mode": "quote_attributed", "consequence": "low"})
    assert decided["decisions"][0]["mode"] == "quote_attributed"
    assert ann.act(action="file")["decision"] == "deny"
    Person(admin, ["grantor"]).request("POST", "/v1/grants", body={"holder": ann.id, "actions": ["file"]})
    assert ann.act(action="file")["decision"] == "allow"


def test_a_broker_asks_as_its_user(admin, ashdown):
    broker = Person(admin, ["broker"])
    with broker.on_behalf_of(person=ashdown.counsel.id) as ann:
        assert ann.me()["compartments"] == [ashdown.id]
    assert broker.me()["id"] == broker.id


def behind_proxy(reply):
    http = httpx.Client(transport=httpx.MockTransport(lambda _: reply), follow_redirects=True)
    return Ringfence("http://proxy.invalid", "token", http=http)


def test_a_redirect_is_not_followed():
    with pytest.raises(RingfenceError) as refused:
        behind_proxy(httpx.Response(307, headers={"Location": "/login"})).me()
    assert (refused.value.status, refused.value.code) == (307, "unexpected_reply")


@pytest.mark.parametrize(
    ("ending", "code"),
    [("", "incomplete_stream"), ('event: error\ndata: {"status":504,"code":"slow","detail":""}\n\n', "slow")],
)
def test_a_stream_that_is_cut_short_raises(ending, code):
    sent = f': ping\n\nevent: delta\ndata: {{"text":"£\u2028"}}\n\n{ending}'.encode()
    events = behind_proxy(httpx.Response(200, content=(bytes([b]) for b in sent))).ask_stream(question="?")
    assert next(events) == {"event": "delta", "text": "£\u2028"}
    with pytest.raises(RingfenceError) as refused:
        next(events)
    assert refused.value.code == code
