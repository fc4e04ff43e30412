"""Fixing what a new Contribution shows: Case revisions, screens, responses and Rubrics."""

import secrets
from collections.abc import Iterator, Sequence
from typing import Any

from app.domain.assets import Kind, R
from app.domain.benchmarks.cases import CASES
from app.domain.benchmarks.layout import Layout
from app.domain.errors import Invalid
from app.domain.experts.contributions import NewContribution, naming
from app.domain.experts.review_screens import COMPARISON_DIRECTIONS, REVIEW_SCREENS
from app.domain.experts.tasks import ExpertTask, NewExpertTask, ResponseSource, TaskItem
from app.services.assets import select
from app.services.benchmarks.versions import layout_of
from app.services.runtime import Tx
from app.storage import assets, results, runs, trials


async def pin_tasks(tx: Tx, project: str, benchmark: str, new: NewContribution) -> list[ExpertTask]:
    stamps = await select(tx, project, CASES, new.cases) if new.cases else []
    named = {
        ref: TaskItem(case_id=stamp.id, key=stamp.key)
        for stamp in stamps
        for ref in (stamp.key, stamp.id)
    }
    closing = [] if new.tasks[-1].type == "checkpoint" else [NewExpertTask(type="checkpoint")]
    tasks, prose = [], list(_prose(new))
    for row, asked in enumerate([*new.tasks, *closing]):
        where = f"tasks[{row}]"
        items = _chosen_items(asked, asked.cases or new.cases, named, where)
        sources = []
        for ref in asked.runs or ([asked.run] if asked.run else []):
            at = f"{where}.{'runs' if asked.runs else 'run'}"
            sources.append(source := await _source(tx, project, benchmark, ref, at))
            items = await _placed(tx, source, items, at)
        if asked.run:
            items = _with_pairs(await layout_of(tx, sources[0].version_id), items, asked, where)
        if asked.runs:
            if sources[0] == sources[1]:
                raise Invalid.at(f"{where}.runs", "same_run", "Name two different Runs or Trials.")
            items = _shuffled(items)
        screen = await _in_force(
            tx, project, REVIEW_SCREENS, asked.review_screen, f"{where}.review_screen"
        )
        direction = await _in_force(
            tx, project, COMPARISON_DIRECTIONS, asked.direction, f"{where}.direction"
        )
        prose += [(f"{where}.review_screen", screen.guidance or "")] if screen else []
        if direction:
            prose.append((f"{where}.direction", f"{direction.question}\n{direction.guidance}"))
        task = ExpertTask(
            number=row + 1,
            type=asked.type,
            title=asked.title or asked.type.replace("_", " ").capitalize(),
            instructions=asked.instructions,
            questions=asked.questions or [],
            review_screen_id=screen.id if screen else None,
            direction_id=direction.id if direction else None,
            sources=sources,
            items=items,
        )
        tasks.append(task)
    _refuse_candidates_names(prose, tasks)
    return tasks


def _chosen_items(
    asked: NewExpertTask, refs: Sequence[str], named: dict[str, TaskItem], where: str
) -> list[TaskItem]:
    if asked.type == "checkpoint":
        return []
    if stray := [ref for ref in refs if ref not in named]:
        message = f"{stray[0]!r} is not among the Contribution's `cases`. Add it there."
        raise Invalid.at(f"{where}.cases", "unknown_case", message)
    if not refs and asked.type in ("case_review", "comparison"):
        raise Invalid.at("cases", "cases_required", f"Choose the Cases for {where}.")
    return list({named[ref].key: named[ref] for ref in refs}.values())


async def _in_force(
    tx: Tx, project: str, kind: Kind[Any, R], ref: str | None, where: str
) -> R | None:
    if ref is None:
        return None
    found = await assets.find(tx, project, kind, ref, "approved")
    found = found or await assets.find(tx, project, kind, ref)
    if found is None or (found.status != "approved" and found.id != ref):
        raise Invalid.at(where, "unknown_key", f"The Project has no {kind.noun} {ref!r} in force.")
    return found


async def _source(tx: Tx, project: str, benchmark: str, ref: str, where: str) -> ResponseSource:
    """A Trial, or a Run's first."""
    found = await trials.get_many(tx, [ref]) or (await trials.of_runs(tx, [ref]))[ref]
    version = (await layout_of(tx, found[0].version_id)).version if found else None
    if version is None or (version.project, version.benchmark) != (project, benchmark):
        raise Invalid.at(where, "unknown_run", f"This Benchmark has no Run or Trial {ref!r}.")
    run = await runs.get(tx, found[0].run_id)
    return ResponseSource(
        trial_id=found[0].id, run_id=run.id, version_id=version.id, candidate=run.candidate.name
    )


async def _placed(
    tx: Tx, source: ResponseSource, items: Sequence[TaskItem], where: str
) -> list[TaskItem]:
    """The items, each with the position of its response in the source."""
    roster = (await layout_of(tx, source.version_id)).roster
    answered = set((await results.positions(tx, source.trial_id))[0].tolist())
    for item in items:
        position = roster.by_key.get(item.key)
        if position is None or position not in answered:
            message = f"{source.trial_id} has no response to {item.key!r}. Leave that Case out."
            raise Invalid.at(where, "no_response", message)
        if roster.ids[position] != item.case_id:
            message = (
                f"{source.trial_id} answered another revision of {item.key!r}. "
                f"Choose that one, {roster.ids[position]}, in `cases`."
            )
            raise Invalid.at(where, "different_revision", message)
    return [item.but(positions=[*item.positions, roster.by_key[item.key]]) for item in items]


def _with_pairs(
    layout: Layout, items: Sequence[TaskItem], asked: NewExpertTask, where: str
) -> list[TaskItem]:
    standard = layout.standard
    if stray := [key for key in asked.rubrics or () if key not in standard.rubric_by_key]:
        message = f"{layout.version.name} has no Rubric {stray[0]!r}."
        raise Invalid.at(f"{where}.rubrics", "unknown_key", message)
    wanted = set(standard.rubric_keys if asked.rubrics is None else asked.rubrics)

    def pairs_of(item: TaskItem) -> dict[str, int]:
        pairs = layout.by_case[item.positions[0]]
        return {
            standard.rubric_ids[rubric]: int(pair)
            for pair, rubric in zip(pairs, layout.pairs.rubrics[pairs], strict=True)
            if standard.rubric_keys[rubric] in wanted
        }

    return [item.but(pairs=pairs_of(item)) for item in items]


def _shuffled(items: Sequence[TaskItem]) -> list[TaskItem]:
    """Each source is on the left half of the time, so that a liking for one side cancels out."""
    first = secrets.randbelow(2)
    swaps = [(first + place) % 2 == 1 for place in range(len(items))]
    secrets.SystemRandom().shuffle(swaps)
    return [item.but(swapped=swapped) for item, swapped in zip(items, swaps, strict=True)]


def _refuse_candidates_names(prose: Sequence[tuple[str, str]], tasks: Sequence[ExpertTask]) -> None:
    names = naming({source.candidate for task in tasks for source in task.sources})
    for location, text in prose:
        if found := names.search(text):
            message = f"This names the candidate {found[0]!r}, and the review is blind. Reword it."
            raise Invalid.at(location, "names_candidate", message)


def _prose(new: NewContribution) -> Iterator[tuple[str, str]]:
    yield "title", new.title
    yield "objective", new.objective
    for row, attachment in enumerate(new.attachments):
        yield f"attachments[{row}]", f"{attachment.name}\n{attachment.text}"
    for row, task in enumerate(new.tasks):
        asked = [text for q in task.questions or () for text in (q.prompt, *q.choices)]
        yield f"tasks[{row}]", "\n".join([task.title or "", task.instructions or "", *asked])
