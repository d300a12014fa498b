"""The steps of one training job: join, train, audit and release. Start at `run`."""
