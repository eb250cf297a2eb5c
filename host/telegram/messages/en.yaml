cut: "[… the rest is not shown]"
no_file: "The whole proposal could not be sent here. Open it in the console, or with `neuron approvals show --full`."

outcome.done: "Done."
outcome.failed: "It failed:"
outcome.asks_again: "It needs one more approval."

help: "I send you what needs your approval. Use the buttons, or reply yes or no to a request."
stale: "This request cannot be answered here. Nothing was done."
node_away: "The node that holds this request does not answer. The request is still open: try again later."
too_late: "Already closed: {status}. Nothing more was done."
forwarded: "A forwarded message decides nothing."
nothing_pending: "No request was waiting for that answer. Nothing was done."
ambiguous: "I cannot tell which request you mean. Use its buttons, or reply to it."
