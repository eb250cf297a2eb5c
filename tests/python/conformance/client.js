// The official TypeScript client on `neuron mcp`, driven by one JSON command a line.
import { createInterface } from "node:readline";

const [version, command] = process.argv.slice(2);
const modules =
  version === "1"
    ? ["@modelcontextprotocol/sdk/client/index.js", "@modelcontextprotocol/sdk/client/stdio.js"]
    : ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"];
const [{ Client }, { StdioClientTransport }] = await Promise.all(modules.map((name) => import(name)));

const options = { capabilities: { elicitation: { form: {} } } };
if (version === "2-current") options.versionNegotiation = { mode: { pin: "2026-07-28" } };
const client = new Client({ name: "typescript", version }, options);

// What the person does with each question in turn. With none left, they never answer.
const answers = [];
const elicit =
  version === "1"
    ? (await import("@modelcontextprotocol/sdk/types.js")).ElicitRequestSchema
    : "elicitation/create";
let giveUp;
client.setRequestHandler(elicit, () => answers.shift() ?? new Promise((_, reject) => (giveUp = reject)));

const transport = new StdioClientTransport({ command, args: ["mcp"], env: process.env });
await client.connect(transport);

const commands = {
  list: () => client.listTools(),
  call({ name, arguments: given, answer, timeout }) {
    if (answer) answers.push(answer);
    const params = { name, arguments: given };
    // In the current revision no request is open while the person thinks, so none can time out.
    if (timeout && version === "2-current") setTimeout(() => giveUp(new Error("timed out")), timeout);
    return version === "1" ? client.callTool(params, undefined, { timeout }) : client.callTool(params, { timeout });
  },
};
for await (const line of createInterface({ input: process.stdin })) {
  const { run, ...given } = JSON.parse(line);
  console.log(JSON.stringify(await commands[run](given).catch((error) => ({ thrown: `${error}` }))));
}
await client.close();
process.exit(0);
