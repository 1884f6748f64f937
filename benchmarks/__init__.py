"""Speed, fidelity, scale and quality. Run `python -m benchmarks --help` on an idle machine."""
