from collections.abc import Iterator
from contextlib import contextmanager


class EmbeddedError(Exception):
    """The embedded store cannot do what was asked. The message names the cause and the fix."""


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Report the operating system's refusals as an `EmbeddedError`."""
    try:
        yield
    except OSError as error:
        raise EmbeddedError(
            f"Cannot {action}: {error}. Check the path, its permissions and the free disk space."
        ) from error
