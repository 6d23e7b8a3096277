"""Writes both clients' types from a server's OpenAPI document.

Run it as: clients/with-server python3 clients/generate.py
With --check it writes nothing, and fails if either file is out of date.
"""

import json
import keyword
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import urlopen

type Schema = dict[str, Any]

COMMAND = "clients/with-server python3 clients/generate.py"
BANNER = f"Generated from /openapi.json by `{COMMAND}`. Do not edit."

# The operations that the clients have a method for. Types that none of them reaches are left out.
OPERATIONS = """
    me broker_token add_item add_items list_items get_item withdraw_item add_file get_file retrieve
    open_conversation share_conversation list_conversations reload_conversation add_turn get_turn check_turns
    ask decide_use act
""".split()  # noqa: SIM905

# Query parameters that a method takes as one type.
PARAMETERS = {"add_file": "NewFile", "list_items": "ItemFilter", "withdraw_item": "Withdrawal"}


@dataclass
class Language:
    scalars: dict[str, str]
    array: str
    mapping: str
    enum: str
    between_values: str

    def type(self, schema: Schema) -> str:
        if "$ref" in schema:
            return name_of(schema)
        if "anyOf" in schema:
            return " | ".join(map(self.type, schema["anyOf"]))
        kind = schema["type"]
        if isinstance(kind, list):
            return " | ".join(self.type(schema | {"type": one}) for one in kind)
        if "enum" in schema and kind != "null":
            return self.enum % self.between_values.join(map(json.dumps, schema["enum"]))
        if kind == "array":
            return self.array % self.type(schema["items"])
        if kind == "object":
            return self.mapping % self.type(schema["additionalProperties"])
        return self.scalars[kind]


PYTHON = Language(
    {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"},
    array="list[%s]",
    mapping="dict[str, %s]",
    enum="Literal[%s]",
    between_values=", ",
)
TYPESCRIPT = Language(
    {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"},
    array="Array<%s>",
    mapping="Record<string, %s>",
    enum="%s",
    between_values=" | ",
)


def name_of(reference: Schema) -> str:
    return str(reference["$ref"]).rpartition("/")[2]


def types_of(document: Schema) -> dict[str, Schema]:
    """Returns the schemas that the operations reach, each after those that it refers to."""
    components = document["components"]["schemas"]
    del components["Ask"]["properties"]["stream"]  # the choice of method sets it
    types: dict[str, Schema] = {}

    def visit(node: object) -> None:
        if isinstance(node, dict) and "$ref" in node:
            if (name := name_of(node)) not in types:
                visit(components[name])
                types[name] = components[name]
        elif isinstance(node, dict | list):
            for child in node.values() if isinstance(node, dict) else node:
                visit(child)

    operations = {op["operationId"]: op for path in document["paths"].values() for op in path.values()}
    for name in OPERATIONS:
        visit(operations[name])
    for name, type_name in PARAMETERS.items():
        query = [p for p in operations[name]["parameters"] if p["in"] == "query" and p["name"] != "cursor"]
        types[type_name] = {"properties": {p["name"]: p["schema"] for p in query}}
    # Pages are hidden behind iterators.
    return {name: schema for name, schema in types.items() if not name.startswith("Page")}


def python(name: str, schema: Schema) -> str:
    if "properties" not in schema:
        return f"{name} = {PYTHON.type(schema)}"
    fields = {
        key: PYTHON.type(value) if key in schema.get("required", []) else f"NotRequired[{PYTHON.type(value)}]"
        for key, value in schema["properties"].items()
    }
    if any(map(keyword.iskeyword, fields)):
        return f'{name} = TypedDict("{name}", {{\n' + "".join(f'    "{k}": {v},\n' for k, v in fields.items()) + "})"
    return f"class {name}(TypedDict):" + "".join(f"\n    {k}: {v}" for k, v in fields.items())


def typescript(name: str, schema: Schema) -> str:
    if "properties" not in schema:
        return f"export type {name} = {TYPESCRIPT.type(schema)};"
    fields = (
        f"  {key}{'' if key in schema.get('required', []) else '?'}: {TYPESCRIPT.type(value)};\n"
        for key, value in schema["properties"].items()
    )
    return f"export type {name} = {{\n{''.join(fields)}}};"


def main() -> None:
    with urlopen(os.environ["RINGFENCE_URL"] + "/openapi.json") as reply:
        types = types_of(json.load(reply)).items()
    imports = "from typing import Literal, NotRequired, TypedDict"
    files = {
        "python/src/ringfence/schema.py": [f"# {BANNER}\n{imports}", *(python(*t) for t in types)],
        "typescript/src/schema.ts": [f"// {BANNER}", *(typescript(*t) for t in types)],
    }
    for name, parts in files.items():
        path, text = Path(__file__).parent / name, "\n\n".join(parts) + "\n"
        if "--check" not in sys.argv:
            path.write_text(text)
        elif path.read_text() != text:
            sys.exit(f"clients/{name} is out of date; run: {COMMAND}")


if __name__ == "__main__":
    main()
