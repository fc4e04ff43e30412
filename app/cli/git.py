"""Asking git about the checkout."""

import subprocess


def git(*arguments: str) -> bytes | None:
    """What the command prints, or None if it fails or git is absent."""
    try:
        command = ["git", "--no-optional-locks", *arguments]
        return subprocess.run(command, capture_output=True, check=True).stdout
    except (FileNotFoundError, subprocess.CalledProcessError):
        return None
