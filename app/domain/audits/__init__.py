"""Audits: the score that experts would give, from their labels on a random sample."""
