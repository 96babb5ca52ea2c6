-- THIS HOST'S STATE: budgets, by client. Release 1 did not note whose each counted call was, so they start afresh.

-- The last minute's calls that count against a budget, numbered in order for each client and tool.
DROP TABLE turns;
CREATE TABLE turns (
    spender TEXT NOT NULL,            -- the client, after a word for who gave it that name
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
