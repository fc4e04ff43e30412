"""The way in: a connection to a Trialbook server."""

import asyncio
import inspect
import weakref
from collections.abc import Iterable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from trialbook import defining
from trialbook.cases import Function
from trialbook.client.applying import create_project
from trialbook.client.connection import connect
from trialbook.client.definitions import Definition
from trialbook.client.errors import TrialbookError
from trialbook.client.git import LOCK_SUFFIX
from trialbook.client.http import segment
from trialbook.client.lock_file import LockFile, is_in_ci
from trialbook.client.names import find_run, find_version, is_issued, version_for, version_path
from trialbook.client.plans import announce, run_plan
from trialbook.client.reporting import PlainReporter
from trialbook.defining import Defined, Defining, Items
from trialbook.encoding import mappings, plain_metadata
from trialbook.evaluation.evaluating import Evaluation
from trialbook.evaluation.jobs import Aggregation, Job, Scorers
from trialbook.evaluation.threads import block_on, in_thread
from trialbook.gates import Gate
from trialbook.judges import JudgeComparison, follow
from trialbook.responses import Answers, File, import_files, submit_answers
from trialbook.runs import WAIT, Run, Session, evaluated_run


class Trialbook:
    """A Trialbook server.

    The URL and the token come from TRIALBOOK_URL and TRIALBOOK_TOKEN, or else from what
    `trialbook login` or `trialbook serve` saved. A server that stops answering is tried again for
    `patience` seconds.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        progress: bool = True,
        patience: float = 300,
    ) -> None:
        # pytest would print the arguments of a frame that it shows.
        __tracebackhide__ = True
        self._client = client = connect(url, token, patience)
        self._reporter = PlainReporter(shows_progress=progress)
        self._session = Session(client, self._reporter, self._on_gate)
        # Runs go on using the connections, so they close only when the last of those is gone.
        weakref.finalize(self._session, client.close)

    def __repr__(self) -> str:
        return f"Trialbook({self._client.url!r})"

    def evaluate(
        self,
        version: str,
        function: Function,
        *,
        candidate: str,
        revision: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        trials: int = 1,
        aggregation: Aggregation = "mean",
        concurrency: int = 4,
        timeout: float = 120,
        scorers: Scorers = (),
        resume: bool | str = False,
        trace: object = False,
        use_for_score: bool = False,
        wait: float = WAIT,
    ) -> Run:
        """Ask a plain or async function every Case, and return the scored Run.

        `version` is as in `shop/main` or `shop/main@3`, and `revision` is by default the git
        commit. An exception, or taking over `timeout` seconds, is that Case's failure. `scorers`
        take `(case, result)`, get `case.reference`, and are named for `reported` Rubrics. With
        `resume`, an interrupted Run is asked only the Cases that it lacks. `trace` is True, or
        a tracer provider, to record each call's OpenTelemetry spans as its trajectory and usage.
        """
        job = Job(
            *(version, function, candidate, revision, metadata, trials, aggregation),
            *(concurrency, timeout, scorers, resume, use_for_score, trace),
        )
        evaluation = Evaluation(self._client, job, self._reporter)
        with evaluation.sending():
            block_on(evaluation.answer())
        return self._scored(evaluation, wait)

    async def aevaluate(
        self,
        version: str,
        function: Function,
        *,
        candidate: str,
        revision: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        trials: int = 1,
        aggregation: Aggregation = "mean",
        concurrency: int = 4,
        timeout: float = 120,
        scorers: Scorers = (),
        resume: bool | str = False,
        trace: object = False,
        use_for_score: bool = False,
        wait: float = WAIT,
    ) -> Run:
        """`evaluate` on the running event loop, whose clients an async function can then use."""
        job = Job(
            *(version, function, candidate, revision, metadata, trials, aggregation),
            *(concurrency, timeout, scorers, resume, use_for_score, trace),
        )
        prepare = partial(Evaluation, self._client, job, self._reporter)
        evaluation = await asyncio.wrap_future(in_thread(prepare))
        with evaluation.sending():
            await evaluation.answer()
        return await asyncio.wrap_future(in_thread(partial(self._scored, evaluation, wait)))

    def _scored(self, evaluation: Evaluation, wait: float) -> Run:
        run_id, trials = str(evaluation.writer.run_id), list(evaluation.writer.trials.values())
        try:
            run = evaluated_run(self._session, evaluation.version, run_id, trials, wait)
        except BaseException:
            self._reporter.note(
                f"Every result is stored. To read them: Trialbook().run({run_id!r})"
            )
            raise
        if failed := sum(trial["counts"]["failed"] for trial in trials):
            total = sum(trial["counts"]["submitted"] for trial in trials)
            self._reporter.note(
                f"{failed:,} of {total:,} calls gave no response, and the score leaves their Cases "
                f"out. See run.failures(), or {run.url}"
            )
        return run

    def submit(
        self,
        version: str,
        *responses: Answers | File,
        candidate: str,
        revision: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        aggregation: Aggregation = "mean",
        allow_partial: bool = False,
        use_for_score: bool = False,
        wait: float = WAIT,
        **file_options: Any,
    ) -> Run:
        """Score responses that exist already: for each Trial, a mapping by Case key, or a file.

        A mapping's values are responses, Results or exceptions. The server reads a file, with
        `file_options` such as `response_column`.
        """
        mappings = [each for each in responses if isinstance(each, Mapping)]
        files = [each for each in responses if isinstance(each, str | PathLike)]
        if not responses or len(responses) not in (len(mappings), len(files)):
            raise TrialbookError("Give mappings from Case keys to responses, or else files' paths.")
        if mappings and file_options:
            raise TrialbookError(f"{next(iter(file_options))!r} is no option, except for a file.")
        client, found = self._client, find_version(self._client, version)
        plan = run_plan(
            candidate,
            revision,
            plain_metadata(metadata),
            aggregation,
            use_for_score=use_for_score,
            option_prefix="",
        )
        plan["planned_trials"] = len(responses)
        announce(client, found, plan, self._reporter, 'revision="v2"')
        if mappings:
            run_id = submit_answers(client, found, plan, mappings, allow_partial)
        else:
            options = file_options | {"allow_partial": allow_partial}
            run_id = import_files(client, found, plan, files, options)
        return Run(self._session, found, client.get(f"/runs/{run_id}")).wait(wait)

    def run(self, name: str, version: str | None = None) -> Run:
        """Find a Run by its id or, within a Version, by `candidate` or `candidate@revision`."""
        if version is None and not is_issued(name):
            raise TrialbookError(f"To find {name!r}, name its Version too, as in shop/main.")
        found = version_for(self._client, [name], version)
        named = find_run(self._client, found, name)
        named.require_whole()
        if named.caution:
            self._reporter.note(named.caution)
        return Run(self._session, found, named.run, named.caution)

    def define(
        self,
        benchmark: str,
        *,
        cases: Items | File,
        rubrics: Items,
        policies: Items = (),
        topic_groups: Items = (),
        judge: Mapping[str, Any] | None = None,
        brief: str | None = None,
        name: str | None = None,
        description: str | None = None,
        note: str | None = None,
        overwrite: Literal["nothing", "conflicts", "everything"] = "nothing",
        dry_run: bool = False,
        lock: File | bool | None = None,
        **file_options: Any,
    ) -> Defined:
        """Merge a benchmark with others' changes, as `trialbook apply` does with a file.

        Items are written as in benchmark.yaml, and `cases` may be a file for the server to read.
        The merge is recorded in a lock file beside the calling module, or at the path `lock`.
        """
        client, (project, key) = self._client, defining.split_name(benchmark)
        if not dry_run and client.find(f"/projects/{segment(project)}") is None:
            create_project(client, project)
        listed: dict[str, Items] = {
            "policies": policies,
            "rubrics": rubrics,
            "topic_groups": topic_groups,
            "briefs": [] if brief is None else [{"text": brief}],
        }
        assets = {part: defining.read_items(client, project, part, listed[part]) for part in listed}
        assets["cases"] = defining.read_cases(
            client, project, cases, file_options, assets["rubrics"]
        )
        described = {"name": name, "description": description}
        definition = Definition(
            project,
            key,
            {field: text for field, text in described.items() if text},
            None if judge is None else dict(judge),
            brief,
            assets,
            source=benchmark,
            cases_source=benchmark,
        )
        defining.require_whole(definition)
        lock_file = _lock_file(f"{project}.{key}", lock)
        merge = Defining(
            client,
            definition,
            lock_file,
            self._reporter,
            dry_run=dry_run,
            why=note,
            overwrite=overwrite,
        )
        merge.carry_out()
        return merge.outcome()

    def add_case(
        self, benchmark: str, *, key: str | int, input: Any, note: str | None = None, **fields: Any
    ) -> str:
        """Add a Case, such as a failure seen in production, and return the new Version's name.

        `fields` are its `reference`, `materials`, `facets` and `metadata`. No Case is replaced.
        """
        case = {"key": key, "input": input, **fields}
        return defining.add_case(self._client, benchmark, case, note)

    def compare_judges(
        self,
        version: str,
        contenders: Iterable[Mapping[str, Any]],
        *,
        wait: float = WAIT,
        **choices: Any,
    ) -> JudgeComparison:
        """Rank contenders and the Version's own judge on held-out labels. No Run changes.

        A contender has a `judge`, other wordings in `rubrics`, or both. `choices` are the
        `labels`, `trials`, `rubrics` and `size` that say which labelled pairs to use.
        """
        path = f"{version_path(find_version(self._client, version))}/judge-comparisons"
        request = {"contenders": list(map(dict, mappings("contenders", contenders))), **choices}
        return follow(self._client, self._client.post(path, request), wait, self._reporter)

    def _on_gate(self, gate: Gate) -> None:
        """The pytest fixture takes note of gates here."""


def _lock_file(name: str, lock: File | bool | None) -> LockFile:
    """The lock file of the module that called `define` or, in a notebook, of the working folder."""
    frame = inspect.currentframe()
    caller = frame and frame.f_back and frame.f_back.f_back
    module = Path(caller.f_globals.get("__file__", "") if caller else "")
    path = (module.parent if module.is_file() else Path()) / f"{name}{LOCK_SUFFIX}".replace(
        ":", "_"
    )
    if not (lock is None or isinstance(lock, bool)):
        path = Path(lock)
    writes = not is_in_ci() if lock is None else lock is not False
    is_beside = module.is_file() and module.resolve().parent == path.resolve().parent
    lock_file = LockFile([module if is_beside else path], writes=writes, path=path.absolute())
    # Code can take its Cases from anywhere, so a clean commit does not vouch for them.
    lock_file.note_edit()
    return lock_file
