"""The known-answer check of each default model. docs/models.md says what each one asks."""
