"""Finding the corrections that carry over to identical results."""

from collections.abc import Collection, Sequence

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.benchmarks.standards import RUBRICS
from app.domain.evaluation.corrections import PairCorrections, StoredCorrection, asks_the_same
from app.services.cache import cached
from app.storage import assets
from app.storage.database import Db
from app.storage.evaluation import corrections
from app.storage.runs import results


async def corrections_for(
    db: Db, pair_index: PairIndex, trial_ids: Sequence[str], among: Collection[int] | None = None
) -> dict[tuple[str, int], StoredCorrection]:
    """Find, by Trial and pair, the newest correction made anywhere on an identical result."""
    if not trial_ids or not (by_pair := await _corrections_by_pair(db, pair_index)):
        return {}
    pairs = by_pair.keys() if among is None else by_pair.keys() & among
    places = {
        (t, pair): (t, int(pair_index.pairs.cases[pair])) for t in trial_ids for pair in pairs
    }
    digests = await results.digests(db, set(places.values())) if places else {}
    return {
        (trial_id, pair): correction
        for (trial_id, pair), place in places.items()
        if (correction := by_pair[pair].correction_of(digests.get(place)))
    }


async def _corrections_by_pair(db: Db, pair_index: PairIndex) -> dict[int, PairCorrections]:
    async def load() -> dict[int, PairCorrections]:
        held, case_index = set(pair_index.rubric_table.rubric_ids), pair_index.case_index
        made = await corrections.made_in(db, pair_index.version.project)
        if not (
            made := [c for c in made if c.rubric_id in held and c.case_key in case_index.by_key]
        ):
            return {}
        ids = list({each.rubric_id for each in made})
        rubrics = dict(zip(ids, await assets.contents(db, RUBRICS, ids), strict=True))
        revised = {c.case_id: case_index.ids[case_index.by_key[c.case_key]] for c in made}
        ids = list({i for old, new in revised.items() if old != new for i in (old, new)})
        cases = dict(zip(ids, await assets.documents(db, ids), strict=True))
        digests = await results.digests(db, {(each.trial_id, each.position) for each in made})
        found: dict[int, PairCorrections] = {}
        for each in made:
            rubric, old, new = rubrics[each.rubric_id], each.case_id, revised[each.case_id]
            pair = pair_index.find_pair(case_index.by_key[each.case_key], rubric.key)
            if pair is not None and (old == new or asks_the_same(cases[old], cases[new], rubric)):
                reading = digests[each.trial_id, each.position].read_by(rubric)
                found.setdefault(pair, PairCorrections(rubric, {})).by_reading[reading] = each
        return found

    if not (count := await corrections.count_made(db, pair_index.version.project)):
        return {}
    return await cached(("corrections", pair_index.version.id, count), load, lambda _: 1500 * count)
