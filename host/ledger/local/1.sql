-- Times are milliseconds since 1970. Digests are hex, and a publisher is its key's fingerprint.

-- The name of this ledger as a writer, and how far it has read its fleet's denials. One row.
CREATE TABLE own (
    writer      TEXT NOT NULL,
    fleet       TEXT,
    denials     INTEGER NOT NULL DEFAULT 0,
    last_denial INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO own (writer) VALUES (lower(hex(randomblob(8))));

-- The hash chain: one link for each time that a record was written.
CREATE TABLE links (
    n      INTEGER PRIMARY KEY,
    writer TEXT NOT NULL,
    kind   TEXT NOT NULL,
    seq    INTEGER NOT NULL,
    bytes  INTEGER NOT NULL,
    fixed  TEXT NOT NULL,             -- the digest of the record's columns that never change
    rest   TEXT NOT NULL,             -- and of the others, as they were then. Empty if there are none
    hash   TEXT NOT NULL
) STRICT;

-- RECORDS. Each names its latest link, and a fleet gets a copy of each.

-- One row a call or refusal. It is written, here or to the intake, before the call runs, and completed before the reply.
CREATE TABLE calls (
    seq           INTEGER PRIMARY KEY,
    writer        TEXT NOT NULL,
    link          INTEGER NOT NULL,
    host          TEXT NOT NULL,
    nonce         TEXT NOT NULL,
    started       INTEGER NOT NULL,
    run           TEXT NOT NULL,
    client        TEXT NOT NULL,
    traceparent   TEXT,
    purpose       TEXT NOT NULL,
    cause         TEXT,               -- the call that this one approves or replays
    tool          TEXT NOT NULL,
    toolset       TEXT NOT NULL,
    digest        TEXT,
    publisher     TEXT,
    identity      TEXT,
    standing      TEXT,
    marks         TEXT,               -- what the monitor noted, if anything
    hashed        INTEGER NOT NULL,   -- whether the arguments and the result are only their digests
    outcome       TEXT NOT NULL,
    fate          TEXT,
    observed      TEXT,               -- if it counted as evidence: the digests of its arguments and of what it read
    micros        INTEGER,            -- NULL until the call ends
    denials       INTEGER NOT NULL,
    code          TEXT,
    error         TEXT,
    result_digest TEXT,               -- set when `result` holds only the start of a long one
    trace         TEXT,
    arguments     TEXT NOT NULL,
    result        TEXT
) STRICT;
-- A search starts from one of these, so that its cost does not grow with the ledger.
CREATE INDEX calls_by_tool ON calls (tool);
CREATE INDEX calls_by_digest ON calls (digest);
CREATE INDEX calls_by_run ON calls (run);
CREATE INDEX calls_by_outcome ON calls (outcome) WHERE outcome != 'ok';
CREATE INDEX calls_by_fate ON calls (fate) WHERE fate IS NOT NULL;
CREATE INDEX calls_marked ON calls (seq) WHERE marks IS NOT NULL;

CREATE TABLE requests (
    seq    INTEGER PRIMARY KEY,
    writer TEXT NOT NULL,
    link   INTEGER NOT NULL,
    host   TEXT NOT NULL,
    at     INTEGER NOT NULL,
    call   TEXT NOT NULL,
    digest TEXT NOT NULL,
    method TEXT NOT NULL,
    origin TEXT,
    url    TEXT NOT NULL
) STRICT;
CREATE INDEX requests_by_call ON requests (call);

CREATE TABLE decisions (
    seq     INTEGER PRIMARY KEY,
    writer  TEXT NOT NULL,
    link    INTEGER NOT NULL,
    host    TEXT NOT NULL,
    at      INTEGER NOT NULL,
    who     TEXT NOT NULL,
    action  TEXT NOT NULL,
    pack    TEXT,
    subject TEXT NOT NULL,
    detail  TEXT NOT NULL
) STRICT;
CREATE INDEX decisions_by_action ON decisions (action);
CREATE INDEX decisions_by_subject ON decisions (subject);
CREATE INDEX decisions_by_pack ON decisions (pack);

CREATE TABLE toolsets (
    seq     INTEGER PRIMARY KEY,
    writer  TEXT NOT NULL,
    link    INTEGER NOT NULL,
    host    TEXT NOT NULL,
    digest  TEXT NOT NULL UNIQUE,
    packs   TEXT NOT NULL,            -- [[digest, publisher], ...]
    listing TEXT NOT NULL
) STRICT;

-- Each listing that a run was given, if it differed from the one before.
CREATE TABLE listings (
    seq     INTEGER PRIMARY KEY,
    writer  TEXT NOT NULL,
    link    INTEGER NOT NULL,
    host    TEXT NOT NULL,
    at      INTEGER NOT NULL,
    run     TEXT NOT NULL,
    client  TEXT NOT NULL,
    toolset TEXT NOT NULL,
    shown   TEXT NOT NULL             -- {tool: whether it was called read-only}; null for a listing of skills
) STRICT;
CREATE INDEX listings_by_run ON listings (run);

-- The quarantines, revocations and withdrawn tokens that began on this host.
CREATE TABLE denials (
    seq    INTEGER PRIMARY KEY,
    writer TEXT NOT NULL,
    link   INTEGER NOT NULL,
    host   TEXT NOT NULL,
    at     INTEGER NOT NULL,
    denial TEXT NOT NULL
) STRICT;

-- The links that `prune` removed, with the hash before the first and the hash of the last.
CREATE TABLE gaps (
    seq     INTEGER PRIMARY KEY,
    writer  TEXT NOT NULL,
    link    INTEGER NOT NULL,
    host    TEXT NOT NULL,
    at      INTEGER NOT NULL,
    first   INTEGER NOT NULL,
    last    INTEGER NOT NULL,
    opening TEXT NOT NULL,
    closing TEXT NOT NULL
) STRICT;

-- THIS HOST'S STATE. It never leaves, and a fleet can only add denials to it. Nothing here grants anything.

-- The calls whose changes are still in the state folder.
CREATE TABLE bundles (
    call   INTEGER PRIMARY KEY,
    at     INTEGER NOT NULL,
    bytes  INTEGER NOT NULL,
    landed INTEGER,                   -- while it can be undone, its place in the order of landings
    digest TEXT NOT NULL
) STRICT;

CREATE TABLE standing (
    identity TEXT PRIMARY KEY,
    evidence INTEGER NOT NULL DEFAULT 0,
    -- The violations in its pack, and those of its own that are not pardoned: calls' ids, each after a space.
    demoted_by     TEXT NOT NULL DEFAULT '',
    quarantined_by TEXT NOT NULL DEFAULT '',
    -- A server's tool that was seen to differ from its pin. Only pinning it again clears this.
    drifted INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

CREATE TABLE pardons (identity TEXT NOT NULL, call TEXT NOT NULL, PRIMARY KEY (identity, call)) STRICT, WITHOUT ROWID;

-- The digest of each quarantine that is applied, so that none wipes evidence twice.
CREATE TABLE obeyed (digest TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE TABLE evidence (
    identity  TEXT NOT NULL,
    arguments TEXT NOT NULL,
    call      INTEGER NOT NULL,
    reads     TEXT NOT NULL,
    PRIMARY KEY (identity, arguments, call)
) STRICT, WITHOUT ROWID;
CREATE INDEX evidence_by_reads ON evidence (identity, reads);

-- The latest calls of each tool that count against its budget, numbered in order.
CREATE TABLE turns (
    tool TEXT NOT NULL,
    turn INTEGER NOT NULL,
    at   INTEGER NOT NULL,
    PRIMARY KEY (tool, turn)
) STRICT, WITHOUT ROWID;

CREATE TABLE revocations (
    subject TEXT PRIMARY KEY,         -- a pack's digest or a key's fingerprint
    who     TEXT NOT NULL,
    at      INTEGER NOT NULL,
    reason  TEXT
) STRICT, WITHOUT ROWID;

CREATE TABLE withdrawn_tokens (sha256 TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- SUMMARIES of the records, which triggers keep. Most calls add nothing to them.

CREATE TABLE toolset_packs (
    toolset   TEXT NOT NULL,
    digest    TEXT NOT NULL,
    publisher TEXT NOT NULL,
    PRIMARY KEY (toolset, digest)
) STRICT, WITHOUT ROWID;

-- Each run that listed or called tools under a toolset.
CREATE TABLE runs (
    run     TEXT NOT NULL,
    toolset TEXT NOT NULL,
    client  TEXT NOT NULL,
    since   INTEGER NOT NULL,
    PRIMARY KEY (run, toolset)
) STRICT, WITHOUT ROWID;
CREATE INDEX runs_by_toolset ON runs (toolset, since);

-- Each client that has called a version of a tool.
CREATE TABLE callers (
    tool      TEXT NOT NULL,
    digest    TEXT NOT NULL,
    client    TEXT NOT NULL,
    purpose   TEXT NOT NULL,
    publisher TEXT NOT NULL,
    PRIMARY KEY (tool, digest, client, purpose)
) STRICT, WITHOUT ROWID;

-- Each origin that a pack has sent a request to.
CREATE TABLE contacts (
    digest TEXT NOT NULL,
    origin TEXT NOT NULL,
    PRIMARY KEY (digest, origin)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER call_summaries AFTER INSERT ON calls BEGIN
    INSERT OR IGNORE INTO runs VALUES (new.run, new.toolset, new.client, new.started);
    INSERT OR IGNORE INTO callers
    SELECT new.tool, new.digest, new.client, new.purpose, new.publisher WHERE new.digest IS NOT NULL;
END;

CREATE TRIGGER listing_summaries AFTER INSERT ON listings BEGIN
    INSERT OR IGNORE INTO runs VALUES (new.run, new.toolset, new.client, new.at);
END;

CREATE TRIGGER request_summaries AFTER INSERT ON requests WHEN new.origin IS NOT NULL BEGIN
    INSERT OR IGNORE INTO contacts VALUES (new.digest, new.origin);
END;

CREATE TRIGGER toolset_summaries AFTER INSERT ON toolsets BEGIN
    INSERT OR IGNORE INTO toolset_packs SELECT new.digest, value ->> 0, value ->> 1 FROM json_each(new.packs);
END;
