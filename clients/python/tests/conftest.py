"""Fictional people and matters on the server that clients/with-server starts."""

import os
import subprocess
import uuid
from dataclasses import dataclass

import httpx
import pytest

from ringfence import Ringfence

URL = os.environ.get("RINGFENCE_URL")
if not URL or "RINGFENCE_BINARY" not in os.environ:
    raise pytest.UsageError("run the tests under clients/with-server")

HTTP = httpx.Client(timeout=60)


def token(person):
    return subprocess.check_output([os.environ["RINGFENCE_BINARY"], "token", "--person", person], text=True).strip()


class Person(Ringfence):
    def __init__(self, admin, roles=()):
        self.id = f"{uuid.uuid4().hex}@chambers.example"
        fields = {"name": "Fictional", "classification": "privileged", "roles": list(roles)}
        admin.request("PUT", "/v1/people/{}", self.id, body=fields)
        self.token = token(self.id)
        super().__init__(URL, self.token, http=HTTP)


@dataclass
class Matter:
    """One barrister's matter, with one document that says `word`."""

    admin: Ringfence
    word: str

    def __post_init__(self):
        self.id, self.counsel = uuid.uuid4().hex, Person(self.admin)
        self.admin.request("PUT", "/v1/compartments/{}", self.id, body={"name": "Fictional", "sensitivity": 1})
        self.admin.request("PUT", "/v1/compartments/{}/clearances/{}", self.id, self.counsel.id)
        self.item = self.add(f"The settlement figure is {self.word}.")

    def add(self, text, **fields):
        return self.counsel.add_item(title="Advice", text=text, label={"compartment": self.id}, **fields)["id"]

    def screen(self):
        self.admin.request("PUT", "/v1/compartments/{}/screens/{}", self.id, self.counsel.id, body={"reason": "Moved"})


@pytest.fixture(scope="session")
def admin():
    with Ringfence(URL, token("admin")) as client:
        yield client


@pytest.fixture
def ashdown(admin):
    return Matter(admin, "quince")


@pytest.fixture
def birch(admin):
    return Matter(admin, "medlar")
