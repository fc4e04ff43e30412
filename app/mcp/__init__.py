"""`trialbook mcp` lets a coding agent read from Trialbook."""
