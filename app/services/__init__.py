"""Use cases: authorize, lock, apply a domain rule, write."""
