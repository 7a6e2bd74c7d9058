"""Full trainings and what they leave: a run's folder, and the model in it."""
