// An opencode plugin that has neuron-host's policy judge each tool call before it runs.
// Copy it to `.opencode/plugins/`, and set NEURON_URL and NEURON_TOKEN.

const DEFAULT_URL = "http://127.0.0.1:7878";
// The server answers within 2.5 s, with a denial if it must.
const TIMEOUT_MS = 10_000;

/** @type {import("@opencode-ai/plugin").Plugin} */
export const NeuronPolicy = async ({ directory }) => {
  const url = (process.env.NEURON_URL ?? DEFAULT_URL).replace(/\/+$/, "");
  const token = process.env.NEURON_TOKEN ?? "";

  /**
   * @param {string} path
   * @param {object} body
   * @returns {Promise<any>}
   */
  async function post(path, body) {
    const response = await fetch(url + path, {
      method: "POST",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: JSON.stringify(body),
      redirect: "error",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (!response.ok) throw new Error(`status ${response.status}`);
    return response.json();
  }

  return {
    // opencode runs the tool unless this throws. The arguments are in the second parameter.
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      const request = { tool, args: { cwd: directory, ...args }, session_ref: sessionID };
      const decision = await post("/policy/decide", request).catch((error) => {
        throw new Error(`neuron-host at ${url} gave no decision, so nothing may run: ${error}`);
      });
      if (decision?.effect === "allow" || decision?.enforced === false) return;
      if (decision?.effect === "ask") {
        // A plugin has no way to put a question to the person.
        throw new Error(
          `neuron-host policy: this needs a person (${decision.reason}). ` +
            "Ask the user to do it, or to allow it in policy.yaml.",
        );
      }
      throw new Error(`neuron-host policy: denied (${decision?.reason ?? "no reason was given"}).`);
    },

    // The tool has run, so a failed report must not fail it. Results are never sent.
    "tool.execute.after": async ({ tool, sessionID }) => {
      const event = { phase: "after", tool, session_ref: sessionID };
      await post("/workstation/tool-event", event).catch(() => {});
    },
  };
};
