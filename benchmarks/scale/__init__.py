"""How the server behaves with millions of calls. docs/benchmarks/calls.md has the method and the figures."""
