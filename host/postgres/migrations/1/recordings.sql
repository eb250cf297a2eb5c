CREATE TABLE recordings (
    -- Empty for a call that was recorded on request. For a recent run, a keyed hash of its sender.
    shelf text COLLATE "C" NOT NULL,
    -- Ids sort by time.
    invocation_id text COLLATE "C" NOT NULL,
    started_at timestamptz NOT NULL,
    -- JSON: the neuron, its quotas and how the call ended.
    description bytea NOT NULL,
    tape bytea NOT NULL,
    PRIMARY KEY (shelf, invocation_id)
);
