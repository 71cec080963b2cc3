"""Journals and notes on disk, and all that is read from them."""
