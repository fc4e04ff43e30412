"""Calls to models, and the budget that they draw on."""
