-- Quartzite's views, functions and SQL triggers. They are installed again whenever they are missing or
-- differ.
--
-- They serve people's edits: they check and tidy a row, apply pauses, record the change and mark what
-- the scheduler must look at. The scheduler computes the rest, and its own transactions set
-- quartzite.own to skip them. An UPDATE that raises `revision` is not an edit either. There are no
-- CHECK constraints, which PostgreSQL would compile anew for every statement.

CREATE OR REPLACE FUNCTION quartzite_millis(moment TIMESTAMPTZ) RETURNS BIGINT LANGUAGE sql STABLE AS
$$ SELECT floor(extract(epoch FROM moment) * 1000)::BIGINT $$;

CREATE OR REPLACE FUNCTION quartzite_utc(millis BIGINT) RETURNS TEXT LANGUAGE sql STABLE AS
$$ SELECT to_char(to_timestamp(millis / 1000) AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS') $$;

-- A cell from a CSV file can begin with a byte-order mark and end with a carriage return.
CREATE OR REPLACE FUNCTION quartzite_trim(cell TEXT) RETURNS TEXT LANGUAGE sql IMMUTABLE AS
$$ SELECT btrim(cell, E' \uFEFF\r') $$;

CREATE OR REPLACE VIEW quartzite_runs AS
SELECT run_id, firing_id, job_name, job_group, trigger_name, trigger_group, shard, attempt, instance,
       scheduled_time, due_time, started_time, finished_time, outcome, error, output, queue
FROM quartzite_finished_runs
UNION ALL
SELECT run_id, firing_id, job_name, job_group, trigger_name, trigger_group, shard, attempt, instance,
       scheduled_time, due_time, started_time, NULL, 'RUNNING', NULL, NULL, queue
FROM quartzite_running_runs
UNION ALL
SELECT run_id, firing_id, job_name, job_group, trigger_name, trigger_group, shard, attempt, NULL,
       scheduled_time, due_time, NULL, NULL,
       CASE WHEN wait_reason = 'recheck' AND trigger_id IS NOT NULL
                 AND NOT EXISTS (SELECT 1 FROM quartzite_triggers t WHERE t.trigger_id = p.trigger_id)
            THEN 'CANCELLED' ELSE 'PENDING' END, snooze_reason, NULL, queue
FROM quartzite_pending_runs p;

-- The standing pauses that cover each trigger. Scope::pause_key makes the same keys.
CREATE OR REPLACE FUNCTION quartzite_pause_keys(trigger_group TEXT, job_group TEXT, job_name TEXT, queue TEXT) RETURNS TEXT[] LANGUAGE sql IMMUTABLE AS
$$ SELECT ARRAY['all', 'trigger_group ' || trigger_group, 'job_group ' || job_group, 'job ' || job_group || E'\n' || job_name, 'queue ' || queue] $$;

CREATE OR REPLACE VIEW quartzite_pauses_over AS
SELECT t.trigger_id, p.*
FROM quartzite_triggers t, LATERAL (
    SELECT * FROM quartzite_pauses
    WHERE pause_key = ANY (quartzite_pause_keys(t.trigger_group, t.job_group, t.job_name, t.run_queue)) AND pause_id + 0 > t.let_through OFFSET 0) p;

-- A pause whose end has come counts for nothing here, even before a scheduler has lifted it. One that
-- was entered while a row was being added counts, even before a scheduler has applied it.
CREATE OR REPLACE VIEW quartzite_overview AS
SELECT trigger_group, trigger_name,
       CASE WHEN (trigger_state LIKE 'PAUSED%') = (paused_because IS NOT NULL) THEN trigger_state
            WHEN paused_because IS NULL THEN 'WAITING' ELSE 'PAUSED' END AS trigger_state,
       job_group, job_name, schedule, time_zone,
       quartzite_utc(next_fire_time) AS next_fire_utc, quartzite_utc(prev_fire_time) AS prev_fire_utc, error, paused_because
FROM (SELECT t.*, CASE WHEN trigger_state LIKE 'PAUSED%' OR (edit IS NOT NULL AND trigger_state <> 'COMPLETE') THEN (
          SELECT string_agg(concat(what, ' by ' || paused_by, ' since ' || quartzite_utc(paused_time) || ' UTC',
                                   ' until ' || quartzite_utc(until_time) || ' UTC', ': ' || reason), '; ')
          FROM (SELECT 'paused' AS what, t.paused_by, t.paused_time, t.until_time, t.reason
                WHERE t.trigger_state LIKE 'PAUSED%' AND t.pause_is_inherited = 0
                UNION ALL
                SELECT coalesce(replace(scope, '_', ' ') || ' ' || name, 'all triggers') || ' paused', paused_by, paused_time, until_time, reason
                FROM quartzite_pauses_over p WHERE p.trigger_id = t.trigger_id) pauses
          WHERE until_time IS NULL OR until_time > quartzite_millis(statement_timestamp())) END AS paused_because
      FROM quartzite_triggers t) triggers;

-- The OFFSET makes it read-only.
CREATE OR REPLACE VIEW quartzite_changes AS
SELECT change_time, actor, source, action,
       coalesce(replace(subject_kind, '_', ' ') || ' ' || coalesce(nullif(subject_group, 'DEFAULT') || '.', '') || subject_name,
                'all triggers') AS subject,
       detail
FROM quartzite_change_log ORDER BY change_id OFFSET 0;

CREATE OR REPLACE FUNCTION quartzite_require(holds BOOLEAN, message TEXT) RETURNS VOID LANGUAGE plpgsql AS $$
BEGIN
    IF NOT holds THEN
        RAISE check_violation USING MESSAGE = message;
    END IF;
END $$;

-- A table editor saves every cell that it read, and so an old revision with them.
CREATE OR REPLACE FUNCTION quartzite_require_fresh(stored BIGINT, saved BIGINT) RETURNS VOID LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT quartzite_require(saved >= stored, 'the row has changed since it was read; read it again, or set only the cells that you mean to change')
$$;

CREATE OR REPLACE FUNCTION quartzite_require_time(given BIGINT) RETURNS VOID LANGUAGE plpgsql AS $$
BEGIN
    IF given BETWEEN 1000000000 AND 10000000000 OR given NOT BETWEEN 0 AND 253402300799999 THEN
        RAISE check_violation USING MESSAGE = format('a time must be Unix milliseconds, and %s is not; try quartzite_millis(''2030-01-31 09:00Z'')', given);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION quartzite_require_terms(reason TEXT, paused_by TEXT, until_time BIGINT) RETURNS VOID LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT quartzite_require_time(until_time),
           quartzite_require(until_time > 10000000000, 'until_time must be Unix milliseconds; try quartzite_millis(now() + ''2 hours'')'),
           quartzite_require(length(reason) <= 1000 AND length(paused_by) <= 200, 'a pause''s reason can have 1,000 characters, and paused_by 200')
$$;

-- Whether this transaction cannot see what others have committed since it began.
CREATE OR REPLACE FUNCTION quartzite_has_old_snapshot() RETURNS BOOLEAN LANGUAGE sql STABLE AS
$$ SELECT current_setting('transaction_isolation') IN ('repeatable read', 'serializable') $$;

CREATE OR REPLACE FUNCTION quartzite_require_new_snapshots(to_change TEXT) RETURNS VOID LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT quartzite_require(NOT quartzite_has_old_snapshot(),
                             format('change %s in a READ COMMITTED transaction, or it could miss a new trigger', to_change))
$$;

-- The advisory lock of a job or, with an empty group, of a calendar. Whoever edits one holds it alone,
-- and whoever writes a trigger that uses one shares it. They have 256 locks between them, since the
-- server has room for only a few thousand.
CREATE OR REPLACE FUNCTION quartzite_lock_key(in_group TEXT, named TEXT) RETURNS BIGINT LANGUAGE sql STABLE STRICT SET search_path FROM CURRENT AS
$$ SELECT 'quartzite_meta'::regclass::oid::BIGINT * 256 + (hashtext(in_group || '.' || named) & 255) $$;

-- Whoever enters or removes a standing pause holds this lock alone. The store's own transactions share
-- it while they go by the pauses. A person's INSERT or UPDATE of a trigger does not, so that leaving it
-- open holds up no pause; it marks the row, and a scheduler looks again after the commit.
CREATE OR REPLACE FUNCTION quartzite_on_pauses_changing() RETURNS TRIGGER LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM quartzite_require_new_snapshots('quartzite_pauses'), pg_advisory_xact_lock('quartzite_pauses'::regclass::oid::INTEGER, 0);
    RETURN NULL;
END $$;

-- It is called for each row of a statement. Left to itself, the planner may read the whole table each
-- time, if many pauses have been entered since it was last analysed.
CREATE OR REPLACE FUNCTION quartzite_is_covered(the_row quartzite_triggers) RETURNS BOOLEAN LANGUAGE plpgsql
SET search_path FROM CURRENT SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN EXISTS (SELECT 1 FROM quartzite_pauses
                   WHERE pause_key = ANY (quartzite_pause_keys(the_row.trigger_group, the_row.job_group, the_row.job_name, the_row.run_queue))
                     AND pause_id + 0 > the_row.let_through);
END $$;

CREATE OR REPLACE FUNCTION quartzite_record(did TEXT, kind TEXT, in_group TEXT, named TEXT, what TEXT) RETURNS VOID LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO quartzite_change_log (change_time, actor, source, action, subject_kind, subject_group, subject_name, detail)
    VALUES (quartzite_millis(statement_timestamp()), current_user, 'sql', did, kind, in_group, named, nullif(what, ''));
END $$;

CREATE OR REPLACE FUNCTION quartzite_terms(reason TEXT, until_time BIGINT) RETURNS TEXT LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    RETURN concat_ws('; ', 'reason: ' || reason, 'until: ' || quartzite_utc(until_time));
END $$;

-- The cells that differ between two rows, in words, or NULL if none does.
CREATE OR REPLACE FUNCTION quartzite_differences(old_row JSONB, new_row JSONB, cells TEXT[]) RETURNS TEXT LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    RETURN (SELECT string_agg(CASE
                WHEN cell = 'job_data' THEN 'job_data changed'
                WHEN cell LIKE '%\_time' THEN format('%s: %s -> %s', cell, coalesce(quartzite_utc((old_row ->> cell)::BIGINT), 'none'),
                                                     coalesce(quartzite_utc((new_row ->> cell)::BIGINT), 'none'))
                ELSE format('%s: %s -> %s', cell, coalesce(old_row ->> cell, 'none'), coalesce(new_row ->> cell, 'none')) END, '; ' ORDER BY place)
            FROM unnest(cells) WITH ORDINALITY AS listed (cell, place) WHERE old_row -> cell <> new_row -> cell);
END $$;

CREATE OR REPLACE FUNCTION quartzite_follow_up(about TEXT, in_group TEXT, named TEXT) RETURNS VOID LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO quartzite_follow_ups (subject, subject_group, subject_name, edit_time)
    VALUES (about, in_group, named, quartzite_millis(statement_timestamp()));
END $$;

-- A queue's name as it is stored, or NULL. Only `default` ignores letter case.
CREATE OR REPLACE FUNCTION quartzite_queue_name(given TEXT) RETURNS TEXT LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    tidy CONSTANT TEXT := nullif(quartzite_trim(given), '');
BEGIN
    PERFORM quartzite_require(length(tidy) <= 200, 'a queue''s name can have 200 characters');
    RETURN CASE WHEN lower(tidy) = 'default' THEN 'default' ELSE tidy END;
END $$;

-- Triggers

-- On a row that has a pause of its own, it matters which cells a statement assigns, even to the values
-- that they have. This notes one for quartzite_on_trigger_written, which runs later.
CREATE OR REPLACE FUNCTION quartzite_on_cell_assigned() RETURNS TRIGGER LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('quartzite.assigned', concat(current_setting('quartzite.assigned', true), ' ', TG_ARGV[0]), true);
    RETURN NEW;
END $$;

-- What an edit of its state and terms does to a row's own pause. WAITING lifts it, and COMPLETE ends
-- the trigger. The other states are the scheduler's.
CREATE OR REPLACE FUNCTION quartzite_with_own_pause(old_row quartzite_triggers, new_row quartzite_triggers) RETURNS quartzite_triggers
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    moment CONSTANT BIGINT := quartzite_millis(statement_timestamp());
    assigned CONSTANT TEXT := coalesce(current_setting('quartzite.assigned', true), '');
    was_paused CONSTANT BOOLEAN := coalesce(old_row.trigger_state LIKE 'PAUSED%', false);
    had_own CONSTANT BOOLEAN := was_paused AND old_row.pause_is_inherited = 0;
BEGIN
    IF assigned <> '' THEN
        PERFORM set_config('quartzite.assigned', '', true);
    END IF;
    new_row.reason := nullif(trim(new_row.reason), '');
    new_row.paused_by := nullif(trim(new_row.paused_by), '');
    IF new_row.reason IS NOT NULL OR new_row.paused_by IS NOT NULL OR new_row.until_time IS NOT NULL THEN
        PERFORM quartzite_require_terms(new_row.reason, new_row.paused_by, new_row.until_time);
    END IF;

    IF had_own AND new_row.trigger_state NOT IN ('WAITING', 'COMPLETE') THEN
        -- A second pause never shortens the first. An edit of until_time alone may.
        IF assigned LIKE '%trigger_state%' AND new_row.trigger_state LIKE 'PAUSED%' THEN
            new_row.until_time := CASE WHEN assigned LIKE '%until_time%' AND new_row.until_time + old_row.until_time IS NOT NULL
                                       THEN greatest(new_row.until_time, old_row.until_time) END;
        END IF;
        new_row.trigger_state := old_row.trigger_state;
        new_row.reason := coalesce(new_row.reason, old_row.reason);
        IF new_row.reason IS DISTINCT FROM old_row.reason AND assigned NOT LIKE '%paused_by%' THEN
            new_row.paused_by := current_user;
        END IF;
        IF (new_row.reason, new_row.until_time) IS DISTINCT FROM (old_row.reason, old_row.until_time) THEN
            PERFORM quartzite_record('pause', 'trigger', old_row.trigger_group, old_row.trigger_name, quartzite_terms(new_row.reason, new_row.until_time));
        END IF;
    ELSIF new_row.trigger_state LIKE 'PAUSED%' AND (NOT was_paused OR assigned LIKE '%trigger_state%') THEN
        new_row.pause_is_inherited := 0;
        new_row.paused_time := moment;
        new_row.paused_by := coalesce(new_row.paused_by, current_user);
        IF old_row.trigger_id IS NOT NULL THEN
            PERFORM quartzite_record('pause', 'trigger', old_row.trigger_group, old_row.trigger_name, quartzite_terms(new_row.reason, new_row.until_time));
        END IF;
    ELSE
        IF had_own AND new_row.trigger_state = 'WAITING' THEN
            PERFORM quartzite_record('resume', 'trigger', old_row.trigger_group, old_row.trigger_name, NULL);
        END IF;
        -- The caller pauses it again if a standing pause covers it.
        IF was_paused AND new_row.trigger_state <> 'COMPLETE' THEN
            new_row.trigger_state := 'WAITING';
            new_row.resumed_time := moment;
            new_row.skips_missed := 0;
        END IF;
        new_row.pause_is_inherited := 0;
        new_row.reason := NULL;
        new_row.paused_by := NULL;
        new_row.paused_time := NULL;
        new_row.until_time := NULL;
    END IF;
    RETURN new_row;
END $$;

-- Marks an edit as Edit::between does for the API, and as the SQLite logic does.
CREATE OR REPLACE FUNCTION quartzite_with_edit_marked(old_row quartzite_triggers, new_row quartzite_triggers) RETURNS quartzite_triggers
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    moment CONSTANT BIGINT := quartzite_millis(statement_timestamp());
    is_once CONSTANT BOOLEAN := lower(trim(new_row.schedule)) = 'once';
    has_new_schedule CONSTANT BOOLEAN := lower(trim(new_row.schedule)) <> lower(trim(old_row.schedule));
    detail CONSTANT TEXT := quartzite_differences(to_jsonb(old_row), to_jsonb(new_row), ARRAY[
        'trigger_group', 'trigger_name', 'job_group', 'job_name', 'schedule', 'time_zone', 'start_time', 'end_time', 'repeat_count',
        'calendar_name', 'misfire_policy', 'priority', 'queue', 'job_data', 'next_fire_time']);
BEGIN
    IF detail IS NOT NULL THEN
        PERFORM quartzite_record('edit', 'trigger', new_row.trigger_group, new_row.trigger_name, detail);
    END IF;
    -- New bounds: a firing that is already due stays owed.
    IF (new_row.start_time, new_row.end_time, new_row.repeat_count, new_row.calendar_name)
       IS DISTINCT FROM (old_row.start_time, old_row.end_time, old_row.repeat_count, old_row.calendar_name) THEN
        new_row.edit_time := CASE WHEN new_row.edit <> 'check' THEN new_row.edit_time ELSE moment END;
        new_row.edit := CASE WHEN new_row.edit IN ('rearm', 'new') THEN new_row.edit ELSE 'replan' END;
    END IF;
    -- A new schedule or zone, or a next time that was cleared: nothing is owed. A `once` whose time is
    -- cleared before it fired gets another.
    IF has_new_schedule OR lower(new_row.time_zone) <> lower(old_row.time_zone)
       OR (new_row.next_fire_time IS NULL AND old_row.next_fire_time IS NOT NULL) THEN
        new_row.edit := CASE WHEN new_row.edit IN ('rearm', 'new') THEN new_row.edit
                             WHEN is_once AND old_row.next_fire_time IS NOT NULL THEN 'rearm' ELSE 'replan' END;
        new_row.edit_time := moment;
        new_row.next_fire_time := nullif(new_row.next_fire_time, old_row.next_fire_time);
    END IF;
    -- A `once` that has fired gets a new time only from this.
    IF new_row.start_time <> old_row.start_time OR has_new_schedule THEN
        new_row.shift_ms := 0;
        new_row.edit := CASE WHEN is_once AND new_row.edit <> 'new' THEN 'rearm' ELSE new_row.edit END;
    END IF;
    IF new_row.start_time <> old_row.start_time THEN
        new_row.start_is_default := 0;
    END IF;
    -- A next time that was given rules over all of those, and over earlier edits of the calendar.
    IF nullif(new_row.next_fire_time, old_row.next_fire_time) IS NOT NULL THEN
        new_row.edit := 'check';
        new_row.deferred_edit := NULL;
        new_row.next_is_given := 1;
        new_row.resumed_time := NULL;
        new_row.calendar_version := (SELECT version FROM quartzite_calendar_versions WHERE calendar_name = new_row.calendar_name);
    END IF;
    -- A row that moves is no longer let through any standing pause.
    IF (new_row.trigger_group, new_row.job_group, new_row.job_name, new_row.queue)
       IS DISTINCT FROM (old_row.trigger_group, old_row.job_group, old_row.job_name, old_row.queue) THEN
        new_row.let_through := 0;
    END IF;
    RETURN new_row;
END $$;

CREATE OR REPLACE FUNCTION quartzite_on_trigger_written() RETURNS TRIGGER LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    moment CONSTANT BIGINT := quartzite_millis(statement_timestamp());
    is_edited BOOLEAN;
BEGIN
    IF TG_OP = 'INSERT' THEN
        NEW.start_is_default := (NEW.start_time IS NULL)::INTEGER;
    -- If a table editor leaves out the private cells, only a firing shows that its row is old.
    ELSIF NEW.revision < OLD.revision
          OR (coalesce(NEW.prev_fire_time, 0) < OLD.prev_fire_time AND NEW.next_fire_time <= OLD.prev_fire_time) THEN
        PERFORM quartzite_require_fresh(OLD.revision, -1);
    END IF;
    -- An INSERT keeps the revision that it was given, since ON CONFLICT may pass it on to an UPDATE.
    NEW.revision       := coalesce(OLD.revision + 1, NEW.revision, 0);
    NEW.trigger_name   := quartzite_trim(NEW.trigger_name);
    NEW.trigger_group  := coalesce(nullif(quartzite_trim(NEW.trigger_group), ''), 'DEFAULT');
    NEW.job_name       := quartzite_trim(NEW.job_name);
    NEW.job_group      := coalesce(nullif(quartzite_trim(NEW.job_group), ''), 'DEFAULT');
    NEW.time_zone      := coalesce(nullif(trim(NEW.time_zone), ''), 'UTC');
    NEW.start_time     := coalesce(NEW.start_time, moment);
    NEW.calendar_name  := nullif(quartzite_trim(NEW.calendar_name), '');
    NEW.misfire_policy := coalesce(nullif(lower(trim(NEW.misfire_policy) COLLATE "C"), ''), 'smart');
    NEW.priority       := coalesce(NEW.priority, 5);
    IF NEW.queue IS NOT NULL THEN
        NEW.queue := quartzite_queue_name(NEW.queue);
    END IF;
    NEW.job_data       := nullif(trim(NEW.job_data), '');
    NEW.trigger_state  := coalesce(nullif(upper(trim(NEW.trigger_state)), ''), 'WAITING');

    IF NEW.trigger_state NOT IN ('WAITING', 'PAUSED', 'ACQUIRED', 'BLOCKED', 'PAUSED_BLOCKED', 'ERROR', 'COMPLETE') THEN
        RAISE check_violation USING MESSAGE = 'trigger_state must be WAITING, PAUSED, ACQUIRED, BLOCKED, PAUSED_BLOCKED, ERROR or COMPLETE';
    ELSIF NEW.misfire_policy NOT IN ('smart', 'fire_once', 'skip', 'fire_all', 'restart') THEN
        RAISE check_violation USING MESSAGE = 'misfire_policy must be smart, fire_once, skip, fire_all or restart';
    ELSIF NEW.repeat_count < 0 THEN
        RAISE check_violation USING MESSAGE = 'repeat_count must be 0 or more, or NULL for no limit';
    END IF;

    is_edited := (NEW.trigger_group, NEW.trigger_name, NEW.job_group, NEW.job_name, NEW.schedule, NEW.time_zone, NEW.start_time, NEW.end_time,
                  NEW.repeat_count, NEW.calendar_name, NEW.misfire_policy, NEW.priority, NEW.queue, NEW.job_data, NEW.next_fire_time, NEW.prev_fire_time)
        IS DISTINCT FROM (OLD.trigger_group, OLD.trigger_name, OLD.job_group, OLD.job_name, OLD.schedule, OLD.time_zone, OLD.start_time, OLD.end_time,
                  OLD.repeat_count, OLD.calendar_name, OLD.misfire_policy, OLD.priority, OLD.queue, OLD.job_data, OLD.next_fire_time, OLD.prev_fire_time);
    IF is_edited THEN
        PERFORM quartzite_require_time(given)
        FROM unnest(ARRAY[nullif(NEW.start_time, OLD.start_time), nullif(NEW.end_time, OLD.end_time),
                          nullif(NEW.next_fire_time, OLD.next_fire_time), nullif(NEW.prev_fire_time, OLD.prev_fire_time)]) AS given
        WHERE given NOT BETWEEN 10000000001 AND 253402300799999;
    END IF;
    IF (NEW.job_group, NEW.job_name, NEW.calendar_name) IS DISTINCT FROM (OLD.job_group, OLD.job_name, OLD.calendar_name) THEN
        PERFORM pg_advisory_xact_lock_shared(quartzite_lock_key(NEW.job_group, NEW.job_name)),
                pg_advisory_xact_lock_shared(quartzite_lock_key('', NEW.calendar_name));
    END IF;
    IF is_edited THEN
        NEW.run_queue := coalesce(NEW.queue, (SELECT queue FROM quartzite_jobs WHERE job_group = NEW.job_group AND job_name = NEW.job_name), 'default');
        NEW.run_priority := CASE WHEN NEW.priority BETWEEN -2147483648 AND 2147483647 THEN NEW.priority ELSE 5 END;
    END IF;
    IF NEW.trigger_state LIKE 'PAUSED%' OR OLD.trigger_state LIKE 'PAUSED%' OR num_nonnulls(NEW.reason, NEW.paused_by, NEW.until_time) > 0 THEN
        NEW := quartzite_with_own_pause(OLD, NEW);
    END IF;

    IF TG_OP = 'INSERT' THEN
        SELECT coalesce(min(handler), ''), min(job_id) FILTER (WHERE concurrency = 'per_job') INTO NEW.job_handler, NEW.serial_job
        FROM quartzite_jobs WHERE job_group = NEW.job_group AND job_name = NEW.job_name;
        NEW.edit := CASE WHEN NEW.next_fire_time IS NULL AND NEW.trigger_state <> 'COMPLETE' THEN 'new' END;
        NEW.edit_time := moment;
        NEW.let_through := 0;
        NEW.next_is_given := (NEW.next_fire_time IS NOT NULL)::INTEGER;
        NEW.calendar_version := (SELECT version FROM quartzite_calendar_versions WHERE calendar_name = NEW.calendar_name);
    ELSIF is_edited THEN
        NEW := quartzite_with_edit_marked(OLD, NEW);
    END IF;
    NEW.edit := coalesce(NEW.edit, 'check');
    IF NEW.trigger_state = 'COMPLETE' AND OLD.trigger_state <> 'COMPLETE' THEN
        NEW.edit := 'check';
        NEW.next_fire_time := NULL;
        NEW.deferred_edit := NULL;
        NEW.retired := 1;
        PERFORM quartzite_record('edit', 'trigger', OLD.trigger_group, OLD.trigger_name, format('trigger_state: %s -> COMPLETE', OLD.trigger_state));
    END IF;
    IF NEW.trigger_state NOT LIKE 'PAUSED%' AND (NEW.trigger_state <> 'COMPLETE' OR NEW.edit <> 'check' OR NEW.next_fire_time IS NOT NULL) THEN
        IF quartzite_is_covered(NEW) THEN
            NEW.trigger_state := 'PAUSED';
            NEW.pause_is_inherited := 1;
        END IF;
    END IF;
    RETURN NEW;
END $$;

-- Chained runs that its pause was holding are cancelled with its own runs.
CREATE OR REPLACE FUNCTION quartzite_on_trigger_deleted() RETURNS TRIGGER LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE quartzite_pending_runs SET trigger_id = OLD.trigger_id, trigger_group = OLD.trigger_group, trigger_name = OLD.trigger_name
    WHERE OLD.trigger_state LIKE 'PAUSED%' AND root_trigger = OLD.trigger_id AND wait_reason = 'pause';
    UPDATE quartzite_pending_runs SET wait_reason = 'recheck' WHERE trigger_id = OLD.trigger_id;
    DELETE FROM quartzite_saved_states WHERE owner_id = OLD.trigger_id;
    PERFORM quartzite_record('remove', 'trigger', OLD.trigger_group, OLD.trigger_name, NULL);
    RETURN NULL;
END $$;

-- Jobs

CREATE OR REPLACE FUNCTION quartzite_on_job_written() RETURNS TRIGGER LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM quartzite_require_fresh(OLD.revision, NEW.revision);
    NEW.revision         := coalesce(OLD.revision + 1, NEW.revision, 0);
    NEW.is_acyclic       := 0;
    NEW.job_name         := quartzite_trim(NEW.job_name);
    NEW.job_group        := coalesce(nullif(quartzite_trim(NEW.job_group), ''), 'DEFAULT');
    NEW.handler          := coalesce(nullif(quartzite_trim(NEW.handler), ''), NEW.job_name);
    NEW.job_data         := nullif(trim(NEW.job_data), '');
    NEW.description      := nullif(NEW.description, '');
    NEW.concurrency      := coalesce(nullif(lower(trim(NEW.concurrency) COLLATE "C"), ''), 'per_trigger');
    NEW.when_busy        := coalesce(nullif(lower(trim(NEW.when_busy) COLLATE "C"), ''), 'wait');
    NEW.recover          := coalesce(NEW.recover, 1);
    NEW.max_retries      := coalesce(NEW.max_retries, 0);
    NEW.retry_delay_ms   := coalesce(NEW.retry_delay_ms, 1000);
    NEW.shards           := coalesce(NEW.shards, 1);
    NEW.shard_parameters := nullif(trim(NEW.shard_parameters), '');
    NEW.on_success       := nullif(trim(NEW.on_success), '');
    NEW.on_failure       := nullif(trim(NEW.on_failure), '');
    NEW.queue            := quartzite_queue_name(NEW.queue);
    NEW.priority         := coalesce(NEW.priority, 5);
    PERFORM quartzite_require(NEW.concurrency IN ('allow', 'per_trigger', 'per_job'), 'concurrency must be allow, per_trigger or per_job'),
            quartzite_require(NEW.when_busy IN ('wait', 'skip', 'replace'), 'when_busy must be wait, skip or replace'),
            quartzite_require(NEW.priority BETWEEN -2147483648 AND 2147483647, 'priority must be from -2147483648 to 2147483647'),
            quartzite_require(NEW.recover IN (0, 1), 'recover must be 1 or 0'),
            quartzite_require(NEW.max_retries >= 0, 'max_retries must be 0 or more'),
            quartzite_require(NEW.retry_delay_ms >= 0, 'retry_delay_ms must be 0 or more'),
            quartzite_require(NEW.timeout_ms > 0, 'timeout_ms must be above 0, or NULL for no limit'),
            quartzite_require(NEW.shards BETWEEN 1 AND 10000, 'shards must be from 1 to 10000');
    RETURN NEW;
END $$;

-- Asks for the follow-ups that follow_ups::after_job_edit asks for.
CREATE OR REPLACE FUNCTION quartzite_job_changed(job quartzite_jobs) RETURNS VOID LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM quartzite_require_new_snapshots('quartzite_jobs'), pg_advisory_xact_lock(quartzite_lock_key(job.job_group, job.job_name));
    PERFORM quartzite_follow_up('job_triggers', job.job_group, job.job_name)
    WHERE EXISTS (SELECT 1 FROM quartzite_triggers WHERE job_group = job.job_group AND job_name = job.job_name);
    PERFORM quartzite_follow_up('job_runs', job.job_group, job.job_name);
    PERFORM quartzite_follow_up('chains', '', '') WHERE coalesce(job.on_success, job.on_failure) IS NOT NULL;
END $$;

CREATE OR REPLACE FUNCTION quartzite_on_job_changed() RETURNS TRIGGER LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    detail TEXT;
BEGIN
    IF TG_OP <> 'INSERT' THEN
        PERFORM quartzite_job_changed(OLD);
    END IF;
    IF TG_OP = 'DELETE' THEN
        DELETE FROM quartzite_saved_states WHERE owner_id = -OLD.job_id;
        PERFORM quartzite_record('remove', 'job', OLD.job_group, OLD.job_name, NULL);
        RETURN NULL;
    END IF;
    PERFORM quartzite_job_changed(NEW);
    IF TG_OP = 'UPDATE' THEN
        detail := quartzite_differences(to_jsonb(OLD), to_jsonb(NEW), ARRAY[
            'job_group', 'job_name', 'handler', 'job_data', 'description', 'concurrency', 'when_busy', 'recover', 'max_retries',
            'retry_delay_ms', 'timeout_ms', 'shards', 'shard_parameters', 'on_success', 'on_failure', 'queue', 'priority']);
        PERFORM quartzite_record('edit', 'job', NEW.job_group, NEW.job_name, detail) WHERE detail IS NOT NULL;
    END IF;
    RETURN NULL;
END $$;

-- Calendars

-- One new version serves all the rows of a statement. The statements of one message share their
-- timestamp, even if there is a commit between them.
CREATE OR REPLACE FUNCTION quartzite_calendar_changed(named TEXT, detail TEXT) RETURNS VOID LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM quartzite_require_new_snapshots('quartzite_calendars'), pg_advisory_xact_lock(quartzite_lock_key('', named));
    INSERT INTO quartzite_calendar_versions AS old_version (calendar_name, version) VALUES (named, (random() * 9e18)::BIGINT)
    ON CONFLICT (calendar_name) DO UPDATE SET version = excluded.version, statement_time = statement_timestamp()
    WHERE old_version.statement_time <> statement_timestamp() OR old_version.xmin::TEXT::BIGINT <> txid_current() % 4294967296;
    IF FOUND THEN
        PERFORM quartzite_follow_up('calendar', '', named);
    END IF;
    PERFORM quartzite_record('edit', 'calendar', NULL, named, detail);
END $$;

CREATE OR REPLACE FUNCTION quartzite_on_calendar_written() RETURNS TRIGGER LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF TG_OP <> 'DELETE' THEN
        NEW.calendar_name := quartzite_trim(NEW.calendar_name);
    END IF;
    IF TG_OP <> 'INSERT' AND OLD IS DISTINCT FROM NEW THEN
        PERFORM quartzite_calendar_changed(OLD.calendar_name, 'removed: ' || OLD.excludes);
    END IF;
    IF TG_OP <> 'DELETE' AND OLD IS DISTINCT FROM NEW THEN
        PERFORM quartzite_calendar_changed(NEW.calendar_name, 'added: ' || NEW.excludes);
    END IF;
    RETURN coalesce(NEW, OLD);
END $$;

-- Queues

CREATE OR REPLACE FUNCTION quartzite_on_queue_written() RETURNS TRIGGER LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    plain CONSTANT TEXT := nullif(replace(replace(lower(quartzite_trim(NEW.rate)), ' ', ''), 'per', '/'), '');
    parts CONSTANT TEXT[] := regexp_match(plain, '^0*([1-9][0-9]{0,8}|1000000000)/(s|sec|second|m|min|minute|h|hr|hour|d|day)$');
BEGIN
    NEW.queue_name := quartzite_queue_name(NEW.queue_name);
    NEW.rate := parts[1] || '/' || left(parts[2], 1);
    PERFORM quartzite_require_fresh(OLD.revision, NEW.revision),
            quartzite_require(NEW.queue_name IS NOT NULL, 'a queue needs a name'),
            quartzite_require(NEW.max_running BETWEEN 1 AND 1000000000,
                              'max_running must be from 1 to 1000000000, or NULL for no limit; to stop a queue, pause it'),
            quartzite_require(plain IS NULL OR parts IS NOT NULL,
                              'rate must be a whole number above 0, a slash, and s, m, h or d, as in 5/s or 100/m; or NULL for no limit');
    NEW.revision := coalesce(OLD.revision + 1, 0);
    RETURN NEW;
END $$;

CREATE OR REPLACE FUNCTION quartzite_on_queue_changed() RETURNS TRIGGER LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    detail CONSTANT TEXT := quartzite_differences(jsonb_build_object('max_running', OLD.max_running, 'rate', OLD.rate), to_jsonb(NEW),
                                                  ARRAY['max_running', 'rate']);
BEGIN
    IF TG_OP = 'DELETE' THEN
        DELETE FROM quartzite_queue_starts WHERE queue_name = OLD.queue_name;
        PERFORM quartzite_record('remove', 'queue', NULL, OLD.queue_name, NULL);
    ELSIF detail IS NOT NULL THEN
        PERFORM quartzite_record('edit', 'queue', NULL, NEW.queue_name, detail);
    END IF;
    NOTIFY quartzite;
    RETURN NULL;
END $$;

-- Enqueue

-- An INSERT here adds one pending run, as one_off::enqueue does. It lists those that have not started,
-- and the OFFSET keeps them from being updated or deleted through it.
CREATE OR REPLACE VIEW quartzite_enqueue AS
SELECT job_name, job_group, job_data, due_time, unique_key, queue, priority, NULL::TEXT AS if_pending, firing_id
FROM quartzite_pending_runs WHERE origin = 'enqueue' AND run_id = firing_id AND snooze_reason IS NULL OFFSET 0;

CREATE OR REPLACE FUNCTION quartzite_on_enqueued() RETURNS TRIGGER LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    moment CONSTANT BIGINT := quartzite_millis(statement_timestamp());
    replaces CONSTANT BOOLEAN := coalesce(lower(quartzite_trim(NEW.if_pending)) = 'replace', false);
    job RECORD;
    id BIGINT;
BEGIN
    NEW.job_name   := quartzite_trim(NEW.job_name);
    NEW.job_group  := coalesce(nullif(quartzite_trim(NEW.job_group), ''), 'DEFAULT');
    NEW.job_data   := nullif(quartzite_trim(NEW.job_data), '');
    NEW.due_time   := coalesce(NEW.due_time, moment);
    NEW.unique_key := nullif(quartzite_trim(NEW.unique_key), '');
    IF NEW.queue IS NOT NULL THEN
        NEW.queue := quartzite_queue_name(NEW.queue);
    END IF;
    -- An edit of the job waits for this transaction, so that its follow-up finds the run.
    PERFORM pg_advisory_xact_lock_shared(quartzite_lock_key(NEW.job_group, NEW.job_name));
    SELECT handler, queue, priority, shards INTO job FROM quartzite_jobs WHERE job_group = NEW.job_group AND job_name = NEW.job_name;
    IF NOT FOUND THEN
        RAISE foreign_key_violation USING MESSAGE = format('there is no such job to enqueue: %s in the group %s', NEW.job_name, NEW.job_group);
    ELSIF lower(quartzite_trim(NEW.if_pending)) NOT IN ('keep', 'replace', '') THEN
        RAISE check_violation USING MESSAGE = 'if_pending must be keep or replace';
    ELSIF replaces AND NEW.unique_key IS NULL THEN
        RAISE check_violation USING MESSAGE = 'if_pending is replace, and that needs a unique_key';
    ELSIF length(NEW.unique_key) > 200 THEN
        RAISE check_violation USING MESSAGE = 'a unique_key can have 200 characters';
    ELSIF octet_length(NEW.job_data) > least(1048576, 33554432 / greatest(job.shards, 1)) THEN
        RAISE check_violation USING MESSAGE = 'job_data can have 1 MiB, and 32 MiB for all the shards together';
    ELSIF NEW.priority NOT BETWEEN -2147483648 AND 2147483647 THEN
        RAISE check_violation USING MESSAGE = 'priority must be from -2147483648 to 2147483647';
    ELSIF NEW.due_time NOT BETWEEN 10000000001 AND 253402300799999 THEN
        RAISE check_violation USING MESSAGE = 'due_time must be Unix milliseconds, or NULL for now; try quartzite_millis(now() + ''1 hour'')';
    END IF;
    PERFORM NEW.job_data::JSON;

    id := nextval('quartzite_run_ids');
    INSERT INTO quartzite_pending_runs AS held (run_id, firing_id, job_group, job_name, unique_key, ordinal, shard, shards, attempt,
        scheduled_time, due_time, origin, retries, recoveries, job_data, handler, wait_reason, queued_time,
        queue, has_own_queue, priority, has_own_priority)
    VALUES (id, id, NEW.job_group, NEW.job_name, NEW.unique_key, 0, 0, 1, 1,
        NEW.due_time, NEW.due_time, 'enqueue', 0, 0, NEW.job_data, left(job.handler, 201),
        CASE WHEN quartzite_has_old_snapshot() THEN 'recheck' ELSE 'none' END, moment,
        coalesce(NEW.queue, job.queue, 'default'), (NEW.queue IS NOT NULL)::INTEGER,
        coalesce(NEW.priority, job.priority), (NEW.priority IS NOT NULL)::INTEGER)
    -- A run that is kept is locked all the same, so that it cannot start before this commits.
    ON CONFLICT (job_group, job_name, unique_key) WHERE unique_key IS NOT NULL DO UPDATE
    SET job_data = excluded.job_data, scheduled_time = excluded.due_time, due_time = excluded.due_time, wait_reason = excluded.wait_reason,
        queued_time = moment, queue = excluded.queue, has_own_queue = excluded.has_own_queue,
        priority = excluded.priority, has_own_priority = excluded.has_own_priority
    WHERE replaces;
    NEW.firing_id := coalesce((SELECT firing_id FROM quartzite_pending_runs
                               WHERE job_group = NEW.job_group AND job_name = NEW.job_name AND unique_key = NEW.unique_key), id);
    -- Schedulers find later work by their slow poll, and a notification makes commits queue.
    IF NEW.due_time <= moment + 2000 THEN
        NOTIFY quartzite;
    END IF;
    RETURN NEW;
END $$;

DROP TRIGGER IF EXISTS quartzite_enqueued ON quartzite_enqueue;
CREATE TRIGGER quartzite_enqueued INSTEAD OF INSERT ON quartzite_enqueue FOR EACH ROW EXECUTE FUNCTION quartzite_on_enqueued();

-- Standing pauses

CREATE OR REPLACE FUNCTION quartzite_scope_of(pause quartzite_pauses) RETURNS SETOF BIGINT LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT trigger_id FROM quartzite_triggers WHERE pause.scope = 'all'
    UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE pause.scope = 'trigger_group' AND trigger_group = pause.name
    UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE pause.scope = 'job_group' AND job_group = pause.name
    UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE pause.scope = 'queue' AND run_queue = pause.name
    UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE job_group = pause.job_group AND job_name = pause.job_name
$$;

-- A job is named as in on_success, or by its whole name if that has a dot.
CREATE OR REPLACE FUNCTION quartzite_tidy_pause(pause quartzite_pauses) RETURNS quartzite_pauses LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    pause.scope := lower(trim(pause.scope));
    pause.name := CASE pause.scope WHEN 'queue' THEN quartzite_queue_name(pause.name) ELSE nullif(quartzite_trim(pause.name), '') END;
    pause.reason := nullif(trim(pause.reason), '');
    pause.paused_by := nullif(trim(pause.paused_by), '');
    IF pause.pause_key IS NULL AND pause.scope = 'job' THEN
        SELECT job_group, job_name INTO pause.job_group, pause.job_name FROM quartzite_jobs
        WHERE job_group || '.' || job_name = pause.name OR (job_group = 'DEFAULT' AND job_name = pause.name)
        ORDER BY job_group = 'DEFAULT' LIMIT 1;
    END IF;
    pause.name := coalesce(coalesce(nullif(pause.job_group, 'DEFAULT') || '.', '') || pause.job_name, pause.name);
    pause.pause_key := concat(pause.scope, ' ' || coalesce(pause.job_group || E'\n' || pause.job_name, pause.name));
    RETURN pause;
END $$;

-- A second pause of a scope never shortens the first. It takes the newest id, and so also catches the
-- triggers that were let through the first.
CREATE OR REPLACE FUNCTION quartzite_on_pause_written() RETURNS TRIGGER LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    earlier quartzite_pauses;
BEGIN
    NEW := quartzite_tidy_pause(NEW);
    PERFORM quartzite_require_fresh(OLD.revision, NEW.revision),
            quartzite_require(NEW.pause_key = OLD.pause_key AND NEW.scope = OLD.scope,
                              'a pause cannot be edited into another; INSERT the new one and DELETE the old one'),
            quartzite_require(NEW.scope IN ('all', 'trigger_group', 'job_group', 'job', 'queue'), 'scope must be all, trigger_group, job_group, job or queue'),
            quartzite_require((NEW.scope = 'all') = (NEW.name IS NULL), 'a pause needs the name of what it pauses, and an all pause takes no name'),
            quartzite_require(NEW.scope <> 'job' OR NEW.job_name IS NOT NULL, 'there is no such job to pause; name it as name or group.name'),
            quartzite_require_terms(NEW.reason, NEW.paused_by, NEW.until_time);
    IF TG_OP = 'UPDATE' THEN
        NEW.revision := OLD.revision + 1;
        -- The author goes with the reason.
        IF nullif(NEW.reason, OLD.reason) IS NOT NULL AND NEW.paused_by IS NOT DISTINCT FROM OLD.paused_by THEN
            NEW.paused_by := current_user;
        END IF;
        PERFORM quartzite_record('pause', NEW.scope, NEW.job_group, coalesce(NEW.job_name, NEW.name), quartzite_terms(NEW.reason, NEW.until_time))
        WHERE (NEW.reason, NEW.until_time) IS DISTINCT FROM (OLD.reason, OLD.until_time);
        RETURN NEW;
    END IF;

    NEW.paused_by := coalesce(NEW.paused_by, current_user);
    NEW.paused_time := quartzite_millis(statement_timestamp());
    UPDATE quartzite_pauses
    SET revision = revision + 1, pause_id = NEW.pause_id, reason = coalesce(NEW.reason, reason),
        paused_by = CASE WHEN coalesce(NEW.reason, reason) IS DISTINCT FROM reason THEN NEW.paused_by ELSE paused_by END,
        until_time = CASE WHEN until_time + NEW.until_time IS NOT NULL THEN greatest(until_time, NEW.until_time) END
    WHERE pause_key = NEW.pause_key RETURNING * INTO earlier;
    NEW := CASE WHEN earlier.pause_id IS NULL THEN NEW ELSE earlier END;
    UPDATE quartzite_triggers
    SET revision = revision + 1, pause_is_inherited = 1, trigger_state = CASE trigger_state WHEN 'BLOCKED' THEN 'PAUSED_BLOCKED' ELSE 'PAUSED' END
    WHERE trigger_id = ANY (ARRAY(SELECT quartzite_scope_of(NEW))) AND trigger_state NOT IN ('PAUSED', 'PAUSED_BLOCKED', 'COMPLETE');
    PERFORM quartzite_record('pause', NEW.scope, NEW.job_group, coalesce(NEW.job_name, NEW.name), quartzite_terms(NEW.reason, NEW.until_time));
    RETURN CASE WHEN earlier.pause_id IS NULL THEN NEW END;
END $$;

CREATE OR REPLACE FUNCTION quartzite_on_pause_deleted() RETURNS TRIGGER LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE quartzite_triggers t
    SET revision = revision + 1, trigger_state = 'WAITING', pause_is_inherited = 0, edit = coalesce(edit, 'check'),
        resumed_time = quartzite_millis(statement_timestamp()), skips_missed = 0
    WHERE trigger_id = ANY (ARRAY(SELECT quartzite_scope_of(OLD))) AND pause_is_inherited = 1 AND trigger_state LIKE 'PAUSED%' AND NOT quartzite_is_covered(t);
    PERFORM quartzite_follow_up('paused_runs', '', ''),
            quartzite_record('resume', OLD.scope, OLD.job_group, coalesce(OLD.job_name, OLD.name), NULL);
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION quartzite_on_statement() RETURNS TRIGGER LANGUAGE plpgsql AS $$
BEGIN
    NOTIFY quartzite;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION quartzite_on_truncate() RETURNS TRIGGER LANGUAGE plpgsql AS $$
BEGIN
    RAISE feature_not_supported USING MESSAGE = format('empty %s with DELETE, which lets the other tables follow', TG_TABLE_NAME);
END $$;

-- The triggers of one table and event run in the order of their names.
DO $$
DECLARE
    wanted RECORD;
BEGIN
    FOR wanted IN SELECT * FROM (VALUES
        ('inserted', 'BEFORE INSERT', 'triggers', 'ROW', 'true', 'trigger_written()'),
        ('state_assigned', 'BEFORE UPDATE OF trigger_state', 'triggers', 'ROW',
         'NEW.revision <= OLD.revision AND OLD.trigger_state LIKE ''PAUSED%'' AND NEW.trigger_state <> ''WAITING''', 'cell_assigned(trigger_state)'),
        ('author_assigned', 'BEFORE UPDATE OF paused_by', 'triggers', 'ROW',
         'NEW.revision <= OLD.revision AND OLD.trigger_state LIKE ''PAUSED%''', 'cell_assigned(paused_by)'),
        ('until_assigned', 'BEFORE UPDATE OF until_time', 'triggers', 'ROW',
         'NEW.revision <= OLD.revision AND OLD.trigger_state LIKE ''PAUSED%''', 'cell_assigned(until_time)'),
        ('written', 'BEFORE UPDATE OF trigger_name, trigger_group, job_name, job_group, schedule, time_zone, start_time,
             end_time, repeat_count, calendar_name, misfire_policy, priority, job_data, trigger_state, next_fire_time,
             prev_fire_time, error, reason, paused_by, until_time, queue', 'triggers', 'ROW', 'NEW.revision <= OLD.revision', 'trigger_written()'),
        ('deleted', 'AFTER DELETE', 'triggers', 'ROW', 'true', 'trigger_deleted()'),
        ('written', 'BEFORE INSERT OR UPDATE', 'jobs', 'ROW', 'true', 'job_written()'),
        ('changed', 'AFTER INSERT OR UPDATE OR DELETE', 'jobs', 'ROW', 'true', 'job_changed()'),
        ('written', 'BEFORE INSERT OR UPDATE OR DELETE', 'calendars', 'ROW', 'true', 'calendar_written()'),
        ('locked', 'BEFORE INSERT OR DELETE', 'pauses', 'STATEMENT', 'true', 'pauses_changing()'),
        ('inserted', 'BEFORE INSERT', 'pauses', 'ROW', 'true', 'pause_written()'),
        ('written', 'BEFORE UPDATE', 'pauses', 'ROW', 'NEW.revision <= OLD.revision', 'pause_written()'),
        ('deleted', 'AFTER DELETE', 'pauses', 'ROW', 'true', 'pause_deleted()'),
        ('written', 'BEFORE INSERT OR UPDATE', 'queues', 'ROW', 'true', 'queue_written()'),
        ('changed', 'AFTER INSERT OR UPDATE OR DELETE', 'queues', 'ROW', 'true', 'queue_changed()'),
        ('truncated', 'BEFORE TRUNCATE', 'queues', 'STATEMENT', 'true', 'truncate()'),
        ('truncated', 'BEFORE TRUNCATE', 'triggers', 'STATEMENT', 'true', 'truncate()'),
        ('truncated', 'BEFORE TRUNCATE', 'jobs', 'STATEMENT', 'true', 'truncate()'),
        ('truncated', 'BEFORE TRUNCATE', 'calendars', 'STATEMENT', 'true', 'truncate()'),
        ('truncated', 'BEFORE TRUNCATE', 'pauses', 'STATEMENT', 'true', 'truncate()'),
        ('notify', 'AFTER INSERT OR UPDATE OR DELETE', 'triggers', 'STATEMENT', 'true', 'statement()'),
        ('notify', 'AFTER INSERT OR UPDATE OR DELETE', 'pauses', 'STATEMENT', 'true', 'statement()'),
        ('notify', 'AFTER INSERT', 'follow_ups', 'STATEMENT', 'true', 'statement()')
    ) AS list (name, events, on_table, each_one, condition, calls) LOOP
        EXECUTE format('DROP TRIGGER IF EXISTS quartzite_%s ON quartzite_%s', wanted.name, wanted.on_table);
        EXECUTE format('CREATE TRIGGER quartzite_%s %s ON quartzite_%s FOR EACH %s
                        WHEN (current_setting(''quartzite.own'', true) IS DISTINCT FROM ''on'' AND %s)
                        EXECUTE FUNCTION quartzite_on_%s',
                       wanted.name, wanted.events, wanted.on_table, wanted.each_one, wanted.condition, wanted.calls);
    END LOOP;
END $$;
