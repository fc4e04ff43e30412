"""The products that Trialbook is measured against, each with the fastest settings found for it."""
