"""What serves one paper's experiments alone. Only a job's rule track and the `overlap` command use it."""
