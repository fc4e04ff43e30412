"""How a command fails."""


class CommandError(Exception):
    """A failed command. Its message is printed without a traceback, and the exit code is 2."""
