"""Coverage Stories, which are stored among a Project's assets under their Benchmark's key."""

from app.domain.assets import AssetQuery, Publication
from app.domain.coverage.reports import axes_of, why_uncountable
from app.domain.coverage.stories import STORIES, FiledStory, PublishCoverageStories, StoryVersion
from app.domain.errors import Cause, Invalid, NotFound
from app.domain.paging import Page, Paging, cursor_at
from app.services import assets
from app.services.access.projects import require_open_benchmark
from app.services.coverage.ontology import current_ontology
from app.services.runtime import Tx
from app.storage import assets as stored_assets
from app.storage.benchmarks import benchmarks


async def publish_stories(
    tx: Tx, project: str, benchmark: str, batch: PublishCoverageStories
) -> Publication:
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
        if (reason := why_uncountable(requirement, axes_of(requirement, ontology)))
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
    for name in (f"{benchmark}/{ref}", ref):
        story = await stored_assets.find(tx, project, STORIES, name)
        if story and story.key.startswith(f"{benchmark}/"):
            return _shown(story)
    raise NotFound(STORIES.noun, ref)


async def list_stories(
    tx: Tx, project: str, benchmark: str, query: AssetQuery
) -> Page[StoryVersion]:
    await benchmarks.get(tx, project, benchmark)
    # In key order, a Benchmark's Stories are consecutive and follow its prefix.
    prefix = f"{benchmark}/"
    cursor = cursor_at(max(query.after(str) or "", prefix))
    page = await stored_assets.page(tx, project, STORIES, query.but(cursor=cursor))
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


async def stories_in_force(tx: Tx, project: str, benchmark: str) -> list[StoryVersion]:
    headers = await stored_assets.in_force(tx, project, STORIES)
    ids = [header.id for header in headers if header.key.startswith(f"{benchmark}/")]
    return [_shown(story) for story in await stored_assets.revisions(tx, STORIES, ids)]
