"""Requests as live senders make them."""

import json

from django.template.loader import render_to_string
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

CALLS, TRACES = "/api/v1/calls", "/api/v1/otlp/v1/traces"
PROMPT = "the launch code is swordfish"


def jsonl(lines):
    return "\n".join(each if isinstance(each, str) else json.dumps(each) for each in lines).encode()


def send(api, lines, query="", **options):
    return api.post(CALLS + query, jsonl(lines), content_type="application/x-ndjson", **options)


def chat(number, **more):
    """The attributes of a call that is estimated at $1.50 and costs $0.75."""
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.request.model": "claude-fable-5",
        "gen_ai.response.model": "claude-opus-4-8",
        "gen_ai.response.id": f"msg_{number:024}",
        "gen_ai.usage.input_tokens": 100_000,
        "gen_ai.usage.output_tokens": 10_000,
        "gen_ai.input.messages": json.dumps(
            [{"role": "user", "parts": [{"type": "text", "content": PROMPT}]}]
        ),
        **more,
    }


class Tracing:
    """The real SDK, whose finished spans are kept for `send_spans`."""

    def __init__(self):
        self._exporter = InMemorySpanExporter()
        provider = TracerProvider(
            resource=Resource.create({"service.name": "checkout"}), shutdown_on_exit=False
        )
        provider.add_span_processor(SimpleSpanProcessor(self._exporter))
        self.span = provider.get_tracer("tests").start_as_current_span

    def call(self, attributes):
        with self.span("chat", attributes=attributes):
            pass

    @property
    def spans(self):
        return self._exporter.get_finished_spans()


def send_spans(api, spans):
    return api.post(TRACES, encode_spans(spans).SerializeToString(), content_type="application/x-protobuf")


def snippet(name, url, key):
    """What the sources page tells a user to paste."""
    return render_to_string(f"sources/snippets/{name}.txt", {"server": {"url": url}, "key": key})


def figures(api, query=""):
    report = api.get(f"/api/v1/report{query}").json()
    return report["calls"], float(report["actual"])
