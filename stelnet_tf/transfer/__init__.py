"""Fine-tuning on real calibrators."""
