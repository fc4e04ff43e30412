"""Reference Materials, and the Cases drafted from them."""
