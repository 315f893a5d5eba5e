"""The two models behind `Contextual`, and what they share."""
