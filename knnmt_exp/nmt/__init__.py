"""Hugging Face translation models behind one interface."""
