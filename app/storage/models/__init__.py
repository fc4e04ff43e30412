"""What limits model calls."""
