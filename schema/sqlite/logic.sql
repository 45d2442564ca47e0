-- Quartzite's views and SQL triggers. They are installed again whenever they are missing or differ.
--
-- They serve people's edits: they tidy a row, apply standing pauses and mark what the scheduler must
-- look at. The scheduler computes the rest, and its own writes skip them.
--
-- The sqlite3 3.26 shell must be able to run them: no JSON functions, and no RAISE with an expression.

CREATE VIEW quartzite_runs AS
SELECT run_id, firing_id, job_name, job_group, trigger_name, trigger_group, shard, attempt, instance,
       scheduled_time, due_time, started_time, finished_time, outcome COLLATE NOCASE AS outcome, error, output
FROM quartzite_finished_runs
UNION ALL
SELECT run_id, firing_id, job_name, job_group, trigger_name, trigger_group, shard, attempt, instance,
       scheduled_time, due_time, started_time, NULL, 'RUNNING' COLLATE NOCASE, NULL, NULL
FROM quartzite_running_runs
UNION ALL
SELECT run_id, firing_id, job_name, job_group, trigger_name, trigger_group, shard, attempt, NULL,
       scheduled_time, due_time, NULL, NULL,
       CASE WHEN wait_reason = 'recheck' AND trigger_id IS NOT NULL
                 AND NOT EXISTS (SELECT 1 FROM quartzite_triggers t WHERE t.trigger_id = p.trigger_id)
            THEN 'CANCELLED' ELSE 'PENDING' END COLLATE NOCASE, snooze_reason, NULL
FROM quartzite_pending_runs p;

CREATE VIEW quartzite_overview AS
SELECT trigger_group, trigger_name, trigger_state, job_group, job_name, schedule, time_zone,
       datetime(next_fire_time / 1000, 'unixepoch') AS next_fire_utc,
       datetime(prev_fire_time / 1000, 'unixepoch') AS prev_fire_utc,
       error
FROM quartzite_triggers;

-- SQLite has no procedures. An INSERT into one of the next three views calls its trigger.

CREATE VIEW quartzite_call_tidy_trigger AS SELECT NULL AS id WHERE 0;
CREATE TRIGGER quartzite_tidy_trigger INSTEAD OF INSERT ON quartzite_call_tidy_trigger
BEGIN
    -- Said here, because under OR IGNORE the UPDATE below would leave the untidy twin in place.
    SELECT RAISE(ABORT, 'a trigger with this name and group already exists')
    FROM quartzite_triggers t CROSS JOIN quartzite_triggers twin
    WHERE t.trigger_id = NEW.id
      AND (t.trigger_name IS NOT trim(t.trigger_name) OR t.trigger_group IS NOT coalesce(nullif(trim(t.trigger_group), ''), 'DEFAULT'))
      AND twin.trigger_group = coalesce(nullif(trim(t.trigger_group), ''), 'DEFAULT') AND twin.trigger_name = trim(t.trigger_name);
    UPDATE quartzite_triggers
    SET revision       = revision + 1,
        trigger_name   = trim(trigger_name),
        trigger_group  = coalesce(nullif(trim(trigger_group), ''), 'DEFAULT'),
        job_name       = trim(job_name),
        job_group      = coalesce(nullif(trim(job_group), ''), 'DEFAULT'),
        time_zone      = coalesce(nullif(trim(time_zone), ''), 'UTC'),
        start_time     = CAST(round(coalesce(nullif(trim(start_time), ''), (julianday('now') - 2440587.5) * 86400000)) AS INTEGER),
        end_time       = CAST(round(nullif(trim(end_time), '')) AS INTEGER),
        repeat_count   = nullif(trim(repeat_count), ''),
        calendar_name  = nullif(trim(calendar_name), ''),
        misfire_policy = coalesce(nullif(lower(trim(misfire_policy)), ''), 'smart'),
        priority       = coalesce(nullif(trim(priority), ''), 5),
        job_data       = nullif(trim(job_data), ''),
        trigger_state  = coalesce(nullif(upper(trim(trigger_state)), ''), 'WAITING'),
        next_fire_time = CAST(round(nullif(trim(next_fire_time), '')) AS INTEGER),
        prev_fire_time = nullif(trim(prev_fire_time), '')
    WHERE trigger_id = NEW.id
      AND NOT coalesce(trigger_name = trim(trigger_name) AND job_name = trim(job_name)
          AND trigger_group = nullif(trim(trigger_group), '') AND job_group = nullif(trim(job_group), '')
          AND time_zone = nullif(trim(time_zone), '') AND calendar_name IS nullif(trim(calendar_name), '')
          AND job_data IS nullif(trim(job_data), '')
          AND misfire_policy = nullif(lower(trim(misfire_policy)), '') COLLATE BINARY
          AND trigger_state = nullif(upper(trim(trigger_state)), '') COLLATE BINARY
          AND typeof(start_time) = 'integer' AND typeof(priority) = 'integer'
          AND (end_time IS NULL OR typeof(end_time) = 'integer')
          AND (repeat_count IS NULL OR typeof(repeat_count) = 'integer')
          AND (next_fire_time IS NULL OR typeof(next_fire_time) = 'integer')
          AND (prev_fire_time IS NULL OR typeof(prev_fire_time) = 'integer'), 0);
END;

CREATE VIEW quartzite_call_job_changed AS SELECT NULL AS id, NULL AS job_group, NULL AS job_name WHERE 0;
CREATE TRIGGER quartzite_job_changed INSTEAD OF INSERT ON quartzite_call_job_changed
BEGIN
    UPDATE quartzite_jobs
    SET job_name         = trim(job_name),
        job_group        = coalesce(nullif(trim(job_group), ''), 'DEFAULT'),
        handler          = coalesce(nullif(trim(handler), ''), trim(job_name)),
        job_data         = nullif(trim(job_data), ''),
        description      = nullif(description, ''),
        concurrency      = coalesce(nullif(lower(trim(concurrency)), ''), 'per_trigger'),
        when_busy        = coalesce(nullif(lower(trim(when_busy)), ''), 'wait'),
        recover          = coalesce(lower(trim(recover)) NOT IN ('0', 'false', 'no'), 1),
        max_retries      = coalesce(nullif(trim(max_retries), ''), 0),
        retry_delay_ms   = coalesce(nullif(trim(retry_delay_ms), ''), 1000),
        timeout_ms       = nullif(trim(timeout_ms), ''),
        shards           = coalesce(nullif(trim(shards), ''), 1),
        shard_parameters = nullif(trim(shard_parameters), ''),
        on_success       = nullif(trim(on_success), ''),
        on_failure       = nullif(trim(on_failure), '')
    WHERE job_id = NEW.id;
    UPDATE quartzite_triggers SET edit = coalesce(edit, 'check')
    WHERE job_group = coalesce(nullif(trim(NEW.job_group), ''), 'DEFAULT') AND job_name = trim(NEW.job_name)
      AND trigger_state <> 'COMPLETE';
    UPDATE quartzite_pending_runs
    SET wait_reason    = CASE WHEN wait_reason = 'recheck' OR NEW.id IS NULL THEN 'recheck' ELSE 'none' END,
        handler = coalesce((SELECT j.handler FROM quartzite_jobs j WHERE j.job_id = NEW.id), '')
    WHERE job_group = coalesce(nullif(trim(NEW.job_group), ''), 'DEFAULT') AND job_name = trim(NEW.job_name);
END;

CREATE VIEW quartzite_call_calendar_changed AS SELECT NULL AS name WHERE 0;
CREATE TRIGGER quartzite_calendar_changed INSTEAD OF INSERT ON quartzite_call_calendar_changed
BEGIN
    UPDATE quartzite_triggers
    SET edit      = CASE WHEN edit IN ('rearm', 'new') THEN edit ELSE 'replan' END,
        edit_time = CASE WHEN edit <> 'check' THEN edit_time
                         ELSE CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) END
    WHERE calendar_name = trim(NEW.name) AND NOT retired;
END;

-- REPLACE fires no delete trigger, so the pending runs of a row that is about to be displaced are
-- marked here. If the row survives, as under INSERT OR IGNORE, the scheduler removes the mark.
CREATE TRIGGER quartzite_trigger_inserting BEFORE INSERT ON quartzite_triggers
WHEN EXISTS (SELECT 1 FROM quartzite_pending_runs)
BEGIN
    UPDATE quartzite_pending_runs SET wait_reason = 'recheck'
    WHERE trigger_id = (SELECT trigger_id FROM quartzite_triggers
                        WHERE trigger_group = coalesce(nullif(trim(NEW.trigger_group), ''), 'DEFAULT')
                          AND trigger_name = trim(NEW.trigger_name));
END;

CREATE TRIGGER quartzite_trigger_inserted AFTER INSERT ON quartzite_triggers
BEGIN
    INSERT INTO quartzite_call_tidy_trigger VALUES (NEW.trigger_id);
    UPDATE quartzite_triggers
    SET job_handler = coalesce((SELECT j.handler FROM quartzite_jobs j
                                WHERE j.job_group = quartzite_triggers.job_group AND j.job_name = quartzite_triggers.job_name), ''),
        serial_job  = (SELECT j.job_id FROM quartzite_jobs j
                       WHERE j.job_group = quartzite_triggers.job_group AND j.job_name = quartzite_triggers.job_name
                         AND j.concurrency = 'per_job'),
        edit        = CASE WHEN next_fire_time IS NULL AND trigger_state <> 'COMPLETE' THEN 'new'
                           WHEN trigger_state <> 'WAITING' OR error IS NOT NULL THEN 'check' END,
        edit_time   = CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)
    WHERE trigger_id = NEW.trigger_id;
    -- No instance would ever find a row whose job is missing due.
    UPDATE quartzite_triggers SET edit = coalesce(edit, 'check') WHERE trigger_id = NEW.trigger_id AND job_handler = '';
    UPDATE quartzite_triggers SET revision = revision + 1, trigger_state = 'PAUSED'
    WHERE EXISTS (SELECT 1 FROM quartzite_pauses) AND trigger_id = NEW.trigger_id
      AND trigger_state NOT LIKE 'PAUSED%' AND trigger_state <> 'COMPLETE'
      AND EXISTS (SELECT 1 FROM quartzite_pauses
                  WHERE scope = 'all' OR (scope = 'trigger_group' AND name = trigger_group)
                     OR (scope = 'job_group' AND name = job_group));
END;

-- A pause needs nothing more, so that a blanket one costs no more than its UPDATE.
CREATE TRIGGER quartzite_trigger_state_edited AFTER UPDATE OF trigger_state ON quartzite_triggers
WHEN NEW.revision IS OLD.revision
 AND NEW.trigger_state IS NOT 'PAUSED' COLLATE BINARY AND NEW.trigger_state IS NOT OLD.trigger_state COLLATE BINARY
BEGIN
    UPDATE quartzite_triggers
    SET revision       = revision + 1,
        edit           = coalesce(edit, 'check'),
        trigger_state  = coalesce(nullif(upper(trim(trigger_state)), ''), 'WAITING')
    WHERE trigger_id = NEW.trigger_id;
    UPDATE quartzite_triggers SET revision = revision + 1, edit = 'check', deferred_edit = NULL, next_fire_time = NULL, retired = 1
    WHERE upper(trim(NEW.trigger_state)) = 'COMPLETE' AND OLD.trigger_state <> 'COMPLETE' AND trigger_id = NEW.trigger_id;
END;

-- Marks an edit as Edit::between does for the API, and as the PostgreSQL schema does.
CREATE TRIGGER quartzite_trigger_edited
AFTER UPDATE OF trigger_name, trigger_group, job_name, job_group, schedule, time_zone, start_time, end_time,
    repeat_count, calendar_name, misfire_policy, priority, job_data, next_fire_time, prev_fire_time, error
ON quartzite_triggers
WHEN NEW.revision IS OLD.revision
BEGIN
    INSERT INTO quartzite_call_tidy_trigger VALUES (NEW.trigger_id);
    -- New bounds: a firing that is already due stays owed.
    UPDATE quartzite_triggers
    SET edit      = CASE WHEN edit IN ('rearm', 'new') THEN edit ELSE 'replan' END,
        edit_time = CASE WHEN edit <> 'check' THEN edit_time
                         ELSE CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) END,
        shift_ms  = CASE WHEN start_time IS OLD.start_time THEN shift_ms ELSE 0 END
    WHERE trigger_id = NEW.trigger_id
      AND (start_time IS NOT OLD.start_time OR end_time IS NOT OLD.end_time
           OR repeat_count IS NOT OLD.repeat_count OR calendar_name IS NOT OLD.calendar_name);
    -- A new schedule or zone, or a next time that was cleared: nothing is owed.
    UPDATE quartzite_triggers
    SET revision       = revision + 1,
        edit           = CASE WHEN edit IN ('rearm', 'new') THEN edit ELSE 'replan' END,
        edit_time      = CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER),
        shift_ms       = CASE WHEN lower(trim(schedule)) IS lower(trim(OLD.schedule)) THEN shift_ms ELSE 0 END,
        next_fire_time = nullif(next_fire_time, OLD.next_fire_time)
    WHERE trigger_id = NEW.trigger_id
      AND (lower(trim(schedule)) IS NOT lower(trim(OLD.schedule)) OR lower(time_zone) IS NOT lower(OLD.time_zone)
           OR (next_fire_time IS NULL AND OLD.next_fire_time IS NOT NULL));
    -- A next time that was given rules over both. A `once` gets a new time only from a new start or schedule,
    -- or in place of one that was cleared before it fired.
    UPDATE quartzite_triggers
    SET edit = CASE WHEN next_fire_time IS NOT OLD.next_fire_time AND next_fire_time IS NOT NULL THEN 'check'
                    WHEN lower(trim(schedule)) = 'once'
                         AND (start_time IS NOT OLD.start_time OR lower(trim(OLD.schedule)) <> 'once'
                              OR (next_fire_time IS NULL AND OLD.next_fire_time IS NOT NULL)) THEN CASE edit WHEN 'new' THEN 'new' ELSE 'rearm' END
                    ELSE coalesce(edit, 'check') END,
        deferred_edit = CASE WHEN next_fire_time IS NOT OLD.next_fire_time AND next_fire_time IS NOT NULL THEN NULL ELSE deferred_edit END
    WHERE trigger_id = NEW.trigger_id;
    -- A row that moves into a paused group is added to it.
    UPDATE quartzite_triggers SET revision = revision + 1, trigger_state = 'PAUSED'
    WHERE trigger_id = NEW.trigger_id AND trigger_state NOT LIKE 'PAUSED%' AND trigger_state <> 'COMPLETE'
      AND EXISTS (SELECT 1 FROM quartzite_pauses
                  WHERE (scope = 'trigger_group' AND name = trigger_group AND name <> OLD.trigger_group)
                     OR (scope = 'job_group' AND name = job_group AND name <> OLD.job_group));
END;

-- A finished row that an edit may revive is caught by a standing pause in the same statement.
CREATE TRIGGER quartzite_trigger_revived AFTER UPDATE OF edit ON quartzite_triggers
WHEN NEW.trigger_state = 'COMPLETE' AND (NEW.edit <> 'check' OR (NEW.edit = 'check' AND NEW.next_fire_time IS NOT NULL))
BEGIN
    UPDATE quartzite_triggers SET revision = revision + 1, trigger_state = 'PAUSED'
    WHERE trigger_id = NEW.trigger_id
      AND EXISTS (SELECT 1 FROM quartzite_pauses
                  WHERE scope = 'all' OR (scope = 'trigger_group' AND name = trigger_group)
                     OR (scope = 'job_group' AND name = job_group));
END;

CREATE TRIGGER quartzite_trigger_deleted AFTER DELETE ON quartzite_triggers
BEGIN
    UPDATE quartzite_pending_runs SET wait_reason = 'recheck' WHERE trigger_id = OLD.trigger_id;
    DELETE FROM quartzite_saved_states WHERE owner_id = OLD.trigger_id;
END;

CREATE TRIGGER quartzite_job_inserted AFTER INSERT ON quartzite_jobs
BEGIN
    -- Touches the row, so that the next trigger tidies it.
    UPDATE quartzite_jobs SET job_name = job_name WHERE job_id = NEW.job_id;
END;

-- The last term ends the recursion on a connection that has recursive_triggers on.
CREATE TRIGGER quartzite_job_edited AFTER UPDATE ON quartzite_jobs
WHEN NEW.declared IS OLD.declared AND NOT EXISTS (SELECT 1 FROM quartzite_meta WHERE name = 'tidying')
BEGIN
    SELECT RAISE(ABORT, 'a job with this name and group already exists') FROM quartzite_jobs
    WHERE job_group = coalesce(nullif(trim(NEW.job_group), ''), 'DEFAULT') AND job_name = trim(NEW.job_name) AND job_id <> NEW.job_id;
    INSERT INTO quartzite_meta VALUES ('tidying', '');
    INSERT INTO quartzite_call_job_changed
    SELECT NULL, OLD.job_group, OLD.job_name WHERE OLD.job_group IS NOT NEW.job_group OR OLD.job_name IS NOT NEW.job_name;
    INSERT INTO quartzite_call_job_changed VALUES (NEW.job_id, NEW.job_group, NEW.job_name);
    DELETE FROM quartzite_meta WHERE name = 'tidying';
    -- Breaking a cycle of chained jobs mends the triggers of the others in it.
    UPDATE quartzite_triggers SET edit = coalesce(edit, 'check')
    WHERE (OLD.on_success IS NOT NULL OR OLD.on_failure IS NOT NULL)
      AND trigger_state <> 'WAITING' AND trigger_state = 'ERROR';
    UPDATE quartzite_pending_runs SET wait_reason = 'none'
    WHERE (OLD.on_success IS NOT NULL OR OLD.on_failure IS NOT NULL) AND wait_reason = 'pause' AND trigger_id IS NULL;
END;

CREATE TRIGGER quartzite_job_deleted AFTER DELETE ON quartzite_jobs
BEGIN
    INSERT INTO quartzite_call_job_changed VALUES (NULL, OLD.job_group, OLD.job_name);
    DELETE FROM quartzite_saved_states WHERE owner_id = -OLD.job_id;
    UPDATE quartzite_triggers SET edit = coalesce(edit, 'check')
    WHERE (OLD.on_success IS NOT NULL OR OLD.on_failure IS NOT NULL)
      AND trigger_state <> 'WAITING' AND trigger_state = 'ERROR';
    UPDATE quartzite_pending_runs SET wait_reason = 'none'
    WHERE (OLD.on_success IS NOT NULL OR OLD.on_failure IS NOT NULL) AND wait_reason = 'pause' AND trigger_id IS NULL;
END;

CREATE TRIGGER quartzite_calendar_inserted AFTER INSERT ON quartzite_calendars
BEGIN
    UPDATE quartzite_calendars SET calendar_name = trim(calendar_name)
    WHERE rowid = NEW.rowid AND calendar_name <> trim(calendar_name);
    INSERT INTO quartzite_call_calendar_changed VALUES (NEW.calendar_name);
END;

CREATE TRIGGER quartzite_calendar_edited AFTER UPDATE ON quartzite_calendars
BEGIN
    UPDATE quartzite_calendars SET calendar_name = trim(calendar_name)
    WHERE rowid = NEW.rowid AND calendar_name <> trim(calendar_name);
    INSERT INTO quartzite_call_calendar_changed SELECT OLD.calendar_name UNION SELECT NEW.calendar_name;
END;

CREATE TRIGGER quartzite_calendar_deleted AFTER DELETE ON quartzite_calendars
BEGIN
    INSERT INTO quartzite_call_calendar_changed VALUES (OLD.calendar_name);
END;

-- A finished trigger is left as it is, unless an edit may have revived it; the standing pause catches
-- it if one does later.
CREATE TRIGGER quartzite_pause_inserting BEFORE INSERT ON quartzite_pauses
WHEN (lower(trim(NEW.scope)) = 'all') = (coalesce(trim(NEW.name), '') = '')
BEGIN
    UPDATE quartzite_triggers
    SET revision = revision + 1, trigger_state = CASE trigger_state WHEN 'BLOCKED' THEN 'PAUSED_BLOCKED' ELSE 'PAUSED' END
    WHERE trigger_id IN (
        SELECT trigger_id FROM quartzite_triggers WHERE lower(trim(NEW.scope)) = 'all'
        UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE lower(trim(NEW.scope)) = 'trigger_group' AND trigger_group = trim(NEW.name)
        UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE lower(trim(NEW.scope)) = 'job_group' AND job_group = trim(NEW.name))
      AND trigger_state NOT LIKE 'PAUSED%' AND (trigger_state <> 'COMPLETE' OR edit <> 'check' OR next_fire_time IS NOT NULL);
    SELECT RAISE(IGNORE) FROM quartzite_pauses WHERE scope = trim(NEW.scope) AND name IS nullif(trim(NEW.name), '');
END;

CREATE TRIGGER quartzite_pause_inserted AFTER INSERT ON quartzite_pauses
BEGIN
    UPDATE quartzite_pauses SET scope = lower(trim(scope)), name = nullif(trim(name), '') WHERE rowid = NEW.rowid;
END;

CREATE TRIGGER quartzite_pause_editing BEFORE UPDATE ON quartzite_pauses
WHEN NEW.scope IS NOT lower(trim(OLD.scope)) OR NEW.name IS NOT nullif(trim(OLD.name), '')
BEGIN
    SELECT RAISE(ABORT, 'a pause cannot be edited; INSERT the new one and DELETE the old one');
END;

CREATE TRIGGER quartzite_pause_deleted AFTER DELETE ON quartzite_pauses
BEGIN
    DELETE FROM quartzite_pauses WHERE OLD.scope = 'all';
    UPDATE quartzite_triggers SET revision = revision + 1, trigger_state = 'WAITING', edit = coalesce(edit, 'check')
    WHERE trigger_id IN (
        SELECT trigger_id FROM quartzite_triggers WHERE OLD.scope = 'all'
        UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE OLD.scope = 'trigger_group' AND trigger_group = OLD.name
        UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE OLD.scope = 'job_group' AND job_group = OLD.name)
      AND trigger_state LIKE 'PAUSED%';
    UPDATE quartzite_pending_runs SET wait_reason = 'none' WHERE wait_reason = 'pause' AND trigger_id IS NULL;
END;
