"""Refusals, which are written for callers of the API, in the words of a page.

Only the browser knows a form's labels, so this marks the names and ids in a message, and
refusals.js fills them in and moves the message to its field.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from app.console.wording import words
from app.domain.errors import Cause, Problem
from app.domain.files.table import PLACES

# What a validator says, and advice that only a program can follow.
_REWORDINGS = {
    r"This field is required\.|String should have at least 1 character": "Fill this in.",
    r"String should have at most (\d+) characters?": r"Use at most \1 characters.",
    r"\w+ should have at least 1 item after validation, not \d+": "Give at least one.",
    r"\w+ should have (at \w+ \d+) items? after validation, not \w+": r"Give \1.",
    r"Input should be a valid integer.*|Unable to parse input string as an integer.*": (
        "Write a whole number."
    ),
    r"Input should be a (valid|finite) number.*": "Write a number.",
    r"Input should be greater than or equal to (\S+)": r"Use \1 or more.",
    r"Input should be less than or equal to (\S+)": r"Use \1 or less.",
    r"Input should be ((greater|less) than \S+)": r"Use a number \1.",
    r"Input should be ('.*|a valid boolean.*)": "Choose one of the options.",
    r"Input should be a valid string": "Write this as text.",
    r"Input should be a valid list.*": "Write this as a list.",
    r"Input should be a valid dictionary.*": "Write this as a JSON object, in braces.",
    r"Input tag (.*) found using (.*) does not match any of the expected tags: (.*)": (
        r"There is no \2 \1. Use one of \3."
    ),
    r"Unable to extract tag using discriminator (.*)": r"Give it a \1.",
    r"Remove control characters, such as U\+0000 or a line break, and outer white space": (
        "Use one line, with no control characters or outer spaces"
    ),
    r" Check its spelling against /docs\.": " Check its spelling.",
    r", with `\w+_column`| See its manifest\.": "",
    r"\((TRIALBOOK_LIMITS__\w+)\)": r"(the server's setting \1)",
    r"match by those with `match=input`": "set “Match rows to Cases” to “By exactly equal input”",
    r"name the column in `ignore_columns`": "tick the column under “Ignore”",
    r"(Name an existing one) as `\w+`": r"\1",
    r"Name one with `\w+`": "Choose one",
    r"Submit them, or complete with allow_partial": "Preview the file, and say what they become",
    r"Submit a new Trial that `corrects` (it|this one), or a new Run": "Import a new Run",
    r"Choose that one, \w+, in `cases`": "Choose the Version that it answered",
    r"No value of `[^`]+` is declared\. Publish some, or list them in `where`": (
        "One of these facets has no declared value. Declare some under Facets, or tick some below"
    ),
    r"List fewer values in `where`": "Tick the values that matter below",
    r"is not in `values`": "is not one of the values",
    r": value_from (.+?) finds ": r": the check looks in \1, and finds ",
    r"Correct the Case or the path, or narrow the Rubric's applies_to": (
        "Edit the Case, or change where the Rubric looks or where it applies"
    ),
    r"has no check, so the Version needs a `judge`": "needs the AI judge, so the Version needs one",
    r"that this token can see": "that you can see",
}
_NOUNS = {"run": "Run", "trial": "Trial", "case": "Case"}
_ID = r"[a-z]+_[0-9a-f]{25}\b"
# What stands in quotes is the user's own text, and stays as it is.
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_MARKED = re.compile(
    rf"{_QUOTED}|`(?P<name>[a-z][\w.]*)`|`(?P<code>[^`]+)`|\b(?P<item>[a-z_]+\[\d+\])"
    rf"|(?P<aside> \({_ID}\))|(?:\b(?P<noun>Trial|Run) )?\b(?P<id>{_ID})"
)
# The fields of a request that forms ask for under another name.
_ASKED_AS = {
    r"^answers\[(\d+)\]": lambda found: f"answer:{int(found[1]) + 1}",
    r"^attachments\b.*": lambda _: "background",
    r"^interviewer$": lambda _: "model",
    r"^body$": lambda _: "",
}
# Refusals that have no location, although one field is their cause.
_FIELDS = {
    "already_exists": "key",
    "key_taken": "key",
    "too_large": "file",
    "harness_inactive": "harnesses",
}
_JSON_FIELD = re.compile(r"(?P<path>(?:.*\.)?settings)\.(?P<inside>.+)")
# A validator of a whole item says which of its fields it lacks.
_NEEDS = re.compile(r"needs `(\w+)`")


class Piece(NamedTuple):
    kind: Literal["text", "code", "name", "id"]
    text: str
    target: str = ""
    """This is the field's name or the id, for which a form may have better words than `text`."""


class Whereabouts(NamedTuple):
    path: str
    """It locates the fault among a form's fields, as in `tasks[0].run`."""
    title: str
    """It names the place when no field shows the fault."""
    inside: str = ""
    """It locates the fault in the JSON that the field holds."""
    is_row: bool = False


def faults_of(problem: Problem) -> list[Cause]:
    whole = Cause(location=_FIELDS.get(problem.code, ""), code="whole", message=problem.detail)
    return problem.causes or [whole]


def whereabouts(cause: Cause) -> Whereabouts:
    if cause.location.startswith(PLACES):
        return Whereabouts("", cause.location.capitalize(), is_row=True)
    path = _as_asked(cause.location)
    inside = ""
    if within := _JSON_FIELD.fullmatch(path):
        path, inside = within["path"], within["inside"]
    elif lacking := _NEEDS.search(cause.message):
        path = f"{path}.{lacking[1]}".lstrip(".")
    title = "" if cause.code in ("whole", "policy_rejected") else words(_spelled(path))
    return Whereabouts(path, title, inside)


def pieces_of(message: str, keep_ids: bool = False) -> Iterator[Piece]:
    """`keep_ids` is for the faults of a file, whose ids the user wrote and has to find."""
    for pattern, plain in _REWORDINGS.items():
        message = _outside_quotes(pattern, plain, message)
    # A validator of our own gives a clause, where a page has sentences.
    if re.match("[a-z]+ ", message):
        message = message[0].upper() + message[1:] + ("" if message.endswith(".") else ".")
    start = 0
    for found in _MARKED.finditer(message):
        yield Piece("text", message[start : found.start()])
        start = found.end()
        if name := found["name"] or found["item"]:
            yield Piece("name", _spelled(name), _as_asked(name))
        elif found["code"]:
            yield Piece("code", found["code"])
        elif found["id"] and not keep_ids:
            noun = found["noun"] or _NOUNS.get(found["id"].partition("_")[0], "one")
            opens = message[: found.start()][-2:] in ("", ". ")
            yield Piece("id", f"{'That' if opens else 'that'} {noun}", found["id"])
        elif not found["aside"]:
            yield Piece("text", found[0])
    yield Piece("text", message[start:])


def _outside_quotes(pattern: str, plain: str, message: str) -> str:
    def reword(found: re.Match[str]) -> str:
        return found["quoted"] or found.expand(plain)

    return re.sub(f"{pattern}|(?P<quoted>{_QUOTED})", reword, message)


def _as_asked(path: str) -> str:
    for pattern, rename in _ASKED_AS.items():
        path = re.sub(pattern, rename, path)
    return path


def _spelled(path: str) -> str:
    """Spell `tasks[0].review_screen` as "task 1, review screen"."""
    counted = re.sub(r"s?\[(\d+)\]", lambda index: f" {int(index[1]) + 1}", path)
    counted = re.sub(rf"^{_ID}\.", "", counted)
    return re.sub("[_:]", " ", counted).replace(".", ", ")
