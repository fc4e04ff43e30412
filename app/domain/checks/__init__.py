"""Checks, which decide a Rubric by a rule instead of the AI judge."""
