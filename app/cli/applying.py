"""Making the server hold what a benchmark file declares."""

from dataclasses import asdict, dataclass, field

from app.cli.benchmark_file import BenchmarkFile
from app.cli.errors import CommandError
from app.cli.output import Cell, caption, note, table
from app.client.batches import in_batches
from app.client.errors import Refused, list_faults
from app.client.http import Client, Document
from app.client.manifest import case_ids
from app.client.names import version_name, version_path
from app.domain.plurals import counted

_NOUNS = {
    "policies": ("Policy", "Policies"),
    "rubrics": ("Rubric", "Rubrics"),
    "topic_groups": ("Topic Group", "Topic Groups"),
    "cases": ("Case", "Cases"),
    "judge": ("judge", "judge"),
    "brief": ("Brief", "Brief"),
}
_STYLES = {"added": "green", "changed": "yellow", "removed": "red", "proposed": "magenta"}
_MOST_NAMED = 6


@dataclass
class Changes:
    """Keys, by what happens to them."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    proposed: list[str] = field(default_factory=list)
    """Those that wait for a manager's approval."""


class Application:
    """One `apply`. `version` is the newest Version: as it was found, and then as it is left."""

    def __init__(self, client: Client, file: BenchmarkFile, *, dry_run: bool, why: str | None):
        self._client, self._file, self._dry_run, self._why = client, file, dry_run, why
        self._declared = file.declared
        self._project = f"/projects/{self._declared.project}"
        self._benchmark = f"{self._project}/benchmarks/{self._declared.benchmark}"
        self._has_project = client.find(self._project) is not None
        self._found = self.version = client.find(f"{self._benchmark}/versions/latest")
        self._changes = {kind: Changes() for kind in _NOUNS}

    def carry_out(self) -> None:
        self._check_gate_scopes()
        if not self._dry_run:
            self._create_owners()
        ids = {kind: self._publish(kind) for kind in self._file.assets}
        self._publish_brief()
        judge = self._declared.judge and self._declared.judge.model_dump()
        if (before := self._found and self._found["judge"]) != judge:
            change = "changed" if before and judge else "added" if judge else "removed"
            getattr(self._changes["judge"], change).append((judge or before)["model"])
        if self.awaits_approval:
            return
        if self._dry_run:
            self._require_gates_kept()
        else:
            # By id, so that the Version holds this file's content whoever else is publishing.
            request: Document = {"cases": ids["cases"], "rubrics": ids["rubrics"], "judge": judge}
            request |= {"note": self._why, "if_changed": True}
            self.version = self._client.post(f"{self._benchmark}/versions", request)

    @property
    def awaits_approval(self) -> bool:
        return any(changes.proposed for changes in self._changes.values())

    def _check_gate_scopes(self) -> None:
        scoped = {policy.key for policy in self._declared.policies if policy.applies_to}
        if not any(r.gate and (r.applies_to or r.policy in scoped) for r in self._declared.rubrics):
            return
        # Imported only now, since it brings NumPy, which slows the command's start.
        from app.cli.gate_rubrics import check_scopes

        groups = self._client.items(f"{self._project}/topic-groups", status="approved")
        if idle := check_scopes(self._file, groups if self._has_project else ()):
            warning = f"These gate Rubrics apply to no Case, and guard nothing: {_first_of(idle)}."
            if self._found and not self._is_manager():
                warning += " If one applied in the last Version, only a manager can make the next."
            note(warning, "yellow")

    def _require_gates_kept(self) -> None:
        """Refuse in a dry run what the server would refuse when it is asked for the Version."""
        if self._found is None or self._is_manager():
            return
        from app.domain.benchmarks.gate_rubrics import lost_gates, takes_a_manager

        held = self._client.items(f"{version_path(self._found)}/rubrics")
        if losses := lost_gates([r["key"] for r in held if r["gate"]], self._declared.rubrics):
            raise CommandError(takes_a_manager(version_name(self._found), losses))

    def _is_manager(self) -> bool:
        me = self._client.get("/me")
        return bool(me["admin"] or me["roles"].get(self._declared.project) == "manager")

    def _create_owners(self) -> None:
        declared = self._declared
        if not self._has_project:
            try:
                self._create("/projects", {"key": declared.project})
            except Refused as refusal:
                if refusal.status != 403:
                    raise
                raise CommandError(
                    f"This token can see no Project {declared.project!r}, and only an admin can "
                    "create one. Check `project`, or ask an admin for the Project and a token."
                ) from None
            self._has_project = True
        described = declared.model_dump(include={"name", "description"}, exclude_none=True)
        if (benchmark := self._client.find(self._benchmark)) is None:
            self._create(f"{self._project}/benchmarks", {"key": declared.benchmark} | described)
        elif not described.items() <= benchmark.items():
            try:
                self._client.send("PATCH", self._benchmark, described)
            except Refused as refusal:
                if refusal.status != 403:
                    raise
                note("Only a manager can change the Benchmark's name or description.", "yellow")

    def _create(self, path: str, body: Document) -> None:
        try:
            self._client.post(path, body)
        except Refused as refusal:
            if refusal.code != "already_exists":
                raise

    def _publish(self, kind: str) -> list[str]:
        assets, changes = self._file.assets[kind], self._changes[kind]
        if not self._has_project:
            changes.added += assets.places
            return []
        published: list[Document] = []
        path = f"{self._project}/{kind.replace('_', '-')}"
        fields = {"dry_run": self._dry_run, "note": self._why}

        def send(start: int, stop: int) -> None:
            body = assets.documents.body(fields, kind, start, stop)
            try:
                published.extend(self._client.post(path, body)["items"])
            except Refused as refusal:
                if refusal.status != 422 or refusal.code == "limit_exceeded":
                    raise
                raise _located(refusal, list(assets.places.values())[start:stop]) from None

        for _ in in_batches(assets.documents, send):
            pass
        held = self._held(kind)
        # A Version holds no Topic Group, and a Policy only by way of a Rubric.
        under = {rubric.policy for rubric in self._declared.rubrics}
        for item in published:
            key = item["key"]
            is_frozen = kind in ("cases", "rubrics") or (kind == "policies" and key in under)
            if item["status"] == "proposed":
                changes.proposed.append(key)
            elif item["change"] == "created" or (is_frozen and key not in held):
                changes.added.append(key)
            elif item["change"] != "unchanged" or (is_frozen and held[key] != item["id"]):
                changes.changed.append(key)
        changes.removed += [key for key in held if key not in assets.places]
        return [item["id"] for item in published]

    def _held(self, kind: str) -> dict[str, str]:
        """The ids, by key, in the Version that was found."""
        if self._found is None or kind == "topic_groups":
            return {}
        if kind == "cases":
            return case_ids(self._client, self._found)
        items = self._client.items(f"{version_path(self._found)}/{kind}")
        return {item["key"]: item["id"] for item in items}

    def _publish_brief(self) -> None:
        if (text := self._file.brief) is None:
            return
        current = self._client.find(f"{self._project}/brief")
        if current is None or current["text"] != text:
            changes = self._changes["brief"]
            (changes.changed if current else changes.added).append("brief")
            if not self._dry_run:
                self._client.send(
                    "PUT", f"{self._project}/brief", {"text": text, "note": self._why}
                )

    @property
    def _state(self) -> str:
        if self.awaits_approval:
            return "awaiting_approval"
        if self._dry_run:
            frozen = (c for kind, c in self._changes.items() if kind != "brief")
            return "would_change" if any(c != Changes() for c in frozen) else "unchanged"
        return "unchanged" if self.version == self._found else "created"

    def as_json(self) -> Document:
        settled = self._state in ("created", "unchanged")
        return {
            "state": self._state,
            "dry_run": self._dry_run,
            "name": version_name(self.version) if settled else None,
            "version": self.version if settled else None,
            "changes": {kind: asdict(changes) for kind, changes in self._changes.items()},
        }

    def show_changes(self) -> None:
        rows: list[list[Cell]] = [
            [(change, _STYLES[change]), _what(kind, keys), _first_of(keys)]
            for kind, changes in self._changes.items()
            for change, keys in vars(changes).items()
            if keys
        ]
        if not self._has_project:
            caption(f"Project {self._declared.project!r} would be created, which takes an admin.")
        if rows:
            table(["Change", "What", "Keys"], rows)

    def conclusion(self) -> str:
        if self._state == "awaiting_approval":
            return (
                f"No Version {'would be' if self._dry_run else 'was'} made, since an editor's "
                "Policies and Rubrics are only proposed. Have a manager apply this file, or "
                "approve the proposals and then apply it again."
            )
        if self._state == "would_change":
            return "This was a dry run: nothing was stored."
        version = self.version
        cases, rubrics = version["case_count"], version["rubric_count"]
        size = f"{counted(cases, 'Case')}, {counted(rubrics, 'Rubric')}"
        if self._state == "created":
            return f"Created {version_name(version)}: {size}."
        return f"{version_name(version)} is up to date: {size}."


def _what(kind: str, keys: list[str]) -> str:
    return _NOUNS[kind][0] if kind in ("judge", "brief") else counted(len(keys), *_NOUNS[kind])


def _first_of(keys: list[str]) -> str:
    rest = len(keys) - _MOST_NAMED
    return ", ".join(keys[:_MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def _located(refusal: Refused, places: list[str]) -> Exception:
    """The server counts the items of a request, and the user counts the lines of a file."""
    faults = []
    for cause in refusal.causes:
        index, _, inner = cause["location"].partition("[")[2].partition("]")
        if not index.isdecimal():
            return refusal
        where = f"{places[int(index)]}: {inner.lstrip('.')}".removesuffix(": ")
        faults.append(f"{where}: {cause['message']}")
    return CommandError(list_faults(faults)) if faults else refusal
