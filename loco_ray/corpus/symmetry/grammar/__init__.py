"""A narrow reading of English that the rules share. Whatever falls outside it reads as None."""
