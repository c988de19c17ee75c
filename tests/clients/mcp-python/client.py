"""Lists the tools and pays one refund in each way that the SDK can connect, and prints what it saw."""

import asyncio
import json
import os
import sys

from mcp import Client, MCPError, StdioServerParameters


async def refund(server, mode):
    async with Client(server, mode=mode) as client:
        tools = await client.list_tools()
        seen = [client.protocol_version, tools.tools[0].name]
        for arguments in ({"order": 1}, {"order": "A-1"}):
            try:
                result = await client.call_tool("issue_refund", arguments)
                seen.append("isError" if result.is_error else result.structured_content)
            except MCPError as error:
                seen.append(error.code)
        print(json.dumps(seen))


for mode in sys.argv[1:]:
    for server in (os.environ["SHOP_URL"], StdioServerParameters(command=os.environ["SHOP_COMMAND"])):
        asyncio.run(refund(server, mode))
