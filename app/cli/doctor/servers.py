"""Trying the database, the queue, the workers and the sandbox."""

import asyncio
from pathlib import Path

from pydantic import ValidationError

from app.adapters.embedded.inspecting import missing_programs
from app.adapters.queue import REDIS_FAULTS, Queue
from app.adapters.queue_faults import explain, queue_fault
from app.adapters.sandbox.sandboxes import require_sandbox
from app.cli.doctor.findings import Finding, Part
from app.domain.errors import Unavailable
from app.domain.models.providers import Blocked
from app.storage.inspection import Inspection, inspect_database
from app.storage.migrate import MigrationError

# A worker shows itself every second, unless its machine is very busy.
_WORKER_SECONDS = 8


def describe_stopped(data_dir: Path) -> Finding:
    """Describe private servers that are not running. Starting them would change the folder."""
    message = (
        f"The private servers in {data_dir} are not running, so neither they nor a worker were "
        "tried. `trialbook serve` starts them, and the folder is fit for that."
    )
    if missing := missing_programs(data_dir):
        message += f" It will first download {' and '.join(missing)} from conda-forge."
    return Finding(Part.DATABASE, "note", message)


async def try_database(url: str, seconds: float) -> tuple[Finding, Inspection | None]:
    try:
        found = await asyncio.wait_for(inspect_database(url), seconds)
    except TimeoutError:
        advice = "Check the host and port in TRIALBOOK_DATABASE_URL, and any firewall or pooler."
        return Finding(Part.DATABASE, "fault", f"No answer came in {seconds:g} s. {advice}"), None
    except (MigrationError, Unavailable) as fault:
        return Finding(Part.DATABASE, "fault", str(fault)), None
    if found.faults:
        return Finding(Part.DATABASE, "fault", " ".join(found.faults)), found
    return Finding(Part.DATABASE, "ok", "It takes writes, and has this release's schema."), found


async def try_queue(url: str, seconds: float) -> Finding:
    try:
        fault = await asyncio.wait_for(queue_fault(url), seconds)
    except TimeoutError:
        fault = f"Redis did not answer in {seconds:g} s. Check TRIALBOOK_REDIS_URL, and its load."
    if fault:
        return Finding(Part.QUEUE, "fault", fault)
    return Finding(Part.QUEUE, "ok", "Redis answers, and allows every command that a worker needs.")


async def try_worker(
    url: str, database: Inspection | None, queue: Finding, seconds: float
) -> Finding:
    if database is None or queue.status != "ok":
        return Finding(Part.WORKER, "untried", "It takes the database and the queue to find one.")
    watched, seconds = Queue(url, database.identity), min(seconds, _WORKER_SECONDS)
    try:
        await asyncio.wait_for(watched.wait_for_worker(), seconds)
    except TimeoutError:
        message = (
            f"None showed itself in {seconds:g} s, so evaluations would wait for ever. Start "
            "`trialbook worker` or `serve`, with this database and this Redis."
        )
        return Finding(Part.WORKER, "fault", message)
    except REDIS_FAULTS as error:
        return Finding(Part.WORKER, "fault", explain(error))
    finally:
        await watched.close()
    return Finding(Part.WORKER, "ok", "At least one is alive.")


async def try_sandbox(seconds: float) -> Finding:
    try:
        await asyncio.wait_for(require_sandbox(), seconds)
    except TimeoutError:
        fault = f"None started in {seconds:g} s. Check bubblewrap, as docs/sandbox.md describes."
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"TRIALBOOK_SANDBOX_{str(first['loc'][0]).upper()}: {first['msg']}."
    except Blocked as blocked:
        fault = f"{str(blocked).rstrip('.')}."
    else:
        return Finding(Part.SANDBOX, "ok", "One starts on this machine.")
    unless = "Only Harnesses with code and Python scorers need one: without those, --skip sandbox."
    return Finding(Part.SANDBOX, "fault", f"{fault} {unless}")
