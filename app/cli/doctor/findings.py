"""What the doctor says of each part. `--help` loads this, so it imports nothing of the server."""

from enum import StrEnum
from typing import Literal, NamedTuple

# A `note` has nothing to fix, and of an `untried` part it is unknown whether it works.
Status = Literal["ok", "note", "untried", "fault"]


class Part(StrEnum):
    DATABASE = "database"
    QUEUE = "queue"
    WORKER = "worker"
    SANDBOX = "sandbox"
    PROVIDERS = "providers"
    SIGN_IN = "sign-in"


class Finding(NamedTuple):
    subject: str
    status: Status
    message: str
