// An MCP server on the TypeScript SDK, whose two tools differ only in letter case.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

// Real servers print such lines where only JSON-RPC belongs.
console.log("starting");

const server = new McpServer({ name: "other", version: "1.0.0" });
for (const name of ["getUser", "getuser"]) {
  server.registerTool(name, {}, async () => ({ content: [{ type: "text", text: name }] }));
}
await server.connect(new StdioServerTransport());
