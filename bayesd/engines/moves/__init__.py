"""Proposals that need no gradient, and the native loop that accepts or rejects them."""
