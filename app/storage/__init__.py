"""Tables and all SQL, as plain functions grouped by noun."""
