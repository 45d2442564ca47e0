-- From format 1 to format 2. The views and SQL triggers are gone while this runs; see logic.sql.
--
-- SQLite cannot change a column or a CHECK, so such a table is made anew and its rows are copied. The
-- notes at the top of the first migration hold here too.

ALTER TABLE quartzite_triggers RENAME TO quartzite_old_triggers;
CREATE TABLE quartzite_triggers (
    trigger_name   TEXT NOT NULL,
    trigger_group  TEXT DEFAULT 'DEFAULT',
    job_name       TEXT NOT NULL,
    job_group      TEXT DEFAULT 'DEFAULT',
    schedule       TEXT NOT NULL,
    time_zone      TEXT DEFAULT 'UTC',
    start_time     INTEGER DEFAULT (CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)),
    end_time       INTEGER,
    repeat_count   INTEGER,
    calendar_name  TEXT,
    misfire_policy TEXT COLLATE NOCASE DEFAULT 'smart',
    priority       INTEGER DEFAULT 5,
    job_data       TEXT,
    trigger_state  TEXT COLLATE NOCASE DEFAULT 'WAITING',
    next_fire_time INTEGER,
    prev_fire_time INTEGER,
    error          TEXT,
    -- private
    trigger_id     INTEGER PRIMARY KEY AUTOINCREMENT,
    revision       INTEGER DEFAULT 0, -- raised by the scheduler's writes, which are not edits
    edit           TEXT,              -- still to do: check, replan (compute the next time), rearm (even of a spent once) or new
    edit_time      INTEGER,
    deferred_edit  TEXT,              -- what could not be done while the row was faulty
    job_handler    TEXT DEFAULT '',   -- a copy, so that an instance reads only what it can run
    serial_job     INTEGER,           -- the job's id, if the job is per_job
    owner          TEXT,              -- the instance that has acquired it
    shift_ms       INTEGER DEFAULT 0, -- how far the restart policy has moved its interval
    firings        INTEGER DEFAULT 0,
    last_run       INTEGER,           -- the first run of its latest firing
    dropped_time   INTEGER,           -- its times until then were dropped, when it was last due
    skipping       INTEGER DEFAULT 0, -- a SKIPPED run already stands for the times being dropped
    retired        INTEGER DEFAULT 0, -- its handler has unscheduled it
    declared       TEXT,              -- JSON: what `declare` was last given

    UNIQUE (trigger_group, trigger_name),
    -- Chains of OR, with the usual spelling first: an IN list builds a table for every row.
    CONSTRAINT "trigger_state must be WAITING, PAUSED, ACQUIRED, BLOCKED, PAUSED_BLOCKED, ERROR or COMPLETE"
        CHECK (trigger_state = 'WAITING' OR trigger_state = 'PAUSED' OR upper(trim(trigger_state))
            IN ('WAITING', 'PAUSED', 'ACQUIRED', 'BLOCKED', 'PAUSED_BLOCKED', 'ERROR', 'COMPLETE', '')),
    CONSTRAINT "misfire_policy must be smart, fire_once, skip, fire_all or restart"
        CHECK (misfire_policy = 'smart' OR lower(trim(misfire_policy))
            IN ('smart', 'fire_once', 'skip', 'fire_all', 'restart', '')),
    CONSTRAINT "priority must be a whole number"
        CHECK (priority = CAST(priority AS INTEGER) OR trim(priority) = ''),
    CONSTRAINT "repeat_count must be a whole number, 0 or more, or NULL for no limit"
        CHECK (repeat_count IS NULL OR trim(repeat_count) = '' OR repeat_count = abs(CAST(repeat_count AS INTEGER))),
    CONSTRAINT "start_time must be Unix milliseconds, not seconds or a date; try strftime('%s', '2030-01-31 09:00') * 1000"
        CHECK (start_time IS NULL OR (start_time = CAST(start_time AS NUMERIC)
            AND (CAST(start_time AS INTEGER) BETWEEN 10000000001 AND 253402300799999
                OR CAST(start_time AS INTEGER) BETWEEN 0 AND 999999999)) OR trim(start_time) = ''),
    CONSTRAINT "end_time must be Unix milliseconds, not seconds or a date; try strftime('%s', '2030-01-31 09:00') * 1000"
        CHECK (end_time IS NULL OR (end_time = CAST(end_time AS NUMERIC)
            AND (CAST(end_time AS INTEGER) BETWEEN 10000000001 AND 253402300799999
                OR CAST(end_time AS INTEGER) BETWEEN 0 AND 999999999)) OR trim(end_time) = ''),
    CONSTRAINT "next_fire_time must be Unix milliseconds, not seconds or a date; try strftime('%s', '2030-01-31 09:00') * 1000"
        CHECK (next_fire_time IS NULL OR (next_fire_time = CAST(next_fire_time AS NUMERIC)
            AND (CAST(next_fire_time AS INTEGER) BETWEEN 10000000001 AND 253402300799999
                OR CAST(next_fire_time AS INTEGER) BETWEEN 0 AND 999999999)) OR trim(next_fire_time) = ''),
    CONSTRAINT "prev_fire_time must be Unix milliseconds, not seconds or a date"
        CHECK (prev_fire_time IS NULL OR (prev_fire_time = CAST(prev_fire_time AS INTEGER)
            AND CAST(prev_fire_time AS INTEGER) NOT BETWEEN 1000000000 AND 10000000000) OR trim(prev_fire_time) = '')
);
INSERT INTO quartzite_triggers (trigger_name, trigger_group, job_name, job_group, schedule, time_zone, start_time, end_time, repeat_count,
    calendar_name, misfire_policy, priority, job_data, trigger_state, next_fire_time, prev_fire_time, error, trigger_id, revision,
    edit_time, job_handler, serial_job, owner, shift_ms, firings, last_run, dropped_time, skipping, retired, declared,
    edit, deferred_edit)
SELECT trigger_name, trigger_group, job_name, job_group, schedule, time_zone, start_time, end_time, repeat_count,
    calendar_name, misfire_policy, priority, job_data, trigger_state, next_fire_time, prev_fire_time, error, trigger_id, revision,
    edit_time, job_handler, serial_job, owner, shift_ms, firings, last_run, dropped_time, skipping, retired, declared,
    CASE edit WHEN 0 THEN NULL WHEN 2 THEN 'replan' WHEN 3 THEN 'rearm' WHEN 4 THEN 'new' ELSE 'check' END,
    CASE deferred_edit WHEN 0 THEN NULL WHEN 2 THEN 'replan' WHEN 3 THEN 'rearm' WHEN 4 THEN 'new' ELSE 'check' END
FROM quartzite_old_triggers;
-- Ids are never used twice, even those of rows that have been deleted.
DELETE FROM sqlite_sequence WHERE name = 'quartzite_triggers';
UPDATE sqlite_sequence SET name = 'quartzite_triggers' WHERE name = 'quartzite_old_triggers';
DROP TABLE quartzite_old_triggers;

-- A query uses a partial index only if it spells the condition in the same way.
CREATE INDEX quartzite_triggers_due ON quartzite_triggers (job_handler, next_fire_time, priority DESC)
    WHERE next_fire_time IS NOT NULL AND (trigger_state = 'WAITING' OR trigger_state = 'ACQUIRED');
-- Finished triggers are in the order of their last runs, wherever their rows lie: they are added at
-- the end, and pruned from the start.
CREATE INDEX quartzite_triggers_state
    ON quartzite_triggers (trigger_state, CASE trigger_state WHEN 'COMPLETE' THEN coalesce(last_run, -trigger_id) ELSE 0 END)
    WHERE trigger_state <> 'WAITING';
CREATE INDEX quartzite_triggers_serial ON quartzite_triggers (serial_job, trigger_state, next_fire_time, priority DESC)
    WHERE serial_job IS NOT NULL;
CREATE INDEX quartzite_triggers_edited ON quartzite_triggers (edit) WHERE edit IS NOT NULL;
CREATE INDEX quartzite_triggers_job ON quartzite_triggers (job_group, job_name);
CREATE INDEX quartzite_triggers_calendar ON quartzite_triggers (calendar_name) WHERE calendar_name IS NOT NULL;

ALTER TABLE quartzite_pending_runs RENAME TO quartzite_old_pending_runs;
CREATE TABLE quartzite_pending_runs (
    run_id         INTEGER PRIMARY KEY,
    firing_id      INTEGER NOT NULL,
    job_group      TEXT NOT NULL,
    job_name       TEXT NOT NULL,
    trigger_id     INTEGER,
    trigger_group  TEXT,
    trigger_name   TEXT,
    ordinal        INTEGER NOT NULL, -- which of its trigger's firings it belongs to
    shard          INTEGER NOT NULL,
    shards         INTEGER NOT NULL,
    attempt        INTEGER NOT NULL,
    scheduled_time INTEGER NOT NULL,
    due_time       INTEGER NOT NULL,
    origin         TEXT NOT NULL,    -- schedule, manual, chain or alarm
    retries        INTEGER NOT NULL,
    recoveries     INTEGER NOT NULL,
    job_data       TEXT,             -- given when it was fired by hand
    cause          TEXT,             -- JSON: the firing that chained to it
    snooze_reason  TEXT,             -- why its handler put it back, if it did
    handler        TEXT NOT NULL,
    wait_reason    TEXT NOT NULL     -- none, turn, pause, idle_instance or recheck
);
INSERT INTO quartzite_pending_runs (run_id, firing_id, job_group, job_name, trigger_id, trigger_group, trigger_name, ordinal,
    shard, shards, attempt, scheduled_time, due_time, retries, recoveries, job_data, cause,
    handler, origin, wait_reason)
SELECT run_id, firing_id, job_group, job_name, trigger_id, trigger_group, trigger_name, ordinal,
    shard, shards, attempt, scheduled_time, due_time, retries, recoveries, job_data, cause, handler,
    CASE origin WHEN 1 THEN 'manual' WHEN 2 THEN 'chain' WHEN 3 THEN 'alarm' ELSE 'schedule' END,
    CASE hold WHEN 0 THEN 'none' WHEN 1 THEN 'turn' WHEN 2 THEN 'pause' WHEN 3 THEN 'idle_instance' ELSE 'recheck' END
FROM quartzite_old_pending_runs;
DROP TABLE quartzite_old_pending_runs;
CREATE INDEX quartzite_pending_runs_due ON quartzite_pending_runs (wait_reason, handler, due_time);
CREATE INDEX quartzite_pending_runs_trigger ON quartzite_pending_runs (trigger_id, wait_reason, due_time, firing_id);
CREATE INDEX quartzite_pending_runs_job ON quartzite_pending_runs (job_group, job_name, wait_reason, due_time, firing_id);

ALTER TABLE quartzite_running_runs RENAME TO quartzite_old_running_runs;
CREATE TABLE quartzite_running_runs (
    run_id         INTEGER PRIMARY KEY,
    firing_id      INTEGER NOT NULL,
    job_group      TEXT NOT NULL,
    job_name       TEXT NOT NULL,
    trigger_id     INTEGER,
    trigger_group  TEXT,
    trigger_name   TEXT,
    ordinal        INTEGER NOT NULL,
    shard          INTEGER NOT NULL,
    shards         INTEGER NOT NULL,
    attempt        INTEGER NOT NULL,
    scheduled_time INTEGER NOT NULL,
    due_time       INTEGER NOT NULL,
    origin         TEXT NOT NULL,    -- schedule, manual, chain or alarm
    retries        INTEGER NOT NULL,
    recoveries     INTEGER NOT NULL,
    job_data       TEXT,
    cause          TEXT,
    instance       TEXT NOT NULL,
    started_time   INTEGER NOT NULL,
    interrupt      TEXT              -- why its instance is asked to stop it
);
INSERT INTO quartzite_running_runs (run_id, firing_id, job_group, job_name, trigger_id, trigger_group, trigger_name, ordinal,
    shard, shards, attempt, scheduled_time, due_time, retries, recoveries, job_data, cause,
    instance, started_time, interrupt, origin)
SELECT run_id, firing_id, job_group, job_name, trigger_id, trigger_group, trigger_name, ordinal,
    shard, shards, attempt, scheduled_time, due_time, retries, recoveries, job_data, cause, instance, started_time, interrupt,
    CASE origin WHEN 1 THEN 'manual' WHEN 2 THEN 'chain' WHEN 3 THEN 'alarm' ELSE 'schedule' END
FROM quartzite_old_running_runs;
DROP TABLE quartzite_old_running_runs;

-- Removing a job looks for the jobs that chain to it.
CREATE INDEX quartzite_jobs_chained ON quartzite_jobs (job_id) WHERE coalesce(on_success, on_failure) IS NOT NULL;

-- A scheduler of format 1 does not look at the format once it has opened the store. It cannot register
-- without the last column, and so takes no turn. None is alive while this runs.
DROP TABLE quartzite_instances;
CREATE TABLE quartzite_instances (
    instance     TEXT PRIMARY KEY,
    handlers     TEXT NOT NULL, -- a JSON list
    started_time INTEGER NOT NULL,
    format       INTEGER NOT NULL
);

-- One row: how many runs in the history are failures, and the bytes of errors, outputs and data.
CREATE TABLE quartzite_history_size (
    failures      INTEGER NOT NULL,
    failure_bytes INTEGER NOT NULL,
    other_bytes   INTEGER NOT NULL
);
INSERT INTO quartzite_history_size (failures, failure_bytes, other_bytes)
SELECT coalesce(sum(is_failure), 0), coalesce(sum(is_failure * bytes), 0), coalesce(sum((NOT is_failure) * bytes), 0)
FROM (SELECT outcome IN ('FAILED', 'TIMED_OUT', 'LOST') AS is_failure,
             coalesce(length(CAST(error AS BLOB)), 0) + coalesce(length(CAST(output AS BLOB)), 0)
             + coalesce(length(CAST(job_data AS BLOB)), 0) AS bytes
      FROM quartzite_finished_runs);

-- Private: 1 if the job is pruned with its one-shot trigger.
ALTER TABLE quartzite_jobs ADD COLUMN is_temporary INTEGER DEFAULT 0;

-- When a scheduler last showed that it is working. Where it has a lock file, that has the later times.
ALTER TABLE quartzite_instances ADD COLUMN progress_time INTEGER;
