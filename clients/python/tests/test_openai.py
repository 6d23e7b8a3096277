"""The official openai package against the server's chat routes."""

import openai
import pytest

from conftest import URL, Person

QUESTION = [{"role": "user", "content": "What is the settlement figure?"}]


def chat_as(person, **headers):
    return openai.OpenAI(base_url=f"{URL}/v1", api_key=person.token, default_headers=headers, max_retries=0)


def test_models_chat_and_streaming(ashdown):
    client = chat_as(ashdown.counsel)
    assert "ringfence" in [m.id for m in client.models.list()]
    reply = client.chat.completions.create(model="ringfence", messages=QUESTION, temperature=0)
    said = reply.choices[0].message.content
    assert "quince" in said
    assert reply.ringfence["label"]["compartment"] == ashdown.id

    messages = [*QUESTION, {"role": "assistant", "content": said}, {"role": "user", "content": "Which settlement?"}]
    with client.chat.completions.stream(model="ringfence", messages=messages) as stream:
        choice = stream.get_final_completion().choices[0]
    _, second = ashdown.counsel.turns(reply.ringfence["conversation_id"])
    assert (choice.message.content, choice.finish_reason) == (second["answer"], "stop")


def test_a_broker_must_say_who_is_asking(admin, ashdown, birch):
    broker = Person(admin, ["broker"])
    with pytest.raises(openai.AuthenticationError) as refused:
        chat_as(broker).chat.completions.create(model="ringfence", messages=QUESTION)
    assert refused.value.code == "no_identity"
    as_bob = chat_as(broker, **{"X-Ringfence-Person": birch.counsel.id})
    said = as_bob.chat.completions.create(model="ringfence", messages=QUESTION).choices[0].message.content
    assert birch.word in said
    assert ashdown.word not in said


def test_an_unknown_model_is_openais_error(ashdown):
    with pytest.raises(openai.NotFoundError) as refused:
        chat_as(ashdown.counsel).chat.completions.create(model="other", messages=QUESTION, stream=True)
    assert refused.value.code == "model_not_found"
