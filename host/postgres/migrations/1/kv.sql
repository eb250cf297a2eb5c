CREATE TABLE kv (
    storage text COLLATE "C" NOT NULL,
    kv_id text COLLATE "C" NOT NULL,
    sender text COLLATE "C" NOT NULL,
    -- UTF-8, which may hold NUL.
    key bytea NOT NULL,
    -- JSON, exactly as the neuron wrote it.
    value text NOT NULL,
    PRIMARY KEY (storage, kv_id, sender, key)
);

-- The size of each sender's keys and values in each store.
CREATE TABLE kv_totals (
    sender text COLLATE "C" NOT NULL,
    storage text COLLATE "C" NOT NULL,
    kv_id text COLLATE "C" NOT NULL,
    bytes bigint NOT NULL,
    PRIMARY KEY (sender, storage, kv_id)
);

-- Whether a commit took place, for a node that died or lost its connection before it was told.
-- A row that is not applied was written by recovery, and keeps that commit from arriving late.
CREATE TABLE kv_commits (
    node_id text COLLATE "C" NOT NULL,
    commit_id text COLLATE "C" NOT NULL,
    is_applied boolean NOT NULL,
    -- What undoes it, if that is not what the node expected.
    inverse text,
    decided_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (node_id, commit_id)
);
