-- The audit log. Each entry's keyed hash covers the entry before it in its chain.
CREATE TABLE audit (
    id bigint PRIMARY KEY,
    chain bigint NOT NULL,
    position bigint NOT NULL,
    -- Microseconds since the Unix epoch.
    at bigint NOT NULL,
    event text NOT NULL,
    neuron text,
    sender text,
    trace text,
    detail text NOT NULL,
    previous bytea NOT NULL,
    hash bytea NOT NULL
);
CREATE INDEX audit_by_position ON audit (chain, position);
CREATE INDEX acts_by_time ON audit (at) WHERE chain = 0;

-- Where the chains end, sealed with the audit key. Writers take turns by locking this one row.
CREATE TABLE audit_head (
    is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    sealed bytea NOT NULL
);
