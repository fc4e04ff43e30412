"""Rubrics that a rule decides."""
