-- The engine's tables. Ids sort by age, so they use the "C" collation and double as list cursors.
-- JSON columns are json, not jsonb: members keep their order, and nothing queries inside them.
-- There are no foreign keys on the hot path, because one statement list writes or deletes a process whole.

CREATE TABLE nodes (
    name text PRIMARY KEY,
    lineage text NOT NULL,             -- made with the row; the state directory remembers it
    instance text NOT NULL,            -- the run of the server that holds the name
    version text NOT NULL,
    epoch bigint NOT NULL,             -- raised at each start and each reconnection
    commits bigint NOT NULL DEFAULT 0, -- tells whether a commit whose reply was lost has landed
    behind boolean NOT NULL DEFAULT false, -- the database may have forgotten work that ran
    started_at timestamptz NOT NULL DEFAULT now(),
    seen_at timestamptz NOT NULL DEFAULT now(),
    retired_at timestamptz
) WITH (fillfactor = 20);

-- Who may see each node's processes, from that node's configuration.
CREATE TABLE node_access (
    node text PRIMARY KEY,
    access json NOT NULL
);

-- Requests on their way to another node. They live for seconds, so they need not survive a crash.
CREATE UNLOGGED TABLE mailbox (
    id text COLLATE "C" PRIMARY KEY,
    node text NOT NULL,
    deadline timestamptz NOT NULL,
    opened boolean NOT NULL DEFAULT false,
    request text NOT NULL,
    answer text
);
CREATE INDEX mailbox_by_node ON mailbox (node, deadline);

CREATE TABLE processes (
    id text COLLATE "C" PRIMARY KEY,
    definition text NOT NULL,
    revision text,
    title text NOT NULL,
    node text NOT NULL,
    status text NOT NULL,
    attention text,
    creator text NOT NULL,
    owner text NOT NULL,
    scope text,
    archived boolean NOT NULL,
    unattended boolean NOT NULL,
    parent_id text COLLATE "C",
    parent_turn_id text COLLATE "C",
    turn_id text COLLATE "C" NOT NULL,
    turn_name text NOT NULL,
    turn_status text NOT NULL,
    params json NOT NULL,
    state json NOT NULL,
    memo json,
    claims json,
    timer_at timestamptz,
    last_seq bigint NOT NULL,
    version bigint NOT NULL,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    changed_xid xid8 NOT NULL DEFAULT pg_current_xact_id()
);
CREATE INDEX processes_changed ON processes (changed_xid, id);
CREATE INDEX processes_by_owner ON processes (owner, id);
CREATE INDEX processes_by_definition ON processes (definition, id);
CREATE INDEX processes_by_node ON processes (node, id);
CREATE INDEX processes_by_scope ON processes (scope, id) WHERE scope IS NOT NULL;
CREATE INDEX processes_unfinished ON processes (id) WHERE status = 'active' OR claims IS NOT NULL;
CREATE INDEX processes_needing_attention ON processes (id) WHERE attention IS NOT NULL;
CREATE INDEX processes_by_status ON processes (status, id);
CREATE INDEX processes_by_parent ON processes (parent_id, id) WHERE parent_id IS NOT NULL;
CREATE INDEX processes_archived ON processes (id) WHERE archived;
CREATE INDEX processes_pinned ON processes (node, definition, revision) WHERE revision IS NOT NULL;
CREATE INDEX processes_timers ON processes (node, timer_at, id) WHERE timer_at IS NOT NULL;

-- What the change feed needs to announce a deletion to those who could see the process.
CREATE TABLE deleted_processes (
    id text COLLATE "C" PRIMARY KEY,
    node text NOT NULL,
    owner text NOT NULL,
    scope text,
    last_seq bigint NOT NULL,
    deleted_at timestamptz NOT NULL DEFAULT now(),
    changed_xid xid8 NOT NULL DEFAULT pg_current_xact_id()
);
CREATE INDEX deleted_processes_changed ON deleted_processes (changed_xid, id);

CREATE TABLE turns (
    id text COLLATE "C" PRIMARY KEY,
    process_id text COLLATE "C" NOT NULL,
    ordinal bigint NOT NULL,
    name text NOT NULL,
    kind text NOT NULL,
    status text NOT NULL,
    outcome text,
    next_turn_id text COLLATE "C",
    actor text,
    stop_reason text,
    stopped_by text,
    input json,
    memo json,
    detail json,
    detail_bytes integer NOT NULL, -- lets a page be bounded without reading what it leaves out
    recovery json,
    started_at timestamptz NOT NULL,
    ended_at timestamptz,
    UNIQUE (process_id, ordinal)
) WITH (fillfactor = 90);
CREATE INDEX turns_reconciled ON turns (id) WHERE recovery IS NOT NULL;

CREATE TABLE events (
    process_id text COLLATE "C" NOT NULL,
    seq bigint NOT NULL,
    type text NOT NULL,
    turn_id text COLLATE "C",
    actor text,
    at timestamptz NOT NULL,
    PRIMARY KEY (process_id, seq)
);

CREATE TABLE idempotency_keys (
    actor text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    digest text NOT NULL,
    process_id text COLLATE "C" NOT NULL,
    turn_id text COLLATE "C",
    created_at timestamptz NOT NULL,
    PRIMARY KEY (actor, key)
);

CREATE TABLE audit (
    id text COLLATE "C" PRIMARY KEY,
    at timestamptz NOT NULL,
    node text NOT NULL,
    actor text NOT NULL,
    via text,
    surface text NOT NULL,
    verb text NOT NULL,
    action text,
    process_id text COLLATE "C",
    turn_id text COLLATE "C",
    refusal text,
    detail json
);

-- The rows that a node sends in binary. A view keeps the columns that it was made with, so a node that is still running
-- can write after a newer one has added a column.
CREATE VIEW process_row AS
    SELECT id, definition, revision, title, node, status, attention, creator, owner, scope, archived, unattended,
        parent_id, parent_turn_id, turn_id, turn_name, turn_status, params, state, memo, claims, timer_at, last_seq,
        version, created_at, updated_at
    FROM processes;
CREATE VIEW turn_row AS SELECT * FROM turns;
CREATE VIEW event_row AS SELECT * FROM events;
CREATE VIEW key_row AS SELECT * FROM idempotency_keys;

-- Links and sessions belong to the token that made them, and go with it.
CREATE TABLE tokens (
    id text COLLATE "C" PRIMARY KEY,
    hash text COLLATE "C" NOT NULL UNIQUE,
    kind text NOT NULL CHECK (kind IN ('api', 'file', 'link', 'session')),
    parent_id text COLLATE "C" REFERENCES tokens ON DELETE CASCADE,
    actor text NOT NULL,
    label text,
    created_by text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz
);
CREATE INDEX tokens_by_parent ON tokens (parent_id) WHERE parent_id IS NOT NULL;

-- Extensions' own records.
CREATE TABLE records (
    namespace text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    value json NOT NULL,
    PRIMARY KEY (namespace, key)
);

-- Fails the whole transaction when a conditional write missed, so that a miss writes nothing.
CREATE FUNCTION missed(code text, what text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = code, MESSAGE = what;
END
$$;

CREATE FUNCTION lock_key(kind text, name text) RETURNS bigint LANGUAGE sql IMMUTABLE
    RETURN ('x' || left(encode(sha256(convert_to('turnout ' || kind || ' ' || name, 'UTF8')), 'hex'), 15))::bit(60)::bigint;
