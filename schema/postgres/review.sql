-- Run after the logic has been restored. Anything may have been edited unseen while it was away.

SET LOCAL quartzite.own = on;
UPDATE quartzite_pauses p
SET (scope, name, pause_key, job_group, job_name) = (SELECT scope, name, pause_key, job_group, job_name FROM quartzite_tidy_pause(p))
WHERE pause_key IS NULL;
UPDATE quartzite_jobs SET is_acyclic = 0 WHERE is_acyclic = 1;
INSERT INTO quartzite_calendar_versions (calendar_name, version)
SELECT calendar_name, (random() * 9e18)::BIGINT
FROM (SELECT calendar_name FROM quartzite_calendars UNION SELECT calendar_name FROM quartzite_calendar_versions) calendars
ON CONFLICT (calendar_name) DO UPDATE SET version = excluded.version;
SELECT quartzite_follow_up(subject, '', '') FROM unnest(ARRAY['all_triggers', 'all_runs', 'chains']) AS subject;
NOTIFY quartzite;
