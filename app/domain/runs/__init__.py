"""Runs and Trials, and the results that go in and out of them."""
