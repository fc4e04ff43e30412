"""Trialbook's speed, measured beside its peers. Run `python -m benchmarks --help`; needs Linux.

The method is the same for every product:

- Servers are driven over loopback HTTP through aiohttp, and store in PostgreSQL with fsync on.
  Trialbook's requests are authenticated; the peers' are not.
- Request bodies are encoded before the clock starts. It stops at the answer's last byte, and large
  answers are parsed afterwards.
- A quick operation is repeated and its median reported. One that takes many seconds runs once.
- What was stored or scored is compared with the truth in `data`, off the clock. A wrong answer
  fails the workload.
"""
