"""Models and pure rules, with no I/O. The models are also the wire schemas."""
