"""The parts of the benchmark that have targets or tables of their own."""
