"""What limits model calls: providers' concurrency and Projects' budgets."""

import sqlalchemy as sa

from app.storage.tables import Key, Moment, metadata, project_column, required

provider_shares = sa.Table(
    "provider_shares",
    metadata,
    sa.Column("provider", Key, primary_key=True),
    sa.Column("holder", Key, primary_key=True),
    required("slots", sa.Integer),
    required("paused_until", Moment),
    required("expires_at", Moment),
)

budgets = sa.Table(
    "budgets",
    metadata,
    project_column(primary_key=True),
    required("budget", sa.JSON),
)

model_usage = sa.Table(
    "model_usage",
    metadata,
    project_column(primary_key=True),
    sa.Column("month", sa.Date, primary_key=True),
    required("calls", sa.BigInteger),
    required("tokens", sa.BigInteger),
    required("cost", sa.Double),
)
