"""The `trialbook` command."""
