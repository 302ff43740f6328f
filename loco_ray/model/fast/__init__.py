"""What makes a model faster without changing its results. `model.fast: false` turns all of it off."""
