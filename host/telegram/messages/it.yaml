cut: "[… il resto non è mostrato]"
no_file: "Non è stato possibile inviare qui l'intera proposta. Aprila nella console o con `neuron approvals show --full`."

outcome.done: "Fatto."
outcome.failed: "Non è riuscito:"
outcome.asks_again: "Serve un'altra approvazione."

help: "Ti invio ciò che richiede la tua approvazione. Usa i pulsanti, oppure rispondi sì o no a una richiesta."
stale: "Non puoi rispondere qui a questa richiesta. Non è stato fatto nulla."
node_away: "Il nodo che ha questa richiesta non risponde. La richiesta è ancora aperta: riprova più tardi."
too_late: "Già chiusa: {status}. Non è stato fatto altro."
forwarded: "Un messaggio inoltrato non decide nulla."
nothing_pending: "Nessuna richiesta attendeva questa risposta. Non è stato fatto nulla."
ambiguous: "Non so a quale richiesta ti riferisci. Usa i suoi pulsanti, oppure rispondi al suo messaggio."
