"""A dependency installs a package called `tests` too, which would hide a plain folder."""
