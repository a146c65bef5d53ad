"""Isolation forests. Liu, Ting and Zhou, "Isolation Forest", 2008."""
