-- The node whose workspace was moved here, if any.
ALTER TABLE store ADD moved_from text;

-- Each topic counts its changes, so that a node can tell cheaply whether its copy is current.
CREATE TABLE revisions (
    topic text PRIMARY KEY,
    number bigint NOT NULL DEFAULT 0,
    -- Random, so that a restored backup never passes for the state that it replaced.
    nonce bigint NOT NULL DEFAULT 0
);
INSERT INTO revisions (topic) VALUES ('standing'), ('policy'), ('catalogue'), ('secrets'), ('marks');

-- Locks the topic until the transaction ends. To avoid deadlocks, call it before any audit entry.
CREATE FUNCTION bump(changed text) RETURNS bigint LANGUAGE sql AS $$
    SELECT pg_notify('neuron_host_revisions', changed);
    UPDATE revisions SET number = number + 1, nonce = (random() * 9e18)::bigint
    WHERE topic = changed RETURNING number;
$$;

CREATE FUNCTION signal(message text) RETURNS void LANGUAGE sql AS $$
    SELECT pg_notify('neuron_host_signals', message);
$$;

-- The number of each topic, in the order of their names, and then the nonce of each.
CREATE VIEW all_revisions AS
    SELECT array_agg(number ORDER BY topic) || array_agg(nonce ORDER BY topic) AS revisions FROM revisions;

-- Where each node's directory was last opened, so that a copy of it cannot run beside it.
CREATE TABLE node_places (node text PRIMARY KEY, place text NOT NULL, opened_at timestamptz NOT NULL);
