"""Runs, their Trials and their results."""
