"""Asking git about the checkout."""

import subprocess


def git(*arguments: str, stdin: bytes = b"") -> bytes | None:
    """What the command prints, or None if it fails or git is absent."""
    try:
        command = ["git", "--no-optional-locks", *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout
    except (FileNotFoundError, subprocess.CalledProcessError):
        return None
