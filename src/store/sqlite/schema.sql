-- Times are milliseconds since 1970.

CREATE TABLE runs (
    number       INTEGER PRIMARY KEY,
    id           TEXT NOT NULL UNIQUE,
    listen       TEXT NOT NULL,
    admin        TEXT NOT NULL,
    task         TEXT,
    started      INTEGER NOT NULL,
    ended        INTEGER,
    crashed      INTEGER NOT NULL DEFAULT 0,
    last_request INTEGER,
    seq          INTEGER NOT NULL DEFAULT 0,
    head         BLOB,
    first_entry  INTEGER,
    -- The hash of its first entry, which the next run's first entry names.
    first_hash   BLOB,
    -- The last entry that was pruned, and a signature that says so.
    pruned_seq       INTEGER,
    pruned_hash      BLOB,
    pruned_signature BLOB
) STRICT;
CREATE INDEX runs_open ON runs (number) WHERE ended IS NULL;

-- `body` is the entry and all that is hashed. The columns after `hash` repeat parts of it for search.
CREATE TABLE entries (
    id       INTEGER PRIMARY KEY,
    run      TEXT NOT NULL,
    seq      INTEGER NOT NULL,
    body     TEXT NOT NULL,
    hash     BLOB NOT NULL,
    request  INTEGER,
    task     TEXT,
    host     TEXT,
    tier     TEXT,
    decision TEXT,
    outcome  TEXT,
    -- On the last entry of each commit.
    signature BLOB
) STRICT;
-- Each index carries the other filters, so that a search for several reads no row in vain.
CREATE INDEX entries_task ON entries (task, id, host, tier, decision);
CREATE INDEX entries_host ON entries (host, id, task, tier, decision);
-- Most entries are reads that passed, and recording one should touch few indexes.
CREATE INDEX entries_tier ON entries (tier, id, task, host, decision) WHERE tier <> 'read';
CREATE INDEX entries_decision ON entries (decision, id, task, host, tier) WHERE decision <> 'passed';
CREATE INDEX entries_request ON entries (run, request) WHERE request IS NOT NULL;

-- `open` stays 1 until the hold's run has written the decision into its chain.
CREATE TABLE holds (
    id             TEXT PRIMARY KEY,
    run            TEXT NOT NULL,
    task           TEXT NOT NULL,
    endpoint       TEXT NOT NULL,
    state          TEXT NOT NULL,
    open           INTEGER NOT NULL DEFAULT 1,
    created        INTEGER NOT NULL,
    due            INTEGER NOT NULL,
    aborts         INTEGER NOT NULL,
    client_present INTEGER NOT NULL DEFAULT 1,
    repeats        TEXT,
    decided_by     TEXT,
    decided_at     INTEGER,
    reason         TEXT,
    status         INTEGER,
    card           TEXT NOT NULL
) STRICT;
CREATE INDEX holds_open_run ON holds (run, state) WHERE open = 1;
CREATE INDEX holds_open_task ON holds (task, run) WHERE open = 1;
CREATE INDEX holds_endpoint ON holds (endpoint, created);
CREATE INDEX holds_task ON holds (task, created);

-- The row named `*` gives the state of every task that has no row. `password` is a SHA-256 hash.
CREATE TABLE tasks (
    name       TEXT PRIMARY KEY,
    state      TEXT NOT NULL,
    reason     TEXT,
    changed_by TEXT,
    changed_at INTEGER,
    password   TEXT
) STRICT;
INSERT INTO tasks (name, state) VALUES ('*', 'active');

-- What people did and what clients claimed. Pauses, reveals and the like are also entries.
CREATE TABLE notes (
    id     INTEGER PRIMARY KEY,
    ts     INTEGER NOT NULL,
    task   TEXT NOT NULL,
    kind   TEXT NOT NULL,
    hold   TEXT,
    author TEXT,
    text   TEXT,
    image  BLOB
) STRICT;
CREATE INDEX notes_task ON notes (task, ts);
CREATE INDEX notes_hold ON notes (hold) WHERE hold IS NOT NULL;

-- `answer` is sealed to a key that lives only in the memory of whoever asked.
CREATE TABLE reveals (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    run        TEXT NOT NULL,
    hold       TEXT NOT NULL,
    wanted     TEXT NOT NULL,
    public_key BLOB NOT NULL,
    answer     BLOB
) STRICT;

-- `token` is a SHA-256 hash. The owner has no row: that token is a file in the state folder.
CREATE TABLE approvers (
    name  TEXT PRIMARY KEY COLLATE NOCASE,
    token TEXT NOT NULL UNIQUE,
    added INTEGER NOT NULL
) STRICT;
