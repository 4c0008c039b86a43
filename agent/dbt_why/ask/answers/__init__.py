"""Answering questions in prose, with no LLM."""
