# Programs that only the benchmarks use.
