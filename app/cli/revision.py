"""The candidate's revision, from git."""

import hashlib

from app.cli.git import git
from app.cli.lock_file import SUFFIX


def git_revision() -> str | None:
    """Return the commit, or a revision of its own if tracked files have uncommitted changes."""
    commit = git("rev-parse", "--verify", "HEAD")
    if not commit:
        return None
    # `apply` rewrites a benchmark's lock file, which is no change to the candidate.
    paths = ":/", f":(top,exclude)*{SUFFIX}"
    options = "--binary", "--no-ext-diff", "--no-color", "--no-relative"
    changes = git("diff", "HEAD", *options, "--", *paths)
    name = commit.decode().strip()
    return f"{name[:7]}-dirty-{hashlib.sha256(changes).hexdigest()[:8]}" if changes else name
