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
