"""Expert Contributions, and the judge's agreement with experts."""
