
-- Each run that has a draft. The draft itself is the kept changes of the run's calls whose fate is `drafted`.
CREATE TABLE drafts (
    run     TEXT PRIMARY KEY,
    version INTEGER NOT NULL,         -- the link at which it last changed
    base    INTEGER NOT NULL,         -- the link since which it has only grown
    at      INTEGER NOT NULL,         -- when a call last added to it
    bytes   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
