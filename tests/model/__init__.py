"""The strict model fabric."""
