// Lists the tools and pays one refund in each way that the SDKs can connect, and prints what it saw.
const current = { ...require("@modelcontextprotocol/client"), ...require("@modelcontextprotocol/client/stdio") };
const first = {
  ...require("@modelcontextprotocol/sdk/client/index.js"),
  ...require("@modelcontextprotocol/sdk/client/stdio.js"),
  ...require("@modelcontextprotocol/sdk/client/streamableHttp.js"),
};

async function refund(client, transport) {
  await client.connect(transport);
  const seen = [client.getNegotiatedProtocolVersion?.() ?? "v1", (await client.listTools()).tools[0].name];
  for (const order of [1, "A-1"]) {
    const call = client.callTool({ name: "issue_refund", arguments: { order } });
    seen.push(await call.then((result) => (result.isError ? "isError" : result.structuredContent), (e) => e.code));
  }
  console.log(JSON.stringify(seen));
  await client.close();
}

(async () => {
  for (const mode of process.argv.slice(2)) {
    const sdk = mode === "v1" ? first : current;
    const client = () => new sdk.Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
    await refund(client(), new sdk.StreamableHTTPClientTransport(new URL(process.env.SHOP_URL)));
    await refund(client(), new sdk.StdioClientTransport({ command: process.env.SHOP_COMMAND }));
  }
})();
