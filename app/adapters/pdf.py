"""Reading a PDF's text in a child process, whose time and memory are capped."""

import asyncio
import json
import sys
from contextlib import suppress

from app.adapters import pdf_process
from app.adapters.pdf_process import CPU_SECONDS, MAX_CHARACTERS, MAX_PAGES
from app.domain.errors import Invalid, TooBusy

_FAULTS = {
    "pdf_encrypted": "This PDF is encrypted. Save a copy with no password, and upload that.",
    "pdf_unreadable": "This PDF is damaged or cut short. Export it again, or upload its text.",
    "pdf_too_long": f"The limit is {MAX_PAGES:,} pages and {MAX_CHARACTERS:,} characters a PDF. "
    "Upload it in several parts.",
    "pdf_too_complex": "This PDF needs more time or memory than one file is given. "
    "Upload it in several parts, or upload its text.",
}

# There is no queue, since a request that waited here would hold up other large requests.
_readers = asyncio.Semaphore(2)


async def read_pages(data: bytes) -> list[str]:
    if _readers.locked():
        raise TooBusy("too_busy", "Other PDFs are being read. Send this one again shortly.")
    async with _readers:
        answer = await _ask_child(data)
    if isinstance(answer, str):
        raise Invalid.at("file", answer, _FAULTS[answer])
    return answer


async def _ask_child(data: bytes) -> list[str] | str:
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", pdf_process.__file__),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
    )
    try:
        # This is well inside the minute for which the caller's transaction may stand idle.
        async with asyncio.timeout(2 * CPU_SECONDS):
            output, _ = await child.communicate(data)
    except TimeoutError:
        return "pdf_too_complex"
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
    answer: list[str] | str = "pdf_too_complex" if child.returncode else json.loads(output)
    return answer
