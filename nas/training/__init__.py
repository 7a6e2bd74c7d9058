"""Training one network: recipes, batches, optimisers, the step and the loop."""
