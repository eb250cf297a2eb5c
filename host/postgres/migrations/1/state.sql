-- Times are in microseconds since the Unix epoch, unless a comment says seconds. A column called
-- `place` numbers the rows in the order in which they were added.

CREATE TABLE tokens (
    place bigint GENERATED ALWAYS AS IDENTITY,
    id text PRIMARY KEY,
    hash bytea NOT NULL UNIQUE,
    info text NOT NULL
);
CREATE TABLE grants (
    place bigint GENERATED ALWAYS AS IDENTITY,
    id text PRIMARY KEY,
    expires_at bigint,
    terms text NOT NULL
);
-- An effect or a scope may be too long for an index. Writers take turns, and add each only once.
CREATE TABLE never_list (
    place bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sender text NOT NULL,
    effect text NOT NULL,
    created_at bigint NOT NULL,
    reason text
);
CREATE TABLE escalations (place bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, scope text NOT NULL);

CREATE TABLE marks (
    key text PRIMARY KEY,
    kind text NOT NULL,
    sender text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    sources text NOT NULL,
    expires_at bigint
);
-- Names ignore the case of ASCII letters, as some file systems do.
CREATE INDEX marked_files ON marks (left(lower(name), 256)) WHERE kind = 'file';
CREATE INDEX expiring_marks ON marks (expires_at) WHERE expires_at IS NOT NULL;
-- A moment by which the first of the present marks was committed. It is null until that is known.
CREATE TABLE first_mark (
    is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    committed_by timestamptz
);
INSERT INTO first_mark (committed_by) VALUES ('epoch');

CREATE TABLE proposals (
    place bigint GENERATED ALWAYS AS IDENTITY,
    id text PRIMARY KEY,
    sender text NOT NULL,
    trace text,
    neuron text NOT NULL,
    status text NOT NULL,
    expires_at bigint NOT NULL,
    lifetime bigint NOT NULL,
    closed_at bigint,
    -- The name of files that `node` keeps for it.
    staged text,
    staged_bytes bigint NOT NULL,
    binding bytea NOT NULL,
    shown text NOT NULL,
    outcome text,
    review text,
    payload text,
    node text NOT NULL
);
CREATE INDEX proposals_by_sender ON proposals (sender, status);
CREATE INDEX pending_proposals ON proposals (expires_at) WHERE status = 'pending';
CREATE INDEX closed_proposals ON proposals (closed_at) WHERE closed_at IS NOT NULL;
CREATE INDEX staged_proposals ON proposals (node) WHERE staged IS NOT NULL;

CREATE TABLE idempotency_keys (
    place bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sender text NOT NULL,
    key text NOT NULL,
    request bytea NOT NULL,
    at bigint NOT NULL,
    bytes bigint NOT NULL,
    result text,
    UNIQUE (sender, key)
);
CREATE INDEX idempotency_keys_by_time ON idempotency_keys (at);
CREATE TABLE idempotency_bytes (sender text PRIMARY KEY, bytes bigint NOT NULL);
CREATE FUNCTION count_idempotency_bytes() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO idempotency_bytes AS held
    VALUES (coalesce(new.sender, old.sender), coalesce(new.bytes, 0) - coalesce(old.bytes, 0))
    ON CONFLICT (sender) DO UPDATE SET bytes = held.bytes + excluded.bytes;
    RETURN NULL;
END $$;
CREATE TRIGGER count_bytes AFTER INSERT OR UPDATE OR DELETE ON idempotency_keys
    FOR EACH ROW EXECUTE FUNCTION count_idempotency_bytes();

CREATE TABLE decisions (
    place bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at bigint NOT NULL,
    sender text NOT NULL,
    -- Counts its sender's decisions.
    number bigint NOT NULL,
    would_block boolean NOT NULL,
    strike_against text,
    record text NOT NULL
);
CREATE INDEX decisions_by_sender ON decisions (sender, number);
CREATE INDEX decisions_held_back ON decisions (place) WHERE would_block;
CREATE INDEX strikes ON decisions (strike_against, at) WHERE strike_against IS NOT NULL;

CREATE TABLE failures (
    place bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at bigint NOT NULL,
    sender text NOT NULL,
    neuron text NOT NULL,
    has_run boolean NOT NULL,
    invocation text NOT NULL,
    trace text NOT NULL,
    outcome text NOT NULL,
    failure text NOT NULL
);
CREATE INDEX failures_by_sender ON failures (sender, neuron, has_run);
CREATE INDEX failures_by_time ON failures (at);

CREATE TABLE used_packages (name text PRIMARY KEY);

-- Waits until no other transaction has this turn, and keeps it until this one ends.
CREATE FUNCTION take_turn(kind text, name text) RETURNS void LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock(hashtext(kind), hashtext(name))
$$;
