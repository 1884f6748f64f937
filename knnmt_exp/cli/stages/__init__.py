"""The stages that need wandb, and so only the command line has."""
