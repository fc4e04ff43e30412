"""Coverage Stories, and the coverage of a Snapshot."""

from typing import Any

from app.domain.assets import AssetQuery, C, Kind, Publication
from app.domain.benchmarks.facets import TOPIC_GROUPS
from app.domain.coverage.ontology import DIMENSIONS, PATTERNS, SCENARIOS, TOPICS, Ontology
from app.domain.coverage.reports import Census, CoverageQuery, CoverageReport, axes_of, obstacle_to
from app.domain.coverage.stories import STORIES, FiledStory, PublishCoverageStories, StoryVersion
from app.domain.errors import Cause, Invalid, NotFound
from app.domain.ids import digest_of
from app.domain.paging import Page, Paging, cursor_at
from app.services import assets
from app.services.access.projects import get_benchmark, require_open_benchmark
from app.services.benchmarks.snapshots import get_snapshot, roster_of
from app.services.cache import compute
from app.services.runtime import Tx
from app.storage import assets as stored_assets


async def current_ontology(tx: Tx, project: str) -> Ontology:
    tx.actor.require("viewer", project)
    digests: list[list[str]] = []

    async def declared(kind: Kind[C, Any]) -> list[C]:
        stamps = await stored_assets.in_force(tx, project, kind)
        digests.append([stamp.digest for stamp in stamps])
        return await stored_assets.contents(tx, kind, [s.id for s in stamps]) if stamps else []

    return Ontology(
        dimensions=await declared(DIMENSIONS),
        topics=await declared(TOPICS),
        topic_groups=await declared(TOPIC_GROUPS),
        scenarios=await declared(SCENARIOS),
        patterns=await declared(PATTERNS),
        digest=digest_of(digests),
    )


async def publish_stories(
    tx: Tx, project: str, benchmark: str, batch: PublishCoverageStories
) -> Publication:
    tx.actor.require("editor", project)
    await require_open_benchmark(tx, project, benchmark)
    ontology = await current_ontology(tx, project)
    causes = [
        Cause(
            location=f"coverage_stories[{row}].requirements[{place}].for_each",
            code="uncountable_requirement",
            message=reason,
        )
        for row, story in enumerate(batch.coverage_stories)
        for place, requirement in enumerate(story.requirements)
        if (reason := obstacle_to(requirement, axes_of(requirement, ontology)))
    ]
    if causes:
        raise Invalid.of(causes)
    filed = [FiledStory.of(s, key=f"{benchmark}/{s.key}") for s in batch.coverage_stories]
    publication = await assets.publish(tx, project, STORIES, filed, batch)
    for item, story in zip(publication.items, batch.coverage_stories, strict=True):
        item["key"] = story.key
    return publication


def _shown(story: StoryVersion) -> StoryVersion:
    return story.but(key=story.key.partition("/")[2])


async def get_story(tx: Tx, project: str, benchmark: str, ref: str) -> StoryVersion:
    """A key's newest version, or the exact version with an id."""
    tx.actor.require("viewer", project)
    for name in (f"{benchmark}/{ref}", ref):
        story = await stored_assets.find(tx, project, STORIES, name)
        if story and story.key.startswith(f"{benchmark}/"):
            return _shown(story)
    raise NotFound(STORIES.noun, ref)


async def list_stories(
    tx: Tx, project: str, benchmark: str, query: AssetQuery
) -> Page[StoryVersion]:
    await get_benchmark(tx, project, benchmark)
    # In key order, a Benchmark's Stories stand together after its prefix.
    prefix = f"{benchmark}/"
    cursor = cursor_at(max(query.after(str) or "", prefix))
    page = await assets.page(tx, project, STORIES, query.but(cursor=cursor))
    own = [_shown(story) for story in page.items if story.key.startswith(prefix)]
    return Page(items=own, next_cursor=page.next_cursor if len(own) == len(page.items) else None)


async def story_history(
    tx: Tx, project: str, benchmark: str, ref: str, paging: Paging
) -> Page[StoryVersion]:
    story = await get_story(tx, project, benchmark, ref)
    page = await assets.history(tx, project, STORIES, story.id, paging)
    return page.but(items=[_shown(version) for version in page.items])


async def retire_story(
    tx: Tx, project: str, benchmark: str, ref: str, note: str | None
) -> StoryVersion:
    story = await get_story(tx, project, benchmark, ref)
    return _shown(await assets.decide(tx, project, STORIES, story.id, "retired", note))


async def report_coverage(tx: Tx, snapshot_id: str, query: CoverageQuery) -> CoverageReport:
    snapshot = await get_snapshot(tx, snapshot_id)
    project, benchmark = snapshot.project, snapshot.benchmark
    if query.story:
        stories = [await get_story(tx, project, benchmark, query.story)]
    else:
        stamps = await stored_assets.in_force(tx, project, STORIES)
        ids = [stamp.id for stamp in stamps if stamp.key.startswith(f"{benchmark}/")]
        stories = [_shown(story) for story in await stored_assets.revisions(tx, STORIES, ids)]
    roster, ontology = await roster_of(tx, snapshot), await current_ontology(tx, project)
    return await compute(
        True, lambda: Census(roster, ontology, query.limit).report(snapshot.id, stories)
    )
