-- The tables are those of ../sqlite/, which explains their columns. Text sorts by its bytes, as it does there.

CREATE TABLE format (version bigint NOT NULL);
INSERT INTO format VALUES (0);

CREATE TABLE runs (
    number           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id               text COLLATE "C" NOT NULL UNIQUE,
    listen           text NOT NULL,
    admin            text NOT NULL,
    task             text COLLATE "C",
    started          bigint NOT NULL,
    ended            bigint,
    crashed          bigint NOT NULL DEFAULT 0,
    last_request     bigint,
    seq              bigint NOT NULL DEFAULT 0,
    head             bytea,
    first_entry      bigint,
    first_hash       bytea,
    pruned_seq       bigint,
    pruned_hash      bytea,
    pruned_signature bytea,
    -- By the server's clock, so that the gates' clocks need not agree.
    lease_until      timestamptz
) WITH (fillfactor = 50);
CREATE INDEX runs_open ON runs (number) WHERE ended IS NULL;

CREATE SEQUENCE positions MINVALUE 0;
SELECT nextval('positions');
CREATE TABLE entries (
    id        bigint PRIMARY KEY,
    run       text COLLATE "C" NOT NULL,
    seq       bigint NOT NULL,
    body      text NOT NULL,
    hash      bytea NOT NULL,
    request   bigint,
    task      text COLLATE "C",
    host      text COLLATE "C",
    tier      text COLLATE "C",
    decision  text COLLATE "C",
    outcome   text COLLATE "C",
    signature bytea
);
CREATE INDEX entries_run ON entries (run, id);
CREATE INDEX entries_task ON entries (task, id);
CREATE INDEX entries_host ON entries (host, id);
CREATE INDEX entries_tier ON entries (tier, id) WHERE tier <> 'read';
CREATE INDEX entries_decision ON entries (decision, id) WHERE decision <> 'passed';
CREATE INDEX entries_request ON entries (run, request) WHERE request IS NOT NULL;

CREATE TABLE holds (
    id             text COLLATE "C" PRIMARY KEY,
    run            text COLLATE "C" NOT NULL,
    task           text COLLATE "C" NOT NULL,
    endpoint       text NOT NULL,
    state          text NOT NULL,
    open           bigint NOT NULL DEFAULT 1,
    created        bigint NOT NULL,
    due            bigint NOT NULL,
    aborts         bigint NOT NULL,
    client_present bigint NOT NULL DEFAULT 1,
    repeats        text,
    decided_by     text,
    decided_at     bigint,
    reason         text,
    status         bigint,
    card           text NOT NULL
);
CREATE INDEX holds_open_run ON holds (run, state) WHERE open = 1;
CREATE INDEX holds_open_task ON holds (task, run) WHERE open = 1;
-- A long URL would not fit in a B-tree.
CREATE INDEX holds_endpoint ON holds USING hash (endpoint);
CREATE INDEX holds_task ON holds (task, created);

CREATE TABLE tasks (
    name       text COLLATE "C" PRIMARY KEY,
    state      text NOT NULL,
    reason     text,
    changed_by text,
    changed_at bigint,
    password   text
);
INSERT INTO tasks (name, state) VALUES ('*', 'active');

CREATE TABLE notes (
    id     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    ts     bigint NOT NULL,
    task   text COLLATE "C" NOT NULL,
    kind   text NOT NULL,
    hold   text COLLATE "C",
    author text,
    text   text,
    image  bytea
);
CREATE INDEX notes_task ON notes (task, ts);
CREATE INDEX notes_hold ON notes (hold) WHERE hold IS NOT NULL;

CREATE TABLE reveals (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run        text NOT NULL,
    hold       text NOT NULL,
    wanted     text NOT NULL,
    public_key bytea NOT NULL,
    answer     bytea
);

CREATE TABLE approvers (
    name  text COLLATE "C" PRIMARY KEY,
    token text NOT NULL UNIQUE,
    added bigint NOT NULL
);
CREATE UNIQUE INDEX approvers_any_case ON approvers (lower(name));

CREATE TABLE keys (
    key   text COLLATE "C" PRIMARY KEY,
    added bigint NOT NULL
);

-- The first number only keeps these locks apart from other programs'.
CREATE FUNCTION take_turn(what integer) RETURNS void LANGUAGE sql
AS 'SELECT pg_advisory_xact_lock(2003984756, what)';

-- Gates commit out of the order of their entries' positions. So before it adds any, each announces the
-- last position given out, as a shared lock that nobody waits for, and `settled` takes the lowest.
CREATE FUNCTION renew(this_run text, lease_ms bigint, margin_ms bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    was timestamptz;
BEGIN
    PERFORM pg_advisory_xact_lock_shared((30567::bigint << 48) + last_value) FROM positions;
    SELECT lease_until INTO was FROM runs WHERE id = this_run FOR UPDATE;
    IF was < clock_timestamp() + margin_ms * interval '1 ms' THEN
        UPDATE holds SET state = 'interrupted', reason = 'its gate was out of touch with the store for too long'
        WHERE open = 1 AND run = this_run AND state IN ('pending', 'approved');
    END IF;
    UPDATE runs SET lease_until = clock_timestamp() + lease_ms * interval '1 ms', ended = NULL, crashed = 0
    WHERE id = this_run;
END $$;

CREATE FUNCTION settled() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    -- Read first: whoever was given one of these has announced itself by now.
    given bigint := (SELECT last_value FROM positions);
BEGIN
    RETURN least(given, (
        SELECT min(((classid::bigint & 65535) << 32) + objid::bigint) FROM pg_locks
        WHERE locktype = 'advisory' AND objsubid = 1 AND classid::bigint >> 16 = 30567
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    ));
END $$;

CREATE FUNCTION tell_its_run() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('writegate_' || NEW.run, '');
    RETURN NULL;
END $$;
CREATE TRIGGER decided AFTER UPDATE OF state ON holds FOR EACH ROW
WHEN (OLD.state = 'pending' AND NEW.state <> 'pending') EXECUTE FUNCTION tell_its_run();
CREATE TRIGGER asked AFTER INSERT ON reveals FOR EACH ROW EXECUTE FUNCTION tell_its_run();
