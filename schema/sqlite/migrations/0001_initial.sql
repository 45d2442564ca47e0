-- Quartzite's tables, format 1.
--
-- The sqlite3 3.26 shell must be able to open and edit this file, with foreign keys off: no STRICT
-- tables, generated columns, JSON functions or RAISE with an expression. A CHECK's name is what the
-- shell prints, so each name is the message. Times are Unix milliseconds.
--
-- Columns below a "private" line belong to the scheduler. The SQL triggers only tidy a row, apply
-- standing pauses and mark what the scheduler must look at; the scheduler computes the rest.

CREATE TABLE quartzite_meta (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;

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
    -- private
    job_id           INTEGER PRIMARY KEY AUTOINCREMENT,
    declared         TEXT, -- JSON: what the program last gave

    UNIQUE (job_group, job_name),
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
        CHECK (trim(shards) = '' OR shards = abs(CAST(shards AS INTEGER)))
);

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
    edit           INTEGER DEFAULT 0, -- still to do: 1 check, 2 compute the next time, 3 even of a spent once, 4 the first
    edit_time      INTEGER,
    deferred_edit  INTEGER DEFAULT 0, -- what could not be done while the row was faulty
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
CREATE INDEX quartzite_triggers_edited ON quartzite_triggers (edit) WHERE edit > 0;
CREATE INDEX quartzite_triggers_job ON quartzite_triggers (job_group, job_name);
CREATE INDEX quartzite_triggers_calendar ON quartzite_triggers (calendar_name) WHERE calendar_name IS NOT NULL;

CREATE TABLE quartzite_calendars (
    calendar_name TEXT NOT NULL,
    excludes      TEXT NOT NULL
);
CREATE INDEX quartzite_calendars_name ON quartzite_calendars (calendar_name);

CREATE TABLE quartzite_pauses (
    scope TEXT COLLATE NOCASE NOT NULL,
    name  TEXT,
    CONSTRAINT "scope must be all, trigger_group or job_group"
        CHECK (lower(trim(scope)) IN ('all', 'trigger_group', 'job_group')),
    CONSTRAINT "a trigger_group or job_group pause needs the group's name, and an all pause takes no name"
        CHECK ((lower(trim(scope)) = 'all') = (coalesce(trim(name), '') = ''))
);
CREATE INDEX quartzite_pauses_scope ON quartzite_pauses (scope, name);

-- A run moves through the next three tables and keeps its id. They begin with the same columns.
-- Starting and finishing a run, the hot path, thus writes to no secondary index.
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
    origin         INTEGER NOT NULL, -- 0 schedule, 1 by hand, 2 chain, 3 alarm
    retries        INTEGER NOT NULL,
    recoveries     INTEGER NOT NULL,
    job_data       TEXT,             -- given when it was fired by hand
    cause          TEXT,             -- JSON: the firing that chained to it
    handler        TEXT NOT NULL,
    hold           INTEGER NOT NULL  -- 0 none, 1 its turn, 2 a pause, 3 an idle instance, 4 a second look, as when its trigger may be gone
);
CREATE INDEX quartzite_pending_runs_due ON quartzite_pending_runs (hold, handler, due_time);
CREATE INDEX quartzite_pending_runs_trigger ON quartzite_pending_runs (trigger_id, hold, due_time, firing_id);
CREATE INDEX quartzite_pending_runs_job ON quartzite_pending_runs (job_group, job_name, hold, due_time, firing_id);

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
    origin         INTEGER NOT NULL,
    retries        INTEGER NOT NULL,
    recoveries     INTEGER NOT NULL,
    job_data       TEXT,
    cause          TEXT,
    instance       TEXT NOT NULL,
    started_time   INTEGER NOT NULL,
    interrupt      TEXT              -- why its instance is asked to stop it
);

CREATE TABLE quartzite_finished_runs (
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
    instance       TEXT,
    started_time   INTEGER,
    finished_time  INTEGER NOT NULL,
    outcome        TEXT NOT NULL,
    error          TEXT,
    output         TEXT,
    job_data       TEXT              -- given when it was fired by hand
);
CREATE INDEX quartzite_finished_runs_outcome ON quartzite_finished_runs (outcome) WHERE outcome <> 'SUCCEEDED';

-- The history's index by name and time. A segment is 4,096 consecutive run ids, and is indexed in
-- one step long after it was written; newer runs are found by reading them.
CREATE TABLE quartzite_run_segments (
    segment    INTEGER PRIMARY KEY,
    first_time INTEGER NOT NULL,
    last_time  INTEGER NOT NULL
);
CREATE TABLE quartzite_run_terms (
    segment INTEGER NOT NULL,
    term    NOT NULL, -- a job's or trigger's group.name, or the id of a firing from another segment
    PRIMARY KEY (segment, term)
) WITHOUT ROWID;

CREATE TABLE quartzite_run_counts (
    hour    INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    runs    INTEGER NOT NULL,
    PRIMARY KEY (hour, outcome)
) WITHOUT ROWID;

-- Firings with several shards, until the last has ended.
CREATE TABLE quartzite_firings (
    firing_id   INTEGER PRIMARY KEY,
    shards_left INTEGER NOT NULL,
    verdict     TEXT -- JSON: the shard that has gone worst so far
);

CREATE TABLE quartzite_saved_states (
    owner_id INTEGER NOT NULL, -- a trigger's id, or minus a job's for runs that have no trigger
    shard    INTEGER NOT NULL,
    state    TEXT NOT NULL,
    PRIMARY KEY (owner_id, shard)
);

CREATE TABLE quartzite_instances (
    instance     TEXT PRIMARY KEY,
    handlers     TEXT NOT NULL, -- a JSON list
    started_time INTEGER NOT NULL
);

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
       CASE WHEN hold = 4 AND trigger_id IS NOT NULL
                 AND NOT EXISTS (SELECT 1 FROM quartzite_triggers t WHERE t.trigger_id = p.trigger_id)
            THEN 'CANCELLED' ELSE 'PENDING' END COLLATE NOCASE, NULL, NULL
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
    UPDATE quartzite_triggers SET edit = max(edit, 1)
    WHERE job_group = coalesce(nullif(trim(NEW.job_group), ''), 'DEFAULT') AND job_name = trim(NEW.job_name)
      AND trigger_state <> 'COMPLETE';
    UPDATE quartzite_pending_runs
    SET hold    = CASE WHEN hold = 4 OR NEW.id IS NULL THEN 4 ELSE 0 END,
        handler = coalesce((SELECT j.handler FROM quartzite_jobs j WHERE j.job_id = NEW.id), '')
    WHERE job_group = coalesce(nullif(trim(NEW.job_group), ''), 'DEFAULT') AND job_name = trim(NEW.job_name);
END;

CREATE VIEW quartzite_call_calendar_changed AS SELECT NULL AS name WHERE 0;
CREATE TRIGGER quartzite_calendar_changed INSTEAD OF INSERT ON quartzite_call_calendar_changed
BEGIN
    UPDATE quartzite_triggers
    SET edit      = max(edit, 2),
        edit_time = CASE WHEN edit >= 2 THEN edit_time
                         ELSE CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) END
    WHERE calendar_name = trim(NEW.name) AND NOT retired;
END;

-- REPLACE fires no delete trigger, so the pending runs of a row that is about to be displaced are
-- marked here. If the row survives, as under INSERT OR IGNORE, the scheduler removes the mark.
CREATE TRIGGER quartzite_trigger_inserting BEFORE INSERT ON quartzite_triggers
WHEN EXISTS (SELECT 1 FROM quartzite_pending_runs)
BEGIN
    UPDATE quartzite_pending_runs SET hold = 4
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
        edit        = CASE WHEN next_fire_time IS NULL AND trigger_state <> 'COMPLETE' THEN 4
                           ELSE trigger_state <> 'WAITING' OR error IS NOT NULL END,
        edit_time   = CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)
    WHERE trigger_id = NEW.trigger_id;
    -- No instance would ever find a row whose job is missing due.
    UPDATE quartzite_triggers SET edit = max(edit, 1) WHERE trigger_id = NEW.trigger_id AND job_handler = '';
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
        edit           = max(edit, 1),
        trigger_state  = coalesce(nullif(upper(trim(trigger_state)), ''), 'WAITING')
    WHERE trigger_id = NEW.trigger_id;
    UPDATE quartzite_triggers SET revision = revision + 1, edit = 1, deferred_edit = 0, next_fire_time = NULL, retired = 1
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
    SET edit      = max(edit, 2),
        edit_time = CASE WHEN edit >= 2 THEN edit_time
                         ELSE CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) END,
        shift_ms  = CASE WHEN start_time IS OLD.start_time THEN shift_ms ELSE 0 END
    WHERE trigger_id = NEW.trigger_id
      AND (start_time IS NOT OLD.start_time OR end_time IS NOT OLD.end_time
           OR repeat_count IS NOT OLD.repeat_count OR calendar_name IS NOT OLD.calendar_name);
    -- A new schedule or zone, or a next time that was cleared: nothing is owed.
    UPDATE quartzite_triggers
    SET revision       = revision + 1,
        edit           = max(edit, 2),
        edit_time      = CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER),
        shift_ms       = CASE WHEN lower(trim(schedule)) IS lower(trim(OLD.schedule)) THEN shift_ms ELSE 0 END,
        next_fire_time = nullif(next_fire_time, OLD.next_fire_time)
    WHERE trigger_id = NEW.trigger_id
      AND (lower(trim(schedule)) IS NOT lower(trim(OLD.schedule)) OR lower(time_zone) IS NOT lower(OLD.time_zone)
           OR (next_fire_time IS NULL AND OLD.next_fire_time IS NOT NULL));
    -- A next time that was given rules over both. A `once` gets a new time only from a new start or schedule,
    -- or in place of one that was cleared before it fired.
    UPDATE quartzite_triggers
    SET edit = CASE WHEN next_fire_time IS NOT OLD.next_fire_time AND next_fire_time IS NOT NULL THEN 1
                    WHEN lower(trim(schedule)) = 'once'
                         AND (start_time IS NOT OLD.start_time OR lower(trim(OLD.schedule)) <> 'once'
                              OR (next_fire_time IS NULL AND OLD.next_fire_time IS NOT NULL)) THEN max(edit, 3)
                    ELSE max(edit, 1) END,
        deferred_edit = CASE WHEN next_fire_time IS NOT OLD.next_fire_time AND next_fire_time IS NOT NULL THEN 0 ELSE deferred_edit END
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
WHEN NEW.trigger_state = 'COMPLETE' AND (NEW.edit >= 2 OR (NEW.edit = 1 AND NEW.next_fire_time IS NOT NULL))
BEGIN
    UPDATE quartzite_triggers SET revision = revision + 1, trigger_state = 'PAUSED'
    WHERE trigger_id = NEW.trigger_id
      AND EXISTS (SELECT 1 FROM quartzite_pauses
                  WHERE scope = 'all' OR (scope = 'trigger_group' AND name = trigger_group)
                     OR (scope = 'job_group' AND name = job_group));
END;

CREATE TRIGGER quartzite_trigger_deleted AFTER DELETE ON quartzite_triggers
BEGIN
    UPDATE quartzite_pending_runs SET hold = 4 WHERE trigger_id = OLD.trigger_id;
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
    UPDATE quartzite_triggers SET edit = max(edit, 1)
    WHERE (OLD.on_success IS NOT NULL OR OLD.on_failure IS NOT NULL)
      AND trigger_state <> 'WAITING' AND trigger_state = 'ERROR';
    UPDATE quartzite_pending_runs SET hold = 0
    WHERE (OLD.on_success IS NOT NULL OR OLD.on_failure IS NOT NULL) AND hold = 2 AND trigger_id IS NULL;
END;

CREATE TRIGGER quartzite_job_deleted AFTER DELETE ON quartzite_jobs
BEGIN
    INSERT INTO quartzite_call_job_changed VALUES (NULL, OLD.job_group, OLD.job_name);
    DELETE FROM quartzite_saved_states WHERE owner_id = -OLD.job_id;
    UPDATE quartzite_triggers SET edit = max(edit, 1)
    WHERE (OLD.on_success IS NOT NULL OR OLD.on_failure IS NOT NULL)
      AND trigger_state <> 'WAITING' AND trigger_state = 'ERROR';
    UPDATE quartzite_pending_runs SET hold = 0
    WHERE (OLD.on_success IS NOT NULL OR OLD.on_failure IS NOT NULL) AND hold = 2 AND trigger_id IS NULL;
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
      AND trigger_state NOT LIKE 'PAUSED%' AND (trigger_state <> 'COMPLETE' OR edit >= 2 OR next_fire_time IS NOT NULL);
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
    UPDATE quartzite_triggers SET revision = revision + 1, trigger_state = 'WAITING', edit = max(edit, 1)
    WHERE trigger_id IN (
        SELECT trigger_id FROM quartzite_triggers WHERE OLD.scope = 'all'
        UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE OLD.scope = 'trigger_group' AND trigger_group = OLD.name
        UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE OLD.scope = 'job_group' AND job_group = OLD.name)
      AND trigger_state LIKE 'PAUSED%';
    UPDATE quartzite_pending_runs SET hold = 0 WHERE hold = 2 AND trigger_id IS NULL;
END;
