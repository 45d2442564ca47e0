-- From format 1 to format 2. The SQLite migration says what the private columns mean.

-- The view stays, for the sake of its grants and of views that are built on it, but must let go of the
-- columns that change. logic.sql gives it its rows again.
CREATE OR REPLACE VIEW quartzite_runs AS
SELECT run_id, firing_id, job_name, job_group, trigger_name, trigger_group, shard, attempt, instance,
       scheduled_time, due_time, started_time, finished_time, outcome, error, output
FROM quartzite_finished_runs;

DROP INDEX quartzite_triggers_edited;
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
