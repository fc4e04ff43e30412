"""Trialbook: a self-hosted evaluation service for AI applications."""
