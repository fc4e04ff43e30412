"""Audits and their reviews."""
