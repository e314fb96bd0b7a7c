"""The routes, one module for each resource. Each validates, delegates and renders."""
