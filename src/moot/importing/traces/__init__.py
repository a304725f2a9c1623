"""Production traces in OTLP JSON: from spans to calls and requests, and from those to figures and tasks."""
