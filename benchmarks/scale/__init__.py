"""How the server behaves with millions of calls. docs/benchmarks/scale.md has the method and the figures."""
