"""What tests and benchmarks share: inputs, models and oracles."""
