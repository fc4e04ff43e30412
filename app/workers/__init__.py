"""arq's workers: a function for each kind of job, a queue for each lane, and the sweep."""
