"""What runs differently on a GPU."""
