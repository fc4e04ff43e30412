"""Reading benchmark.yaml and the files that it names. All is checked before anything is sent."""

import re
from collections.abc import Mapping
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from pydantic import Field, ValidationError

from app.cli.errors import CommandError
from app.cli.files import faults_in
from app.cli.readings import Reading
from app.cli.yaml_values import Steps, YamlFile
from app.domain.agents.briefs import Brief, NewBrief
from app.domain.assets import Content
from app.domain.benchmarks.cases import Case
from app.domain.benchmarks.facets import TopicGroup
from app.domain.benchmarks.next_versions import KINDS
from app.domain.benchmarks.standards import Policy, Rubric
from app.domain.benchmarks.versions import JudgeSettings
from app.domain.errors import Cause, locate
from app.domain.files.cases import CaseColumns, CaseFile
from app.domain.model import Json, Model, Name, Slug, Text
from trialbook.client.definitions import Assets, Definition
from trialbook.client.errors import list_faults

M = TypeVar("M", bound=Model)

_TEXT_PLACES = re.compile(
    r"project|benchmark|name|description|brief|judge\.(provider|model)|topic_groups\b.*"
    r"|cases(\.\w+(\[\d+\])?)?|cases\[\d+\]\.(key|world_instance_ref|facets\b.*)"
    r"|(policies|rubrics)\[\d+\]\.(key|policy|statement|criterion|(applies_to|scale)\b.*"
    r"|check\.(pattern|extract|name))"
)


class _Source(CaseColumns):
    file: Text


class _NamedFile(Model):
    file: Text


class Declaration(Model):
    project: Slug
    benchmark: Slug
    name: Name | None = None
    description: Text | None = None
    cases: Json
    policies: list[Policy] = Field(default_factory=list)
    rubrics: list[Rubric] = Field(default_factory=list)
    topic_groups: list[TopicGroup] = Field(default_factory=list)
    judge: JudgeSettings | None = None
    brief: Json = None


class BenchmarkFile:
    def __init__(self, path: Path, unsaved: Mapping[Path, bytes] | None = None) -> None:
        """Read and check the file. `unsaved` has contents to use in place of those on disk."""
        self.path, self._unsaved, self._faults = path, unsaved or {}, list[str]()
        self.cases_file: tuple[Path, CaseColumns] | None = None
        self.brief_file: Path | None = None
        self.scorer_files: dict[str, Path] = {}
        """The file that holds a `python` check's code, by its Rubric's key."""
        self.reading: Reading | None = None
        """How the file of Cases was read, if there is one."""
        self.rubrics_from_cells: dict[str, Rubric] = {}
        with self._open(path) as file:
            self._yaml = YamlFile(str(path), file.read(), _is_text)
        self.as_read: Any = self._yaml.value
        if not isinstance(self._yaml.value, dict):
            raise CommandError(f"{path} must give `project`, `benchmark`, `cases` and `rubrics`.")
        self._keep_sought_digits(self._yaml.value.get("rubrics"))
        self.declared = self._require(Declaration, self._with_scorers(self._yaml.value), ())
        self.assets: dict[str, Assets] = {part: Assets() for part in KINDS}
        for kind in ("policies", "rubrics", "topic_groups"):
            for index, content in enumerate(getattr(self.declared, kind)):
                self._add(kind, self._yaml.place((kind, index)), content)
        self._check_rubrics()
        self._read_cases(self.declared.cases)
        self.brief = self._read_brief(self.declared.brief)
        if self.brief is not None:
            self._add("briefs", self._yaml.place(("brief",)), Brief(text=self.brief))
        if self._faults:
            raise CommandError(list_faults(self._faults))

    @property
    def paths(self) -> list[Path]:
        """The benchmark file, and then the files that it names."""
        named = self.cases_file[0] if self.cases_file else None, self.brief_file
        return [self.path, *filter(None, named), *dict.fromkeys(self.scorer_files.values())]

    @property
    def definition(self) -> Definition:
        declared = self.declared
        return Definition(
            declared.project,
            declared.benchmark,
            declared.model_dump(include={"name", "description"}, exclude_none=True),
            declared.judge.model_dump() if declared.judge else None,
            self.brief,
            self.assets,
            str(self.path),
            str(self.cases_file[0] if self.cases_file else self.path),
        )

    def require_judge(self) -> None:
        if faults := [
            f"{self._where(rubric)} has no `check`. Give it one, or set a `judge`."
            for rubric in (*self.declared.rubrics, *self.rubrics_from_cells.values())
            if rubric.check is None and self.declared.judge is None
        ]:
            raise CommandError(list_faults(faults))

    def _open(self, path: Path) -> BinaryIO:
        return BytesIO(self._unsaved[path]) if path in self._unsaved else path.open("rb")

    def _where(self, rubric: Rubric) -> str:
        return f"{self.assets['rubrics'].places[rubric.key]}: Rubric {rubric.key!r}"

    def _keep_sought_digits(self, rubrics: Any) -> None:
        """Keep a `contains` value as it was typed, so that `4.50` does not become `4.5`."""
        for index, rubric in enumerate(rubrics if isinstance(rubrics, list) else ()):
            match rubric:
                case {"check": {"type": "contains", "value": float(number)} as check}:
                    typed = self._yaml.as_typed(("rubrics", index, "check", "value"))
                    check["value"] = typed or number

    def _with_scorers(self, declared: dict[str, Any]) -> dict[str, Any]:
        """Copy the declaration, with each `code: {file: NAME}` replaced by that file's text."""
        if not isinstance(declared.get("rubrics"), list):
            return declared
        rubrics = [*declared["rubrics"]]
        for index, rubric in enumerate(rubrics):
            match rubric:
                case {"key": str(key), "check": {"type": "python", "code": dict(named)} as check}:
                    name = self._require(
                        _NamedFile, named, ("rubrics", index, "check", "code")
                    ).file
                    self.scorer_files[key] = path = self.path.parent / name
                    rubrics[index] = rubric | {"check": check | {"code": self._read_text(path)}}
        return declared | {"rubrics": rubrics}

    def _read_text(self, path: Path) -> str:
        try:
            with TextIOWrapper(self._open(path), "utf-8-sig") as file:
                return file.read()
        except UnicodeError:
            raise CommandError(f"{path} is not text in UTF-8. Save it so.") from None

    def _require(self, model: type[M], value: Any, steps: Steps) -> M:
        if (valid := self._validate(model, value, steps)) is None:
            raise CommandError(list_faults(self._faults))
        return valid

    def _validate(self, model: type[M], value: Any, steps: Steps, place: str = "") -> M | None:
        try:
            return model.model_validate(value)
        except ValidationError as error:
            self._faults += self._yaml.faults(error, steps, place)
            return None

    def _add(self, kind: str, place: str, content: Content) -> None:
        assets = self.assets[kind]
        if first := assets.places.get(content.key):
            self._faults.append(f"{place}: The key {content.key!r} is at {first} too. Rename one.")
        else:
            assets.add(content.key, place, content.stored())

    def _check_rubrics(self) -> None:
        for rubric in self.declared.rubrics:
            if rubric.policy and rubric.policy not in self.assets["policies"].places:
                where = self._where(rubric)
                self._faults.append(f"{where} is under {rubric.policy!r}. Add that to `policies`.")

    def _read_cases(self, given: Any) -> None:
        if isinstance(given, list) and given:
            for index, case in enumerate(given):
                if valid := self._validate(Case, _spelled_out(case), ("cases", index)):
                    self._add("cases", self._yaml.place(("cases", index)), valid)
            return
        if not isinstance(given, str | dict):
            where = self._yaml.place(("cases",))
            raise CommandError(f"{where}: `cases` is a file's name, or a list of Cases.")
        fields = {"file": given} if isinstance(given, str) else given
        source = self._require(_Source, fields, ("cases",))
        path, faults = self.path.parent / source.file, list[Cause]()
        self.cases_file = path, source
        with self._open(path) as file, faults_in(path):
            cases, sample = CaseFile(file, path.name, source), None
            for place, case in cases.read(faults):
                sample = sample or (place, case)
                if valid := self._validate(Case, case, (), f"{path}, {place}"):
                    self._add("cases", f"{path}, {place}", valid)
                    self._add_from_cells(cases.rubrics, f"{path}, {place}")
                cases.rubrics.clear()
            self.reading = sample and Reading(path, cases.mapping(), *sample)
        self._faults += [f"{path}, {fault.location}: {fault.message}" for fault in faults]

    def _add_from_cells(self, rubrics: list[dict[str, Any]], place: str) -> None:
        for rubric in map(Rubric.model_validate, rubrics):
            self.rubrics_from_cells[rubric.key] = rubric
            self._add("rubrics", place, rubric)

    def _read_brief(self, given: Any) -> str | None:
        if isinstance(given, dict):
            name = self._require(_NamedFile, given, ("brief",)).file
            self.brief_file = path = self.path.parent / name
            given = self._read_text(path)
        return None if given is None else self._require(NewBrief, {"text": given}, ("brief",)).text


def _is_text(steps: Steps) -> bool:
    return bool(_TEXT_PLACES.fullmatch(locate([step for step in steps if step != "<<"])))


def _spelled_out(case: Any) -> Any:
    """An inline Case may have its `input` and `case_materials` without `content` around them."""
    if not isinstance(case, dict) or "content" in case:
        return case
    content = {name: case[name] for name in ("input", "case_materials") if name in case}
    return {name: value for name, value in case.items() if name not in content} | {
        "content": content
    }
