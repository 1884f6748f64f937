"""Speed, fidelity and scale. Run `python -m benchmarks --help` on an idle machine."""
