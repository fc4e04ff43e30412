"""The tools of `trialbook mcp`, as a coding agent calls them."""

from collections.abc import Mapping

from mcp import Client, StdioServerParameters

from benchmarks.commands import environment
from benchmarks.data import verify
from benchmarks.timing import timed
from benchmarks.trialbook import COMMAND


async def time_tools(url: str, names: Mapping[str, str]) -> dict[str, float]:
    """The seconds of every tool, given what it requires from `names`."""
    given = {**names, "number": 0, "page": "cli"}
    seconds = {}
    server = StdioServerParameters(command=str(COMMAND), args=["mcp"], env=environment(url))
    async with Client(server) as client:
        for tool in (await client.list_tools()).tools:
            arguments = {name: given[name] for name in tool.input_schema.get("required", ())}
            seconds[tool.name], result = await timed(client.call_tool(tool.name, arguments))
            verify(f"fault of {tool.name}", result.is_error and result.content, False)
    return seconds
