"""What people use instead of excelml. A job returns the figure by which its answer is judged."""
