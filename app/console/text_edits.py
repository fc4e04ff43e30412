"""Editing texts that someone else may be editing too, whether or not they have revisions.

The form records a digest of each text that it showed, with the macro `parts.seen`.
"""

from collections.abc import Mapping

from app.console.editing import Clash, EditConflict
from app.console.inputs import Fields, as_sent
from app.domain.ids import digest_of


class LossyConflict(EditConflict):
    """No history would keep their text, which the page of the conflict says."""

    replaces_theirs = True


def digest_of_text(text: str) -> str:
    return digest_of(as_sent(text))


def unless_untouched(typed: str, original: str | None) -> str | None:
    """Return what a text area holds, or the original if only the browser has changed it."""
    return original if digest_of_text(typed) == digest_of_text(original or "") else typed or None


def edited_texts(
    current: Mapping[str, str], fields: Fields, author: str | None = None, *, history: bool = False
) -> dict[str, str]:
    """Return the texts that the form changed, or refuse to replace a change that it did not show.

    The caller holds a lock, under which it read `current` and will save the result.
    """
    edited, clashes = {}, []
    for name, theirs in current.items():
        yours, shown = str(fields.get(name, theirs)), fields.get(f"shown.{name}")
        if digest_of_text(yours) not in (shown, digest_of_text(theirs)):
            edited[name] = yours
            if digest_of_text(theirs) != shown:
                clashes.append(Clash(name, theirs, yours))
    if clashes and fields.get("seen_again") != (seen := digest_of(current)):
        detail = f"{author or 'Someone else'} saved a change while you were editing."
        raise (EditConflict if history else LossyConflict)(detail, clashes, seen, fields)
    return edited
