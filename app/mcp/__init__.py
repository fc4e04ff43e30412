"""`trialbook mcp`: Trialbook for a coding agent to read."""
