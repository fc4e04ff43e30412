"""Saved candidates, and running them."""
