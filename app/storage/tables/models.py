"""What limits model calls: providers' concurrency and Projects' budgets."""

import sqlalchemy as sa

from app.storage.tables import Json, Key, Moment, metadata, project_column, required

provider_shares = sa.Table(
    "provider_shares",
    metadata,
    sa.Column("provider", Key, primary_key=True),
    sa.Column("holder", Key, primary_key=True),
    required("slots", sa.Integer),
    # Seconds that the provider's rate limit still had to last when the row was written.
    required("pause", sa.Double),
    # Rises with every write, which shows that the holder lives without asking any clock.
    required("renewals", sa.BigInteger),
)

budgets = sa.Table(
    "budgets",
    metadata,
    project_column(primary_key=True),
    required("budget", Json),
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

# What one process has used and reserved since it began to call. When it has no more calls to
# make, the row is added to `model_usage`.
budget_reservations = sa.Table(
    "budget_reservations",
    metadata,
    project_column(primary_key=True),
    sa.Column("holder", Key, primary_key=True),
    required("month", sa.Date),
    required("calls", sa.BigInteger),
    required("tokens", sa.BigInteger),
    required("cost", sa.Double),
    required("reserved_calls", sa.BigInteger),
    required("reserved_tokens", sa.BigInteger),
    required("reserved_cost", sa.Double),
    required("renewed_at", Moment),
)
