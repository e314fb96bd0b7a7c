"""Jobs: their records in Redis, the Celery workers that run them, and the processes that keep both alive."""
