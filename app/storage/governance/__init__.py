"""Proposals, and results that are carried to another Version."""
