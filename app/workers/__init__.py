"""Workers: they claim job rows and run them under a lease."""
