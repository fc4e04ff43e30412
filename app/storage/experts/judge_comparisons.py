"""Judge comparisons, and what their contenders answered."""

from collections.abc import Collection, Sequence

import numpy as np
import sqlalchemy as sa

from app.domain.errors import NotFound
from app.domain.evaluation.outcomes import FAIL, JUDGE_ERROR, PASS, PENDING
from app.domain.experts.judge_comparisons import ContenderAnswer, JudgeComparison, PinnedLabels
from app.domain.experts.judge_rankings import Answers
from app.domain.ids import new_id
from app.domain.paging import Page, Paging
from app.storage import notifications
from app.storage.database import Db
from app.storage.queries import among, paginate
from app.storage.tables.judge_comparisons import contender_answers as answers
from app.storage.tables.judge_comparisons import judge_comparisons as comparisons

_COLUMNS = comparisons.c[tuple(JudgeComparison.model_fields)]
_ADD_ANSWERS = sa.text(
    """INSERT INTO contender_answers
            (comparison_id, contender, item, passed, value, rationale, tokens, cost, seconds)
        SELECT :comparison, :contender, * FROM unnest(
            CAST(:item AS int[]), CAST(:passed AS bool[]), CAST(:value AS float8[]),
            CAST(:rationale AS bytea[]), CAST(:tokens AS bigint[]), CAST(:cost AS float8[]),
            CAST(:seconds AS float8[]))
        ON CONFLICT DO NOTHING"""
)


async def add(db: Db, **values: object) -> JudgeComparison:
    statement = comparisons.insert().values(id=new_id("jcmp"), state="running", causes={}, **values)
    return JudgeComparison.of((await db.execute(statement.returning(*_COLUMNS))).mappings().one())


async def get(db: Db, comparison_id: str, *, lock: bool = False) -> JudgeComparison:
    select = sa.select(*_COLUMNS).filter_by(id=comparison_id)
    if lock:
        select = select.with_for_update(key_share=True)
    if row := (await db.execute(select)).mappings().first():
        return JudgeComparison.of(row)
    raise NotFound("judge comparison", comparison_id)


async def save(db: Db, comparison: JudgeComparison) -> None:
    changes = {"state": comparison.state, "causes": comparison.causes}
    await db.execute(comparisons.update().filter_by(id=comparison.id).values(changes))
    if comparison.state != "running":
        await notifications.notify(db, comparison.id)


async def page(db: Db, version_id: str, paging: Paging) -> Page[JudgeComparison]:
    select = sa.select(*_COLUMNS).filter_by(version_id=version_id)
    return await paginate(
        db, JudgeComparison.of, select, comparisons.c.id, paging, newest_first=True
    )


async def pinned_labels(db: Db, comparison_id: str) -> PinnedLabels:
    select = sa.select(comparisons.c.pinned_labels).filter_by(id=comparison_id)
    return PinnedLabels.of(await db.scalar(select))


async def count_tried(db: Db, project: str, rubric_keys: Sequence[str]) -> int:
    """Count the different contenders that the Project has tried on any of these Rubrics."""
    query = sa.text(
        """SELECT count(DISTINCT digest) FROM judge_comparisons, unnest(contender_digests) AS digest
           WHERE project = :project AND EXISTS (
               SELECT unnest(rubric_keys) INTERSECT SELECT unnest(CAST(:keys AS text[])))"""
    )
    return int(await db.scalar(query, {"project": project, "keys": rubric_keys}))


async def add_answers(
    db: Db, comparison_id: str, contender: int, batch: Sequence[ContenderAnswer]
) -> None:
    columns = dict(zip(ContenderAnswer._fields, zip(*batch, strict=True), strict=True))
    columns["rationale"] = tuple(answer.rationale.encode(errors="replace") for answer in batch)
    await db.execute(_ADD_ANSWERS, {"comparison": comparison_id, "contender": contender, **columns})


async def answered(db: Db, comparison_id: str, contender: int) -> list[int]:
    """List the items for which a contender has a verdict or a judge error."""
    select = sa.select(sa.func.array_agg(answers.c.item))
    found = await db.scalar(select.filter_by(comparison_id=comparison_id, contender=contender))
    return found or []


async def read_answers(db: Db, comparison: JudgeComparison, items: int) -> Answers:
    outcome = sa.case({True: PASS, False: FAIL}, value=answers.c.passed, else_=JUDGE_ERROR)
    measured = answers.c["value", "tokens", "cost", "seconds"]
    columns = map(sa.func.array_agg, (answers.c.contender, answers.c.item, outcome, *measured))
    select = sa.select(*columns).where(answers.c.comparison_id == comparison.id)
    rows, places, *fields = (await db.execute(select)).one()
    shape = len(comparison.contenders), items
    # One table of floats holds every field. The first is the outcome.
    read = np.full((len(fields), *shape), np.nan)
    read[0] = PENDING
    if rows:
        read[:, rows, places] = np.array(fields, np.float64)
    return Answers(read[0].astype(np.uint8), *read[1:])


async def rationales(
    db: Db, comparison_id: str, wanted: Collection[tuple[int, int]]
) -> dict[tuple[int, int], str]:
    """Read the rationale or the error of at least these contenders and items."""
    select = sa.select(*answers.c["contender", "item", "rationale"]).where(
        answers.c.comparison_id == comparison_id,
        among(answers.c.contender, {contender for contender, _ in wanted}),
        among(answers.c.item, {item for _, item in wanted}),
    )
    return {(contender, item): text.decode() for contender, item, text in await db.execute(select)}


async def drop_errors(db: Db, comparison_id: str) -> None:
    await db.execute(answers.delete().filter_by(comparison_id=comparison_id, passed=None))
