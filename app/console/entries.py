"""What was entered on a page, so that a button can show the page again without losing any of it.

Such a page is one form. Each card's fields are named `card.field`.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self

from fastapi import Response
from starlette.datastructures import ImmutableMultiDict

from app.console.inputs import Fields
from app.console.rendering import Screen
from app.domain.errors import Conflict, Invalid
from app.services.runtime import Caller, Tx


@dataclass(frozen=True)
class Entries:
    fields: Fields = field(default_factory=ImmutableMultiDict)

    def on(self, card: str) -> Self:
        """Return one card's entries, without the card's prefix."""
        prefix, pairs = f"{card}.", self.fields.multi_items()
        own = [(name.removeprefix(prefix), v) for name, v in pairs if name.startswith(prefix)]
        return type(self)(ImmutableMultiDict(own))

    def without(self, card: str) -> Self:
        pairs = self.fields.multi_items()
        return type(self)(ImmutableMultiDict([p for p in pairs if not p[0].startswith(f"{card}.")]))

    def text(self, name: str, initial: str | None = None) -> str:
        return str(self.fields.get(name, initial or ""))

    def ticked(self, name: str, value: str = "true", initial: bool = False) -> bool:
        # A browser sends nothing for a box that is not ticked.
        return value in self.fields.getlist(name) if self.fields else initial

    def differ(self, **initial: str | None) -> bool:
        return any(self.text(name, text) != (text or "") for name, text in initial.items())


@contextmanager
def faults_on(card: str) -> Iterator[None]:
    """Locate a refusal's causes at that card's fields."""
    try:
        yield
    except Invalid as invalid:
        invalid.causes = [c.but(location=f"{card}.{c.location}") for c in invalid.causes]
        raise


async def or_shown_again(
    caller: Caller, attempt: Awaitable[Response], show: Callable[[Tx], Awaitable[Screen]]
) -> Response:
    """If the attempt is refused, show the page as it was sent, with the `problem`."""
    try:
        return await attempt
    except (Invalid, Conflict) as problem:
        async with caller.reading() as tx:
            page = await show(tx)
        return Screen(page.template, problem.status, **page.values, problem=problem)
