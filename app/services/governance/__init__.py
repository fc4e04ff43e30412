"""Approvals, re-evaluations and the differences between Versions."""
