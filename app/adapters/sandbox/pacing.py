"""Letting Cases begin a few at a time.

A provider's replies come in bursts. If the Cases that follow all began at once, they would share
the processors and all ask at the end, while the provider stood idle.
"""

import asyncio
import os
from collections.abc import Callable

_LONGEST_TURN_SECONDS = 0.01

_turns = asyncio.Semaphore((os.cpu_count() or 1) * 2)


async def turn_to_begin() -> Callable[[], None]:
    """Gives what ends the turn. It ends by itself too, so that a slow Case holds nobody up."""
    await _turns.acquire()
    has_ended = False

    def end_turn() -> None:
        nonlocal has_ended
        if not has_ended:
            has_ended = True
            timer.cancel()
            _turns.release()

    timer = asyncio.get_running_loop().call_later(_LONGEST_TURN_SECONDS, end_turn)
    return end_turn
