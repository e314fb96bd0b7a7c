"""What can be asked of a posterior, besides its summary, draws and predictions."""
