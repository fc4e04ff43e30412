"""Evaluating a completed Trial, and the judgments that result."""
