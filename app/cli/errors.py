"""How a command fails."""


class CommandError(Exception):
    """Its message is printed without a traceback, and the command exits with 2."""
