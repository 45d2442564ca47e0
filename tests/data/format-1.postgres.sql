-- A PostgreSQL store of format 1. It is never regenerated.
--
-- Release 868fc2b wrote it, with `quartzite copy` from format-1.sqlite into an empty database. This is
-- the output of `pg_dump --no-owner --no-privileges --no-tablespaces --column-inserts
-- --rows-per-insert 1000`, without pg_dump's headings and whatever only psql understands.

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE FUNCTION public.quartzite_calendar_changed(named text, moment bigint) RETURNS bigint
    LANGUAGE sql
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT quartzite_require_new_snapshots('quartzite_calendars');
    SELECT pg_advisory_xact_lock(quartzite_lock_key('', named));
    WITH triggers AS (
        UPDATE quartzite_triggers SET edit = greatest(edit, 2), edit_time = CASE WHEN edit >= 2 THEN edit_time ELSE moment END
        WHERE calendar_name = named AND retired = 0
        RETURNING 1
    )
    SELECT count(*) FROM triggers
$$;

CREATE FUNCTION public.quartzite_has_old_snapshot() RETURNS boolean
    LANGUAGE sql STABLE
    AS $$ SELECT current_setting('transaction_isolation') IN ('repeatable read', 'serializable') $$;

CREATE FUNCTION public.quartzite_has_pause(trigger_group text, job_group text) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    AS $$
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

CREATE FUNCTION public.quartzite_job_changed(in_group text, named text, new_handler text, had_chain boolean) RETURNS bigint
    LANGUAGE sql
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT quartzite_require_new_snapshots('quartzite_jobs');
    SELECT pg_advisory_xact_lock(quartzite_lock_key(in_group, named));
    UPDATE quartzite_pending_runs SET hold = 0 WHERE had_chain AND hold = 2 AND trigger_id IS NULL;
    WITH triggers AS (
        UPDATE quartzite_triggers SET edit = greatest(edit, 1)
        WHERE trigger_id IN (
            SELECT trigger_id FROM quartzite_triggers WHERE job_group = in_group AND job_name = named AND trigger_state <> 'COMPLETE'
            -- Breaking a cycle of chained jobs mends the triggers of the others in it.
            UNION SELECT trigger_id FROM quartzite_triggers WHERE had_chain AND trigger_state = 'ERROR')
        RETURNING 1
    ), runs AS (
        UPDATE quartzite_pending_runs
        SET hold = CASE WHEN hold = 4 OR new_handler IS NULL THEN 4 ELSE 0 END, handler = coalesce(new_handler, '')
        WHERE job_group = in_group AND job_name = named
        RETURNING 1
    )
    SELECT (SELECT count(*) FROM triggers) + (SELECT count(*) FROM runs)
$$;

CREATE FUNCTION public.quartzite_lock_key(in_group text, named text) RETURNS bigint
    LANGUAGE sql STABLE STRICT
    SET search_path TO 'public', 'pg_temp'
    AS $$ SELECT 'quartzite_meta'::regclass::oid::BIGINT * 256 + (hashtext(in_group || '.' || named) & 255) $$;

CREATE FUNCTION public.quartzite_lock_pauses() RETURNS void
    LANGUAGE sql
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT quartzite_require_new_snapshots('quartzite_pauses');
    SELECT pg_advisory_xact_lock('quartzite_pauses'::regclass::oid::INTEGER, 0);
    UPDATE quartzite_pause_changes SET changes = changes + 1;
$$;

CREATE FUNCTION public.quartzite_millis(moment timestamp with time zone) RETURNS bigint
    LANGUAGE sql STABLE
    AS $$ SELECT floor(extract(epoch FROM moment) * 1000)::BIGINT $$;

CREATE FUNCTION public.quartzite_on_calendar_written() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    PERFORM quartzite_calendar_changed(named, quartzite_millis(statement_timestamp()))
    FROM (SELECT OLD.calendar_name UNION SELECT trim(NEW.calendar_name)) AS changed (named) WHERE named IS NOT NULL;
    IF TG_OP = 'DELETE' THEN
        RETURN OLD;
    END IF;
    NEW.calendar_name := trim(NEW.calendar_name);
    RETURN NEW;
END $$;

CREATE FUNCTION public.quartzite_on_job_changed() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    AS $$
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

CREATE FUNCTION public.quartzite_on_job_written() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    AS $$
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

CREATE FUNCTION public.quartzite_on_pause_written() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    AS $$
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

CREATE FUNCTION public.quartzite_on_statement() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    NOTIFY quartzite;
    RETURN NULL;
END $$;

CREATE FUNCTION public.quartzite_on_trigger_deleted() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    UPDATE quartzite_pending_runs SET hold = 4 WHERE trigger_id = OLD.trigger_id;
    DELETE FROM quartzite_saved_states WHERE owner_id = OLD.trigger_id;
    RETURN NULL;
END $$;

CREATE FUNCTION public.quartzite_on_trigger_written() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    AS $$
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
        NEW.edit := CASE WHEN NEW.next_fire_time IS NULL AND NEW.trigger_state <> 'COMPLETE' THEN 4
                         ELSE (NEW.trigger_state <> 'WAITING' OR NEW.error IS NOT NULL OR NEW.job_handler = ''
                               OR quartzite_has_old_snapshot())::INTEGER END;
        IF NEW.trigger_state NOT IN ('PAUSED', 'PAUSED_BLOCKED', 'COMPLETE') AND quartzite_has_pause(NEW.trigger_group, NEW.job_group) THEN
            NEW.trigger_state := 'PAUSED';
        END IF;
        RETURN NEW;
    END IF;

    -- New bounds: a firing that is already due stays owed.
    IF (NEW.start_time, NEW.end_time, NEW.repeat_count, NEW.calendar_name)
       IS DISTINCT FROM (OLD.start_time, OLD.end_time, OLD.repeat_count, OLD.calendar_name) THEN
        NEW.edit_time := CASE WHEN NEW.edit >= 2 THEN NEW.edit_time ELSE moment END;
        NEW.edit := greatest(NEW.edit, 2);
    END IF;
    -- A new schedule or zone, or a next time that was cleared: nothing is owed.
    IF lower(trim(NEW.schedule)) <> lower(trim(OLD.schedule)) OR lower(NEW.time_zone) <> lower(OLD.time_zone)
       OR (NEW.next_fire_time IS NULL AND OLD.next_fire_time IS NOT NULL) THEN
        -- A `once` whose time is cleared before it fired gets another.
        NEW.edit := greatest(NEW.edit, CASE WHEN lower(trim(NEW.schedule)) = 'once' AND OLD.next_fire_time IS NOT NULL THEN 3 ELSE 2 END);
        NEW.edit_time := moment;
        NEW.next_fire_time := nullif(NEW.next_fire_time, OLD.next_fire_time);
    END IF;
    IF NEW.start_time <> OLD.start_time OR lower(trim(NEW.schedule)) <> lower(trim(OLD.schedule)) THEN
        NEW.shift_ms := 0;
        -- A `once` that has fired gets a new time only from this.
        NEW.edit := CASE WHEN lower(trim(NEW.schedule)) = 'once' THEN greatest(NEW.edit, 3) ELSE NEW.edit END;
    END IF;
    -- A next time that was given rules over both.
    IF nullif(NEW.next_fire_time, OLD.next_fire_time) IS NOT NULL THEN
        NEW.edit := 1;
        NEW.deferred_edit := 0;
    END IF;
    NEW.edit := greatest(NEW.edit, 1);
    IF NEW.trigger_state = 'COMPLETE' AND OLD.trigger_state <> 'COMPLETE' THEN
        NEW.edit := 1;
        NEW.next_fire_time := NULL;
        NEW.deferred_edit := 0;
        NEW.retired := 1;
    END IF;
    -- A finished row that this may revive is caught by a standing pause in the same statement.
    IF NEW.trigger_state = 'COMPLETE' AND (NEW.edit >= 2 OR NEW.next_fire_time IS NOT NULL) THEN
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

CREATE FUNCTION public.quartzite_on_truncate() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE feature_not_supported USING MESSAGE = format('empty %s with DELETE, which lets the other tables follow', TG_TABLE_NAME);
END $$;

CREATE FUNCTION public.quartzite_pause(of_scope text, in_group text, named text) RETURNS bigint
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    SET plan_cache_mode TO 'force_custom_plan'
    AS $$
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
      AND trigger_state NOT LIKE 'PAUSED%' AND (named IS NOT NULL OR trigger_state <> 'COMPLETE' OR edit >= 2 OR next_fire_time IS NOT NULL);
    GET DIAGNOSTICS changed = ROW_COUNT;
    RETURN changed;
END $$;

CREATE FUNCTION public.quartzite_require(holds boolean, message text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NOT holds THEN
        RAISE check_violation USING MESSAGE = message;
    END IF;
END $$;

CREATE FUNCTION public.quartzite_require_new_snapshots(to_change text) RETURNS void
    LANGUAGE sql
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT quartzite_require(NOT quartzite_has_old_snapshot(),
                             format('change %s in a READ COMMITTED transaction, or it could miss a new trigger', to_change))
$$;

CREATE FUNCTION public.quartzite_resume(of_scope text, in_group text, named text) RETURNS bigint
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    SET plan_cache_mode TO 'force_custom_plan'
    AS $$
DECLARE
    changed BIGINT;
BEGIN
    IF named IS NULL THEN
        PERFORM quartzite_lock_pauses();
        DELETE FROM quartzite_pauses WHERE of_scope = 'all' OR (scope = of_scope AND name = in_group);
        UPDATE quartzite_pending_runs SET hold = 0 WHERE hold = 2 AND trigger_id IS NULL;
    END IF;
    -- A trigger that has fired may have a run which another transaction is just putting on hold.
    UPDATE quartzite_triggers
    SET trigger_state = 'WAITING',
        edit = greatest(edit, (next_fire_time IS NULL OR error IS NOT NULL OR serial_job IS NOT NULL OR firings > 0)::INTEGER)
    WHERE (of_scope = 'all'
           OR (of_scope = 'trigger_group' AND trigger_group = in_group AND (named IS NULL OR trigger_name = named))
           OR (of_scope = 'job_group' AND job_group = in_group AND (named IS NULL OR job_name = named)))
      AND trigger_state <> 'WAITING' AND trigger_state IN ('PAUSED', 'PAUSED_BLOCKED');
    GET DIAGNOSTICS changed = ROW_COUNT;
    RETURN changed;
END $$;

SET default_table_access_method = heap;

CREATE TABLE public.quartzite_calendars (
    calendar_name text NOT NULL COLLATE pg_catalog."C",
    excludes text NOT NULL
);

CREATE TABLE public.quartzite_finished_runs (
    run_id bigint NOT NULL,
    firing_id bigint NOT NULL,
    job_group text NOT NULL COLLATE pg_catalog."C",
    job_name text NOT NULL COLLATE pg_catalog."C",
    trigger_id bigint,
    trigger_group text COLLATE pg_catalog."C",
    trigger_name text COLLATE pg_catalog."C",
    ordinal bigint NOT NULL,
    shard bigint NOT NULL,
    shards bigint NOT NULL,
    attempt bigint NOT NULL,
    scheduled_time bigint NOT NULL,
    due_time bigint NOT NULL,
    instance text COLLATE pg_catalog."C",
    started_time bigint,
    finished_time bigint NOT NULL,
    outcome text NOT NULL COLLATE pg_catalog."C",
    error text,
    output text,
    job_data text
)
WITH (autovacuum_vacuum_scale_factor='0.05');

CREATE TABLE public.quartzite_firings (
    firing_id bigint NOT NULL,
    shards_left bigint NOT NULL,
    verdict text
);

CREATE TABLE public.quartzite_instances (
    instance text NOT NULL COLLATE pg_catalog."C",
    handlers text NOT NULL,
    started_time bigint NOT NULL,
    lease_ms bigint NOT NULL,
    renewed_time bigint NOT NULL
);

CREATE TABLE public.quartzite_jobs (
    job_name text NOT NULL COLLATE pg_catalog."C",
    job_group text DEFAULT 'DEFAULT'::text NOT NULL COLLATE pg_catalog."C",
    handler text NOT NULL COLLATE pg_catalog."C",
    job_data text,
    description text,
    concurrency text DEFAULT 'per_trigger'::text NOT NULL,
    when_busy text DEFAULT 'wait'::text NOT NULL,
    recover bigint DEFAULT 1 NOT NULL,
    max_retries bigint DEFAULT 0 NOT NULL,
    retry_delay_ms bigint DEFAULT 1000 NOT NULL,
    timeout_ms bigint,
    shards bigint DEFAULT 1 NOT NULL,
    shard_parameters text,
    on_success text,
    on_failure text,
    job_id bigint NOT NULL,
    declared text
);

ALTER TABLE public.quartzite_jobs ALTER COLUMN job_id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.quartzite_jobs_job_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.quartzite_meta (
    name text NOT NULL,
    value text NOT NULL
);

CREATE TABLE public.quartzite_triggers (
    trigger_name text NOT NULL COLLATE pg_catalog."C",
    trigger_group text DEFAULT 'DEFAULT'::text NOT NULL COLLATE pg_catalog."C",
    job_name text NOT NULL COLLATE pg_catalog."C",
    job_group text DEFAULT 'DEFAULT'::text NOT NULL COLLATE pg_catalog."C",
    schedule text NOT NULL,
    time_zone text DEFAULT 'UTC'::text NOT NULL,
    start_time bigint NOT NULL,
    end_time bigint,
    repeat_count bigint,
    calendar_name text COLLATE pg_catalog."C",
    misfire_policy text DEFAULT 'smart'::text NOT NULL,
    priority bigint DEFAULT 5 NOT NULL,
    job_data text,
    trigger_state text DEFAULT 'WAITING'::text NOT NULL COLLATE pg_catalog."C",
    next_fire_time bigint,
    prev_fire_time bigint,
    error text,
    trigger_id bigint NOT NULL,
    edit bigint DEFAULT 0 NOT NULL,
    edit_time bigint,
    deferred_edit bigint DEFAULT 0 NOT NULL,
    job_handler text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    serial_job bigint,
    owner text COLLATE pg_catalog."C",
    shift_ms bigint DEFAULT 0 NOT NULL,
    firings bigint DEFAULT 0 NOT NULL,
    last_run bigint,
    dropped_time bigint,
    skipping bigint DEFAULT 0 NOT NULL,
    retired bigint DEFAULT 0 NOT NULL,
    declared text
)
WITH (autovacuum_vacuum_scale_factor='0.02');

CREATE VIEW public.quartzite_overview AS
 SELECT quartzite_triggers.trigger_group,
    quartzite_triggers.trigger_name,
    quartzite_triggers.trigger_state,
    quartzite_triggers.job_group,
    quartzite_triggers.job_name,
    quartzite_triggers.schedule,
    quartzite_triggers.time_zone,
    to_char((to_timestamp(((quartzite_triggers.next_fire_time / 1000))::double precision) AT TIME ZONE 'UTC'::text), 'YYYY-MM-DD HH24:MI:SS'::text) AS next_fire_utc,
    to_char((to_timestamp(((quartzite_triggers.prev_fire_time / 1000))::double precision) AT TIME ZONE 'UTC'::text), 'YYYY-MM-DD HH24:MI:SS'::text) AS prev_fire_utc,
    quartzite_triggers.error
   FROM public.quartzite_triggers;

CREATE TABLE public.quartzite_pause_changes (
    changes bigint NOT NULL
);

CREATE TABLE public.quartzite_pauses (
    scope text NOT NULL COLLATE pg_catalog."C",
    name text COLLATE pg_catalog."C"
);

CREATE TABLE public.quartzite_pending_runs (
    run_id bigint NOT NULL,
    firing_id bigint NOT NULL,
    job_group text NOT NULL COLLATE pg_catalog."C",
    job_name text NOT NULL COLLATE pg_catalog."C",
    trigger_id bigint,
    trigger_group text COLLATE pg_catalog."C",
    trigger_name text COLLATE pg_catalog."C",
    ordinal bigint NOT NULL,
    shard bigint NOT NULL,
    shards bigint NOT NULL,
    attempt bigint NOT NULL,
    scheduled_time bigint NOT NULL,
    due_time bigint NOT NULL,
    origin bigint NOT NULL,
    retries bigint NOT NULL,
    recoveries bigint NOT NULL,
    job_data text,
    cause text,
    handler text NOT NULL COLLATE pg_catalog."C",
    hold bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');

CREATE TABLE public.quartzite_run_counts (
    hour bigint NOT NULL,
    outcome text NOT NULL COLLATE pg_catalog."C",
    slot integer NOT NULL,
    runs bigint NOT NULL
)
WITH (fillfactor='50');

CREATE SEQUENCE public.quartzite_run_ids
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE public.quartzite_running_runs (
    run_id bigint NOT NULL,
    firing_id bigint NOT NULL,
    job_group text NOT NULL COLLATE pg_catalog."C",
    job_name text NOT NULL COLLATE pg_catalog."C",
    trigger_id bigint,
    trigger_group text COLLATE pg_catalog."C",
    trigger_name text COLLATE pg_catalog."C",
    ordinal bigint NOT NULL,
    shard bigint NOT NULL,
    shards bigint NOT NULL,
    attempt bigint NOT NULL,
    scheduled_time bigint NOT NULL,
    due_time bigint NOT NULL,
    origin bigint NOT NULL,
    retries bigint NOT NULL,
    recoveries bigint NOT NULL,
    job_data text,
    cause text,
    instance text NOT NULL COLLATE pg_catalog."C",
    started_time bigint NOT NULL,
    interrupt text
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');

CREATE VIEW public.quartzite_runs AS
 SELECT quartzite_finished_runs.run_id,
    quartzite_finished_runs.firing_id,
    quartzite_finished_runs.job_name,
    quartzite_finished_runs.job_group,
    quartzite_finished_runs.trigger_name,
    quartzite_finished_runs.trigger_group,
    quartzite_finished_runs.shard,
    quartzite_finished_runs.attempt,
    quartzite_finished_runs.instance,
    quartzite_finished_runs.scheduled_time,
    quartzite_finished_runs.due_time,
    quartzite_finished_runs.started_time,
    quartzite_finished_runs.finished_time,
    quartzite_finished_runs.outcome,
    quartzite_finished_runs.error,
    quartzite_finished_runs.output
   FROM public.quartzite_finished_runs
UNION ALL
 SELECT quartzite_running_runs.run_id,
    quartzite_running_runs.firing_id,
    quartzite_running_runs.job_name,
    quartzite_running_runs.job_group,
    quartzite_running_runs.trigger_name,
    quartzite_running_runs.trigger_group,
    quartzite_running_runs.shard,
    quartzite_running_runs.attempt,
    quartzite_running_runs.instance,
    quartzite_running_runs.scheduled_time,
    quartzite_running_runs.due_time,
    quartzite_running_runs.started_time,
    NULL::bigint AS finished_time,
    'RUNNING'::text AS outcome,
    NULL::text AS error,
    NULL::text AS output
   FROM public.quartzite_running_runs
UNION ALL
 SELECT p.run_id,
    p.firing_id,
    p.job_name,
    p.job_group,
    p.trigger_name,
    p.trigger_group,
    p.shard,
    p.attempt,
    NULL::text AS instance,
    p.scheduled_time,
    p.due_time,
    NULL::bigint AS started_time,
    NULL::bigint AS finished_time,
        CASE
            WHEN ((p.hold = 4) AND (p.trigger_id IS NOT NULL) AND (NOT (EXISTS ( SELECT 1
               FROM public.quartzite_triggers t
              WHERE (t.trigger_id = p.trigger_id))))) THEN 'CANCELLED'::text
            ELSE 'PENDING'::text
        END AS outcome,
    NULL::text AS error,
    NULL::text AS output
   FROM public.quartzite_pending_runs p;

CREATE TABLE public.quartzite_saved_states (
    owner_id bigint NOT NULL,
    shard bigint NOT NULL,
    state text NOT NULL
);

ALTER TABLE public.quartzite_triggers ALTER COLUMN trigger_id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.quartzite_triggers_trigger_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

INSERT INTO public.quartzite_calendars (calendar_name, excludes) VALUES
	('off', 'SAT,SUN'),
	('off', '2031-03-04'),
	('unused', 'cron * * 0-7 ? * *');

INSERT INTO public.quartzite_finished_runs (run_id, firing_id, job_group, job_name, trigger_id, trigger_group, trigger_name, ordinal, shard, shards, attempt, scheduled_time, due_time, instance, started_time, finished_time, outcome, error, output, job_data) VALUES
	(1, 1, 'DEFAULT', 'lost', 1, 'DEFAULT', 'lost', 1, 0, 1, 1, 1930262400000, 1930262400000, 'lost-d07a5d0386', 1930262400000, 1930262400000, 'LOST', 'instance lost-d07a5d0386 died', NULL, NULL),
	(2, 2, 'DEFAULT', 'ok', 7, 'DEFAULT', 'skipped', 0, 0, 1, 1, 1930261800000, 1930261800000, NULL, NULL, 1930262400000, 'SKIPPED', 'misfire policy skip dropped the times from 2031-03-02 23:50:00 UTC until 2031-03-03 00:00:00 UTC', NULL, NULL),
	(3, 3, 'DEFAULT', 'count', 3, 'DEFAULT', 'count', 1, 0, 1, 1, 1930262400000, 1930262400000, 'old-f9feb0dc4e', 1930262400000, 1930262400000, 'SUCCEEDED', NULL, '1', NULL),
	(4, 4, 'DEFAULT', 'fail', 4, 'DEFAULT', 'retrying', 1, 0, 1, 1, 1930262400000, 1930262400000, 'old-f9feb0dc4e', 1930262400000, 1930262400000, 'FAILED', 'it broke', NULL, NULL),
	(5, 5, 'DEFAULT', 'doomed', 5, 'DEFAULT', 'complete', 1, 0, 1, 1, 1930262400000, 1930262400000, 'old-f9feb0dc4e', 1930262400000, 1930262400000, 'FAILED', 'it broke', NULL, NULL),
	(6, 6, 'DEFAULT', 'slow', 6, 'DEFAULT', 'timed-out', 1, 0, 1, 1, 1930262400000, 1930262400000, 'old-f9feb0dc4e', 1930262400000, 1930262401000, 'TIMED_OUT', 'interrupted by timeout', NULL, NULL),
	(9, 9, 'DEFAULT', 'quit', 8, 'DEFAULT', 'retired', 1, 0, 1, 1, 1930262400000, 1930262400000, 'old-f9feb0dc4e', 1930262400000, 1930262400000, 'SUCCEEDED', NULL, NULL, NULL),
	(10, 10, 'DEFAULT', 'cancelled', 9, 'DEFAULT', 'cancelled', 1, 0, 1, 1, 1930262400000, 1930262400000, 'old-f9feb0dc4e', 1930262400000, 1930262402000, 'CANCELLED', 'interrupted by cancel', NULL, NULL),
	(11, 11, 'DEFAULT', 'count', 3, 'DEFAULT', 'count', 2, 0, 1, 1, 1930262440000, 1930262440000, 'old-f9feb0dc4e', 1930262440000, 1930262440000, 'SUCCEEDED', NULL, '2', NULL),
	(12, 12, 'DEFAULT', 'count', 3, 'DEFAULT', 'count', 3, 0, 1, 1, 1930262480000, 1930262480000, 'old-f9feb0dc4e', 1930262480000, 1930262480000, 'SUCCEEDED', NULL, '3', NULL),
	(13, 13, 'DEFAULT', 'ok', 10, 'DEFAULT', 'restarted', 1, 0, 1, 1, 1930262490000, 1930262490000, 'old-f9feb0dc4e', 1930262490000, 1930262490000, 'SUCCEEDED', NULL, NULL, NULL),
	(14, 14, 'DEFAULT', 'sharded', 11, 'DEFAULT', 'sharded', 1, 0, 5, 1, 1930262490000, 1930262490000, 'old-f9feb0dc4e', 1930262490000, 1930262500000, 'INTERRUPTED', 'interrupted by shutdown', NULL, NULL),
	(15, 14, 'DEFAULT', 'sharded', 11, 'DEFAULT', 'sharded', 1, 1, 5, 1, 1930262490000, 1930262490000, 'old-f9feb0dc4e', 1930262490000, 1930262500000, 'INTERRUPTED', 'interrupted by shutdown', NULL, NULL),
	(16, 14, 'DEFAULT', 'sharded', 11, 'DEFAULT', 'sharded', 1, 2, 5, 1, 1930262490000, 1930262490000, 'old-f9feb0dc4e', 1930262490000, 1930262500000, 'INTERRUPTED', 'interrupted by shutdown', NULL, NULL),
	(17, 14, 'DEFAULT', 'sharded', 11, 'DEFAULT', 'sharded', 1, 3, 5, 1, 1930262490000, 1930262490000, 'old-f9feb0dc4e', 1930262490000, 1930262500000, 'INTERRUPTED', 'interrupted by shutdown', NULL, NULL);

INSERT INTO public.quartzite_firings (firing_id, shards_left, verdict) VALUES
	(14, 5, NULL);

INSERT INTO public.quartzite_jobs (job_name, job_group, handler, job_data, description, concurrency, when_busy, recover, max_retries, retry_delay_ms, timeout_ms, shards, shard_parameters, on_success, on_failure, job_id, declared) VALUES
	('export', 'ops', 'ok', '{"table":"größe"}', 'every option', 'allow', 'replace', 0, 4, 2000, 90000, 2, '0=a,1=b', 'count', 'alarm', 2, '{"concurrency":"allow","data":{"table":"größe"},"description":"every option","handler":"ok","key":{"group":"ops","name":"export"},"max_retries":4,"on_failure":[{"group":"DEFAULT","name":"alarm"}],"on_success":[{"group":"DEFAULT","name":"count"}],"recover":false,"retry_delay_ms":2000,"shard_parameters":"0=a,1=b","shards":2,"timeout_ms":90000,"when_busy":"replace"}'),
	('count', 'DEFAULT', 'count', NULL, NULL, 'per_trigger', 'wait', 1, 0, 1000, NULL, 1, NULL, NULL, NULL, 3, '{"concurrency":"per_trigger","data":null,"description":null,"handler":"count","key":{"group":"DEFAULT","name":"count"},"max_retries":0,"on_failure":[],"on_success":[],"recover":true,"retry_delay_ms":1000,"shard_parameters":null,"shards":1,"timeout_ms":null,"when_busy":"wait"}'),
	('alarm', 'DEFAULT', 'tell', NULL, NULL, 'per_trigger', 'wait', 1, 0, 1000, NULL, 1, NULL, NULL, NULL, 4, '{"concurrency":"per_trigger","data":null,"description":null,"handler":"tell","key":{"group":"DEFAULT","name":"alarm"},"max_retries":0,"on_failure":[],"on_success":[],"recover":true,"retry_delay_ms":1000,"shard_parameters":null,"shards":1,"timeout_ms":null,"when_busy":"wait"}'),
	('fail', 'DEFAULT', 'fail', NULL, NULL, 'per_trigger', 'wait', 1, 1, 1000000, NULL, 1, NULL, NULL, NULL, 5, '{"concurrency":"per_trigger","data":null,"description":null,"handler":"fail","key":{"group":"DEFAULT","name":"fail"},"max_retries":1,"on_failure":[],"on_success":[],"recover":true,"retry_delay_ms":1000000,"shard_parameters":null,"shards":1,"timeout_ms":null,"when_busy":"wait"}'),
	('doomed', 'DEFAULT', 'fail', NULL, NULL, 'per_trigger', 'wait', 1, 0, 1000, NULL, 1, NULL, NULL, 'alarm', 6, '{"concurrency":"per_trigger","data":null,"description":null,"handler":"fail","key":{"group":"DEFAULT","name":"doomed"},"max_retries":0,"on_failure":[{"group":"DEFAULT","name":"alarm"}],"on_success":[],"recover":true,"retry_delay_ms":1000,"shard_parameters":null,"shards":1,"timeout_ms":null,"when_busy":"wait"}'),
	('slow', 'DEFAULT', 'sleep', '60', NULL, 'per_trigger', 'wait', 1, 0, 1000, 1000, 1, NULL, NULL, NULL, 7, '{"concurrency":"per_trigger","data":60,"description":null,"handler":"sleep","key":{"group":"DEFAULT","name":"slow"},"max_retries":0,"on_failure":[],"on_success":[],"recover":true,"retry_delay_ms":1000,"shard_parameters":null,"shards":1,"timeout_ms":1000,"when_busy":"wait"}'),
	('ok', 'DEFAULT', 'ok', NULL, NULL, 'per_trigger', 'wait', 1, 0, 1000, NULL, 1, NULL, NULL, NULL, 8, '{"concurrency":"per_trigger","data":null,"description":null,"handler":"ok","key":{"group":"DEFAULT","name":"ok"},"max_retries":0,"on_failure":[],"on_success":[],"recover":true,"retry_delay_ms":1000,"shard_parameters":null,"shards":1,"timeout_ms":null,"when_busy":"wait"}'),
	('quit', 'DEFAULT', 'quit', NULL, NULL, 'per_trigger', 'wait', 1, 0, 1000, NULL, 1, NULL, NULL, NULL, 9, '{"concurrency":"per_trigger","data":null,"description":null,"handler":"quit","key":{"group":"DEFAULT","name":"quit"},"max_retries":0,"on_failure":[],"on_success":[],"recover":true,"retry_delay_ms":1000,"shard_parameters":null,"shards":1,"timeout_ms":null,"when_busy":"wait"}'),
	('cancelled', 'DEFAULT', 'sleep', '60', NULL, 'per_trigger', 'wait', 1, 0, 1000, NULL, 1, NULL, NULL, NULL, 10, '{"concurrency":"per_trigger","data":60,"description":null,"handler":"sleep","key":{"group":"DEFAULT","name":"cancelled"},"max_retries":0,"on_failure":[],"on_success":[],"recover":true,"retry_delay_ms":1000,"shard_parameters":null,"shards":1,"timeout_ms":null,"when_busy":"wait"}'),
	('sharded', 'DEFAULT', 'sleep', '30', NULL, 'per_trigger', 'wait', 1, 0, 1000, NULL, 5, NULL, 'ok', NULL, 11, '{"concurrency":"per_trigger","data":30,"description":null,"handler":"sleep","key":{"group":"DEFAULT","name":"sharded"},"max_retries":0,"on_failure":[],"on_success":[{"group":"DEFAULT","name":"ok"}],"recover":true,"retry_delay_ms":1000,"shard_parameters":null,"shards":5,"timeout_ms":null,"when_busy":"wait"}'),
	('serial', 'DEFAULT', 'serial', NULL, NULL, 'per_job', 'wait', 1, 0, 1000, NULL, 1, NULL, NULL, NULL, 12, '{"concurrency":"per_job","data":null,"description":null,"handler":"serial","key":{"group":"DEFAULT","name":"serial"},"max_retries":0,"on_failure":[],"on_success":[],"recover":true,"retry_delay_ms":1000,"shard_parameters":null,"shards":1,"timeout_ms":null,"when_busy":"wait"}'),
	('later', 'DEFAULT', 'later', NULL, NULL, 'per_trigger', 'wait', 1, 0, 1000, NULL, 1, NULL, NULL, NULL, 13, '{"concurrency":"per_trigger","data":null,"description":null,"handler":"later","key":{"group":"DEFAULT","name":"later"},"max_retries":0,"on_failure":[],"on_success":[],"recover":true,"retry_delay_ms":1000,"shard_parameters":null,"shards":1,"timeout_ms":null,"when_busy":"wait"}');

INSERT INTO public.quartzite_meta (name, value) VALUES
	('format', '1'),
	('store_id', '9a21d6de-7130-42f5-b852-a32486307753'),
	('calendar off', '["SAT,SUN","2031-03-04"]'),
	('keep history_ms', '31536000000');

INSERT INTO public.quartzite_pause_changes (changes) VALUES
	(0);

INSERT INTO public.quartzite_pauses (scope, name) VALUES
	('trigger_group', 'maintenance');

INSERT INTO public.quartzite_pending_runs (run_id, firing_id, job_group, job_name, trigger_id, trigger_group, trigger_name, ordinal, shard, shards, attempt, scheduled_time, due_time, origin, retries, recoveries, job_data, cause, handler, hold) VALUES
	(7, 7, 'DEFAULT', 'alarm', NULL, NULL, NULL, 0, 0, 1, 1, 1930262400000, 1930262400000, 2, 0, 0, NULL, '{"firing_id":5,"run_id":5,"job":{"group":"DEFAULT","name":"doomed"},"trigger":{"group":"DEFAULT","name":"complete"},"scheduled_time":"2031-03-03T00:00:00Z","shard":0,"attempt":1,"outcome":"FAILED","error":"it broke","output":null}', 'tell', 0),
	(8, 4, 'DEFAULT', 'fail', 4, 'DEFAULT', 'retrying', 1, 0, 1, 2, 1930262400000, 1930263426867, 0, 1, 0, NULL, NULL, 'fail', 0),
	(18, 14, 'DEFAULT', 'sharded', 11, 'DEFAULT', 'sharded', 1, 4, 5, 1, 1930262490000, 1930262490000, 0, 0, 0, NULL, NULL, 'sleep', 0),
	(19, 14, 'DEFAULT', 'sharded', 11, 'DEFAULT', 'sharded', 1, 0, 5, 2, 1930262490000, 1930262500000, 0, 0, 0, NULL, NULL, 'sleep', 0),
	(20, 14, 'DEFAULT', 'sharded', 11, 'DEFAULT', 'sharded', 1, 1, 5, 2, 1930262490000, 1930262500000, 0, 0, 0, NULL, NULL, 'sleep', 0),
	(21, 14, 'DEFAULT', 'sharded', 11, 'DEFAULT', 'sharded', 1, 2, 5, 2, 1930262490000, 1930262500000, 0, 0, 0, NULL, NULL, 'sleep', 0),
	(22, 14, 'DEFAULT', 'sharded', 11, 'DEFAULT', 'sharded', 1, 3, 5, 2, 1930262490000, 1930262500000, 0, 0, 0, NULL, NULL, 'sleep', 0),
	(24, 24, 'DEFAULT', 'alarm', NULL, NULL, NULL, 0, 0, 1, 1, 1930262500000, 1930262500000, 1, 0, 0, '"by hand"', NULL, 'tell', 0);

INSERT INTO public.quartzite_run_counts (hour, outcome, slot, runs) VALUES
	(1930262400000, 'CANCELLED', 29, 1),
	(1930262400000, 'FAILED', 29, 2),
	(1930262400000, 'INTERRUPTED', 29, 4),
	(1930262400000, 'LOST', 29, 1),
	(1930262400000, 'SKIPPED', 29, 1),
	(1930262400000, 'SUCCEEDED', 29, 5),
	(1930262400000, 'TIMED_OUT', 29, 1);

INSERT INTO public.quartzite_running_runs (run_id, firing_id, job_group, job_name, trigger_id, trigger_group, trigger_name, ordinal, shard, shards, attempt, scheduled_time, due_time, origin, retries, recoveries, job_data, cause, instance, started_time, interrupt) VALUES
	(23, 23, 'DEFAULT', 'serial', 12, 'DEFAULT', 'blocked', 1, 0, 1, 1, 1930262500000, 1930262500000, 0, 0, 0, NULL, NULL, 'dead-b4f87281bc', 1930262500000, NULL);

INSERT INTO public.quartzite_saved_states (owner_id, shard, state) VALUES
	(3, 0, '3');

INSERT INTO public.quartzite_triggers (trigger_name, trigger_group, job_name, job_group, schedule, time_zone, start_time, end_time, repeat_count, calendar_name, misfire_policy, priority, job_data, trigger_state, next_fire_time, prev_fire_time, error, trigger_id, edit, edit_time, deferred_edit, job_handler, serial_job, owner, shift_ms, firings, last_run, dropped_time, skipping, retired, declared) VALUES
	('nightly', 'billing', 'export', 'ops', '0 30 2 ? * MON-FRI', 'Europe/Berlin', 1930262400000, 1932854400000, 7, 'off', 'skip', 9, '[1,2]', 'WAITING', 1930267800000, NULL, NULL, 2, 0, 1930262400000, 0, 'ok', NULL, NULL, 0, 0, NULL, NULL, 0, 0, '{"calendar":"off","data":[1,2],"end_time":"2031-04-02T00:00:00Z","job":{"group":"ops","name":"export"},"key":{"group":"billing","name":"nightly"},"misfire_policy":"skip","priority":9,"repeat_count":7,"schedule":"0 30 2 ? * MON-FRI","start_time":"2031-03-03T00:00:00Z","time_zone":"Europe/Berlin"}'),
	('count', 'DEFAULT', 'count', 'DEFAULT', 'every 40s', 'UTC', 1930262400000, NULL, 3, NULL, 'smart', 1, NULL, 'WAITING', 1930262520000, 1930262480000, NULL, 3, 1, NULL, 0, 'count', NULL, NULL, 0, 3, 12, NULL, 0, 0, '{"calendar":null,"data":null,"end_time":null,"job":{"group":"DEFAULT","name":"count"},"key":{"group":"DEFAULT","name":"count"},"misfire_policy":"smart","priority":5,"repeat_count":3,"schedule":"every 40s","start_time":null,"time_zone":"UTC"}'),
	('retrying', 'DEFAULT', 'fail', 'DEFAULT', 'once', 'UTC', 1930262400000, NULL, NULL, NULL, 'smart', 5, NULL, 'WAITING', NULL, 1930262400000, NULL, 4, 0, NULL, 0, 'fail', NULL, NULL, 0, 1, 4, NULL, 0, 0, NULL),
	('complete', 'DEFAULT', 'doomed', 'DEFAULT', 'once', 'UTC', 1930262400000, NULL, NULL, NULL, 'smart', 5, NULL, 'COMPLETE', NULL, 1930262400000, NULL, 5, 0, NULL, 0, 'fail', NULL, NULL, 0, 1, 5, NULL, 0, 0, NULL),
	('timed-out', 'DEFAULT', 'slow', 'DEFAULT', 'once', 'UTC', 1930262400000, NULL, NULL, NULL, 'smart', 5, NULL, 'COMPLETE', NULL, 1930262400000, NULL, 6, 0, NULL, 0, 'sleep', NULL, NULL, 0, 1, 6, NULL, 0, 0, NULL),
	('skipped', 'DEFAULT', 'ok', 'DEFAULT', 'once', 'UTC', 1930261800000, NULL, NULL, NULL, 'skip', 5, NULL, 'COMPLETE', NULL, NULL, NULL, 7, 0, NULL, 0, 'ok', NULL, NULL, 0, 0, 2, 1930262400000, 0, 0, NULL),
	('retired', 'DEFAULT', 'quit', 'DEFAULT', 'every 1m', 'UTC', 1930262400000, NULL, NULL, 'off', 'smart', 5, NULL, 'COMPLETE', NULL, 1930262400000, NULL, 8, 0, NULL, 0, 'quit', NULL, NULL, 0, 1, 9, NULL, 0, 1, NULL),
	('cancelled', 'DEFAULT', 'cancelled', 'DEFAULT', 'once', 'UTC', 1930262400000, NULL, NULL, NULL, 'smart', 5, NULL, 'COMPLETE', NULL, 1930262400000, NULL, 9, 0, NULL, 0, 'sleep', NULL, NULL, 0, 1, 10, NULL, 0, 0, NULL),
	('restarted', 'DEFAULT', 'ok', 'DEFAULT', 'every 16m40s', 'UTC', 1930262410000, NULL, 2, NULL, 'smart', 5, NULL, 'WAITING', 1930263490000, 1930262490000, NULL, 10, 0, NULL, 0, 'ok', NULL, NULL, 80000, 1, 13, NULL, 0, 0, NULL),
	('sharded', 'DEFAULT', 'sharded', 'DEFAULT', 'once', 'UTC', 1930262490000, NULL, NULL, NULL, 'smart', 5, NULL, 'WAITING', NULL, 1930262490000, NULL, 11, 0, NULL, 0, 'sleep', NULL, NULL, 0, 1, 14, NULL, 0, 0, NULL),
	('blocked', 'DEFAULT', 'serial', 'DEFAULT', 'every 1h', 'UTC', 1930262500000, NULL, NULL, NULL, 'smart', 5, NULL, 'BLOCKED', 1930266100000, 1930262500000, NULL, 12, 0, NULL, 0, 'serial', 12, NULL, 0, 1, 23, NULL, 0, 0, NULL),
	('paused-blocked', 'DEFAULT', 'serial', 'DEFAULT', '@daily', 'UTC', 1930262500000, NULL, NULL, NULL, 'smart', 5, NULL, 'PAUSED_BLOCKED', 1930348800000, NULL, NULL, 13, 0, 1930262500000, 0, 'serial', 12, NULL, 0, 0, NULL, NULL, 0, 0, NULL),
	('acquired', 'DEFAULT', 'later', 'DEFAULT', 'once', 'UTC', 1930262501000, NULL, NULL, NULL, 'smart', 5, NULL, 'ACQUIRED', 1930262501000, NULL, NULL, 14, 0, 1930262500000, 0, 'later', NULL, 'dead-b4f87281bc', 0, 0, NULL, NULL, 0, 0, NULL),
	('paused', 'maintenance', 'ok', 'DEFAULT', 'every 1 month', 'UTC', 1930262500000, NULL, NULL, NULL, 'smart', 5, NULL, 'PAUSED', 1930262500000, NULL, NULL, 15, 0, 1930262500000, 0, 'ok', NULL, NULL, 0, 0, NULL, NULL, 0, 0, NULL),
	('error', 'DEFAULT', 'ok', 'DEFAULT', '@daily', 'Nowhere', 1930262500000, NULL, NULL, NULL, 'smart', 5, NULL, 'ERROR', NULL, NULL, 'time zone `Nowhere` is unknown; use an IANA name such as America/New_York or UTC', 16, 0, 1798910315644, 2, 'ok', NULL, NULL, 0, 0, NULL, NULL, 0, 0, NULL),
	('edited', 'DEFAULT', 'ok', 'DEFAULT', 'every 30m from 01:00 to 01:30 on MON', 'UTC', 1930262500000, NULL, NULL, NULL, 'smart', 5, NULL, 'WAITING', NULL, NULL, NULL, 17, 2, 1798910315647, 0, 'ok', NULL, NULL, 0, 0, NULL, NULL, 0, 0, NULL);

SELECT pg_catalog.setval('public.quartzite_jobs_job_id_seq', 14, false);

SELECT pg_catalog.setval('public.quartzite_run_ids', 25, false);

SELECT pg_catalog.setval('public.quartzite_triggers_trigger_id_seq', 18, false);

ALTER TABLE ONLY public.quartzite_finished_runs
    ADD CONSTRAINT quartzite_finished_runs_pkey PRIMARY KEY (run_id);

ALTER TABLE ONLY public.quartzite_firings
    ADD CONSTRAINT quartzite_firings_pkey PRIMARY KEY (firing_id);

ALTER TABLE ONLY public.quartzite_instances
    ADD CONSTRAINT quartzite_instances_pkey PRIMARY KEY (instance);

ALTER TABLE ONLY public.quartzite_jobs
    ADD CONSTRAINT quartzite_jobs_job_group_job_name_key UNIQUE (job_group, job_name);

ALTER TABLE ONLY public.quartzite_jobs
    ADD CONSTRAINT quartzite_jobs_pkey PRIMARY KEY (job_id);

ALTER TABLE ONLY public.quartzite_meta
    ADD CONSTRAINT quartzite_meta_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.quartzite_pending_runs
    ADD CONSTRAINT quartzite_pending_runs_pkey PRIMARY KEY (run_id);

ALTER TABLE ONLY public.quartzite_run_counts
    ADD CONSTRAINT quartzite_run_counts_pkey PRIMARY KEY (hour, outcome, slot);

ALTER TABLE ONLY public.quartzite_running_runs
    ADD CONSTRAINT quartzite_running_runs_pkey PRIMARY KEY (run_id);

ALTER TABLE ONLY public.quartzite_saved_states
    ADD CONSTRAINT quartzite_saved_states_pkey PRIMARY KEY (owner_id, shard);

ALTER TABLE ONLY public.quartzite_triggers
    ADD CONSTRAINT quartzite_triggers_pkey PRIMARY KEY (trigger_id);

ALTER TABLE ONLY public.quartzite_triggers
    ADD CONSTRAINT quartzite_triggers_trigger_group_trigger_name_key UNIQUE (trigger_group, trigger_name);

CREATE INDEX quartzite_calendars_name ON public.quartzite_calendars USING btree (calendar_name);

CREATE INDEX quartzite_finished_runs_firing ON public.quartzite_finished_runs USING btree (firing_id) WHERE (firing_id <> run_id);

CREATE INDEX quartzite_finished_runs_job ON public.quartzite_finished_runs USING btree (job_name, job_group, run_id);

CREATE INDEX quartzite_finished_runs_outcome ON public.quartzite_finished_runs USING btree (outcome, run_id) WHERE (outcome <> 'SUCCEEDED'::text);

CREATE INDEX quartzite_finished_runs_trigger ON public.quartzite_finished_runs USING btree (trigger_name, trigger_group, run_id);

CREATE INDEX quartzite_pauses_scope ON public.quartzite_pauses USING btree (scope, name);

CREATE INDEX quartzite_pending_runs_due ON public.quartzite_pending_runs USING btree (hold, handler, due_time, run_id);

CREATE INDEX quartzite_pending_runs_job ON public.quartzite_pending_runs USING btree (job_group, job_name, hold, due_time, firing_id);

CREATE INDEX quartzite_pending_runs_trigger ON public.quartzite_pending_runs USING btree (trigger_id, hold, due_time, firing_id);

CREATE INDEX quartzite_running_runs_interrupted ON public.quartzite_running_runs USING btree (instance) WHERE (interrupt IS NOT NULL);

CREATE INDEX quartzite_running_runs_job ON public.quartzite_running_runs USING btree (job_name, job_group);

CREATE INDEX quartzite_running_runs_trigger ON public.quartzite_running_runs USING btree (trigger_id);

CREATE INDEX quartzite_running_runs_trigger_key ON public.quartzite_running_runs USING btree (trigger_name, trigger_group);

CREATE INDEX quartzite_triggers_calendar ON public.quartzite_triggers USING btree (calendar_name) WHERE (calendar_name IS NOT NULL);

CREATE INDEX quartzite_triggers_due ON public.quartzite_triggers USING btree (job_handler, next_fire_time, priority DESC, trigger_id) WHERE ((next_fire_time IS NOT NULL) AND (trigger_state = ANY (ARRAY['WAITING'::text, 'ACQUIRED'::text])));

CREATE INDEX quartzite_triggers_edited ON public.quartzite_triggers USING btree (edit) WHERE (edit > 0);

CREATE INDEX quartzite_triggers_job ON public.quartzite_triggers USING btree (job_group, job_name);

CREATE INDEX quartzite_triggers_serial ON public.quartzite_triggers USING btree (serial_job, trigger_state, next_fire_time, priority DESC, trigger_id) WHERE (serial_job IS NOT NULL);

CREATE INDEX quartzite_triggers_state ON public.quartzite_triggers USING btree (trigger_state, trigger_id) WHERE (trigger_state <> 'WAITING'::text);

CREATE TRIGGER quartzite_changed AFTER INSERT OR DELETE OR UPDATE ON public.quartzite_jobs FOR EACH ROW WHEN ((current_setting('quartzite.own'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION public.quartzite_on_job_changed();

CREATE TRIGGER quartzite_deleted AFTER DELETE ON public.quartzite_pauses FOR EACH ROW WHEN ((current_setting('quartzite.own'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION public.quartzite_on_pause_written();

CREATE TRIGGER quartzite_deleted AFTER DELETE ON public.quartzite_triggers FOR EACH ROW WHEN ((current_setting('quartzite.own'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION public.quartzite_on_trigger_deleted();

CREATE TRIGGER quartzite_notify AFTER INSERT OR DELETE OR UPDATE ON public.quartzite_triggers FOR EACH STATEMENT WHEN ((current_setting('quartzite.own'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION public.quartzite_on_statement();

CREATE TRIGGER quartzite_truncated BEFORE TRUNCATE ON public.quartzite_calendars FOR EACH STATEMENT WHEN ((current_setting('quartzite.own'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION public.quartzite_on_truncate();

CREATE TRIGGER quartzite_truncated BEFORE TRUNCATE ON public.quartzite_jobs FOR EACH STATEMENT WHEN ((current_setting('quartzite.own'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION public.quartzite_on_truncate();

CREATE TRIGGER quartzite_truncated BEFORE TRUNCATE ON public.quartzite_pauses FOR EACH STATEMENT WHEN ((current_setting('quartzite.own'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION public.quartzite_on_truncate();

CREATE TRIGGER quartzite_truncated BEFORE TRUNCATE ON public.quartzite_triggers FOR EACH STATEMENT WHEN ((current_setting('quartzite.own'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION public.quartzite_on_truncate();

CREATE TRIGGER quartzite_written BEFORE INSERT OR DELETE OR UPDATE ON public.quartzite_calendars FOR EACH ROW WHEN ((current_setting('quartzite.own'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION public.quartzite_on_calendar_written();

CREATE TRIGGER quartzite_written BEFORE INSERT OR UPDATE ON public.quartzite_jobs FOR EACH ROW WHEN ((current_setting('quartzite.own'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION public.quartzite_on_job_written();

CREATE TRIGGER quartzite_written BEFORE INSERT OR UPDATE ON public.quartzite_pauses FOR EACH ROW WHEN ((current_setting('quartzite.own'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION public.quartzite_on_pause_written();

CREATE TRIGGER quartzite_written BEFORE INSERT OR UPDATE OF trigger_name, trigger_group, job_name, job_group, schedule, time_zone, start_time, end_time, repeat_count, calendar_name, misfire_policy, priority, job_data, trigger_state, next_fire_time, prev_fire_time, error ON public.quartzite_triggers FOR EACH ROW WHEN ((current_setting('quartzite.own'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION public.quartzite_on_trigger_written();
