-- Quartzite's views and SQL triggers. They are installed again whenever they are missing or differ.
--
-- They serve people's edits: they tidy a row, apply pauses, record the change and mark what the
-- scheduler must look at. The scheduler computes the rest.
--
-- The store's own connection has SQL triggers turned off. On an application's connection its writes
-- are told apart by the row 'own' in quartzite_meta, which is never committed. An UPDATE that raises
-- `revision` is not an edit either, and that is how the statements here avoid setting each other off.
--
-- The sqlite3 3.26 shell must be able to run all this: no JSON functions, and no RAISE with an expression.

CREATE VIEW quartzite_now AS SELECT CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) AS millis;

CREATE VIEW quartzite_runs AS
SELECT run_id, firing_id, job_name, job_group, trigger_name, trigger_group, shard, attempt, instance,
       scheduled_time, due_time, started_time, finished_time, outcome COLLATE NOCASE AS outcome, error, output, queue
FROM quartzite_finished_runs
UNION ALL
SELECT run_id, firing_id, job_name, job_group, trigger_name, trigger_group, shard, attempt, instance,
       scheduled_time, due_time, started_time, NULL, 'RUNNING' COLLATE NOCASE, NULL, NULL, queue
FROM quartzite_running_runs
UNION ALL
SELECT run_id, firing_id, job_name, job_group, trigger_name, trigger_group, shard, attempt, NULL,
       scheduled_time, due_time, NULL, NULL,
       CASE WHEN wait_reason = 'recheck' AND trigger_id IS NOT NULL
                 AND NOT EXISTS (SELECT 1 FROM quartzite_triggers t WHERE t.trigger_id = p.trigger_id)
            THEN 'CANCELLED' ELSE 'PENDING' END COLLATE NOCASE, snooze_reason, NULL, queue
FROM quartzite_pending_runs p;

-- The standing pauses that cover each trigger. Scope::pause_key makes the same keys.
CREATE VIEW quartzite_pauses_over AS
SELECT t.trigger_id, p.*
FROM quartzite_triggers t CROSS JOIN quartzite_pauses p
WHERE p.pause_key IN ('all', 'trigger_group ' || t.trigger_group, 'job_group ' || t.job_group,
                      'job ' || t.job_group || char(10) || t.job_name, 'queue ' || t.run_queue)
  AND +p.pause_id > t.let_through;

-- A pause whose end has come counts for nothing here, even before a scheduler has lifted it.
CREATE VIEW quartzite_overview AS
SELECT trigger_group, trigger_name,
       CASE WHEN trigger_state LIKE 'PAUSED%' AND paused_because IS NULL THEN 'WAITING' ELSE trigger_state END COLLATE NOCASE AS trigger_state,
       job_group, job_name, schedule, time_zone,
       datetime(next_fire_time / 1000, 'unixepoch') AS next_fire_utc,
       datetime(prev_fire_time / 1000, 'unixepoch') AS prev_fire_utc,
       error, paused_because
FROM (SELECT t.*, CASE WHEN trigger_state LIKE 'PAUSED%' THEN (
          SELECT group_concat(what || coalesce(' by ' || paused_by, '')
                              || coalesce(' since ' || datetime(paused_time / 1000, 'unixepoch') || ' UTC', '')
                              || coalesce(' until ' || datetime(until_time / 1000, 'unixepoch') || ' UTC', '')
                              || coalesce(': ' || reason, ''), '; ')
          FROM (SELECT 'paused' AS what, t.paused_by AS paused_by, t.paused_time AS paused_time, t.until_time AS until_time, t.reason AS reason
                WHERE NOT t.pause_is_inherited
                UNION ALL
                SELECT coalesce(replace(scope, '_', ' ') || ' ' || name, 'all triggers') || ' paused', paused_by, paused_time, until_time, reason
                FROM quartzite_pauses_over p WHERE p.trigger_id = t.trigger_id)
          WHERE until_time IS NULL OR until_time > (SELECT millis FROM quartzite_now)) END AS paused_because
      FROM quartzite_triggers t);

CREATE VIEW quartzite_changes AS
SELECT change_time, actor, source, action,
       coalesce(replace(subject_kind, '_', ' ') || ' ' || coalesce(nullif(subject_group, 'DEFAULT') || '.', '') || subject_name,
                'all triggers') AS subject,
       detail
FROM quartzite_change_log ORDER BY change_id;

-- SQLite has no procedures. An INSERT into a view named quartzite_call_... runs its trigger.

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
        queue          = CASE WHEN lower(trim(queue, char(32, 65279, 13))) = 'default' THEN 'default' ELSE nullif(trim(queue, char(32, 65279, 13)), '') END,
        job_data       = nullif(trim(job_data), ''),
        trigger_state  = coalesce(nullif(upper(trim(trigger_state)), ''), 'WAITING'),
        next_fire_time = CAST(round(nullif(trim(next_fire_time), '')) AS INTEGER),
        prev_fire_time = nullif(trim(prev_fire_time), '')
    WHERE trigger_id = NEW.id
      AND NOT coalesce(trigger_name = trim(trigger_name) AND job_name = trim(job_name)
          AND trigger_group = nullif(trim(trigger_group), '') AND job_group = nullif(trim(job_group), '')
          AND time_zone = nullif(trim(time_zone), '') AND calendar_name IS nullif(trim(calendar_name), '')
          AND job_data IS nullif(trim(job_data), '') AND queue IS NULL
          AND misfire_policy = nullif(lower(trim(misfire_policy)), '') COLLATE BINARY
          AND trigger_state = nullif(upper(trim(trigger_state)), '') COLLATE BINARY
          AND typeof(start_time) = 'integer' AND typeof(priority) = 'integer'
          AND (end_time IS NULL OR typeof(end_time) = 'integer')
          AND (repeat_count IS NULL OR typeof(repeat_count) = 'integer')
          AND (next_fire_time IS NULL OR typeof(next_fire_time) = 'integer')
          AND (prev_fire_time IS NULL OR typeof(prev_fire_time) = 'integer'), 0);
END;

CREATE VIEW quartzite_call_record AS
SELECT NULL AS action, NULL AS subject_kind, NULL AS subject_group, NULL AS subject_name, NULL AS detail WHERE 0;
-- Each part of a detail begins with '; ', which is cut from the first.
CREATE TRIGGER quartzite_record INSTEAD OF INSERT ON quartzite_call_record
BEGIN
    INSERT INTO quartzite_change_log (change_time, source, action, subject_kind, subject_group, subject_name, detail)
    VALUES ((SELECT millis FROM quartzite_now), 'sql', NEW.action, NEW.subject_kind, NEW.subject_group, NEW.subject_name,
            nullif(substr(NEW.detail, 3), ''));
END;

CREATE VIEW quartzite_call_follow_up AS SELECT NULL AS subject, NULL AS subject_group, NULL AS subject_name WHERE 0;
CREATE TRIGGER quartzite_follow_up INSTEAD OF INSERT ON quartzite_call_follow_up
BEGIN
    INSERT INTO quartzite_follow_ups (subject, subject_group, subject_name, edit_time)
    VALUES (NEW.subject, coalesce(NEW.subject_group, ''), coalesce(NEW.subject_name, ''), (SELECT millis FROM quartzite_now));
END;

-- Triggers

CREATE TRIGGER quartzite_trigger_inserting BEFORE INSERT ON quartzite_triggers
WHEN NEW.trigger_id > 0 OR EXISTS (SELECT 1 FROM quartzite_pending_runs)
BEGIN
    SELECT RAISE(ABORT, 'the row has changed since it was read; read it again, or set only the cells that you mean to change')
    FROM quartzite_triggers WHERE trigger_id = NEW.trigger_id AND revision > NEW.revision;
    -- REPLACE fires no delete trigger, so the pending runs of a row that is about to be displaced are
    -- marked here. If the row survives, as under INSERT OR IGNORE, the scheduler removes the mark.
    UPDATE quartzite_pending_runs SET wait_reason = 'recheck'
    WHERE trigger_id = (SELECT trigger_id FROM quartzite_triggers
                        WHERE trigger_group = coalesce(nullif(trim(NEW.trigger_group), ''), 'DEFAULT')
                          AND trigger_name = trim(NEW.trigger_name));
END;

-- A row from a CSV file can begin with a byte-order mark (65279) and end with a carriage return (13).
CREATE TRIGGER quartzite_trigger_inserted AFTER INSERT ON quartzite_triggers
WHEN NOT EXISTS (SELECT 1 FROM quartzite_meta WHERE name = 'own')
BEGIN
    UPDATE quartzite_triggers
    SET revision = revision + 1,
        trigger_name = trim(trigger_name, char(65279, 13)), trigger_group = trim(trigger_group, char(65279, 13)),
        job_name = trim(job_name, char(65279, 13)), job_group = trim(job_group, char(65279, 13)),
        calendar_name = trim(calendar_name, char(65279, 13))
    WHERE trigger_id = NEW.trigger_id
      AND printf('%s%s%s%s%s', trigger_name, trigger_group, job_name, job_group, calendar_name) GLOB '*[' || char(65279, 13) || ']*';
    INSERT INTO quartzite_call_tidy_trigger (id) VALUES (NEW.trigger_id);
    UPDATE quartzite_triggers
    SET revision         = revision + 1,
        (job_handler, serial_job) = (SELECT coalesce(min(j.handler), ''), min(CASE j.concurrency WHEN 'per_job' THEN j.job_id END)
                                     FROM quartzite_jobs j
                                     WHERE j.job_group = quartzite_triggers.job_group AND j.job_name = quartzite_triggers.job_name),
        calendar_version = (SELECT version FROM quartzite_calendar_versions c WHERE c.calendar_name = quartzite_triggers.calendar_name),
        edit             = CASE WHEN next_fire_time IS NULL AND trigger_state <> 'COMPLETE' THEN 'new'
                                WHEN trigger_state <> 'WAITING' OR error IS NOT NULL OR coalesce(reason, paused_by, until_time) IS NOT NULL THEN 'check' END,
        edit_time        = (SELECT millis FROM quartzite_now),
        start_is_default = start_time = (SELECT millis FROM quartzite_now),
        next_is_given    = next_fire_time IS NOT NULL,
        let_through      = 0,
        run_queue        = coalesce(queue, (SELECT j.queue FROM quartzite_jobs j
                                            WHERE j.job_group = quartzite_triggers.job_group AND j.job_name = quartzite_triggers.job_name), 'default'),
        run_priority     = CASE WHEN priority BETWEEN -2147483648 AND 2147483647 THEN priority ELSE 5 END
    WHERE trigger_id = NEW.trigger_id;
    -- No instance would ever find a row whose job is missing due.
    UPDATE quartzite_triggers SET revision = revision + 1, edit = 'check'
    WHERE trigger_id = NEW.trigger_id AND job_handler = '' AND edit IS NULL;
    UPDATE quartzite_triggers
    SET revision = revision + 1, reason = nullif(trim(reason), ''), paused_by = nullif(trim(paused_by), ''),
        until_time = nullif(trim(until_time), ''), paused_time = coalesce(paused_time, (SELECT millis FROM quartzite_now))
    WHERE trim(NEW.trigger_state) LIKE 'PAUSED%' AND trigger_id = NEW.trigger_id;
    UPDATE quartzite_triggers SET revision = revision + 1, reason = NULL, paused_by = NULL, until_time = NULL
    WHERE coalesce(NEW.reason, NEW.paused_by, NEW.until_time) IS NOT NULL AND trigger_id = NEW.trigger_id AND trigger_state NOT LIKE 'PAUSED%';
    UPDATE quartzite_triggers SET revision = revision + 1, trigger_state = 'PAUSED', pause_is_inherited = 1
    WHERE EXISTS (SELECT 1 FROM quartzite_pauses) AND trigger_id = NEW.trigger_id
      AND trigger_state NOT LIKE 'PAUSED%' AND trigger_state <> 'COMPLETE'
      AND EXISTS (SELECT 1 FROM quartzite_pauses_over WHERE trigger_id = NEW.trigger_id);
END;

-- A table editor saves every cell that it read. If it leaves out the private ones, only a firing shows.
CREATE TRIGGER quartzite_trigger_stale BEFORE UPDATE OF revision, prev_fire_time ON quartzite_triggers
WHEN NEW.revision < OLD.revision
  OR (NEW.revision IS OLD.revision AND coalesce(nullif(NEW.prev_fire_time, ''), 0) < OLD.prev_fire_time
      AND nullif(NEW.next_fire_time, '') <= OLD.prev_fire_time)
BEGIN
    SELECT RAISE(ABORT, 'the row has changed since it was read; read it again, or set only the cells that you mean to change');
END;

-- A blanket pause should be quick. So this writes its own record, and leaves to the next trigger the
-- cells that few statements set: each cell that an UPDATE names costs time, even if no row matches.
CREATE TRIGGER quartzite_trigger_paused AFTER UPDATE OF trigger_state ON quartzite_triggers
WHEN NEW.revision IS OLD.revision AND trim(NEW.trigger_state) LIKE 'PAUSED%' AND NOT (OLD.trigger_state LIKE 'PAUSED%' AND NOT OLD.pause_is_inherited)
BEGIN
    UPDATE quartzite_triggers SET revision = revision + 1, pause_is_inherited = 0, paused_time = (SELECT millis FROM quartzite_now)
    WHERE trigger_id = NEW.trigger_id;
    INSERT INTO quartzite_change_log (change_time, source, action, subject_kind, subject_group, subject_name, detail)
    VALUES ((SELECT millis FROM quartzite_now), 'sql', 'pause', 'trigger', OLD.trigger_group, OLD.trigger_name,
            nullif(substr(coalesce('; reason: ' || nullif(trim(NEW.reason), ''), '')
                          || coalesce('; until: ' || datetime(nullif(trim(NEW.until_time), '') / 1000, 'unixepoch'), ''), 3), ''));
END;

CREATE TRIGGER quartzite_trigger_paused_with_terms AFTER UPDATE OF trigger_state ON quartzite_triggers
WHEN NEW.revision IS OLD.revision AND (NEW.trigger_state <> 'PAUSED' COLLATE BINARY OR coalesce(NEW.reason, NEW.paused_by, NEW.until_time) IS NOT NULL)
 AND trim(NEW.trigger_state) LIKE 'PAUSED%' AND NOT (OLD.trigger_state LIKE 'PAUSED%' AND NOT OLD.pause_is_inherited)
BEGIN
    UPDATE quartzite_triggers
    SET revision = revision + 1, edit = coalesce(edit, 'check'), trigger_state = upper(trim(trigger_state)),
        reason = nullif(trim(NEW.reason), ''), paused_by = nullif(trim(NEW.paused_by), ''), until_time = nullif(trim(NEW.until_time), '')
    WHERE trigger_id = NEW.trigger_id;
END;

-- On a row that has a pause of its own, it matters which cells a statement assigns, even to the values
-- that they have. These three note it for the trigger after them.
CREATE TRIGGER quartzite_trigger_state_assigned BEFORE UPDATE OF trigger_state ON quartzite_triggers
WHEN OLD.trigger_state LIKE 'PAUSED%' AND NOT OLD.pause_is_inherited AND NEW.revision IS OLD.revision AND trim(NEW.trigger_state) LIKE 'PAUSED%'
BEGIN
    INSERT INTO quartzite_assigned (cell) VALUES ('trigger_state');
END;
CREATE TRIGGER quartzite_trigger_until_assigned BEFORE UPDATE OF until_time ON quartzite_triggers
WHEN OLD.trigger_state LIKE 'PAUSED%' AND NOT OLD.pause_is_inherited AND NEW.revision IS OLD.revision AND trim(NEW.trigger_state) LIKE 'PAUSED%'
BEGIN
    INSERT INTO quartzite_assigned (cell) VALUES ('until_time');
END;
CREATE TRIGGER quartzite_trigger_author_assigned BEFORE UPDATE OF paused_by ON quartzite_triggers
WHEN OLD.trigger_state LIKE 'PAUSED%' AND NOT OLD.pause_is_inherited AND NEW.revision IS OLD.revision AND trim(NEW.trigger_state) LIKE 'PAUSED%'
BEGIN
    INSERT INTO quartzite_assigned (cell) VALUES ('paused_by');
END;

-- A second pause never shortens the first. An edit of until_time alone may.
CREATE TRIGGER quartzite_trigger_paused_again AFTER UPDATE OF trigger_state, reason, paused_by, until_time ON quartzite_triggers
WHEN OLD.trigger_state LIKE 'PAUSED%' AND NOT OLD.pause_is_inherited AND NEW.revision IS OLD.revision AND trim(NEW.trigger_state) LIKE 'PAUSED%'
BEGIN
    UPDATE quartzite_triggers
    SET revision      = revision + 1,
        trigger_state = OLD.trigger_state,
        reason        = coalesce(nullif(trim(reason), ''), OLD.reason),
        paused_by     = CASE WHEN 'paused_by' IN quartzite_assigned OR coalesce(nullif(trim(reason), ''), OLD.reason) IS OLD.reason
                             THEN nullif(trim(paused_by), '') END,
        until_time    = CASE WHEN 'trigger_state' NOT IN quartzite_assigned THEN nullif(trim(until_time), '')
                             WHEN 'until_time' IN quartzite_assigned THEN max(CAST(nullif(trim(until_time), '') AS INTEGER), OLD.until_time) END
    WHERE trigger_id = NEW.trigger_id;
    DELETE FROM quartzite_assigned;
    INSERT INTO quartzite_call_record (action, subject_kind, subject_group, subject_name, detail)
    SELECT 'pause', 'trigger', OLD.trigger_group, OLD.trigger_name,
           coalesce('; reason: ' || reason, '') || coalesce('; until: ' || datetime(until_time / 1000, 'unixepoch'), '')
    FROM quartzite_triggers WHERE trigger_id = NEW.trigger_id AND (reason IS NOT OLD.reason OR until_time IS NOT OLD.until_time);
END;

-- The scheduler must learn of a new end. Terms with no pause to belong to would pass to a later one.
CREATE TRIGGER quartzite_trigger_terms_edited AFTER UPDATE OF reason, paused_by, until_time ON quartzite_triggers
WHEN NEW.revision IS OLD.revision AND coalesce(NEW.reason, NEW.paused_by, NEW.until_time) IS NOT NULL
BEGIN
    UPDATE quartzite_triggers SET revision = revision + 1, edit = coalesce(edit, 'check') WHERE trigger_id = NEW.trigger_id;
    UPDATE quartzite_triggers SET revision = revision + 1, reason = NULL, paused_by = NULL, until_time = NULL
    WHERE trigger_id = NEW.trigger_id AND NOT (OLD.trigger_state LIKE 'PAUSED%' AND NOT OLD.pause_is_inherited)
      AND (pause_is_inherited OR coalesce(trim(trigger_state), '') NOT LIKE 'PAUSED%');
END;

-- WAITING lifts the row's own pause. A next time that is given with it did not come during the pause.
CREATE TRIGGER quartzite_trigger_resumed AFTER UPDATE OF trigger_state ON quartzite_triggers
WHEN NEW.revision IS OLD.revision AND OLD.trigger_state LIKE 'PAUSED%' AND coalesce(upper(trim(NEW.trigger_state)), '') IN ('WAITING', '')
BEGIN
    UPDATE quartzite_triggers
    SET revision = revision + 1, edit = coalesce(edit, 'check'), paused_time = NULL, skips_missed = 0,
        pause_is_inherited = CASE WHEN EXISTS (SELECT 1 FROM quartzite_pauses)
                                  THEN EXISTS (SELECT 1 FROM quartzite_pauses_over WHERE trigger_id = NEW.trigger_id) ELSE 0 END,
        resumed_time = CASE WHEN nullif(next_fire_time, OLD.next_fire_time) IS NULL THEN (SELECT millis FROM quartzite_now) END
    WHERE trigger_id = NEW.trigger_id;
    INSERT INTO quartzite_change_log (change_time, source, action, subject_kind, subject_group, subject_name)
    SELECT millis, 'sql', 'resume', 'trigger', OLD.trigger_group, OLD.trigger_name FROM quartzite_now WHERE NOT OLD.pause_is_inherited;
END;

-- Only WAITING and COMPLETE take a row out of a pause; the other states are the scheduler's. The last
-- condition passes over a plain resume, which leaves nothing to do here.
CREATE TRIGGER quartzite_trigger_state_edited AFTER UPDATE OF trigger_state ON quartzite_triggers
WHEN NEW.revision IS OLD.revision AND NEW.trigger_state IS NOT OLD.trigger_state COLLATE BINARY
 AND coalesce(trim(NEW.trigger_state), '') NOT LIKE 'PAUSED%'
 AND NOT (OLD.trigger_state LIKE 'PAUSED%' AND NEW.trigger_state IS 'WAITING' COLLATE BINARY
          AND coalesce(NEW.reason, NEW.paused_by, NEW.until_time) IS NULL AND NOT EXISTS (SELECT 1 FROM quartzite_pauses))
BEGIN
    UPDATE quartzite_triggers
    SET revision = revision + 1, edit = coalesce(edit, 'check'),
        trigger_state = CASE WHEN upper(trim(NEW.trigger_state)) = 'COMPLETE' THEN 'COMPLETE'
                             WHEN OLD.trigger_state NOT LIKE 'PAUSED%' THEN coalesce(nullif(upper(trim(trigger_state)), ''), 'WAITING')
                             WHEN coalesce(upper(trim(NEW.trigger_state)), '') NOT IN ('WAITING', '') THEN OLD.trigger_state
                             WHEN EXISTS (SELECT 1 FROM quartzite_pauses_over WHERE trigger_id = NEW.trigger_id) THEN OLD.trigger_state
                             ELSE 'WAITING' END
    WHERE trigger_id = NEW.trigger_id;
    UPDATE quartzite_triggers SET revision = revision + 1, reason = NULL, paused_by = NULL, until_time = NULL
    WHERE coalesce(NEW.reason, NEW.paused_by, NEW.until_time) IS NOT NULL
      AND coalesce(upper(trim(NEW.trigger_state)), '') IN ('WAITING', '', 'COMPLETE') AND trigger_id = NEW.trigger_id;
END;

CREATE TRIGGER quartzite_trigger_ended AFTER UPDATE OF trigger_state ON quartzite_triggers
WHEN trim(NEW.trigger_state) LIKE 'COMPLETE' AND OLD.trigger_state <> 'COMPLETE' AND NEW.revision IS OLD.revision
BEGIN
    UPDATE quartzite_triggers
    SET revision = revision + 1, edit = 'check', deferred_edit = NULL, next_fire_time = NULL, retired = 1, pause_is_inherited = 0, paused_time = NULL
    WHERE trigger_id = NEW.trigger_id;
    INSERT INTO quartzite_call_record (action, subject_kind, subject_group, subject_name, detail)
    VALUES ('edit', 'trigger', OLD.trigger_group, OLD.trigger_name, '; trigger_state: ' || OLD.trigger_state || ' -> COMPLETE');
END;

-- Marks an edit as Edit::between does for the API, and as the PostgreSQL logic does.
CREATE TRIGGER quartzite_trigger_edited
AFTER UPDATE OF trigger_name, trigger_group, job_name, job_group, schedule, time_zone, start_time, end_time,
    repeat_count, calendar_name, misfire_policy, priority, queue, job_data, next_fire_time, prev_fire_time, error
ON quartzite_triggers
WHEN NEW.revision IS OLD.revision
BEGIN
    INSERT INTO quartzite_call_tidy_trigger (id) VALUES (NEW.trigger_id);
    INSERT INTO quartzite_call_record (action, subject_kind, subject_group, subject_name, detail)
    SELECT 'edit', 'trigger', trigger_group, trigger_name, detail
    FROM (SELECT trigger_group, trigger_name,
                 CASE WHEN trigger_group IS OLD.trigger_group THEN '' ELSE '; trigger_group: ' || coalesce(OLD.trigger_group, 'none') || ' -> ' || coalesce(trigger_group, 'none') END
              || CASE WHEN trigger_name IS OLD.trigger_name THEN '' ELSE '; trigger_name: ' || coalesce(OLD.trigger_name, 'none') || ' -> ' || coalesce(trigger_name, 'none') END
              || CASE WHEN job_group IS OLD.job_group THEN '' ELSE '; job_group: ' || coalesce(OLD.job_group, 'none') || ' -> ' || coalesce(job_group, 'none') END
              || CASE WHEN job_name IS OLD.job_name THEN '' ELSE '; job_name: ' || coalesce(OLD.job_name, 'none') || ' -> ' || coalesce(job_name, 'none') END
              || CASE WHEN schedule IS OLD.schedule THEN '' ELSE '; schedule: ' || coalesce(OLD.schedule, 'none') || ' -> ' || coalesce(schedule, 'none') END
              || CASE WHEN time_zone IS OLD.time_zone THEN '' ELSE '; time_zone: ' || coalesce(OLD.time_zone, 'none') || ' -> ' || coalesce(time_zone, 'none') END
              || CASE WHEN start_time IS OLD.start_time THEN '' ELSE '; start_time: ' || coalesce(datetime(OLD.start_time / 1000, 'unixepoch'), 'none') || ' -> ' || coalesce(datetime(start_time / 1000, 'unixepoch'), 'none') END
              || CASE WHEN end_time IS OLD.end_time THEN '' ELSE '; end_time: ' || coalesce(datetime(OLD.end_time / 1000, 'unixepoch'), 'none') || ' -> ' || coalesce(datetime(end_time / 1000, 'unixepoch'), 'none') END
              || CASE WHEN repeat_count IS OLD.repeat_count THEN '' ELSE '; repeat_count: ' || coalesce(OLD.repeat_count, 'none') || ' -> ' || coalesce(repeat_count, 'none') END
              || CASE WHEN calendar_name IS OLD.calendar_name THEN '' ELSE '; calendar_name: ' || coalesce(OLD.calendar_name, 'none') || ' -> ' || coalesce(calendar_name, 'none') END
              || CASE WHEN misfire_policy IS OLD.misfire_policy THEN '' ELSE '; misfire_policy: ' || coalesce(OLD.misfire_policy, 'none') || ' -> ' || coalesce(misfire_policy, 'none') END
              || CASE WHEN priority IS OLD.priority THEN '' ELSE '; priority: ' || coalesce(OLD.priority, 'none') || ' -> ' || coalesce(priority, 'none') END
              || CASE WHEN queue IS OLD.queue THEN '' ELSE '; queue: ' || coalesce(OLD.queue, 'none') || ' -> ' || coalesce(queue, 'none') END
              || CASE WHEN job_data IS OLD.job_data THEN '' ELSE '; job_data changed' END
              || CASE WHEN next_fire_time IS OLD.next_fire_time THEN '' ELSE '; next_fire_time: ' || coalesce(datetime(OLD.next_fire_time / 1000, 'unixepoch'), 'none') || ' -> ' || coalesce(datetime(next_fire_time / 1000, 'unixepoch'), 'none') END AS detail
          FROM quartzite_triggers WHERE trigger_id = NEW.trigger_id)
    WHERE detail <> '';
    -- New bounds: a firing that is already due stays owed.
    UPDATE quartzite_triggers
    SET revision         = revision + 1,
        edit             = CASE WHEN edit IN ('rearm', 'new') THEN edit ELSE 'replan' END,
        edit_time        = CASE WHEN edit <> 'check' THEN edit_time ELSE (SELECT millis FROM quartzite_now) END,
        shift_ms         = CASE WHEN start_time IS OLD.start_time THEN shift_ms ELSE 0 END,
        start_is_default = start_is_default AND start_time IS OLD.start_time
    WHERE trigger_id = NEW.trigger_id
      AND (start_time IS NOT OLD.start_time OR end_time IS NOT OLD.end_time
           OR repeat_count IS NOT OLD.repeat_count OR calendar_name IS NOT OLD.calendar_name);
    -- A new schedule or zone, or a next time that was cleared: nothing is owed.
    UPDATE quartzite_triggers
    SET revision       = revision + 1,
        edit           = CASE WHEN edit IN ('rearm', 'new') THEN edit ELSE 'replan' END,
        edit_time      = (SELECT millis FROM quartzite_now),
        shift_ms       = CASE WHEN lower(trim(schedule)) IS lower(trim(OLD.schedule)) THEN shift_ms ELSE 0 END,
        next_fire_time = nullif(next_fire_time, OLD.next_fire_time)
    WHERE trigger_id = NEW.trigger_id
      AND (lower(trim(schedule)) IS NOT lower(trim(OLD.schedule)) OR lower(time_zone) IS NOT lower(OLD.time_zone)
           OR (next_fire_time IS NULL AND OLD.next_fire_time IS NOT NULL));
    -- A `once` gets a new time only from a new start or schedule, or in place of one that was cleared
    -- before it fired. A row that moves is no longer let through any standing pause.
    UPDATE quartzite_triggers
    SET revision    = revision + 1,
        edit        = CASE WHEN edit IS NOT 'new' AND lower(trim(schedule)) = 'once'
                                AND (start_time IS NOT OLD.start_time OR lower(trim(OLD.schedule)) <> 'once'
                                     OR (next_fire_time IS NULL AND OLD.next_fire_time IS NOT NULL)) THEN 'rearm'
                           ELSE coalesce(edit, 'check') END,
        let_through = CASE WHEN (trigger_group, job_group, job_name, queue) IS (OLD.trigger_group, OLD.job_group, OLD.job_name, OLD.queue)
                           THEN let_through ELSE 0 END,
        run_queue   = coalesce(queue, (SELECT j.queue FROM quartzite_jobs j
                                            WHERE j.job_group = quartzite_triggers.job_group AND j.job_name = quartzite_triggers.job_name), 'default')
    WHERE trigger_id = NEW.trigger_id;
    -- A next time that was given rules over all of those, and over earlier edits of the calendar.
    UPDATE quartzite_triggers
    SET revision = revision + 1, edit = 'check', deferred_edit = NULL, next_is_given = 1, resumed_time = NULL,
        calendar_version = (SELECT version FROM quartzite_calendar_versions c WHERE c.calendar_name = quartzite_triggers.calendar_name)
    WHERE trigger_id = NEW.trigger_id AND next_fire_time IS NOT OLD.next_fire_time AND next_fire_time IS NOT NULL;
    UPDATE quartzite_triggers SET revision = revision + 1, trigger_state = 'PAUSED', pause_is_inherited = 1
    WHERE EXISTS (SELECT 1 FROM quartzite_pauses) AND trigger_id = NEW.trigger_id AND trigger_state NOT LIKE 'PAUSED%'
      AND (trigger_state <> 'COMPLETE' OR edit <> 'check' OR next_fire_time IS NOT NULL)
      AND EXISTS (SELECT 1 FROM quartzite_pauses_over WHERE trigger_id = NEW.trigger_id);
END;

-- Chained runs that its pause was holding are cancelled with its own runs.
CREATE TRIGGER quartzite_trigger_deleted AFTER DELETE ON quartzite_triggers
WHEN NOT EXISTS (SELECT 1 FROM quartzite_meta WHERE name = 'own')
BEGIN
    UPDATE quartzite_pending_runs SET trigger_id = OLD.trigger_id, trigger_group = OLD.trigger_group, trigger_name = OLD.trigger_name
    WHERE OLD.trigger_state LIKE 'PAUSED%' AND root_trigger = OLD.trigger_id AND wait_reason = 'pause';
    UPDATE quartzite_pending_runs SET wait_reason = 'recheck' WHERE trigger_id = OLD.trigger_id;
    DELETE FROM quartzite_saved_states WHERE owner_id = OLD.trigger_id;
    DELETE FROM quartzite_assigned WHERE cell = 'taken key';
    INSERT INTO quartzite_call_record (action, subject_kind, subject_group, subject_name)
    VALUES ('remove', 'trigger', OLD.trigger_group, OLD.trigger_name);
END;

-- Jobs

CREATE VIEW quartzite_call_tidy_job AS SELECT NULL AS id, NULL AS job_group, NULL AS job_name WHERE 0;
CREATE TRIGGER quartzite_tidy_job INSTEAD OF INSERT ON quartzite_call_tidy_job
BEGIN
    SELECT RAISE(ABORT, 'a job with this name and group already exists') FROM quartzite_jobs
    WHERE job_group = coalesce(nullif(trim(NEW.job_group), ''), 'DEFAULT') AND job_name = trim(NEW.job_name) AND job_id <> NEW.id;
    UPDATE quartzite_jobs
    SET revision         = revision + 1,
        job_name         = trim(NEW.job_name),
        job_group        = coalesce(nullif(trim(NEW.job_group), ''), 'DEFAULT'),
        handler          = coalesce(nullif(trim(handler, char(32, 65279, 13)), ''), trim(NEW.job_name)),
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
        on_failure       = nullif(trim(on_failure), ''),
        queue            = CASE WHEN lower(trim(queue, char(32, 65279, 13))) = 'default' THEN 'default' ELSE nullif(trim(queue, char(32, 65279, 13)), '') END,
        priority         = coalesce(nullif(trim(priority), ''), 5),
        is_acyclic       = 0
    WHERE job_id = NEW.id;
    INSERT INTO quartzite_call_job_changed (job_group, job_name, has_chain)
    SELECT job_group, job_name, coalesce(on_success, on_failure) IS NOT NULL FROM quartzite_jobs WHERE job_id = NEW.id;
END;

-- Asks for the follow-ups that follow_ups::after_job_edit asks for.
CREATE VIEW quartzite_call_job_changed AS SELECT NULL AS job_group, NULL AS job_name, NULL AS has_chain WHERE 0;
CREATE TRIGGER quartzite_job_changed INSTEAD OF INSERT ON quartzite_call_job_changed
BEGIN
    INSERT INTO quartzite_call_follow_up (subject, subject_group, subject_name)
    SELECT 'job_triggers', NEW.job_group, NEW.job_name
    WHERE EXISTS (SELECT 1 FROM quartzite_triggers WHERE job_group = NEW.job_group AND job_name = NEW.job_name)
    UNION ALL SELECT 'job_runs', NEW.job_group, NEW.job_name
    WHERE EXISTS (SELECT 1 FROM quartzite_pending_runs WHERE job_group = NEW.job_group AND job_name = NEW.job_name)
    UNION ALL SELECT 'chains', NULL, NULL WHERE NEW.has_chain;
END;

CREATE TRIGGER quartzite_job_inserted AFTER INSERT ON quartzite_jobs
WHEN NOT EXISTS (SELECT 1 FROM quartzite_meta WHERE name = 'own')
BEGIN
    INSERT INTO quartzite_call_tidy_job (id, job_group, job_name)
    VALUES (NEW.job_id, trim(NEW.job_group, char(65279, 13)), trim(NEW.job_name, char(65279, 13)));
END;

CREATE TRIGGER quartzite_job_replacing BEFORE INSERT ON quartzite_jobs
BEGIN
    SELECT RAISE(ABORT, 'the row has changed since it was read; read it again, or set only the cells that you mean to change')
    FROM quartzite_jobs WHERE job_id = NEW.job_id AND revision > NEW.revision;
END;

CREATE TRIGGER quartzite_job_stale BEFORE UPDATE OF revision ON quartzite_jobs
WHEN NEW.revision < OLD.revision
BEGIN
    SELECT RAISE(ABORT, 'the row has changed since it was read; read it again, or set only the cells that you mean to change');
END;

CREATE TRIGGER quartzite_job_edited AFTER UPDATE ON quartzite_jobs
WHEN NEW.revision IS OLD.revision AND NOT EXISTS (SELECT 1 FROM quartzite_meta WHERE name = 'own')
BEGIN
    INSERT INTO quartzite_call_tidy_job (id, job_group, job_name) VALUES (NEW.job_id, NEW.job_group, NEW.job_name);
    INSERT INTO quartzite_call_job_changed (job_group, job_name, has_chain)
    VALUES (OLD.job_group, OLD.job_name, coalesce(OLD.on_success, OLD.on_failure) IS NOT NULL);
    INSERT INTO quartzite_call_record (action, subject_kind, subject_group, subject_name, detail)
    SELECT 'edit', 'job', job_group, job_name, detail
    FROM (SELECT job_group, job_name,
                 CASE WHEN job_group IS OLD.job_group THEN '' ELSE '; job_group: ' || coalesce(OLD.job_group, 'none') || ' -> ' || coalesce(job_group, 'none') END
              || CASE WHEN job_name IS OLD.job_name THEN '' ELSE '; job_name: ' || coalesce(OLD.job_name, 'none') || ' -> ' || coalesce(job_name, 'none') END
              || CASE WHEN handler IS OLD.handler THEN '' ELSE '; handler: ' || coalesce(OLD.handler, 'none') || ' -> ' || coalesce(handler, 'none') END
              || CASE WHEN job_data IS OLD.job_data THEN '' ELSE '; job_data changed' END
              || CASE WHEN description IS OLD.description THEN '' ELSE '; description: ' || coalesce(OLD.description, 'none') || ' -> ' || coalesce(description, 'none') END
              || CASE WHEN concurrency IS OLD.concurrency THEN '' ELSE '; concurrency: ' || coalesce(OLD.concurrency, 'none') || ' -> ' || coalesce(concurrency, 'none') END
              || CASE WHEN when_busy IS OLD.when_busy THEN '' ELSE '; when_busy: ' || coalesce(OLD.when_busy, 'none') || ' -> ' || coalesce(when_busy, 'none') END
              || CASE WHEN recover IS OLD.recover THEN '' ELSE '; recover: ' || coalesce(OLD.recover, 'none') || ' -> ' || coalesce(recover, 'none') END
              || CASE WHEN max_retries IS OLD.max_retries THEN '' ELSE '; max_retries: ' || coalesce(OLD.max_retries, 'none') || ' -> ' || coalesce(max_retries, 'none') END
              || CASE WHEN retry_delay_ms IS OLD.retry_delay_ms THEN '' ELSE '; retry_delay_ms: ' || coalesce(OLD.retry_delay_ms, 'none') || ' -> ' || coalesce(retry_delay_ms, 'none') END
              || CASE WHEN timeout_ms IS OLD.timeout_ms THEN '' ELSE '; timeout_ms: ' || coalesce(OLD.timeout_ms, 'none') || ' -> ' || coalesce(timeout_ms, 'none') END
              || CASE WHEN shards IS OLD.shards THEN '' ELSE '; shards: ' || coalesce(OLD.shards, 'none') || ' -> ' || coalesce(shards, 'none') END
              || CASE WHEN shard_parameters IS OLD.shard_parameters THEN '' ELSE '; shard_parameters: ' || coalesce(OLD.shard_parameters, 'none') || ' -> ' || coalesce(shard_parameters, 'none') END
              || CASE WHEN on_success IS OLD.on_success THEN '' ELSE '; on_success: ' || coalesce(OLD.on_success, 'none') || ' -> ' || coalesce(on_success, 'none') END
              || CASE WHEN on_failure IS OLD.on_failure THEN '' ELSE '; on_failure: ' || coalesce(OLD.on_failure, 'none') || ' -> ' || coalesce(on_failure, 'none') END
              || CASE WHEN queue IS OLD.queue THEN '' ELSE '; queue: ' || coalesce(OLD.queue, 'none') || ' -> ' || coalesce(queue, 'none') END
              || CASE WHEN priority IS OLD.priority THEN '' ELSE '; priority: ' || coalesce(OLD.priority, 'none') || ' -> ' || coalesce(priority, 'none') END AS detail
          FROM quartzite_jobs WHERE job_id = NEW.job_id)
    WHERE detail <> '';
END;

CREATE TRIGGER quartzite_job_deleted AFTER DELETE ON quartzite_jobs
WHEN NOT EXISTS (SELECT 1 FROM quartzite_meta WHERE name = 'own')
BEGIN
    INSERT INTO quartzite_call_job_changed (job_group, job_name, has_chain)
    VALUES (OLD.job_group, OLD.job_name, coalesce(OLD.on_success, OLD.on_failure) IS NOT NULL);
    DELETE FROM quartzite_saved_states WHERE owner_id = -OLD.job_id;
    DELETE FROM quartzite_assigned WHERE cell = 'taken key';
    INSERT INTO quartzite_call_record (action, subject_kind, subject_group, subject_name) VALUES ('remove', 'job', OLD.job_group, OLD.job_name);
END;

-- Rows that REPLACE displaces
--
-- It fires no delete trigger, unless recursive triggers are on. So each INSERT notes whether its key is
-- taken, and if it goes through, the old row is recorded as removed. Under OR IGNORE the note is left,
-- and the next INSERT clears it.

CREATE TRIGGER quartzite_trigger_displacing BEFORE INSERT ON quartzite_triggers
WHEN EXISTS (SELECT 1 FROM quartzite_assigned)
  OR EXISTS (SELECT 1 FROM quartzite_triggers WHERE trigger_group = NEW.trigger_group AND trigger_name = NEW.trigger_name)
BEGIN
    DELETE FROM quartzite_assigned;
    INSERT INTO quartzite_assigned (cell)
    SELECT 'taken key' FROM quartzite_triggers WHERE trigger_group = NEW.trigger_group AND trigger_name = NEW.trigger_name;
END;

CREATE TRIGGER quartzite_trigger_displaced AFTER INSERT ON quartzite_triggers
WHEN 'taken key' IN quartzite_assigned AND NOT EXISTS (SELECT 1 FROM quartzite_meta WHERE name = 'own')
BEGIN
    DELETE FROM quartzite_assigned;
    INSERT INTO quartzite_call_record (action, subject_kind, subject_group, subject_name) VALUES ('remove', 'trigger', NEW.trigger_group, NEW.trigger_name);
END;

CREATE TRIGGER quartzite_job_displacing BEFORE INSERT ON quartzite_jobs
BEGIN
    DELETE FROM quartzite_assigned WHERE cell = 'taken key';
    INSERT INTO quartzite_assigned (cell) SELECT 'taken key' FROM quartzite_jobs WHERE job_group = NEW.job_group AND job_name = NEW.job_name;
END;

CREATE TRIGGER quartzite_job_displaced AFTER INSERT ON quartzite_jobs
WHEN 'taken key' IN quartzite_assigned AND NOT EXISTS (SELECT 1 FROM quartzite_meta WHERE name = 'own')
BEGIN
    DELETE FROM quartzite_assigned;
    INSERT INTO quartzite_call_record (action, subject_kind, subject_group, subject_name) VALUES ('remove', 'job', NEW.job_group, NEW.job_name);
END;

-- Calendars

CREATE VIEW quartzite_call_calendar_changed AS SELECT NULL AS name, NULL AS detail WHERE 0;
CREATE TRIGGER quartzite_calendar_changed INSTEAD OF INSERT ON quartzite_call_calendar_changed
BEGIN
    DELETE FROM quartzite_calendar_versions WHERE calendar_name = NEW.name;
    INSERT INTO quartzite_calendar_versions (calendar_name, version) VALUES (NEW.name, random());
    INSERT INTO quartzite_call_follow_up (subject, subject_name) SELECT 'calendar', NEW.name
    WHERE NOT EXISTS (SELECT 1 FROM quartzite_follow_ups
                      WHERE subject = 'calendar' AND subject_group = '' AND subject_name = NEW.name AND after_id = 0);
    INSERT INTO quartzite_call_record (action, subject_kind, subject_name, detail) VALUES ('edit', 'calendar', NEW.name, NEW.detail);
END;

CREATE TRIGGER quartzite_calendar_inserted AFTER INSERT ON quartzite_calendars
WHEN NOT EXISTS (SELECT 1 FROM quartzite_meta WHERE name = 'own')
BEGIN
    UPDATE quartzite_calendars SET calendar_name = trim(calendar_name, char(32, 65279, 13))
    WHERE rowid = NEW.rowid AND calendar_name <> trim(calendar_name, char(32, 65279, 13));
    INSERT INTO quartzite_call_calendar_changed (name, detail) VALUES (trim(NEW.calendar_name, char(32, 65279, 13)), '; added: ' || NEW.excludes);
END;

CREATE TRIGGER quartzite_calendar_edited AFTER UPDATE ON quartzite_calendars
WHEN NOT EXISTS (SELECT 1 FROM quartzite_meta WHERE name = 'own')
BEGIN
    UPDATE quartzite_calendars SET calendar_name = trim(calendar_name, char(32, 65279, 13))
    WHERE rowid = NEW.rowid AND calendar_name <> trim(calendar_name, char(32, 65279, 13));
    INSERT INTO quartzite_call_calendar_changed (name, detail)
    SELECT * FROM (SELECT OLD.calendar_name, '; removed: ' || OLD.excludes
                   UNION ALL SELECT trim(NEW.calendar_name, char(32, 65279, 13)), '; added: ' || NEW.excludes)
    WHERE NEW.excludes <> OLD.excludes OR trim(NEW.calendar_name, char(32, 65279, 13)) <> trim(OLD.calendar_name, char(32, 65279, 13));
END;

CREATE TRIGGER quartzite_calendar_deleted AFTER DELETE ON quartzite_calendars
WHEN NOT EXISTS (SELECT 1 FROM quartzite_meta WHERE name = 'own')
BEGIN
    INSERT INTO quartzite_call_calendar_changed (name, detail) VALUES (OLD.calendar_name, '; removed: ' || OLD.excludes);
END;

-- Queues

CREATE VIEW quartzite_call_queue_written AS SELECT NULL AS queue_name, NULL AS old_max_running, NULL AS old_rate WHERE 0;
CREATE TRIGGER quartzite_queue_written INSTEAD OF INSERT ON quartzite_call_queue_written
BEGIN
    SELECT RAISE(ABORT, 'a queue with this name already exists') FROM quartzite_queues
    WHERE queue_name <> NEW.queue_name AND queue_name = CASE WHEN lower(trim(NEW.queue_name, char(32, 65279, 13))) = 'default' THEN 'default' ELSE nullif(trim(NEW.queue_name, char(32, 65279, 13)), '') END;
    UPDATE quartzite_queues
    SET revision    = revision + 1,
        queue_name  = CASE WHEN lower(trim(queue_name, char(32, 65279, 13))) = 'default' THEN 'default' ELSE nullif(trim(queue_name, char(32, 65279, 13)), '') END,
        max_running = nullif(trim(max_running), ''),
        rate        = CASE WHEN trim(rate, char(32, 13)) <> '' THEN
                          CAST(replace(rate, ' ', '') AS INTEGER) || substr(ltrim(replace(replace(lower(rate), ' ', ''), 'per', '/'), '0123456789'), 1, 2) END
    WHERE queue_name = NEW.queue_name;
    INSERT INTO quartzite_call_record (action, subject_kind, subject_name, detail)
    SELECT 'edit', 'queue', queue_name, detail
    FROM (SELECT queue_name,
                 CASE WHEN max_running IS NEW.old_max_running THEN '' ELSE '; max_running: ' || coalesce(NEW.old_max_running, 'none') || ' -> ' || coalesce(max_running, 'none') END
              || CASE WHEN rate IS NEW.old_rate THEN '' ELSE '; rate: ' || coalesce(NEW.old_rate, 'none') || ' -> ' || coalesce(rate, 'none') END AS detail
          FROM quartzite_queues WHERE queue_name = CASE WHEN lower(trim(NEW.queue_name, char(32, 65279, 13))) = 'default' THEN 'default' ELSE nullif(trim(NEW.queue_name, char(32, 65279, 13)), '') END)
    WHERE detail <> '';
END;

CREATE TRIGGER quartzite_queue_inserted AFTER INSERT ON quartzite_queues
WHEN NOT EXISTS (SELECT 1 FROM quartzite_meta WHERE name = 'own')
BEGIN
    INSERT INTO quartzite_call_queue_written (queue_name) VALUES (NEW.queue_name);
END;

CREATE TRIGGER quartzite_queue_edited AFTER UPDATE ON quartzite_queues
WHEN NEW.revision <= OLD.revision
BEGIN
    SELECT RAISE(ABORT, 'the row has changed since it was read; read it again, or set only the cells that you mean to change')
    WHERE NEW.revision < OLD.revision;
    INSERT INTO quartzite_call_queue_written (queue_name, old_max_running, old_rate) VALUES (NEW.queue_name, OLD.max_running, OLD.rate);
END;

CREATE TRIGGER quartzite_queue_deleted AFTER DELETE ON quartzite_queues
WHEN NOT EXISTS (SELECT 1 FROM quartzite_meta WHERE name = 'own')
BEGIN
    DELETE FROM quartzite_queue_starts WHERE queue_name = OLD.queue_name;
    INSERT INTO quartzite_call_record (action, subject_kind, subject_name) VALUES ('remove', 'queue', OLD.queue_name);
END;

-- Enqueue

-- An INSERT here adds one pending run, as one_off::enqueue does. It lists those that have not started.
CREATE VIEW quartzite_enqueue AS
SELECT job_name, job_group, job_data, due_time, unique_key, queue, priority, NULL AS if_pending, firing_id
FROM quartzite_pending_runs WHERE origin = 'enqueue' AND run_id = firing_id AND snooze_reason IS NULL;

CREATE VIEW quartzite_call_enqueue AS
SELECT NULL AS job_name, NULL AS job_group, NULL AS handler, NULL AS job_data, NULL AS due_time, NULL AS unique_key, NULL AS own_queue,
       NULL AS job_queue, NULL AS own_priority, NULL AS job_priority, NULL AS if_pending WHERE 0;
CREATE TRIGGER quartzite_enqueue_checked INSTEAD OF INSERT ON quartzite_call_enqueue
BEGIN
    UPDATE quartzite_pending_runs
    SET job_data = NEW.job_data, scheduled_time = NEW.due_time, due_time = NEW.due_time, wait_reason = 'none', queued_time = (SELECT millis FROM quartzite_now),
        queue = coalesce(NEW.own_queue, NEW.job_queue, 'default'), has_own_queue = NEW.own_queue IS NOT NULL,
        priority = coalesce(NEW.own_priority, NEW.job_priority), has_own_priority = NEW.own_priority IS NOT NULL
    WHERE NEW.if_pending = 'replace' AND job_group = NEW.job_group AND job_name = NEW.job_name AND unique_key = NEW.unique_key;
    INSERT INTO quartzite_pending_runs (run_id, firing_id, job_group, job_name, unique_key, ordinal, shard, shards, attempt,
        scheduled_time, due_time, origin, retries, recoveries, job_data, handler, wait_reason, queued_time,
        queue, has_own_queue, priority, has_own_priority)
    SELECT id, id, NEW.job_group, NEW.job_name, NEW.unique_key, 0, 0, 1, 1,
        NEW.due_time, NEW.due_time, 'enqueue', 0, 0, NEW.job_data, NEW.handler, 'none', (SELECT millis FROM quartzite_now),
        coalesce(NEW.own_queue, NEW.job_queue, 'default'), NEW.own_queue IS NOT NULL,
        coalesce(NEW.own_priority, NEW.job_priority), NEW.own_priority IS NOT NULL
    FROM (SELECT 1 + max(coalesce((SELECT max(run_id) FROM quartzite_finished_runs), 0),
                         coalesce((SELECT max(run_id) FROM quartzite_running_runs), 0),
                         coalesce((SELECT max(run_id) FROM quartzite_pending_runs), 0),
                         coalesce((SELECT CAST(value AS INTEGER) FROM quartzite_meta WHERE name = 'highest_pruned_run'), 0)) AS id)
    WHERE NOT EXISTS (SELECT 1 FROM quartzite_pending_runs WHERE job_group = NEW.job_group AND job_name = NEW.job_name AND unique_key = NEW.unique_key);
END;

CREATE TRIGGER quartzite_enqueued INSTEAD OF INSERT ON quartzite_enqueue
BEGIN
    SELECT CASE
        WHEN shards IS NULL THEN RAISE(ABORT, 'there is no such job to enqueue; give its job_name, and its job_group unless that is DEFAULT')
        WHEN lower(trim(NEW.if_pending, char(32, 13))) NOT IN ('keep', 'replace', '') THEN RAISE(ABORT, 'if_pending must be keep or replace')
        WHEN lower(trim(NEW.if_pending, char(32, 13))) = 'replace' AND coalesce(trim(NEW.unique_key), '') = ''
            THEN RAISE(ABORT, 'if_pending is replace, and that needs a unique_key')
        WHEN length(trim(NEW.unique_key)) > 200 OR length(trim(NEW.queue)) > 200 THEN RAISE(ABORT, 'a unique_key or a queue can have 200 characters')
        WHEN length(CAST(NEW.job_data AS BLOB)) > min(1048576, 33554432 / max(shards, 1))
            THEN RAISE(ABORT, 'job_data can have 1 MiB, and 32 MiB for all the shards together')
        WHEN trim(NEW.priority, char(32, 13)) <> ''
             AND NOT (trim(NEW.priority, char(32, 13)) = CAST(NEW.priority AS INTEGER) AND CAST(NEW.priority AS INTEGER) BETWEEN -2147483648 AND 2147483647)
            THEN RAISE(ABORT, 'priority must be a whole number from -2147483648 to 2147483647')
        WHEN trim(NEW.due_time, char(32, 13)) <> ''
             AND NOT (trim(NEW.due_time, char(32, 13)) = CAST(NEW.due_time AS NUMERIC) AND CAST(NEW.due_time AS INTEGER) BETWEEN 10000000001 AND 253402300799999)
            THEN RAISE(ABORT, 'due_time must be Unix milliseconds, not seconds or a date, or NULL for now; try strftime(''%s'', ''2030-01-31 09:00'') * 1000')
        END
    FROM (SELECT (SELECT coalesce(shards, 1) FROM quartzite_jobs
                  WHERE job_group = coalesce(nullif(trim(NEW.job_group, char(32, 65279, 13)), ''), 'DEFAULT')
                    AND job_name = trim(NEW.job_name, char(32, 65279, 13))) AS shards);
    INSERT INTO quartzite_call_enqueue (job_name, job_group, handler, job_data, due_time, unique_key, own_queue, job_queue, own_priority, job_priority, if_pending)
    SELECT job_name, job_group, substr(handler, 1, 201), nullif(trim(NEW.job_data, char(32, 13)), ''),
           coalesce(CAST(round(nullif(trim(NEW.due_time, char(32, 13)), '')) AS INTEGER), (SELECT millis FROM quartzite_now)), nullif(trim(NEW.unique_key, char(32, 13)), ''),
           CASE WHEN lower(trim(NEW.queue, char(32, 65279, 13))) = 'default' THEN 'default' ELSE nullif(trim(NEW.queue, char(32, 65279, 13)), '') END, queue,
           CAST(nullif(trim(NEW.priority, char(32, 13)), '') AS INTEGER), coalesce(priority, 5), lower(trim(NEW.if_pending, char(32, 13)))
    FROM quartzite_jobs
    WHERE job_group = coalesce(nullif(trim(NEW.job_group, char(32, 65279, 13)), ''), 'DEFAULT') AND job_name = trim(NEW.job_name, char(32, 65279, 13));
END;

-- Standing pauses

-- Tidies a row and gives it its key. A job is named as in on_success, or by its whole name if that has a dot.
CREATE VIEW quartzite_call_tidy_pause AS SELECT NULL AS id WHERE 0;
CREATE TRIGGER quartzite_tidy_pause INSTEAD OF INSERT ON quartzite_call_tidy_pause
BEGIN
    UPDATE quartzite_pauses
    SET revision = revision + 1, scope = lower(trim(scope)), name = nullif(trim(name, char(32, 65279, 13)), ''),
        reason = nullif(trim(reason), ''), paused_by = nullif(trim(paused_by), ''), until_time = nullif(trim(until_time), ''),
        paused_time = CASE WHEN pause_key IS NULL THEN (SELECT millis FROM quartzite_now) ELSE paused_time END
    WHERE pause_id = NEW.id;
    UPDATE quartzite_pauses SET revision = revision + 1, name = 'default' WHERE pause_id = NEW.id AND scope = 'queue' AND lower(name) = 'default';
    UPDATE quartzite_pauses
    SET revision = revision + 1,
        (job_group, job_name) = (SELECT j.job_group, j.job_name FROM quartzite_jobs j
                                 WHERE j.job_group || '.' || j.job_name = name OR (j.job_group = 'DEFAULT' AND j.job_name = name)
                                 ORDER BY j.job_group = 'DEFAULT' LIMIT 1)
    WHERE pause_id = NEW.id AND scope = 'job' AND pause_key IS NULL;
    UPDATE quartzite_pauses
    SET revision  = revision + 1,
        name      = coalesce(coalesce(nullif(job_group, 'DEFAULT') || '.', '') || job_name, name),
        pause_key = scope || coalesce(' ' || coalesce(job_group || char(10) || job_name, name), '')
    WHERE pause_id = NEW.id;
END;

CREATE VIEW quartzite_call_pause_entered AS SELECT NULL AS scope, NULL AS name, NULL AS job_group, NULL AS job_name WHERE 0;
CREATE TRIGGER quartzite_pause_entered INSTEAD OF INSERT ON quartzite_call_pause_entered
BEGIN
    UPDATE quartzite_triggers
    SET revision = revision + 1, pause_is_inherited = 1, trigger_state = CASE trigger_state WHEN 'BLOCKED' THEN 'PAUSED_BLOCKED' ELSE 'PAUSED' END
    WHERE trigger_id IN (
        SELECT trigger_id FROM quartzite_triggers WHERE NEW.scope = 'all'
        UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE NEW.scope = 'trigger_group' AND trigger_group = NEW.name
        UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE NEW.scope = 'job_group' AND job_group = NEW.name
        UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE NEW.scope = 'queue' AND run_queue = NEW.name
        UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE job_group = NEW.job_group AND job_name = NEW.job_name)
      AND trigger_state NOT LIKE 'PAUSED%' AND trigger_state <> 'COMPLETE';
END;

-- A second pause of a scope takes the place of the first, and never shortens it. Its id is newer, so it
-- also catches the triggers that were let through the first.
CREATE TRIGGER quartzite_pause_inserted AFTER INSERT ON quartzite_pauses
WHEN NOT EXISTS (SELECT 1 FROM quartzite_meta WHERE name = 'own')
BEGIN
    INSERT INTO quartzite_call_tidy_pause (id) VALUES (NEW.pause_id);
    SELECT RAISE(ABORT, 'there is no such job to pause; name it as name or group.name')
    FROM quartzite_pauses WHERE pause_id = NEW.pause_id AND scope = 'job' AND job_name IS NULL;
    UPDATE quartzite_pauses
    SET revision = revision + 1,
        (reason, paused_by, paused_time, until_time) = (
            SELECT coalesce(quartzite_pauses.reason, first.reason),
                   CASE WHEN coalesce(quartzite_pauses.reason, first.reason) IS first.reason THEN first.paused_by ELSE quartzite_pauses.paused_by END,
                   first.paused_time, max(quartzite_pauses.until_time, first.until_time)
            FROM quartzite_pauses first WHERE first.pause_key = quartzite_pauses.pause_key AND first.pause_id <> NEW.pause_id)
    WHERE pause_id = NEW.pause_id
      AND EXISTS (SELECT 1 FROM quartzite_pauses first WHERE first.pause_key = quartzite_pauses.pause_key AND first.pause_id <> NEW.pause_id);
    DELETE FROM quartzite_pauses WHERE pause_id <> NEW.pause_id AND pause_key = (SELECT pause_key FROM quartzite_pauses WHERE pause_id = NEW.pause_id);
    INSERT INTO quartzite_call_pause_entered (scope, name, job_group, job_name)
    SELECT scope, name, job_group, job_name FROM quartzite_pauses WHERE pause_id = NEW.pause_id;
    INSERT INTO quartzite_call_record (action, subject_kind, subject_group, subject_name, detail)
    SELECT 'pause', scope, job_group, coalesce(job_name, name),
           coalesce('; reason: ' || reason, '') || coalesce('; until: ' || datetime(until_time / 1000, 'unixepoch'), '')
    FROM quartzite_pauses WHERE pause_id = NEW.pause_id;
END;

CREATE TRIGGER quartzite_pause_replacing BEFORE INSERT ON quartzite_pauses
BEGIN
    SELECT RAISE(ABORT, 'the row has changed since it was read; read it again, or set only the cells that you mean to change')
    FROM quartzite_pauses WHERE pause_id = NEW.pause_id AND revision > NEW.revision;
END;

CREATE TRIGGER quartzite_pause_editing BEFORE UPDATE ON quartzite_pauses
WHEN NEW.revision <= OLD.revision
BEGIN
    SELECT RAISE(ABORT, 'the row has changed since it was read; read it again, or set only the cells that you mean to change')
    WHERE NEW.revision < OLD.revision;
    SELECT RAISE(ABORT, 'a pause cannot be edited into another; INSERT the new one and DELETE the old one')
    WHERE NEW.scope IS NOT OLD.scope OR nullif(trim(NEW.name), '') IS NOT OLD.name OR NEW.pause_key IS NOT OLD.pause_key;
END;

CREATE TRIGGER quartzite_pause_edited AFTER UPDATE ON quartzite_pauses
WHEN NEW.revision IS OLD.revision
BEGIN
    INSERT INTO quartzite_call_tidy_pause (id) VALUES (NEW.pause_id);
    -- The author goes with the reason.
    UPDATE quartzite_pauses SET revision = revision + 1, paused_by = NULL
    WHERE pause_id = NEW.pause_id AND reason IS NOT NULL AND reason IS NOT OLD.reason AND paused_by IS OLD.paused_by;
    INSERT INTO quartzite_call_record (action, subject_kind, subject_group, subject_name, detail)
    SELECT 'pause', scope, job_group, coalesce(job_name, name),
           coalesce('; reason: ' || reason, '') || coalesce('; until: ' || datetime(until_time / 1000, 'unixepoch'), '')
    FROM quartzite_pauses WHERE pause_id = NEW.pause_id AND (reason IS NOT OLD.reason OR until_time IS NOT OLD.until_time);
END;

CREATE TRIGGER quartzite_pause_deleted AFTER DELETE ON quartzite_pauses
WHEN NOT EXISTS (SELECT 1 FROM quartzite_meta WHERE name = 'own') AND NOT EXISTS (SELECT 1 FROM quartzite_pauses WHERE pause_key = OLD.pause_key)
BEGIN
    UPDATE quartzite_triggers
    SET revision = revision + 1, trigger_state = 'WAITING', pause_is_inherited = 0, edit = coalesce(edit, 'check'),
        resumed_time = (SELECT millis FROM quartzite_now), skips_missed = 0
    WHERE trigger_id IN (
        SELECT trigger_id FROM quartzite_triggers WHERE OLD.scope = 'all'
        UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE OLD.scope = 'trigger_group' AND trigger_group = OLD.name
        UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE OLD.scope = 'job_group' AND job_group = OLD.name
        UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE OLD.scope = 'queue' AND run_queue = OLD.name
        UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE job_group = OLD.job_group AND job_name = OLD.job_name)
      AND pause_is_inherited AND trigger_state LIKE 'PAUSED%'
      AND (NOT EXISTS (SELECT 1 FROM quartzite_pauses)
           OR NOT EXISTS (SELECT 1 FROM quartzite_pauses_over p WHERE p.trigger_id = quartzite_triggers.trigger_id));
    INSERT INTO quartzite_call_follow_up (subject) VALUES ('paused_runs');
    INSERT INTO quartzite_call_record (action, subject_kind, subject_group, subject_name)
    VALUES ('resume', OLD.scope, OLD.job_group, coalesce(OLD.job_name, OLD.name));
END;
