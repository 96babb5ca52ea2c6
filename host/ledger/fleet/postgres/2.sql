-- VALUES, as the SQLite schema describes them. Each writer has its own copies, and its name ends their keys.

CREATE TABLE contents (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, key text NOT NULL UNIQUE, data bytea NOT NULL);
ALTER TABLE contents ALTER data SET STORAGE EXTERNAL;
CREATE TABLE uses (content bigint, may_go boolean, call bigint, PRIMARY KEY (content, may_go, call));

-- Ends some calls' uses of their values, or only those that may go. A value goes with its last use.
CREATE FUNCTION toolpen_release(own text, seqs bigint[], only_if_may_go boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    released bigint[];
BEGIN
    WITH ended AS (
        DELETE FROM uses
        USING calls, unnest(ARRAY[calls.arguments, calls.result, calls.error, calls.trace]) AS reference, contents
        WHERE calls.writer = own AND calls.seq = ANY (seqs) AND contents.key = substr(reference, 2, 43) || ' ' || own
          AND uses.content = contents.id AND uses.may_go IN (true, only_if_may_go) AND uses.call = calls.seq
        RETURNING content
    ) SELECT array_agg(DISTINCT content) INTO released FROM ended;
    DELETE FROM contents WHERE id = ANY (released) AND NOT EXISTS (SELECT FROM uses WHERE content = id);
END $$;

-- The first version's function still keeps each record. This one keeps and drops their values around it.
ALTER FUNCTION toolpen_keep RENAME TO toolpen_keep_record;
CREATE FUNCTION toolpen_keep(kind text, record json) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    own record;
    given record;
    known bigint;
BEGIN
    SELECT * INTO own FROM json_to_record(record)
        AS (writer text, seq bigint, "values" json, action text, detail text, first bigint, last bigint);
    IF kind = 'gap' THEN
        PERFORM toolpen_release(own.writer, array_agg(seq), false) FROM links JOIN calls USING (writer, seq)
        WHERE writer = own.writer AND n BETWEEN own.first AND own.last AND links.kind = 'call' AND outcome != 'violation';
    ELSIF own.action = 'drop-values' THEN
        -- No host's word drops evidence.
        PERFORM toolpen_release(own.writer, array_agg(seq), true)
        FROM json_array_elements(own.detail::json -> 'calls') AS ends, calls
        WHERE writer = own.writer AND seq BETWEEN (ends ->> 0)::bigint AND (ends ->> 1)::bigint
          AND marks IS NULL AND outcome != 'violation'
          AND NOT EXISTS (SELECT FROM requests WHERE call = calls.seq || '-' || calls.nonce);
    END IF;
    PERFORM toolpen_keep_record(kind, record);
    IF own."values" IS NULL THEN
        RETURN;
    END IF;
    FOR given IN SELECT * FROM json_to_recordset(own."values") AS (key text, may_go boolean, data text) LOOP
        SELECT id INTO known FROM contents WHERE key = given.key || ' ' || own.writer;
        IF NOT FOUND THEN
            INSERT INTO contents (key, data) VALUES (given.key || ' ' || own.writer, decode(given.data, 'base64'))
            RETURNING id INTO known;
        END IF;
        INSERT INTO uses VALUES (known, given.may_go, own.seq) ON CONFLICT DO NOTHING;
    END LOOP;
END $$;

REVOKE ALL ON FUNCTION toolpen_keep, toolpen_release FROM PUBLIC;
