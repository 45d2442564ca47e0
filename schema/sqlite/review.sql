-- Run after the logic has been restored. Anything may have been edited unseen while it was away.

INSERT INTO quartzite_call_tidy_pause (id) SELECT pause_id FROM quartzite_pauses WHERE pause_key IS NULL;
UPDATE quartzite_jobs SET revision = revision + 1, is_acyclic = 0 WHERE is_acyclic;
INSERT OR REPLACE INTO quartzite_calendar_versions (calendar_name, version)
SELECT calendar_name, random() FROM (SELECT calendar_name FROM quartzite_calendars UNION SELECT calendar_name FROM quartzite_calendar_versions);
INSERT INTO quartzite_call_follow_up (subject) VALUES ('all_triggers'), ('all_runs'), ('chains');
