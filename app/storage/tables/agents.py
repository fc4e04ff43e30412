"""Project Memos. They are apart from the assets, which prompts and agents' tools read."""

import sqlalchemy as sa

from app.storage.tables import Moment, metadata, project_column, required

memos = sa.Table(
    "memos",
    metadata,
    project_column(primary_key=True),
    required("text", sa.Text),
    required("author", sa.Text),
    required("updated_at", Moment),
)
