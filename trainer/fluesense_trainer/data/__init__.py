"""Reading historian exports."""
