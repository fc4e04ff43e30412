"""Submitting responses that exist already."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from trialbook.client.batches import Spool
from trialbook.client.errors import Refused, TrialbookError, list_faults
from trialbook.client.http import Client, Document
from trialbook.client.manifest import case_ids
from trialbook.client.names import version_name, version_path
from trialbook.client.submitting import Responses, submit
from trialbook.encoding import case_key, checked_json, describe_error, result_fields, shortened

File = str | PathLike[str]
Answers = Mapping[Any, Any]


def submit_answers(
    client: Client, version: Document, plan: Document, trials: Sequence[Answers], partial: bool
) -> str:
    """Store a Run, or go on with an interrupted one, and return its id."""
    known = case_ids(client, version)
    for answers in trials:
        if unknown := [key for key in answers if case_key(key) not in known]:
            name = version_name(version)
            raise TrialbookError(list_faults([f"{name} has no Case {key!r}." for key in unknown]))
        keys = set(map(case_key, answers))
        if len(keys) < len(answers):
            raise TrialbookError("A Case has two responses, under a number and under its text.")
        if not answers or (len(answers) < len(known) and not partial):
            first = next(key for key in known if key not in keys)
            raise TrialbookError(
                f"{len(known) - len(answers):,} of {len(known):,} Cases have no response, such as "
                f"{first!r}. Add them, or pass allow_partial=True to count them as missing."
            )
    return submit(client, version, plan, [_responses(client, t) for t in trials]).run_id


def _responses(client: Client, answers: Answers) -> Responses:
    rows, digest = Spool(), hashlib.sha256()
    for key, answer in answers.items():
        if isinstance(answer, BaseException):
            fields = {"failure": {"message": shortened(client.redact(describe_error(answer)))}}
        else:
            fields = result_fields(answer)
        result = {"case_key": case_key(key), **fields}
        rows.append(row := checked_json(result, f"The result of {key!r}"))
        digest.update(row)
    return Responses(rows, {"sha256": digest.hexdigest()})


def import_files(
    client: Client, version: Document, plan: Document, files: Sequence[File], options: Document
) -> str:
    """Have the server read each file as a Trial, and return the Run's id."""
    path, paths = f"{version_path(version)}/imports", list(map(Path, files))
    candidate = json.dumps(plan["candidate"])
    form = options | plan | {"candidate": candidate}
    # A fault in a later file would otherwise leave half a Run behind.
    for file in paths[1:]:
        preview = client.upload(f"{path}/preview", file, form)
        if causes := [e | {"location": f"{file}, {e['location']}"} for e in preview["errors"]]:
            first = causes[0]
            raise Refused(422, first["code"], f"{first['location']}: {first['message']}", causes)
    run_id: str = client.upload(path, paths[0], form)["run"]["id"]
    for file in paths[1:]:
        client.upload(path, file, options | {"run": run_id})
    return run_id
