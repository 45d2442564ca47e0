-- Quartzite's views, functions and SQL triggers. They are installed again whenever they are missing or
-- differ.
--
-- They serve people's edits: they tidy a row, apply standing pauses and mark what the scheduler must
-- look at. The scheduler computes the rest, and its own transactions set quartzite.own to skip them.
-- There are no CHECK constraints, which PostgreSQL would compile anew for every statement.

CREATE OR REPLACE VIEW quartzite_runs AS
SELECT run_id, firing_id, job_name, job_group, trigger_name, trigger_group, shard, attempt, instance,
       scheduled_time, due_time, started_time, finished_time, outcome, error, output
FROM quartzite_finished_runs
UNION ALL
SELECT run_id, firing_id, job_name, job_group, trigger_name, trigger_group, shard, attempt, instance,
       scheduled_time, due_time, started_time, NULL, 'RUNNING', NULL, NULL
FROM quartzite_running_runs
UNION ALL
SELECT run_id, firing_id, job_name, job_group, trigger_name, trigger_group, shard, attempt, NULL,
       scheduled_time, due_time, NULL, NULL,
       CASE WHEN wait_reason = 'recheck' AND trigger_id IS NOT NULL
                 AND NOT EXISTS (SELECT 1 FROM quartzite_triggers t WHERE t.trigger_id = p.trigger_id)
            THEN 'CANCELLED' ELSE 'PENDING' END, snooze_reason, NULL
FROM quartzite_pending_runs p;

CREATE OR REPLACE VIEW quartzite_overview AS
SELECT trigger_group, trigger_name, trigger_state, job_group, job_name, schedule, time_zone,
       to_char(to_timestamp(next_fire_time / 1000) AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS') AS next_fire_utc,
       to_char(to_timestamp(prev_fire_time / 1000) AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS') AS prev_fire_utc,
       error
FROM quartzite_triggers;

CREATE OR REPLACE FUNCTION quartzite_millis(moment TIMESTAMPTZ) RETURNS BIGINT LANGUAGE sql STABLE AS
$$ SELECT floor(extract(epoch FROM moment) * 1000)::BIGINT $$;

CREATE OR REPLACE FUNCTION quartzite_require(holds BOOLEAN, message TEXT) RETURNS VOID LANGUAGE plpgsql AS $$
BEGIN
    IF NOT holds THEN
        RAISE check_violation USING MESSAGE = message;
    END IF;
END $$;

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

-- Whether a standing pause covers either group. Whoever enters or removes one holds this lock alone,
-- so that a trigger which is being added is either seen by the pause, or sees it. A transaction whose
-- snapshot is older than the last change to the pauses fails here, with a serialization error.
CREATE OR REPLACE FUNCTION quartzite_has_pause(trigger_group TEXT, job_group TEXT) RETURNS BOOLEAN
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF current_setting('transaction_read_only') = 'off' THEN
        PERFORM pg_advisory_xact_lock_shared('quartzite_pauses'::regclass::oid::INTEGER, 0);
        IF quartzite_has_old_snapshot() THEN
            PERFORM FROM quartzite_pause_changes FOR SHARE;
        END IF;
    END IF;
    RETURN EXISTS (SELECT 1 FROM quartzite_pauses
                   WHERE scope = 'all' OR (scope = 'trigger_group' AND name = trigger_group)
                      OR (scope = 'job_group' AND name = job_group));
END $$;

CREATE OR REPLACE FUNCTION quartzite_lock_pauses() RETURNS VOID LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT quartzite_require_new_snapshots('quartzite_pauses');
    SELECT pg_advisory_xact_lock('quartzite_pauses'::regclass::oid::INTEGER, 0);
    UPDATE quartzite_pause_changes SET changes = changes + 1;
$$;

-- Pauses the triggers of a scope, which may also be one trigger or one job, and enters a standing
-- pause. A finished trigger is left as it is, unless an edit may have revived it; the standing pause
-- catches it if one does later.
CREATE OR REPLACE FUNCTION quartzite_pause(of_scope TEXT, in_group TEXT, named TEXT) RETURNS BIGINT
LANGUAGE plpgsql SET search_path FROM CURRENT SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    changed BIGINT;
BEGIN
    IF named IS NULL THEN
        PERFORM quartzite_lock_pauses();
    END IF;
    UPDATE quartzite_triggers SET trigger_state = CASE trigger_state WHEN 'BLOCKED' THEN 'PAUSED_BLOCKED' ELSE 'PAUSED' END
    WHERE (of_scope = 'all'
           OR (of_scope = 'trigger_group' AND trigger_group = in_group AND (named IS NULL OR trigger_name = named))
           OR (of_scope = 'job_group' AND job_group = in_group AND (named IS NULL OR job_name = named)))
      AND trigger_state NOT LIKE 'PAUSED%' AND (named IS NOT NULL OR trigger_state <> 'COMPLETE' OR edit <> 'check' OR next_fire_time IS NOT NULL);
    GET DIAGNOSTICS changed = ROW_COUNT;
    RETURN changed;
END $$;

CREATE OR REPLACE FUNCTION quartzite_resume(of_scope TEXT, in_group TEXT, named TEXT) RETURNS BIGINT
LANGUAGE plpgsql SET search_path FROM CURRENT SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    changed BIGINT;
BEGIN
    IF named IS NULL THEN
        PERFORM quartzite_lock_pauses();
        DELETE FROM quartzite_pauses WHERE of_scope = 'all' OR (scope = of_scope AND name = in_group);
        UPDATE quartzite_pending_runs SET wait_reason = 'none' WHERE wait_reason = 'pause' AND trigger_id IS NULL;
    END IF;
    -- A trigger that has fired may have a run which another transaction is just marking as paused.
    UPDATE quartzite_triggers
    SET trigger_state = 'WAITING',
        edit = coalesce(edit, CASE WHEN next_fire_time IS NULL OR error IS NOT NULL OR serial_job IS NOT NULL OR firings > 0 THEN 'check' END)
    WHERE (of_scope = 'all'
           OR (of_scope = 'trigger_group' AND trigger_group = in_group AND (named IS NULL OR trigger_name = named))
           OR (of_scope = 'job_group' AND job_group = in_group AND (named IS NULL OR job_name = named)))
      AND trigger_state <> 'WAITING' AND trigger_state IN ('PAUSED', 'PAUSED_BLOCKED');
    GET DIAGNOSTICS changed = ROW_COUNT;
    RETURN changed;
END $$;

-- Marks a job's triggers for a check and frees its pending runs. With no handler, the job is gone.
CREATE OR REPLACE FUNCTION quartzite_job_changed(in_group TEXT, named TEXT, new_handler TEXT, had_chain BOOLEAN) RETURNS BIGINT
LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT quartzite_require_new_snapshots('quartzite_jobs');
    SELECT pg_advisory_xact_lock(quartzite_lock_key(in_group, named));
    UPDATE quartzite_pending_runs SET wait_reason = 'none' WHERE had_chain AND wait_reason = 'pause' AND trigger_id IS NULL;
    WITH triggers AS (
        UPDATE quartzite_triggers SET edit = coalesce(edit, 'check')
        WHERE trigger_id IN (
            SELECT trigger_id FROM quartzite_triggers WHERE job_group = in_group AND job_name = named AND trigger_state <> 'COMPLETE'
            -- Breaking a cycle of chained jobs mends the triggers of the others in it.
            UNION SELECT trigger_id FROM quartzite_triggers WHERE had_chain AND trigger_state = 'ERROR')
        RETURNING 1
    ), runs AS (
        UPDATE quartzite_pending_runs
        SET wait_reason = CASE WHEN wait_reason = 'recheck' OR new_handler IS NULL THEN 'recheck' ELSE 'none' END, handler = coalesce(new_handler, '')
        WHERE job_group = in_group AND job_name = named
        RETURNING 1
    )
    SELECT (SELECT count(*) FROM triggers) + (SELECT count(*) FROM runs)
$$;

CREATE OR REPLACE FUNCTION quartzite_calendar_changed(named TEXT, moment BIGINT) RETURNS BIGINT
LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT quartzite_require_new_snapshots('quartzite_calendars');
    SELECT pg_advisory_xact_lock(quartzite_lock_key('', named));
    WITH triggers AS (
        UPDATE quartzite_triggers SET edit = CASE WHEN edit IN ('rearm', 'new') THEN edit ELSE 'replan' END, edit_time = CASE WHEN edit <> 'check' THEN edit_time ELSE moment END
        WHERE calendar_name = named AND retired = 0
        RETURNING 1
    )
    SELECT count(*) FROM triggers
$$;

-- Marks an edit as Edit::between does for the API, and as the SQLite schema does.
CREATE OR REPLACE FUNCTION quartzite_on_trigger_written() RETURNS TRIGGER LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    moment CONSTANT BIGINT := quartzite_millis(statement_timestamp());
    given BIGINT;
BEGIN
    NEW.trigger_name   := trim(NEW.trigger_name);
    NEW.trigger_group  := coalesce(nullif(trim(NEW.trigger_group), ''), 'DEFAULT');
    NEW.job_name       := trim(NEW.job_name);
    NEW.job_group      := coalesce(nullif(trim(NEW.job_group), ''), 'DEFAULT');
    NEW.time_zone      := coalesce(nullif(trim(NEW.time_zone), ''), 'UTC');
    NEW.start_time     := coalesce(NEW.start_time, moment);
    NEW.calendar_name  := nullif(trim(NEW.calendar_name), '');
    NEW.misfire_policy := coalesce(nullif(lower(trim(NEW.misfire_policy) COLLATE "C"), ''), 'smart');
    NEW.priority       := coalesce(NEW.priority, 5);
    NEW.job_data       := nullif(trim(NEW.job_data), '');
    NEW.trigger_state  := coalesce(nullif(upper(trim(NEW.trigger_state)), ''), 'WAITING');

    IF NEW.trigger_state NOT IN ('WAITING', 'PAUSED', 'ACQUIRED', 'BLOCKED', 'PAUSED_BLOCKED', 'ERROR', 'COMPLETE') THEN
        RAISE check_violation USING MESSAGE = 'trigger_state must be WAITING, PAUSED, ACQUIRED, BLOCKED, PAUSED_BLOCKED, ERROR or COMPLETE';
    ELSIF NEW.misfire_policy NOT IN ('smart', 'fire_once', 'skip', 'fire_all', 'restart') THEN
        RAISE check_violation USING MESSAGE = 'misfire_policy must be smart, fire_once, skip, fire_all or restart';
    ELSIF NEW.repeat_count < 0 THEN
        RAISE check_violation USING MESSAGE = 'repeat_count must be 0 or more, or NULL for no limit';
    END IF;
    FOREACH given IN ARRAY ARRAY[nullif(NEW.start_time, OLD.start_time), nullif(NEW.end_time, OLD.end_time),
                                 nullif(NEW.next_fire_time, OLD.next_fire_time), nullif(NEW.prev_fire_time, OLD.prev_fire_time)] LOOP
        IF given BETWEEN 1000000000 AND 10000000000 OR given NOT BETWEEN 0 AND 253402300799999 THEN
            RAISE check_violation USING MESSAGE = format('a time must be Unix milliseconds, and %s is not; try quartzite_millis(''2030-01-31 09:00Z'')', given);
        END IF;
    END LOOP;

    IF (NEW.job_group, NEW.job_name, NEW.calendar_name) IS DISTINCT FROM (OLD.job_group, OLD.job_name, OLD.calendar_name) THEN
        PERFORM pg_advisory_xact_lock_shared(quartzite_lock_key(NEW.job_group, NEW.job_name)),
                pg_advisory_xact_lock_shared(quartzite_lock_key('', NEW.calendar_name));
    END IF;

    IF TG_OP = 'INSERT' THEN
        SELECT coalesce(min(handler), ''), min(job_id) FILTER (WHERE concurrency = 'per_job') INTO NEW.job_handler, NEW.serial_job
        FROM quartzite_jobs WHERE job_group = NEW.job_group AND job_name = NEW.job_name;
        NEW.edit_time := moment;
        NEW.edit := CASE WHEN NEW.next_fire_time IS NULL AND NEW.trigger_state <> 'COMPLETE' THEN 'new'
                         WHEN NEW.trigger_state <> 'WAITING' OR NEW.error IS NOT NULL OR NEW.job_handler = ''
                              OR quartzite_has_old_snapshot() THEN 'check' END;
        IF NEW.trigger_state NOT IN ('PAUSED', 'PAUSED_BLOCKED', 'COMPLETE') AND quartzite_has_pause(NEW.trigger_group, NEW.job_group) THEN
            NEW.trigger_state := 'PAUSED';
        END IF;
        RETURN NEW;
    END IF;

    -- New bounds: a firing that is already due stays owed.
    IF (NEW.start_time, NEW.end_time, NEW.repeat_count, NEW.calendar_name)
       IS DISTINCT FROM (OLD.start_time, OLD.end_time, OLD.repeat_count, OLD.calendar_name) THEN
        NEW.edit_time := CASE WHEN NEW.edit <> 'check' THEN NEW.edit_time ELSE moment END;
        NEW.edit := CASE WHEN NEW.edit IN ('rearm', 'new') THEN NEW.edit ELSE 'replan' END;
    END IF;
    -- A new schedule or zone, or a next time that was cleared: nothing is owed.
    IF lower(trim(NEW.schedule)) <> lower(trim(OLD.schedule)) OR lower(NEW.time_zone) <> lower(OLD.time_zone)
       OR (NEW.next_fire_time IS NULL AND OLD.next_fire_time IS NOT NULL) THEN
        -- A `once` whose time is cleared before it fired gets another.
        NEW.edit := CASE WHEN NEW.edit IN ('rearm', 'new') THEN NEW.edit
                         WHEN lower(trim(NEW.schedule)) = 'once' AND OLD.next_fire_time IS NOT NULL THEN 'rearm' ELSE 'replan' END;
        NEW.edit_time := moment;
        NEW.next_fire_time := nullif(NEW.next_fire_time, OLD.next_fire_time);
    END IF;
    IF NEW.start_time <> OLD.start_time OR lower(trim(NEW.schedule)) <> lower(trim(OLD.schedule)) THEN
        NEW.shift_ms := 0;
        -- A `once` that has fired gets a new time only from this.
        NEW.edit := CASE WHEN lower(trim(NEW.schedule)) = 'once' THEN CASE NEW.edit WHEN 'new' THEN 'new' ELSE 'rearm' END ELSE NEW.edit END;
    END IF;
    -- A next time that was given rules over both.
    IF nullif(NEW.next_fire_time, OLD.next_fire_time) IS NOT NULL THEN
        NEW.edit := 'check';
        NEW.deferred_edit := NULL;
    END IF;
    NEW.edit := coalesce(NEW.edit, 'check');
    IF NEW.trigger_state = 'COMPLETE' AND OLD.trigger_state <> 'COMPLETE' THEN
        NEW.edit := 'check';
        NEW.next_fire_time := NULL;
        NEW.deferred_edit := NULL;
        NEW.retired := 1;
    END IF;
    -- A finished row that this may revive is caught by a standing pause in the same statement.
    IF NEW.trigger_state = 'COMPLETE' AND (NEW.edit <> 'check' OR NEW.next_fire_time IS NOT NULL) THEN
        IF quartzite_has_pause(NEW.trigger_group, NEW.job_group) THEN
            NEW.trigger_state := 'PAUSED';
        END IF;
    END IF;
    -- A row that moves into a paused group is added to it.
    IF (NEW.trigger_group, NEW.job_group) <> (OLD.trigger_group, OLD.job_group)
       AND NEW.trigger_state NOT IN ('PAUSED', 'PAUSED_BLOCKED', 'COMPLETE') THEN
        IF quartzite_has_pause(NEW.trigger_group, NEW.job_group) AND EXISTS (
            SELECT 1 FROM quartzite_pauses
            WHERE (scope = 'trigger_group' AND name = nullif(NEW.trigger_group, OLD.trigger_group))
               OR (scope = 'job_group' AND name = nullif(NEW.job_group, OLD.job_group))) THEN
            NEW.trigger_state := 'PAUSED';
        END IF;
    END IF;
    RETURN NEW;
END $$;

CREATE OR REPLACE FUNCTION quartzite_on_trigger_deleted() RETURNS TRIGGER LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE quartzite_pending_runs SET wait_reason = 'recheck' WHERE trigger_id = OLD.trigger_id;
    DELETE FROM quartzite_saved_states WHERE owner_id = OLD.trigger_id;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION quartzite_on_job_written() RETURNS TRIGGER LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    NEW.job_name         := trim(NEW.job_name);
    NEW.job_group        := coalesce(nullif(trim(NEW.job_group), ''), 'DEFAULT');
    NEW.handler          := coalesce(nullif(trim(NEW.handler), ''), NEW.job_name);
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
    PERFORM quartzite_require(NEW.concurrency IN ('allow', 'per_trigger', 'per_job'), 'concurrency must be allow, per_trigger or per_job'),
            quartzite_require(NEW.when_busy IN ('wait', 'skip', 'replace'), 'when_busy must be wait, skip or replace'),
            quartzite_require(NEW.recover IN (0, 1), 'recover must be 1 or 0'),
            quartzite_require(NEW.max_retries >= 0, 'max_retries must be 0 or more'),
            quartzite_require(NEW.retry_delay_ms >= 0, 'retry_delay_ms must be 0 or more'),
            quartzite_require(NEW.timeout_ms > 0, 'timeout_ms must be above 0, or NULL for no limit'),
            quartzite_require(NEW.shards >= 0, 'shards must be from 1 to 10000');
    RETURN NEW;
END $$;

CREATE OR REPLACE FUNCTION quartzite_on_job_changed() RETURNS TRIGGER LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    had_chain CONSTANT BOOLEAN := coalesce(OLD.on_success, OLD.on_failure) IS NOT NULL;
BEGIN
    IF TG_OP <> 'INSERT' AND (OLD.job_group, OLD.job_name) IS DISTINCT FROM (NEW.job_group, NEW.job_name) THEN
        PERFORM quartzite_job_changed(OLD.job_group, OLD.job_name, NULL, had_chain);
    END IF;
    IF TG_OP = 'DELETE' THEN
        DELETE FROM quartzite_saved_states WHERE owner_id = -OLD.job_id;
    ELSE
        PERFORM quartzite_job_changed(NEW.job_group, NEW.job_name, NEW.handler, had_chain);
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION quartzite_on_calendar_written() RETURNS TRIGGER LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM quartzite_calendar_changed(named, quartzite_millis(statement_timestamp()))
    FROM (SELECT OLD.calendar_name UNION SELECT trim(NEW.calendar_name)) AS changed (named) WHERE named IS NOT NULL;
    IF TG_OP = 'DELETE' THEN
        RETURN OLD;
    END IF;
    NEW.calendar_name := trim(NEW.calendar_name);
    RETURN NEW;
END $$;

CREATE OR REPLACE FUNCTION quartzite_on_pause_written() RETURNS TRIGGER LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF TG_OP = 'DELETE' THEN
        PERFORM quartzite_resume(OLD.scope, OLD.name, NULL);
        RETURN NULL;
    END IF;
    NEW.scope := lower(trim(NEW.scope));
    NEW.name := nullif(trim(NEW.name), '');
    PERFORM quartzite_require(TG_OP = 'INSERT', 'a pause cannot be edited; INSERT the new one and DELETE the old one'),
            quartzite_require(NEW.scope IN ('all', 'trigger_group', 'job_group'), 'scope must be all, trigger_group or job_group'),
            quartzite_require((NEW.scope = 'all') = (NEW.name IS NULL),
                              'a trigger_group or job_group pause needs the group''s name, and an all pause takes no name');
    PERFORM quartzite_pause(NEW.scope, NEW.name, NULL);
    IF EXISTS (SELECT 1 FROM quartzite_pauses WHERE scope = NEW.scope AND name IS NOT DISTINCT FROM NEW.name) THEN
        RETURN NULL;
    END IF;
    RETURN NEW;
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

DO $$
DECLARE
    wanted RECORD;
BEGIN
    FOR wanted IN SELECT * FROM (VALUES
        ('written', 'BEFORE INSERT OR UPDATE OF trigger_name, trigger_group, job_name, job_group, schedule, time_zone, start_time,
             end_time, repeat_count, calendar_name, misfire_policy, priority, job_data, trigger_state, next_fire_time,
             prev_fire_time, error', 'triggers', 'ROW', 'trigger_written'),
        ('deleted', 'AFTER DELETE', 'triggers', 'ROW', 'trigger_deleted'),
        ('written', 'BEFORE INSERT OR UPDATE', 'jobs', 'ROW', 'job_written'),
        ('changed', 'AFTER INSERT OR UPDATE OR DELETE', 'jobs', 'ROW', 'job_changed'),
        ('written', 'BEFORE INSERT OR UPDATE OR DELETE', 'calendars', 'ROW', 'calendar_written'),
        ('written', 'BEFORE INSERT OR UPDATE', 'pauses', 'ROW', 'pause_written'),
        ('deleted', 'AFTER DELETE', 'pauses', 'ROW', 'pause_written'),
        ('truncated', 'BEFORE TRUNCATE', 'triggers', 'STATEMENT', 'truncate'),
        ('truncated', 'BEFORE TRUNCATE', 'jobs', 'STATEMENT', 'truncate'),
        ('truncated', 'BEFORE TRUNCATE', 'calendars', 'STATEMENT', 'truncate'),
        ('truncated', 'BEFORE TRUNCATE', 'pauses', 'STATEMENT', 'truncate'),
        -- Every other edit that matters updates this table, if only no row of it.
        ('notify', 'AFTER INSERT OR UPDATE OR DELETE', 'triggers', 'STATEMENT', 'statement')
    ) AS list (name, events, on_table, each_one, calls) LOOP
        EXECUTE format('DROP TRIGGER IF EXISTS quartzite_%s ON quartzite_%s', wanted.name, wanted.on_table);
        EXECUTE format('CREATE TRIGGER quartzite_%s %s ON quartzite_%s FOR EACH %s
                        WHEN (current_setting(''quartzite.own'', true) IS DISTINCT FROM ''on'')
                        EXECUTE FUNCTION quartzite_on_%s()',
                       wanted.name, wanted.events, wanted.on_table, wanted.each_one, wanted.calls);
    END LOOP;
END $$;
