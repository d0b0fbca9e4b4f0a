"""Fine-tuning a network until it is proved."""
