-- From format 1 to format 2. The views and SQL triggers are gone while this runs; see logic.sql.
--
-- SQLite cannot change a column or a CHECK, so such a table is made anew and its rows are copied. The
-- notes at the top of the first migration hold here too.

ALTER TABLE quartzite_jobs RENAME TO quartzite_old_jobs;
CREATE TABLE quartzite_jobs (
    job_name         TEXT NOT NULL,
    job_group        TEXT DEFAULT 'DEFAULT',
    handler          TEXT,
    job_data         TEXT,
    description      TEXT,
    concurrency      TEXT COLLATE NOCASE DEFAULT 'per_trigger',
    when_busy        TEXT COLLATE NOCASE DEFAULT 'wait',
    recover          INTEGER DEFAULT 1,
    max_retries      INTEGER DEFAULT 0,
    retry_delay_ms   INTEGER DEFAULT 1000,
    timeout_ms       INTEGER,
    shards           INTEGER DEFAULT 1,
    shard_parameters TEXT,
    on_success       TEXT,
    on_failure       TEXT,
    queue            TEXT,
    priority         INTEGER DEFAULT 5,
    -- private
    job_id           INTEGER PRIMARY KEY AUTOINCREMENT,
    declared         TEXT, -- JSON: what the program last gave
    revision         INTEGER DEFAULT 0, -- raised by every edit
    is_acyclic       INTEGER DEFAULT 0, -- a scheduler has found that its chain does not lead back to it

    UNIQUE (job_group, job_name),
    CONSTRAINT "a queue's name can have 200 characters" CHECK (coalesce(length(trim(queue)), 0) <= 200),
    CONSTRAINT "priority must be a whole number from -2147483648 to 2147483647"
        CHECK (trim(priority) = '' OR (priority = CAST(priority AS INTEGER) AND CAST(priority AS INTEGER) BETWEEN -2147483648 AND 2147483647)),
    CONSTRAINT "concurrency must be allow, per_trigger or per_job"
        CHECK (lower(trim(concurrency)) IN ('allow', 'per_trigger', 'per_job', '')),
    CONSTRAINT "when_busy must be wait, skip or replace"
        CHECK (lower(trim(when_busy)) IN ('wait', 'skip', 'replace', '')),
    CONSTRAINT "recover must be 1 or 0"
        CHECK (lower(trim(recover)) IN ('1', '0', 'true', 'false', 'yes', 'no', '')),
    CONSTRAINT "max_retries must be a whole number, 0 or more"
        CHECK (trim(max_retries) = '' OR max_retries = abs(CAST(max_retries AS INTEGER))),
    CONSTRAINT "retry_delay_ms must be a whole number of milliseconds, 0 or more"
        CHECK (trim(retry_delay_ms) = '' OR retry_delay_ms = abs(CAST(retry_delay_ms AS INTEGER))),
    CONSTRAINT "timeout_ms must be a whole number of milliseconds above 0, or NULL for no limit"
        CHECK (trim(timeout_ms) = '' OR (timeout_ms = CAST(timeout_ms AS INTEGER) AND CAST(timeout_ms AS INTEGER) > 0)),
    CONSTRAINT "shards must be a whole number from 1 to 10000"
        CHECK (trim(shards) = '' OR (shards = CAST(shards AS INTEGER) AND CAST(shards AS INTEGER) BETWEEN 1 AND 10000))
);
INSERT INTO quartzite_jobs (job_name, job_group, handler, job_data, description, concurrency, when_busy, recover, max_retries,
    retry_delay_ms, timeout_ms, shards, shard_parameters, on_success, on_failure, job_id, declared)
SELECT job_name, job_group, handler, job_data, description, concurrency, when_busy, recover, max_retries,
    retry_delay_ms, timeout_ms, shards, shard_parameters, on_success, on_failure, job_id, declared
FROM quartzite_old_jobs;
DELETE FROM sqlite_sequence WHERE name = 'quartzite_jobs';
UPDATE sqlite_sequence SET name = 'quartzite_jobs' WHERE name = 'quartzite_old_jobs';
DROP TABLE quartzite_old_jobs;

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
    reason         TEXT,
    paused_by      TEXT,
    until_time     INTEGER,
    queue          TEXT,
    -- private
    trigger_id     INTEGER PRIMARY KEY AUTOINCREMENT,
    revision       INTEGER DEFAULT 0, -- raised by every write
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
    paused_time        INTEGER,           -- when its own pause began
    pause_is_inherited INTEGER DEFAULT 0, -- it is paused only by standing pauses
    let_through        INTEGER DEFAULT 0, -- a forced resume has let it through the standing pauses up to this id
    resumed_time       INTEGER,           -- its times until then came while it was paused
    skips_missed       INTEGER DEFAULT 0, -- and the resume asked for them to be dropped
    calendar_version   INTEGER,           -- the version of its calendar that its next time was computed with
    start_is_default   INTEGER DEFAULT 0, -- its start_time was read from the clock
    next_is_given      INTEGER DEFAULT 0, -- its next_fire_time was set by SQL
    run_queue          TEXT NOT NULL DEFAULT 'default', -- its own queue or else its job's
    run_priority       INTEGER NOT NULL DEFAULT 5,      -- a copy that is always a number in range

    UNIQUE (trigger_group, trigger_name),
    CONSTRAINT "a queue's name can have 200 characters" CHECK (coalesce(length(trim(queue)), 0) <= 200),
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
            AND CAST(prev_fire_time AS INTEGER) NOT BETWEEN 1000000000 AND 10000000000) OR trim(prev_fire_time) = ''),
    CONSTRAINT "until_time must be Unix milliseconds, not seconds or a date; try strftime('%s', '2030-01-31 09:00') * 1000"
        CHECK (until_time IS NULL OR trim(until_time) = ''
            OR (until_time = CAST(until_time AS INTEGER) AND CAST(until_time AS INTEGER) BETWEEN 10000000001 AND 253402300799999)),
    CONSTRAINT "a pause's reason can have 1,000 characters, and paused_by 200"
        CHECK (coalesce(length(reason), 0) <= 1000 AND coalesce(length(paused_by), 0) <= 200)
);
INSERT INTO quartzite_triggers (trigger_name, trigger_group, job_name, job_group, schedule, time_zone, start_time, end_time, repeat_count,
    calendar_name, misfire_policy, priority, job_data, trigger_state, next_fire_time, prev_fire_time, error, trigger_id, revision,
    edit_time, job_handler, serial_job, owner, shift_ms, firings, last_run, dropped_time, skipping, retired, declared,
    run_priority, edit, deferred_edit)
SELECT trigger_name, trigger_group, job_name, job_group, schedule, time_zone, start_time, end_time, repeat_count,
    calendar_name, misfire_policy, priority, job_data, trigger_state, next_fire_time, prev_fire_time, error, trigger_id, revision,
    edit_time, job_handler, serial_job, owner, shift_ms, firings, last_run, dropped_time, skipping, retired, declared,
    CASE WHEN priority BETWEEN -2147483648 AND 2147483647 THEN priority ELSE 5 END,
    CASE edit WHEN 0 THEN NULL WHEN 2 THEN 'replan' WHEN 3 THEN 'rearm' WHEN 4 THEN 'new' ELSE 'check' END,
    CASE deferred_edit WHEN 0 THEN NULL WHEN 2 THEN 'replan' WHEN 3 THEN 'rearm' WHEN 4 THEN 'new' ELSE 'check' END
FROM quartzite_old_triggers;
-- Ids are never used twice, even those of rows that have been deleted.
DELETE FROM sqlite_sequence WHERE name = 'quartzite_triggers';
UPDATE sqlite_sequence SET name = 'quartzite_triggers' WHERE name = 'quartzite_old_triggers';
DROP TABLE quartzite_old_triggers;

-- A query uses a partial index only if it spells the condition in the same way.
CREATE INDEX quartzite_triggers_due ON quartzite_triggers (job_handler, run_queue, run_priority, next_fire_time)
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
CREATE INDEX quartzite_triggers_until ON quartzite_triggers (until_time) WHERE until_time IS NOT NULL;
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
    origin         TEXT NOT NULL,    -- schedule, manual, enqueue, chain or alarm
    retries        INTEGER NOT NULL,
    recoveries     INTEGER NOT NULL,
    job_data       TEXT,             -- given when it was fired by hand
    cause          TEXT,             -- JSON: the firing that chained to it
    snooze_reason  TEXT,             -- why its handler put it back, if it did
    root_trigger   INTEGER,          -- the trigger whose firing began its chain
    handler        TEXT NOT NULL,
    queued_time    INTEGER,
    queue            TEXT NOT NULL DEFAULT 'default',
    priority         INTEGER NOT NULL DEFAULT 5,
    has_own_queue    INTEGER NOT NULL DEFAULT 0, -- its trigger or enqueue gave it, so it does not follow its job's
    has_own_priority INTEGER NOT NULL DEFAULT 0,
    is_urgent        INTEGER NOT NULL DEFAULT 0, -- an alarm, or the first attempt at a firing by hand
    unique_key       TEXT,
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
CREATE INDEX quartzite_pending_runs_due ON quartzite_pending_runs (wait_reason, handler, queue, priority, is_urgent, due_time);
CREATE INDEX quartzite_pending_runs_firing ON quartzite_pending_runs (firing_id) WHERE firing_id <> run_id;
CREATE UNIQUE INDEX quartzite_pending_runs_key ON quartzite_pending_runs (job_group, job_name, unique_key) WHERE unique_key IS NOT NULL;
CREATE INDEX quartzite_pending_runs_trigger ON quartzite_pending_runs (trigger_id, wait_reason, due_time, firing_id)
    WHERE trigger_id IS NOT NULL;
CREATE INDEX quartzite_pending_runs_root ON quartzite_pending_runs (root_trigger) WHERE root_trigger IS NOT NULL AND wait_reason = 'pause';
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
    root_trigger   INTEGER,
    queue            TEXT NOT NULL DEFAULT 'default',
    priority         INTEGER NOT NULL DEFAULT 5,
    has_own_queue    INTEGER NOT NULL DEFAULT 0,
    has_own_priority INTEGER NOT NULL DEFAULT 0,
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
    queues       TEXT,          -- a JSON list, if it takes only some
    workers      INTEGER,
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

ALTER TABLE quartzite_pauses RENAME TO quartzite_old_pauses;
CREATE TABLE quartzite_pauses (
    scope       TEXT COLLATE NOCASE NOT NULL,
    name        TEXT,
    reason      TEXT,
    paused_by   TEXT,
    until_time  INTEGER,
    -- private
    pause_id    INTEGER PRIMARY KEY AUTOINCREMENT,
    revision    INTEGER DEFAULT 0,
    paused_time INTEGER,
    pause_key   TEXT, -- its scope and name in one, by which a trigger finds it
    job_group   TEXT, -- the two parts of a job's name
    job_name    TEXT,
    CONSTRAINT "scope must be all, trigger_group, job_group, job or queue"
        CHECK (lower(trim(scope)) IN ('all', 'trigger_group', 'job_group', 'job', 'queue')),
    CONSTRAINT "a pause needs the name of what it pauses, and an all pause takes no name"
        CHECK ((lower(trim(scope)) = 'all') = (coalesce(trim(name), '') = '')),
    CONSTRAINT "until_time must be Unix milliseconds, not seconds or a date; try strftime('%s', '2030-01-31 09:00') * 1000"
        CHECK (until_time IS NULL OR trim(until_time) = ''
            OR (until_time = CAST(until_time AS INTEGER) AND CAST(until_time AS INTEGER) BETWEEN 10000000001 AND 253402300799999)),
    CONSTRAINT "a pause's reason can have 1,000 characters, and paused_by 200"
        CHECK (coalesce(length(reason), 0) <= 1000 AND coalesce(length(paused_by), 0) <= 200)
);
INSERT INTO quartzite_pauses (scope, name, pause_key) SELECT DISTINCT scope, name, scope || coalesce(' ' || name, '') FROM quartzite_old_pauses;
DROP TABLE quartzite_old_pauses;
CREATE INDEX quartzite_pauses_key ON quartzite_pauses (pause_key);
CREATE INDEX quartzite_pauses_until ON quartzite_pauses (until_time) WHERE until_time IS NOT NULL;

-- A row that a standing pause covers has no pause of its own. One that was resumed under it goes on firing.
UPDATE quartzite_triggers
SET pause_is_inherited = CASE WHEN trigger_state LIKE 'PAUSED%' THEN 1 ELSE 0 END,
    let_through = CASE WHEN trigger_state LIKE 'PAUSED%' THEN 0 ELSE (SELECT max(pause_id) FROM quartzite_pauses) END
WHERE trigger_state <> 'COMPLETE'
  AND (EXISTS (SELECT 1 FROM quartzite_pauses WHERE scope = 'all')
       OR trigger_group IN (SELECT name FROM quartzite_pauses WHERE scope = 'trigger_group')
       OR job_group IN (SELECT name FROM quartzite_pauses WHERE scope = 'job_group'));

-- The cells that the statement in progress assigns; see logic.sql. It is empty between statements.
CREATE TABLE quartzite_assigned (cell TEXT NOT NULL);

CREATE TABLE quartzite_change_log (
    change_id     INTEGER PRIMARY KEY,
    change_time   INTEGER NOT NULL,
    actor         TEXT,
    source        TEXT NOT NULL,
    action        TEXT NOT NULL,
    subject_kind  TEXT NOT NULL,
    subject_group TEXT,
    subject_name  TEXT,
    detail        TEXT
);

-- A random number that every edit of a calendar replaces.
CREATE TABLE quartzite_calendar_versions (
    calendar_name TEXT PRIMARY KEY,
    version       INTEGER NOT NULL
) WITHOUT ROWID;

-- Edits that touch many rows, and how far a scheduler has got through those rows.
CREATE TABLE quartzite_follow_ups (
    follow_up_id  INTEGER PRIMARY KEY,
    subject       TEXT NOT NULL,
    subject_group TEXT NOT NULL,
    subject_name  TEXT NOT NULL,
    edit_time     INTEGER NOT NULL,
    after_id      INTEGER NOT NULL DEFAULT 0,
    last_id       INTEGER
);
CREATE INDEX quartzite_follow_ups_subject ON quartzite_follow_ups (subject, subject_group, subject_name, edit_time);
INSERT INTO quartzite_follow_ups (subject, subject_group, subject_name, edit_time)
SELECT 'chains', '', '', strftime('%s', 'now') * 1000 WHERE EXISTS (SELECT 1 FROM quartzite_jobs WHERE coalesce(on_success, on_failure) IS NOT NULL);

-- A calendar that a byte-order mark had split in two becomes one again.
INSERT INTO quartzite_calendar_versions (calendar_name, version)
SELECT DISTINCT trim(calendar_name, char(65279)), 1 FROM quartzite_calendars WHERE calendar_name <> trim(calendar_name, char(65279));
INSERT INTO quartzite_follow_ups (subject, subject_group, subject_name, edit_time)
SELECT 'calendar', '', calendar_name, strftime('%s', 'now') * 1000 FROM quartzite_calendar_versions;
UPDATE quartzite_calendars SET calendar_name = trim(calendar_name, char(65279)) WHERE calendar_name <> trim(calendar_name, char(65279));
UPDATE quartzite_triggers SET calendar_name = trim(calendar_name, char(65279)) WHERE calendar_name <> trim(calendar_name, char(65279));

-- One row: about the latest time at which the store was written. A clock far behind it has been corrected.
CREATE TABLE quartzite_clock (latest_time INTEGER NOT NULL);
INSERT INTO quartzite_clock (latest_time)
SELECT max(coalesce(max(prev_fire_time), 0), coalesce(max(dropped_time), 0)) FROM quartzite_triggers WHERE typeof(prev_fire_time) <> 'text';

-- A run of a trigger has that trigger's priority.
UPDATE quartzite_pending_runs
SET has_own_priority = CASE WHEN trigger_id IS NULL THEN 0 ELSE 1 END,
    priority = coalesce((SELECT run_priority FROM quartzite_triggers t WHERE t.trigger_id = quartzite_pending_runs.trigger_id), 5),
    root_trigger = trigger_id,
    is_urgent = CASE WHEN origin = 'alarm' OR (origin = 'manual' AND attempt = 1) THEN 1 ELSE 0 END;
UPDATE quartzite_running_runs
SET has_own_priority = 1, root_trigger = trigger_id,
    priority = coalesce((SELECT run_priority FROM quartzite_triggers t WHERE t.trigger_id = quartzite_running_runs.trigger_id), 5)
WHERE trigger_id IS NOT NULL;
ALTER TABLE quartzite_finished_runs ADD COLUMN queue TEXT NOT NULL DEFAULT 'default';

CREATE TABLE quartzite_queues (
    queue_name  TEXT NOT NULL PRIMARY KEY,
    max_running INTEGER,
    rate        TEXT,
    -- private
    revision    INTEGER DEFAULT 0,
    declared    TEXT,
    CONSTRAINT "a queue's name must have from 1 to 200 characters" CHECK (length(trim(queue_name)) BETWEEN 1 AND 200),
    CONSTRAINT "max_running must be a whole number from 1 to 1000000000, or NULL for no limit; to stop a queue, pause it"
        CHECK (trim(max_running) = '' OR (max_running = CAST(max_running AS INTEGER) AND CAST(max_running AS INTEGER) BETWEEN 1 AND 1000000000)),
    CONSTRAINT "rate must be a whole number above 0, a slash, and s, m, h or d, as in 5/s or 100/m; or NULL for no limit"
        CHECK (trim(rate, char(32, 13)) = '' OR (CAST(replace(rate, ' ', '') AS INTEGER) BETWEEN 1 AND 1000000000
            AND rtrim(ltrim(replace(replace(lower(rate), ' ', ''), 'per', '/'), '0123456789'), char(13))
                IN ('/s', '/sec', '/second', '/m', '/min', '/minute', '/h', '/hr', '/hour', '/d', '/day')))
);

-- The recent starts of each queue that has a rate. They are numbered, and a row has those of one moment.
CREATE TABLE quartzite_queue_starts (
    queue_name   TEXT NOT NULL,
    start_time   INTEGER NOT NULL,
    first_number INTEGER NOT NULL,
    next_number  INTEGER NOT NULL,
    PRIMARY KEY (queue_name, start_time)
) WITHOUT ROWID;
