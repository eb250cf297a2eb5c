-- What tells the nodes' keys from any others, by the name of each key's file. No key is stored.
CREATE TABLE key_fingerprints (file text PRIMARY KEY, fingerprint text NOT NULL);

-- Each name that was ever installed or listed as a callee, and the revision that last changed it.
CREATE TABLE neuron_names (
    name text COLLATE "C" PRIMARY KEY,
    number bigint NOT NULL,
    nonce bigint NOT NULL
);
CREATE INDEX ON neuron_names (number);

-- The latest revisions. One that a node knows is missing here if a backup has been restored.
CREATE TABLE catalogue_revisions (number bigint PRIMARY KEY, nonce bigint NOT NULL);
INSERT INTO catalogue_revisions VALUES (0, 0);

-- Orders the neurons and versions on a shelf, by when they were put there.
CREATE SEQUENCE shelf_order;

CREATE TABLE neurons (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text COLLATE "C" NOT NULL,
    shelf text NOT NULL DEFAULT 'installed' CHECK (shelf IN ('installed', 'archived', 'removed')),
    shelved bigint NOT NULL DEFAULT nextval('shelf_order'),
    -- Tells its journal and kv from those of a namesake.
    kv_id text NOT NULL DEFAULT replace(gen_random_uuid()::text, '-', ''),
    -- The sender who removed it, unless that was the operator.
    removed_by text
);
CREATE UNIQUE INDEX ON neurons (name) WHERE shelf <> 'removed';
CREATE INDEX ON neurons (removed_by, shelved) WHERE shelf = 'removed';

CREATE TABLE neuron_versions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- Null only inside an install, which sends the files before it takes any lock.
    neuron bigint REFERENCES neurons ON DELETE CASCADE,
    shelf text NOT NULL DEFAULT 'current' CHECK (shelf IN ('current', 'earlier', 'withdrawn')),
    shelved bigint NOT NULL DEFAULT nextval('shelf_order'),
    -- The signed files and the README, and the size of them all.
    paths text[] NOT NULL DEFAULT '{}',
    contents bytea[] NOT NULL DEFAULT '{}',
    bytes bigint NOT NULL DEFAULT 0,
    signature bytea,
    -- JSON: its state, and what searches need of its manifest.
    state text NOT NULL,
    summary text
);
CREATE UNIQUE INDEX ON neuron_versions (neuron) WHERE shelf = 'current';
CREATE INDEX ON neuron_versions (neuron, shelf, shelved);

-- The names under which neurons were run without being installed.
CREATE TABLE run_names (name text COLLATE "C" PRIMARY KEY);

-- Who published each imported version, and what each tag held, under a hash of the subject.
CREATE TABLE import_notes (key text PRIMARY KEY, note text NOT NULL);

-- Locks the catalogue, and gives this transaction's revision. Only its first call makes one.
CREATE FUNCTION change_catalogue() RETURNS catalogue_revisions
LANGUAGE plpgsql SET search_path = neuron_host AS $$
DECLARE
    latest catalogue_revisions;
BEGIN
    IF current_setting('neuron_host.changes_catalogue', true) IS DISTINCT FROM 'yes' THEN
        PERFORM bump('catalogue'), set_config('neuron_host.changes_catalogue', 'yes', true);
        INSERT INTO catalogue_revisions
            SELECT number, nonce FROM revisions WHERE topic = 'catalogue' RETURNING * INTO latest;
        DELETE FROM catalogue_revisions WHERE number <= latest.number - 10000;
    ELSE
        SELECT number, nonce INTO latest FROM revisions WHERE topic = 'catalogue';
    END IF;
    RETURN latest;
END $$;

CREATE FUNCTION change_name(changed text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO neuron_names SELECT changed, number, nonce FROM change_catalogue()
    ON CONFLICT (name) DO UPDATE SET number = excluded.number, nonce = excluded.nonce
    WHERE neuron_names.number <> excluded.number;
END $$;

-- Triggers count the changes, so that running nodes also notice an edit by hand.
CREATE FUNCTION neuron_changed() RETURNS trigger
LANGUAGE plpgsql SET search_path = neuron_host AS $$
BEGIN
    PERFORM change_name(name) FROM unnest(ARRAY[OLD.name, NEW.name]) AS name WHERE name IS NOT NULL;
    IF TG_OP = 'DELETE' THEN
        PERFORM mark_store(OLD.name, OLD.kv_id, 'purged');
    ELSIF OLD.shelf <> NEW.shelf THEN
        PERFORM mark_store(NEW.name, NEW.kv_id, CASE NEW.shelf
            WHEN 'installed' THEN 'live' WHEN 'archived' THEN 'extinct' ELSE 'removed' END);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON neurons
    FOR EACH ROW EXECUTE FUNCTION neuron_changed();

CREATE FUNCTION version_changed() RETURNS trigger
LANGUAGE plpgsql SET search_path = neuron_host AS $$
BEGIN
    PERFORM change_name(name) FROM neurons WHERE id IN (OLD.neuron, NEW.neuron);
    RETURN NULL;
END $$;
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON neuron_versions
    FOR EACH ROW EXECUTE FUNCTION version_changed();
