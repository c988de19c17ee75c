"""A server made with the SDK. It speaks stdio, or HTTP if it is given a port."""

import sys

from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("shop")


@server.tool()
async def issue_refund(order: str, context: Context) -> dict[str, str]:
    await context.report_progress(1, message=order)
    return {"status": "refunded"}


if len(sys.argv) > 1:
    server.run("streamable-http", port=int(sys.argv[1]))
else:
    server.run()
