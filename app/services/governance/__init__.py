"""Approvals, and what a change of standard did."""
