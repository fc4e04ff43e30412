"""The whole schema. Importing an area's module adds its tables to `metadata`."""

from app.storage.tables import (  # noqa: F401
    access,
    agents,
    assets,
    audits,
    benchmarks,
    coverage,
    evaluation,
    experts,
    goals,
    harnesses,
    images,
    judge_comparisons,
    metadata,
    models,
    runs,
    webhooks,
    work,
)

__all__ = ["metadata"]
