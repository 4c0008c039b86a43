"""Through the SDK's real client, over the standard input and output of the real command."""

import asyncio
import os
import shutil
import sys

from mcp import Client, StdioServerParameters


def test_a_coding_agent_gets_compact_read_only_tools_and_fresh_answers(case, recordings):
    folder = case("upstream-rename") / "project"
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "dbt_why", "mcp"], cwd=folder, env=dict(os.environ)
    )

    async def session():
        async with Client(server) as client:

            async def text(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return result.is_error, result.content[0].text

            tools = (await client.list_tools()).tools
            assert {"explain", "ask", "audit", "playbook", "node", "lineage"} <= {tool.name for tool in tools}
            assert all(tool.annotations.read_only_hint and tool.description and tool.name != "probe" for tool in tools)

            _, diagnosis = await text("explain")
            assert "stg_orders renamed shipping_fee" in diagnosis and len(diagnosis) < 6000
            assert "division-by-zero" in (await text("explain", output="division by zero"))[1]
            assert "fct_orders failed" in (await text("ask", question="why was dim_customers skipped?"))[1]
            failed, reason = await text("node", name="profiles.yml")
            assert failed and "there is no node" in reason
            assert await text("audit", model="fct_orders") == (True, "audit has no argument model; it takes name")

            shutil.copytree(recordings / "zero-copies/project", folder, dirs_exist_ok=True)
            assert "division-by-zero" in (await text("explain"))[1]

    asyncio.run(session())
