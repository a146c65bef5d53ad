"""Base classes that estimators of several packages share, and that use the engines."""
