"""The commands. Each module here has a `commands` Typer, and imports little until one runs."""
