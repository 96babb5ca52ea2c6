-- THIS HOST'S STATE: budgets by client, and drafts. Version 1 does not say whose each counted call was, so budgets start afresh.

-- The last minute's calls that count against a budget, numbered in order for each client and tool.
DROP TABLE turns;
CREATE TABLE turns (
    spender TEXT NOT NULL,            -- the client, after a word for who gave it that name; or `run` and its id
    tool    TEXT NOT NULL,
    turn    INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    PRIMARY KEY (spender, tool, turn)
) STRICT, WITHOUT ROWID;
CREATE INDEX turns_by_time ON turns (at);

-- The latest few different calls of each client that has called in the last minute, and its repeats of them.
CREATE TABLE recent_calls (
    spender TEXT PRIMARY KEY,
    at      INTEGER NOT NULL,         -- of its latest call
    recent  TEXT NOT NULL             -- JSON, with only digests of the calls
) STRICT, WITHOUT ROWID;
CREATE INDEX recent_calls_by_time ON recent_calls (at);

-- Each run that has a draft. The draft itself is the kept changes of the run's calls whose fate is `drafted`.
CREATE TABLE drafts (
    run     TEXT PRIMARY KEY,
    version INTEGER NOT NULL,         -- the link at which it last changed
    base    INTEGER NOT NULL,         -- the link since which it has only grown
    at      INTEGER NOT NULL,         -- when a call last added to it
    bytes   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX runs_by_time ON runs (since);

-- Each run whose monitor may read its calls back. One with no name has the process with which it ends.
CREATE TABLE monitored (run TEXT PRIMARY KEY, process INTEGER, since INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX monitored_by_process ON monitored (process) WHERE process IS NOT NULL;

-- The sizes of the kept changes that have landed and of the rest, so that no write has to add them up.
ALTER TABLE own ADD COLUMN landed_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE own ADD COLUMN unlanded_bytes INTEGER NOT NULL DEFAULT 0;
UPDATE own SET landed_bytes = (SELECT coalesce(sum(bytes), 0) FROM bundles WHERE landed IS NOT NULL),
               unlanded_bytes = (SELECT coalesce(sum(bytes), 0) FROM bundles WHERE landed IS NULL);
CREATE INDEX bundles_by_time ON bundles (at);
CREATE INDEX bundles_by_landing ON bundles (landed) WHERE landed IS NOT NULL;

CREATE TRIGGER bundle_added AFTER INSERT ON bundles BEGIN
    UPDATE own SET landed_bytes = landed_bytes + new.bytes * (new.landed IS NOT NULL),
                   unlanded_bytes = unlanded_bytes + new.bytes * (new.landed IS NULL);
END;

CREATE TRIGGER bundle_removed AFTER DELETE ON bundles BEGIN
    UPDATE own SET landed_bytes = landed_bytes - old.bytes * (old.landed IS NOT NULL),
                   unlanded_bytes = unlanded_bytes - old.bytes * (old.landed IS NULL);
END;

CREATE TRIGGER bundle_changed AFTER UPDATE ON bundles BEGIN
    UPDATE own SET
        landed_bytes = landed_bytes + new.bytes * (new.landed IS NOT NULL) - old.bytes * (old.landed IS NOT NULL),
        unlanded_bytes = unlanded_bytes + new.bytes * (new.landed IS NULL) - old.bytes * (old.landed IS NULL);
END;

-- VALUES: the arguments, results, errors and traces that calls' columns refer to. Version 1 has them all in the columns.

CREATE TABLE contents (
    id   INTEGER PRIMARY KEY,
    key  TEXT NOT NULL UNIQUE,        -- the value's SHA-256, in base64
    data BLOB NOT NULL                -- the value, compressed with Zstandard
) STRICT;

CREATE TABLE uses (
    content INTEGER NOT NULL,
    may_go  INTEGER NOT NULL,         -- whether retention may end this use before the call's record goes
    call    INTEGER NOT NULL,
    PRIMARY KEY (content, may_go, call)
) STRICT, WITHOUT ROWID;
CREATE INDEX uses_by_call ON uses (call) WHERE may_go;

-- The size of the values with a use that may go, what that was after the last sweep, and when that was.
ALTER TABLE own ADD COLUMN value_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE own ADD COLUMN swept_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE own ADD COLUMN swept_at INTEGER NOT NULL DEFAULT 0;

CREATE TRIGGER use_added BEFORE INSERT ON uses
WHEN new.may_go AND NOT EXISTS (SELECT 1 FROM uses WHERE content = new.content AND may_go = 1) BEGIN
    UPDATE own SET value_bytes = value_bytes + coalesce((SELECT length(data) FROM contents WHERE id = new.content), 0);
END;

CREATE TRIGGER use_removed AFTER DELETE ON uses BEGIN
    UPDATE own SET value_bytes = value_bytes - coalesce((SELECT length(data) FROM contents WHERE id = old.content), 0)
    WHERE old.may_go AND NOT EXISTS (SELECT 1 FROM uses WHERE content = old.content AND may_go = 1);
    DELETE FROM contents WHERE id = old.content AND NOT EXISTS (SELECT 1 FROM uses WHERE content = old.content);
END;
