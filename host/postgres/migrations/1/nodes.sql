-- The processes that take messages: servers, and other programs that hold something for a sender.
CREATE TABLE processes (
    id text PRIMARY KEY,
    node text NOT NULL,
    host_name text NOT NULL,
    -- Only a server has one.
    address text,
    version text NOT NULL,
    -- Whether it also takes the messages for its node. A command that is about to end does not.
    acts_for_node boolean NOT NULL,
    is_draining boolean NOT NULL,
    running_calls integer NOT NULL,
    has_left boolean NOT NULL DEFAULT false,
    started_at timestamptz NOT NULL DEFAULT now(),
    last_seen_at timestamptz NOT NULL DEFAULT now()
);

-- No heartbeat arrives while the database is down, so after a restart every process gets its time anew.
CREATE VIEW present_processes AS
    SELECT * FROM processes
    WHERE NOT has_left AND greatest(last_seen_at, pg_postmaster_start_time()) > now() - interval '10 s';

-- Acts that one process has asked of another. The sender deletes each once it has the reply.
CREATE TABLE messages (
    id text PRIMARY KEY,
    -- The id of a process or of a node.
    recipient text NOT NULL,
    -- Whose share of the recipient's queue it takes.
    account text NOT NULL,
    body bytea NOT NULL,
    take_by timestamptz NOT NULL,
    taken_by text,
    is_stopped boolean NOT NULL DEFAULT false,
    reply bytea,
    replied_at timestamptz
);
CREATE INDEX ON messages (recipient);

-- Which process holds a session's kept variables.
CREATE TABLE holders (
    key bytea PRIMARY KEY,
    process text NOT NULL,
    -- Who held them before the latest claim.
    previous text,
    claimed_at timestamptz NOT NULL DEFAULT now()
);

-- What an interface needs to take up a client's connection on another node, such as an MCP session.
CREATE TABLE connections (
    credential bytea NOT NULL,
    key bytea NOT NULL,
    state bytea NOT NULL,
    used_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (credential, key)
);
