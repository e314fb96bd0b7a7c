"""Exchangeable components, as of a mixture: finding them, and giving every draw the same labelling."""
