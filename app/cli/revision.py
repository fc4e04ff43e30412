"""The candidate's revision, from git."""

import hashlib
import subprocess


def git_revision() -> str | None:
    """The commit. Changes to tracked files are a different candidate, so they get their own."""
    commit = _git("rev-parse", "--verify", "HEAD")
    if not commit:
        return None
    changes = _git("diff", "HEAD", "--binary", "--no-ext-diff", "--no-color", "--no-relative")
    name = commit.decode().strip()
    return f"{name[:7]}-dirty-{hashlib.sha256(changes).hexdigest()[:8]}" if changes else name


def _git(*arguments: str) -> bytes | None:
    try:
        command = ["git", "--no-optional-locks", *arguments]
        return subprocess.run(command, capture_output=True, check=True).stdout
    except (FileNotFoundError, subprocess.CalledProcessError):
        return None
