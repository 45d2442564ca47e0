-- Runs after logic.sql has been restored, in the same transaction, since any row may have been edited
-- while the logic was missing. It runs as a person's statements do, with the SQL triggers in force.

UPDATE quartzite_triggers SET edit = coalesce(edit, 'check');
