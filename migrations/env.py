"""Alembic's entry point. `trialbook migrate` calls it with an open transaction."""

from alembic import context

from app.storage.tables import all_tables

context.configure(connection=context.config.attributes["connection"], target_metadata=all_tables())
context.run_migrations()
