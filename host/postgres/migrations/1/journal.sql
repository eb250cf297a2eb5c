-- A journal or kv store is named by `storage`, which is a neuron's name or `.runs/NAME`, and by
-- `kv_id`, which tells a neuron from a removed namesake.

-- The stores whose neurons are no longer installed. See `mark_store`.
CREATE TABLE retired_stores (
    storage text COLLATE "C" NOT NULL,
    kv_id text COLLATE "C" NOT NULL,
    state text NOT NULL CHECK (state IN ('extinct', 'removed', 'purged')),
    PRIMARY KEY (storage, kv_id)
);

-- An invocation id carries its start, so `started_at` also serves to find a call by its id.
CREATE TABLE invocations (
    storage text COLLATE "C" NOT NULL,
    kv_id text COLLATE "C" NOT NULL,
    node_id text,
    invocation_id text COLLATE "C" NOT NULL,
    trace_id text COLLATE "C" NOT NULL,
    started_at timestamptz NOT NULL,
    duration_ms bigint NOT NULL,
    outcome text NOT NULL,
    error_class text,
    input_hash text,
    goal_hash text,
    gap_pre float8,
    gap_post float8,
    cost_cents float8 NOT NULL DEFAULT 0,
    sender text COLLATE "C" NOT NULL DEFAULT '',
    version text NOT NULL DEFAULT '',
    digest text NOT NULL DEFAULT '',
    duration_us bigint NOT NULL DEFAULT 0,
    cpu_us bigint NOT NULL DEFAULT 0,
    fuel bigint NOT NULL DEFAULT 0,
    peak_memory_bytes bigint NOT NULL DEFAULT 0,
    output_bytes bigint NOT NULL DEFAULT 0,
    written_bytes bigint NOT NULL DEFAULT 0,
    verdict text,
    via text,
    rule text,
    depth bigint NOT NULL DEFAULT 0,
    parent_id text,
    parent_neuron text,
    effect_classes text,
    touched text,
    touched_omitted bigint NOT NULL DEFAULT 0,
    changed_total bigint,
    changed_paths text,
    -- What the row counts for against its sender's limit.
    bytes bigint NOT NULL DEFAULT 330,
    -- The order of writing, which orders the calls that started in one microsecond.
    position bigint GENERATED ALWAYS AS IDENTITY,
    PRIMARY KEY (storage, kv_id, started_at, invocation_id)
);
-- The condition always holds, and only the queries over all journals state it. A query for one
-- journal could otherwise choose this index, and read through every later call of the others.
CREATE INDEX invocations_by_time ON invocations (started_at) WHERE depth >= 0;
CREATE INDEX invocations_by_trace ON invocations (trace_id);

CREATE VIEW changes AS
    SELECT storage, kv_id, position, changed_total AS total, changed_paths AS paths
    FROM invocations WHERE changed_total IS NOT NULL;

CREATE TABLE co_activations (
    storage text COLLATE "C" NOT NULL,
    kv_id text COLLATE "C" NOT NULL,
    trace_id text COLLATE "C" NOT NULL,
    peer_name text COLLATE "C" NOT NULL,
    direction text NOT NULL,
    observed_at timestamptz NOT NULL
);
CREATE INDEX co_activations_by_time ON co_activations (storage, kv_id, observed_at);

CREATE TABLE refusals (
    storage text COLLATE "C" NOT NULL,
    kv_id text COLLATE "C" NOT NULL,
    -- Its start, in seconds since the Unix epoch.
    hour bigint NOT NULL,
    sender text COLLATE "C" NOT NULL,
    error_class text NOT NULL,
    calls bigint NOT NULL,
    PRIMARY KEY (storage, kv_id, hour, sender, error_class)
);

-- The sums of `invocations`, so that no listing has to count rows. Add up all slots: with a single
-- row, each call would wait for the flush of the call before it.
CREATE TABLE journal_totals (
    storage text COLLATE "C" NOT NULL,
    kv_id text COLLATE "C" NOT NULL,
    sender text COLLATE "C" NOT NULL,
    slot integer NOT NULL,
    calls bigint NOT NULL,
    successes bigint NOT NULL,
    bytes bigint NOT NULL,
    last_started_at timestamptz NOT NULL,
    -- How far the sender was over the limit when the journal was moved here. It keeps that much.
    allowance bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (storage, kv_id, sender, slot)
) WITH (fillfactor = 50);

-- Adds the rows in `changed` to the totals, times the trigger's argument. It names the schema, so
-- that it also works for an operator who deletes rows by hand.
CREATE FUNCTION count_invocations() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    factor integer := TG_ARGV[0];
    part record;
    free_slot integer;
BEGIN
    FOR part IN
        SELECT storage, kv_id, sender, sum(bytes) AS bytes, max(started_at) AS last_started_at,
            count(*) FILTER (WHERE verdict IS DISTINCT FROM 'dry_run') AS calls,
            count(*) FILTER (WHERE verdict IS DISTINCT FROM 'dry_run' AND outcome = 'success') AS successes
        FROM changed GROUP BY storage, kv_id, sender
    LOOP
        -- The first slot that no other transaction uses. Journals share 64 sets of these locks,
        -- since the server has room for only a few thousand.
        free_slot := 0;
        WHILE NOT pg_try_advisory_xact_lock(1852440576 + (hashtext(part.storage || part.sender) & 63), free_slot) LOOP
            free_slot := free_slot + 1;
        END LOOP;
        INSERT INTO neuron_host.journal_totals AS totals
        VALUES (part.storage, part.kv_id, part.sender, free_slot, factor * part.calls,
            factor * part.successes, factor * part.bytes, part.last_started_at)
        ON CONFLICT (storage, kv_id, sender, slot) DO UPDATE SET
            calls = totals.calls + excluded.calls,
            successes = totals.successes + excluded.successes,
            bytes = totals.bytes + excluded.bytes,
            last_started_at = greatest(totals.last_started_at, excluded.last_started_at);
    END LOOP;
    RETURN NULL;
END $$;

CREATE TRIGGER count_inserted AFTER INSERT ON invocations REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_invocations(1);
CREATE TRIGGER count_deleted AFTER DELETE ON invocations REFERENCING OLD TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_invocations('-1');
CREATE TRIGGER count_after_update AFTER UPDATE ON invocations REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_invocations(1);
CREATE TRIGGER count_before_update AFTER UPDATE ON invocations REFERENCING OLD TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_invocations('-1');

-- Notes what has become of a neuron: `live`, `extinct`, `removed`, or `purged`, which deletes its
-- journal and kv. The lock waits for the kv commits that have already found the store in place.
CREATE FUNCTION mark_store(name text, id text, new_state text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('neuron_host.store'), hashtext(name));
    DELETE FROM retired_stores WHERE storage = name AND kv_id = id;
    IF new_state <> 'live' THEN
        INSERT INTO retired_stores VALUES (name, id, new_state);
    END IF;
    IF new_state = 'purged' THEN
        DELETE FROM invocations WHERE storage = name AND kv_id = id;
        DELETE FROM co_activations WHERE storage = name AND kv_id = id;
        DELETE FROM refusals WHERE storage = name AND kv_id = id;
        DELETE FROM journal_totals WHERE storage = name AND kv_id = id;
        DELETE FROM kv WHERE storage = name AND kv_id = id;
        DELETE FROM kv_totals WHERE storage = name AND kv_id = id;
    END IF;
END $$;
