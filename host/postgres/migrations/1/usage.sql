-- Sliding windows of calls. No index covers a column that counting changes, and each page has room
-- for new versions of its rows, so a call writes no index and leaves nothing to vacuum.
CREATE TABLE windows (
    place bigint GENERATED ALWAYS AS IDENTITY,
    axis integer NOT NULL,
    name text COLLATE "C" NOT NULL,
    -- It is empty in a window that counts everyone's calls.
    sender text COLLATE "C" NOT NULL,
    -- The second in which its latest call leaves it.
    ends_at bigint NOT NULL,
    -- How many calls it held in the second `counted_at`, so that a busy window is seldom added up.
    calls bigint NOT NULL,
    counted_at bigint,
    -- Each has the second of its latest call in the upper 32 bits, and its count in the lower.
    buckets bigint[] NOT NULL,
    PRIMARY KEY (axis, name, sender)
) WITH (fillfactor = 30);
-- It is on an expression, so that the planner never takes it for the lookup of one window.
CREATE INDEX windows_by_owner ON windows ((sender || ''));
CREATE TABLE window_owners (sender text PRIMARY KEY, rows_added bigint NOT NULL);

-- Money, in micro-euros, summed over spans of seconds.
CREATE TABLE spending (
    place bigint PRIMARY KEY,
    span bigint NOT NULL,
    start bigint NOT NULL,
    reporter text NOT NULL,
    amount bigint NOT NULL,
    UNIQUE (span, start, reporter)
) WITH (fillfactor = 70);
-- Whoever changes the spending, a hold or the raise locks this row first.
CREATE TABLE spending_version (
    is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    number bigint NOT NULL
);
INSERT INTO spending_version (number) VALUES (0);
CREATE TABLE raised_caps (soft bigint, hard bigint, hourly bigint, until bigint PRIMARY KEY);
-- Money that a yes has set aside, and that is part of the spending until its call takes over.
CREATE TABLE holds (proposal text PRIMARY KEY, at bigint NOT NULL, amount bigint NOT NULL);

-- The sums of the spending in `ranges`, each a span with its first and last start, and the raise.
-- It is volatile, so that it sees all that was committed while its caller waited for a turn.
CREATE FUNCTION read_spending(ranges bigint[]) RETURNS text VOLATILE LANGUAGE plpgsql AS $$
BEGIN
    RETURN json_build_object(
        'sums', ARRAY(
            SELECT json_build_array(ranges[at], part.reporter, part.amount)
            FROM generate_series(1, cardinality(ranges), 3) AS at, LATERAL (
                SELECT reporter, sum(amount) AS amount FROM spending
                WHERE span = ranges[at] AND start BETWEEN ranges[at + 1] AND ranges[at + 2]
                GROUP BY reporter) AS part),
        'raise', (SELECT json_build_array(soft, hard, hourly, until) FROM raised_caps));
END $$;

-- Counts one more call in the bucket of its second, or in a new one that may replace an idle one.
CREATE FUNCTION add_to_bucket(buckets bigint[], span bigint, now bigint, second bigint, most integer)
RETURNS bigint[] IMMUTABLE LANGUAGE plpgsql AS $$
DECLARE
    width CONSTANT bigint := span / 60;
    idle integer := 1;
BEGIN
    FOR at IN REVERSE cardinality(buckets)..1 LOOP
        IF (buckets[at] >> 32) / width = second / width THEN
            buckets[at] := (greatest(buckets[at] >> 32, second) << 32)
                | least((buckets[at] & 4294967295) + 1, 4294967295);
            RETURN buckets;
        ELSIF abs((buckets[at] >> 32) - now) >= span THEN
            idle := at;
        END IF;
    END LOOP;
    IF cardinality(buckets) >= most THEN
        buckets := buckets[:idle - 1] || buckets[idle + 1:];
    END IF;
    RETURN buckets || ((second << 32) | 1);
END $$;

-- Notes a new window of `owner`, and now and then drops that owner's idle and quietest ones.
CREATE FUNCTION trim_windows(owner text, now bigint, kept bigint, every bigint, trace_axis integer)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    added bigint;
BEGIN
    INSERT INTO window_owners AS known VALUES (owner, 1)
    ON CONFLICT (sender) DO UPDATE SET rows_added = known.rows_added + 1
    RETURNING rows_added INTO added;
    IF added > kept AND added % every = 0 THEN
        DELETE FROM windows WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM windows WHERE (ends_at <= now OR axis = trace_axis) AND ctid = ANY (ARRAY(
                SELECT ctid FROM windows WHERE sender || '' = owner
                ORDER BY CASE WHEN ends_at > now THEN calls ELSE 0 END DESC, place DESC OFFSET kept))
            FOR UPDATE SKIP LOCKED));
    END IF;
END $$;

-- Reads some windows of one sender and one tool. If each holds fewer calls than its ceiling, it adds
-- a call to those that `adds` names. The caller works the ceilings out, so no limit is known here.
--
-- Without room it writes nothing, and gives for each window the number of other senders in windows
-- of that axis and name. If the revisions are not `decided_on`, it gives no counts.
CREATE FUNCTION count_calls(
    caller text, tool text, axes integer[], names text[], senders text[], spans bigint[],
    ceilings bigint[], adds boolean[], is_shared boolean[], now bigint, second bigint,
    decided_on bigint[], is_durable boolean,
    max_buckets integer, rows_kept bigint, rows_between_trims bigint, trace_axis integer,
    OUT counts bigint[], OUT other_senders bigint[], OUT spending_number bigint
) LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    ignored text;
    is_current boolean;
    has_room boolean := true;
    found_rows windows[];
    stored windows;
    bucket bigint;
    live bigint;
    total bigint;
BEGIN
    SELECT number, decided_on IS NULL OR decided_on = (SELECT revisions FROM all_revisions)
    INTO spending_number, is_current FROM spending_version;
    IF NOT is_current THEN
        RETURN;
    END IF;
    IF NOT is_durable THEN
        ignored := set_config('synchronous_commit', 'off', true);
    END IF;
    ignored := take_turn('calls by a sender', caller);
    IF tool IS NOT NULL THEN
        ignored := take_turn('calls of a tool', tool);
    END IF;

    FOR at IN 1..cardinality(axes) LOOP
        SELECT * INTO stored FROM windows
        WHERE axis = axes[at] AND name = names[at] AND sender = senders[at];
        live := 0;
        IF stored.counted_at = now THEN
            live := stored.calls;
        ELSIF FOUND THEN
            -- A call a little ahead is a racing caller's. Further ahead, the clock was wrong.
            FOREACH bucket IN ARRAY stored.buckets LOOP
                IF abs((bucket >> 32) - now) < spans[at] THEN
                    live := live + (bucket & 4294967295);
                END IF;
            END LOOP;
        END IF;
        found_rows[at] := stored;
        counts[at] := live;
        has_room := has_room AND live < ceilings[at];
    END LOOP;

    FOR at IN 1..cardinality(axes) LOOP
        IF NOT has_room THEN
            total := 0;
            IF is_shared[at] THEN
                SELECT count(*) INTO total FROM windows
                WHERE axis = axes[at] AND name = names[at] AND sender <> caller AND ends_at > now;
            END IF;
            other_senders[at] := total;
        ELSIF adds[at] THEN
            stored := found_rows[at];
            stored.buckets :=
                add_to_bucket(coalesce(stored.buckets, '{}'), spans[at], now, second, max_buckets);
            UPDATE windows
            SET ends_at = second + spans[at], calls = counts[at] + 1, counted_at = now,
                buckets = stored.buckets
            WHERE axis = axes[at] AND name = names[at] AND sender = senders[at];
            IF NOT FOUND THEN
                PERFORM trim_windows(senders[at], now, rows_kept, rows_between_trims, trace_axis);
                INSERT INTO windows (axis, name, sender, ends_at, calls, counted_at, buckets)
                VALUES (axes[at], names[at], senders[at], second + spans[at], counts[at] + 1, now,
                        stored.buckets);
            END IF;
        END IF;
    END LOOP;
END $$;
