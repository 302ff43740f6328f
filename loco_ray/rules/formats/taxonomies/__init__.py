"""The forms in which taxonomies are published. Each reader gives None for what is not in its form."""
