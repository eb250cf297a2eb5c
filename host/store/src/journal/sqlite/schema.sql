CREATE TABLE invocations (
invocation_id TEXT NOT NULL,
trace_id TEXT NOT NULL,
started_at DATETIME NOT NULL,
duration_ms INTEGER NOT NULL,
outcome TEXT NOT NULL,
error_class TEXT,
input_hash TEXT,
goal_hash TEXT,
gap_pre REAL,
gap_post REAL,
cost_cents REAL DEFAULT 0.0,
sender TEXT NOT NULL DEFAULT '',
version TEXT NOT NULL DEFAULT '',
digest TEXT NOT NULL DEFAULT '',
duration_us INTEGER NOT NULL DEFAULT 0,
cpu_us INTEGER NOT NULL DEFAULT 0,
fuel INTEGER NOT NULL DEFAULT 0,
peak_memory_bytes INTEGER NOT NULL DEFAULT 0,
output_bytes INTEGER NOT NULL DEFAULT 0,
written_bytes INTEGER NOT NULL DEFAULT 0,
verdict TEXT,
via TEXT,
rule TEXT,
depth INTEGER NOT NULL DEFAULT 0,
parent_id TEXT,
parent_neuron TEXT,
effect_classes TEXT,
touched TEXT,
touched_omitted INTEGER NOT NULL DEFAULT 0,
position INTEGER PRIMARY KEY
);
CREATE TABLE co_activations (
trace_id TEXT NOT NULL,
peer_name TEXT NOT NULL,
direction TEXT NOT NULL,
observed_at DATETIME NOT NULL
);
CREATE INDEX idx_coact_peer ON co_activations(peer_name, observed_at);
