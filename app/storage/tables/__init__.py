"""The tables, in a module for each area. `app.storage.schema` imports them all.

A table's `info` says what may change: `append_only`, or `mutable` with the columns that can.
Migrations back both with triggers. `path` names the URL parameter that holds its ids, and its noun.
"""

from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()

# Keys and ids sort by code point, whatever the server's locale.
Key = sa.Text(collation="C")
Moment = sa.DateTime(timezone=True)
# `json` keeps the order of keys and U+0000, which `jsonb` does not. None is stored as SQL's NULL.
Json = sa.JSON(none_as_null=True)


def required(name: str, *args: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *args, nullable=False, **options)


def id_column() -> sa.Column[Any]:
    return sa.Column("id", Key, primary_key=True)


def serial(name: str = "id", **options: Any) -> sa.Column[Any]:
    return required(name, sa.BigInteger, sa.Identity(), **options)


def belongs_to(name: str, target: str, **options: Any) -> sa.Column[Any]:
    """Make a reference that a Project's purge follows."""
    options.setdefault("nullable", False)
    return sa.Column(name, Key, sa.ForeignKey(target, ondelete="CASCADE"), **options)


def project_column(**options: Any) -> sa.Column[Any]:
    return belongs_to("project", "projects.key", **options)


def created_at() -> sa.Column[Any]:
    return required("created_at", Moment, server_default=sa.func.now())


def authorship() -> tuple[sa.Column[Any], ...]:
    return required("author", sa.Text), created_at()
