"""Cases and standards, and the Versions that freeze them."""
