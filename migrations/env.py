"""Alembic's entry point. `trialbook migrate` calls it with an open transaction."""

from alembic import context

from app.storage.schema import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
