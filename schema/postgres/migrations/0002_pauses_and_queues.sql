-- From format 1 to format 2. The SQLite migration says what the private columns mean.

-- The view stays, for the sake of its grants and of views that are built on it, but must let go of the
-- columns that change. logic.sql gives it its rows again.
CREATE OR REPLACE VIEW quartzite_runs AS
SELECT run_id, firing_id, job_name, job_group, trigger_name, trigger_group, shard, attempt, instance,
       scheduled_time, due_time, started_time, finished_time, outcome, error, output
FROM quartzite_finished_runs;

-- The SQL triggers of format 1 must not see these changes.
SET LOCAL quartzite.own = on;
DROP FUNCTION IF EXISTS quartzite_has_pause, quartzite_pause, quartzite_resume, quartzite_job_changed, quartzite_calendar_changed;
DROP TABLE quartzite_pause_changes;

DROP INDEX IF EXISTS quartzite_triggers_edited;
ALTER TABLE quartzite_triggers
    ALTER edit DROP NOT NULL,
    ALTER edit DROP DEFAULT,
    ALTER edit TYPE TEXT COLLATE "C"
        USING CASE edit WHEN 0 THEN NULL WHEN 2 THEN 'replan' WHEN 3 THEN 'rearm' WHEN 4 THEN 'new' ELSE 'check' END,
    ALTER deferred_edit DROP NOT NULL,
    ALTER deferred_edit DROP DEFAULT,
    ALTER deferred_edit TYPE TEXT COLLATE "C"
        USING CASE deferred_edit WHEN 0 THEN NULL WHEN 2 THEN 'replan' WHEN 3 THEN 'rearm' WHEN 4 THEN 'new' ELSE 'check' END;
CREATE INDEX quartzite_triggers_edited ON quartzite_triggers (edit) WHERE edit IS NOT NULL;

ALTER TABLE quartzite_pending_runs
    ALTER origin TYPE TEXT COLLATE "C"
        USING CASE origin WHEN 1 THEN 'manual' WHEN 2 THEN 'chain' WHEN 3 THEN 'alarm' ELSE 'schedule' END,
    ALTER hold TYPE TEXT COLLATE "C"
        USING CASE hold WHEN 0 THEN 'none' WHEN 1 THEN 'turn' WHEN 2 THEN 'pause' WHEN 3 THEN 'idle_instance' ELSE 'recheck' END;
ALTER TABLE quartzite_pending_runs RENAME hold TO wait_reason;
ALTER TABLE quartzite_pending_runs ADD snooze_reason TEXT;

ALTER TABLE quartzite_running_runs
    ALTER origin TYPE TEXT COLLATE "C"
        USING CASE origin WHEN 1 THEN 'manual' WHEN 2 THEN 'chain' WHEN 3 THEN 'alarm' ELSE 'schedule' END;

-- Removing a job looks for the jobs that chain to it.
CREATE INDEX quartzite_jobs_chained ON quartzite_jobs (job_id) WHERE coalesce(on_success, on_failure) IS NOT NULL;

-- The size is the sum of the rows. Each connection adds to one of its own.
CREATE TABLE quartzite_history_size (
    slot          INTEGER PRIMARY KEY,
    failures      BIGINT NOT NULL,
    failure_bytes BIGINT NOT NULL,
    other_bytes   BIGINT NOT NULL
) WITH (fillfactor = 50);
INSERT INTO quartzite_history_size (slot, failures, failure_bytes, other_bytes)
SELECT 0, count(*) FILTER (WHERE is_failure), coalesce(sum(bytes) FILTER (WHERE is_failure), 0), coalesce(sum(bytes) FILTER (WHERE NOT is_failure), 0)
FROM (SELECT outcome IN ('FAILED', 'TIMED_OUT', 'LOST') AS is_failure,
             coalesce(octet_length(error), 0) + coalesce(octet_length(output), 0) + coalesce(octet_length(job_data), 0) AS bytes
      FROM quartzite_finished_runs) runs;

-- It has one entry for each range of pages, and not for each run, so it adds little to an insert.
CREATE INDEX quartzite_finished_runs_time ON quartzite_finished_runs USING brin ((coalesce(started_time, due_time)))
    WITH (autosummarize = on);

ALTER TABLE quartzite_jobs ADD is_temporary BIGINT NOT NULL DEFAULT 0;

ALTER TABLE quartzite_instances ADD progress_time BIGINT;

-- This keeps schedulers of format 1 from registering. The table is empty while this runs.
ALTER TABLE quartzite_instances ADD format BIGINT NOT NULL;

ALTER TABLE quartzite_jobs
    ADD revision   BIGINT NOT NULL DEFAULT 0,
    ADD is_acyclic BIGINT NOT NULL DEFAULT 0;

ALTER TABLE quartzite_triggers
    ADD reason             TEXT,
    ADD paused_by          TEXT,
    ADD until_time         BIGINT,
    -- private
    ADD revision           BIGINT NOT NULL DEFAULT 0,
    ADD paused_time        BIGINT,
    ADD pause_is_inherited INTEGER NOT NULL DEFAULT 0,
    ADD let_through        BIGINT NOT NULL DEFAULT 0,
    ADD resumed_time       BIGINT,
    ADD skips_missed       INTEGER NOT NULL DEFAULT 0,
    ADD calendar_version   BIGINT,
    ADD start_is_default   INTEGER NOT NULL DEFAULT 0,
    ADD next_is_given      INTEGER NOT NULL DEFAULT 0;
CREATE INDEX quartzite_triggers_until ON quartzite_triggers (until_time) WHERE until_time IS NOT NULL;
-- A follow-up goes through the triggers of a job or a calendar by id.
DROP INDEX IF EXISTS quartzite_triggers_job, quartzite_triggers_calendar;
CREATE INDEX quartzite_triggers_job ON quartzite_triggers (job_group, job_name, trigger_id);
CREATE INDEX quartzite_triggers_calendar ON quartzite_triggers (calendar_name, trigger_id) WHERE calendar_name IS NOT NULL;

ALTER TABLE quartzite_pending_runs ADD root_trigger BIGINT, ADD queued_time BIGINT;
CREATE INDEX quartzite_pending_runs_root ON quartzite_pending_runs (root_trigger) WHERE root_trigger IS NOT NULL AND wait_reason = 'pause';
ALTER TABLE quartzite_running_runs ADD root_trigger BIGINT;

DROP INDEX IF EXISTS quartzite_pauses_scope;
ALTER TABLE quartzite_pauses
    ADD reason      TEXT,
    ADD paused_by   TEXT,
    ADD until_time  BIGINT,
    -- private
    ADD pause_id    BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY,
    ADD revision    BIGINT NOT NULL DEFAULT 0,
    ADD paused_time BIGINT,
    ADD pause_key   TEXT COLLATE "C",
    ADD job_group   TEXT COLLATE "C",
    ADD job_name    TEXT COLLATE "C";
UPDATE quartzite_pauses SET pause_key = scope || coalesce(' ' || name, '');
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

CREATE TABLE quartzite_change_log (
    change_id     BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY,
    change_time   BIGINT NOT NULL,
    actor         TEXT,
    source        TEXT NOT NULL,
    action        TEXT NOT NULL,
    subject_kind  TEXT COLLATE "C" NOT NULL,
    subject_group TEXT COLLATE "C",
    subject_name  TEXT COLLATE "C",
    detail        TEXT
);

CREATE TABLE quartzite_calendar_versions (
    calendar_name  TEXT COLLATE "C" PRIMARY KEY,
    version        BIGINT NOT NULL,
    statement_time TIMESTAMPTZ NOT NULL DEFAULT statement_timestamp()
);

CREATE TABLE quartzite_follow_ups (
    follow_up_id  BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY,
    subject       TEXT COLLATE "C" NOT NULL,
    subject_group TEXT COLLATE "C" NOT NULL,
    subject_name  TEXT COLLATE "C" NOT NULL,
    edit_time     BIGINT NOT NULL,
    after_id      BIGINT NOT NULL DEFAULT 0,
    last_id       BIGINT
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);
CREATE INDEX quartzite_follow_ups_subject ON quartzite_follow_ups (subject, subject_group, subject_name, edit_time);
INSERT INTO quartzite_follow_ups (subject, subject_group, subject_name, edit_time)
SELECT 'chains', '', '', extract(epoch FROM now()) * 1000 WHERE EXISTS (SELECT 1 FROM quartzite_jobs WHERE coalesce(on_success, on_failure) IS NOT NULL);

-- A table with no primary key needs this, or a publication of it would refuse updates and deletes.
ALTER TABLE quartzite_calendars REPLICA IDENTITY FULL;

-- A calendar that a byte-order mark had split in two becomes one again.
INSERT INTO quartzite_calendar_versions (calendar_name, version)
SELECT DISTINCT btrim(calendar_name, E'\uFEFF'), 1 FROM quartzite_calendars WHERE calendar_name LIKE E'\uFEFF%';
INSERT INTO quartzite_follow_ups (subject, subject_group, subject_name, edit_time)
SELECT 'calendar', '', calendar_name, extract(epoch FROM now()) * 1000 FROM quartzite_calendar_versions;
UPDATE quartzite_calendars SET calendar_name = btrim(calendar_name, E'\uFEFF') WHERE calendar_name LIKE E'\uFEFF%';
UPDATE quartzite_triggers SET calendar_name = btrim(calendar_name, E'\uFEFF') WHERE calendar_name LIKE E'\uFEFF%';

CREATE TABLE quartzite_clock (latest_time BIGINT NOT NULL);
ALTER TABLE quartzite_clock REPLICA IDENTITY FULL;
INSERT INTO quartzite_clock (latest_time) SELECT coalesce(max(greatest(prev_fire_time, dropped_time)), 0) FROM quartzite_triggers;

ALTER TABLE quartzite_instances ADD queues TEXT, ADD workers BIGINT;
ALTER TABLE quartzite_jobs ADD queue TEXT COLLATE "C", ADD priority BIGINT NOT NULL DEFAULT 5;

DROP INDEX IF EXISTS quartzite_triggers_due, quartzite_pending_runs_due, quartzite_pending_runs_trigger;
ALTER TABLE quartzite_triggers
    ADD queue        TEXT COLLATE "C",
    -- private
    ADD run_queue    TEXT COLLATE "C" NOT NULL DEFAULT 'default',
    ADD run_priority BIGINT NOT NULL DEFAULT 5;
UPDATE quartzite_triggers SET run_priority = priority WHERE priority <> 5 AND priority BETWEEN -2147483648 AND 2147483647;
CREATE INDEX quartzite_triggers_due ON quartzite_triggers (job_handler, run_queue, run_priority, next_fire_time, trigger_id)
    WHERE next_fire_time IS NOT NULL AND trigger_state IN ('WAITING', 'ACQUIRED');

ALTER TABLE quartzite_pending_runs
    ADD queue            TEXT COLLATE "C" NOT NULL DEFAULT 'default',
    ADD priority         BIGINT NOT NULL DEFAULT 5,
    ADD has_own_queue    BIGINT NOT NULL DEFAULT 0,
    ADD has_own_priority BIGINT NOT NULL DEFAULT 0,
    ADD is_urgent        BIGINT NOT NULL DEFAULT 0,
    ADD unique_key       TEXT COLLATE "C";
ALTER TABLE quartzite_running_runs
    ADD queue            TEXT COLLATE "C" NOT NULL DEFAULT 'default',
    ADD priority         BIGINT NOT NULL DEFAULT 5,
    ADD has_own_queue    BIGINT NOT NULL DEFAULT 0,
    ADD has_own_priority BIGINT NOT NULL DEFAULT 0;
ALTER TABLE quartzite_finished_runs ADD queue TEXT COLLATE "C" NOT NULL DEFAULT 'default';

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
CREATE INDEX quartzite_pending_runs_due ON quartzite_pending_runs (wait_reason, handler, queue, priority, is_urgent, due_time, run_id);
CREATE INDEX quartzite_pending_runs_trigger ON quartzite_pending_runs (trigger_id, wait_reason, due_time, firing_id) WHERE trigger_id IS NOT NULL;
CREATE INDEX quartzite_pending_runs_firing ON quartzite_pending_runs (firing_id) WHERE firing_id <> run_id;
CREATE UNIQUE INDEX quartzite_pending_runs_key ON quartzite_pending_runs (job_group, job_name, unique_key) WHERE unique_key IS NOT NULL;

CREATE TABLE quartzite_queues (
    queue_name  TEXT COLLATE "C" PRIMARY KEY,
    max_running BIGINT,
    rate        TEXT,
    -- private
    revision    BIGINT NOT NULL DEFAULT 0,
    declared    TEXT
);

CREATE TABLE quartzite_queue_starts (
    queue_name   TEXT COLLATE "C" NOT NULL,
    start_time   BIGINT NOT NULL,
    first_number BIGINT NOT NULL,
    next_number  BIGINT NOT NULL,
    PRIMARY KEY (queue_name, start_time)
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);
