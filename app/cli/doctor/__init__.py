"""`trialbook doctor`: trying each part that the service needs, and saying what to fix."""
