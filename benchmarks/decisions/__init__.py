"""The figures of docs/results/decisions.md."""
