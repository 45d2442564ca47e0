-- Runs after logic.sql has been restored, in the same transaction, since any row may have been edited
-- while the logic was missing. It runs as a person's statements do, with the SQL triggers in force.

-- A row with no next time that has never fired may have been inserted meanwhile.
UPDATE quartzite_triggers
SET edit = coalesce(edit, CASE WHEN next_fire_time IS NULL AND firings = 0 AND retired = 0 AND trigger_state <> 'COMPLETE' THEN 'new' ELSE 'check' END);
-- Entering a standing pause again applies it.
INSERT INTO quartzite_pauses (scope, name) SELECT scope, name FROM quartzite_pauses;
