"""The rows of deployed_models.py: models in the forms that people ship."""
