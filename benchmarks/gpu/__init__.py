"""For a GPU machine with no network: `bundle` gathers what it lacks, and `python -m benchmarks.gpu` runs there."""
