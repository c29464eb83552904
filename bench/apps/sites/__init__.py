"""One module for each app: how it is seeded and served, and what a person does in it."""
