"""The one training loop, with its checkpoints, validation and logs. It needs no Ray."""
