-- file: approvals.sqlite
CREATE TABLE proposals (
    id TEXT PRIMARY KEY,
    sender TEXT NOT NULL,
    trace TEXT,
    neuron TEXT NOT NULL,
    status TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    closed_at INTEGER,
    staged TEXT,
    binding BLOB NOT NULL,
    shown TEXT NOT NULL,
    outcome TEXT,
    review TEXT,
    payload TEXT
) STRICT;
CREATE INDEX open_proposals ON proposals (sender) WHERE status = 'pending';
CREATE INDEX closed_proposals ON proposals (closed_at) WHERE closed_at IS NOT NULL;
CREATE INDEX staged_proposals ON proposals (status) WHERE staged IS NOT NULL;
CREATE TABLE grants (
    id TEXT PRIMARY KEY, sender TEXT NOT NULL, expires_at INTEGER, terms TEXT NOT NULL
) STRICT;
CREATE TABLE never_list (
    sender TEXT NOT NULL, effect TEXT NOT NULL, created_at INTEGER NOT NULL, reason TEXT,
    PRIMARY KEY (sender, effect)
) STRICT;
CREATE TABLE escalations (scope TEXT PRIMARY KEY) STRICT;
INSERT INTO proposals VALUES ('p1', 'ada', 'trace', 'reader', 'pending', 1800000600000000, NULL, NULL, x'$BINDING',
    '{"id":"p1","kind":"run","status":"pending","sender":"ada","trace":"trace","neuron":"reader","digests":["$DIGEST"],
      "autonomy":null,"summary":"ada wants to run reader","effects":["fs-read:$LOGS"],"reversibility":"reversible",
      "risk":"low","requests_sent":[],"created_at":"2027-01-15T08:00:00Z","expires_at":"2027-01-15T08:10:00Z"}',
    NULL, '{"input":{"n":1},"preview":null}', 'null');
INSERT INTO grants VALUES ('g1', 'bob', NULL,
    '{"id":"g1","sender":"bob","neuron":"reader","digests":["$DIGEST"],"effects":["fs-read:$LOGS"],
      "created_at":"2027-01-15T08:00:00Z","expires_at":null}');
INSERT INTO never_list VALUES ('eve', 'fs-read', 1800000000000000, NULL);

-- file: tokens.sqlite
CREATE TABLE tokens (id TEXT PRIMARY KEY, hash BLOB NOT NULL UNIQUE, info TEXT NOT NULL) STRICT;
INSERT INTO tokens VALUES ('t1', x'$TOKEN',
    '{"id":"t1","sender":"ada","role":"agent","autonomy":null,"elicitation":false,"created_at":"2027-01-15T08:00:00Z"}');

-- file: budget.sqlite
CREATE TABLE spending (second INTEGER PRIMARY KEY, amount INTEGER NOT NULL) STRICT;
CREATE TABLE raised (
    only INTEGER PRIMARY KEY CHECK (only = 1),
    soft INTEGER, hard INTEGER, hourly INTEGER, until INTEGER NOT NULL
) STRICT;
INSERT INTO spending VALUES (1799992800, 1000000), (1799992801, 500000), (1799999990, 250000);
INSERT INTO raised VALUES (1, NULL, 9000000, NULL, 1800003600000000);

-- file: hourly.sqlite
CREATE TABLE calls (neuron TEXT NOT NULL, at INTEGER NOT NULL) STRICT;
CREATE INDEX calls_by_time ON calls (at);
CREATE TABLE totals (neuron TEXT PRIMARY KEY, calls INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TRIGGER counted AFTER INSERT ON calls BEGIN
    INSERT INTO totals VALUES (new.neuron, 1) ON CONFLICT DO UPDATE SET calls = calls + 1;
END;
CREATE TRIGGER forgotten AFTER DELETE ON calls BEGIN
    UPDATE totals SET calls = calls - 1 WHERE neuron = old.neuron;
    DELETE FROM totals WHERE neuron = old.neuron AND calls = 0;
END;
INSERT INTO calls VALUES ('rare', 1799996000000000), ('rare', 1799999940000000), ('rare', 1799999999000000);

-- file: idempotency.sqlite
CREATE TABLE keys (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    sender TEXT NOT NULL,
    key TEXT NOT NULL,
    request BLOB NOT NULL,
    at INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    result TEXT,
    UNIQUE (sender, key)
) STRICT;
CREATE INDEX keys_by_time ON keys (at);
CREATE TABLE usage (sender TEXT PRIMARY KEY, bytes INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TRIGGER claimed AFTER INSERT ON keys BEGIN
    INSERT INTO usage VALUES (new.sender, new.bytes)
    ON CONFLICT DO UPDATE SET bytes = bytes + new.bytes;
END;
CREATE TRIGGER completed AFTER UPDATE ON keys BEGIN
    UPDATE usage SET bytes = bytes + new.bytes - old.bytes WHERE sender = new.sender;
END;
CREATE TRIGGER forgotten AFTER DELETE ON keys BEGIN
    UPDATE usage SET bytes = bytes - old.bytes WHERE sender = old.sender;
END;
INSERT INTO keys VALUES (NULL, 'ada', 'k', x'$REQUEST', 1800000000000000, 513, '7');

-- file: decisions.sqlite
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    sender TEXT NOT NULL,
    would_block INTEGER NOT NULL,
    strike_against TEXT,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX held_back ON decisions (id) WHERE would_block;
CREATE INDEX strikes ON decisions (strike_against, at) WHERE strike_against IS NOT NULL;
INSERT INTO decisions VALUES (NULL, 1800000000000000, 'ada', 0, NULL,
    '{"id":0,"at":"2027-01-15T08:00:00Z","sender":"ada","tool":"bash","trace":null,"input_hash":"00","effect":"ask",
      "rule":null,"reason":"no rule matches","would_block":false,"scope":null}');
