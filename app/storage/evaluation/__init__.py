"""Judgments, their corrections, and the verdicts that were paid for."""
