-- At most one row: the stamp of the directory that the other tables describe.
CREATE TABLE directory (id INTEGER PRIMARY KEY, stamp TEXT);
CREATE TABLE neurons (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    files_stamp TEXT NOT NULL,
    is_broken INTEGER NOT NULL,
    is_offered INTEGER NOT NULL,
    -- Times are in Unix seconds.
    since INTEGER NOT NULL,
    last_call INTEGER NOT NULL DEFAULT 0,
    calls INTEGER NOT NULL DEFAULT 0,
    successes INTEGER NOT NULL DEFAULT 0,
    track_record REAL AS ((successes + 1.0) / (calls + 2.0)),
    usefulness INTEGER AS (max(since, last_call) + 86400 * min(successes, 30)),
    -- What its words were taken from; NULL unless it is callable.
    labels TEXT,
    purpose TEXT
);
CREATE INDEX neurons_by_track_record ON neurons (track_record DESC, name);
CREATE INDEX offered_neurons ON neurons (usefulness DESC, name) WHERE is_offered;
CREATE INDEX broken_neurons ON neurons (name) WHERE is_broken;
CREATE TABLE callees (neuron TEXT NOT NULL, callee TEXT NOT NULL, PRIMARY KEY (neuron, callee)) WITHOUT ROWID;
CREATE INDEX callees_by_callee ON callees (callee);
CREATE TABLE unasked (neuron TEXT NOT NULL, sender TEXT NOT NULL, bytes INTEGER NOT NULL);
CREATE INDEX unasked_by_neuron ON unasked (neuron);
CREATE INDEX unasked_by_sender ON unasked (sender, bytes);
CREATE TABLE words (word TEXT NOT NULL UNIQUE, is_ascii INTEGER NOT NULL, postings BLOB NOT NULL);
CREATE INDEX other_scripts ON words (word) WHERE NOT is_ascii;
CREATE TABLE journals (storage TEXT PRIMARY KEY, count TEXT NOT NULL);
PRAGMA user_version = 1;
