// For the tests: calls the plugin's hooks as opencode's types say that opencode does.
// Standard input is a list of [tool, args]. It prints, for each, null or why it was stopped.

import { json } from "node:stream/consumers";

import { NeuronPolicy } from "./neuron-policy.js";

const context = /** @type {import("@opencode-ai/plugin").PluginInput} */ ({
  directory: process.cwd(),
});
const hooks = await NeuronPolicy(context);
const stops = [];
for (const [tool, args] of /** @type {[string, object][]} */ (await json(process.stdin))) {
  const call = { tool, sessionID: "ses_1", callID: `call_${stops.length}` };
  try {
    await hooks["tool.execute.before"]?.(call, { args });
    await hooks["tool.execute.after"]?.({ ...call, args }, { title: "", output: "", metadata: {} });
    stops.push(null);
  } catch (error) {
    stops.push(String(error));
  }
}
console.log(JSON.stringify(stops));
