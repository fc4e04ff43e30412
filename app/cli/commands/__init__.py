"""Each module here has a Typer named `commands`, which `app.cli.main` lists.

A command imports what loads Pydantic, YAML or the server when it runs, so that the others start
quickly.
"""
