"""The kinds of job. Each module here lists its own in `HANDLERS`."""
