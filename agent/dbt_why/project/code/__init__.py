"""The project's own text: its files as they ran, their Jinja and YAML, and the way from SQL back to them."""
