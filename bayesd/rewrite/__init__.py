"""A model -> an equivalent density that is easier to fit."""
