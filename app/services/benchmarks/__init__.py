"""Cases, Policies and Rubrics, and the Versions that freeze them."""
