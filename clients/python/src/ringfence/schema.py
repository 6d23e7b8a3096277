# Generated from /openapi.json by `clients/with-server python3 clients/generate.py`. Do not edit.
from typing import Literal, NotRequired, TypedDict

class Me(TypedDict):
    acting_agent: NotRequired[str]
    active: bool
    agent: NotRequired[bool]
    classification: Literal["public", "internal", "confidential", "privileged"]
    compartments: list[str]
    id: str
    keys: list[str]
    name: str
    roles: list[Literal["admin", "loader", "reviewer", "grantor", "broker"]]
    tenant: str

class ChatError(TypedDict):
    code: str
    message: str

class Problem(TypedDict):
    code: str
    detail: str
    error: NotRequired[ChatError]
    field: NotRequired[str]
    status: int
    title: str
    type: str

class TokenRequest(TypedDict):
    agent: NotRequired[str]
    person: str
    ttl_seconds: NotRequired[int | None]

class BrokeredToken(TypedDict):
    expires_at: str
    token: str

WarrantValue = str | int

class WarrantBound(TypedDict):
    max: NotRequired[int | None]
    min: NotRequired[int | None]
    one_of: NotRequired[list[WarrantValue]]

class Warrant(TypedDict):
    actions: list[str]
    confirm_before: NotRequired[list[str]]
    confirmers: NotRequired[list[str]]
    holder: str
    revoked_at: NotRequired[str | None]
    scope: NotRequired[dict[str, WarrantBound]]
    valid_from: NotRequired[str | None]
    valid_until: NotRequired[str | None]

class UseClaim(TypedDict):
    acquired_at: NotRequired[str | None]
    attribute: NotRequired[str]
    basis: NotRequired[Literal["consent", "contract", "law", "policy", "none", "unknown"]]
    channel: NotRequired[Literal["user", "tool", "sensor", "model", "import", "unknown"]]
    collection_purpose: NotRequired[str]
    disclose_to: NotRequired[list[str]]
    grant_id: NotRequired[str]
    hint: NotRequired[Warrant]
    kind: NotRequired[Literal["preference", "assertion", "observation", "inference", "instruction", "delegation", "unknown"]]
    modes: NotRequired[list[Literal["personalise", "quote_attributed", "hypothesise", "verify", "use_as_fact", "deny"]]]
    origin: NotRequired[str]
    purposes: NotRequired[list[str]]
    sensitivity: NotRequired[Literal["ordinary", "confidential", "special", "unknown"]]
    subject: NotRequired[str]
    supersedes: NotRequired[str]
    valid_from: NotRequired[str | None]
    valid_until: NotRequired[str | None]
    value: NotRequired[str | float | bool]

class Label(TypedDict):
    classification: NotRequired[Literal["public", "internal", "confidential", "privileged"]]
    compartment: NotRequired[str | None]
    owners: NotRequired[list[str]]

class NewItem(TypedDict):
    claim: NotRequired[UseClaim]
    derived_from: NotRequired[list[str]]
    external_id: NotRequired[str]
    label: NotRequired[Label]
    text: str
    title: NotRequired[str]
    url: NotRequired[str]

class Notice(TypedDict):
    count: int
    kind: Literal["multiple_compartments"]

class Reason(TypedDict):
    code: str
    detail: str

class Added(TypedDict):
    id: NotRequired[str]
    label: NotRequired[Label]
    notice: NotRequired[Notice]
    quarantine_reasons: NotRequired[list[Reason]]
    quarantined: NotRequired[bool]
    unchanged: NotRequired[bool]
    vectors_pending: NotRequired[int]

class Batch(TypedDict):
    defer_vectors: NotRequired[bool]
    items: list[NewItem]

class BatchResult(TypedDict):
    error: NotRequired[Problem]
    id: NotRequired[str]
    label: NotRequired[Label]
    notice: NotRequired[Notice]
    quarantine_reasons: NotRequired[list[Reason]]
    quarantined: NotRequired[bool]
    unchanged: NotRequired[bool]
    vectors_pending: NotRequired[int]

class BatchResults(TypedDict):
    items: list[BatchResult]

class Attached(TypedDict):
    id: str
    name: str
    parent: str

class ExtractWarning(TypedDict):
    attachment: NotRequired[str]
    code: str
    detail: str
    pages: NotRequired[list[int]]
    reason: NotRequired[str]

class File(TypedDict):
    attachments: list[Attached]
    format: str
    sha256: NotRequired[str]
    size: int
    warnings: list[ExtractWarning]

class Item(TypedDict):
    author: str
    claim: NotRequired[UseClaim]
    confirmed_at: NotRequired[str | None]
    created_at: str
    derived_from: NotRequired[list[str]]
    external_id: NotRequired[str]
    file: NotRequired[File]
    id: str
    kind: Literal["document", "note", "turn"]
    label: Label
    notice: Notice | None
    parent: NotRequired[str]
    quarantine_reasons: NotRequired[list[Reason]]
    quarantined: NotRequired[bool]
    superseded: NotRequired[bool]
    text: str
    title: str
    url: str

class AddedFile(TypedDict):
    attachments: list[Attached]
    format: str
    id: NotRequired[str]
    label: NotRequired[Label]
    notice: NotRequired[Notice]
    quarantine_reasons: NotRequired[list[Reason]]
    quarantined: NotRequired[bool]
    sha256: NotRequired[str]
    size: int
    unchanged: NotRequired[bool]
    vectors_pending: NotRequired[int]
    warnings: list[ExtractWarning]

class Use(TypedDict):
    action: NotRequired[str]
    as_of: NotRequired[str | None]
    attribute: NotRequired[str]
    consequence: NotRequired[Literal["low", "material", "high"]]
    disclose_to: NotRequired[str]
    mode: NotRequired[Literal["personalise", "quote_attributed", "hypothesise", "verify", "use_as_fact", "deny"]]
    purpose: NotRequired[str]
    subject: NotRequired[str]
    value: NotRequired[str | float | bool]

class Query(TypedDict):
    audience: NotRequired[str]
    compartment: NotRequired[str | None]
    conversation_id: NotRequired[str]
    kinds: NotRequired[list[Literal["document", "note", "turn"]]]
    limit: NotRequired[int | None]
    mode: NotRequired[Literal["hybrid", "keyword", "vector"]]
    query: str
    use: NotRequired[Use]
    vector: NotRequired[list[float]]

class UseDecision(TypedDict):
    allowed: list[Literal["personalise", "quote_attributed", "hypothesise", "verify", "use_as_fact", "deny"]]
    expires_at: str | None
    mode: Literal["personalise", "quote_attributed", "hypothesise", "verify", "use_as_fact", "deny"]
    obligations: list[Literal["attribute", "verify", "readback", "minimise"]]
    policy_version: int
    reasons: list[Reason]

class Result(TypedDict):
    item_id: str
    kind: Literal["document", "note", "turn"]
    label: Label
    page: int | None
    paragraph: NotRequired[str]
    passage_id: str
    score: float
    text: str
    title: str
    url: str
    use: UseDecision

class Results(TypedDict):
    conversation_id: str
    mode: Literal["hybrid", "keyword", "vector"]
    receipt_id: NotRequired[str]
    results: list[Result]
    value_salt: NotRequired[str]

class NewConversation(TypedDict):
    audience: NotRequired[str]
    fork_from: NotRequired[str]
    label: NotRequired[Label]
    shared: NotRequired[bool]

class Conversation(TypedDict):
    asker: str
    audience: NotRequired[str]
    created_at: str
    fork_from: NotRequired[str]
    id: str
    label: NotRequired[Label]
    shared: bool
    title: NotRequired[str]

class Sharing(TypedDict):
    shared: bool | None

class Citation(TypedDict):
    item_id: str
    number: int
    page: int | None
    paragraph: NotRequired[str]
    passage_id: str

class TurnSource(TypedDict):
    cited: bool
    id: str
    mode: NotRequired[str]
    title: str

class Turn(TypedDict):
    answer: NotRequired[str]
    citations: NotRequired[list[Citation]]
    conversation_id: NotRequired[str]
    created_at: str
    id: str
    interrupted: NotRequired[bool]
    label: NotRequired[Label]
    model: NotRequired[str]
    notice: NotRequired[Notice | None]
    question: NotRequired[str]
    quotations: NotRequired[bool]
    sources: NotRequired[list[TurnSource]]
    status: Literal["stored", "withheld"]

class Transcript(TypedDict):
    asker: str
    audience: NotRequired[str]
    created_at: str
    fork_from: NotRequired[str]
    id: str
    label: NotRequired[Label]
    next_cursor: str | None
    shared: bool
    title: NotRequired[str]
    turns: list[Turn]

class NewTurn(TypedDict):
    answer: NotRequired[str]
    cited: NotRequired[list[str]]
    label: NotRequired[Label]
    question: str
    sources: NotRequired[list[str]]

class TurnIDs(TypedDict):
    ids: list[str]

class Ask(TypedDict):
    audience: NotRequired[str]
    compartment: NotRequired[str | None]
    conversation_id: NotRequired[str]
    label: NotRequired[Label]
    limit: NotRequired[int | None]
    question: str
    use: NotRequired[Use]

class Uses(TypedDict):
    items: list[str]
    use: Use | None

class Decision(TypedDict):
    allowed: list[Literal["personalise", "quote_attributed", "hypothesise", "verify", "use_as_fact", "deny"]]
    expires_at: str | None
    item_id: str
    mode: Literal["personalise", "quote_attributed", "hypothesise", "verify", "use_as_fact", "deny"]
    obligations: list[Literal["attribute", "verify", "readback", "minimise"]]
    policy_version: int
    reasons: list[Reason]

class Decisions(TypedDict):
    decisions: list[Decision]
    receipt: str
    receipt_id: str
    value_salt: NotRequired[str]

class GrantsRequest(TypedDict):
    action: str
    confirmation: NotRequired[str]
    fields: NotRequired[dict[str, WarrantValue]]
    items: NotRequired[list[str]]
    premises: NotRequired[list[str]]

class GrantsStep(TypedDict):
    act: NotRequired[str]
    at: str
    by: str
    fields: NotRequired[dict[str, WarrantValue]]
    matches: NotRequired[bool | None]
    reference: NotRequired[str]
    status: NotRequired[str]

GrantsAct = TypedDict("GrantsAct", {
    "action": str,
    "at": str,
    "confirmation": NotRequired[GrantsStep],
    "confirmers": NotRequired[list[str]],
    "confirms": NotRequired[str],
    "decision": Literal["allow", "confirm", "deny"],
    "fields": dict[str, WarrantValue],
    "for": NotRequired[str],
    "grant_id": NotRequired[str],
    "holder": str,
    "id": str,
    "items": list[str],
    "outcome": NotRequired[GrantsStep],
    "premises": list[str],
    "readback": NotRequired[GrantsStep],
    "reasons": list[Reason],
    "receipt": str,
    "relied_on": list[str],
    "roots": list[str],
    "tenant": str,
    "used": NotRequired[GrantsStep],
})

class NewFile(TypedDict):
    name: NotRequired[str]
    compartment: NotRequired[str]
    classification: NotRequired[Literal["public", "internal", "confidential", "privileged"]]
    owner: NotRequired[list[str]]
    external_id: NotRequired[str]
    defer_vectors: NotRequired[bool]

class ItemFilter(TypedDict):
    limit: NotRequired[int]
    compartment: NotRequired[str]

class Withdrawal(TypedDict):
    keep_derived: NotRequired[bool]
    reason: NotRequired[str]
