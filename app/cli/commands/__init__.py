"""Each module here has a Typer named `commands`, which `app.cli.main` lists.

A command imports what it needs when it runs, so that the others start quickly.
"""
