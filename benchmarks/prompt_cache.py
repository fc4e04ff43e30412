"""A simulated prompt cache that, like the makers' own, keeps only what ends at a breakpoint."""

from typing import Any, NamedTuple

WRITE_PRICE, READ_PRICE = 1.25, 0.1
CHARACTERS_A_TOKEN = 4
_FEWEST_TOKENS = 1024


class Lookup(NamedTuple):
    prefix: str
    """The prompt up to its last breakpoint, if that is long enough to be cached."""
    plain: int
    read: int
    written: int


class PromptCache:
    def __init__(self) -> None:
        self._prefixes: set[str] = set()
        self.tokens = 0
        self.cost = 0.0
        """In units of one token that is not cached."""

    def look_up(self, request: dict[str, Any]) -> Lookup:
        """Bill a request of either protocol."""
        text, prefix = request.get("system", ""), ""
        for message in request["messages"]:
            content = message["content"]
            for part in [{"text": content}] if isinstance(content, str) else content:
                text += part["text"]
                is_marked = part.keys() & {"cache_control", "prompt_cache_breakpoint"}
                if is_marked and len(text) >= _FEWEST_TOKENS * CHARACTERS_A_TOKEN:
                    prefix = text
        total, cached = len(text) // CHARACTERS_A_TOKEN, len(prefix) // CHARACTERS_A_TOKEN
        read = cached if prefix in self._prefixes else 0
        lookup = Lookup(prefix, total - cached, read, cached - read)
        self.tokens += total
        self.cost += lookup.plain + lookup.read * READ_PRICE + lookup.written * WRITE_PRICE
        return lookup

    def store(self, lookup: Lookup) -> None:
        """Called when the request is answered: one that arrives sooner pays to write it too."""
        self._prefixes.add(lookup.prefix)
