"""Training jobs: a durable queue, and a worker process for each job."""
