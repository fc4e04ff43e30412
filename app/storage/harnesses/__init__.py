"""Harness Drafts and Run Groups."""
