"""Quality, speed and memory beside the peers' figures. Run with `bin/python -m benchmarks`."""
