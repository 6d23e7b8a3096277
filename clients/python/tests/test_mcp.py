"""The official mcp package against /mcp."""

import asyncio

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from conftest import URL


def test_an_agent_retrieves_and_stores_until_it_is_screened(ashdown, birch):
    async def work():
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {ashdown.counsel.token}"}, timeout=60) as http,
            Client(streamable_http_client(f"{URL}/mcp", http_client=http)) as client,
        ):
            assert {"retrieve", "store", "use", "act"} <= {tool.name for tool in (await client.list_tools()).tools}
            found = await client.call_tool("retrieve", {"query": "settlement"})
            assert ashdown.word in found.content[0].text
            assert birch.word not in found.content[0].text

            here = {"conversation_id": found.structured_content["conversation_id"]}
            stored = await client.call_tool("store", here | {"question": "How much?", "answer": "Quince."})
            turn = ashdown.counsel.turn(stored.structured_content["id"])
            assert [source["id"] for source in turn["sources"]] == [ashdown.item]

            ashdown.screen()
            refused = await client.call_tool("retrieve", here | {"query": "settlement"})
            assert (refused.is_error, refused.structured_content["code"]) == (True, "conversation_sealed")

    asyncio.run(work())
